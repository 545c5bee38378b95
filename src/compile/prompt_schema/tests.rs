use serde_json::{Value, json};

use super::prompt_schema;
use crate::compile::Target::{self, Generic, LlamaCpp, Ollama};
use crate::schema::{Schema, UnknownKeys};

fn for_prompt(schema: &Value, target: Target) -> Value {
    prompt_schema(&Schema::new(schema.clone(), UnknownKeys::Reject).unwrap(), target)
}

/// Checks what becomes of each schema as the tool's one argument.
fn check(target: Target, cases: &[(Value, Value)]) {
    for (schema, expected) in cases {
        let copy = for_prompt(&json!({"type": "object", "properties": {"x": schema}}), target);
        assert_eq!(copy["properties"]["x"], *expected, "{schema}");
    }
}

#[test]
fn a_safe_schema_keeps_its_bytes() {
    let plain = json!({
        "required": ["path"],
        "properties": {
            "path": {"description": "Where to look", "title": "Path", "type": "string", "x-ui": {"order": 1}},
            "mode": {"anyOf": [{"enum": ["r", "w"]}, {"type": "null"}], "default": null},
            "rows": {"type": "array", "items": {"type": "integer", "minimum": 1}},
        },
        "additionalProperties": false,
        "type": "object",
    });
    for target in [LlamaCpp, Ollama, Generic] {
        assert_eq!(for_prompt(&plain, target).to_string(), plain.to_string());
    }
    let limited = json!({"type": "object", "properties": {
        "id": {"type": "string", "pattern": "^[a-z0-9_-]{1,64}$", "maxLength": 1999, "default": "a"},
        "ratio": {"type": "number", "minimum": 0.5, "multipleOf": 0.1},
        "map": {"type": "object", "additionalProperties": {"type": "string"}},
        "pair": {"type": "array", "prefixItems": [{"type": "null"}], "minItems": 1, "maxItems": 1},
    }});
    for target in [LlamaCpp, Generic] {
        assert_eq!(for_prompt(&limited, target).to_string(), limited.to_string());
    }
}

#[test]
fn references_are_inlined_and_definitions_dropped() {
    let schema = json!({
        "properties": {
            "a": {"$ref": "#/definitions/Id", "description": "First"},
            "b": {"allOf": [{"$ref": "#/definitions/Id"}], "description": "Second"},
        },
        "definitions": {"Id": {"type": "string", "description": "An id"}, "Unused": {"type": "null"}},
    });
    let id = |description| json!({"type": "string", "description": description});
    assert_eq!(for_prompt(&schema, Generic), json!({"properties": {"a": id("First"), "b": id("Second")}}));
}

