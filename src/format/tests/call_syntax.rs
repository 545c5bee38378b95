//! Each family's grammar takes the form that its template teaches, and its reader reads what that grammar takes.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::chat::Tool;
use crate::compile::{Cache, Constraint, Prepared, SchemaRole, Start, Strictness, Target};
use crate::format::{CallDelta, Callable, ChatTemplate, Envelope, ReplyFormat, ReplySegment};
use crate::json::Node;
use crate::schema::UnknownKeys;

/// What marks each family's template, and its call with the arguments of [`arguments`].
const FAMILIES: [(&str, &str); 8] = [
    (
        "<tool_call> arguments",
        "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"text\": \"a <b> \\\"c\\\"\\n\", \"on\": true, \"box\": {\"tags\": [\"x\", \"y\"]}, \"unit\": \"cm\"}}\n</tool_call>",
    ),
    (
        "<tool_call><function=<parameter=",
        "<tool_call>\n<function=f>\n<parameter=text>\na <b> \"c\"\n\n</parameter>\n<parameter=on>\ntrue\n</parameter>\n<parameter=box>\n{\"tags\": [\"x\", \"y\"]}\n</parameter>\n<parameter=unit>\ncm\n</parameter>\n</function>\n</tool_call>",
    ),
    (
        "<tool_call><arg_key></arg_key>\n<arg_value>",
        "<tool_call>f\n<arg_key>text</arg_key>\n<arg_value>a <b> \"c\"\n</arg_value>\n<arg_key>on</arg_key>\n<arg_value>true</arg_value>\n<arg_key>box</arg_key>\n<arg_value>{\"tags\": [\"x\", \"y\"]}</arg_value>\n<arg_key>unit</arg_key>\n<arg_value>cm</arg_value>\n</tool_call>",
    ),
    (
        "<tool_call><arg_key></arg_key><arg_value>",
        "<tool_call>f<arg_key>text</arg_key><arg_value>a <b> \"c\"\n</arg_value><arg_key>on</arg_key><arg_value>true</arg_value><arg_key>box</arg_key><arg_value>{\"tags\": [\"x\", \"y\"]}</arg_value><arg_key>unit</arg_key><arg_value>cm</arg_value></tool_call>",
    ),
    (
        "<|tool_call>call:",
        "<|tool_call>call:f{text:<|\"|>a <b> \"c\"\n<|\"|>,on:true,box:{tags:[<|\"|>x<|\"|>,<|\"|>y<|\"|>]},unit:<|\"|>cm<|\"|>}<tool_call|>",
    ),
    (
        "[TOOL_CALLS][ARGS]",
        "[TOOL_CALLS]f[ARGS]{\"text\": \"a <b> \\\"c\\\"\\n\", \"on\": true, \"box\": {\"tags\": [\"x\", \"y\"]}, \"unit\": \"cm\"}",
    ),
    (
        "<|start_header_id|>\"parameters\": dictionary",
        "{\"name\": \"f\", \"parameters\": {\"text\": \"a <b> \\\"c\\\"\\n\", \"on\": true, \"box\": {\"tags\": [\"x\", \"y\"]}, \"unit\": \"cm\"}}",
    ),
    (
        "List of tools: [",
        "<|tool_call_start|>[f(text=\"a <b> \\\"c\\\"\\n\", on=True, box={\"tags\": [\"x\", \"y\"]}, unit=\"cm\")]<|tool_call_end|>",
    ),
];

fn arguments() -> Value {
    json!({"text": "a <b> \"c\"\n", "on": true, "box": {"tags": ["x", "y"]}, "unit": "cm"})
}

fn compile(schema: &Value) -> Arc<Prepared> {
    Cache::new(1 << 20)
        .compile(&schema.to_string(), SchemaRole::Arguments, Target::LlamaCpp, UnknownKeys::Reject)
        .unwrap()
}

fn tool() -> Arc<Prepared> {
    let tags = json!({"type": "array", "items": {"enum": ["x", "y"]}, "uniqueItems": true});
    compile(&json!({"required": ["text", "unit"], "properties": {
        "text": {"type": "string"},
        "on": {"type": "boolean"},
        "box": {"type": "object", "properties": {"tags": tags}},
        "unit": {"type": "string", "pattern": "^[a-z]m$"},
        "any": {},
    }}))
}

fn format(template: &str) -> ReplyFormat {
    ReplyFormat::Envelope(Envelope::new(Target::LlamaCpp, ChatTemplate::read(template), false))
}

