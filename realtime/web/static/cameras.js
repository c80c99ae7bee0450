import { byId, element, fromTemplate, get, sleep } from "./api.js";

const STALE_MS = 6000;
const tiles = new Map();

// One answer brings a moment's pictures of every camera in view, each after its number and its length.
async function pullPictures() {
  const wanted = [...tiles.values()].filter((tile) => tile.inView && tile.live);
  if (document.hidden || !wanted.length) return sleep(200);
  wanted.sort((a, b) => a.isLarge() - b.isLarge());
  const query = new URLSearchParams(wanted.map((tile) => [tile.isLarge() ? "large" : "small", tile.name]));
  const reader = (await get(`api/pictures?${query}`)).body.getReader();
  for (let bytes = new Uint8Array(), read; !(read = await reader.read()).done; ) {
    const joined = new Uint8Array(bytes.length + read.value.length);
    joined.set(bytes);
    joined.set(read.value, bytes.length);
    for (bytes = joined; bytes.length >= 8; ) {
      const head = new DataView(bytes.buffer, bytes.byteOffset), end = 8 + head.getUint32(4);
      if (bytes.length < end) break;
      await wanted[head.getUint32(0)].display(new Blob([bytes.subarray(8, end)], { type: "image/jpeg" }));
      bytes = bytes.subarray(end);
    }
  }
}

(async () => {
  for (;;) await pullPictures().catch(() => sleep(1000));
})();

class Tile {
  constructor(name) {
    this.name = name;
    this.root = fromTemplate("camera");
    this.image = this.part("img");
    this.image.alt = `Live picture of ${name}`;
    this.part(".name").textContent = name;
    this.part(".picture").onclick = () => this.root.classList.toggle("enlarged");
    new IntersectionObserver((seen) => (this.inView = seen.at(-1).isIntersecting)).observe(this.root);
    byId("cameras").append(this.root);
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  isLarge() {
    return this.root.clientWidth * Math.min(devicePixelRatio, 2) > 860;
  }

  async display(blob) {
    const old = this.image.src;
    this.image.src = URL.createObjectURL(blob);
    await this.image.decode().finally(() => URL.revokeObjectURL(old));
    this.image.hidden = false;
    this.shownAt = Date.now();
    if (this.live && !this.stale) this.notice("");
  }

  // A picture that isn't live must never look as if it were.
  notice(text) {
    this.part(".notice").textContent = text;
    this.part(".notice").hidden = !text;
  }

  show(camera, colours) {
    this.live = camera.state === "live";
    this.root.dataset.state = camera.state;
    this.stale = camera.frame_age_s * 1000 > STALE_MS;
    const stale = this.stale || !this.shownAt || Date.now() - this.shownAt > STALE_MS;
    if (camera.state === "offline") this.notice(`Offline: ${camera.reason}`);
    else this.notice(this.live ? (stale ? "Waiting for a picture" : "") : "Connecting");
    this.part(".fps").textContent = this.live ? (camera.in_view ? `${camera.fps.toFixed(1)} fps` : "No detection") : "";
    const marks = [camera.rules_degraded && "Rules degraded", camera.recording_fault && "Not recording"];
    this.part(".marks").textContent = marks.filter(Boolean).join(" · ");
    this.part(".marks").title = camera.recording_fault ?? "";
    this.part(".alert").textContent = camera.alerts.map((alert) => alert.summary).slice(0, 2).join(" · ");
    this.part(".counts").replaceChildren(...counts(camera, colours));
  }
}

function counts(camera, colours) {
  const items = Object.entries(camera.in_view ?? {}).filter(([, count]) => count).map(([name, count]) => {
    const item = element("li", `${name} ${count}`);
    item.style.borderColor = colours[name];
    return item;
  });
  for (const [zone, within] of Object.entries(camera.zones ?? {})) {
    const present = Object.entries(within).filter(([, count]) => count).map(([name, count]) => `${name} ${count}`);
    items.push(element("li", `${zone}: ${present.join(", ") || "clear"}`));
  }
  for (const line of new Set(camera.lines.map((total) => total.line))) {
    const own = camera.lines.filter((total) => total.line === line);
    items.push(element("li", `${line}: ${own.map((t) => `${t.class} ${t.count} ${t.direction}`).join(", ")}`));
  }
  return items;
}

export function showCameras(cameras, colours) {
  for (const camera of cameras) {
    if (!tiles.has(camera.name)) tiles.set(camera.name, new Tile(camera.name));
    tiles.get(camera.name).show(camera, colours);
  }
}

export function showNoConnection() {
  for (const tile of tiles.values()) {
    tile.live = false;
    tile.root.dataset.state = "offline";
    tile.notice("No connection to the box");
    for (const stale of [".fps", ".alert", ".counts"]) tile.part(stale).replaceChildren();
  }
}
