//! Which tools the model is shown whole, when not all of them fit.
//!
//! The list depends only on the tools and on the conversation's first request, so it is the same in every turn.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::ranking::{ToolIndex, UserWords};
use super::size::{estimate_tokens, function_tokens};
use super::{Conditions, PromptTool, UnlistedCalls};
use crate::chat::{Request, Role, ToolChoice};
use crate::json::Fields;
use crate::text::excerpt;
use crate::text::lexicon::{fold, local_name, tools};

/// The tools may take this part of the context.
const CONTEXT_PARTS: u64 = 4;
/// How many of the best matches of the first request are listed whole. More swamp a small model.
const LIKELY_TOOLS: usize = 5;
/// The signatures of about 25 tools. They take ten times the tokens of names, which a processor reads for minutes.
const QUICK_SIGNATURE_TOKENS: u64 = 1500;
const MAX_SENTENCE_CHARS: usize = 100;
/// Where the names do not fit, so many of their most common beginnings stand for them.
const MAX_GROUPS: usize = 24;

pub(super) const SEARCH_NAME: &str = "find_tools";
pub(crate) const SEARCH_SCHEMA: &str = r#"{"type":"object","properties":{"query":{"type":"string","description":"A tool's name, or what it should do, in English"}},"required":["query"]}"#;

/// How much of a tool the request's `tools` show.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Detail {
    Whole,
    /// Its name, a sentence, and the keys and types of its arguments: enough for a server's parser and grammar.
    Signature,
}

/// Our own tool, with which the model looks the others up.
#[derive(Debug)]
pub(super) struct SearchTool {
    pub(super) name: String,
    description: String,
    pub(super) index: Arc<ToolIndex>,
}

/// Tools are given by their positions among the definitions.
#[derive(Debug)]
pub(crate) struct Shortlist {
    listed: IndexMap<usize, Detail>,
    /// Those whose whole definition is in the prompt, be that in the list or in the history.
    pub(super) seen: IndexSet<usize>,
    /// `None` where all that is left out is the client's to look up.
    pub(super) search: Option<SearchTool>,
    /// The tokens that the history may spend on definitions that the model has not asked for.
    pub(super) allowance: u64,
    /// About the tokens of the list.
    pub(crate) tokens: u64,
}

impl Shortlist {
    /// `None` if every tool is to be listed whole.
    pub(super) fn choose(request: &Request, tools: &[PromptTool], conditions: &Conditions) -> Option<Self> {
        let budgets = [conditions.context.map(|context| context / CONTEXT_PARTS), conditions.max_tool_tokens];
        let budget = budgets.into_iter().flatten().min().unwrap_or(u64::MAX);
        let all_fit = tools.iter().filter(|tool| !tool.spec.is_deferred).map(PromptTool::tokens).sum::<u64>() <= budget;
        if all_fit && !tools.iter().any(|tool| tool.spec.is_deferred) {
            return None;
        }

        let roles: Vec<_> = tools.iter().map(|tool| AgentToolRole::of(tool.name)).collect();
        let [client_searches, has_shell] =
            [AgentToolRole::Search, AgentToolRole::Shell].map(|role| roles.contains(&Some(role)));
        let is_kept = |(position, tool): &(usize, &PromptTool)| {
            let is_essential =
                roles[*position].is_some_and(|role| has_shell || role != AgentToolRole::FilesBesideShell);
            !tool.spec.is_deferred && (all_fit || is_essential)
        };
        // A client with a search of its own adds each deferred tool as it is found, which must not change the list.
        let ours = tools.iter().enumerate().filter(|(_, tool)| !(client_searches && tool.spec.is_deferred));
        let (kept, others): (Vec<_>, Vec<_>) = ours.partition(is_kept);

        let mut list = Self { listed: IndexMap::new(), seen: IndexSet::new(), search: None, allowance: 0, tokens: 0 };
        for (position, tool) in kept {
            list.add_whole(position, tool);
        }
        if !others.is_empty() {
            // An agent's own tools may take all of the budget, and the others must still be reached.
            let room = budget.saturating_sub(list.tokens).max(budget / 2);
            list.add_others(&others, tools, &first_request(request), room, conditions.unlisted_calls);
        }
        if let ToolChoice::Named(name) = &request.tool_choice
            && let Some(position) = tools.iter().position(|tool| tool.name == name)
        {
            list.add_whole(position, &tools[position]);
        }
        (list.seen.len() < tools.len()).then_some(list)
    }

