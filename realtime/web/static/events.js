import { byId, fromTemplate, json, sleep } from "./api.js";

const PAGE = 30, MOST = 1000, LEAD_IN_S = 3;
const filters = byId("filters"), list = byId("events"), player = byId("player"), video = player.querySelector("video");
let limit = PAGE, latestRequest = 0, playing = null;

function query() {
  const { camera, type, since, day } = Object.fromEntries(new FormData(filters));
  const midnight = (days) => new Date(`${day}T00:00`).setHours(24 * days) / 1000;
  const period = since !== "day" ? { since } : day ? { since: midnight(0), until: midnight(1) } : {};
  return new URLSearchParams(Object.entries({ camera, type, ...period }).filter(([, value]) => value));
}

export async function loadEvents() {
  const request = ++latestRequest;
  byId("report").href = `api/report?${query()}`;
  byId("csv").href = `api/events.csv?${query()}`;
  const events = await json(`api/events?${query()}&limit=${limit}`);
  if (request !== latestRequest) return;
  // Rows are kept, so that their pictures don't load again and the focus stays where it is.
  const rows = new Map([...list.children].map((row) => [row.dataset.id, row]));
  const wanted = events.map((event) => filled(rows.get(event.id) ?? fromTemplate("event"), event));
  for (const row of rows.values()) if (!wanted.includes(row)) row.remove();
  wanted.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index]));
  byId("no-events").hidden = events.length > 0;
  byId("more").hidden = events.length < limit || limit === MOST;
}

function filled(row, event) {
  const start = new Date(event.start * 1000), image = row.querySelector("img");
  const when = start.toDateString() === new Date().toDateString() ? start.toLocaleTimeString() : start.toLocaleString();
  Object.assign(row.dataset, { id: event.id, type: event.type, open: event.end === null });
  row.querySelector("b").textContent = event.summary;
  row.querySelector("small").textContent = `${when} · ${event.camera}${event.end === null ? " · ongoing" : ""}`;
  if (event.snapshot && !image.src) image.src = `.${event.snapshot}`;
  row.querySelector("button").onclick = () => play(event);
  return row;
}

async function play(event) {
  const turn = (playing = Symbol()), note = player.querySelector("p");
  byId("player-title").textContent = `${event.camera}: ${event.summary}`;
  video.poster = event.snapshot ? `.${event.snapshot}` : "";
  player.showModal();
  while (!event.clip && event.clip_start === null && Date.now() / 1000 - event.start < 600 && playing === turn) {
    note.textContent = "The clip is written when the event is over.";
    await sleep(1000);
    event = await json(`api/events/${event.id}`).catch(() => event);
  }
  if (playing !== turn) return;
  note.textContent = event.clip ? new Date(event.start * 1000).toLocaleString() : "This event has no clip.";
  if (event.clip) {
    video.src = `.${event.clip}#t=${Math.max(0, event.start - event.clip_start - LEAD_IN_S).toFixed(1)}`;
    video.play().catch(() => {}); // where it may not start by itself, the controls are there
  }
}

export function offerFilters(cameras, types) {
  for (const { name } of cameras) filters.elements.camera.add(new Option(name, name));
  for (const type of types) filters.elements.type.add(new Option(type.replace("_", " "), type));
}

filters.onchange = () => {
  filters.elements.day.hidden = filters.elements.since.value !== "day";
  limit = PAGE;
  loadEvents();
};
byId("more").onclick = () => {
  limit = Math.min(MOST, 2 * limit);
  loadEvents();
};
player.onclose = () => {
  playing = null;
  video.removeAttribute("src");
  video.load();
};
