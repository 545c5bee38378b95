//! The tools of all sources at one moment: the name of each, and which of them a request is granted.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::config::Grant;
use super::tool::AttachedTool;
use super::{AttachRules, Globs, Grants, ResultCap};
use crate::chat::ToolSpec;
use crate::json::Quoted;

/// What narrows the grants for one request.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub(crate) model: String,
    /// `None` asks for every tool.
    pub(crate) wanted: Option<Globs>,
}

/// What one source offers.
pub(super) struct SourceTools {
    pub(super) source: String,
    /// A source that is down keeps its last tools, so that the others keep their names.
    pub(super) tools: Vec<Arc<AttachedTool>>,
    /// Those of its tools that were left unread for want of a grant. They still clash with others.
    pub(super) other_names: Arc<[String]>,
    pub(super) is_available: bool,
}

pub(crate) struct CatalogEntry {
    /// The tool's own name, or its full name if two sources have such a tool.
    pub(crate) name: String,
    /// `source__tool`.
    full_name: String,
    pub(crate) tool: Arc<AttachedTool>,
    pub(super) source: usize,
    is_available: bool,
}

impl CatalogEntry {
    /// Both names count, so that a clash cannot take a tool out of a rule's reach.
    fn matches(&self, globs: &Globs) -> bool {
        globs.matches(&self.tool.definition.name) || globs.matches(&self.full_name)
    }

    pub(super) fn result_cap(&self, rules: &AttachRules) -> ResultCap {
        rules.tool_results.iter().rfind(|(tools, _)| self.matches(tools)).map_or(rules.max_result, |(_, cap)| *cap)
    }

    pub(crate) fn spec(&self) -> ToolSpec {
        let definition = &self.tool.definition;
        ToolSpec {
            name: self.name.clone(),
            description: definition.description.as_deref().or(definition.title.as_deref()).map(Quoted::from),
            parameters: Some(self.tool.parameters().to_owned()),
            kind: self.tool.kind,
            ..ToolSpec::default()
        }
    }
}

pub(crate) struct Catalog {
    granted: IndexMap<String, CatalogEntry>,
    /// The sources that are down.
    pub(crate) unavailable: Vec<String>,
}

impl Catalog {
    pub(super) fn new(listings: Vec<SourceTools>, rules: &AttachRules, scope: &Scope) -> Self {
        let mut owners: HashMap<&str, usize> = HashMap::new();
        for SourceTools { tools, other_names, .. } in &listings {
            for name in tools.iter().map(|tool| &tool.definition.name).chain(other_names.iter()) {
                *owners.entry(name).or_default() += 1;
            }
        }
        let mut named = IndexMap::new();
        for (source, listing) in listings.iter().enumerate() {
            for tool in listing.tools.iter().filter(|it| rules.grant(&listing.source, &it.definition) == Grant::Given) {
                let (own_name, full_name) = (&tool.definition.name, tool.definition.full_name(&listing.source));
                let name = if owners[own_name.as_str()] > 1 { full_name.clone() } else { own_name.clone() };
                let entry =
                    CatalogEntry { name, full_name, tool: tool.clone(), source, is_available: listing.is_available };
                named.entry(entry.name.clone()).or_insert(entry);
            }
        }

        let for_model = rules.model_grants.iter().filter(|(models, _)| models.matches(&scope.model));
        let grants: Vec<&Grants> = for_model.map(|(_, grants)| grants).chain([&rules.grants]).collect();
        let allow_lists: Vec<&Globs> = grants.iter().flat_map(|grants| &grants.allow).chain(&scope.wanted).collect();
        named.retain(|_, entry| {
            !grants.iter().any(|grants| entry.matches(&grants.deny))
                && (entry.matches(&rules.always) || allow_lists.iter().all(|allowed| entry.matches(allowed)))
        });

        // A request that is granted no tool is not told of sources that are down.
        let gets_none = rules.always.is_empty() && allow_lists.iter().any(|allowed| allowed.is_empty());
        let down = listings.into_iter().filter(|listing| !listing.is_available && !gets_none);
        Self { granted: named, unavailable: down.map(|listing| listing.source).collect() }
    }

    /// The tools to show: source by source as the user gave them, and by name within each.
    pub(crate) fn entries(&self) -> impl Iterator<Item = &CatalogEntry> {
        self.granted.values().filter(|entry| entry.is_available)
    }

    /// Also finds a tool whose source is down.
    pub(super) fn get(&self, name: &str) -> Option<&CatalogEntry> {
        self.granted.get(name)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::attach::tool::ToolDeclaration;

    fn globs(patterns: &str) -> Globs {
        Globs::new(patterns.split(',')).unwrap()
    }

    fn shown(rules: &AttachRules, model: &str, wanted: Option<&str>) -> Vec<String> {
        let listing = |source: &str, names: &[&str], is_available| {
            let tool = |name: &&str| Arc::new(AttachedTool::new(ToolDeclaration::named(name, &json!({})), rules));
            let tools = names.iter().map(tool).collect();
            SourceTools { source: source.to_owned(), tools, other_names: Arc::default(), is_available }
        };
        let listings = vec![
            listing("fs", &["delete", "read", "write"], true),
            listing("db", &["delete", "query"], true),
            listing("down", &["write"], false),
        ];
        let scope = Scope { model: model.to_owned(), wanted: wanted.map(globs) };
        Catalog::new(listings, rules, &scope).entries().map(|entry| entry.name.clone()).collect()
    }

    #[test]
    fn a_clash_gives_both_tools_their_full_name_even_while_one_is_down() {
        assert_eq!(shown(&AttachRules::plain(), "", None), ["fs__delete", "read", "fs__write", "db__delete", "query"]);
    }

    #[test]
    fn a_rule_knows_a_tool_by_either_name() {
        let rules = AttachRules {
            grants: Grants { allow: Some(globs("fs__*")), deny: globs("delete") },
            ..AttachRules::plain()
        };
        assert_eq!(shown(&rules, "", None), ["read", "fs__write"]);
    }

    #[test]
    fn a_request_and_a_model_only_narrow() {
        let rules = AttachRules {
            grants: Grants { allow: Some(globs("read,write")), deny: globs("db__delete") },
            model_grants: vec![(globs("small*"), Grants { allow: Some(globs("*")), deny: globs("write") })],
            always: globs("db__*"),
            ..AttachRules::plain()
        };
        assert_eq!(shown(&rules, "large", Some("*")), ["read", "fs__write", "query"]);
        assert_eq!(shown(&rules, "large", Some("write, delete")), ["fs__write", "query"]);
        assert_eq!(shown(&rules, "small:1b", None), ["read", "query"]);
        assert_eq!(shown(&rules, "large", Some("")), ["query"]);
    }
}
