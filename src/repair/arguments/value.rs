//! Edits to a value of the wrong type or spelling. None of them changes what the value says.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::Value;
use url::{Host, Url};

use super::{ObjectMembers, ValueSite, wrapper};
use crate::json::{Node, lenient};
use crate::repair::key_names::stems;
use crate::repair::{EditKind, only};
use crate::schema::{ASSERTED_FORMATS, Place, Types};
use crate::text::lexicon::{fold, keys, unquote, values, words};

/// What the other arguments say about where a document goes.
#[derive(Clone, Copy, Default, Eq, PartialEq)]
pub(super) enum DocumentDestination {
    #[default]
    Unknown,
    JsonFile,
    Http,
}

impl DocumentDestination {
    pub(super) fn of(members: &ObjectMembers) -> Self {
        let found = members.iter().find_map(|(key, value)| {
            let text = value.as_str()?;
            let (_, extension) = text.rsplit_once('.').unwrap_or_default();
            if keys::URLS.occurs_in(key) {
                Some(Self::Http)
            } else {
                (keys::PATHS.occurs_in(key) && values::JSON_FILES.has(&extension.to_ascii_lowercase()))
                    .then_some(Self::JsonFile)
            }
        });
        found.unwrap_or_default()
    }
}

fn type_of(node: &Node) -> Types {
    match node {
        Node::String(_) => Types::STRING,
        Node::Array(_) => Types::ARRAY,
        Node::Object(_) => Types::OBJECT,
        scalar => Types::of(&scalar.to_value()),
    }
}

/// Whether `node` has a type that is allowed and, if it is a scalar, is among the values that are listed.
pub(super) fn fits(node: &Node, place: &Place) -> bool {
    let kind = type_of(node);
    let listed = || {
        let value = node.to_value();
        place.members().any(|member| *member == value || member.as_f64().is_some_and(|it| Some(it) == value.as_f64()))
    };
    let is_scalar = !kind.intersects(Types::ARRAY | Types::OBJECT);
    place.types().contains(kind) && (!is_scalar || !place.listed_types().contains(kind) || listed())
}

/// Why an optional member may be left out, if it says no more than its absence would.
pub(super) fn reason_to_drop(node: &Node, place: &Place, site: &ValueSite) -> Option<EditKind> {
    // Schemas often give a default such as "N/A" that their own type or enum forbids.
    let is_default = || place.keyword("default").any(|default| Node::from(default) == *node);
    if means_absent(node, place) {
        Some(EditKind::DropEmpty)
    } else {
        (!fits(node, place) && is_default() && convert(node, place, site).is_none()).then_some(EditKind::DropDefault)
    }
}

/// Whether `node` is a model's way to leave out an optional key, in a form that the schema does not allow.
fn means_absent(node: &Node, place: &Place) -> bool {
    if fits(node, place) {
        let has_format = |format: &Value| format.as_str().is_some_and(|name| ASSERTED_FORMATS.contains(&name));
        let only_formatted = place.branches(Types::STRING).all(|branch| branch.keyword("format").any(has_format));
        return node.as_str() == Some("") && only_formatted;
    }
    match node {
        Node::Null => true,
        Node::String(text) => !null_is_an_answer(place) && (text.is_empty() || spells_null(text, place)),
        _ => false,
    }
}

/// Whether null may differ from absence here: it clears a field that absence would keep.
pub(super) fn null_is_an_answer(place: &Place) -> bool {
    place.types().contains(Types::NULL) && !place.keyword("default").any(Value::is_null)
}

/// Whether `text` is null written as a string. `none` is not, since it can mean no limit or no compression.
fn spells_null(text: &str, place: &Place) -> bool {
    let text = text.trim();
    let is_member = place.members().filter_map(Value::as_str).any(|member| member.eq_ignore_ascii_case(text));
    !is_member
        && (matches!(text, "null" | "NULL" | "undefined") || (text == "None" && !place.types().contains(Types::STRING)))
}

