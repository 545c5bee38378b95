//! What a model's chat template says about how that model writes, as far as our grammars follow it.

use crate::grammar::Expr;

/// How a model family marks its thinking.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Thought {
    /// Between two markers. Some templates put the first one in the prompt.
    Block(&'static str, &'static str),
    /// gpt-oss, where every message starts with the name of a channel.
    Channels,
}

pub(crate) const OPEN_TAG: &str = "<tool_call>";
pub(crate) const CLOSE_TAG: &str = "</tool_call>";
const FINAL_CHANNEL: &str = "<|channel|>final<|message|>";
const BLOCKS: [(&str, &str); 4] = [
    ("<think>", "</think>"),
    ("<|channel>thought", "<channel|>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
];

/// The default is a model that we know nothing about.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(crate) struct Template {
    /// Whether calls are `{"name", "arguments"}` objects in `<tool_call>` tags.
    pub(super) hermes: bool,
    thought: Option<Thought>,
}

impl Template {
    pub(crate) fn read(template: &str) -> Self {
        let has_xml_arguments = ["<function=", "<arg_key>"].iter().any(|tag| template.contains(tag));
        let block = BLOCKS.into_iter().find(|(open, close)| template.contains(open) && template.contains(close));
        Self {
            hermes: template.contains(OPEN_TAG) && template.contains("arguments") && !has_xml_arguments,
            thought: if template.contains("<|channel|>") {
                Some(Thought::Channels)
            } else {
                block.map(|(open, close)| Thought::Block(open, close))
            },
        }
    }

    /// Whether the model writes its calls between [`OPEN_TAG`] and [`CLOSE_TAG`].
    pub(crate) fn has_call_tags(self) -> bool {
        self.hermes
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

/// `text` after any empty thought that the server left in it, or `None` if it ends where one may still be coming.
pub(crate) fn after_empty_thought(text: &str) -> Option<&str> {
    let markers = || BLOCKS.into_iter().flat_map(<[&str; 2]>::from).chain([FINAL_CHANNEL]);
    let mut rest = text.trim_start();
    while let Some(after) = markers().find_map(|marker| rest.strip_prefix(marker)) {
        rest = after.trim_start();
    }
    (!markers().any(|marker| marker.starts_with(rest))).then_some(rest)
}
