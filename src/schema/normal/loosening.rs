//! Reports of where a compiled schema allows more than the schema does.

use std::{fmt, ptr};

use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use crate::json::Pointer;
use crate::schema::ResolvedSchema;

/// A keyword that a compiled schema does not enforce in full.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, serde::Serialize)]
#[non_exhaustive]
pub struct Loosening {
    /// The JSON Pointer of the keyword in the schema.
    pub pointer: String,
    /// The keyword's name.
    pub keyword: String,
    /// Why, in words.
    pub reason: String,
}

impl Loosening {
    /// `holder` is the subschema that has the keyword.
    pub(crate) fn new(keyword: &str, holder: &Pointer, reason: &str) -> Self {
        Self {
            pointer: holder.with_trailing_token(keyword).to_string(),
            keyword: keyword.to_owned(),
            reason: reason.to_owned(),
        }
    }
}

impl fmt::Display for Loosening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at #{}: {}", self.keyword, self.pointer, self.reason)
    }
}

/// One keyword of one subschema. Its pointer is worked out only if something is reported.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeywordSite<'a> {
    pub(super) schema: &'a Value,
    pub(super) keyword: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LooseningNote<'a> {
    pub(super) site: KeywordSite<'a>,
    pub(super) reason: &'static str,
}

/// `notes` and what the document itself left out, sorted and each once.
pub(super) fn report(document: &ResolvedSchema, notes: &[LooseningNote]) -> Vec<Loosening> {
    let mut all: Vec<_> =
        document.ignored().iter().map(|it| Loosening::new(&it.keyword, &it.pointer, it.reason)).collect();
    let holders = pointers(document, notes.iter().map(|note| note.site.schema));
    all.extend(notes.iter().zip(&holders).map(|(note, holder)| Loosening::new(note.site.keyword, holder, note.reason)));
    all.sort();
    all.dedup();
    all
}

/// Where each of `schemas`, which are parts of `document`, stands in the client's schema.
pub(super) fn pointers<'a>(
    document: &ResolvedSchema,
    schemas: impl Iterator<Item = &'a Value> + Clone,
) -> Vec<Pointer> {
    let mut found = HashMap::new();
    found.extend(schemas.clone().map(|schema| (ptr::from_ref(schema), Pointer::root())));
    if found.is_empty() {
        return Vec::new();
    }
    let mut pending = vec![(document.root(), Pointer::root())];
    while let Some((value, at)) = pending.pop() {
        match value {
            Value::Object(members) => {
                for (key, member) in members.iter().filter(|(_, member)| member.is_object() || member.is_array()) {
                    let origin =
                        (at.as_str() == "/$defs").then(|| document.resolve(&format!("#/$defs/{key}"))).flatten();
                    pending.push((
                        member,
                        origin.map_or_else(|| at.with_trailing_token(key), |target| target.origin.clone()),
                    ));
                }
            }
            Value::Array(items) => {
                pending.extend(items.iter().enumerate().map(|(index, item)| (item, at.with_trailing_token(index))));
            }
            _ => {}
        }
        found.entry(ptr::from_ref(value)).and_modify(|pointer| *pointer = at);
    }
    schemas.map(|schema| found.get(&ptr::from_ref(schema)).cloned().unwrap_or_default()).collect()
}
