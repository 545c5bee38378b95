// The card of a turn that has ended, and of one that is running.

import { callBox, origin } from "./calls.js";
import { lines } from "./diff.js";
import { count, duration, element, isolated, render, spaced } from "./dom.js";

/** Each outcome with its label, its colour and its meaning. The worst come first. */
export const OUTCOMES = new Map([
  ["failed", ["failed", "bad", "Neither the draft nor a retry had a valid call"]],
  ["conflict", ["conflict", "bad", "The tool cannot take a value that the user asked for"]],
  ["cut_off", ["cut off", "bad", "The reply was ended before the model had finished, as by the token limit"]],
  ["upstream_error", ["error", "bad", "The model server failed, or the turn ran out of time"]],
  ["refused", ["refused", "bad", "The request never reached a model"]],
  ["tool_failed", ["tool failed", "bad", "The call was valid, and the attached tool that ran it failed"]],
  ["flagged", ["flagged", "retried", "A check doubts the reply, and it was delivered as the model wrote it"]],
  ["regenerated", ["retried", "retried", "A retry took the place of the draft"]],
  ["would_regenerate", ["would retry", "retried", "Without --observe, there would have been a retry"]],
  ["repaired", ["repaired", "repaired", "tooljig repaired the reply"]],
  ["would_repair", ["would repair", "repaired", "Without --observe, tooljig would have repaired the reply"]],
  ["unchanged", ["unchanged", "good", "The reply was checked, and delivered as the model wrote it"]],
  ["observed", ["observed", "good", "The reply was checked, and had no fault"]],
  ["relayed", ["relayed", "plain", "There was nothing to check"]],
  ["cancelled", ["cancelled", "plain", "The client left before the reply had ended"]],
]);

export const describe = (outcome) => OUTCOMES.get(outcome) ?? [outcome.replaceAll("_", " "), "plain", ""];
export const isEventful = (outcome) => !["good", "plain"].includes(describe(outcome)[1]);

function badge({ outcome, steps }) {
  const [label, tone, meaning] = describe(outcome);
  const last = steps.at(-1);
  const hasLostCall = outcome === "cut_off" && (last?.calls.length > 0 || last?.leak || last?.notes.length > 0);
  const node = element("span", `outcome ${tone}`, hasLostCall ? "cut off: call lost" : label);
  node.title = meaning;
  return node;
}

function note({ says, kind, tool, pointer, rule, old, call }, isInCall) {
  // A value that was refused is in no comparison.
  const refused = kind === "conflict" && old !== null && element("code", "", isolated(old));
  const place = [!(isInCall && call !== null) && tool, pointer].filter(Boolean).map((it) => element("code", "", isolated(it)));
  const tone = ["failed", "conflict"].includes(kind) ? "bad" : "";
  const node = element("li", tone, spaced(element("b", "", says), place, refused, rule && isolated(rule, "rule")));
  node.dataset.kind = kind;
  return node;
}

const noteList = (notes, isInCall) => notes.length > 0 && element("ul", "notes", notes.map((it) => note(it, isInCall)));
const stage = (title, ...content) => element("section", "stage", element("h3", "", title), element("div", "", content));
const numbered = (calls, index) => calls.length > 1 && index + 1;

/** `shown` takes the place of the step's own calls, one for one, and is compared with them. */
function stepContent({ leak, calls, remarks, notes }, shown) {
  const box = (call, index) => {
    const about = { number: numbered(calls, index), notes: noteList(notes.filter((it) => it.call === index), true) };
    return shown ? callBox(shown[index], { ...about, draft: call }) : callBox(call, about);
  };
  return [
    leak && element("div", "call source", element("h5", "", `In the model's ${leak.place}`), lines(leak.text)),
    calls.map(box),
    remarks.map((remark) => element("p", "remark", isolated(remark))),
    noteList(notes.filter((it) => it.call === null)),
  ];
}

function stages({ outcome, steps, result, more_calls }) {
  const title = outcome === "would_repair" ? "If repaired" : outcome.startsWith("would_") ? "Seen" : "Delivered";
  const [first] = steps;
  if (steps.length === 1 && first.calls.length === result.length) {
    const content = stepContent(first, result);
    return isEventful(outcome) ? stage(result.length > 0 ? title : first.title, content) : element("div", "stage", content);
  }
  const drafts = steps.find((step) => step.calls.length > 0)?.calls ?? [];
  const delivered = (call, index) => callBox(call, { number: numbered(result, index), draft: origin(call, index, result, drafts) });
  const more = more_calls > 0 && element("p", "remark", `${count(more_calls, "more call")} not shown.`);
  return [
    steps.map((step) => stage(step.title, stepContent(step))),
    result.length > 0 && stage(title, result.map(delivered), more),
  ];
}