    /// Lists the likely ones of `others` whole, and tells of the rest as much as fits in `room` tokens.
    fn add_others(
        &mut self,
        others: &[(usize, &PromptTool)],
        tools: &[PromptTool],
        request: &str,
        room: u64,
        unlisted_calls: UnlistedCalls,
    ) {
        let index = ToolIndex::of(others);
        let (mut likely, mut likely_tokens) = (IndexSet::new(), 0);
        for position in index.rank(request).filter(|it| !tools[*it].spec.is_deferred).take(LIKELY_TOOLS) {
            let with_it = likely_tokens + tools[position].tokens();
            if with_it <= if likely.is_empty() { room } else { room / 2 } {
                likely.insert(position);
                likely_tokens = with_it;
            }
        }

        // Signatures keep the server's own parser at work. Where that is not in use, names do for many tools.
        let rest = others.iter().filter(|(position, tool)| !likely.contains(position) && !tool.spec.is_deferred);
        let cap = if unlisted_calls == UnlistedCalls::Read { QUICK_SIGNATURE_TOKENS } else { u64::MAX };
        let has_signatures = self.add_signatures(rest, cap.min(room - likely_tokens));

        // The likely tools are named too, so that the search tool is the same in every conversation.
        let unlisted = others.iter().filter(|(_, tool)| !has_signatures || tool.spec.is_deferred);
        let names: Vec<&str> = unlisted.map(|(_, tool)| tool.name).collect();
        let mut name = SEARCH_NAME.to_owned();
        while tools.iter().any(|tool| tool.name == name) {
            name.push('_');
        }
        self.search = Some(SearchTool { name, description: describe_search(&names, room / 2, unlisted_calls), index });
        self.tokens += self.search_function().as_ref().map_or(0, function_tokens);
        likely.into_iter().for_each(|position| self.add_whole(position, &tools[position]));
        // Where an unlisted tool cannot be called, each suggestion would change the list.
        let may_suggest = unlisted_calls != UnlistedCalls::Lost || has_signatures;
        self.allowance = if may_suggest { room / 2 } else { 0 };
    }

    /// Lists all of `tools` as signatures, or none if they take more than `room` tokens. Returns which it was.
    fn add_signatures<'a>(&mut self, tools: impl Iterator<Item = &'a (usize, &'a PromptTool<'a>)>, room: u64) -> bool {
        let (mut signatures, mut sum) = (Vec::new(), 0);
        for (position, tool) in tools {
            sum += function_tokens(&signature(tool));
            if sum > room {
                return false;
            }
            signatures.push((*position, Detail::Signature));
        }
        self.listed.extend(signatures);
        self.tokens += sum;
        true
    }

    fn add_whole(&mut self, position: usize, tool: &PromptTool) {
        if self.seen.insert(position) {
            self.listed.insert(position, Detail::Whole);
            self.tokens += tool.tokens();
        }
    }

    /// The tools of the list, in its order. With `lists_seen`, those that only the history shows follow them.
    pub(super) fn listed(&self, lists_seen: bool) -> impl Iterator<Item = (usize, Detail)> {
        let only_seen = self.seen.iter().filter(move |position| lists_seen && !self.listed.contains_key(*position));
        let listed = self.listed.iter().map(|(position, detail)| (*position, *detail));
        listed.chain(only_seen.map(|position| (*position, Detail::Whole)))
    }

    pub(crate) fn has_seen(&self, position: usize) -> bool {
        self.seen.contains(&position)
    }

    /// Whether the model may call a tool that is not listed, out of `tools` in all.
    pub(crate) fn leaves_out_any_of(&self, tools: usize) -> bool {
        let is_unlisted = |position: &usize| !self.listed.contains_key(position);
        (self.search.is_some() && self.listed.len() < tools) || self.seen.iter().any(is_unlisted)
    }

    pub(crate) fn search_name(&self) -> Option<&str> {
        self.search.as_ref().map(|search| search.name.as_str())
    }

    pub(super) fn search_function(&self) -> Option<Fields> {
        let SearchTool { name, description, .. } = self.search.as_ref()?;
        let schema: &RawValue = serde_json::from_str(SEARCH_SCHEMA).ok()?;
        Some(Fields::default().with("name", name).with("description", description).with("parameters", schema))
    }

    /// What was done to `tools`, for the report.
    pub(crate) fn summary(&self, tools: &[PromptTool]) -> String {
        let (count, all_tokens) = (tools.len(), tools.iter().map(PromptTool::tokens).sum::<u64>());
        let whole = self.listed.values().filter(|detail| **detail == Detail::Whole).count();
        format!(
            "{whole} of {count} tools are listed whole, which makes about {} tokens of {all_tokens}; any other is shown when the model picks it",
            self.tokens
        )
    }
}

