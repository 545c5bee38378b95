//! Keys that no editor we know of has. Editors gain them faster than we do, so one that may restrict tools forbids.

use serde_json::Value;

use super::{FilterRules, GEMINI_PREFIXES, plain_key, rule, switch};
use crate::attach::ToolFilter;
use crate::attach::mcp_file::document::members;

/// Parts of the names of keys that restrict unless they are false.
const DENYING: &str = "blacklist block confirm denied deny disabl disallow exclud forbid hidden hide ignore readonly \
                       restrict safe sandbox";
/// Parts of the names of keys that may restrict whatever they hold.
const RULING: &str = "access allow approv enabl expos filter includ permi polic tool whitelist";

fn has_any(text: &str, parts: &str) -> bool {
    let text = plain_key(text);
    parts.split(' ').any(|part| text.contains(part))
}

/// A key of a server's entry. It may restrict if its name or a word in its value says so, or if it names a tool.
pub(super) fn add_entry_key(filter: &mut ToolFilter, key: &str, value: &Value) -> Result<(), String> {
    let is_empty_denial = has_any(key, DENYING) && (switch(value) == Some(false) || value == &Value::Array(Vec::new()));
    if value.is_null() || is_empty_denial || has_any(key, "timeout") {
        return Ok(());
    }
    // Prose and URLs are no rules.
    let words: Vec<&str> = texts(value).into_iter().filter(|text| !text.contains([' ', '/'])).collect();
    if has_any(key, DENYING) || has_any(key, RULING) || words.iter().any(|word| has_any(word, DENYING)) {
        return Err(format!("`{key}` may restrict its tools, and tooljig does not know that key"));
    }
    words.into_iter().try_for_each(|word| rule(word, false).map(|word| filter.add_unknown(key, word)))
}

/// A key at the top of a file that denies tools or servers forbids those that it names.
pub(super) fn add_file_keys(filter: &mut ToolFilter, server: &str, settings: &Value) -> Result<(), String> {
    for (_, value) in members(settings).filter(|(key, _)| has_any(key, DENYING) && has_any(key, "mcp server tool")) {
        let names = texts(value).into_iter().map(|name| if name == server { "*" } else { name });
        let rules = names.map(|name| rule(name, false)).collect::<FilterRules>()?;
        for prefix in GEMINI_PREFIXES {
            filter.add_shared(&prefix.replace('@', server), rules.clone());
        }
    }
    Ok(())
}

/// The strings and the keys in `value`.
fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        _ => members(value).flat_map(|(key, member)| [vec![key.as_str()], texts(member)].concat()).collect(),
    }
}