#[test]
fn recursion_becomes_a_note() {
    let node = json!({"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}});
    let schema = json!({"properties": {"head": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}});
    assert_eq!(
        for_prompt(&schema, LlamaCpp)["properties"]["head"]["properties"]["next"],
        json!({"type": "object", "additionalProperties": true, "description": "Same shape as `head`."})
    );
}

#[test]
fn definitions_that_double_at_each_level_are_shown_once() {
    let level = |n: usize| {
        let next = json!({"$ref": format!("#/$defs/d{}", n + 1)});
        (format!("d{n}"), json!({"type": "object", "properties": {"left": next, "right": next}}))
    };
    let defs: Value = (0..40).map(level).chain([("d40".to_owned(), json!({"type": "null"}))]).collect();
    let copy = for_prompt(&json!({"$ref": "#/$defs/d0", "$defs": defs}), LlamaCpp);
    assert_eq!(copy["properties"]["right"]["description"], "Same shape as `left`.");
    assert!(copy.to_string().len() < 8000);
}

#[test]
fn a_cut_reference_never_tightens_a_negation() {
    let schema = json!({"properties": {"x": {"not": {"$ref": "#"}, "oneOf": [{"$ref": "#"}, {"type": "null"}]}}});
    let copy = for_prompt(&schema, Generic);
    assert_eq!(copy["properties"]["x"].as_object().unwrap().keys().collect::<Vec<_>>(), ["anyOf"]);
}

#[test]
fn llama_gets_nothing_that_fails_the_request_or_its_grammar() {
    let any = json!({"description": "Any JSON value."});
    check(
        LlamaCpp,
        &[
            (json!(true), any.clone()),
            (json!({"$ref": "#/nowhere"}), json!({"additionalProperties": true})),
            (json!({"type": "float"}), json!({"type": "number"})),
            (json!({"pattern": r"^\d+$"}), json!({"pattern": "^[0-9]+$"})),
            (json!({"pattern": "^a.*", "description": "Name"}), json!({"description": "Name. Must match /^a.*/."})),
            (
                json!({"type": "string", "maxLength": 70000}),
                json!({"type": "string", "description": "At most 70000 characters."}),
            ),
            (
                json!({"type": "string", "minLength": 5, "maxLength": 2}),
                json!({"type": "string", "description": "At least 5 characters. At most 2 characters."}),
            ),
            (json!({"type": "integer", "maximum": u64::MAX}), json!({"type": "integer"})),
            (json!({"default": {"$ref": "x"}}), json!({"description": r#"Default: {"$ref":"x"}."#})),
            (
                json!({"properties": {"é": true}, "additionalProperties": true}),
                json!({"properties": {"é": any}, "additionalProperties": true, "anyOf": [{"type": "object"}]}),
            ),
        ],
    );
}

#[test]
fn llama_gets_nothing_that_only_its_newer_converter_refuses() {
    let long = "k".repeat(129);
    check(
        LlamaCpp,
        &[
            (json!({"type": "string", "allOf": [{"enum": ["a"]}, {"enum": ["b"]}]}), json!({"type": "string"})),
            (
                json!({"properties": {&long: {"type": "null"}}, "additionalProperties": true}),
                json!({"properties": {&long: {"type": "null"}}, "additionalProperties": true, "anyOf": [{"type": "object"}]}),
            ),
        ],
    );
}

#[test]
fn the_root_stays_a_plain_object_so_that_xml_calls_keep_their_parameters() {
    let text = json!({"type": "string"});
    for key in ["größe", "a]", "*", "", &"k".repeat(129)] {
        let listed = json!({"type": "object", "properties": {key: text, "city": text}});
        for unknown_keys in [UnknownKeys::Allow, UnknownKeys::Reject] {
            assert_eq!(prompt_schema(&Schema::new(listed.clone(), unknown_keys).unwrap(), LlamaCpp), listed, "{key}");
        }
        let (mut open, mut expected) = (listed.clone(), listed);
        open["additionalProperties"] = text.clone();
        expected["description"] = r#"Other keys take {"type":"string"}."#.into();
        assert_eq!(for_prompt(&open, LlamaCpp), expected, "{key}");
    }
    let city = json!({"city": text});
    for (schema, expected) in [
        (json!({"type": ["object", "null"], "properties": city}), json!({"type": "object", "properties": city})),
        (
            json!({"properties": city, "enum": [{"city": "Oslo"}]}),
            json!({"properties": city, "description": r#"One of [{"city":"Oslo"}]."#}),
        ),
        (
            json!({"properties": {"$ref": text, "city": text}}),
            json!({"properties": city, "additionalProperties": true, "description": r#"Also takes the key "$ref"."#}),
        ),
    ] {
        assert_eq!(for_prompt(&schema, LlamaCpp), expected, "{schema}");
    }
}

#[test]
fn llama_forbids_no_valid_arguments() {
    let (any, text, flag) =
        (json!({"description": "Any JSON value."}), json!({"type": "string"}), json!({"type": "boolean"}));
    check(
        LlamaCpp,
        &[
            (json!({"type": "array", "items": {}}), json!({"type": "array", "items": any})),
            (json!({"type": "string", "nullable": true}), json!({"type": ["string", "null"]})),
            (json!({"properties": {}}), json!({"properties": {}, "additionalProperties": true})),
            (json!({"additionalProperties": {}}), json!({"additionalProperties": true})),
            (
                json!({"allOf": [{"type": "number", "minimum": 1}, {"type": "integer", "minimum": 3}]}),
                json!({"type": "integer", "minimum": 3}),
            ),
            (
                json!({"allOf": [{"properties": {"a": text}}, {"properties": {"b": flag}, "required": ["b"]}]}),
                json!({"properties": {"a": text, "b": flag}, "required": ["b"]}),
            ),
            (
                json!({"properties": {"a": text}, "required": ["b"]}),
                json!({"properties": {"a": text, "b": any}, "required": ["b"]}),
            ),
            (
                json!({"properties": {"a": text}, "patternProperties": {"^x": flag}}),
                json!({"properties": {"a": text}, "patternProperties": {"^x": flag}, "additionalProperties": flag}),
            ),
            (
                json!({"items": [text, flag], "additionalItems": false}),
                json!({"prefixItems": [text, flag], "maxItems": 2, "items": {"anyOf": [text, flag]}}),
            ),
            (
                json!({"properties": {"a": text, "b": text}, "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}),
                json!({"properties": {"a": text, "b": text}, "description": "Give one of: {a} or {b}."}),
            ),
        ],
    );
    let open = Schema::new(json!({"properties": {"a": text}}), UnknownKeys::Allow).unwrap();
    assert_eq!(prompt_schema(&open, LlamaCpp)["additionalProperties"], true);
}

#[test]
fn keys_named_under_a_condition_are_listed() {
    let schema = json!({"properties": {"a": {"type": "null"}}, "if": {"required": ["a"]}, "then": {"required": ["b"]}});
    for target in [LlamaCpp, Ollama] {
        assert!(for_prompt(&schema, target)["properties"]["b"].is_object());
    }
}

#[test]
fn ollama_is_told_in_words_what_it_would_drop() {
    check(
        Ollama,
        &[
            (json!(true), json!({})),
            (json!({"const": "a", "title": "Alpha"}), json!({"enum": ["a"], "title": "Alpha", "description": "Alpha"})),
            (json!({"oneOf": [{"type": "null"}], "Required": true}), json!({"anyOf": [{"type": "null"}]})),
            (
                json!({"description": "Page.", "minimum": 1, "maximum": 9_007_199_254_740_991_u64, "default": 1}),
                json!({"description": "Page. At least 1. Default: 1.", "minimum": 1, "maximum": 9_007_199_254_740_991_u64, "default": 1}),
            ),
            (
                json!({"description": "Defaults to 2", "default": 2}),
                json!({"description": "Defaults to 2", "default": 2}),
            ),
            (
                json!({"additionalProperties": {"type": "integer"}}),
                json!({"additionalProperties": {"type": "integer"}, "description": r#"Other keys take {"type":"integer"}."#}),
            ),
        ],
    );
}

#[test]
fn a_root_union_becomes_one_object() {
    let branch = |kind: &str, key: &str| json!({"type": "object", "properties": {"kind": {"const": kind}, key: {"type": "string"}}, "required": ["kind", key]});
    let schema = json!({"oneOf": [branch("file", "path"), branch("web", "url")]});
    let note = r#"Give exactly one of: {kind = "file", path} or {kind = "web", url}."#;
    let mut expected = json!({
        "type": "object",
        "properties": {"kind": {"type": "string", "enum": ["file", "web"]}, "path": {"type": "string"}, "url": {"type": "string"}},
        "required": ["kind"],
    });
    let mut for_llama = expected.clone();
    for_llama["description"] = note.into();
    assert_eq!(for_prompt(&schema, LlamaCpp), for_llama);
    expected["properties"]["kind"]["description"] = format!("For the arguments as a whole: {note}").into();
    assert_eq!(for_prompt(&schema, Ollama), expected);
    assert_eq!(for_prompt(&schema, Generic), schema);
}

#[test]
fn nested_tuples_and_long_conjunctions_stay_in_proportion() {
    let nested = (0..30).fold(json!({"type": "null"}), |item, _| json!({"prefixItems": [item], "items": false}));
    assert!(for_prompt(&nested, LlamaCpp).to_string().len() < 4 * nested.to_string().len());

    let member = |n| json!({"properties": {format!("k{n}"): {"type": "null"}}, "required": [format!("k{n}")]});
    let copy = for_prompt(&json!({"allOf": (0..1000).map(member).collect::<Value>()}), LlamaCpp);
    assert_eq!(copy["properties"].as_object().unwrap().len(), 1000);
}
