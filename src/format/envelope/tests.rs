use std::sync::Arc;

use super::*;
use crate::chat::{Call, Tool};
use crate::compile::{Cache, Prepared, SchemaRole, Strictness};
use crate::format::{CallDelta, ReplyFormat, ReplyReader, ReplySegment};
use crate::schema::UnknownKeys;

const ADD: &str = r#"{"properties": {"a": {"type": "integer"}}, "required": ["a"]}"#;
const CALL: &str = r#"{"name": "add", "arguments": {"a": 1}}"#;

fn add(target: Target) -> Arc<Prepared> {
    Cache::new(1 << 20).compile(ADD, SchemaRole::Arguments, target, UnknownKeys::Reject).unwrap()
}

fn accepts(target: Target, envelope: Envelope, text: &str) -> bool {
    match envelope.constraint(target, &Callable::only("add", &add(target), Strictness::Full)) {
        Constraint::Grammar(grammar) => grammar.accepts(text),
        Constraint::Schema(schema) => jsonschema::is_valid(&schema, &serde_json::from_str(text).unwrap()),
    }
}

/// The words and the calls in `reply`, which must be the same for every size of piece.
fn read(reply: &str, cut_off: bool) -> (String, Vec<Call>) {
    let schema = add(Target::Generic).schema.clone();
    let tools = Arc::new([Tool::new("add", schema)].into_iter().collect());
    let characters: Vec<char> = reply.chars().collect();
    let mut results: Vec<_> = [1, 3, 1000]
        .into_iter()
        .map(|size| {
            let mut reader = EnvelopeReader::new(Arc::clone(&tools), None, 1 << 20);
            let mut pieces: Vec<_> =
                characters.chunks(size).flat_map(|chunk| reader.push(&String::from_iter(chunk))).collect();
            pieces.extend(reader.finish(cut_off));
            let (mut words, mut calls) = (String::new(), Vec::new());
            for piece in pieces {
                match piece {
                    ReplySegment::Text(text) => words.push_str(&text),
                    ReplySegment::Call(CallDelta::End(call)) | ReplySegment::Leak(call) => calls.push(call),
                    _ => {}
                }
            }
            (words, calls)
        })
        .collect();
    results.dedup();
    assert_eq!(results.len(), 1, "{results:?}");
    results.remove(0)
}

