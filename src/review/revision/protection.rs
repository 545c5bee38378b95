//! How strictly a retry must keep a value of the call that it replaces.

use crate::chat::ToolKind;
use crate::json::Node;
use crate::review::argument::CallValue;
use crate::review::evidence::{Conversation, Evidence, Unit};
use crate::text::lexicon::{is_remark, keys, split_words};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(in crate::review) enum Protection {
    /// The value is the model's own, and may change in any way.
    None,
    /// The user may have given it in words that we cannot read, so the model must confirm any change.
    NeedsConfirmation,
    /// A quantity may change only its notation or its unit, and a word only if the model confirms it.
    Strict,
}

impl Protection {
    pub(in crate::review) fn of(argument: &CallValue, conversation: &Conversation) -> Self {
        if is_blank(argument.value) || is_remark(&argument.key) && !argument.is_choice() {
            return Self::None;
        }
        let evidence = conversation.evidence(argument);
        if argument.is_authored() {
            return if evidence == Evidence::Said { Self::Strict } else { Self::None };
        }
        // Structured output is the model's to write, and a word of it that has no trace is a mere placeholder.
        let is_word = argument.value.as_str().is_some_and(|text| !text.contains(char::is_numeric));
        if argument.signature.name.is_empty() && is_word && evidence == Evidence::None && !argument.is_choice() {
            return Self::None;
        }
        let (is_setting, only_reads) =
            (keys::SETTINGS.occurs_in(&argument.key), argument.signature.kind == ToolKind::Reads);
        // A long task has many words, and one of them is an agent's option by chance.
        let is_agents_option = conversation.is_mid_task && argument.is_beside_authored() && argument.number().is_none();
        match evidence {
            _ if argument.is_required && !argument.signature.name.is_empty() => Self::Strict,
            Evidence::Said if !is_agents_option => Self::Strict,
            _ if is_setting || only_reads || is_agents_option => Self::None,
            Evidence::Stated => Self::Strict,
            _ if is_spoken_of_by_unit(argument, conversation) => Self::Strict,
            _ if conversation.is_mid_task => Self::None,
            _ => Self::NeedsConfirmation,
        }
    }
}

/// Whether a value says nothing.
pub(super) fn is_blank(value: &Node) -> bool {
    matches!(value, Node::Null) || value.as_str() == Some("")
}

/// "An hour and a half" gives `minutes` with no number that we can read.
fn is_spoken_of_by_unit(argument: &CallValue, conversation: &Conversation) -> bool {
    let own: Vec<_> = split_words(&argument.key).filter(|word| word.len() > 1).flat_map(Unit::named).collect();
    let mut said = split_words(conversation.latest.text()).filter(|word| word.len() > 2).flat_map(Unit::named);
    !conversation.is_mid_task && !own.is_empty() && said.any(|unit| own.iter().any(|it| it.dimension == unit.dimension))
}
