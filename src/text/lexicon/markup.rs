//! Words that model families put in the tags of a call, whatever else their syntaxes differ in.

use super::{WordList, singular, words};

/// Words that say that something is called.
const CALLS: WordList = WordList("call calling toolcall functioncall funccall invoke invocation tooluse use request");
/// Words that stand in a call's tags, but also in a list of tools.
const TOOLS: WordList = WordList("tool function func fn action recipient");
const ARGUMENTS: WordList = WordList("arg argument param parameter");
/// Words of the tags around a tool's result or its definition.
const NOT_CALLS: WordList = WordList("result response output error definition declaration description schema");
/// Words that stand between a key and its value.
const FILLERS: WordList = WordList("key value val name type string boolean bool sep open close begin end minimax");

/// What a tag's label, or a word inside a tag, is about.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Topic {
    NoCall,
    Argument,
    Call,
    Tool,
    Filler,
}

impl Topic {
    /// The first that any word of `label` has, so `tool_call_result` is no call.
    pub(crate) fn of(label: &str) -> Option<Self> {
        let words: Vec<String> = words(label).iter().map(|word| singular(word)).collect();
        let lists = [
            (Self::NoCall, NOT_CALLS),
            (Self::Argument, ARGUMENTS),
            (Self::Call, CALLS),
            (Self::Tool, TOOLS),
            (Self::Filler, FILLERS),
        ];
        lists.into_iter().find(|(_, list)| words.iter().any(|word| list.has(word))).map(|(topic, _)| topic)
    }

    pub(crate) fn is_of_a_call(self) -> bool {
        matches!(self, Self::Argument | Self::Call | Self::Tool)
    }
}
