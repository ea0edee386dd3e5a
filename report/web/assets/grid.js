// Paints the heat maps that `grid.rs` describes.

/**
 * @typedef {object} Grid
 * @property {string[]} rows
 * @property {string[]} columns
 * @property {string[]} levels
 * @property {number[]} cells
 * @property {[number, string][]} groups
 * @property {boolean} isSquare
 * @property {string} noValue
 */

/** The same stops as the legend's ramp. */
const RAMP = ["#00224e", "#434e6c", "#7d7c78", "#bcae6c", "#fee838"];
const LINE_PX = 15;
const AXIS_PX = 22;

/** @param {number} share */
function colour(share) {
  const place = share * (RAMP.length - 1);
  const stop = Math.min(Math.floor(place), RAMP.length - 2);
  return `color-mix(in srgb, ${RAMP[stop]}, ${RAMP[stop + 1]} ${(place - stop) * 100}%)`;
}

class HeatGrid extends HTMLElement {
  /** @type {Grid} */
  grid = JSON.parse(this.dataset.grid ?? "");
  canvas = document.createElement("canvas");
  box = { left: 0, cellWidth: 1, cellHeight: 1 };

  connectedCallback() {
    this.append(this.canvas);
    this.paint();
    addEventListener("resize", () => this.paint());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.paint());
    this.canvas.addEventListener("pointermove", (event) => this.describe(event.offsetX, event.offsetY));
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { rows, columns, cells, levels, noValue } = this.grid;
    const row = Math.floor(y / this.box.cellHeight);
    const column = Math.floor((x - this.box.left) / this.box.cellWidth);
    const value = levels[cells[row * columns.length + column]] ?? noValue;
    this.title = rows[row] && columns[column] ? `${rows[row]}, ${columns[column]}: ${value}` : "";
  }

  paint() {
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    const { rows, columns, groups, isSquare } = this.grid;
    const style = getComputedStyle(this);
    const font = `12px ${style.fontFamily}`;
    pen.font = font;
    /** @param {string[]} texts */
    const widest = (texts) => Math.ceil(Math.max(0, ...texts.map((text) => pen.measureText(text).width + 10)));
    const left = widest(groups.map(([, host]) => host)) + widest(rows);
    const room = Math.max(60, this.clientWidth - left);
    const cellHeight = Math.max(2, Math.min(isSquare ? 60 : 26, Math.floor(Math.min(520, room) / rows.length)));
    const cellWidth = isSquare ? cellHeight : room / columns.length;
    this.box = { left, cellWidth, cellHeight };

    const height = cellHeight * rows.length + AXIS_PX;
    this.canvas.width = this.clientWidth * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.canvas.style.cssText = `width:100%;height:${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = font;
    pen.textBaseline = "middle";
    this.paintCells(pen, style.getPropertyValue("--panel"));
    this.paintLabels(pen, style, widest(columns));
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {string} empty
   */
  paintCells(pen, empty) {
    const { columns, cells, levels } = this.grid;
    const { left, cellWidth, cellHeight } = this.box;
    const colours = levels.map((_, level) => colour(level / (levels.length - 1)));
    const gap = cellHeight >= 8 ? 1 : 0;
    for (const [index, level] of cells.entries()) {
      const column = index % columns.length;
      const [from, to] = [column, column + 1].map((edge) => Math.round(left + edge * cellWidth));
      pen.fillStyle = colours[level] ?? empty;
      pen.fillRect(from, Math.floor(index / columns.length) * cellHeight, to - from, cellHeight - gap);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {CSSStyleDeclaration} style
   * @param {number} labelWidth
   */
  paintLabels(pen, style, labelWidth) {
    const { rows, columns, groups } = this.grid;
    const { left, cellWidth, cellHeight } = this.box;
    /** @param {number} row */
    const middle = (row) => row * cellHeight + Math.max(cellHeight, LINE_PX - 3) / 2;
    let free = 0;
    for (const [row, host] of groups.filter(([row]) => middle(row) < rows.length * cellHeight)) {
      if (row * cellHeight < free) continue;
      free = row * cellHeight + LINE_PX;
      pen.fillStyle = style.getPropertyValue("--text");
      pen.fillText(host, 0, middle(row));
      pen.fillStyle = style.getPropertyValue("--rule");
      pen.fillRect(0, row * cellHeight - 1, left, 1);
    }
    pen.fillStyle = style.getPropertyValue("--muted");
    const columnStep = Math.ceil((labelWidth + (this.grid.isSquare ? 4 : 60)) / cellWidth);
    for (let column = 0; column < columns.length; column += columnStep) {
      const x = left + column * cellWidth;
      if (x + labelWidth <= this.clientWidth) pen.fillText(columns[column], x, rows.length * cellHeight + AXIS_PX / 2);
    }
    pen.textAlign = "right";
    for (let row = 0; row < rows.length; row += 2 ** Math.max(0, Math.ceil(Math.log2(LINE_PX / cellHeight)))) {
      pen.fillText(rows[row], left - 6, middle(row));
    }
  }
}

customElements.define("heat-grid", HeatGrid);

export {};
