// What the server answers, and the page's elements by their types.

/**
 * @typedef {{rank: number, host: string, label: string, source: number}} Lane
 * @typedef {{startNs: number, endNs: number, lanes: Lane[]}} Lanes
 * @typedef {{from: number, to: number, pixels: number, lane: number, lanes: number}} Viewport
 * @typedef {{id: number, name: number, startNs: number, endNs: number}} Event
 * @typedef {{events: Event[], shading: number[]}} Strip
 * @typedef {{strips: Strip[], names: Record<number, string>}} Tile
 * @typedef {[lane: number, startNs: number, endNs: number]} Span
 * @typedef {[lane: number, timeNs: number]} Place
 * @typedef {{waits: Span[], path: Span[], arrows: [Place, Place][], hidesArrows: boolean}} Overlay
 * @typedef {{count: number, lane: number, source: number, id: number, startNs: number, endNs: number}} Found
 */

/**
 * @param {string} path
 * @param {Record<string, number>} [parameters]
 * @param {string} [body]
 */
export async function request(path, parameters = {}, body = undefined) {
  const query = Object.entries(parameters).map(([name, value]) => `${name}=${Math.round(value)}`);
  const response = await fetch(`${path}?${query.join("&")}`, {
    method: body === undefined ? "GET" : "POST",
    body,
  }).catch(() => {
    throw new Error("`rocprof-dist view` no longer answers");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * @template {HTMLElement} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function element(selector, type) {
  const found = document.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page lacks ${selector}`);
}

/**
 * Strings among the children become text, never markup.
 * @param {string} tag
 * @param {...(Node | string)} children
 */
export function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}
