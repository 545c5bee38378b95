//! Which offered tool a misspelt name means.
//!
//! Only case, separators and namespaces may differ. There is no edit distance: `clone_ticket` is one letter from
//! `close_ticket`.

use super::only;
use crate::chat::{Tool, ToolKind, Toolset};
use crate::json::Node;
use crate::text::lexicon::{fold, tools, unquote, words};

const MAX_NAME_BYTES: usize = 256;

pub(super) fn resolve<'a>(written: &str, tools: &'a Toolset) -> Option<&'a Tool> {
    if written.len() > MAX_NAME_BYTES {
        return None;
    }
    let written = undecorated(written);
    let bare = without_template_prefix(written);
    for name in [written, bare] {
        if let Some(tool) = tools.get(name) {
            return Some(tool);
        }
        let folded = fold(name);
        let alike: Vec<_> = tools.iter().filter(|tool| fold(&tool.name) == folded).collect();
        if !alike.is_empty() {
            return only(alike);
        }
    }
    // Any tool that ends alike, or that the name ends in, could be meant and so blocks the others.
    let relation = |tool: &Tool| (prefix_before(&tool.name, bare).is_some(), prefix_before(bare, &tool.name).is_some());
    let tool = only(tools.iter().filter(|tool| relation(tool) != (false, false)))?;
    let lost = prefix_before(&tool.name, bare).is_some_and(|prefix| may_be_lost(prefix, bare, tools));
    // `mcp__github__delete_branch` may mean a tool that is not on offer, so only a lookup is worth the risk.
    let added = tools.kind_of(&tool.name) == ToolKind::Reads
        && prefix_before(bare, &tool.name).is_some_and(|it| may_be_added(it, tools));
    (lost || added).then_some(tool)
}

/// Whether a call by this name could be to a tool on offer, given the right arguments.
pub(crate) fn may_name_a_tool(written: &str, tools: &Toolset) -> bool {
    let folded = fold(undecorated(written));
    resolve(written, tools).is_some() || folded.is_empty() || tools::PLACEHOLDERS.has(&folded)
}

/// The tool that the arguments name, when the call itself is named only `tool_call` or the like.
pub(super) fn inside<'a>(written: &str, arguments: &Node, tools: &'a Toolset) -> Option<&'a Tool> {
    let written = fold(undecorated(written));
    let is_wrapper = ["arguments", "parameters"].iter().any(|key| arguments.get(key).is_some());
    let named = arguments.get("name")?.as_str()?;
    resolve(named, tools).filter(|_| is_wrapper && (written.is_empty() || tools::PLACEHOLDERS.has(&written)))
}

/// Whether `written` is the name of `tool`, as a model repeats it among the arguments.
pub(super) fn is_echo(written: &str, tool: &str) -> bool {
    written.len() <= MAX_NAME_BYTES && {
        let bare = without_template_prefix(undecorated(written));
        fold(bare) == fold(tool) || prefix_before(tool, bare).is_some_and(is_namespace)
    }
}

/// `name` without the pieces of call syntax that a server's parser left on it.
fn undecorated(name: &str) -> &str {
    let name = match name.split_once('<') {
        Some((name, markup)) if markup.starts_with(['|', '/', '｜']) && !markup.contains(['{', '=']) => name,
        _ => name,
    };
    let name = unquote(name);
    let name = name.strip_suffix("()").unwrap_or(name);
    // Kimi numbers its calls: `functions.grep:0`.
    name.rsplit_once(':')
        .filter(|(_, index)| index.bytes().all(|it| it.is_ascii_digit()))
        .map_or(name, |(name, _)| name)
}

fn without_template_prefix(name: &str) -> &str {
    let stripped = tools::TEMPLATE_PREFIXES.iter().find_map(|prefix| {
        let (head, rest) = name.split_at_checked(prefix.len())?;
        // `call_user` and `tool_search` are names in their own right.
        let parted = rest.starts_with(['.', ':', '/', '=']) || (prefix == "functions" && rest.starts_with(['_', '-']));
        (parted && head.eq_ignore_ascii_case(prefix)).then(|| rest.trim_start_matches(is_separator))
    });
    stripped.unwrap_or(name)
}

fn is_separator(c: char) -> bool {
    matches!(c, '_' | '-' | '.' | ':' | '/' | '=')
}

/// What stands before `short` in `long`, if `long` ends in it after a separator.
fn prefix_before<'a>(long: &'a str, short: &str) -> Option<&'a str> {
    let short = Some(fold(short)).filter(|short| !short.is_empty())?;
    let starts = long.rmatch_indices(is_separator).map(|(at, separator)| at + separator.len());
    starts
        .take(MAX_NAME_BYTES)
        .map(|at| long.split_at(at))
        .find(|(_, end)| fold(end) == short)
        .map(|(prefix, _)| prefix)
}

fn is_namespace(prefix: &str) -> bool {
    prefix.ends_with(['.', ':', '/']) || prefix.ends_with("__")
}

/// Whether the model may have left `prefix` off the name. A prefix that ends in one underscore can be a server's
/// name, but it can also be a part of the tool's: `write` is not `todo_write`.
fn may_be_lost(prefix: &str, written: &str, tools: &Toolset) -> bool {
    let whole_name = matches!(words(written).as_slice(), [verb, _, ..] if tools::is_verb(verb));
    let shared = prefix.starts_with("mcp") || tools.iter().filter(|tool| tool.name.starts_with(prefix)).count() > 1;
    let says_what_it_does =
        words(prefix).iter().any(|it| tools::is_verb(it) || tools::MODIFIERS.has(it) || tools::MAKE_BELIEVE.has(it));
    is_namespace(prefix) || (whole_name && shared && !says_what_it_does)
}

/// Whether the model may have made `prefix` up. If an offered tool has that namespace, the model meant it.
fn may_be_added(prefix: &str, tools: &Toolset) -> bool {
    let folded = fold(prefix);
    is_namespace(prefix)
        && !tools::MAKE_BELIEVE.occurs_in(prefix)
        && !tools.iter().any(|tool| tool.name.contains(is_separator) && fold(&tool.name).starts_with(&folded))
}
