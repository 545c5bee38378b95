//! The exceptions to the policy, for some models and for some tools. Of those that match, the later one wins.

use std::sync::Arc;

use globset::GlobSet;

use super::{CheckName, OnConflict, OnFailure, Policy};
use crate::chat::ToolKind;
use crate::schema::UnknownKeys;
use crate::workspace::FileTool;

/// Sets some fields of a `T` to values that it has captured.
pub(crate) type Override<T> = Arc<dyn Fn(&mut T) + Send + Sync>;

pub(crate) struct ModelRule {
    pub(crate) names: GlobSet,
    pub(crate) overrides: Override<Policy>,
}

impl std::fmt::Debug for ModelRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ModelRule").field("names", &self.names).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ToolRule {
    /// Matched against the name that the model sees.
    pub(crate) names: GlobSet,
    pub(crate) kind: Option<ToolKind>,
    pub(crate) unknown_keys: Option<UnknownKeys>,
    pub(crate) on_conflict: Option<OnConflict>,
    pub(crate) on_failure: Option<OnFailure>,
    pub(crate) stream_arguments: Option<bool>,
    pub(crate) skip_check: Option<Vec<CheckName>>,
    pub(crate) file_tool: FileTool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct PolicyTables {
    pub(crate) models: Arc<[ModelRule]>,
    pub(crate) tools: Arc<[ToolRule]>,
}

impl Policy {
    pub(crate) fn for_model(&self, model: &str) -> Self {
        let mut policy = self.clone();
        for rule in self.rules.models.iter().filter(|rule| rule.names.is_match(model)) {
            (rule.overrides)(&mut policy);
        }
        policy
    }

    pub(crate) fn unknown_keys_of(&self, tool: &str) -> UnknownKeys {
        self.of_tool(tool, |rule| rule.unknown_keys).unwrap_or(self.unknown_keys)
    }

    pub(crate) fn kind_of(&self, tool: &str) -> Option<ToolKind> {
        self.of_tool(tool, |rule| rule.kind)
    }

    /// `tool` is empty for structured output, which no tool's table is about.
    pub(crate) fn on_conflict_of(&self, tool: &str) -> OnConflict {
        self.of_tool(tool, |rule| rule.on_conflict).filter(|_| !tool.is_empty()).unwrap_or(self.on_conflict)
    }

    /// The strictest setting among `tools`, so that one tool's `pass` never lets another's faulty call through. `None`
    /// is a call to a tool that was not offered.
    pub(crate) fn on_failure_of<'a>(&self, tools: impl Iterator<Item = Option<&'a str>>) -> OnFailure {
        let each = tools.map(|tool| tool.and_then(|tool| self.of_tool(tool, |rule| rule.on_failure)));
        let strictness = |on_failure: &OnFailure| match on_failure {
            OnFailure::Pass => 0,
            OnFailure::Text => 1,
            OnFailure::Auto => 2,
            OnFailure::Error => 3,
        };
        each.map(|own| own.unwrap_or(self.on_failure)).max_by_key(strictness).unwrap_or(self.on_failure)
    }

    pub(crate) fn streams_arguments_of(&self, tool: &str) -> bool {
        self.of_tool(tool, |rule| rule.stream_arguments).unwrap_or(self.stream_arguments)
    }

    pub(crate) fn may_stream_arguments(&self) -> bool {
        self.stream_arguments || self.rules.tools.iter().any(|rule| rule.stream_arguments == Some(true))
    }

    /// `tool` is `None` for a reply with no call.
    pub(crate) fn runs_check(&self, check: CheckName, tool: Option<&str>) -> bool {
        let own = tool.and_then(|tool| self.of_tool(tool, |rule| rule.skip_check.as_ref()));
        !own.unwrap_or(&self.skip_check).contains(&check)
    }

    pub(crate) fn file_tool(&self, tool: &str) -> Option<&FileTool> {
        self.of_tool(tool, |rule| Some(&rule.file_tool).filter(|described| described.is_set()))
    }

    fn of_tool<'a, T>(&'a self, tool: &str, setting: impl Fn(&'a ToolRule) -> Option<T>) -> Option<T> {
        self.rules.tools.iter().rev().filter(|rule| rule.names.is_match(tool)).find_map(setting)
    }
}
