//! Extracts a file's text from the result of a read, without the agent's line numbers, frame and notes.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::call::{FileRead, Window};
use super::line_numbers::{self, Numbering};
use super::{path, tool_result};
use crate::json::{Node, Pointer};
use crate::text::lexicon::files;

const REMINDER: &str = "<system-reminder>";
/// An agent puts at most so many lines of its own before a file, or after it.
const MAX_FRAME_LINES: usize = 6;
/// Agents cut a line at 2,000 bytes or characters. Crush marks that with a bare `...`.
const LONG_LINE_BYTES: usize = 1000;
/// In lower case: how the first line of a failed read starts.
const ERROR_STARTS: &str = "error,the tool failed,<tool_use_error>,<error>,traceback,cat:,sed:,nl:,enoent,eacces,eisdir,\
    file not found,file does not exist,no such file,failed,could not,cannot,unable,permission denied,access denied";
/// In lower case: parts of an agent's note that it has left some of the file out.
const CUT_PHRASES: &str = "truncat,showing lines,more lines,offset=,lines omitted,capped at,lines not shown";

#[derive(Debug)]
pub(super) struct ReadResult {
    /// The runs of the file's lines that it shows.
    pub(super) parts: Vec<String>,
    /// Its lines as they stand, if the numbers before them may be the file's own.
    pub(super) with_numbers: Option<String>,
    /// How the lines are numbered, if the numbers are surely the agent's.
    pub(super) numbering: Option<Numbering>,
    pub(super) is_whole: bool,
    /// The agent's notes that it has left something out.
    pub(super) marks: Vec<String>,
}

impl ReadResult {
    /// `None` for an error, a list of the file's symbols, or a form in which the file's own text cannot be made out.
    pub(super) fn of(result: &str, read: &FileRead) -> Option<Self> {
        let result = unwrapped(result, &read.path)?;
        let is_wrapped = matches!(result, Cow::Owned(_));
        let result = match result.split_once(&format!("\n{REMINDER}")) {
            Some((before, _)) if result.trim_end().ends_with("</system-reminder>") => before,
            _ => &result,
        };
        let lines: Vec<&str> = result.split_inclusive('\n').collect();
        let opening = lines.first()?.trim_start().to_lowercase();
        let lists_symbols = lines.iter().any(|line| line.trim_end().ends_with(']') && line.contains(" [L"));
        if ERROR_STARTS.split(',').chain([REMINDER]).any(|start| opening.starts_with(start)) || lists_symbols {
            return None;
        }

        let name = path::name(&read.path);
        let (mut numbering, mut with_numbers, mut starts_at_top) = (None, None, true);
        let body = match numbered(&lines, name).filter(|_| read.is_numbered != Some(false)) {
            Some(numbered) => {
                if is_wrapped || read.is_numbered.is_some() || numbered.is_by_agent(&lines, &read.path) {
                    numbering = Some(numbered.numbering);
                } else {
                    with_numbers = Some(result.to_owned());
                }
                starts_at_top = numbered.first == 1;
                numbered.body
            }
            // One bare line is more likely a notice than a file.
            None if !result.contains('\n') => return None,
            None if read.is_numbered != Some(false) && line_numbers::counts_up(&lines) => return None,
            None => lines[usize::from(opening.trim_end().ends_with(':') && lines[0].contains(name))..].to_vec(),
        };
        let marks = marks(&lines);
        let last = lines.iter().map(|line| line.trim()).rfind(|line| !line.is_empty() && !line.starts_with("</"));
        let last_note = last.filter(|last| may_end_a_part(last));
        let is_cut = |line: &&str| {
            Some(line.trim()) == last_note || may_mark_a_cut(line) || marks.iter().any(|it| line.contains(it))
        };
        let is_whole = starts_at_top && read.window > Window::UpTo(body.len()) && !lines.iter().any(is_cut);
        let parts = body.split(is_cut).map(<[&str]>::concat).filter(|part| !part.trim().is_empty());
        // An agent sets its note off by an empty line.
        let parts = parts.map(|part| if is_whole { part } else { part.trim_matches('\n').to_owned() }).collect();
        Some(Self { parts, with_numbers, numbering, is_whole, marks })
    }
}

/// The lines of a read that count up.
struct Numbered<'a> {
    /// Without their numbers.
    body: Vec<&'a str>,
    numbering: Numbering,
    /// The first number, and the place of its line in the result.
    first: usize,
    start: usize,
}

impl Numbered<'_> {
    /// Whether the numbers are surely the agent's. Some agents number nothing, and a table's first column or the keys
    /// of a YAML file may count up.
    fn is_by_agent(&self, lines: &[&str], path: &str) -> bool {
        let extension = path::extension(path);
        let is_framed = lines[..self.start].iter().any(|line| matches!(line.trim(), "<content>" | "<file>"));
        let may_be_data =
            files::TABLES.has(&extension) || (self.numbering.is_like_a_key() && files::KEYED.has(&extension));
        let looks_like_code =
            lines[self.start].starts_with(' ') || self.body.iter().any(|line| line.starts_with(char::is_whitespace));
        is_framed || (looks_like_code && !may_be_data)
    }
}