#[test]
fn grammar_and_schema_allow_the_same_replies() {
    for target in [Target::LlamaCpp, Target::Ollama, Target::Generic] {
        let calls = Envelope::new(target, ChatTemplate::default(), false);
        let two = format!(r#"{{"tool_calls": [{CALL}, {CALL}]}}"#);
        assert!(accepts(target, calls, &two));
        assert!(!accepts(target, calls.at_most(1), &two));
        assert!(!accepts(target, calls, &two.replace("\"a\"", "\"value1\"")));
        assert!(!accepts(target, calls, &two.replace("add", "sum")));
        assert!(!accepts(target, calls, r#"{"tool_calls": []}"#));
        assert!(!accepts(target, calls, r#"{"answer": "no"}"#));
        assert!(accepts(target, calls.allow_text(true), r#"{"answer": "no"}"#));
        assert!(!accepts(target, calls, CALL));
        assert!(accepts(target, Envelope::new(target, ChatTemplate::default(), true), CALL));
    }
}

#[test]
fn a_known_template_gets_its_own_syntax_and_may_close_its_thought() {
    let qwen = Envelope::new(Target::LlamaCpp, ChatTemplate::read("<think></think><tool_call> arguments"), false);
    for thought in ["", "<think>\n\n</think>\n\n", "</think>"] {
        assert!(accepts(Target::LlamaCpp, qwen, &format!("{thought}<tool_call>\n{CALL}\n</tool_call>")));
    }
    assert!(!accepts(Target::LlamaCpp, qwen, &format!("<think>hm</think><tool_call>\n{CALL}\n</tool_call>")));

    let harmony = Envelope::new(Target::LlamaCpp, ChatTemplate::read("<|channel|>analysis"), false);
    assert!(accepts(Target::LlamaCpp, harmony, &format!(r#"<|channel|>final<|message|>{{"tool_calls": [{CALL}]}}"#)));
    assert!(!accepts(Target::LlamaCpp, harmony, &format!(r#"{{"tool_calls": [{CALL}]}}"#)));
}

#[test]
fn every_form_of_call_is_read_with_its_bytes() {
    let replies = [
        CALL.to_owned(),
        format!("[{CALL}]"),
        format!(r#" {{ "tool_calls": [{CALL}] }} "#),
        format!("<think>\n\n</think>\n\n<tool_call>\n{CALL}\n</tool_call>"),
    ];
    for reply in replies {
        assert_eq!(read(&reply, false), (String::new(), vec![Call::new("add", r#"{"a": 1}"#)]), "{reply}");
    }
}

#[test]
fn an_answer_is_decoded() {
    let reply = r#"{ "answer" : "say \"h\u00e9\"\n\ud83d\ude42 \d \ud83d"} "#;
    assert_eq!(read(reply, false), ("say \"hé\"\n🙂 \\d \\ud83d".to_owned(), vec![]));
    assert_eq!(read(r#"{"answer": "cut of"#, true), ("cut of".to_owned(), vec![]));
}

#[test]
fn words_with_no_envelope_stay_words() {
    for reply in ["It is 42.", r#"{"answers": 42}"#, "[1] is the source"] {
        assert_eq!(read(reply, false), (reply.to_owned(), vec![]));
    }
}

#[test]
fn a_broken_envelope_is_a_faulty_call_and_a_cut_one_is_nothing() {
    let broken = r#"{"tool_calls": [{"name": "add", "arguments": {"a": "#;
    let (words, calls) = read(broken, false);
    assert_eq!((words.as_str(), calls.len()), ("", 1));
    assert_eq!(read(broken, true), (String::new(), vec![]));
}

#[test]
fn the_caps_do_not_depend_on_the_size_of_a_piece() {
    let late = format!(r#"{}{{"answer": "a"}}"#, " ".repeat(300));
    assert_eq!(read(&late, false), (late, vec![]));

    let mut reader = EnvelopeReader::new(Arc::default(), None, CALL.len() - 1);
    let deltas = [CallDelta::Start("add".into()), CallDelta::Arguments(r#"{"a": 1}"#.into())];
    assert_eq!(reader.push(CALL), deltas.map(ReplySegment::Call));
    assert_eq!(reader.finish(false), [ReplySegment::Overflow]);
}

#[test]
fn words_after_a_bare_quote_outlast_the_cap() {
    let reply = r#"{"answer": "He said "no more" and left"#;
    for piece_bytes in [1, 3, 100] {
        let mut reader = EnvelopeReader::new(Arc::default(), None, 4);
        let parts = reply.as_bytes().chunks(piece_bytes).map(|part| str::from_utf8(part).unwrap());
        let mut pieces: Vec<_> = parts.flat_map(|part| reader.push(part)).collect();
        pieces.extend(reader.finish(false));
        let words = pieces.into_iter().map(|piece| if let ReplySegment::Text(text) = piece { text } else { panic!() });
        assert_eq!(words.collect::<String>(), r#"He said "no more" and left"#);
    }
}

#[test]
fn an_envelope_that_no_constraint_shaped_loses_nothing() {
    let both = format!(r#"{{"answer": "Adding.", "tool_calls": [{CALL}]}}"#);
    assert_eq!(read(&both, false), ("Adding.".to_owned(), vec![Call::new("add", r#"{"a": 1}"#)]));
    for (reply, words) in [
        (r#"{"tool_calls": [], "answer": "Paris."}"#, "Paris."),
        (r#"{"answer": "Run "make" now."}"#, r#"Run "make" now."#),
        (r#"{"answer": 42}"#, "42"),
        ("```json\n{\"answer\": \"Paris.\"}\n```", "Paris."),
    ] {
        assert_eq!(read(reply, false), (words.to_owned(), vec![]), "{reply}");
    }
}

#[test]
fn a_drafts_grammar_leaves_words_free_and_holds_every_tagged_call() {
    let hermes = ChatTemplate::read("<tool_call> arguments");
    let tagged = ReplyFormat::Tagged(hermes.tags().unwrap());
    let within = |target| tagged.constraint(target, &Callable::only("add", &add(target), Strictness::Full));
    assert!(ChatTemplate::default().tags().is_none() && within(Target::Ollama).is_none());

    let Some(Constraint::Grammar(grammar)) = within(Target::LlamaCpp) else { panic!("no grammar") };
    for words in ["", "1 < 2 <<b> é 字\n", "<tool", "<tool_call> is a tag", "<tool_calls>\n", "<tool_<"] {
        let with_calls =
            |call: &str| format!("{words}<tool_call>\n{call}\n</tool_call>\n<tool_call>{CALL}</tool_call>{words}");
        assert!(grammar.accepts(words) && grammar.accepts(&with_calls(CALL)), "{words}");
        for bad in [CALL.replace("\"a\"", "\"value1\""), CALL.replace("add", "sum"), "Sorry.".to_owned()] {
            assert!(!grammar.accepts(&with_calls(&bad)), "{words} {bad}");
        }
    }
}

#[test]
fn a_member_beside_the_arguments_is_not_dropped() {
    for reply in [
        r#"{"name": "add", "arguments": {"a": 1}, "dry_run": true}"#,
        r#"{"tool_calls": [{"name": "add", "arguments": {"a": 1}, "dry_run": true}]}"#,
        r#"{"tool_calls": [{"name": "add", "arguments": {"a": 1}}], "dry_run": true}"#,
        r#"{"name": "add", "arguments": {"a": 1}}, "dry_run": true}"#,
    ] {
        let (_, calls) = read(reply, false);
        assert!(calls.len() == 1 && calls[0].arguments.contains("dry_run"), "{reply}: {calls:?}");
    }
}
