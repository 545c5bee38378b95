//! OpenAPI's ways to write a value as text: the `style` and `explode` fields.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::document::flag;
use super::urls::ILLEGAL;
use crate::json::Node;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Even under `allowReserved`, these would end the value or change it.
const QUERY_SYNTAX: &AsciiSet = &ILLEGAL.add(b'#').add(b'%').add(b'&').add(b'+').add(b';').add(b'[').add(b']');
/// Many servers don't decode cookies, so only what RFC 6265 forbids is encoded.
const COOKIE_SYNTAX: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\').add(b'%');

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub(super) enum Location {
    Path,
    /// Also the fields of a form.
    Query,
    Header,
    Cookie,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Layout {
    Simple,
    Label,
    Matrix,
    /// With the text between the items of a list that is not exploded.
    Form(&'static str),
    DeepObject,
    /// One JSON text, for a parameter that has `content`.
    Json,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    layout: Layout,
    explode: bool,
    /// The characters to percent-encode.
    escapes: Option<&'static AsciiSet>,
    /// Whether what is percent-encoded already stays as it is.
    keeps_triples: bool,
}

impl Style {
    /// Reads a Parameter or an Encoding object. `None` if its `style` is not one for `location`.
    pub(super) fn of(fields: &Value, location: Location) -> Option<Self> {
        let layout = match (location, fields["style"].as_str()) {
            (Location::Path | Location::Header, None | Some("simple")) => Layout::Simple,
            (Location::Path, Some("label")) => Layout::Label,
            (Location::Path, Some("matrix")) => Layout::Matrix,
            (Location::Query | Location::Cookie, None | Some("form")) => Layout::Form(","),
            (Location::Query, Some("spaceDelimited")) => Layout::Form("%20"),
            // Swagger 2.0's `tsv`.
            (Location::Query, Some("tabDelimited")) => Layout::Form("%09"),
            (Location::Query, Some("pipeDelimited")) => Layout::Form("%7C"),
            (Location::Query, Some("deepObject")) => Layout::DeepObject,
            _ => return None,
        };
        let allows_reserved = location == Location::Query && flag(&fields["allowReserved"]) == Some(true);
        let escapes = match location {
            Location::Query if allows_reserved => Some(QUERY_SYNTAX),
            Location::Path | Location::Query => Some(RESERVED),
            Location::Cookie => Some(COOKIE_SYNTAX),
            Location::Header => None,
        };
        let explode = flag(&fields["explode"]).unwrap_or(layout == Layout::Form(","));
        Some(Self { layout, explode, escapes, keeps_triples: allows_reserved })
    }

    /// A form field of which the document says nothing.
    pub(super) fn field() -> Self {
        Self { layout: Layout::Form(","), explode: true, escapes: Some(RESERVED), keeps_triples: false }
    }

    pub(super) fn into_json(self) -> Self {
        Self { layout: Layout::Json, ..self }
    }

    /// For a path or a header.
    pub(super) fn text(self, name: &str, value: &Node) -> String {
        let joined = |separator| self.parts(value).join(separator);
        match self.layout {
            Layout::Json => self.escaped(&value.to_string()),
            Layout::Label => format!(".{}", joined(if self.explode { "." } else { "," })),
            Layout::Matrix => {
                let pairs = self.pairs(name, value);
                pairs.iter().flat_map(|(key, text)| [";", key, if text.is_empty() { "" } else { "=" }, text]).collect()
            }
            _ => joined(","),
        }
    }

    /// Encoded names and values, for a query, a form or cookies. Null and an empty list give none.
    pub(super) fn pairs(self, name: &str, value: &Node) -> Vec<(String, String)> {
        let name = escaped_name(name);
        match (self.layout, value) {
            (_, Node::Null) => Vec::new(),
            (Layout::Json, _) => vec![(name, self.escaped(&value.to_string()))],
            (Layout::DeepObject, _) => {
                let mut pairs = Vec::new();
                self.descend(name, value, &mut pairs);
                pairs
            }
            (_, Node::Array(items)) if self.explode => items.iter().map(|it| (name.clone(), self.atom(it))).collect(),
            (_, Node::Object(members)) if self.explode => {
                // A list under a key is repeated, as it would be if the key were a parameter of its own.
                let values = present(members).flat_map(|(key, member)| each(member).iter().map(move |it| (key, it)));
                values.map(|(key, it)| (escaped_name(key), self.atom(it))).collect()
            }
            (layout, _) => {
                let parts = self.parts(value);
                let separator = if let Layout::Form(separator) = layout { separator } else { "," };
                if parts.is_empty() { Vec::new() } else { vec![(name, parts.join(separator))] }
            }
        }
    }

    /// OpenAPI defines one level. Deeper ones are written as Rails, PHP and `qs` read them.
    fn descend(self, name: String, value: &Node, pairs: &mut Vec<(String, String)>) {
        let under = |key: &str| format!("{name}%5B{key}%5D");
        match value {
            Node::Null => {}
            Node::Object(members) => {
                for (key, member) in members {
                    self.descend(under(&escaped_name(key)), member, pairs);
                }
            }
            Node::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.descend(under(&index.to_string()), item, pairs);
                }
            }
            _ => pairs.push((name, self.atom(value))),
        }
    }

    fn parts(self, value: &Node) -> Vec<String> {
        let Node::Object(members) = value else { return each(value).iter().map(|it| self.atom(it)).collect() };
        let members = present(members).map(|(key, member)| [self.escaped(key), self.atom(member)]);
        if self.explode { members.map(|pair| pair.join("=")).collect() } else { members.flatten().collect() }
    }

    fn atom(self, value: &Node) -> String {
        self.escaped(&plain(value))
    }

    fn escaped(self, text: &str) -> String {
        let Some(escapes) = self.escapes else { return text.to_owned() };
        let is_triple = |rest: &str| rest.as_bytes().get(..2).is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit));
        let mut pieces = text.split('%');
        let mut encoded = utf8_percent_encode(pieces.next().unwrap_or_default(), escapes).to_string();
        for piece in pieces {
            encoded.push_str(if self.keeps_triples && is_triple(piece) { "%" } else { "%25" });
            encoded.extend(utf8_percent_encode(piece, escapes));
        }
        encoded
    }
}

fn escaped_name(name: &str) -> String {
    utf8_percent_encode(name, RESERVED).to_string()
}

fn present(members: &[(String, Node)]) -> impl Iterator<Item = (&str, &Node)> {
    members.iter().filter(|(_, member)| *member != Node::Null).map(|(key, member)| (key.as_str(), member))
}

/// The items of a list, or else the value alone.
pub(super) fn each(value: &Node) -> &[Node] {
    if let Node::Array(items) = value { items } else { std::slice::from_ref(value) }
}

/// A string without its quotes, nothing for null, and JSON for the rest.
pub(super) fn plain(value: &Node) -> Cow<'_, str> {
    match value {
        Node::Null => "".into(),
        Node::String(text) | Node::Number(text) => text.into(),
        _ => value.to_string().into(),
    }
}

pub(super) fn join(pairs: &[(String, String)], separator: &str) -> String {
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(separator)
}
