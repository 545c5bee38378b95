//! What stays the same through a turn: the request, its tools and the policy.

use std::sync::{Arc, OnceLock};

use super::argument::Signature;
use super::evidence::Conversation;
use super::explanation::EarlierFailures;
use super::{Action, Change};
use crate::chat::{ApiError, Call, Request, ToolKind};
use crate::generation::{Offer, Prepare};
use crate::json::Pointer;
use crate::policy::Policy;
use crate::workspace::{CurrentTask, FileCall, Workspace};

pub(crate) struct Setup {
    pub(crate) request: Arc<Request>,
    pub(crate) offer: Arc<Offer>,
    pub(crate) policy: Policy,
    pub(crate) prepare: Prepare,
    pub(crate) earlier_failures: EarlierFailures,
    /// Whether the client has had a part of the reply's first call. It is the one thing here that a draft changes.
    pub(crate) has_streamed_call: bool,
    conversation: OnceLock<Conversation>,
}

impl Setup {
    /// Repairs the history and compiles the tools, and reports what that changed.
    pub(crate) fn new(
        mut request: Request,
        policy: Policy,
        prepare: Prepare,
        changes: &mut Vec<Change>,
    ) -> Result<Self, ApiError> {
        if let Some((history, places)) = request.history.with_calls_repaired() {
            request.history = history.into();
            changes.extend(places.into_iter().map(|pointer| Change::new(Action::HistoryRepaired, None).at(pointer)));
        }
        let unknown_keys = |tool: Option<&str>| tool.map_or(policy.unknown_keys, |tool| policy.unknown_keys_of(tool));
        let offer = Offer::new(&mut request, unknown_keys, |tool| policy.kind_of(tool), &prepare)?;
        changes.extend(offer.withdrawn.iter().map(|(name, error)| {
            let pointer = Pointer::parse(error.pointer()).unwrap_or_default();
            Change::new(Action::ToolWithdrawn, Some(name)).at(pointer).because(error.reason())
        }));
        let earlier_failures =
            if offer.is_empty() { EarlierFailures::default() } else { EarlierFailures::of(&request.history) };
        Ok(Self {
            request: request.into(),
            offer: offer.into(),
            policy,
            prepare,
            earlier_failures,
            has_streamed_call: false,
            conversation: OnceLock::new(),
        })
    }

    /// Who wrote what. A turn whose values all stand in the unparsed history never needs this, and never parses it.
    pub(super) fn conversation(&self) -> &Conversation {
        self.conversation.get_or_init(|| Conversation::new(&self.request.history))
    }

    pub(crate) fn file_call(&self, call: &Call) -> FileCall {
        match FileCall::of(call, self.policy.file_tool(&call.name)) {
            FileCall::Unknown if self.offer.toolset.kind_of(&call.name) == ToolKind::Reads => FileCall::Harmless,
            file_call => file_call,
        }
    }

    pub(crate) fn task(&self) -> CurrentTask<'_> {
        CurrentTask::of(&self.request.history)
    }

    /// What the conversation shows of the agent's files. It parses the history, so it is only for a call that needs it.
    pub(crate) fn workspace(&self) -> Workspace<'_> {
        Workspace::new(&self.request.history, |call| self.file_call(call))
    }

    /// The signature of the tool with this name, or with an empty name that of the structured output.
    pub(crate) fn signature(&self, name: &str) -> Option<Signature<'_>> {
        let kind = self.offer.toolset.kind_of(name);
        let tool = self.offer.tools.get_key_value(name).map(|(name, tool)| Signature {
            name,
            description: tool.spec.description.as_ref(),
            schema: &tool.prepared.schema,
            kind,
        });
        let output = self.offer.output.as_ref().filter(|_| name.is_empty());
        tool.or(output.map(|output| Signature { name: "", description: None, schema: &output.schema, kind }))
    }
}
