//! What a model's chat template says about how that model writes, as far as our grammars and readers follow it.

use super::call_syntax::{CallSyntax, Tags};
use super::family::{CALL_SYNTAXES, harmony, mistral};
use crate::gbnf::Expr;

/// How a model family marks its thinking.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Thought {
    /// Between two markers. Some templates put the first one in the prompt.
    Block(&'static str, &'static str),
    /// gpt-oss, where every message starts with the name of a channel.
    Channels,
}

const FINAL_CHANNEL: &str = "<|channel|>final<|message|>";
const BLOCKS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<|channel>thought", "<channel|>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
];

/// The default is a model that we know nothing about.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChatTemplate {
    /// How the model writes its calls, if its family is one that we can constrain.
    pub(crate) call_syntax: Option<&'static CallSyntax>,
    /// Whether the template is of no family that we know. Its messages may open with a header that we cannot write.
    pub(crate) is_foreign: bool,
    /// Whether a call's id must be nine letters and digits.
    pub(crate) wants_short_ids: bool,
    /// Whether a user's message in `<tool_response>` tags keeps the thoughts before it, as in Qwen's templates.
    pub(crate) keeps_thoughts_before_response: bool,
    thought: Option<Thought>,
}

impl ChatTemplate {
    pub(crate) fn read(template: &str) -> Self {
        let block = BLOCKS.into_iter().find(|(open, close)| template.contains(open) && template.contains(close));
        let call_syntax = CALL_SYNTAXES.iter().copied().find(|call_syntax| (call_syntax.detect)(template));
        Self {
            call_syntax,
            is_foreign: !template.is_empty() && call_syntax.is_none() && !harmony::detect(template),
            keeps_thoughts_before_response: template.contains("last_query_index")
                && template.contains("<tool_response>"),
            wants_short_ids: mistral::wants_short_ids(template),
            thought: if harmony::detect(template) {
                Some(Thought::Channels)
            } else {
                block.map(|(open, close)| Thought::Block(open, close))
            },
        }
    }

    pub(crate) fn tags(self) -> Option<&'static Tags> {
        self.call_syntax?.tags
    }

    /// Whether only the server's own grammar can constrain a call in the form that the model was trained on.
    pub(crate) fn needs_servers_grammar(self) -> bool {
        self.thought == Some(Thought::Channels)
    }

    pub(crate) fn thinks(self) -> bool {
        self.thought.is_some()
    }

    /// What may come before a constrained reply: a thought with nothing in it. Switching thinking off would do
    /// the same, but it changes the system prompt of some models and so loses the server's cache.
    pub(super) fn empty_thought(self) -> Expr {
        let gap = || Expr::literal("\n").repeat(0, Some(2));
        match self.thought {
            None => Expr::empty(),
            Some(Thought::Channels) => Expr::literal(FINAL_CHANNEL),
            Some(Thought::Block(open, close)) => {
                let open = Expr::literal(open).optional();
                Expr::seq([open, gap(), Expr::literal(close), gap()]).optional()
            }
        }
    }
}

/// `text` after a whole thought that the server left in it.
pub(crate) fn after_thought(text: &str) -> &str {
    let text = text.trim_start();
    let after =
        |(start, end): (&str, &str)| Some(text.strip_prefix(start)?.split_once(end).map_or("", |(_, rest)| rest));
    BLOCKS.into_iter().find_map(after).unwrap_or(text)
}

/// `text` after any empty thought that the server left in it, or `None` if it ends where one may still be coming.
pub(crate) fn after_empty_thought(text: &str) -> Option<&str> {
    let markers = || BLOCKS.into_iter().flat_map(<[&str; 2]>::from).chain([FINAL_CHANNEL]);
    let mut rest = text.trim_start();
    while let Some(after) = markers().find_map(|marker| rest.strip_prefix(marker)) {
        rest = after.trim_start();
    }
    (!markers().any(|marker| marker.starts_with(rest))).then_some(rest)
}
