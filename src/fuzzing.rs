//! What the targets in `fuzz/` run. Each function takes any bytes, and panics if a promise is broken.
//!
//! The tests run them on the seeds, so that they keep up with the code that they check.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    clippy::missing_panics_doc,
    reason = "a panic is how a finding is reported"
)]

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::backend;
use crate::chat::{Call, GrammarSpec, History, ReplyLimits, Tool, Toolset, Wire};
use crate::compile::{Target, prompt_schema, to_gbnf, to_schema};
use crate::custom_tool_grammar::CustomToolGrammar;
use crate::format::{CallDelta, ChatTemplate, Envelope, ReplyFormat, ReplySegment, calls_ending_reasoning};
use crate::gbnf::testing::{Engine, survives_as_floats};
use crate::generation::{GenerationError, Output, OutputPart};
use crate::json::framing::{self, LineDecoder, SseDecoder};
use crate::json::{Node, SyntaxError, lenient};
use crate::recording::Recording;
use crate::repair::{CallVerdict, Mode, review, review_value};
use crate::review::weakened;
use crate::schema::normal::automaton_of;
use crate::schema::{Schema, UnknownKeys};
use crate::workspace::{FileCall, Workspace, asks_for_change, is_failure, tells_of_change};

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

/// The JSON readers and repair. The first line is a tool's name, and the rest its arguments.
pub fn json(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (name, text) = input.split_once('\n').unwrap_or(("edit_file", &input));
    check_readers(text, text.floor_char_boundary(choices(text.as_bytes()).usize(..=text.len())));
    check_repair(&Call::new(name, text));
}

fn check_readers(text: &str, cut: usize) {
    let peer_accepts = serde_json::from_str::<IgnoredAny>(text).is_ok();
    match Node::parse(text) {
        Ok(node) => {
            assert!(peer_accepts, "the strict reader accepts too much");
            assert_eq!(lenient::read(text).as_ref(), Ok(&node), "strict JSON must read as itself");
            if matches!(node, Node::Object(_)) && cut < text.trim_end().len() {
                assert_eq!(Node::parse(&text[..cut]), Err(SyntaxError::Truncated));
                assert!(lenient::read(&text[..cut]).is_err(), "completes {:?}", &text[..cut]);
            }
        }
        Err(SyntaxError::TooDeep | SyntaxError::LoneSurrogate { .. }) => {}
        Err(error) => assert!(!peer_accepts, "the strict reader refuses JSON: {error}"),
    }
    if let Ok((node, length)) = lenient::read_prefix(text) {
        assert!(text.is_char_boundary(length));
        assert_eq!(Node::parse(&node.to_string()), Ok(node));
    }
}

