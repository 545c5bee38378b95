//! A composed prompt, with what a generation needs in order to constrain and to read a reply to it.

use std::sync::Arc;

use super::{Offer, Prepare};
use crate::chat::{ApiError, History, Request, Tool, Toolset};
use crate::compile::{Prepared, SchemaRole, Strictness};
use crate::format::Callable;
use crate::json::{Fields, Pointer};
use crate::prompt::{self, Composed, Conditions, PromptSize, PromptTool, Requirements, SEARCH_SCHEMA, Shortlist};
use crate::schema::UnknownKeys;

/// The schemas that only a shortlist needs.
#[derive(Debug)]
pub(super) struct OwnSchemas {
    search: Arc<Prepared>,
    /// For a tool that the model has not seen whole. Its call is stopped at the name, so a grammar can be small.
    any_arguments: Arc<Prepared>,
}

impl OwnSchemas {
    fn new(prepare: &Prepare) -> Result<Self, ApiError> {
        let prepared = |text| {
            prepare(text, SchemaRole::Arguments, UnknownKeys::Reject)
                .map_err(|error| ApiError::bad_request(error.to_string()))
        };
        Ok(Self { search: prepared(SEARCH_SCHEMA)?, any_arguments: prepared(r#"{"type":"object"}"#)? })
    }
}

#[derive(Debug)]
pub(crate) struct ShownPrompt {
    pub(crate) history: Arc<History>,
    offer: Arc<Offer>,
    /// `None` where every tool is listed whole.
    shortlist: Option<(Shortlist, OwnSchemas)>,
    /// Every tool that a reply may name: those that are closed and our search tool too.
    pub(crate) toolset: Arc<Toolset>,
}

impl ShownPrompt {
    /// Composes the prompt. Also returns the requirements that the history was repaired for.
    pub(super) fn new(
        request: &Request,
        offer: &Arc<Offer>,
        conditions: &Conditions,
        prepare: &Prepare,
    ) -> Result<(Self, Vec<(Requirements, Pointer)>), ApiError> {
        let Composed { history, shortlist, repaired } = prompt::compose(request, &offer.definitions(), conditions)?;
        let shortlist =
            shortlist.map(|shortlist| OwnSchemas::new(prepare).map(|schemas| (shortlist, schemas))).transpose()?;
        let mut shown = Self { history, offer: offer.clone(), shortlist, toolset: offer.toolset.clone() };
        if shown.search().is_some() || !offer.closed.is_empty() {
            let closed = offer.closed.iter().map(|(name, tool)| (name.as_str(), &*tool.prepared));
            let others = closed.chain(shown.search());
            let others = others.map(|(name, prepared)| Tool::new(name, prepared.schema.clone()));
            shown.toolset = Arc::new(offer.toolset.iter().cloned().chain(others).collect());
        }
        Ok((shown, repaired))
    }

    /// The history as a chat with no tools shows it.
    pub(super) fn without_tools(
        request: &Request,
        offer: &Arc<Offer>,
        conditions: &Conditions,
    ) -> Result<Self, ApiError> {
        let history = prompt::compose(request, &[], conditions)?.history;
        Ok(Self { history, offer: offer.clone(), shortlist: None, toolset: Arc::default() })
    }

    pub(super) fn shortlist(&self) -> Option<&Shortlist> {
        self.shortlist.as_ref().map(|(shortlist, _)| shortlist)
    }

    /// Our search tool, if it is listed.
    pub(super) fn search(&self) -> Option<(&str, &Prepared)> {
        let (shortlist, schemas) = self.shortlist.as_ref()?;
        Some((shortlist.search_name()?, &schemas.search))
    }

    /// Whether this is a tool on offer whose whole definition the prompt lacks.
    pub(super) fn is_unseen(&self, name: &str) -> bool {
        self.shortlist()
            .zip(self.offer.tools.get_index_of(name))
            .is_some_and(|(list, position)| !list.has_seen(position))
    }

    /// Whether the model knows of a tool that is not listed.
    pub(super) fn has_unlisted_tools(&self) -> bool {
        self.shortlist().is_some_and(|list| list.leaves_out_any_of(self.offer.tools.len() + self.offer.closed.len()))
    }

    /// The tools that a draft may name. A grammar that lacked one which the prompt shows would force another name.
    pub(super) fn nameable(&self, may_search: bool) -> Callable<'_> {
        let mut callable = self.with_search(&self.offer.callable(Strictness::Shape), may_search);
        if !self.offer.is_forced() {
            callable.tools.extend(self.offer.closed.iter().map(|(name, tool)| (name.as_str(), &*tool.prepared)));
        }
        callable
    }

    /// `tools` and our search tool, with any arguments for those that the model has not seen whole.
    pub(super) fn with_search<'a>(&'a self, tools: &Callable<'a>, may_search: bool) -> Callable<'a> {
        let mut callable = Callable { tools: tools.tools.clone(), strictness: tools.strictness };
        if let Some((_, schemas)) = self.shortlist.as_ref().filter(|_| may_search) {
            let unseen = callable.tools.iter_mut().filter(|(name, _)| self.is_unseen(name));
            unseen.for_each(|(_, arguments)| *arguments = &schemas.any_arguments);
            callable.tools.extend(self.search().filter(|_| self.offer.forced_tool().is_none()));
        }
        callable
    }

    /// See [`prompt::functions`].
    pub(super) fn functions(&self, lists_seen: bool, whole: impl Fn(&PromptTool) -> Fields) -> Vec<Fields> {
        prompt::functions(&self.offer.definitions(), self.shortlist(), lists_seen, whole)
    }

    pub(crate) fn size(&self) -> PromptSize {
        let all_whole = || self.offer.definitions().iter().map(PromptTool::tokens).sum();
        PromptSize::of(&self.history, self.shortlist().map_or_else(all_whole, |list| list.tokens))
    }
}
