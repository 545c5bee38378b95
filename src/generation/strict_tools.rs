//! Calls that the server holds by a grammar of its own, and then parses.

use crate::compile::Constraint;
use crate::format::{Callable, Envelope};
use crate::json::{Fields, Raw, to_raw};

/// What an [`Envelope`] would hold, in the terms of a server's own tool grammar.
#[derive(Clone, Debug)]
pub(crate) struct StrictTools {
    /// The schema of each tool that may be called. It is both the constraint and what the model is shown.
    schemas: Vec<(String, Raw)>,
    pub(crate) allows_text: bool,
    pub(crate) allows_several: bool,
}

impl StrictTools {
    pub(super) fn new(envelope: Envelope, tools: &Callable) -> Self {
        let schemas = tools.tools.iter().filter_map(|(name, arguments)| match arguments.constraint(tools.strictness) {
            Constraint::Schema(schema) => Some(((*name).to_owned(), to_raw(schema))),
            Constraint::Grammar(_) => None,
        });
        let (max_calls, allows_text) = envelope.bounds();
        Self { schemas: schemas.collect(), allows_text, allows_several: max_calls > 1 }
    }

    /// The tool that the reply must call exactly once, if there is one.
    pub(crate) fn only_call(&self) -> Option<&str> {
        match &self.schemas[..] {
            [(name, _)] if !self.allows_text && !self.allows_several => Some(name),
            _ => None,
        }
    }

    /// Makes a tool's `function` object strict, if that tool may be called.
    pub(super) fn apply(&self, function: &mut Fields) {
        let name = function.peek::<String>("name");
        if let Some((_, schema)) = self.schemas.iter().find(|(callable, _)| Some(callable) == name.as_ref()) {
            function.set_raw("parameters", schema.clone());
            function.set("strict", &true);
        }
    }
}
