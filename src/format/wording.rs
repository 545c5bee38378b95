//! Whether a run of calls is made or only shown, judged by the words around it.
//!
//! Running an example is far worse than missing a call. Position decides first, then punctuation and English phrases.

use super::cursor::Form;
use crate::lexicon::{WordList, cues};

pub(super) const THINK_START: &str = "<think>";
pub(super) const THINK_END: &str = "</think>";

/// The text before a run.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Preamble {
    Nothing,
    /// "Let me check.", "Opening it now."
    Intent,
    /// Any other finished sentence.
    Statement,
    /// A sentence that leads up to the run: "Here it is:"
    Introduction,
    Example,
}

/// The text after a run.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Sequel {
    Nothing,
    /// A new line that does not talk about the run.
    Remark,
    Explanation,
}

/// Where a run stands in the reply.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) preamble: Preamble,
    pub(super) starts_line: bool,
    pub(super) in_thought: bool,
}

impl Setting {
    pub(super) fn makes_call(self, form: Form, sequel: Sequel) -> bool {
        let announced = matches!(self.preamble, Preamble::Nothing | Preamble::Intent);
        match (form, sequel) {
            (Form::Marked, Sequel::Nothing) => self.preamble != Preamble::Example,
            (Form::Marked, Sequel::Remark) => announced && !self.in_thought,
            (Form::Bare, Sequel::Nothing) => announced || (self.starts_line && self.preamble == Preamble::Statement),
            (Form::Code, Sequel::Nothing) => announced,
            (_, Sequel::Remark | Sequel::Explanation) => false,
        }
    }
}

impl Preamble {
    /// Judges mostly by the last sentence of `text`.
    pub(super) fn of(text: &str) -> Self {
        let sentence = last_sentence(text.trim_end());
        let Some(last) = sentence.trim_end_matches(['*', '_']).chars().next_back() else {
            return if sentence.is_empty() { Self::Nothing } else { Self::Introduction };
        };
        let words = Words::of(sentence);
        let finished = ends_sentence(last);
        // A run may be a part of the sentence, as in "the tag is <tool_call>...".
        let presents = (text.ends_with(' ') && !matches!(last, ':' | '：')) || words.has_any(cues::PRESENTATION);
        if words.has_any(cues::EXAMPLE) || matches!(last, '?' | '？') {
            Self::Example
        } else if words.has_any(cues::INTENT) || (finished && words.starts_with_gerund()) {
            if !finished && words.has_any(cues::SHOWING) { Self::Introduction } else { Self::Intent }
        } else if Words::of(text).has_any(cues::ILLUSTRATION) || (!finished && presents) {
            Self::Example
        } else if finished {
            Self::Statement
        } else {
            Self::Introduction
        }
    }
}

impl Sequel {
    pub(super) fn of(line: &str) -> Self {
        let continues = line.starts_with(char::is_lowercase);
        let asks = line.trim_end().ends_with(['?', '？']);
        if continues || asks || Words::of(line).has_any(cues::COMMENTARY) { Self::Explanation } else { Self::Remark }
    }
}

fn ends_sentence(c: char) -> bool {
    matches!(c, '.' | '!' | '?' | '…' | '。' | '！' | '？')
}

fn last_sentence(text: &str) -> &str {
    let line = text.rsplit('\n').next().unwrap_or(text);
    let mut starts = line.rmatch_indices(' ').map(|(space, _)| line.split_at(space));
    let last = starts.find(|(before, after)| {
        before.ends_with(ends_sentence) && !before.ends_with("e.g.") && after[1..].starts_with(char::is_uppercase)
    });
    last.map_or(line, |(_, sentence)| sentence).trim_start()
}

/// Lower-case words with a space on both sides of each. A file name such as `example.txt` stays one word.
struct Words(String);

impl Words {
    fn of(text: &str) -> Self {
        let mut words = String::from(" ");
        for word in text.split_whitespace() {
            words += &word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().replace('’', "'");
            words.push(' ');
        }
        Self(words)
    }

    fn has_any(&self, phrases: WordList) -> bool {
        phrases.groups().any(|phrase| self.0.contains(&format!(" {} ", Vec::from_iter(phrase.iter()).join(" "))))
    }

    fn starts_with_gerund(&self) -> bool {
        let first = self.0.split_whitespace().find(|word| *word != "now").unwrap_or_default();
        first.ends_with("ing") && !first.ends_with("thing") && !self.has_any(cues::AFTER_A_SUBJECT)
    }
}
