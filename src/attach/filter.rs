//! Which of one source's tools may be used at all. No grant can bring back a tool that is filtered out.
//!
//! A rule that we don't understand forbids whatever it may have meant.

use std::collections::HashSet;

use regex::Regex;

use super::ToolDeclaration;

/// A tool must pass every list. The default has none, and lets all through.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolFilter {
    lists: Vec<RuleList>,
    /// Keys that we don't know, each with a text in its value.
    unknown: Vec<(String, FilterRule)>,
}

/// The last rule that matches a tool decides, and a tool that none matches passes.
#[derive(Clone, Debug)]
struct RuleList {
    prefix: String,
    rules: Vec<FilterRule>,
    /// Whether the list also has rules for other servers, and for the editor's own tools.
    is_shared: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct FilterRule {
    /// The name or the pattern as the file has it. `None` for a rule that need not match any tool.
    written: Option<String>,
    names: Regex,
    allows: bool,
    spares_read_only: bool,
}

impl FilterRule {
    /// `pattern` may have the wildcards `*` and `?`.
    pub(crate) fn new(pattern: &str, allows: bool) -> Result<Self, regex::Error> {
        let names = regex::escape(pattern.trim()).replace(r"\*", ".*").replace(r"\?", ".");
        Ok(Self {
            written: Some(pattern.trim().to_owned()),
            allows,
            ..Self::forbid_matches(&format!("(?s)^{names}$"))?
        })
    }

    pub(crate) fn forbid_matches(regex: &str) -> Result<Self, regex::Error> {
        Ok(Self { written: None, names: Regex::new(regex)?, allows: false, spares_read_only: false })
    }

    pub(crate) fn forbid_all_but_read_only() -> Result<Self, regex::Error> {
        Ok(Self { spares_read_only: true, ..Self::forbid_matches("")? })
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.names.is_match(name)
    }
}

impl ToolFilter {
    /// Adds a list that is about this source alone.
    pub(crate) fn add_own(&mut self, rules: Vec<FilterRule>) {
        self.lists.extend((!rules.is_empty()).then(|| RuleList { prefix: String::new(), rules, is_shared: false }));
    }

    /// Adds a list whose rules know a tool of this source by `prefix` and then its name, as in `mcp__files__read`.
    pub(crate) fn add_shared(&mut self, prefix: &str, rules: Vec<FilterRule>) {
        self.lists.extend((!rules.is_empty()).then(|| RuleList { prefix: prefix.to_owned(), rules, is_shared: true }));
    }

    /// If `text` names a tool, then `key` is some rule about tools.
    pub(crate) fn add_unknown(&mut self, key: &str, text: FilterRule) {
        self.unknown.push((key.to_owned(), text));
    }

    /// The names of those `tools` that may be used, or why none may.
    pub(crate) fn allowed(&self, tools: &[&ToolDeclaration]) -> Result<HashSet<String>, String> {
        if let Some((key, _)) = self.unknown.iter().find(|(_, text)| tools.iter().any(|tool| text.matches(&tool.name)))
        {
            return Err(format!("`{key}` names one of them, and tooljig does not know what that key means"));
        }
        let passes = |tool: &&&ToolDeclaration| self.lists.iter().all(|list| list.allows(tool));
        let mut allowed: HashSet<String> = tools.iter().filter(passes).map(|tool| tool.name.clone()).collect();
        for list in self.lists.iter().filter(|_| !tools.is_empty()) {
            for written in list.idle_denials(tools) {
                let respelt = FilterRule::new(&letters(written), false).map_err(|error| error.to_string())?;
                let is_meant =
                    |tool: &&&ToolDeclaration| respelt.matches(&letters(&format!("{}{}", list.prefix, tool.name)));
                let meant: Vec<_> = tools.iter().filter(is_meant).collect();
                if meant.is_empty() {
                    return Err(format!("it forbids `{written}`, which matches none of them, and so may mean any"));
                }
                for tool in meant {
                    allowed.remove(&tool.name);
                }
            }
        }
        Ok(allowed)
    }

    /// A prefixed name as editors show it to a model.
    pub(crate) fn plain_name(name: &str) -> String {
        name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
    }
}

/// `deletefile` for `delete-file` and for `DeleteFile`.
fn letters(name: &str) -> String {
    name.to_lowercase().replace(|it: char| !it.is_alphanumeric() && !matches!(it, '*' | '?'), "")
}

impl RuleList {
    fn matches(&self, rule: &FilterRule, tool: &ToolDeclaration) -> bool {
        let written = format!("{}{}", self.prefix, tool.name);
        let is_named =
            rule.matches(&written) || (!self.prefix.is_empty() && rule.matches(&ToolFilter::plain_name(&written)));
        is_named && !(rule.spares_read_only && tool.is_read_only())
    }

    fn allows(&self, tool: &ToolDeclaration) -> bool {
        self.rules.iter().rfind(|rule| self.matches(rule, tool)).is_none_or(|rule| rule.allows)
    }

    /// The entries that are meant to forbid a tool of this source, and match none.
    fn idle_denials<'a>(&'a self, tools: &'a [&ToolDeclaration]) -> impl Iterator<Item = &'a str> {
        let prefix = ToolFilter::plain_name(&self.prefix).to_lowercase();
        let is_ours = move |written: &str| {
            !self.is_shared
                || (!prefix.is_empty() && ToolFilter::plain_name(written).to_lowercase().starts_with(&prefix))
        };
        let idle = self.rules.iter().filter(|rule| !rule.allows && !tools.iter().any(|tool| self.matches(rule, tool)));
        idle.filter_map(|rule| rule.written.as_deref()).filter(move |written| !written.is_empty() && is_ours(written))
    }
}