fn check_repair(call: &Call) {
    match review(call, &TOOLS, Mode::Repair) {
        CallVerdict::Valid(_) => assert_deliverable(call),
        CallVerdict::Repaired { calls, edits } => {
            assert!(!calls.is_empty() && !edits.is_empty(), "a silent repair: {calls:?}, {edits:?}");
            calls.iter().for_each(assert_deliverable);
        }
        CallVerdict::Faulty(fault) => {
            assert!(!fault.violations.is_empty());
            for redo in [Call::new("edit_file", "{}"), Call::new("grep", r#"{"pattern":"abcdefgh"}"#)] {
                weakened(&fault, &redo, &Node::parse(&redo.arguments).unwrap(), &TOOLS);
            }
        }
    }
    if let Some(tool) = TOOLS.get(&call.name)
        && let CallVerdict::Repaired { calls, .. } = review_value(&call.arguments, &tool.schema, Mode::Repair)
    {
        assert_deliverable(&Call::new(&call.name, &calls[0].arguments));
    }
}

/// As a client would find, with a parser of its own.
fn assert_deliverable(call: &Call) {
    let arguments = serde_json::from_str(&call.arguments).unwrap_or_else(|error| panic!("{call:?}: {error}"));
    assert!(TOOLS.get(&call.name).unwrap().schema.check(&arguments).is_empty(), "{call:?} is not valid");
    assert!(matches!(review(call, &TOOLS, Mode::CheckOnly), CallVerdict::Valid(_)));
}

/// The SSE and NDJSON codecs, and each backend's reader. The input is the body of a response.
pub fn streams(input: &[u8]) {
    let mut rng = choices(input);
    let split = pieces(input, &mut rng, |_| true);
    let limit = if rng.bool() { input.len() } else { rng.usize(..200) };
    assert_eq!(frames(&split, limit), frames(&[input], limit));
    for (wire, streamed) in
        [Wire::OPENAI, backend::ollama::WIRE].into_iter().flat_map(|wire| [(wire, true), (wire, false)])
    {
        assert_eq!(reply(wire, streamed, &split), reply(wire, streamed, &[input]));
    }
    GenerationError::read(Some(http::StatusCode::INTERNAL_SERVER_ERROR), input);

    if let Ok(value) = serde_json::from_slice::<&RawValue>(input) {
        let mut written = Vec::new();
        framing::write_event(&mut written, Some("delta"), &value);
        let expected = value.get().replace(['\r', '\n'], " ").into_bytes();
        assert_eq!(SseDecoder::new(written.len()).push(&written), Ok(vec![expected]));
    }
}

/// The lines and the events, or `None` past the limit.
fn frames(pieces: &[&[u8]], limit: usize) -> [Option<Vec<Vec<u8>>>; 2] {
    let (mut lines, mut events) = (LineDecoder::new(limit), SseDecoder::new(limit));
    let lines: Option<Vec<_>> = pieces.iter().map(|piece| lines.push(piece).ok()).collect();
    let events: Option<Vec<_>> = pieces.iter().map(|piece| events.push(piece).ok()).collect();
    [lines, events].map(|frames| frames.map(|frames| frames.concat()))
}

fn reply(wire: Wire, streamed: bool, pieces: &[&[u8]]) -> String {
    let mut reader = backend::reader(wire, streamed, ReplyLimits::default());
    let mut out = Vec::new();
    let result = pieces.iter().try_for_each(|piece| reader.push(piece, &mut out)).and_then(|()| reader.end(&mut out));
    if result.is_ok() {
        assert!(matches!(out.last(), Some(Output::Choice(_, OutputPart::Finish(_)))), "a reply with no end: {out:?}");
    }
    format!("{out:?} {result:?}")
}

/// The reader of each format, with every family's parser. The input is a model's text.
pub fn formats(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut rng = choices(input);
    let starts_character = |byte| byte & 0xC0 != 0x80;
    let split = pieces(text.as_bytes(), &mut rng, starts_character);
    let split: Vec<_> = split.into_iter().map(|piece| str::from_utf8(piece).unwrap()).collect();
    let (cap, cut_off) = (if rng.u8(..4) > 0 { 1 << 20 } else { rng.usize(..300) }, rng.bool());

    let template = ChatTemplate::read("<tool_call> arguments");
    let envelope = ReplyFormat::Envelope(Envelope::new(Target::LlamaCpp, template, rng.bool()));
    for format in [ReplyFormat::ServerParsed, ReplyFormat::Tagged(template.tags().unwrap()), envelope] {
        let whole = read_reply(format, &[&text], cap, cut_off);
        assert_eq!(
            read_reply(format, &split, cap, cut_off),
            whole,
            "{format:?}, cap {cap}, cut off {cut_off}: {split:?}"
        );
        if format.leaves_text_free()
            && whole.iter().all(|piece| matches!(piece, ReplySegment::Text(_)))
            && !text.is_empty()
        {
            assert_eq!(whole, [ReplySegment::Text(text.to_string())], "text must keep its bytes");
        }
    }
    calls_ending_reasoning(&text, &TOOLS);
}

/// The pieces with neighbouring texts joined, and without the deltas before a call's end.
fn read_reply(format: ReplyFormat, parts: &[&str], cap: usize, cut_off: bool) -> Vec<ReplySegment> {
    let mut reader = format.reader(TOOLS.clone(), cap);
    let mut pieces: Vec<ReplySegment> = parts.iter().flat_map(|part| reader.push(part)).collect();
    pieces.extend(reader.finish(cut_off));
    pieces.retain(|piece| !matches!(piece, ReplySegment::Call(CallDelta::Start(_) | CallDelta::Arguments(_))));
    pieces.dedup_by(|next, previous| {
        let (ReplySegment::Text(previous), ReplySegment::Text(next)) = (previous, next) else { return false };
        previous.push_str(next);
        true
    });
    pieces
}

/// The schema reader, the validator and the three compilers. The input is a schema.
pub fn schemas(input: &[u8]) {
    let Ok(document) = serde_json::from_slice::<Value>(input) else { return };
    let mut rng = choices(input);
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

/// The Lark reader, the matcher and its repairs. The input is a grammar, a line `----`, and a text.
pub fn grammars(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (definition, text) = input.split_once("\n----\n").unwrap_or((&input, ""));
    for syntax in ["lark", "regex"] {
        let spec = GrammarSpec { syntax: syntax.to_owned(), definition: definition.to_owned() };
        let Ok(grammar) = CustomToolGrammar::new(&spec) else { continue };
        let Ok(mismatch) = grammar.mismatch(text) else { continue };
        if let Some(repaired) = mismatch.as_ref().and_then(|_| grammar.repair(text)) {
            assert!(!matches!(grammar.mismatch(&repaired), Ok(Some(_))), "the repair does not fit: {repaired:?}");
        }
        let strings = grammar.pattern().and_then(|pattern| automaton_of(&regex_syntax::parse(pattern).ok()?).ok());
        // The matcher takes the last 256 code points, which are for private use, for one character.
        if let Some(strings) = strings.filter(|_| !input.contains(|c| c >= '\u{10FEFF}')) {
            assert_eq!(strings.accepts(text), mismatch.is_none(), "the pattern differs: {:?}", grammar.pattern());
        }
    }
}

/// Reads, edits and patches. The input is a read's result, an old text or a patch, a new text and a request, with a
/// line `----` between them.
pub fn edits(input: &[u8]) {
    const PATH: &str = "a.py";
    let input = String::from_utf8_lossy(input);
    let mut parts = input.split("\n----\n");
    let [listing, old, new, request] = [(); 4].map(|()| parts.next().unwrap_or_default());
    let read = json!({"id": "0", "function": {"name": "read", "arguments": json!({"path": PATH}).to_string()}});
    let messages = [
        json!({"role": "user", "content": request}),
        json!({"role": "assistant", "tool_calls": [read]}),
        json!({"role": "tool", "tool_call_id": "0", "content": listing}),
    ];
    let history = History::of_json(&messages);
    let mut workspace = Workspace::new(&history, |call| FileCall::of(call, None));
    let _ = (
        asks_for_change(request),
        tells_of_change(new),
        is_failure(listing),
        workspace.old_texts_for(request, Some(old)),
    );

    let recognise = |name, arguments: Value| FileCall::of(&Call::new(name, arguments.to_string()), None);
    let edit = |old: &str, new: &str| recognise("edit", json!({"path": PATH, "old_text": old, "new_text": new}));
    if let [old, new] = &workspace.examine(&edit(old, new), true).repaired[..] {
        let again = workspace.examine(&edit(&old.text, &new.text), true);
        assert!(again.repaired.is_empty(), "a repair needs another: {old:?}");
    }
    let calls = [
        recognise("apply_patch", json!({"input": old})),
        recognise("bash", json!({"command": old})),
        edit(old, new),
        edit(new, request),
        recognise("write", json!({"path": PATH, "content": new})),
    ];
    for call in &calls {
        let _ = (workspace.examine(call, true), workspace.is_spelt_out(call, request));
        let _ = workspace.accepts(&[edit(old, new)], std::slice::from_ref(call));
        workspace.assume(call.clone());
    }
}

/// The reader of recordings, and what replay then reads of one: the request and the server's responses.
pub fn recordings(input: &[u8]) {
    let Ok(recording) = Recording::parse(&String::from_utf8_lossy(input)) else { return };
    let written = serde_json::to_string(&recording).unwrap();
    assert_eq!(serde_json::to_string(&Recording::parse(&written).unwrap()).unwrap(), written);
    let Ok(request) = recording.request() else { return };
    request.history.messages();
    for generation in &recording.generations {
        let (mut reader, mut outputs) =
            (backend::reader(recording.server.kind.wire(), request.stream, ReplyLimits::default()), Vec::new());
        let read = generation.received.iter().try_for_each(|piece| reader.push(piece.as_bytes(), &mut outputs));
        let _ = read.and_then(|()| reader.end(&mut outputs));
    }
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
