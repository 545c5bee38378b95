//! Whether a run of calls is made or only shown, judged by the words around it.
//!
//! Running an example is far worse than missing a call. Position decides first; the phrases are English, and text in
//! another language is judged by its punctuation alone.

use super::cursor::Form;

pub(super) const THINK_START: &str = "<think>";
pub(super) const THINK_END: &str = "</think>";

/// In the sentence before a run, these rule a call out.
const EXAMPLE: &str = "an example|a sample|for example|for instance|e.g|illustrate|demonstrate|show you how|\
    let me explain|i'll explain|call looks|call format|the markup|would look|would be|would send|would call|\
    would write|would run|would use|not run|not running|not execute|not call|won't|will not|don't run|never|\
    without running|without executing|if you|once you|shall i|should i|let me know";
/// These announce an action.
const INTENT: &str = "let me|let's|let us|i'll|i will|i'm going to|i am going to|i need to|i'm calling|i'd like to|\
    i would like to|we need to|we'll";
/// With these, the action announced may only be to show something.
const SHOWING: &str = "example|sample|the format|syntax|look like|looks like|like this|show you|give you";
/// Where no action is announced, these rule a call out from a sentence that leads up to it,
const PRESENTATION: &str = "format|syntax|template|shape|form|such as|like|as follows|this way|written|would|could|\
    might|you can|typical|typically|call|calls|tag|tags|payload|log|says|said|wrote|sent|contains|reads";
/// and these from any sentence nearby.
const ILLUSTRATION: &str = "example|examples|sample|hypothetical|hypothetically|illustration|not run|won't run";
/// These, in the line after a call, talk about it.
const COMMENTARY: &str = "example|sample|format|syntax|would|could|above|this is|that is|that's|means|not|nothing|\
    haven't|didn't|won't|if you|you can|shall i|should i|want me|replace";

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
        // As in "the tag is <tool_call>...".
        let embeds_run = text.ends_with(' ') && !matches!(last, ':' | '：');
        if words.has_any(EXAMPLE) || matches!(last, '?' | '？') {
            Self::Example
        } else if words.has_any(INTENT) || (finished && words.starts_with_gerund()) {
            if !finished && words.has_any(SHOWING) { Self::Introduction } else { Self::Intent }
        } else if Words::of(text).has_any(ILLUSTRATION) || (!finished && (embeds_run || words.has_any(PRESENTATION))) {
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
        if continues || asks || Words::of(line).has_any(COMMENTARY) { Self::Explanation } else { Self::Remark }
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

    fn has_any(&self, phrases: &str) -> bool {
        phrases.split('|').any(|phrase| self.0.contains(&format!(" {phrase} ")))
    }

    fn starts_with_gerund(&self) -> bool {
        let first = self.0.split_whitespace().find(|word| *word != "now").unwrap_or_default();
        first.ends_with("ing") && !first.ends_with("thing") && !self.has_any("is|are|works|looks|takes|needs")
    }
}
