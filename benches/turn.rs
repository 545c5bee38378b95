//! The work of a turn at the usual size and at ten times it: validation, repair, and the relay of a stream.
//!
//! Run it with `cargo bench --bench turn --features __workloads`.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion};
use serde_json::{Value, json};
use tooljig::workloads;

const SCALES: [usize; 2] = [1, 10];
const USUAL_EDITS: usize = 3;
const USUAL_TOKENS: usize = 200;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let (review, relay) = (workloads::reviewer(schema()), workloads::relay());
    let tools = json!([{"type": "function", "function": {"name": "edit", "parameters": schema()}}]);
    let request = json!({"messages": [{"role": "user", "content": "Fix it."}], "tools": tools, "stream": true});
    let request = request.to_string().into_bytes();

    for scale in SCALES {
        let valid = arguments(scale, "old_text", &json!(12));
        // A key in another style and a quoted number, in each edit.
        let faulty = arguments(scale, "oldText", &json!("12"));
        let events = events(scale, &valid);
        assert_eq!((review(&valid), review(&faulty)), (0, 2 * USUAL_EDITS * scale));
        assert!(String::from_utf8_lossy(&relay(&request, &events)).contains("old_text"));

        let id = |name| BenchmarkId::new(name, format!("{scale}x"));
        criterion.bench_with_input(id("validate"), &valid, |timer, text| timer.iter(|| review(black_box(text))));
        criterion.bench_with_input(id("repair"), &faulty, |timer, text| timer.iter(|| review(black_box(text))));
        criterion.bench_with_input(id("relay"), &events, |timer, events| timer.iter(|| relay(&request, events)));
    }
    criterion.final_summary();
}

fn schema() -> Value {
    let text = json!({"type": "string"});
    let edit = json!({"old_text": text, "new_text": text, "line": {"type": "integer", "minimum": 1}});
    let edits = json!({"type": "array", "items": {"type": "object", "properties": edit, "required": ["old_text"]}});
    json!({"type": "object", "properties": {"path": text, "edits": edits}, "required": ["path", "edits"]})
}

fn arguments(scale: usize, old_key: &str, line: &Value) -> String {
    let edit =
        json!({old_key: "\tlet total = count * price;\n", "new_text": "\tlet total = sum(items);\n", "line": line});
    json!({"path": "src/cart.rs", "edits": vec![edit; USUAL_EDITS * scale]}).to_string()
}

/// Words and then a call, a token to an event.
fn events(scale: usize, arguments: &str) -> Vec<Vec<u8>> {
    let call = |function: Value| json!({"tool_calls": [{"index": 0, "function": function}]});
    let words = std::iter::repeat_n(json!({"content": " word"}), USUAL_TOKENS * scale);
    let pieces = arguments.as_bytes().chunks(4).map(|piece| call(json!({"arguments": String::from_utf8_lossy(piece)})));
    let event = |delta| {
        let chunk = json!({"id": "chatcmpl-1", "created": 1, "model": "m", "choices": [{"index": 0, "delta": delta}]});
        format!("data: {chunk}\n\n").into_bytes()
    };
    words
        .chain([call(json!({"name": "edit"}))])
        .chain(pieces)
        .map(event)
        .chain([b"data: [DONE]\n\n".to_vec()])
        .collect()
}
