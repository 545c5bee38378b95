//! The exceptions to the policy, for some models and for some tools. Of those that match, the later one wins.

use std::sync::Arc;

use globset::GlobSet;

use super::{Constrain, OnConflict, OnFailure, Policy, ToolMode};
use crate::repair;
use crate::schema::UnknownKeys;

#[derive(Clone, Debug)]
pub(crate) struct ModelRule {
    pub(crate) names: GlobSet,
    pub(crate) unknown_keys: Option<UnknownKeys>,
    pub(crate) on_conflict: Option<OnConflict>,
    pub(crate) on_failure: Option<OnFailure>,
    pub(crate) tool_mode: Option<ToolMode>,
    pub(crate) max_retries: Option<u32>,
    pub(crate) repair: Option<repair::Mode>,
    pub(crate) constrain: Option<Constrain>,
    pub(crate) careful: Option<bool>,
}

#[derive(Debug)]
pub(crate) struct ToolRule {
    /// Matched against the name that the model sees.
    pub(crate) names: GlobSet,
    pub(crate) unknown_keys: Option<UnknownKeys>,
    pub(crate) on_conflict: Option<OnConflict>,
    pub(crate) on_failure: Option<OnFailure>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    pub(crate) models: Arc<[ModelRule]>,
    pub(crate) tools: Arc<[ToolRule]>,
}

impl Policy {
    pub(crate) fn for_model(&self, model: &str) -> Self {
        let matching = self.rules.models.iter().filter(|rule| rule.names.is_match(model));
        matching.fold(self.clone(), |policy, rule| Self {
            unknown_keys: rule.unknown_keys.unwrap_or(policy.unknown_keys),
            on_conflict: rule.on_conflict.unwrap_or(policy.on_conflict),
            on_failure: rule.on_failure.unwrap_or(policy.on_failure),
            tool_mode: rule.tool_mode.unwrap_or(policy.tool_mode),
            max_retries: rule.max_retries.unwrap_or(policy.max_retries),
            repair: rule.repair.unwrap_or(policy.repair),
            constrain: rule.constrain.unwrap_or(policy.constrain),
            careful: rule.careful.unwrap_or(policy.careful),
            ..policy
        })
    }

    pub(super) fn unknown_keys_of(&self, tool: &str) -> UnknownKeys {
        self.of_tool(tool, |rule| rule.unknown_keys).unwrap_or(self.unknown_keys)
    }

    /// `tool` is empty for structured output, which no tool's table is about.
    pub(super) fn on_conflict_of(&self, tool: &str) -> OnConflict {
        self.of_tool(tool, |rule| rule.on_conflict).filter(|_| !tool.is_empty()).unwrap_or(self.on_conflict)
    }

    /// For a failure that concerns these tools, where `None` is a call to no tool of ours. The strictest wins, so that
    /// one tool's `pass` never lets another's faulty call through.
    pub(super) fn on_failure_of<'a>(&self, tools: impl Iterator<Item = Option<&'a str>>) -> OnFailure {
        let each = tools.map(|tool| tool.and_then(|tool| self.of_tool(tool, |rule| rule.on_failure)));
        let strictness = |on_failure: &OnFailure| match on_failure {
            OnFailure::Pass => 0,
            OnFailure::Text => 1,
            OnFailure::Auto => 2,
            OnFailure::Error => 3,
        };
        each.map(|own| own.unwrap_or(self.on_failure)).max_by_key(strictness).unwrap_or(self.on_failure)
    }

    fn of_tool<T>(&self, tool: &str, setting: impl Fn(&ToolRule) -> Option<T>) -> Option<T> {
        self.rules.tools.iter().rev().filter(|rule| rule.names.is_match(tool)).find_map(setting)
    }
}
