//! Follows the Markdown of the text that has gone out, to know where a call could start: not in code, a quotation or a
//! block quote.

use super::call_or_example::{CallSurroundings, THINK_END, THINK_START, TextBefore};

/// How much text is kept for reading the sentence before a call.
const RECENT_BYTES: usize = 400;
const FENCE_LENGTH: usize = 3;
/// Markdown reads a line with this much indentation as code.
const CODE_INDENT: usize = 4;

/// Backticks or tildes in a row.
#[derive(Clone, Copy, Debug)]
struct Ticks {
    mark: char,
    length: usize,
    starts_line: bool,
}

#[derive(Debug, Default)]
struct LineState {
    indent: usize,
    first: Option<char>,
    /// The length of the delimiter of the inline code that is open.
    code_span: Option<usize>,
    in_quotes: bool,
}

#[derive(Debug, Default)]
pub(super) struct MarkdownState {
    /// The last of the text since the reply's start, its last call or the end of its thought.
    recent: String,
    line: LineState,
    /// Ticks that may still grow.
    ticks: Option<Ticks>,
    fence: Option<Ticks>,
    in_thought: bool,
    has_shown_example: bool,
}

impl MarkdownState {
    /// For text that is reasoning from its first byte.
    pub(super) fn in_thought() -> Self {
        Self { in_thought: true, ..Self::default() }
    }

    /// Whether a call could start with `next`.
    pub(super) fn admits(&mut self, next: char) -> bool {
        self.settle_ticks(next);
        let LineState { indent, first, in_quotes, .. } = self.line;
        let opens = matches!(next, '<' | '[' | ']' | '{') || (first.is_none() && !next.is_whitespace());
        opens
            && !self.is_code()
            && !in_quotes
            && first != Some('>')
            && (first.is_some() || indent < CODE_INDENT || self.recent.trim().is_empty())
    }

    /// Whether the text is in the reply proper, and not in a thought.
    pub(super) fn is_reply(&self) -> bool {
        !self.in_thought
    }

    /// Whether a fence or inline code is open, as of the last [`admits`](Self::admits).
    pub(super) fn is_code(&self) -> bool {
        self.fence.is_some() || self.line.code_span.is_some()
    }

    pub(super) fn push(&mut self, c: char) {
        self.settle_ticks(c);
        match c {
            '`' | '~' => {
                let starts_line = self.line.first.is_none();
                self.ticks.get_or_insert(Ticks { mark: c, length: 0, starts_line }).length += 1;
            }
            '"' if self.line.code_span.is_none() => self.line.in_quotes = !self.line.in_quotes,
            '“' | '”' => self.line.in_quotes = c == '“',
            _ => {}
        }
        match c {
            '\n' => self.line = LineState::default(),
            ' ' | '\t' if self.line.first.is_none() => self.line.indent += if c == ' ' { 1 } else { CODE_INDENT },
            _ => self.line.first = self.line.first.or(Some(c)),
        }
        self.remember(c);
    }

    /// Notes a sequence of calls that was only shown.
    pub(super) fn note_example(&mut self) {
        self.has_shown_example |= !self.in_thought;
    }

    pub(super) fn surroundings(&self) -> CallSurroundings<'_> {
        let before = match TextBefore::of(&self.recent) {
            // One example is often followed by another, with less said about it.
            TextBefore::Statement | TextBefore::Introduction if self.has_shown_example => TextBefore::Example,
            before => before,
        };
        CallSurroundings {
            text: &self.recent,
            before,
            starts_line: self.line.first.is_none(),
            in_thought: self.in_thought,
        }
    }

    fn remember(&mut self, c: char) {
        if self.recent.len() >= 2 * RECENT_BYTES {
            self.recent.drain(..self.recent.floor_char_boundary(RECENT_BYTES));
        }
        // Blank lines must not push the last sentence out.
        if !(c.is_whitespace() && self.recent.ends_with('\n')) {
            self.recent.push(c);
        }
        if c == '>' && (self.in_thought || !self.is_code()) {
            if self.recent.ends_with(THINK_END) {
                *self = Self::default();
            } else if self.recent.trim_start() == THINK_START {
                *self = Self::in_thought();
            }
        }
    }

    fn settle_ticks(&mut self, next: char) {
        let Some(ticks) = self.ticks.take_if(|ticks| ticks.mark != next) else { return };
        if let Some(fence) = self.fence {
            // Ticks with a language after them open a fence that the outer one quotes.
            if ticks.starts_line && ticks.mark == fence.mark && ticks.length >= fence.length && !next.is_alphanumeric()
            {
                self.fence = None;
            }
        } else if ticks.mark == '`' && self.line.code_span.is_some() {
            self.line.code_span.take_if(|length| *length == ticks.length);
        } else if ticks.length >= FENCE_LENGTH && (ticks.starts_line || next == '\n') {
            self.fence = Some(ticks);
        } else if ticks.mark == '`' {
            self.line.code_span = Some(ticks.length);
        }
    }
}
