// The timeline's state: what is in view, and the data that has been fetched for it.

import { element, make, request } from "./api.js";
import { AXIS_PX, duration, LABELS_PX, Painter } from "./paint.js";

/** @import {Found, Lanes, Viewport} from "./api.js" */
/** @import {Box, Scene} from "./paint.js" */

const MIN_SPAN_NS = 100;
const MAX_HEIGHT_PX = 558;

export class Timeline {
  frame = element("#lanes", HTMLDivElement);
  canvas = element("#lanes canvas", HTMLCanvasElement);
  status = element("#span", HTMLOutputElement);
  isFetching = false;
  /** @type {Box[]} */
  boxes = [];
  /** @type {Found | undefined} */
  found;

  /** @param {Lanes} run */
  constructor(run) {
    this.run = run;
    /** @type {Scene} */
    this.scene = {
      lanes: run.lanes,
      viewport: { from: run.startNs, to: run.endNs, pixels: 1, lane: 0, lanes: 0 },
      laneHeight: 24,
      scrollTop: 0,
      data: undefined,
      search: "",
      selected: undefined,
      showsArrows: true,
      showsPath: true,
    };
  }

  /** Measures, paints what is at hand, and fetches what is not. */
  async update() {
    const { scene, canvas, frame } = this;
    if (frame.clientWidth <= LABELS_PX) return;
    const fullHeight = AXIS_PX + scene.lanes.length * scene.laneHeight;
    const height = Math.min(fullHeight, MAX_HEIGHT_PX);
    element("#lanes-height", HTMLDivElement).style.height = `${fullHeight - height}px`;
    canvas.style.cssText = `width:100%;height:${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    scene.scrollTop = frame.scrollTop;
    scene.viewport = {
      ...scene.viewport,
      pixels: canvas.clientWidth - LABELS_PX,
      lane: Math.floor(frame.scrollTop / scene.laneHeight),
      lanes: Math.ceil((height - AXIS_PX) / scene.laneHeight) + 1,
    };
    this.paint();
    if (this.isFetching) return;
    this.isFetching = true;
    frame.ariaBusy = "true";
    try {
      await this.catchUp();
    } catch (error) {
      this.status.value = String(error);
    }
    this.isFetching = false;
    frame.ariaBusy = "false";
  }

  /** One request at a time, always for the latest viewport. */
  async catchUp() {
    const { scene } = this;
    while (!(scene.data?.overlay && this.isCurrent(scene.data.of))) {
      const of = scene.viewport;
      if (scene.data && this.isCurrent(scene.data.of)) {
        scene.data.overlay = await (await request("overlay", of)).json();
      } else {
        scene.data = { of, tile: await (await request("tile", of)).json() };
      }
      this.paint();
    }
  }

  /** @param {Viewport} viewport */
  isCurrent(viewport) {
    return JSON.stringify(viewport) === JSON.stringify(this.scene.viewport);
  }

  paint() {
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    const painter = new Painter(pen, this.scene);
    painter.paint();
    this.boxes = painter.boxes;
    const { viewport, data, showsArrows } = this.scene;
    const hint = showsArrows && data?.overlay?.hidesArrows ? "; zoom in for messages" : "";
    this.status.value = `${duration(viewport.to - viewport.from)} in view${hint}`;
  }

  /**
   * @param {number} fromNs
   * @param {number} toNs
   */
  show(fromNs, toNs) {
    const { startNs, endNs } = this.run;
    const spanNs = Math.round(Math.min(Math.max(toNs - fromNs, MIN_SPAN_NS), endNs - startNs));
    const from = Math.round(Math.max(startNs, Math.min((fromNs + toNs - spanNs) / 2, endNs - spanNs)));
    this.scene.viewport = { ...this.scene.viewport, from, to: from + spanNs };
    return this.update();
  }

  /**
   * @param {number} factor Over 1 zooms in.
   * @param {number} [x] The place on the canvas that stays put.
   */
  zoom(factor, x = undefined) {
    const { from, to, pixels } = this.scene.viewport;
    const fixedNs = from + (to - from) * (x === undefined ? 0.5 : Math.max(0, x - LABELS_PX) / pixels);
    return this.show(fixedNs - (fixedNs - from) / factor, fixedNs + (to - fixedNs) / factor);
  }

  /** @param {number} shiftPx */
  pan(shiftPx) {
    const { from, to, pixels } = this.scene.viewport;
    const shiftNs = ((to - from) * shiftPx) / pixels;
    return this.show(from + shiftNs, to + shiftNs);
  }

  /**
   * Shows a span of a lane, with some room around it.
   * @param {number} lane
   * @param {number} startNs
   * @param {number} endNs
   */
  reveal(lane, startNs, endNs) {
    this.frame.scrollTop = lane * this.scene.laneHeight - MAX_HEIGHT_PX / 2;
    const roomNs = Math.max(endNs - startNs, 1000);
    return this.show(startNs - roomNs, endNs + roomNs);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  boxAt(x, y) {
    if (x < LABELS_PX || y < AXIS_PX) return undefined;
    /** @param {number} slack */
    const within = (slack) =>
      this.boxes.findLast((box) => x >= box.left - slack && x <= box.right + slack && y >= box.top && y <= box.bottom);
    return within(0) ?? within(3);
  }

  /** @param {{source: number, id: number} | undefined} event */
  async select(event) {
    this.scene.selected = event;
    this.paint();
    /** @type {[string, string][]} */
    const details = event ? await (await request("event", event)).json() : [];
    if (this.scene.selected !== event) return;
    const rows = details.map(([label, value]) => make("div", make("dt", label), make("dd", value)));
    element("#details", HTMLDListElement).replaceChildren(...rows);
  }

  /** @param {string} words */
  highlight(words) {
    this.scene.search = words.trim().toLowerCase();
    this.found = undefined;
    this.paint();
  }

  /** Goes to the next event that matches the search, and says how many do. */
  async findNext() {
    const { startNs: from, source, id } = this.found ?? { startNs: this.scene.viewport.from, source: -1, id: 0 };
    this.found = (await (await request("find", { from, source, id }, this.scene.search)).json()) ?? undefined;
    const { found } = this;
    if (!found) return 0;
    await Promise.all([
      this.reveal(found.lane, found.startNs, found.endNs),
      this.select({ source: found.source, id: found.id }),
    ]);
    return found.count;
  }
}
