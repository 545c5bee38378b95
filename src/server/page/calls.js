// A call as a table of its values. Beside the call that it came from, only what differs is marked.

import { difference, isLong, lines, plainLines } from "./diff.js";
import { count, element, fold, isolated } from "./dom.js";

const lastKey = (value) => value.pointer.split("/").at(-1);
const cut = (omitted) => omitted > 0 && element("p", "cut", `Cut here: ${count(omitted, "more byte")} not kept.`);
const skip = (skipped) => skipped > 0 && element("p", "cut", `${count(skipped, "earlier line")} not kept.`);

/** The stretch of each of two texts that both have kept. Long ones lose lines at their start, and bytes at their end. */
function comparable(one, other) {
  const skipped = Math.max(one.skipped, other.skipped);
  const texts = [one, other].map((it) => (it.skipped < skipped ? it.text.split("\n").slice(skipped - it.skipped).join("\n") : it.text));
  if (one.omitted + other.omitted === 0) return texts;
  const length = Math.min(...texts.filter((_, index) => [one, other][index].omitted > 0).map((text) => text.length));
  const wholeLines = (text) => (text.length < length ? text : text.slice(0, text.lastIndexOf("\n", length - 1) + 1 || length));
  return texts.map(wholeLines);
}

function isSame(one, other) {
  const [text, otherText] = comparable(one, other);
  return text === otherText && one.is_string === other.is_string;
}

function compared(one, other) {
  return [skip(Math.max(one.skipped, other.skipped)), difference(...comparable(one, other)), cut(Math.max(one.omitted, other.omitted))];
}

/** A name that has a dot of its own is quoted, since dots also join the names of nested keys. */
function key({ pointer }) {
  const names = pointer.split("/").slice(1).map((name) => name.replaceAll("~1", "/").replaceAll("~0", "~"));
  return isolated(names.map((name) => (name.includes(".") ? `"${name}"` : name)).join("."));
}

function content({ text, is_string, is_file }) {
  if (isLong(text)) return is_file ? plainLines(text) : lines(text);
  return is_string ? element("span", "string", '"', isolated(text), '"') : isolated(text, "literal");
}

/** Each value of `call` with the value of `draft` that it came from, and then those of `draft` that are gone. */
function pairs(call, draft) {
  const left = new Set(draft.values);
  const rows = call.values.map((value) => ({ value }));
  const likenesses = [
    (old, value) => old.pointer === value.pointer,
    (old, value) => isSame(old, value),
    (old, value) => old.text === value.text || lastKey(old) === lastKey(value),
  ];
  for (const isAlike of likenesses) {
    for (const row of rows.filter((row) => !row.old)) {
      row.old = [...left].find((old) => isAlike(old, row.value));
      left.delete(row.old);
    }
  }
  return rows.concat([...left].map((old) => ({ old })));
}

const marked = (tag, ...children) => element(tag, "", children);
const changed = (old, fresh) => [marked("del", old), element("span", "arrow", " → "), marked("ins", fresh)];
const row = (name, ...value) => [element("dt", "", name), element("dd", "", value)];

function comparedRow({ old, value }) {
  if (!value) return row(marked("del", key(old)), isLong(old.text) ? difference(old.text, "") : marked("del", content(old)));
  if (!old) return row(marked("ins", key(value)), isLong(value.text) ? content(value) : marked("ins", content(value)));
  const name = old.pointer === value.pointer ? key(value) : changed(key(old), key(value));
  if (isSame(old, value)) return row(name, skip(value.skipped), content(value), cut(value.omitted));
  const isText = isLong(old.text) || isLong(value.text);
  return row(name, isText ? compared(old, value) : changed(content(old), content(value)));
}

function rows(call, draft) {
  const all = draft?.values ? pairs(call, draft) : call.values.map((value) => ({ old: value, value }));
  const at = (pointer) => all.find((it) => it.value?.pointer === pointer);
  const replacements = call.replacements.map((pair) => pair.map(at)).filter(([from, to]) => from && to);
  return all.map((it) => {
    const [from, to] = replacements.find((pair) => pair.includes(it)) ?? [];
    if (!from) return comparedRow(it);
    // The two texts of an edit are shown as one difference. What was repaired in either follows it.
    const edit = it === from && row([key(from.value), " → ", key(to.value)], compared(from.value, to.value));
    const repaired = [from, to].filter(({ old, value }) => !old || old.pointer !== value.pointer || !isSame(old, value));
    const how = () => element("dl", "", repaired.map(comparedRow));
    return edit && [edit, repaired.length > 0 && row("", fold("How this differs from the draft", how))];
  });
}

const written = (call) => [lines(call.arguments), cut(call.omitted)];

/** `draft` is the call that this one came from, if it is to be compared. `notes` say what was done to it. */
export function callBox(call, { draft, number, notes } = {}) {
  const title = (it) => (it.name ? isolated(it.name) : "Structured output");
  const name = draft && draft.name !== call.name ? changed(title(draft), title(call)) : title(call);
  const isGarbled = draft && !draft.is_json;
  return element(
    "div",
    "call",
    element("h4", "", number && element("span", "quiet", `${number}. `), element("code", "", name)),
    call.values ? element("dl", "", rows(call, draft)) : written(call),
    call.values?.length === 0 && !draft?.values?.length && element("p", "quiet", "No arguments."),
    notes,
    isGarbled && element("div", "written", element("h5", "", "The model wrote"), written(draft)),
    !call.is_json && call.values && fold("This is no valid JSON. As written", () => written(call)),
  );
}

/** The one of `drafts` that `call`, which is at `index` among `calls`, most likely came from. */
export function origin(call, index, calls, drafts) {
  if (drafts.length === calls.length) return drafts[index];
  const shared = (draft) => (draft.values ?? []).filter((old) => call.values?.some((value) => isSame(old, value))).length;
  const likeness = (draft) => 2 * shared(draft) + Number(draft.name === call.name);
  return drafts.filter((draft) => likeness(draft) > 0).sort((one, other) => likeness(other) - likeness(one))[0];
}
