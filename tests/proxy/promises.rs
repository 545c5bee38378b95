//! Whole turns with random schemas, replies, cuts and chunkings, on each protocol and server.
//!
//! Nothing invalid is delivered, no value of the user's is bent, a good reply is left alone, and each change is reported.
//! `TURN_SEEDS=N` runs more than the usual few hundred.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::rig::{Answer, Api, Ask, Backend, Reply, Say, scripted, tool};

const KEYS: [&str; 6] = ["amount", "max_depth", "label", "colour", "tags", "options"];
const TEXTS: [&str; 6] = ["plain", "two\nlines", "\"quoted\" \\", "naïve ☃ 😀", "a\u{2028}b", "}]"];
const LIMIT: u64 = 1000;
/// What the user asks for, in a turn with a conflict.
const TOO_MUCH: u64 = 7351;

/// No name may weaken a promise, be it that of a lookup, of a coding agent's tool, or in another language.
const NAMES: [&str; 8] = [
    "send",
    "send_file_status",
    "get_quote",
    "create_terminal_payment",
    "bash",
    "delete_all",
    "zahlung",
    "mcp__a__list",
];
const REQUESTS: [&str; 6] =
    ["Send an amount of #.", "Überweise # Euro.", "Envoie # €", "Переведи # рублей", "给他转#元", "# lira gönder"];

/// A schema, and a value that fits it.
fn typed(rng: &mut Rng, depth: usize) -> (Value, Value) {
    match rng.usize(..if depth == 0 { 4 } else { 6 }) {
        0 => (json!({"type": "integer", "maximum": LIMIT}), rng.u64(..LIMIT).into()),
        1 => (json!({"type": "string"}), rng.choice(TEXTS).unwrap().into()),
        2 => (json!({"type": "boolean"}), rng.bool().into()),
        3 => (json!({"enum": ["dark_red", "green"]}), rng.choice(["dark_red", "green"]).unwrap().into()),
        4 => {
            let (items, item) = typed(rng, depth - 1);
            (json!({"type": "array", "items": items}), vec![item; rng.usize(1..3)].into())
        }
        _ => object(rng, depth - 1),
    }
}

fn object(rng: &mut Rng, depth: usize) -> (Value, Value) {
    let (mut properties, mut value) = (Map::new(), Map::new());
    let count = rng.usize(1..4);
    for key in rng.choose_multiple(KEYS[1..].iter(), count) {
        let (schema, member) = typed(rng, depth);
        properties.insert((*key).to_owned(), schema);
        value.insert((*key).to_owned(), member);
    }
    let required: Vec<_> = value.keys().cloned().collect();
    (json!({"type": "object", "properties": properties, "required": required}), value.into())
}

