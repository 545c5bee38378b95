// What stands around the turns: the totals, the model server, the editor's settings and the tools.

import { OUTCOMES, describe, isEventful } from "./cards.js";
import { button, byId, count, element, fold, isolated, render } from "./dom.js";

export const ALL = "";
export const EVENTFUL = "eventful";
const SHOWN_MODELS = 6;
/** Each state of the model server with its label and its colour. */
const STATES = {
  up: ["Up", "good"],
  down: ["Down", "bad"],
  not_answering: ["Not answering", "bad"],
  loading: ["Loading", "retried"],
  wants_key: ["Wants a key", "retried"],
  failing: ["Failing", "bad"],
};

/** Each total is a link to the turns that it counts. The filter is the URL's fragment, so a reload keeps it. */
export function showTotals(outcomes, filter) {
  render(byId("outcomes"), [outcomes, filter], () => {
    const link = (name, label, tone, total, meaning) => {
      const node = element("a", `total ${tone}`, element("b", "", total.toLocaleString("en")), ` ${label}`);
      Object.assign(node, { href: `#${name}`, title: meaning });
      if (name === filter) node.setAttribute("aria-current", "true");
      return node;
    };
    const sum = (names) => names.reduce((total, name) => total + (outcomes[name] ?? 0), 0);
    const seen = [...new Set([...OUTCOMES.keys(), ...Object.keys(outcomes)])].filter((name) => name in outcomes || name === filter);
    const each = (name) => link(name, describe(name)[0], describe(name)[1], sum([name]), describe(name)[2]);
    return [
      link(ALL, sum(seen) === 1 ? "turn" : "turns", "", sum(seen), "All turns"),
      link(EVENTFUL, "changed or failed", "", sum(seen.filter(isEventful)), "The turns that needed something"),
      seen.map(each),
    ];
  });
}

export function showTools(faults, observes) {
  render(byId("tools"), [faults, observes], () => {
    if (faults.length === 0) return element("p", "quiet", "None so far.");
    const columns = ["failed", "retried", "repaired"];
    const cell = (total, column) => element("td", total > 0 ? column : "quiet", String(total));
    const row = ([tool, totals]) =>
      element("tr", "", element("td", "", element("code", "", isolated(tool))), columns.map((it) => cell(totals[it], it)));
    const titles = observes ? ["would fail", "would retry", "would repair"] : columns;
    const head = element("tr", "", element("td"), titles.map((title) => element("th", "", title)));
    return element("table", "", element("thead", "", head), element("tbody", "", faults.map(row)));
  });
}

function modelList(models) {
  if (models.length === 0) return element("p", "quiet", "It lists no models.");
  const list = (names) => element("ul", "models", names.map((name) => element("li", "", element("code", "", isolated(name)))));
  const rest = models.slice(SHOWN_MODELS);
  return [list(models.slice(0, SHOWN_MODELS)), rest.length > 0 && fold(count(rest.length, "more model"), () => list(rest))];
}

/** With no `state`, the proxy does not answer, so nothing is known of the server. */
export function showServer(state) {
  const [label, tone] = STATES[state?.state] ?? ["Unknown", "plain"];
  // On a narrow screen the panel is far below.
  render(byId("server-light"), label, () => element("span", `light ${tone}`, `Server: ${label.toLowerCase()}`));
  render(byId("server"), state, () => {
    if (!state) return element("p", "light", "Unknown while tooljig does not answer");
    const address = state.address && element("p", "quiet", element("code", "", state.address));
    if (state.error) {
      const reason = `${state.error[0].toUpperCase()}${state.error.slice(1)}`;
      return [element("p", `light ${tone}`, label), element("p", "", isolated(state.state === "down" ? state.error : `${reason}.`)), address];
    }
    const name = [`${label}: ${state.kind} `, state.version && isolated(state.version, "quiet")];
    return [element("p", `light ${tone}`, name), address, modelList(state.models ?? [])];
  });
}

function setting(label, value) {
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(value);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  };
  return element("div", "setting", element("span", "quiet", label), element("code", "", value), navigator.clipboard && button("Copy", copy));
}

/** `root` is the proxy's URL as this browser reaches it. */
export function showProxy(root, proxy) {
  render(byId("version"), proxy, () => [
    proxy.version,
    proxy.observes && element("b", "retried", " · only observing, and changing nothing"),
    proxy.records_to && [" · recording to ", isolated(proxy.records_to)],
  ]);
  render(byId("editor"), proxy.has_key, () => [
    setting("OpenAI URL", `${root}/v1`),
    setting("Anthropic or Ollama URL", root),
    element("p", "quiet", proxy.has_key ? "The API key is that of --api-key." : "tooljig itself needs no API key."),
  ]);
}
