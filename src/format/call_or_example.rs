//! Whether a sequence of calls is made or only shown, judged by the words around it.
//!
//! Running an example is far worse than missing a call. No list of phrases can know every way to quote one, so a call
//! that changes things needs a sign that it is meant. Any other call needs only that nothing speaks against it.

use super::cursor::CallStyle;
use super::sequence::CallSequence;
use crate::chat::{ToolKind, Toolset};
use crate::text::lexicon::{Words, cues, tools, words};

pub(super) const THINK_START: &str = "<think>";
pub(super) const THINK_END: &str = "</think>";

/// What the text before a sequence of calls says.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum TextBefore {
    Nothing,
    /// "Let me check.", "Opening it now."
    Intent,
    /// Any other finished sentence.
    Statement,
    /// A sentence that leads up to the calls: "Here it is:"
    Introduction,
    Example,
}

/// What the text after a sequence of calls says.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) enum TextAfter {
    #[default]
    Nothing,
    /// A new line that does not talk about the calls.
    Remark,
    Explanation,
}

/// Where a sequence of calls stands in the reply.
#[derive(Clone, Copy, Debug)]
pub(super) struct CallSurroundings<'a> {
    /// The last of the text before the calls.
    pub(super) text: &'a str,
    pub(super) before: TextBefore,
    pub(super) starts_line: bool,
    pub(super) in_thought: bool,
}

impl CallSurroundings<'_> {
    pub(super) fn makes_call(self, style: CallStyle, sequence: &CallSequence, toolset: &Toolset) -> bool {
        let mut tools: Vec<&str> = sequence.calls.iter().map(|call| call.name.as_str()).collect();
        tools.dedup();
        self.admits(style, sequence.after)
            && tools.iter().map(|tool| (tool, toolset.kind_of(tool))).all(|(tool, kind)| {
                is_harmless(tool, kind) || self.leaves_no_doubt(tool, kind == ToolKind::Destroys, style, sequence)
            })
    }

    /// Whether something shows that a call to `tool`, which may change things, is meant.
    fn leaves_no_doubt(self, tool: &str, destroys: bool, style: CallStyle, sequence: &CallSequence) -> bool {
        if self.before == TextBefore::Nothing {
            return sequence.after == TextAfter::Nothing || !destroys;
        }
        let sentence = Words::of(last_sentence(self.text.trim_end()));
        let is_announced = self.before == TextBefore::Intent && !sentence.has_any(cues::DISPLAYING);
        if destroys {
            return is_announced
                && sentence.iter().flat_map(verb_forms).any(|verb| ToolKind::of_name(&verb) == ToolKind::Destroys);
        }
        let name = words(tool);
        let is_deed = |word: String| (word.len() > 2 && name.contains(&word)) || tools::is_change(&word);
        let names_deed = sentence.contains(tool) || sentence.iter().flat_map(verb_forms).any(is_deed);
        if style != CallStyle::Marked {
            return is_announced && names_deed;
        }
        // A writer sets a quotation off from the sentence before it, and a thought has no reader to quote to.
        let breaks_in = self.before == TextBefore::Statement && (self.in_thought || self.text.ends_with(ends_sentence));
        // A coding agent announces its aim, such as to check something, and seldom the deed.
        (is_announced && (names_deed || tools::is_agents_tool(tool))) || breaks_in || sequence.is_half_parsed
    }

    /// Whether nothing in the position or the wording speaks against a call.
    fn admits(self, style: CallStyle, after: TextAfter) -> bool {
        let announced = matches!(self.before, TextBefore::Nothing | TextBefore::Intent);
        match (style, after) {
            (CallStyle::Marked, TextAfter::Nothing) => self.before != TextBefore::Example,
            (CallStyle::Marked, TextAfter::Remark) => announced && !self.in_thought,
            (CallStyle::Bare, TextAfter::Nothing) => {
                announced || (self.starts_line && self.before == TextBefore::Statement)
            }
            (CallStyle::Code, TextAfter::Nothing) => announced,
            (_, TextAfter::Remark | TextAfter::Explanation) => false,
        }
    }
}

impl TextBefore {
    /// Judges mostly by the last sentence of `text`.
    pub(super) fn of(text: &str) -> Self {
        let sentence = last_sentence(text.trim_end());
        let Some(last) = sentence.trim_end_matches(['*', '_']).chars().next_back() else {
            return if sentence.is_empty() { Self::Nothing } else { Self::Introduction };
        };
        let words = Words::of(sentence);
        let finished = ends_sentence(last);
        // A call may be a part of the sentence, as in "the tag is <tool_call>...".
        let presents = (text.ends_with(' ') && !matches!(last, ':' | '：')) || words.has_any(cues::PRESENTATION);
        if words.has_any(cues::EXAMPLE) || matches!(last, '?' | '？') {
            Self::Example
        } else if words.has_any(cues::INTENT) || (finished && reports_action(sentence, &words)) {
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

impl TextAfter {
    pub(super) fn of(line: &str) -> Self {
        let continues = line.starts_with(char::is_lowercase);
        let asks = line.trim_end().ends_with(['?', '？']);
        if continues || asks || Words::of(line).has_any(cues::COMMENTARY) { Self::Explanation } else { Self::Remark }
    }
}

pub(super) fn ends_sentence(c: char) -> bool {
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

/// Whether `tool` is known to change nothing. A name that shows nothing, such as `pay`, does not.
fn is_harmless(tool: &str, kind: ToolKind) -> bool {
    // A call with no name cannot run as it is.
    kind == ToolKind::Reads || words(tool).iter().all(|word| tools::FACTS.has(word))
}

/// A word, and the verbs whose gerund it could be.
fn verb_forms(word: &str) -> [String; 3] {
    let stem = word.strip_suffix("ing").unwrap_or(word);
    let undoubled = ["pp", "nn", "tt"].iter().any(|end| stem.ends_with(end)) && stem != word;
    [stem.to_owned(), format!("{stem}e"), stem[..stem.len() - usize::from(undoubled)].to_owned()]
}

/// "Opening it now.", but not "According to the log, it ran." or "Deleting is final."
fn reports_action(sentence: &str, words: &Words) -> bool {
    let first = words.iter().find(|word| *word != "now").unwrap_or_default();
    let is_gerund = first.ends_with("ing") && !first.ends_with("thing") && !cues::NOT_GERUNDS.has(first);
    is_gerund && !sentence.contains(", ") && !words.has_any(cues::AFTER_A_SUBJECT)
}
