//! What the model is shown: tools that fit its context, and a history that its template takes.
//!
//! [`compose`] is a pure function of the request and of what we know of the server. Each of its steps depends only on
//! the messages so far, so a conversation's next prompt extends this one and the server's cache is reused.

mod follow_up;
mod ranking;
mod refused_settings;
mod requirements;
mod search;
mod shortlist;
mod size;
#[cfg(test)]
mod tests;
mod tools_in_system_prompt;

use std::sync::Arc;

pub(crate) use follow_up::follow_up;
use ranking::UserWords;
pub(crate) use refused_settings::drop_refused_setting;
pub(crate) use requirements::Requirements;
pub(crate) use search::ToolSearch;
pub(crate) use shortlist::{Detail, SEARCH_SCHEMA, Shortlist};
pub(crate) use size::{PromptSize, TOKENS_PER_IMAGE, cut_to_tokens, estimate_tokens, explain_overflow, stated_context};
pub(crate) use tools_in_system_prompt::EXAMPLE_ANSWERS;

use crate::chat::{Entry, History, Request, ToolSpec};
use crate::compile::Prepared;
use crate::json::{FieldError, Fields, Pointer, Raw};

/// A tool that the model is to know of.
#[derive(Clone, Copy)]
pub(crate) struct PromptTool<'a> {
    /// The name that the model sees.
    pub(crate) name: &'a str,
    pub(crate) spec: &'a ToolSpec,
    pub(crate) prepared: &'a Prepared,
}

impl PromptTool<'_> {
    /// The tool's `function` object, with `schema` for its parameters.
    pub(crate) fn function(&self, schema: Raw) -> Fields {
        let mut function = self.spec.function(self.name);
        function.set_raw("parameters", schema);
        function
    }

    fn whole(&self) -> Fields {
        self.function(self.prepared.prompt_schema.clone())
    }
}

/// What becomes of a call to a tool that the request's `tools` do not list.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum UnlistedCalls {
    /// We read the model's calls in any case, so it is like any other.
    Read,
    /// The server's parser hands it over.
    Parsed,
    /// It comes as text, once we switch the server's parser and grammar off. That leaves the prompt as it is.
    AsText,
    /// The server drops it, or its grammar turns it into a call to a listed tool.
    Lost,
}

/// All that shapes a prompt, beside the request.
#[derive(Clone, Debug)]
pub(crate) struct Conditions {
    /// The tokens that one request may take, if the server says.
    pub(crate) context: Option<u64>,
    pub(crate) max_tool_tokens: Option<u64>,
    pub(crate) unlisted_calls: UnlistedCalls,
    pub(crate) requirements: Requirements,
    /// Whether the history must describe the tools, since the model's template has none.
    pub(crate) is_prompted: bool,
    /// The searches for tools that the model has made in this turn.
    pub(crate) searches: Vec<ToolSearch>,
}

#[derive(Debug, Default)]
pub(crate) struct Composed {
    pub(crate) history: Arc<History>,
    /// `None` where every tool is listed whole.
    pub(crate) shortlist: Option<Shortlist>,
    /// Each requirement that the client's history did not meet, with the first message at fault.
    pub(crate) repaired: Vec<(Requirements, Pointer)>,
}

pub(crate) fn compose(
    request: &Request,
    tools: &[PromptTool],
    conditions: &Conditions,
) -> Result<Composed, FieldError> {
    let history = &request.history;
    let mut shortlist = Shortlist::choose(request, tools, conditions);
    let requirements = conditions.requirements.concerning(history);
    let is_prompted = conditions.is_prompted && (!tools.is_empty() || history.uses_tools());
    if shortlist.is_none() && requirements.is_empty() && !is_prompted {
        return Ok(Composed { history: history.clone(), ..Composed::default() });
    }

    let mut entries = history.entries()?;
    if let Some(shortlist) = &mut shortlist {
        entries = search::insert_definitions(entries, shortlist, tools, UserWords::of(history), &conditions.searches);
    }
    if is_prompted {
        let functions = functions(tools, shortlist.as_ref(), false, PromptTool::whole);
        let messages = entries.into_iter().map(|entry| entry.message.into_owned());
        entries = tools_in_system_prompt::rewrite(messages, &functions).into_iter().map(Entry::from).collect();
    }
    let repaired = requirements.meet(&mut entries, history);
    let history = history.with_entries(&entries)?.map_or_else(|| history.clone(), Arc::new);
    Ok(Composed { history, shortlist, repaired })
}

/// The `function` object of each tool that is listed. `whole` writes that of a tool that is listed whole.
/// With `lists_seen`, those that the model has seen only in the history are listed too.
pub(crate) fn functions<'a>(
    tools: &[PromptTool<'a>],
    shortlist: Option<&Shortlist>,
    lists_seen: bool,
    whole: impl Fn(&PromptTool<'a>) -> Fields,
) -> Vec<Fields> {
    let Some(shortlist) = shortlist else { return tools.iter().map(whole).collect() };
    let function = |(position, detail): (usize, Detail)| match detail {
        Detail::Whole => whole(&tools[position]),
        Detail::Signature => shortlist::signature(&tools[position]),
    };
    shortlist.search_function().into_iter().chain(shortlist.listed(lists_seen).map(function)).collect()
}