fn accepts(format: ReplyFormat, schema: &Prepared, strictness: Strictness, text: &str) -> bool {
    let constraint = format.constraint(Target::LlamaCpp, &Callable::only("f", schema, strictness));
    matches!(constraint, Some(Constraint::Grammar(grammar)) if grammar.accepts(text))
}

#[test]
fn each_family_is_held_to_its_own_form_and_to_the_schema() {
    let tool = tool();
    for (template, call) in FAMILIES {
        let by_strictness = |text: &str| {
            [Strictness::Shape, Strictness::Keys, Strictness::Full].map(|it| accepts(format(template), &tool, it, text))
        };
        assert_eq!(by_strictness(call), [true; 3], "{call}");
        for (from, to, expected) in [
            ("cm", "inch", [true, true, false]),
            ("y", "x", [true, true, false]),
            ("on", "dry_run", [true, false, false]),
            ("box", "any", [true; 3]),
            ("rue", "ru", [false; 3]),
        ] {
            let changed = replace_argument(call, from, to);
            assert_eq!(by_strictness(&changed), expected, "{changed}");
        }
    }
}

/// Replaces the first `from` after the first argument.
fn replace_argument(call: &str, from: &str, to: &str) -> String {
    let (start, rest) = call.split_at(call.find("<b>").unwrap());
    let at = rest.match_indices(from).find(|(at, _)| from != "y" || !rest[..*at].ends_with("ke")).unwrap().0;
    [start, &rest[..at], to, &rest[at + from.len()..]].concat()
}

#[test]
fn each_familys_reader_reads_its_form() {
    let tools = Arc::new([Tool::new("f", tool().schema.clone())].into_iter().collect());
    for (template, call) in FAMILIES {
        let mut reader = format(template).reader(Arc::clone(&tools), 1 << 20);
        let pieces = [reader.push(call), reader.finish(false)].concat();
        let Some(ReplySegment::Leak(read) | ReplySegment::Call(CallDelta::End(read))) = pieces.last() else {
            panic!("{pieces:?}")
        };
        assert_eq!(
            (read.name.as_str(), serde_json::from_str(&read.arguments).ok()),
            ("f", Some(arguments())),
            "{call}"
        );
    }
}

#[test]
fn a_prefill_and_the_grammar_of_its_rest_make_up_a_call() {
    let Node::Object(members) = Node::from(&arguments()) else { panic!() };
    let rest = compile(&json!({"required": ["unit"], "properties": {"unit": {"enum": ["cm"]}}}));
    for (template, call) in FAMILIES {
        let call_syntax = ChatTemplate::read(template).call_syntax.unwrap();
        let start = call_syntax.write_start("f", &members[..3]).unwrap();
        let after = call.strip_prefix(&start).unwrap_or_else(|| panic!("{start}"));
        let continued = ReplyFormat::Continued(call_syntax, Start::AfterMember);
        assert!(accepts(continued, &rest, Strictness::Full, after), "{after}");
        assert!(!accepts(continued, &rest, Strictness::Full, &after.replace("cm", "mm")), "{after}");
    }
}

#[test]
fn the_tag_alone_does_not_make_a_template_hermes() {
    for template in ["<tool_call><invoke name= arguments", "<tool_call></tool_call> arguments <tool_calls>["] {
        assert!(
            ChatTemplate::read(template).call_syntax.is_none() && ChatTemplate::read(template).is_foreign,
            "{template}"
        );
    }
}

#[test]
fn a_raw_string_may_hold_markup_and_cannot_swallow_the_next_argument() {
    let schema =
        compile(&json!({"properties": {"text": {"type": "string", "maxLength": 99}, "mode": {"enum": ["a"]}}}));
    let accepts = |text: &str, mode: &str| {
        let arguments = format!("<parameter=text>\n{text}\n</parameter>\n<parameter=mode>\n{mode}\n</parameter>\n");
        let call = format!("<tool_call>\n<function=f>\n{arguments}</function>\n</tool_call>");
        accepts(format(FAMILIES[1].0), &schema, Strictness::Full, &call)
    };
    assert!(accepts("<parameter key=\"k\">1</parameter>\n</p>\n\n", "a") && accepts("", "a"));
    assert!(!accepts("x", "z"));
}

#[test]
fn a_free_key_needs_no_bending() {
    let schema = compile(&json!({"properties": {"filter": {"type": "object"}}}));
    for key in ["$gt", "a.txt", "/api", "größe", "<|\"|>first name<|\"|>"] {
        let call = format!("<|tool_call>call:f{{filter:{{{key}:30}}}}<tool_call|>");
        assert!(accepts(format(FAMILIES[4].0), &schema, Strictness::Full, &call), "{key}");
    }
}
