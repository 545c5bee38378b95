//! What the targets in `fuzz/` run. Each function takes any bytes, and panics if a promise is broken.
//!
//! The tests run them on the seeds, so that they keep up with the code that they check.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::missing_panics_doc,
    reason = "a panic is how a finding is reported"
)]

mod edits;
mod formats;
mod grammars;
mod json;
mod recordings;
mod schemas;
mod streams;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use serde_json::{Value, json};

pub use edits::edits;
pub use formats::formats;
pub use grammars::grammars;
pub use json::json;
pub use recordings::recordings;
pub use schemas::schemas;
pub use streams::streams;

use crate::chat::{Tool, Toolset};
use crate::schema::{Schema, UnknownKeys};

static TOOLS: LazyLock<Arc<Toolset>> = LazyLock::new(|| {
    let tool = |name: &str, schema: Value| Tool::new(name, Arc::new(Schema::new(schema, UnknownKeys::Reject).unwrap()));
    let grep = json!({"pattern": {"type": "string", "maxLength": 8}, "limit": {"type": "integer", "minimum": 1}});
    let edit = json!({
        "file_path": {"type": "string"},
        "dry_run": {"type": "boolean"},
        "mode": {"enum": ["append", "replace_all", 1]},
        "ratio": {"type": ["number", "null"]},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": true},
        "either": {"oneOf": [{"type": "integer"}, {"type": "object", "additionalProperties": {"type": "boolean"}}]},
        "edits": {"type": "array", "items": {"$ref": "#"}},
    });
    Arc::new(Toolset::from_iter([
        tool("grep", json!({"type": "object", "properties": grep, "required": ["pattern"]})),
        tool("now", json!({"type": "object", "properties": {}})),
        tool("edit_file", json!({"type": "object", "properties": edit})),
    ]))
});

/// Every choice follows from the input, so a finding can be repeated from its file alone.
fn choices(input: &[u8]) -> Rng {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

/// `bytes` in pieces of random sizes, cut only where `may_cut` allows.
fn pieces<'a>(bytes: &'a [u8], rng: &mut Rng, may_cut: impl Fn(u8) -> bool) -> Vec<&'a [u8]> {
    let usual_size = [1, 3, 16][rng.usize(..3)];
    bytes.chunk_by(|_, next| !may_cut(*next) || rng.usize(..usual_size) > 0).collect()
}

#[test]
fn every_seed_passes() {
    let seeds = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
    for (name, target) in [
        ("json", json as fn(&[u8])),
        ("streams", streams),
        ("formats", formats),
        ("schemas", schemas),
        ("grammars", grammars),
        ("edits", edits),
        ("recordings", recordings),
    ] {
        for entry in seeds.join(name).read_dir().unwrap() {
            let path = entry.unwrap().path();
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