/// The ending of the first line of `text`.
pub(super) fn line_ending(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Whether `result` is the notice that Claude Code and Qwen Code give for a second read, in place of the text.
pub(super) fn is_repeat_notice(result: &str) -> bool {
    result.lines().next().is_some_and(|line| line.contains("unchanged since last read"))
}

/// The text within a shell's header, or within JSON such as Cline's.
fn unwrapped<'a>(result: &'a str, path: &str) -> Option<Cow<'a, str>> {
    let (result, false) = tool_result::output_of(result) else { return None };
    let json = result.starts_with(['{', '[']).then(|| Node::parse(result).ok()).flatten();
    let Some(json) = json else { return Some(result.into()) };
    let leaves = json.leaves(&Pointer::root());
    let key = |pointer: &Pointer| pointer.last().map(|key| key.decoded().into_owned()).unwrap_or_default();
    let mut texts = leaves.iter().filter(|(at, _)| files::RESULT_KEYS.has(&key(at))).filter_map(|(_, it)| it.as_str());
    // Any other number or switch may say that this is only a part.
    let is_plain = leaves.iter().all(|(at, value)| match value {
        Node::Bool(is_set) => *is_set == matches!(&*key(at), "success" | "ok"),
        Node::Number(number) => number == "0" || key(at).starts_with("duration"),
        _ => true,
    });
    match (texts.next(), texts.next(), path::extension(path).contains("json")) {
        (Some(text), None, false) if is_plain => Some(text.to_owned().into()),
        (None, _, true) => Some(result.into()),
        _ => None,
    }
}

/// The numbered lines of a result, if nothing but an agent's frame stands around them.
fn numbered<'a>(lines: &[&'a str], name: &str) -> Option<Numbered<'a>> {
    let is_frame = |line: &&str| {
        line.trim().is_empty() || line.starts_with(['<', '(', '[', '`']) || line.contains(name) || says_cut(line)
    };
    let start = lines.iter().take(MAX_FRAME_LINES).position(|line| Numbering::all_of(line).next().is_some())?;
    Numbering::all_of(lines[start]).filter(|_| lines[..start].iter().all(is_frame)).find_map(|numbering| {
        let first = numbering.split(lines[start])?.0;
        let text_of = |(index, line): (usize, &&'a str)| {
            numbering.split(line).filter(|(number, _)| number.checked_sub(first) == Some(index)).map(|(_, text)| text)
        };
        let body: Vec<&str> = lines[start..].iter().enumerate().map_while(text_of).collect();
        let rest = &lines[start + body.len()..];
        let resumes = rest.iter().take(MAX_FRAME_LINES).any(|line| numbering.split(line).is_some());
        let is_framed = rest.iter().find(|line| !line.trim().is_empty()).is_none_or(is_frame);
        (is_framed && !resumes).then_some(Numbered { body, numbering, first, start })
    })
}

pub(super) fn says_cut(text: &str) -> bool {
    let text = text.to_lowercase();
    CUT_PHRASES.split(',').any(|phrase| text.contains(phrase))
}

/// The notes of a cut that are surely the agent's: at either end of the result, or at the end of a long line.
fn marks(lines: &[&str]) -> Vec<String> {
    let filled: Vec<&str> = lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()).collect();
    let ends = filled.iter().take(1).chain(filled.iter().rev().filter(|line| !line.starts_with("</")).take(1));
    let notes = ends.clone().filter(|line| line.starts_with(['[', '(', '.', '…']) || line.starts_with("Showing "));
    let long = filled.iter().filter(|line| line.len() >= LONG_LINE_BYTES);
    let suffixes = long.chain(ends).filter(|line| line.ends_with([']', ')'])).filter_map(|line| {
        let start = line.rfind(['[', '('])?;
        (line.len() >= LONG_LINE_BYTES || line[..start].trim_end().ends_with("...")).then(|| &line[start..])
    });
    notes.copied().chain(suffixes).filter(|note| says_cut(note)).take(MAX_FRAME_LINES).map(str::to_owned).collect()
}

/// Whether the last line of a result hints at a cut, in the words of an agent that we may not know.
fn may_end_a_part(line: &str) -> bool {
    let is_enclosed = line.starts_with(['[', '(']) && line.ends_with([']', ')']);
    let is_note = is_enclosed && line.contains(' ') && line.contains(char::is_numeric);
    (is_note && !line.starts_with("(End of file")) || says_cut(line) || matches!(line, "..." | "…")
}

/// Whether a line other than the last hints that the agent has left text out.
fn may_mark_a_cut(line: &str) -> bool {
    static DOTS: LazyLock<Finder> = LazyLock::new(|| Finder::new("..."));
    let may_be_note = DOTS.find(line.as_bytes()).is_some()
        || line.contains('…')
        || line.starts_with(['[', '(', '<'])
        || line.starts_with("Warning");
    (line.len() >= LONG_LINE_BYTES && line.trim_end().ends_with("...")) || (may_be_note && says_cut(line))
}
