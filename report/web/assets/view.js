// The page that `view` serves: ties the mouse, keys and buttons to the timeline.

import { element, request } from "./api.js";
import { duration } from "./paint.js";
import { Timeline } from "./timeline.js";
import "./grid.js";
import "./sql.js";

const timeline = new Timeline(await (await request("lanes")).json());
const { canvas, frame, scene } = timeline;

addEventListener("unhandledrejection", (event) => {
  timeline.status.value = String(event.reason);
});
addEventListener("resize", () => timeline.update());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => timeline.paint());
frame.addEventListener("scroll", () => timeline.update());

let draggedPx = 0;
canvas.addEventListener("pointerdown", (event) => {
  draggedPx = 0;
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (canvas.hasPointerCapture(event.pointerId)) {
    draggedPx += Math.abs(event.movementX);
    timeline.pan(-event.movementX);
  }
  const box = timeline.boxAt(event.offsetX, event.offsetY);
  canvas.title = box ? `${box.name}, ${duration(box.event.endNs - box.event.startNs)}` : "";
});
canvas.addEventListener("click", (event) => {
  const box = timeline.boxAt(event.offsetX, event.offsetY);
  if (draggedPx < 4) timeline.select(box && { source: box.source, id: box.event.id });
});
canvas.addEventListener("dblclick", (event) => timeline.zoom(event.shiftKey ? 1 / 4 : 4, event.offsetX));
canvas.addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) timeline.zoom(2 ** (-event.deltaY / 150), event.offsetX);
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) timeline.pan(event.deltaX);
  else return;
  event.preventDefault();
});

/** @type {Record<string, () => Promise<void>>} */
const keys = {
  w: () => timeline.zoom(2),
  s: () => timeline.zoom(1 / 2),
  a: () => timeline.pan(-150),
  d: () => timeline.pan(150),
  ArrowLeft: () => timeline.pan(-150),
  ArrowRight: () => timeline.pan(150),
};
frame.addEventListener("keydown", (event) => keys[event.key]?.());
element("#zoom-in", HTMLButtonElement).addEventListener("click", keys.w);
element("#zoom-out", HTMLButtonElement).addEventListener("click", keys.s);
element("#zoom-all", HTMLButtonElement).addEventListener("click", () =>
  timeline.show(timeline.run.startNs, timeline.run.endNs),
);

const [arrows, path, compact] = ["#show-arrows", "#show-path", "#compact"].map((id) => element(id, HTMLInputElement));
function applySwitches() {
  Object.assign(scene, { showsArrows: arrows.checked, showsPath: path.checked, laneHeight: compact.checked ? 8 : 24 });
  return timeline.update();
}
for (const box of [arrows, path, compact]) box.addEventListener("change", applySwitches);

const search = element("#search", HTMLInputElement);
const found = element("#found", HTMLOutputElement);
search.addEventListener("input", () => {
  found.value = "";
  timeline.highlight(search.value);
});
element("#timeline-tools", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  if (scene.search) found.value = `${(await timeline.findNext()).toLocaleString("en")} found`;
});

for (const link of document.querySelectorAll("a[data-rank]")) {
  const [rank, fromNs, toNs] = ["rank", "from", "to"].map((name) => Number(link.getAttribute(`data-${name}`)));
  const lane = scene.lanes.findIndex((lane) => lane.rank === rank);
  link.addEventListener("click", () => timeline.reveal(lane, fromNs, toNs));
}

element("#timeline", HTMLElement).hidden = scene.lanes.length === 0;
await applySwitches();
// The server has escaped all the text in this.
element("#sections", HTMLDivElement).innerHTML = await (await request("sections")).text();
if (location.hash.startsWith("#evidence")) location.replace(location.hash);