function recordingLink(name) {
  const link = element("a", "", "recording");
  Object.assign(link, { href: `recordings/${encodeURIComponent(name)}`, download: name, title: `tooljig replay ${name}` });
  // The file may have made room for newer ones, and a download that fails says nothing.
  link.onclick = async () => {
    const { status } = await fetch(link.href, { method: "HEAD" });
    if (status === 404) link.replaceWith("the recording has made room for newer ones");
  };
  return link;
}

/** A recording is written after its turn has ended, so the `reason` for a failure may come later than the card. */
export function showUnrecorded(node, reason) {
  if (reason) node.querySelector(".references a")?.replaceWith(isolated(`not recorded: ${reason}`, "unrecorded"));
}

/** Until the server says how far it has `read`, the size is an estimate. */
function promptSize({ tokens, tools_percent, cached, read }) {
  const shares = [tools_percent > 0 && `tools ${tools_percent}%`, cached !== null && `cached ${Math.floor((100 * cached) / tokens)}%`];
  const known = shares.filter(Boolean).join(", ");
  return tokens > 0 && `prompt of ${read === null ? "about " : ""}${count(tokens, "token")}${known && ` (${known})`}`;
}

function attachedCall({ tool, error, ms }) {
  const said = [element("code", "", isolated(tool)), element("b", "", error === null ? "ran" : "failed"), ms > 0 && `in ${duration(ms)}`];
  return element("li", error === null ? "" : "bad", spaced(said, error && isolated(error, "rule")));
}

const facts = (...items) => element("span", "quiet facts", items.filter(Boolean).join(" · "));
const requestId = (id) => Object.assign(element("code", "id", id), { title: "The request's id, as in the log" });

export function card(turn, round) {
  const { generations, tokens, request_notes, attached } = turn;
  const cost = facts(
    turn.protocol,
    (round > 1 || attached.length > 0) && `round ${round}`,
    generations > 1 && count(generations, "generation"),
    tokens && count(tokens, "token"),
    turn.prompt.read !== null && promptSize(turn.prompt),
    duration(turn.ms),
  );
  const time = element("time", "", new Date(turn.time).toLocaleTimeString());
  time.dateTime = time.title = turn.time;
  const references = element("span", "quiet references", turn.recording && recordingLink(turn.recording), requestId(turn.id), time);
  const node = element(
    "article",
    describe(turn.outcome)[1],
    element("div", "summary", badge(turn), element("b", "", isolated(turn.model)), cost, references),
    request_notes.length > 0 && stage("Request", noteList(request_notes)),
    stages(turn),
    attached.length > 0 && stage("Tools", element("ul", "notes", attached.map(attachedCall))),
    turn.explanation && !turn.error && element("p", "explanation", element("b", "", "The editor was told: "), isolated(turn.explanation)),
    turn.error && element("p", "error", element("b", "", `${turn.status} `), isolated(turn.error)),
  );
  Object.assign(node.dataset, { outcome: turn.outcome, id: turn.id, number: turn.number, round });
  return node;
}

export function runningCard({ id, model }) {
  const summary = [element("span", "outcome busy", "running"), element("b", "", isolated(model)), element("span", "progress")];
  const node = element("article", "busy", element("div", "summary", summary, element("span", "quiet references", requestId(id))));
  node.dataset.id = id;
  return node;
}

function activity({ tool, runs_tool, tokens, prompt }) {
  if (tool !== null) return [runs_tool ? "running " : "writing a call to ", element("code", "", isolated(tool))];
  if (tokens > 0) return "writing";
  return prompt.read === null ? "waiting for the server" : `has read ${Math.floor((100 * prompt.read) / Math.max(prompt.tokens, 1))}%`;
}

export function showProgress(node, turn) {
  const { runs_tool, tokens, retry, prompt, ms } = turn;
  const generation = runs_tool ? [] : [tokens > 0 ? count(tokens, "token") : promptSize(prompt), retry > 0 && `retry ${retry}`];
  render(node.querySelector(".progress"), turn, () => [activity(turn), " · ", facts(...generation, duration(ms))]);
}