/// One edit that brings `node` nearer to fitting.
pub(super) fn convert(node: &Node, place: &Place, site: &ValueSite) -> Option<(EditKind, Node)> {
    if fits(node, place) {
        let ascii = node.as_str().and_then(|text| in_ascii(text, place));
        let unwrapped = || wrapper::around_container(node, place, site).map(|inner| (EditKind::Unwrap, inner.clone()));
        return ascii.map(|text| (EditKind::AsciiForm, Node::String(text))).or_else(unwrapped);
    }
    let converted = match node {
        Node::Null => return None,
        Node::String(text) => from_string(text, place, site),
        Node::Number(text) => Some((EditKind::Stringify, Node::String(text.clone()))).filter(|(_, it)| fits(it, place)),
        // A boolean becomes text only for `value` or an enum. Under other keys, the model meant a switch.
        Node::Bool(value) => Some((EditKind::Stringify, Node::String(value.to_string())))
            .filter(|(_, it)| fits(it, place) && (site.key == "value" || place.listed_types().contains(Types::STRING))),
        Node::Array(_) | Node::Object(_) => from_container(node, place, site),
    };
    converted
        .or_else(|| is_one_item(node, place, site).then(|| (EditKind::WrapInList, Node::Array(vec![node.clone()]))))
}

fn from_string(text: &str, place: &Place, site: &ValueSite) -> Option<(EditKind, Node)> {
    let types = place.types();
    let bare = unquote(text);
    if let Some(member) = Spellings::of(place).member(bare, site) {
        return Some((EditKind::EnumSpelling, Node::String(member.to_owned())));
    }
    let scalar = match bare.to_ascii_lowercase().as_str() {
        "true" | "yes" => Some(Node::Bool(true)),
        "false" | "no" => Some(Node::Bool(false)),
        _ if spells_null(bare, place) => Some(Node::Null),
        _ => number(bare, types),
    };
    if let Some(scalar) = scalar.filter(|scalar| fits(scalar, place)) {
        return Some((EditKind::ParseString, scalar));
    }
    let decoded = lenient::read(text).ok().filter(|decoded| match decoded {
        Node::Array(_) => types.contains(Types::ARRAY) || types.contains(Types::OBJECT),
        Node::Object(_) => types.contains(Types::OBJECT) || place.item(0).types().contains(Types::OBJECT),
        Node::String(inner) => inner.starts_with(['[', '{']) && types.intersects(Types::ARRAY | Types::OBJECT),
        _ => false,
    });
    decoded.map(|decoded| (EditKind::DecodeJson, decoded))
}

/// The number that `text` spells as JSON would. `007`, `1,000` and `5s` spell none, and `1.500` spells two.
fn number(text: &str, types: Types) -> Option<Node> {
    let Ok(Node::Number(mut digits)) = Node::parse(text) else { return None };
    let (before, after) = digits.trim_start_matches('-').split_once('.').unwrap_or_default();
    if before.len() <= 3 && before != "0" && after.len() == 3 {
        return None;
    }
    if !types.contains(Types::FRACTION) {
        if let Some((whole, _)) = digits.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|it| it == b'0')) {
            digits.truncate(whole.len());
        }
        if digits.contains(['.', 'e', 'E']) {
            return None;
        }
    }
    Some(Node::Number(digits))
}

/// The strings of an enum, by their spelling without case and separators.
pub(super) struct Spellings<'a>(HashMap<String, IndexSet<&'a str>>);

impl<'a> Spellings<'a> {
    pub(super) fn of(place: &Place<'a>) -> Self {
        let mut members: HashMap<_, IndexSet<_>> = HashMap::new();
        for member in place.members().filter_map(Value::as_str) {
            members.entry(Self::spelling_key(member)).or_default().insert(member);
        }
        Self(members)
    }

    /// `name` without case and separators. A sign at either end stays: `-date` sorts the other way.
    fn spelling_key(name: &str) -> String {
        let sign = |c: Option<char>| c.filter(|c| !c.is_alphanumeric()).unwrap_or('0');
        format!("{}{}{}", sign(name.chars().next()), fold(&name.replace(", ", " ")), sign(name.chars().last()))
    }

    /// The one member that differs from `text` only in case and separators.
    pub(super) fn member(&self, text: &str, site: &ValueSite) -> Option<&'a str> {
        let alike = self.0.get(&Self::spelling_key(text))?;
        let member = alike.get(text).or_else(|| only(alike))?;
        // The case of `m` and `b` tells units apart: `1M` and `1m`, `Mb` and `MB`.
        let is_measure = text.starts_with(|c: char| c.is_ascii_digit()) || keys::MEASURES.occurs_in(site.key);
        let is_symbol = is_measure && text.chars().filter(|c| c.is_alphabetic()).count() <= 2;
        let telling = |name: &str| name.replace(|c| !matches!(c, 'm' | 'M' | 'b' | 'B'), "");
        (!is_symbol || telling(text) == telling(member)).then_some(member)
    }
}

