// Everything shown here was written by a model or a client. It enters the page only as text nodes, through `element`.

const POLL_MS = 1000;
const MAX_TURNS = 200;
// Strings, punctuation, space and bare words. A draft need not be JSON, so nothing here can fail.
const TOKEN = /"(?:[^"\\]|\\.)*"?|[{}[\],:]|\s+|[^\s{}[\],:"]+/gs;

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

/** A call's text in pieces. Each name, key and value has a `fact`: what it says, and where. */
function pieces(call) {
  const found = [{ text: call.name, fact: `tool ${call.name}` }, { text: " " }];
  const path = [];
  for (const text of call.arguments.match(TOKEN) ?? []) {
    const top = path.at(-1);
    const place = () => path.map((step) => step.key).join("/");
    let fact;
    if (text === "{" || text === "[") {
      path.push({ isObject: text === "{", wantsKey: text === "{", key: 0 });
    } else if (text === "}" || text === "]") {
      path.pop();
    } else if (text === "," && top) {
      if (top.isObject) top.wantsKey = true;
      else top.key += 1;
    } else if (text !== ":" && text.trim()) {
      if (top?.wantsKey) {
        Object.assign(top, { key: text, wantsKey: false });
        fact = place();
      } else {
        fact = `${place()}=${text}`;
      }
    }
    found.push({ text, fact });
  }
  return found;
}

/** One side of a comparison. What none of `others` says is wrapped in `markTag`. */
function side(title, calls, others = calls, markTag = "") {
  const known = new Set(others.flatMap(pieces).map((piece) => piece.fact));
  const isMarked = (piece) => piece.fact && others.length > 0 && !known.has(piece.fact);
  const show = (piece) => (isMarked(piece) ? element(markTag, "", piece.text) : piece.text);
  const blocks = calls.map((call) => element("pre", "", ...pieces(call).map(show)));
  if (blocks.length === 0) blocks.push(element("pre", "quiet", "no call"));
  return element("div", "", element("h3", "", title), ...blocks);
}

function comparison({ drafted, delivered, edits, outcome }) {
  if (drafted.length + delivered.length === 0) return null;
  if (edits.length === 0) return element("div", "calls", side("Delivered as drafted", delivered));
  const title = outcome.startsWith("would_") ? "After repair (not applied)" : "Delivered";
  return element("div", "calls", side("Draft", drafted, delivered, "del"), side(title, delivered, drafted, "ins"));
}

const words = (name) => name.replaceAll("_", " ");
const badge = (outcome) => element("span", `outcome ${outcome}`, words(outcome));

function edit({ kind, pointer, rule, old, new: replacement }) {
  const value = (tag, json) => json !== undefined && element("code", "", element(tag, "", JSON.stringify(json)));
  const place = pointer && element("code", "", pointer);
  return element("li", "", element("b", "", words(kind)), place, value("del", old), value("ins", replacement), rule && element("span", "quiet", rule));
}

function card(turn) {
  const cost = [turn.protocol, `${turn.generations} generation${turn.generations === 1 ? "" : "s"}`];
  if (turn.tokens) cost.push(`${turn.tokens} tokens`);
  cost.push(turn.ms < 1000 ? `${turn.ms} ms` : `${(turn.ms / 1000).toFixed(1)} s`);
  const time = element("time", "quiet", new Date(turn.time).toLocaleTimeString());
  time.title = `request ${turn.id}`;
  return element(
    "article",
    turn.edits.length > 0 || turn.error ? "faulty" : "",
    element("div", "summary", badge(turn.outcome), element("b", "", turn.model), element("span", "quiet", cost.join(" · ")), time),
    comparison(turn),
    turn.edits.length > 0 && element("ul", "", ...turn.edits.map(edit)),
    turn.error && element("p", "error", turn.error),
  );
}

function fillCounts(id, rows, label) {
  byId(id).replaceChildren(...rows.flatMap(([name, count]) => [element("dt", "", label(name)), element("dd", "", String(count))]));
}

/** Shows the turns after the one numbered `seen`, and returns the number of the last. */
async function refresh(seen) {
  const { total, outcomes, tools, turns } = await (await fetch(`turns?after=${seen}`)).json();
  const list = byId("turns");
  if (total < seen) {
    // The proxy has been restarted.
    list.replaceChildren();
    return refresh(0);
  }
  list.prepend(...turns.map(card).reverse());
  while (list.children.length > MAX_TURNS) list.lastChild.remove();
  byId("empty").hidden = total > 0;
  fillCounts("outcomes", Object.entries(outcomes), badge);
  fillCounts("tools", tools, (name) => element("code", "", name));
  return total;
}

async function poll(seen) {
  const latest = await refresh(seen).catch(() => null);
  byId("state").textContent = byId("state").className = latest === null ? "offline" : "live";
  setTimeout(poll, POLL_MS, latest ?? seen);
}

poll(0);
