// Paints the timeline. The data may be of an earlier viewport: it is then shifted and stretched.

/** @import {Event, Lane, Overlay, Strip, Tile, Viewport} from "./api.js" */

/**
 * @typedef {object} Scene
 * @property {Lane[]} lanes
 * @property {Viewport} viewport
 * @property {number} laneHeight
 * @property {number} scrollTop
 * @property {{of: Viewport, tile: Tile, overlay?: Overlay} | undefined} data
 * @property {string} search
 * @property {{source: number, id: number} | undefined} selected
 * @property {boolean} showsArrows
 * @property {boolean} showsPath
 *
 * @typedef {{left: number, right: number, top: number, bottom: number, source: number, event: Event, name: string}} Box
 */

export const LABELS_PX = 190;
export const AXIS_PX = 24;
/** By a lane's source. */
const FILLS = ["--compute", "--transfer", "--copy", "--gpu"];
const MAX_DEPTH = 3;

/**
 * @param {number} timeNs
 * @param {number} [stepNs] The smallest difference that must show.
 */
export function duration(timeNs, stepNs = Math.abs(timeNs) / 100) {
  const power = Math.min(3, Math.max(0, Math.floor(Math.log10(Math.abs(timeNs)) / 3)));
  const decimals = Math.min(power * 3, Math.max(0, Math.ceil(power * 3 - Math.log10(stepNs) - 1e-9)));
  return timeNs === 0 ? "0" : `${(timeNs / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

export class Painter {
  /**
   * What can be clicked, the topmost last.
   * @type {Box[]}
   */
  boxes = [];

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Scene} scene
   */
  constructor(pen, scene) {
    this.pen = pen;
    this.scene = scene;
    this.style = getComputedStyle(pen.canvas);
    this.width = pen.canvas.clientWidth;
    this.height = pen.canvas.clientHeight;
  }

  paint() {
    const { pen } = this;
    const { data, lanes } = this.scene;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.font = `12px ${this.style.fontFamily}`;
    pen.textBaseline = "middle";
    this.fill("--page", 0, 0, this.width, this.height);
    for (const { x } of this.ticks()) this.fill("--panel", x, 0, 1, this.height);
    if (data) {
      for (const [slot, strip] of data.tile.strips.entries()) {
        const lane = data.of.lane + slot;
        this.shading(strip, lane, data.of);
        this.events(strip, lane, lanes[lane].source, data.tile.names);
      }
      for (const [lane, startNs, endNs] of data.overlay?.waits ?? []) {
        pen.globalAlpha = this.scene.search ? 0.25 : 1;
        this.fill("--wait", this.x(startNs), this.y(lane) + 1, this.x(endNs) - this.x(startNs), this.barHeight());
      }
      pen.globalAlpha = 1;
      for (const box of this.boxes) this.caption(box);
      if (data.overlay) this.links(data.overlay);
    }
    this.labels();
    this.axis();
  }

  /** @param {number} timeNs */
  x(timeNs) {
    const { from, to, pixels } = this.scene.viewport;
    return Math.max(-1e5, Math.min(1e5, LABELS_PX + ((timeNs - from) / (to - from)) * pixels));
  }

  /** @param {number} lane */
  y(lane) {
    return AXIS_PX + lane * this.scene.laneHeight - this.scene.scrollTop;
  }

  barHeight() {
    return this.scene.laneHeight - (this.scene.laneHeight > 10 ? 5 : 2);
  }

  /**
   * @param {string} colour
   * @param {[x: number, y: number, width: number, height: number]} rectangle
   */
  fill(colour, ...rectangle) {
    this.pen.fillStyle = this.style.getPropertyValue(colour);
    this.pen.fillRect(...rectangle);
  }

  /**
   * @param {Strip} strip
   * @param {number} lane
   * @param {Viewport} of
   */
  shading(strip, lane, of) {
    const { pen } = this;
    const left = this.x(of.from);
    const step = (this.x(of.to) - left) / of.pixels;
    pen.fillStyle = this.style.getPropertyValue(FILLS[this.scene.lanes[lane].source]);
    pen.globalAlpha = this.scene.search ? 0.2 : 0.6;
    for (const [pixel, percent] of strip.shading.entries()) {
      const height = percent && Math.max(1, (this.barHeight() * percent) / 100);
      if (height) pen.fillRect(left + pixel * step, this.y(lane) + 1 + this.barHeight() - height, step, height);
    }
    pen.globalAlpha = 1;
  }

  /**
   * An event inside another is drawn over the lower part of it.
   * @param {Strip} strip
   * @param {number} lane
   * @param {number} source
   * @param {Record<number, string>} names
   */
  events(strip, lane, source, names) {
    /** @type {number[]} */
    let openUntil = [];
    const bottom = this.y(lane) + 1 + this.barHeight();
    for (const event of strip.events) {
      openUntil = openUntil.filter((endNs) => endNs > event.startNs);
      const depth = Math.min(openUntil.length, MAX_DEPTH);
      openUntil.push(event.endNs);
      const name = names[event.name];
      const left = this.x(event.startNs);
      const right = Math.max(left + 1, this.x(event.endNs));
      const top = this.y(lane) + 1 + (depth * this.barHeight()) / 9;
      if (right - left > 3) this.fill("--page", left - 1, top - (depth ? 1 : 0), right - left + 1, bottom - top);
      this.pen.globalAlpha = name.toLowerCase().includes(this.scene.search) ? 1 : 0.25;
      this.fill(FILLS[source], left, top, right - left, bottom - top);
      this.pen.globalAlpha = 1;
      this.boxes.push({ left, right, top, bottom, source, event, name });
    }
  }

  /** @param {Box} box */
  caption(box) {
    const { pen } = this;
    const { selected } = this.scene;
    if (selected?.source === box.source && selected.id === box.event.id) {
      pen.strokeStyle = this.style.getPropertyValue("--text");
      pen.lineWidth = 2;
      pen.strokeRect(box.left, box.top, box.right - box.left, box.bottom - box.top);
    }
    const left = Math.max(box.left, LABELS_PX);
    if (box.right - left < 30 || box.bottom - box.top < 10) return;
    const inner = this.boxes.find((other) => other.bottom === box.bottom && other.top > box.top && other.right > left);
    const room = Math.min(box.right, inner?.left ?? box.right) - left - 6;
    if (room < 24) return;
    const fits = Math.floor((box.name.length * room) / pen.measureText(box.name).width);
    const isDim = !box.name.toLowerCase().includes(this.scene.search);
    pen.fillStyle = isDim ? this.style.getPropertyValue("--muted") : box.source === 0 ? "#ffffff" : "#000000";
    pen.fillText(
      fits >= box.name.length ? box.name : `${box.name.slice(0, fits - 1)}…`,
      left + 3,
      (box.top + box.bottom) / 2 + 1,
      room,
    );
  }

  /** @param {Overlay} overlay */
  links(overlay) {
    const { pen } = this;
    const { laneHeight, showsArrows, showsPath } = this.scene;
    for (const [lane, startNs, endNs] of showsPath ? overlay.path : []) {
      this.fill("--path", this.x(startNs), this.y(lane + 1) - 4, this.x(endNs) - this.x(startNs), 3);
    }
    pen.strokeStyle = this.style.getPropertyValue("--text");
    pen.lineWidth = 0.8;
    pen.beginPath();
    for (const ends of showsArrows ? overlay.arrows : []) {
      const [[x0, y0], [x1, y1]] = ends.map(([lane, timeNs]) => [this.x(timeNs), this.y(lane) + laneHeight / 2 - 1]);
      const angle = Math.atan2(y1 - y0, x1 - x0);
      pen.moveTo(x0, y0);
      pen.lineTo(x1, y1);
      for (const side of [-0.4, 0.4]) {
        pen.moveTo(x1, y1);
        pen.lineTo(x1 - 7 * Math.cos(angle + side), y1 - 7 * Math.sin(angle + side));
      }
    }
    pen.stroke();
  }

  labels() {
    const { pen } = this;
    const { lanes, viewport, laneHeight } = this.scene;
    this.fill("--panel", 0, 0, LABELS_PX, this.height);
    let freeY = Number.NEGATIVE_INFINITY;
    for (const [slot, lane] of lanes.slice(viewport.lane, viewport.lane + viewport.lanes).entries()) {
      const y = this.y(viewport.lane + slot);
      const isFirst = lane.rank !== lanes[viewport.lane + slot - 1]?.rank;
      if (isFirst && laneHeight > 10) this.fill("--rule", 0, y - 1, this.width, 1);
      pen.fillStyle = this.style.getPropertyValue("--text");
      if ((isFirst || slot === 0) && y >= freeY) {
        pen.fillText(`${lane.rank} · ${lane.host}`.slice(0, 18), 6, y + laneHeight / 2, LABELS_PX - 76);
        freeY = y + 13;
      }
      pen.fillStyle = this.style.getPropertyValue("--muted");
      if (laneHeight > 10) pen.fillText(lane.label, LABELS_PX - 66, y + laneHeight / 2, 62);
    }
  }

  ticks() {
    const { from, to, pixels } = this.scene.viewport;
    const leastNs = Math.max(1, ((to - from) * 120) / pixels);
    const power = 10 ** Math.floor(Math.log10(leastNs));
    const stepNs = power * ([1, 2, 5].find((factor) => factor * power >= leastNs) ?? 10);
    const first = Math.ceil(from / stepNs);
    return Array.from({ length: Math.floor(to / stepNs) - first + 1 }, (_, index) => {
      const timeNs = (first + index) * stepNs;
      return { x: Math.round(this.x(timeNs)), label: duration(timeNs, stepNs) };
    });
  }

  axis() {
    this.fill("--panel", 0, 0, this.width, AXIS_PX - 1);
    this.pen.fillStyle = this.style.getPropertyValue("--muted");
    this.pen.fillText("rank · host", 6, AXIS_PX / 2);
    for (const { x, label } of this.ticks()) {
      this.pen.fillRect(x, AXIS_PX - 9, 1, 8);
      this.pen.fillText(label, x + 4, AXIS_PX / 2);
    }
  }
}
