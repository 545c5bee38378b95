// Nearly all that the page shows was written by a model, a server or a client. It enters the page only as text nodes,
// through `element`.

// Characters that are invisible, or that reorder the text around them.
const HIDDEN = /([\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff])/;

export const byId = (id) => document.getElementById(id);

/** Children may be nested in lists. Those that are empty, false or missing are left out. */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** `text` with each hidden character spelt out. */
export function visible(text) {
  const name = (sign) => (sign === "\r" ? "CR" : `U+${sign.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`);
  return text.split(HIDDEN).map((part, index) => (index % 2 ? element("span", "sign", name(part)) : part));
}

/** Text in its own direction, which cannot reorder its neighbours. */
export const isolated = (text, className = "") => element("bdi", className, visible(text));

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`;
}

/** The parts with a space between each two, so that they stay apart when they are copied. */
export const spaced = (...parts) => parts.flat().filter(Boolean).flatMap((part, index) => (index > 0 ? [" ", part] : [part]));

export function button(label, onClick) {
  return Object.assign(element("button", "", label), { onclick: onClick });
}

/** Content that is built only once the user opens it. */
export function fold(summary, build) {
  const details = element("details", "", element("summary", "", summary));
  details.addEventListener("toggle", () => details.append(element("div", "", build())), { once: true });
  return details;
}

const shown = new WeakMap();

/** Fills `node` anew only when `data` has changed, so that a selection in it survives. A link keeps the focus. */
export function render(node, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(node) === key) return;
  shown.set(node, key);
  const focused = node.contains(document.activeElement) && document.activeElement.href;
  node.replaceChildren(...[build(data)].flat(Infinity).filter(Boolean));
  [...node.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}
