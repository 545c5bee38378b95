//! A call as a JSON object that names its tool: `<tool_call>{"name": "f", "arguments": {...}}</tool_call>`.
//!
//! Hermes, Qwen 2.5 and 3, Granite and many others write it, each in its own tags. It is also how a call looks with
//! no tags at all; there it must name an offered tool and hold nothing that a call would not.

use serde_json::Value;

use super::Family;
use crate::chat::Call;
use crate::format::call_syntax::Tags;

use crate::compile::Constraint;
use crate::format::Callable;
use crate::format::arguments::extent::{self, UNFINISHED};
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult, require, without_namespace};
use crate::format::sequence;
use crate::gbnf::{Expr, Grammar};
use crate::json::{Node, lenient};

const TAGS: Tags = Tags { open: "<tool_call>", close: "</tool_call>", read, body: grammar };

pub(super) const FAMILY: Family = Family {
    openers: &[
        TAGS.open,
        "<tool_calls>",      // MiniMax M1, Apriel
        "<|tool_call|>",     // Granite 3
        "<TOOLCALL>",        // Nemotron Nano 2
        "<|START_ACTION|>",  // Command R7B
        "<|function_call|>", // GigaChat 3.1
        "<function_call>",
        "[TOOL_REQUEST]", // LM Studio's prompt for models without tools
    ],
    closers: &[
        TAGS.close,
        "</tool_calls>",
        "<|/tool_call|>",
        "</TOOLCALL>",
        "<|END_ACTION|>",
        "</function_call>",
        "[END_TOOL_REQUEST]",
        "</tools>",
        "<|im_end|>",
        "<|end_of_text|>",
        "<|endoftext|>",
    ],
    read,
};

const NAME_KEYS: &[&str] = &["name", "tool", "tool_name", "function"];
const ARGUMENT_KEYS: &[&str] = &["arguments", "parameters", "args", "params", "input", "tool_input"];
/// Keys under which OpenAI's shapes nest a call.
const NESTING_KEYS: &[&str] = &["function", "function_call", "tool_call", "tool_calls"];
const BOOKKEEPING_KEYS: &[&str] = &["id", "type", "index", "call_id", "tool_call_id"];
/// Enough for `{"tool_calls": [{"function": {...}}]}`.
const MAX_DEPTH: usize = 4;

pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect,
    before_name: "<tool_call>\n{\"name\": ",
    after_name: ", \"arguments\": ",
    after_arguments: "}\n</tool_call>",
    between: Some("\n"),
    tags: Some(&TAGS),
    ..CallSyntax::PLAIN
};

/// Qwen3-Coder, GLM and MiniMax M3 have the same tags around XML, and Apriel 1.5 has them around a list.
fn detect(template: &str) -> bool {
    let is_another = ["<function=", "<arg_key>", "<invoke", "<tool_calls>"].iter().any(|tag| template.contains(tag));
    template.contains(TAGS.open) && template.contains("arguments") && !is_another
}

/// `{"name": ..., "arguments": ...}` for any one of `tools`.
pub(in crate::format) fn grammar(grammar: &mut Grammar, tools: &Callable) -> Expr {
    let named = tools.iter().filter_map(|(name, arguments)| {
        let Constraint::Grammar(arguments) = arguments.constraint(tools.strictness) else { return None };
        let arguments = Expr::seq([Expr::comma(), Expr::key("arguments"), grammar.import(arguments)]);
        Some((Value::from(name).to_string(), arguments))
    });
    let call = Expr::object(Expr::seq([Expr::key("name"), Expr::trie(named.collect())]));
    grammar.rule("call", call)
}

pub(in crate::format) fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    calls(cursor, 0)
}

fn calls(cursor: &mut ReplyCursor<'_>, depth: usize) -> ScanResult<Vec<Call>> {
    require(depth < MAX_DEPTH)?;
    if !cursor.eat("[")? {
        return object(cursor, depth);
    }
    let mut calls = Vec::new();
    loop {
        cursor.space()?;
        if !cursor.sees("{")? {
            cursor.eat("]")?;
            return require(!calls.is_empty()).map(|()| calls);
        }
        calls.extend(object(cursor, depth + 1)?);
        cursor.eat_spaced(",")?;
    }
}

#[derive(Default)]
struct CallMembers<'a> {
    name: Option<String>,
    arguments: Option<&'a str>,
    nested: Vec<Call>,
    /// Every member but the name, as written.
    others: Vec<&'a str>,
    has_foreign_key: bool,
    is_closed: bool,
}

