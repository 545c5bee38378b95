// Texts of many lines: one by itself, a patch, or the difference between two.

import { count, element, fold, visible } from "./dom.js";

const SHOWN_LINES = 8;
const SHOWN_CHANGED_LINES = 24;
const SHOWN_CHARS = 400;
const CONTEXT_LINES = 2;
// Beyond this many pairs of lines, all that lies between the first and the last difference counts as changed.
const MAX_PAIRS = 1_000_000;
// A text that only quotes a hunk is no patch.
const PATCH = /^\*\*\* Begin Patch|^(?<![^])(?:(?:diff|index|---|\+\+\+) .*\r?\n)*@@ -\d.* @@/m;
const SEARCH_BLOCKS = /^[-<]{3,} SEARCH\r?\n([^]*?)^={3,}\r?\n([^]*?)^[+>]{3,} REPLACE\r?$\n?/gm;

const split = (text) => (text === "" ? [] : text.replace(/\n$/, "").split("\n"));

/** How many items two lists share at their start, and how many more at their end. */
function sharedEnds(one, other) {
  const most = Math.min(one.length, other.length);
  let [start, end] = [0, 0];
  while (start < most && one[start] === other[start]) start++;
  while (start + end < most && one.at(-1 - end) === other.at(-1 - end)) end++;
  return [start, end];
}

/** The rows that turn the lines `before` into `after`, by their longest common subsequence. */
function compare(before, after) {
  const [start, end] = sharedEnds(before, after);
  const [old, fresh] = [before, after].map((lines) => lines.slice(start, lines.length - end));
  const isSmall = old.length * fresh.length <= MAX_PAIRS;
  const common = isSmall ? Array.from({ length: old.length + 1 }, () => new Uint16Array(fresh.length + 1)) : [];
  for (let i = old.length - 1; isSmall && i >= 0; i--) {
    for (let j = fresh.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === fresh[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const rows = before.slice(0, start).map((text) => ({ text }));
  for (let [i, j] = [0, 0]; i < old.length || j < fresh.length; ) {
    if (isSmall && i < old.length && old[i] === fresh[j]) {
      rows.push({ text: old[i++] });
      j++;
    } else if (j === fresh.length || (i < old.length && (!isSmall || common[i + 1][j] >= common[i][j + 1]))) {
      rows.push({ tag: "del", text: old[i++] });
    } else {
      rows.push({ tag: "ins", text: fresh[j++] });
    }
  }
  return pairUp(rows.concat(before.slice(before.length - end).map((text) => ({ text }))));
}

/** Where as many lines come as go, tells each which line is its counterpart. */
function pairUp(rows) {
  const run = (from, tag) => {
    let to = from;
    while (rows[to]?.tag === tag) to++;
    return rows.slice(from, to);
  };
  for (let at = 0; at < rows.length; at++) {
    const gone = run(at, "del");
    const come = run(at + gone.length, "ins");
    if (gone.length === come.length) {
      gone.forEach((row, index) => ([row.other, come[index].other] = [come[index].text, row.text]));
    }
    at += Math.max(gone.length + come.length - 1, 0);
  }
  return rows;
}

function line({ tag, text, other }) {
  const letters = [...text];
  let content = visible(text);
  if (other !== undefined) {
    const [start, end] = sharedEnds(letters, [...other]);
    const part = (from, to) => visible(letters.slice(from, to).join(""));
    const stop = letters.length - end;
    if (start + end > 0) content = [part(0, start), stop > start && element("mark", "", part(start, stop)), part(stop)];
  } else if (letters.length > SHOWN_CHARS) {
    const rest = () => visible(letters.slice(SHOWN_CHARS).join(""));
    const more = fold(count(letters.length - SHOWN_CHARS, "more character"), rest);
    content = [visible(letters.slice(0, SHOWN_CHARS).join("")), more];
  }
  return element(tag ?? "div", "line", element("bdi", "", content));
}

/** The first `most` of `items`, which are rows or folds, and the others in a fold. */
function block(items, most) {
  const show = (item) => (item instanceof Node ? item : line(item));
  const rest = items.length > most + 2 ? items.slice(most) : [];
  const more = rest.length > 0 && fold(count(rest.length, "more line"), () => rest.map(show));
  return element("div", "lines", items.slice(0, items.length - rest.length).map(show), more);
}

/** Folds the lines away that are far from any change. */
function changes(rows) {
  const isNear = (index) => rows.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some((row) => row.tag);
  const items = [];
  for (let at = 0; at < rows.length; ) {
    let to = at;
    while (to < rows.length && !isNear(to)) to++;
    const far = rows.slice(at, to);
    items.push(far.length > 2 ? fold(count(far.length, "unchanged line"), () => far.map(line)) : rows[at]);
    at += far.length > 2 ? far.length : 1;
  }
  return block(items, SHOWN_CHANGED_LINES);
}

/** A last line break that only one of the texts has is shown as a sign. */
export function difference(before, after) {
  const differs = before !== "" && after !== "" && before.endsWith("\n") !== after.endsWith("\n");
  return changes(compare(...[before, after].map((text) => split(differs ? text.replace(/\n$/, "↵") : text))));
}

const plain = (part) => split(part).map((text) => ({ text }));
export const plainLines = (text) => block(plain(text), SHOWN_LINES);

/** A patch, or blocks of SEARCH and REPLACE, is shown as the difference that it stands for. */
export function lines(text) {
  const parts = text.split(SEARCH_BLOCKS);
  if (parts.length > 1) {
    const rows = (part, at) => [plain, () => compare(split(part), split(parts[at + 1])), () => []][at % 3](part);
    return block(parts.flatMap(rows), SHOWN_CHANGED_LINES);
  }
  if (!PATCH.test(text)) return plainLines(text);
  const row = (text) => {
    const tag = /^(---|\+\+\+) /.test(text) ? undefined : { "-": "del", "+": "ins" }[text[0]];
    return { tag, text: tag || text[0] === " " ? text.slice(1) : text };
  };
  return block(pairUp(split(text).map(row)), SHOWN_CHANGED_LINES);
}

export const isLong = (text) => text.includes("\n") || text.length > SHOWN_CHARS;
