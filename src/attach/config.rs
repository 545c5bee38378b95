//! What the user attaches, and the rules for it. Plain data, which flags and files fill.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use globset::{Glob, GlobSet, GlobSetBuilder};
use http::HeaderMap;

use super::{ToolDeclaration, ToolFilter};
use crate::policy::Policy;

/// Not `Debug`: headers, arguments and variables hold secrets.
pub(crate) struct AttachConfig {
    pub(crate) sources: Vec<SourceConfig>,
    pub(crate) rules: AttachRules,
}

/// An MCP server or an OpenAPI service.
pub(crate) struct SourceConfig {
    /// Unique, and safe to log and to show to a model.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) filter: ToolFilter,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Origin {
    Mcp(Endpoint),
    OpenApi { document: String, base_url: Option<String>, headers: HeaderMap },
}

#[derive(Clone, PartialEq)]
pub(crate) enum Endpoint {
    Stdio(Program),
    Http { url: String, headers: HeaderMap },
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Program {
    pub(crate) command: String,
    pub(crate) arguments: Vec<String>,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) directory: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub(crate) struct AttachRules {
    pub(crate) grants: Grants,
    /// Each one that matches a request's model narrows `grants` further.
    pub(crate) model_grants: Vec<(Globs, Grants)>,
    /// Granted whatever an `allow` list or the request says. A `deny` list still wins.
    pub(crate) always: Globs,
    pub(crate) timeout: Duration,
    /// The most that a call may ask for in a `timeout` argument. `None` adds no such argument.
    pub(crate) timeout_argument: Option<Duration>,
    pub(crate) max_result: ResultCap,
    /// The last one that matches a tool replaces `max_result`.
    pub(crate) tool_results: Vec<(Globs, ResultCap)>,
    pub(crate) max_rounds: u32,
    pub(crate) runner: Runner,
    /// For the check before a call runs, in which a model's table has no say.
    pub(crate) policy: Policy,
}

/// What the flags say of a tool. A model's table and a request can only take a grant away.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Grant {
    Given,
    /// It is destructive, and no flag names it.
    Withheld,
    Refused,
}

impl AttachRules {
    pub(super) fn grant(&self, source: &str, tool: &ToolDeclaration) -> Grant {
        let full_name = tool.full_name(source);
        let is_in = |globs: &Globs| globs.matches(&tool.name) || globs.matches(&full_name);
        match &self.grants.allow {
            _ if is_in(&self.grants.deny) => Grant::Refused,
            _ if is_in(&self.always) => Grant::Given,
            Some(allowed) if !is_in(allowed) => Grant::Refused,
            None if tool.is_destructive() => Grant::Withheld,
            _ => Grant::Given,
        }
    }

    /// The most that any one result may take.
    pub(super) fn largest_result(&self) -> ResultCap {
        self.tool_results.iter().map(|(_, cap)| *cap).fold(self.max_result, Ord::max)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Grants {
    /// `None` narrows nothing.
    pub(crate) allow: Option<Globs>,
    pub(crate) deny: Globs,
}

/// Who runs a call to an attached tool.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Eq,
    PartialEq,
    strum::EnumMessage,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Runner {
    #[default]
    Proxy,
    Client,
}

/// The bytes of a result that are passed on.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct ResultCap(usize);

impl ResultCap {
    /// A result is held whole, so even a lifted cap has a ceiling.
    pub(crate) const LIFTED: Self = Self(64 << 20);

    /// 0 lifts the cap.
    pub(crate) fn new(bytes: usize) -> Self {
        if bytes == 0 { Self::LIFTED } else { Self(bytes).min(Self::LIFTED) }
    }

    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// The longest MCP message that is read under this cap. The SDK holds and parses a message whole, and drops one
    /// that is over its limit. A result under that limit is cut.
    pub(super) fn message_bytes(self) -> usize {
        const LEAST: usize = 8 << 20;
        (2 * self.0).max(LEAST)
    }
}

impl FromStr for ResultCap {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "none" {
            return Ok(Self::LIFTED);
        }
        text.parse().map(Self::new).map_err(|_| "expected a number of bytes, or `none`")
    }
}

/// Patterns such as `read_*`. The default matches nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globs(GlobSet);

#[derive(Debug, thiserror::Error)]
pub(crate) enum GlobError {
    #[error("a pattern is longer than {} bytes", Globs::MAX_PATTERN_BYTES)]
    TooLong,
    #[error(transparent)]
    Syntax(#[from] globset::Error),
}

impl Globs {
    /// Patterns come from clients too, and are compiled by recursion.
    const MAX_PATTERN_BYTES: usize = 256;

    pub(crate) fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, GlobError> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim();
            if pattern.len() > Self::MAX_PATTERN_BYTES {
                return Err(GlobError::TooLong);
            }
            if !pattern.is_empty() {
                set.add(Glob::new(pattern)?);
            }
        }
        Ok(Self(set.build()?))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}