fn from_container(node: &Node, place: &Place, site: &ValueSite) -> Option<(EditKind, Node)> {
    let is_document = keys::DOCUMENTS.has(&stems(site.key).concat());
    let takes_text = place.types().difference(place.listed_types()).contains(Types::STRING);
    let takes_json = takes_text && wants_json(place, site, is_document);
    // In a list of objects that have a key `value` or `items`, the object is the one item.
    let item = place.item(0);
    let is_item = matches!(node, Node::Object(members) if members.iter().all(|(key, _)| item.knows(key)));
    if let Some(inner) = wrapper::around_value(node, site, is_item || takes_json || (takes_text && is_document)) {
        return Some((EditKind::Unwrap, inner.clone()));
    }
    match node {
        // A list of strings may be the lines of the text, and a schema may describe it, so neither is taken for JSON.
        Node::Array(items) if takes_json && !items.is_empty() && items.iter().all(|it| it.as_str().is_some()) => None,
        _ if takes_json && wrapper::describes_a_value(node) => None,
        _ if takes_json => Some((EditKind::Stringify, Node::String(node.to_string()))),
        Node::Array(items) => {
            only(items).filter(|item| **item != Node::Null).map(|item| (EditKind::Unwrap, item.clone()))
        }
        _ => None,
    }
}

/// Whether the text that belongs here is known to be JSON, rather than YAML, code or prose.
fn wants_json(place: &Place, site: &ValueSite, is_document: bool) -> bool {
    let hints = place.keyword("description").chain(place.keyword("contentMediaType")).filter_map(Value::as_str);
    let says_json = hints.chain([site.key]).any(|hint| words(hint).contains(&"json".into()));
    let is_path = keys::PATHS.occurs_in(site.key) && !is_document;
    !site.is_item && !is_path && (says_json || (is_document && site.destination != DocumentDestination::Unknown))
}

/// Whether `node` is one whole item of the list that belongs here.
fn is_one_item(node: &Node, place: &Place, site: &ValueSite) -> bool {
    // In a list of lists, `[1, 2]` could be one row or two.
    if !place.types().contains(Types::ARRAY) || place.types().contains(type_of(node)) || site.is_item {
        return false;
    }
    let (item, item_site) = (place.item(0), site.item(0));
    let whole = match node {
        Node::String(text) => item.members().any(|member| member == text) || is_one_string(text, place, site),
        Node::Object(members) => !members.iter().all(|(key, _)| key.parse::<usize>().is_ok()),
        // Where words are listed, as in `guests`, a number is more likely how many there are.
        Node::Number(_) => {
            item.types().intersects(Types::NUMBER) || stems(site.key).last().is_some_and(|it| it == "id")
        }
        _ => false,
    };
    whole && (fits(node, &item) || convert(node, &item, &item_site).is_some())
}

fn is_one_string(text: &str, place: &Place, site: &ValueSite) -> bool {
    let spaces_are_text = stems(site.key).last().is_some_and(|word| keys::PHRASES.has(word)) && !text.contains(" and ");
    !text.trim().is_empty()
        && !spells_null(text, place)
        && !text.eq_ignore_ascii_case("none")
        && !text.starts_with(['[', '{', '(', '"', '\''])
        && !text.contains([',', ';', '|', '\n', '\t', '，', '、'])
        && (spaces_are_text || !text.contains(char::is_whitespace))
}

/// A URL, a host name or a mail address in the standard ASCII form, which is the only one that its format allows.
fn in_ascii(text: &str, place: &Place) -> Option<String> {
    if text.is_ascii() || text.contains(char::is_whitespace) {
        return None;
    }
    let is = |format: &str| place.branches(Types::STRING).all(|it| it.keyword("format").any(|name| name == format));
    let host = |name: &str| Host::parse(name).ok().map(|host| host.to_string());
    if is("uri") {
        Url::parse(text).ok().map(String::from)
    } else if is("hostname") {
        host(text)
    } else {
        let (user, domain) = text.rsplit_once('@').filter(|(user, _)| user.is_ascii() && is("email"))?;
        Some(format!("{user}@{}", host(domain)?))
    }
}
