import { byId, element, json, sleep } from "./api.js";
import { showCameras, showNoConnection } from "./cameras.js";
import { loadEvents, offerFilters } from "./events.js";

let started = false, eventChanges = null;

async function refresh() {
  const [status, cameras] = await Promise.all([json("api/status"), json("api/cameras")]);
  if (!started) offerFilters(cameras, status.event_types);
  started = true;
  document.title = `${status.box} · Palletwatch`;
  byId("box").textContent = status.box;
  byId("engine").textContent = status.engine;
  byId("logout").hidden = !status.has_password;
  byId("faults").replaceChildren(...status.faults.map((fault) => element("p", fault)));
  showCameras(cameras, status.classes);
  return status;
}

for (;; await sleep(1000)) {
  if (document.hidden) continue;
  try {
    const status = await refresh();
    // A database that is out of reach shows among the faults, and must not blank the cameras.
    if (status.event_changes !== eventChanges) loadEvents().then(() => (eventChanges = status.event_changes), () => {});
  } catch {
    eventChanges = null;
    showNoConnection();
    byId("faults").replaceChildren(element("p", "No connection to the box. Retrying."));
  }
}
