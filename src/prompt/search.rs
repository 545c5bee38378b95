//! Puts the definitions of tools that are not listed whole into the history, each where it was first needed.
//!
//! A definition comes as the result of a call to our search tool, which the client never sees. Each later turn finds
//! the same places again from the client's own history, so nothing has to be remembered.

use std::collections::HashMap;

use super::PromptTool;
use super::ranking::UserWords;
use super::shortlist::{AgentToolRole, SEARCH_NAME, Shortlist};
use crate::chat::{Call, Entry, Message, PastCall, Role, short_call_id};
use crate::json::{Fields, spaced, to_raw};
use crate::text::excerpt;

/// The most tools that a search, or a request after the first, brings in.
const MAX_FOUND: usize = 3;
const MAX_QUERY_CHARS: usize = 200;
const AFTER_DEFINITIONS: &str = "Nothing has been done yet. Call the tool that my request needs now.";
const NOTHING_FOUND: &str = "No tool matches. Search with other words, or tell me that you have no such tool.";

/// The model has named a tool that it had not seen whole, or has searched for one.
#[derive(Clone, Debug)]
pub(crate) struct ToolSearch {
    /// A tool's name, or any words.
    pub(crate) query: String,
    /// What the model had thought and said by then.
    pub(crate) reasoning: String,
    pub(crate) text: String,
}

/// `entries` with the definitions that they need, and then with those of this turn's `searches`.
pub(super) fn insert_definitions<'a>(
    mut entries: Vec<Entry<'a>>,
    shortlist: &mut Shortlist,
    tools: &[PromptTool],
    mut requests: UserWords,
    searches: &[ToolSearch],
) -> Vec<Entry<'a>> {
    let positions = tools.iter().enumerate().map(|(position, tool)| (tool.name, position)).collect();
    let mut inserter = Inserter { shortlist, tools, positions, entries: Vec::new(), count: 0 };
    let prefill = entries.pop_if(|last| last.message.role == Role::Assistant && last.message.calls.is_empty());
    let mut is_first_request = true;
    for entry in entries {
        match entry.message.role {
            Role::Assistant => inserter.push_reply(entry),
            Role::Tool => inserter.push_result(entry),
            Role::User if inserter.shortlist.allowance > 0 => {
                let words = requests.words_of(&entry.message);
                inserter.push_request(entry, if std::mem::take(&mut is_first_request) { "" } else { &words });
            }
            _ => inserter.entries.push(entry),
        }
    }
    for tool_search in searches {
        inserter.add_search(tool_search);
    }
    inserter.entries.extend(prefill);
    inserter.entries
}

struct Inserter<'a, 'b> {
    shortlist: &'b mut Shortlist,
    tools: &'b [PromptTool<'b>],
    positions: HashMap<&'b str, usize>,
    entries: Vec<Entry<'a>>,
    /// The searches so far.
    count: usize,
}

impl<'a> Inserter<'a, '_> {
    /// A request after the first brings its own best matches, while the allowance lasts.
    fn push_request(&mut self, mut entry: Entry<'a>, words: &str) {
        let Shortlist { search, seen, allowance, .. } = &mut *self.shortlist;
        let mut suggested = Vec::new();
        if let Some(search) = search {
            let best = search.index.rank(words).take(MAX_FOUND);
            for position in best.filter(|it| !seen.contains(it) && !self.tools[*it].spec.is_deferred) {
                suggested.extend((*allowance > 0).then_some(position));
                *allowance = allowance.saturating_sub(self.tools[position].tokens());
            }
        }
        if !suggested.is_empty() {
            let definitions = self.show(&suggested);
            let text = &mut entry.message.to_mut().text;
            *text = format!("<tools>\n{definitions}\n</tools>\n\n{text}").into();
        }
        self.entries.push(entry);
    }

    /// A reply's calls come after a search for each tool that was new then, as they did when the model wrote them.
    fn push_reply(&mut self, mut entry: Entry<'a>) {
        for index in 0..entry.message.calls.len() {
            let name = &entry.message.calls[index].call.name;
            if self.unseen(name).is_some() {
                let query = name.clone();
                let Message { reasoning, text, .. } = entry.message.to_mut();
                self.add_search(&ToolSearch {
                    query,
                    reasoning: reasoning.take().unwrap_or_default(),
                    text: std::mem::take(text).to_string(),
                });
            }
        }
        self.entries.push(entry);
    }

    /// The result of the client's own search names deferred tools, and gains their definitions.
    fn push_result(&mut self, mut entry: Entry<'a>) {
        if entry.message.tool_name.as_deref().and_then(AgentToolRole::of) == Some(AgentToolRole::Search) {
            let names = entry.message.text.split(|c: char| c.is_whitespace() || matches!(c, '`' | ',' | '"'));
            let mut found: Vec<usize> = names.filter_map(|name| self.unseen(name)).collect();
            found.retain(|position| self.shortlist.seen.insert(*position));
            if !found.is_empty() {
                let definitions = self.show(&found);
                entry.message.to_mut().text.push_str(&format!("\n{definitions}"));
            }
        }
        self.entries.push(entry);
    }

    fn add_search(&mut self, ToolSearch { query, reasoning, text }: &ToolSearch) {
        let found: Vec<usize> = match (self.positions.get(query.trim()), &self.shortlist.search) {
            (Some(named), _) => vec![*named],
            (None, search) => search.iter().flat_map(|search| search.index.rank(query).take(MAX_FOUND)).collect(),
        };
        let result = if found.is_empty() {
            NOTHING_FOUND.to_owned()
        } else {
            format!("{}\n{AFTER_DEFINITIONS}", self.show(&found))
        };

        self.count += 1;
        let id = Some(short_call_id("find", self.count));
        let name = self.shortlist.search_name().unwrap_or(SEARCH_NAME).to_owned();
        let arguments = to_raw(&Fields::default().with("query", &excerpt(query, MAX_QUERY_CHARS))).to_string();
        let calls = vec![PastCall { id: id.clone(), call: Call::new(&name, arguments) }];
        let reasoning = Some(reasoning.clone()).filter(|reasoning| !reasoning.is_empty());
        self.entries.push(Message { reasoning, calls, ..Message::new(Role::Assistant, text) }.into());
        self.entries.push(Message { call_id: id, tool_name: Some(name), ..Message::new(Role::Tool, result) }.into());
    }

    /// The definitions of these tools, a line each. From here on the model has seen them.
    fn show(&mut self, positions: &[usize]) -> String {
        self.shortlist.seen.extend(positions);
        let lines = positions.iter().map(|position| spaced(to_raw(&self.tools[*position].whole()).get()));
        lines.collect::<Vec<_>>().join("\n")
    }

    fn unseen(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied().filter(|position| !self.shortlist.has_seen(*position))
    }
}