/// The same meaning, in a form that a small model might write.
fn sloppy(value: &Value, rng: &mut Rng) -> Value {
    match value {
        Value::Number(_) | Value::Bool(_) if rng.bool() => value.to_string().into(),
        Value::Array(items) => items.iter().map(|item| sloppy(item, rng)).collect(),
        Value::Object(members) => {
            let mut member = |(key, value): (&String, _)| {
                (if rng.bool() { key.replace("_d", "D") } else { key.clone() }, sloppy(value, rng))
            };
            members.iter().map(&mut member).collect()
        }
        _ => value.clone(),
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Draft {
    Good,
    Sloppy,
    InventedKey,
    CutOff,
    Conflict,
}

struct Turn {
    ask: Ask,
    api: Api,
    kind: Draft,
    draft: Say,
    /// The only arguments that may be delivered.
    meant: Value,
    replies: Vec<Reply>,
}

fn turn(rng: &mut Rng, backend: Backend) -> Turn {
    let kind = rng.choice([Draft::Good, Draft::Sloppy, Draft::InventedKey, Draft::CutOff, Draft::Conflict]).unwrap();
    let (mut schema, mut meant) = object(rng, 2);
    schema["properties"]["amount"] = json!({"type": "integer", "maximum": LIMIT});
    meant["amount"] = if kind == Draft::Conflict { TOO_MUCH } else { rng.u64(..LIMIT) }.into();
    if rng.bool() {
        schema["required"].as_array_mut().unwrap().push("amount".into());
    }
    let (name, request) = (rng.choice(NAMES).unwrap(), rng.choice(REQUESTS).unwrap());
    let ask = Ask::new(&format!("{} {meant}", request.replace('#', &meant["amount"].to_string())))
        .tool(tool(name, "", &schema));

    let (mut written, mut retried) = (meant.clone(), meant.clone());
    match kind {
        Draft::Sloppy => written = sloppy(&meant, rng),
        Draft::InventedKey => written["zebra"] = 1.into(),
        Draft::Conflict => retried["amount"] = rng.choice([LIMIT, TOO_MUCH / 10]).unwrap().into(),
        Draft::Good | Draft::CutOff => {}
    }
    if kind == Draft::InventedKey && rng.bool() {
        retried = written.clone();
    }
    let mut arguments = if rng.bool() { written.to_string() } else { format!("{written:#}").replace('\n', " ") };
    // Ollama hands over only whole calls.
    if kind == Draft::CutOff && backend != Backend::Ollama {
        arguments.truncate(arguments.floor_char_boundary(rng.usize(..=arguments.len())));
    }
    let text = rng.choice(["", "One moment.", "Voilà ☃."]).unwrap();
    let draft = Say { cut_off: kind == Draft::CutOff, ..Say::text(text).and_call(name, &arguments) };
    let replies = vec![Reply::Say(draft.clone()), Reply::envelope(&[(name, &retried.to_string())])];
    let api = rng.choice(Api::ALL).unwrap();
    Turn { ask: ask.via(api, rng.bool()), api, kind, draft, meant, replies }
}

fn assert_promises(Turn { api, kind, draft, meant, .. }: &Turn, answer: &Answer, generations: usize) {
    let is_delivered = !answer.calls.is_empty();
    if is_delivered {
        assert_eq!(answer.called(), json!([[draft.calls[0].0, meant]]));
    }
    let is_as_written = is_delivered && serde_json::from_str::<Value>(&draft.calls[0].1).is_ok_and(|it| it == *meant);
    assert_eq!(
        is_as_written,
        answer.edits().is_empty() && answer.error.is_none(),
        "a change is reported, and no other"
    );
    match kind {
        Draft::Good => {
            assert_eq!((is_delivered, &answer.text, generations), (true, &draft.text, 1));
            // The other protocols carry arguments as an object, and not as text.
            assert!(answer.calls == draft.calls || matches!(api, Api::Ollama | Api::Anthropic));
        }
        Draft::Sloppy => assert!(is_delivered && generations == 1),
        Draft::InventedKey => assert!(generations > 1),
        Draft::CutOff => assert_eq!((is_delivered, &*answer.finish), (false, "length")),
        Draft::Conflict => {
            let told = answer.error.as_ref().unwrap_or(&answer.text);
            assert!(!is_delivered && told.contains(&TOO_MUCH.to_string()));
        }
    }
}

#[test]
fn every_turn_keeps_the_promises() {
    let seeds = std::env::var("TURN_SEEDS").map_or(100, |count| count.parse().unwrap());
    for backend in Backend::ALL {
        let (proxy, upstream) = scripted(backend, &[], []);
        for seed in 0..seeds {
            let mut rng = Rng::with_seed(seed);
            let turn = turn(&mut rng, backend);
            upstream.script(turn.replies.clone());
            upstream.split_into(rng.choice([1, 2, 7, 64, usize::MAX]).unwrap());
            let before = upstream.generations().len();
            let answer = turn.ask.send(&proxy);
            println!("{backend:?}, seed {seed}: {:?} {:?}", turn.kind, turn.draft);
            assert_promises(&turn, &answer, upstream.generations().len() - before);
        }
    }
}
