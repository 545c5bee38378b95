//! Everything that a turn needs from one schema, compiled once and cached by the schema's text.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::fast::RandomState;
use quick_cache::sync::DefaultLifecycle;
use serde_json::Value;

use super::prompt_schema::{SHORT_BYTES, for_strict_tool, with_limits_in_words};
use super::{Start, Syntax, Target, gbnf, prompt_schema, subset};
use crate::gbnf::Grammar;
use crate::json::{Pointer, Raw, to_raw};
use crate::schema::normal::{Keys, Normal, Retained};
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
pub(crate) enum SchemaRole {
    /// A call's arguments, which are an object even where the schema does not say so.
    Arguments,
    /// Arguments, for a server that shows the model the very schema that it builds its grammar from.
    StrictArguments,
    Output,
}

/// How much of a schema a constraint enforces. A grammar cannot refuse a value: it changes the value until it fits.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum Strictness {
    /// Nesting and JSON types, for a draft.
    Shape,
    /// The keys too, for a retry that may have to write a value of the user's.
    Keys,
    /// All that the server can enforce, for a retry of the model's own values.
    Full,
}

type SyntaxKey = (&'static Syntax, Start, Strictness);

/// A schema with its copies and constraints. They are built together, because only the cache's miss runs off the
/// serving thread, and the cache weighs an entry once.
#[derive(Debug)]
pub(crate) struct Prepared {
    pub(crate) schema: Arc<Schema>,
    /// The copy that the server may see.
    pub(crate) prompt_schema: Raw,
    /// The copy with its limits in words only, for a server that would build a grammar from it.
    pub(crate) described_schema: Raw,
    /// By [`Strictness`].
    constraints: [Constraint; 3],
    /// What stays under [`Strictness::Shape`] and under [`Strictness::Keys`].
    retained: [Retained; 2],
    /// The grammars that [`grammar_in`](Self::grammar_in) has written. There are few syntaxes, and a model has one.
    by_syntax: Mutex<Vec<(SyntaxKey, Option<Arc<Grammar>>)>>,
    /// Whether a short value is sure to be checked in a short time.
    pub(crate) is_quick: bool,
}

impl Prepared {
    fn new(key: &SchemaKey) -> Result<Self, SchemaError> {
        let unreadable = |error: serde_json::Error| SchemaError::new(Pointer::root(), error.to_string());
        let mut document: Value = serde_json::from_str(&key.text).map_err(unreadable)?;
        if key.role != SchemaRole::Output {
            if document == true {
                document = Value::Object(serde_json::Map::new());
            }
            if let Some(root) = document.as_object_mut().filter(|root| !root.contains_key("type")) {
                root.shift_insert(0, "type".to_owned(), "object".into());
            }
        }
        let schema = Schema::new(document, key.unknown_keys)?;
        let normal = Normal::new(&schema)?;
        let write = |normal: &Normal| match key.target {
            Target::LlamaCpp => gbnf::write(normal).map(|compiled| Constraint::Grammar(compiled.output)),
            target => Ok(Constraint::Schema(subset::write(normal, target).output)),
        };
        let copy = prompt_schema(&schema, key.target);
        let [shape, keys] = key.retained().map(|retained| match key.role {
            SchemaRole::StrictArguments => {
                Ok(Constraint::Schema(for_strict_tool(copy.clone(), retained.keys, key.unknown_keys)))
            }
            SchemaRole::Arguments | SchemaRole::Output => write(&normal.relaxed(retained)),
        });
        let constraints = [shape?, keys?, write(&normal)?];
        // The text as we write it, so that no escape hides a keyword.
        let text = schema.document().to_string();
        let is_quick = text.len() <= MAX_QUICK_BYTES && !SLOW_KEYWORDS.iter().any(|keyword| text.contains(keyword));
        let (prompt_schema, described_schema) = (to_raw(&copy), to_raw(&with_limits_in_words(copy)));
        Ok(Self {
            schema: Arc::new(schema),
            prompt_schema,
            described_schema,
            constraints,
            retained: key.retained(),
            by_syntax: Mutex::default(),
            is_quick,
        })
    }

    pub(crate) fn constraint(&self, strictness: Strictness) -> &Constraint {
        &self.constraints[strictness as usize]
    }

    /// The grammar of this schema's object in `syntax`, from `start` on. `None` if the schema allows any other value.
    pub(crate) fn grammar_in(
        &self,
        syntax: &'static Syntax,
        start: Start,
        strictness: Strictness,
    ) -> Option<Arc<Grammar>> {
        let mut by_syntax = self.by_syntax.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (syntax, start, strictness);
        if let Some((_, grammar)) = by_syntax.iter().find(|(known, _)| *known == key) {
            return grammar.clone();
        }
        let normal = Normal::new(&self.schema).ok()?;
        let relaxed = self.retained.get(strictness as usize).map(|retained| normal.relaxed(*retained));
        let grammar = gbnf::write_arguments(relaxed.as_ref().unwrap_or(&normal), syntax, start).map(Arc::new);
        by_syntax.push((key, grammar.clone()));
        grammar
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct SchemaKey {
    text: String,
    role: SchemaRole,
    target: Target,
    unknown_keys: UnknownKeys,
}

impl SchemaKey {
    /// What stays under [`Strictness::Shape`] and under [`Strictness::Keys`]. A limit that the prompt does not show stays,
    /// since the model could not keep to it.
    fn retained(&self) -> [Retained; 2] {
        // An output's schema is not in the prompt, so its keys and enums stay. Limits on one string or number still go,
        // since enforcing them would cut a fact short, and a retry's feedback states them.
        let is_output = self.role == SchemaRole::Output;
        let first_keys = match self.target {
            _ if is_output => Keys::Exact,
            Target::LlamaCpp => Keys::Free,
            // These servers take keys only in the schema's order, so a key that the model skips is lost for good.
            Target::Ollama | Target::Generic => Keys::Required,
        };
        let patterns_over = if self.target == Target::Ollama && !is_output { SHORT_BYTES } else { usize::MAX };
        let first = Retained { keys: first_keys, choices: is_output, patterns_over };
        [first, Retained { keys: Keys::Exact, patterns_over: usize::MAX, ..first }]
    }
}

/// A schema that does not compile is remembered too: it comes again with every request.
type CachedSchema = Result<Arc<Prepared>, SchemaError>;

#[derive(Clone, Copy)]
struct SchemaWeighter;

impl quick_cache::Weighter<SchemaKey, CachedSchema> for SchemaWeighter {
    fn weight(&self, key: &SchemaKey, entry: &CachedSchema) -> u64 {
        let compiled =
            entry.as_deref().map_or(1, |Prepared { prompt_schema, described_schema, constraints, .. }| {
                let size = |constraint: &Constraint| match constraint {
                    // A grammar in a family's own syntax may be added later.
                    Constraint::Grammar(grammar) => 2 * grammar.size(),
                    Constraint::Schema(_) => prompt_schema.get().len() * MEMORY_PER_BYTE,
                };
                prompt_schema.get().len() + described_schema.get().len() + constraints.iter().map(size).sum::<usize>()
            });
        (key.text.len() * MEMORY_PER_BYTE + compiled) as u64
    }
}

pub(crate) struct Cache {
    entries: quick_cache::sync::Cache<SchemaKey, CachedSchema, SchemaWeighter, RandomState>,
}

impl Cache {
    pub(crate) fn new(capacity_bytes: u64) -> Self {
        let (hasher, lifecycle) = (RandomState::default(), DefaultLifecycle::default());
        Self { entries: quick_cache::sync::Cache::with(256, capacity_bytes, SchemaWeighter, hasher, lifecycle) }
    }

    pub(crate) fn get(
        &self,
        text: &str,
        role: SchemaRole,
        target: Target,
        unknown_keys: UnknownKeys,
    ) -> Option<CachedSchema> {
        self.entries.get(&SchemaKey { text: text.to_owned(), role, target, unknown_keys })
    }

    pub(crate) fn compile(
        &self,
        text: &str,
        role: SchemaRole,
        target: Target,
        unknown_keys: UnknownKeys,
    ) -> CachedSchema {
        let key = SchemaKey { text: text.to_owned(), role, target, unknown_keys };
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
        let compiled = cache.compile(&schema(1), SchemaRole::Arguments, Target::Ollama, Reject).unwrap();
        assert!(Arc::ptr_eq(
            &compiled,
            &cache.get(&schema(1), SchemaRole::Arguments, Target::Ollama, Reject).unwrap().unwrap()
        ));
        assert!(cache.get(&schema(2), SchemaRole::Arguments, Target::Ollama, Reject).is_none());
        assert!(cache.get(&schema(1), SchemaRole::Output, Target::Ollama, Reject).is_none());
        assert!(cache.get(&schema(1), SchemaRole::Arguments, Target::LlamaCpp, Reject).is_none());
        assert!(cache.get(&schema(1), SchemaRole::Arguments, Target::Ollama, Allow).is_none());
    }

    #[test]
    fn the_cache_stays_under_its_cap() {
        let cache = Cache::new(200_000);
        for number in 0..500 {
            cache.compile(&schema(number), SchemaRole::Arguments, Target::Generic, Reject).unwrap();
        }
        assert!(cache.entries.weight() <= 200_000);
        assert!((1..500).contains(&cache.entries.len()));
    }

    #[test]
    fn each_strictness_enforces_more_of_a_call() {
        let text = r#"{"required": ["n"], "properties": {
            "n": {"type": "integer", "maximum": 9}, "code": {"type": "string", "pattern": "^A$"},
            "tags": {"type": "array", "items": {"enum": ["a"]}, "maxItems": 1, "uniqueItems": true},
            "shape": {"oneOf": [{"properties": {"kind": {"const": "dot"}}, "required": ["kind"], "type": "object"},
                {"properties": {"kind": {"const": "box"}, "size": {"type": "number"}}, "required": ["kind"], "type": "object"}]}
        }}"#;
        let prepared = Cache::new(1 << 20).compile(text, SchemaRole::Arguments, Target::LlamaCpp, Reject).unwrap();
        for (arguments, accepted_by) in [
            (r#"{"n": 9, "code": "A", "tags": ["a"], "shape": {"kind": "box", "size": 1}}"#, 3),
            (r#"{"n": 5000}"#, 2),
            (r#"{"n": -2.5}"#, 2),
            (r#"{"n": 1, "code": "B", "tags": ["b", "b"], "shape": {"kind": "ring"}}"#, 2),
            (r#"{"dry_run": true, "n": 1}"#, 1),
            (r#"{"n": 1, "shape": {"kind": "dot", "colour": [1]}}"#, 1),
            ("{}", 1),
            (r#"{"n": "1"}"#, 0),
            (r#"{"n": 1, "tags": [1]}"#, 0),
            (r#"{"n": 1, "shape": {"kind": 5}}"#, 0),
        ] {
            let accepts = [Strictness::Shape, Strictness::Keys, Strictness::Full].map(
                |strictness| matches!(prepared.constraint(strictness), Constraint::Grammar(it) if it.accepts(arguments)),
            );
            assert_eq!(accepts, [0, 1, 2].map(|rank| rank < accepted_by), "{arguments}");
        }
    }

    #[test]
    fn arguments_are_an_object_even_where_the_schema_is_silent() {
        let cache = Cache::new(1 << 20);
        let accepts_text =
            |role| match cache.compile("true", role, Target::LlamaCpp, Reject).unwrap().constraint(Strictness::Full) {
                Constraint::Grammar(grammar) => grammar.accepts("\"text\""),
                Constraint::Schema(_) => panic!("llama.cpp takes a grammar"),
            };
        assert!(!accepts_text(SchemaRole::Arguments));
        assert!(accepts_text(SchemaRole::Output));
    }
}
