// Polls the proxy, and keeps the page up to date.

import { card, isEventful, runningCard, showProgress, showUnrecorded } from "./cards.js";
import { button, byId, count, render } from "./dom.js";
import { ALL, EVENTFUL, showProxy, showServer, showTools, showTotals } from "./panels.js";

const TURNS_POLL_MS = 500;
const SERVER_POLL_MS = 2000;
const TURNS_TIMEOUT_MS = 4000;
// The proxy gives a slow server several seconds to answer.
const SERVER_TIMEOUT_MS = 30_000;
// Without the user and the password that the address bar may have, since `fetch` refuses those.
const HERE = new URL(location.origin + location.pathname);
const ROOT = new URL("..", HERE).href.replace(/\/$/, "");

/** The last answer about the turns. */
let known = { run: undefined, total: 0, numbers: [], outcomes: {}, proxy: {} };
let isConnected = true;
/** The polls in a row that found nobody. */
let misses = 0;

class Trouble extends Error {
  constructor(state, advice) {
    super(advice);
    this.state = state;
  }
}

async function get(path, timeout) {
  try {
    const response = await fetch(new URL(path, HERE), { headers: { "x-tooljig-page": "1" }, signal: AbortSignal.timeout(timeout) });
    if (response.ok) return await response.json();
    if (response.status === 401) {
      throw new Trouble("wrong key", "tooljig wants another key. Reload the page, and enter the key of --api-key as the password.");
    }
    const refusal = await response.json().catch(() => null);
    throw new Trouble("refused", `tooljig answered ${response.status}. ${refusal?.error?.message ?? ""}`);
  } catch (error) {
    if (error instanceof Trouble) throw error;
    if (error.name === "TimeoutError" || error.name === "AbortError") {
      throw new Trouble("not answering", `tooljig takes connections, but has not answered for ${timeout / 1000} s. It may be suspended or overloaded.`);
    }
    if (known.proxy.is_stopping) throw new Trouble("offline", "tooljig has stopped. Start it again, and this page will go on by itself.");
    throw new Trouble("offline", `Nothing answers at ${ROOT}. Start tooljig, and this page will go on by itself.`);
  }
}

function say(id, text, ...more) {
  byId(id).hidden = !text;
  render(byId(id), text || "", (text) => [text, more]);
}

function applyFilter() {
  const filter = location.hash.slice(1);
  const cards = [...byId("turns").children];
  for (const node of cards) {
    const { outcome } = node.dataset;
    node.hidden = !(filter === ALL || filter === outcome || (filter === EVENTFUL && isEventful(outcome)));
  }
  showTotals(known.outcomes, filter);
  const isIdle = byId("running").children.length === 0;
  const nothing = known.total > 0 ? "None of the turns that are kept has this outcome." : isIdle && "No turns yet. They appear here as your editor makes them.";
  say("empty", cards.every((node) => node.hidden) && nothing);
  const gone = known.total - known.numbers.length;
  say("gone", gone > 0 && `${count(gone, "older turn")} no longer kept, uneventful ones first. The totals still count ${gone === 1 ? "it" : "them"}.`);
}

function showRunning(turns) {
  const list = byId("running");
  const cards = new Map([...list.children].map((node) => [node.dataset.id, node]));
  for (const turn of turns) {
    showProgress(cards.get(turn.id) ?? list.appendChild(runningCard(turn)), turn);
    cards.delete(turn.id);
  }
  cards.forEach((ended) => ended.remove());
}

async function refreshTurns() {
  const update = await get(`turns?after=${known.total}`, TURNS_TIMEOUT_MS);
  const list = byId("turns");
  if (known.run !== undefined && update.run !== known.run) {
    const notice = `tooljig was restarted by ${new Date().toLocaleTimeString()}. The turns from before are gone.`;
    say("notice", notice, button("Dismiss", () => say("notice")));
    // The filter was for those turns, and would hide the new ones.
    history.replaceState(null, "", "#");
    list.replaceChildren();
    known = { ...update, total: 0 };
    return refreshTurns();
  }
  known = update;
  for (const turn of update.turns) {
    // A request has a turn for each round of attached calls.
    const before = [...list.children].find((node) => node.dataset.id === turn.id);
    list.prepend(card(turn, before ? Number(before.dataset.round) + 1 : 1));
  }
  const kept = new Set(update.numbers.map(String));
  for (const node of [...list.children]) {
    if (!kept.has(node.dataset.number)) node.remove();
    showUnrecorded(node, update.unrecorded[node.dataset.number]);
  }
  showRunning(update.running);
  showTools(update.faults, update.proxy.observes);
  showProxy(ROOT, update.proxy);
  applyFilter();
}

async function pollTurns() {
  const trouble = await refreshTurns().then(() => null, (error) => error);
  setTimeout(pollTurns, TURNS_POLL_MS);
  misses = trouble?.state === "offline" ? misses + 1 : 0;
  // A proxy that is stopping takes no new connection, but still answers on those that it has.
  if (misses === 1) return;
  isConnected = !trouble;
  const [state, tone] = trouble ? [trouble.state ?? "broken", "bad"] : known.proxy.is_stopping ? ["stopping", "again"] : ["live", "good"];
  render(byId("state"), state, (state) => state);
  byId("state").className = `light ${tone}`;
  say("trouble", trouble?.message);
  if (trouble) {
    showRunning([]);
    showServer(null);
  }
}

/** Each of these polls reaches the model server, so a page that nobody sees makes none. */
async function pollServer() {
  const isWanted = isConnected && !known.proxy.is_stopping && !document.hidden;
  const state = isWanted && (await get("server", SERVER_TIMEOUT_MS).catch(() => null));
  if (state) showServer(state);
  setTimeout(pollServer, state ? SERVER_POLL_MS : TURNS_POLL_MS);
}

addEventListener("hashchange", applyFilter);
pollTurns();
pollServer();