fn object(cursor: &mut ReplyCursor<'_>, depth: usize) -> ScanResult<Vec<Call>> {
    let start = cursor.position();
    cursor.expect("{")?;
    let mut members = CallMembers::default();
    let readable = cursor.attempt(|cursor| members.read(cursor, depth))?.is_some();
    if !readable {
        require(cursor.opener.is_some())?;
        sequence::skip_broken(cursor)?;
        // With neither a name nor a closing tag, it is prose about a tag.
        require(members.name.is_some() || !cursor.at_end()?)?;
        return Ok(vec![Call::new(members.name.unwrap_or_default(), cursor.since(start))]);
    }
    if !members.nested.is_empty() {
        return Ok(members.nested);
    }
    require(cursor.opener.is_some() || (members.name.is_some() && members.arguments.is_some()))?;
    let arguments = members.arguments_text();
    Ok(vec![Call::new(members.name.unwrap_or_default(), arguments)])
}

impl<'a> CallMembers<'a> {
    fn read(&mut self, cursor: &mut ReplyCursor<'a>, depth: usize) -> ScanResult<()> {
        loop {
            cursor.take_while(|c| c.is_whitespace() || c == ',')?;
            self.is_closed = cursor.eat("}")?;
            if self.is_closed || matches!(cursor.peek()?, None | Some('<' | '`')) {
                // A key beside a nested call would be lost.
                return require(self.nested.is_empty() || !(self.has_foreign_key || self.arguments.is_some()));
            }
            self.read_member(cursor, depth)?;
        }
    }

    fn read_member(&mut self, cursor: &mut ReplyCursor<'a>, depth: usize) -> ScanResult<()> {
        let marked = cursor.opener.is_some();
        let start = cursor.position();
        let quote = cursor.eat_any(&["\"", "'"])?;
        let key = cursor.word()?;
        cursor.expect(quote.unwrap_or_default())?;
        require(cursor.eat_spaced(":")?)?;
        cursor.space()?;
        if NESTING_KEYS.contains(&key) && matches!(cursor.peek()?, Some('{' | '[')) {
            self.nested.extend(calls(cursor, depth + 1)?);
            return Ok(());
        }
        if self.name.is_none() && NAME_KEYS.contains(&key) {
            let name = string(extent::value(cursor)?).unwrap_or_default();
            let offered = [name.as_str(), without_namespace(&name)].iter().any(|name| cursor.tools.get(name).is_some());
            require(marked || offered)?;
            cursor.commit(CallStyle::Bare);
            self.name = Some(name);
            return Ok(());
        }
        let holds_arguments = self.arguments.is_none() && ARGUMENT_KEYS.contains(&key);
        self.has_foreign_key |= !holds_arguments && !BOOKKEEPING_KEYS.contains(&key);
        require(marked || !self.has_foreign_key)?;
        let value = match self.name.as_ref().filter(|_| holds_arguments) {
            Some(name) => cursor.arguments_of(name, extent::value)?,
            None => extent::value(cursor)?,
        };
        if holds_arguments {
            require(marked || (could_be_arguments(value) && !(key == "parameters" && is_schema(value))))?;
            self.arguments = Some(value);
        }
        if !(key == "type" && string(value).is_some_and(|kind| kind == "function")) {
            self.others.push(cursor.since(start));
        }
        Ok(())
    }

    fn arguments_text(&self) -> String {
        match self.arguments {
            // OpenAI's shape has them as JSON in a string.
            Some(text) if !self.has_foreign_key => {
                string(text).filter(|inner| inner.starts_with('{')).unwrap_or_else(|| text.to_owned())
            }
            // Arguments beside the name, or a stray `dry_run`: nothing may be dropped, so all go to `repair`.
            _ if self.is_closed => format!("{{{}}}", self.others.join(", ")),
            _ => UNFINISHED.to_owned(),
        }
    }
}

fn string(text: &str) -> Option<String> {
    match text.starts_with(['"', '\'']).then(|| lenient::read(text))? {
        Ok(Node::String(string)) => Some(string),
        _ => None,
    }
}

fn could_be_arguments(text: &str) -> bool {
    text.trim_start_matches(['"', '\'']).starts_with('{')
}

/// A tool's definition has the same keys as Llama's call to it.
fn is_schema(text: &str) -> bool {
    let Ok(Node::Object(members)) = lenient::read(text) else { return false };
    let member = |name: &str| members.iter().find(|(key, _)| key == name).map(|(_, value)| value);
    match member("properties") {
        Some(Node::Object(properties)) => properties.iter().all(|(_, value)| matches!(value, Node::Object(_))),
        _ => matches!(member("type"), Some(Node::String(kind)) if kind == "object"),
    }
}
