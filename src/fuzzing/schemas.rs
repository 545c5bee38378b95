use serde_json::Value;

use crate::compile::{Target, prompt_schema, to_gbnf, to_schema};
use crate::gbnf::testing::{Engine, survives_as_floats};
use crate::schema::{Schema, UnknownKeys};

/// The schema reader, the validator and the three compilers. The input is a schema.
pub fn schemas(input: &[u8]) {
    let Ok(document) = serde_json::from_slice::<Value>(input) else { return };
    let mut rng = super::choices(input);
    let unknown_keys = if rng.bool() { UnknownKeys::Reject } else { UnknownKeys::Allow };
    let Ok(schema) = Schema::new(document.clone(), unknown_keys) else { return };
    let target = [Target::LlamaCpp, Target::Ollama, Target::Generic][rng.usize(..3)];

    let copy = prompt_schema(&schema, target);
    assert!(Schema::new(copy.clone(), unknown_keys).is_ok(), "the copy for the prompt is no schema: {copy}");
    if let Ok(subset) = to_schema(&schema, target) {
        assert!(Schema::new(subset.output.clone(), unknown_keys).is_ok(), "no schema: {}", subset.output);
    }
    // The schema is as good a JSON value as any.
    let is_valid = schema.check(&document).is_empty();
    let Ok(compiled) = to_gbnf(&schema) else {
        return assert!(!is_valid, "{unknown_keys:?}: called unsatisfiable, but fits itself");
    };
    let engine = Engine::load(&compiled.output.to_string());
    for text in (0..3).filter_map(|_| engine.sample(&mut rng, 100)).filter(|text| survives_as_floats(text)) {
        let value = serde_json::from_str(&text).unwrap_or_else(|error| panic!("the grammar gives {text}: {error}"));
        let violations = schema.check(&value);
        let is_loose = !compiled.loosenings.is_empty();
        assert!(is_loose || violations.is_empty(), "{unknown_keys:?}: an exact grammar gives {text}: {violations:?}");
    }
}
