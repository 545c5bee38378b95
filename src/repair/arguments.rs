//! Walks a value beside its schema and edits the parts that cannot fit as they are.
//!
//! A part that may fit is left alone, so nothing here changes what was valid.

mod object;
mod value;
mod wrapper;

use super::{Edit, EditKind, key_names};
use crate::chat::Toolset;
use crate::json::{Node, Pointer};
use crate::schema::{Place, Schema, Types};
use crate::text::lexicon::local_name;

/// Decoding and nesting deepen a value, so the reader's cap does not bound this walk.
const MAX_DEPTH: usize = 64;
/// Edits to one value, each of which may uncover the next: a list, in a string, in a wrapper.
const MAX_STEPS: usize = 6;

type ObjectMembers = Vec<(String, Node)>;

/// The state of one walk. The default repairs a value that belongs to no call.
#[derive(Default)]
pub(super) struct ArgumentRepairer<'a> {
    /// The tool that is called, and all that are on offer.
    call: Option<(&'a str, &'a Toolset)>,
    pub(super) edits: Vec<Edit>,
}

/// Where a value stands.
#[derive(Clone, Default)]
struct ValueSite<'a> {
    pointer: Pointer,
    depth: usize,
    /// The nearest key above the value.
    key: &'a str,
    is_item: bool,
    /// What the value's siblings say about text that is written here.
    destination: value::DocumentDestination,
}

impl ValueSite<'_> {
    /// The pointer to what stands under this value, by these `keys`.
    fn below<const N: usize>(&self, keys: [&str; N]) -> Pointer {
        self.pointer.concat(&Pointer::from_tokens(keys))
    }

    fn member<'k>(&self, key: &'k str, destination: value::DocumentDestination) -> ValueSite<'k> {
        ValueSite { pointer: self.below([key]), depth: self.depth + 1, key, is_item: false, destination }
    }

    fn item(&self, index: usize) -> Self {
        ValueSite {
            pointer: self.pointer.with_trailing_token(index),
            depth: self.depth + 1,
            key: self.key,
            is_item: true,
            ..ValueSite::default()
        }
    }
}

impl<'a> ArgumentRepairer<'a> {
    pub(super) fn for_call(tool: &'a str, tools: &'a Toolset) -> Self {
        Self { call: Some((tool, tools)), edits: Vec::new() }
    }

    pub(super) fn repair(&mut self, node: &mut Node, schema: &Schema) {
        self.node(node, &schema.root(), &ValueSite::default());
    }

    fn record(&mut self, kind: EditKind, pointer: Pointer) {
        self.edits.push(Edit { kind, pointer });
    }

    fn node(&mut self, node: &mut Node, place: &Place, site: &ValueSite) {
        if site.depth > MAX_DEPTH {
            return;
        }
        for _ in 0..MAX_STEPS {
            let Some((kind, better)) = value::convert(node, place, site) else { break };
            self.record(kind, site.pointer.clone());
            *node = better;
        }
        if !value::fits(node, place) {
            return;
        }
        match node {
            Node::Object(members) => self.object(members, place, site),
            Node::Array(items) => {
                let tuple_len = place.tuple_len();
                let rest = place.item(tuple_len);
                // One index serves all items, since a pass over a long enum for each would take quadratic time.
                let listed = rest.listed_types().contains(Types::STRING).then(|| value::Spellings::of(&rest));
                for (index, item) in items.iter_mut().enumerate() {
                    let (own, site) = ((index < tuple_len).then(|| place.item(index)), site.item(index));
                    let text = item.as_str().filter(|_| own.is_none());
                    match text.zip(listed.as_ref()).and_then(|(text, listed)| listed.member(text, &site)) {
                        Some(member) if Some(member) == text => {}
                        Some(member) => {
                            *item = Node::String(member.to_owned());
                            self.record(EditKind::EnumSpelling, site.pointer);
                        }
                        None => self.node(item, own.as_ref().unwrap_or(&rest), &site),
                    }
                }
            }
            _ => {}
        }
    }

    /// The nouns that an object's keys may repeat or leave out: its own key's, or at the root the tool's.
    fn topics(&self, site: &ValueSite) -> Vec<String> {
        let tool = self.call.filter(|_| site.depth == 0).map(|(tool, _)| tool);
        let mut stems = key_names::stems(tool.map_or(site.key, local_name));
        // `add_user_to_group` is about two things, so `id` could be either's.
        if stems.iter().any(|word| matches!(word.as_str(), "to" | "from" | "by" | "for" | "in" | "of" | "with")) {
            stems.clear();
        }
        stems
    }
}
