//! Removes the layers that models put around a value, such as `{"arguments": ...}` or the schema that they were shown.

use std::collections::HashMap;

use super::{ArgumentRepairer, ObjectMembers, ValueSite};
use crate::json::{Node, lenient};
use crate::repair::{EditKind, only, tool_name};
use crate::schema::{Place, Types};
use crate::text::lexicon::{fold, keys};

const MAX_LAYERS: usize = 8;

/// The value inside `{"type": "string", "value": ...}`, `{"items": [...]}` or a repeat of its own key.
///
/// Where the object `may_be_data`, only a `type` proves that it is a wrapper.
pub(super) fn around_value<'n>(node: &'n Node, site: &ValueSite, may_be_data: bool) -> Option<&'n Node> {
    let Node::Object(members) = node else { return None };
    if let [(key, list @ Node::Array(_))] = members.as_slice()
        && !may_be_data
        && matches!(key.as_str(), "item" | "items" | "values")
    {
        return Some(list);
    }
    let (key, inner) = only(members.iter().filter(|(key, _)| !keys::SCHEMA_KEYWORDS.has(key)))?;
    let is_wrapper = if describes_a_value(node) {
        key == "value"
    } else {
        !may_be_data && members.len() == 1 && (key == "value" || fold(key) == fold(site.key))
    };
    is_wrapper.then_some(inner)
}

/// The list or object inside a wrapper that itself has the right type.
pub(super) fn around_container<'n>(node: &'n Node, place: &Place, site: &ValueSite) -> Option<&'n Node> {
    match node {
        Node::Array(items) => {
            only(items).filter(|inner| matches!(inner, Node::Array(_)) && !place.item(0).types().contains(Types::ARRAY))
        }
        Node::Object(_) if node.get("value").is_some() && place.is_closed() && !place.knows("value") => {
            around_value(node, site, false).filter(|inner| matches!(inner, Node::Object(_)))
        }
        _ => None,
    }
}

/// Whether an object reads as a schema, or as a chat API's text part.
pub(super) fn describes_a_value(node: &Node) -> bool {
    let declared = node.get("type").and_then(Node::as_str);
    declared.is_some_and(|name| name == "text" || !Types::named(&name.to_ascii_lowercase()).is_empty())
}

impl ArgumentRepairer<'_> {
    /// Lifts the members of `{"arguments": {...}}` and the like into the object itself.
    pub(super) fn open_wrappers(&mut self, members: &mut ObjectMembers, place: &Place, site: &ValueSite) {
        for _ in 0..MAX_LAYERS {
            let Some(opened) = self.open_wrapper(members, place, site) else { return };
            *members = opened;
            self.record(EditKind::Unwrap, site.pointer.clone());
        }
    }

    fn open_wrapper(&self, members: &ObjectMembers, place: &Place, site: &ValueSite) -> Option<ObjectMembers> {
        let alone = members.iter().filter(|(key, value)| !self.is_echo(key, value, site)).count() == 1;
        let is_wrapper = |key: &str| {
            let folded = fold(key);
            let own_name = match self.call {
                Some((tool, _)) if site.depth == 0 => tool_name::is_echo(key, tool),
                _ => !folded.is_empty() && folded == fold(site.key),
            };
            (keys::WRAPPERS.has(&folded) || own_name || (alone && keys::LONE_WRAPPERS.has(&folded)))
                && !place.knows(key)
                && !place.known_keys().iter().any(|known| fold(known) == folded)
        };
        let wrappers = members.iter().filter(|(key, _)| is_wrapper(key));
        let (wrapper, inner) = only(wrappers.filter_map(|(key, value)| Some((key, contents(value)?))))?;

        let held: HashMap<_, _> = inner.iter().map(|(key, value)| (key, value)).collect();
        let mut outer = ObjectMembers::new();
        for (key, value) in members.iter().filter(|(key, _)| key != wrapper) {
            if self.is_echo(key, value, site)
                || belongs_to_wrapper(wrapper, key, value)
                || held.get(key) == Some(&value)
            {
                continue;
            }
            if held.contains_key(key) || self.names_a_tool(key, value) {
                return None;
            }
            outer.push((key.clone(), value.clone()));
        }
        Some(inner.into_iter().chain(outer).collect())
    }

    /// Whether a member only repeats which tool is called, or that this is a call.
    pub(super) fn is_echo(&self, key: &str, value: &Node, site: &ValueSite) -> bool {
        let (Some((tool, _)), Some(text), 0) = (self.call, value.as_str(), site.depth) else { return false };
        (keys::TOOL_NAMES.has(&fold(key)) && tool_name::is_echo(text, tool))
            || (key == "type" && matches!(text, "function" | "object"))
    }

    /// Whether a member names an offered tool. The wrapper beside it may then be a call to that tool.
    fn names_a_tool(&self, key: &str, value: &Node) -> bool {
        let (Some((_, tools)), Some(text)) = (self.call, value.as_str()) else { return false };
        keys::TOOL_NAMES.has(&fold(key)) && tool_name::resolve(text, tools).is_some()
    }
}

fn contents(wrapper: &Node) -> Option<ObjectMembers> {
    match wrapper {
        Node::Object(members) => Some(members.clone()),
        Node::String(text) => match lenient::read(text) {
            Ok(Node::Object(members)) => Some(members),
            _ => None,
        },
        _ => None,
    }
}

/// Whether a member belongs to the wrapper, not to what it carries.
fn belongs_to_wrapper(wrapper: &str, key: &str, value: &Node) -> bool {
    match (wrapper, key, value) {
        ("properties", "type", Node::String(name)) => name == "object",
        (_, "id", Node::String(id)) => id.starts_with("call_"),
        ("properties", "required", Node::Array(_))
        | ("properties", "additionalProperties", Node::Bool(_))
        | ("properties", "$schema", _) => true,
        _ => false,
    }
}