fn first_request(Request { history, .. }: &Request) -> String {
    let first = history.messages().iter().find(|message| message.role == Role::User);
    first.map(|message| UserWords::of(history).words_of(message)).unwrap_or_default()
}

/// The role that a tool has for a coding agent.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum AgentToolRole {
    Shell,
    /// The client's own search for more tools.
    Search,
    Files,
    /// A file server has tools of the same names, so these are an agent's only beside a shell.
    FilesBesideShell,
}

impl AgentToolRole {
    /// By the name, without a namespace of the client's own. An MCP server's tool has none.
    pub(super) fn of(tool: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, AgentToolRole>> = LazyLock::new(|| {
            let lists = [
                (tools::SHELLS, AgentToolRole::Shell),
                (tools::TOOL_SEARCHES, AgentToolRole::Search),
                (tools::OF_CODING_AGENTS, AgentToolRole::Files),
                (tools::OF_AGENTS_OR_SERVERS, AgentToolRole::FilesBesideShell),
            ];
            lists.into_iter().flat_map(|(names, role)| names.iter().map(move |name| (name, role))).collect()
        });
        if tool.starts_with("mcp") { None } else { BY_NAME.get(fold(local_name(tool)).as_str()).copied() }
    }
}

/// The search tool's description, with the `names` of the unlisted tools if they fit in `room` tokens.
fn describe_search(names: &[&str], room: u64, unlisted_calls: UnlistedCalls) -> String {
    let more = if names.is_empty() {
        String::new()
    } else if estimate_tokens(names.iter().map(|name| name.len() + ", ".len()).sum()) > room {
        format!(" There are {} more{}. If none of your tools fits, search here first.", names.len(), groups(names))
    } else if unlisted_calls == UnlistedCalls::Lost {
        format!(" These tools exist too, and must be looked up here before they are called: {}.", names.join(", "))
    } else {
        format!(" These tools exist too, and you can call them: {}.", names.join(", "))
    };
    format!("Shows the definitions of more tools.{more}")
}

/// The most common beginnings of `names`, which are mostly the names of their servers.
fn groups(names: &[&str]) -> String {
    let mut counts = IndexMap::<&str, usize>::new();
    for name in names {
        let group = name.rsplit_once("__").or_else(|| name.split_once(['_', '-', '.']));
        *counts.entry(group.map_or(name, |(group, _)| group)).or_default() += 1;
    }
    counts.sort_by(|_, one, _, other| other.cmp(one));
    let common = counts.iter().take(MAX_GROUPS).filter(|(_, count)| **count > 1);
    let common: Vec<String> = common.map(|(group, _)| format!("{}*", excerpt(group, MAX_SENTENCE_CHARS))).collect();
    if common.is_empty() { String::new() } else { format!(", such as {}", common.join(", ")) }
}

/// The `function` object of a tool at [`Detail::Signature`].
pub(super) fn signature(PromptTool { name, spec, prepared }: &PromptTool) -> Fields {
    let description = spec.description.as_deref().map(str::to_owned).unwrap_or_default();
    let line = description.trim_start().lines().next().unwrap_or_default();
    let sentence = line.split_once(". ").map_or(line, |(sentence, _)| sentence);

    let schema: Value = serde_json::from_str(prepared.prompt_schema.get()).unwrap_or_default();
    let only_type = |(key, property): (&String, &Value)| {
        // To one of llama.cpp's converters, `{}` is any object.
        let any = || json!({"description": "Any"});
        (key.clone(), property.get("type").map_or_else(any, |kind| json!({"type": kind})))
    };
    let properties: Map<_, _> = schema["properties"].as_object().into_iter().flatten().map(only_type).collect();
    let mut parameters = Fields::default().with("type", "object").with("properties", &properties);
    parameters
        .set_some("additionalProperties", schema.get("additionalProperties").filter(|it| **it != false).map(|_| true));
    let function = Fields::default().with("name", name).with("description", &excerpt(sentence, MAX_SENTENCE_CHARS));
    function.with("parameters", &parameters)
}
