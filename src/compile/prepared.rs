//! Everything that a turn needs from one schema, compiled once and cached by the schema's text.

use std::sync::Arc;

use serde_json::Value;

use super::{Target, draft_schema, to_gbnf, to_schema};
use crate::grammar::Grammar;
use crate::json::{Pointer, Raw, to_raw};
use crate::schema::{Schema, SchemaError, UnknownKeys};

/// Roughly what a parsed schema and its validator take, for each byte of the schema's text.
const MEMORY_PER_BYTE: usize = 24;
const MAX_QUICK_BYTES: usize = 16 << 10;
/// Parts of the keywords that can make validation take far longer than the sizes of schema and value suggest.
const SLOW_KEYWORDS: [&str; 5] = ["\"pattern\":\"", "patternProperties", "$ref", "Ref\"", "unevaluated"];

/// What makes a server's decoder follow a schema.
#[derive(Clone, Debug)]
pub(crate) enum Constraint {
    Grammar(Grammar),
    Schema(Value),
}

impl Constraint {
    /// About the length of its text, if that can be far more than the schema's.
    pub(crate) fn size(&self) -> usize {
        if let Self::Grammar(grammar) = self { grammar.size() } else { 0 }
    }
}

/// What a schema describes.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) enum Role {
    /// A call's arguments, which are an object even where the schema does not say so.
    Arguments,
    Output,
}

#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) schema: Arc<Schema>,
    /// The copy that the server may see.
    pub(crate) draft: Raw,
    pub(crate) constraint: Constraint,
    /// Whether a short value is sure to be checked in a short time.
    pub(crate) is_quick: bool,
}

impl Prepared {
    fn new(key: &Key) -> Result<Self, SchemaError> {
        let unreadable = |error: serde_json::Error| SchemaError::new(Pointer::root(), error.to_string());
        let mut document: Value = serde_json::from_str(&key.text).map_err(unreadable)?;
        if key.role == Role::Arguments {
            if document == true {
                document = Value::Object(serde_json::Map::new());
            }
            if let Some(root) = document.as_object_mut().filter(|root| !root.contains_key("type")) {
                root.shift_insert(0, "type".to_owned(), "object".into());
            }
        }
        let schema = Schema::new(document, key.unknown_keys)?;
        let constraint = match key.target {
            Target::LlamaCpp => Constraint::Grammar(to_gbnf(&schema)?.output),
            target => Constraint::Schema(to_schema(&schema, target)?.output),
        };
        // The text as we write it, so that no escape hides a keyword.
        let text = schema.document().to_string();
        let is_quick = text.len() <= MAX_QUICK_BYTES && !SLOW_KEYWORDS.iter().any(|keyword| text.contains(keyword));
        Ok(Self { is_quick, draft: to_raw(&draft_schema(&schema, key.target)), schema: Arc::new(schema), constraint })
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Key {
    text: String,
    role: Role,
    target: Target,
    unknown_keys: UnknownKeys,
}

/// A schema that does not compile is remembered too: it comes again with every request.
type Entry = Result<Arc<Prepared>, SchemaError>;

#[derive(Clone, Copy)]
struct ByMemory;

impl quick_cache::Weighter<Key, Entry> for ByMemory {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        let compiled = match entry.as_deref() {
            Ok(Prepared { constraint: Constraint::Grammar(grammar), draft, .. }) => grammar.size() + draft.get().len(),
            Ok(Prepared { draft, .. }) => draft.get().len() * MEMORY_PER_BYTE,
            Err(_) => 1,
        };
        (key.text.len() * MEMORY_PER_BYTE + compiled) as u64
    }
}

pub(crate) struct Cache {
    entries: quick_cache::sync::Cache<Key, Entry, ByMemory>,
}

impl Cache {
    pub(crate) fn new(capacity_bytes: u64) -> Self {
        Self { entries: quick_cache::sync::Cache::with_weighter(256, capacity_bytes, ByMemory) }
    }

    pub(crate) fn get(&self, text: &str, role: Role, target: Target, unknown_keys: UnknownKeys) -> Option<Entry> {
        self.entries.get(&Key { text: text.to_owned(), role, target, unknown_keys })
    }

    pub(crate) fn compile(&self, text: &str, role: Role, target: Target, unknown_keys: UnknownKeys) -> Entry {
        let key = Key { text: text.to_owned(), role, target, unknown_keys };
        let entry = Prepared::new(&key).map(Arc::new);
        self.entries.insert(key, entry.clone());
        entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::UnknownKeys::{Allow, Reject};

    fn schema(number: usize) -> String {
        format!(r#"{{"properties": {{"key{number}": {{"type": "string"}}}}}}"#)
    }

    #[test]
    fn an_entry_is_found_by_its_text_role_target_and_reading() {
        let cache = Cache::new(1 << 20);
        let compiled = cache.compile(&schema(1), Role::Arguments, Target::Ollama, Reject).unwrap();
        assert!(Arc::ptr_eq(
            &compiled,
            &cache.get(&schema(1), Role::Arguments, Target::Ollama, Reject).unwrap().unwrap()
        ));
        assert!(cache.get(&schema(2), Role::Arguments, Target::Ollama, Reject).is_none());
        assert!(cache.get(&schema(1), Role::Output, Target::Ollama, Reject).is_none());
        assert!(cache.get(&schema(1), Role::Arguments, Target::LlamaCpp, Reject).is_none());
        assert!(cache.get(&schema(1), Role::Arguments, Target::Ollama, Allow).is_none());
    }

    #[test]
    fn the_cache_stays_under_its_cap() {
        let cache = Cache::new(200_000);
        for number in 0..500 {
            cache.compile(&schema(number), Role::Arguments, Target::Generic, Reject).unwrap();
        }
        assert!(cache.entries.weight() <= 200_000);
        assert!((1..500).contains(&cache.entries.len()));
    }

    #[test]
    fn arguments_are_an_object_even_where_the_schema_is_silent() {
        let cache = Cache::new(1 << 20);
        let accepts_text = |role| match &cache.compile("true", role, Target::LlamaCpp, Reject).unwrap().constraint {
            Constraint::Grammar(grammar) => grammar.accepts("\"text\""),
            Constraint::Schema(_) => panic!("llama.cpp takes a grammar"),
        };
        assert!(!accepts_text(Role::Arguments));
        assert!(accepts_text(Role::Output));
    }
}
