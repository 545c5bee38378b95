mod properties;

use serde_json::{Value, json};

use super::*;
use crate::gbnf::testing::Engine;
use crate::schema::UnknownKeys;

/// A schema with its grammar loaded.
struct Case {
    engine: Engine,
    size: usize,
    loosened: Vec<String>,
}

fn case_with(document: Value, unknown_keys: UnknownKeys) -> Case {
    let compiled = to_gbnf(&Schema::new(document, unknown_keys).unwrap()).unwrap();
    let text = compiled.output.to_string();
    let loosened = compiled.loosenings.into_iter().map(|loosening| loosening.pointer).collect();
    Case { engine: Engine::load(&text), size: text.len(), loosened }
}

fn case(document: Value) -> Case {
    case_with(document, UnknownKeys::Reject)
}

impl Case {
    #[track_caller]
    fn takes(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.engine.accepts(text), "refuses {text}");
        }
        self
    }

    #[track_caller]
    fn refuses(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(!self.engine.accepts(text), "accepts {text}");
        }
        self
    }

    #[track_caller]
    fn loosens(&self, pointers: &[&str]) {
        assert_eq!(self.loosened, pointers);
    }
}

/// An object schema with the integer keys `k0`, `k1` and so on, of which the first `required` must be there.
fn wide(keys: usize, required: usize) -> Value {
    let names = || (0..keys).map(|index| format!("k{index}"));
    let properties: Value = names().map(|name| (name, json!({"type": "integer"}))).collect();
    json!({"type": "object", "properties": properties, "required": names().take(required).collect::<Value>()})
}

fn with_keys(indices: impl IntoIterator<Item = usize>) -> String {
    format!("{{{}}}", indices.into_iter().map(|index| format!("\"k{index}\": 1")).collect::<Vec<_>>().join(", "))
}

fn quoted(text: &str, times: usize) -> String {
    format!("\"{}\"", text.repeat(times))
}

#[test]
fn keys_come_in_any_order_and_once() {
    case(wide(8, 2))
        .takes(&[&with_keys([0, 1]), &with_keys((0..8).rev()), "{\n  \"k1\" : 1 ,\r\n\t\"k0\":2\n}"])
        .refuses(&[&with_keys([0, 2]), &with_keys([0, 1, 0]), &with_keys([0, 1, 7, 7]), &with_keys([0, 1, 8])])
        .loosens(&[]);
}

#[test]
fn many_optional_keys_keep_required_exact_and_cannot_loop() {
    let wide = case(wide(28, 3)).takes(&[&with_keys((0..28).rev()), &with_keys([9, 2, 27, 0, 1])]).refuses(&[
        &with_keys(1..28),
        &with_keys([0, 1, 1]),
        &with_keys((0..3).chain([9; 26])),
    ]);
    wide.loosens(&["/properties"]);
    assert!(wide.size < 3000, "{} bytes", wide.size);
    assert!(wide.engine.peak_stacks(&with_keys(0..28)) < 16);
}

#[test]
fn many_required_keys_are_counted() {
    case(wide(30, 30))
        .takes(&[&with_keys(0..30), &with_keys((0..30).rev())])
        .refuses(&[&with_keys(1..30), &with_keys((0..30).chain([3]))])
        .loosens(&["/required"]);
}

#[test]
fn an_unlisted_key_cannot_pass_for_a_listed_one() {
    case_with(json!({"properties": {"ab": {"type": "integer"}}}), UnknownKeys::Allow)
        .takes(&[r#"{"a": "", "abc": "", "": "", "\u00e9\n": "", "ab": 1}"#])
        .refuses(&[r#"{"ab": ""}"#, r#"{"\u0061b": ""}"#])
        .loosens(&[]);
}

#[test]
fn a_key_of_another_branch_is_not_invented() {
    let branch = |key: &str| json!({"type": "object", "properties": {key: {"type": "integer"}}, "required": [key]});
    case(json!({"anyOf": [branch("a"), branch("b")]}))
        .takes(&[r#"{"a": 1, "b": 2}"#])
        .refuses(&[r#"{"a": 1, "c": 2}"#]);
    case(json!({"oneOf": [branch("a"), branch("b")]})).takes(&[r#"{"b": 2}"#]).refuses(&[r#"{"a": 1, "b": 2}"#]);
}

#[test]
fn a_key_named_only_under_not_is_invented() {
    case(json!({"properties": {"a": {}}, "not": {"required": ["a", "b"]}}))
        .takes(&[r#"{"a": 1}"#])
        .refuses(&[r#"{"b": 1}"#]);
}

#[test]
fn numbers_have_exact_bounds_in_each_usual_spelling() {
    case(json!({"type": "integer", "minimum": -5, "exclusiveMaximum": 1000}))
        .takes(&["-5", "0", "999", "1.0", "1e2"])
        .refuses(&["-6", "1000", "1.5", "1e3", "01"]);
    case(json!({"type": "number", "exclusiveMinimum": 0, "maximum": 0.3}))
        .takes(&["0.3", "0.300", "0.0001", "1e-07", "2.5E-3"])
        .refuses(&["0", "0.0", "-0", "0.30000000000000001", "4e-1"]);
    case(json!({"type": "number", "minimum": 2.5e-9, "maximum": f64::MAX}))
        .takes(&["2.5e-09", "1.7976931348623157e308", "12345.678"])
        .refuses(&["2.4e-9", "1.8e308"]);
    case(json!({"type": "number", "multipleOf": 0.01})).takes(&["19.99", "-0.1"]).refuses(&["19.999"]).loosens(&[]);
    case(json!({"enum": [1, 2.5, 1e-7]})).takes(&["1.0", "2.50", "1e-07", "0.0000001"]).refuses(&["2", "1e-8"]);
}

#[test]
fn no_digit_run_is_endless() {
    for schema in [json!({}), json!({"minimum": 1}), json!({"multipleOf": 3}), json!({"not": {"type": "integer"}})] {
        case(schema).refuses(&[&"3".repeat(80), &format!("3.{}", "0".repeat(80)), &format!("1.{}", "3".repeat(80))]);
    }
}

#[test]
fn lengths_count_code_points() {
    case(json!({"type": "string", "minLength": 2, "maxLength": 2500}))
        .takes(&[r#""🙂\ud83d\ude42""#, &quoted("é", 2500)])
        .refuses(&[r#""\ud83d\ude42""#, r#""\n""#, &quoted("a", 2501)])
        .loosens(&[]);
    case(json!({"pattern": "^[a-z]+$", "maxLength": 3000})).takes(&[&quoted("a", 3000)]).refuses(&[&quoted("a", 3001)]);
}

#[test]
fn patterns_apply_to_the_decoded_text() {
    case(json!({"type": "string", "pattern": r#"^[^a]\s"/$"#}))
        .takes(&[r#""\\\t\"/""#, r#""\u00E9\u000a\"\/""#, r#""\ud83d\ude42 \"/""#])
        .refuses(&[r#""b "/""#, "\"b\t\\\"/\"", r#""\u0061 \"/""#]);
}

#[test]
fn a_set_of_listed_values_has_each_once() {
    case(json!({"type": "array", "items": {"enum": ["a", 1, null]}, "uniqueItems": true, "minItems": 2}))
        .takes(&[r#"[null, "a"]"#, r#"[1, "a", null]"#])
        .refuses(&["[1]", "[1, 1.0]"])
        .loosens(&[]);
}

#[test]
fn loosenings_point_into_the_clients_schema() {
    let schema = json!({
        "properties": {"a/b": {"$ref": "#/definitions/twice"}, "c": {"allOf": [{"multipleOf": 1021}]}, "d": {"$ref": "other.json"}},
        "definitions": {"twice": {"pattern": r"(.)\1", "minLength": 2}},
    });
    case(schema).takes(&[r#"{"a/b": "xy"}"#]).refuses(&[r#"{"a/b": "x"}"#]).loosens(&[
        "/definitions/twice/pattern",
        "/properties/c/allOf/0/multipleOf",
        "/properties/d/$ref",
    ]);
}

#[test]
fn what_is_loosened_is_never_negated() {
    case(json!({"not": {"type": "string", "pattern": r"(.)\1"}})).takes(&[r#""xy""#, "1"]).loosens(&["/not"]);
}

#[test]
fn a_schema_with_no_value_is_an_error_with_its_pointer() {
    let pointer = |inner: Value| {
        let document = json!({"type": "object", "properties": {"x": inner}, "required": ["x"]});
        to_gbnf(&Schema::new(document, UnknownKeys::Reject).unwrap()).unwrap_err().pointer().to_owned()
    };
    assert_eq!(pointer(json!({"type": "integer", "minimum": 0.2, "maximum": 0.8})), "/properties/x");
    assert_eq!(pointer(json!({"type": "string", "pattern": "^a{3}$", "maxLength": 2})), "/properties/x");
    assert_eq!(pointer(json!({"$ref": "#"})), "");
}

#[test]
fn a_branch_that_never_ends_is_dropped() {
    let endless = json!({"type": "array", "items": {"$ref": "#/$defs/endless"}, "minItems": 1});
    let compiled = to_gbnf(
        &Schema::new(json!({"anyOf": [endless, {"type": "null"}], "$defs": {"endless": endless}}), UnknownKeys::Reject)
            .unwrap(),
    );
    assert_eq!(compiled.unwrap().output.to_string(), "root ::= value-1\nvalue-1 ::= \"null\"\n");
}

#[test]
fn a_recursive_union_cannot_stall_the_engine() {
    let branch =
        |op| json!({"type": "object", "properties": {"op": {"const": op}, "of": {"$ref": "#"}}, "required": ["op"]});
    let deep = format!(r#"{}{{"op": 0}}{}"#, r#"{"of": "#.repeat(6), r#", "op": 7}"#.repeat(6));
    let union =
        case(json!({"oneOf": (0..8).map(branch).collect::<Value>()})).takes(&[&deep]).refuses(&[r#"{"op": 8}"#, "{}"]);
    union.loosens(&["/oneOf"]);
    assert!(union.engine.peak_stacks(&deep) < 16);
}

#[test]
fn hostile_schemas_stay_within_budget() {
    let either = |index| json!({"anyOf": [{"required": [format!("a{index}")]}, {"required": [format!("b{index}")]}]});
    let link =
        |index: usize| (index.to_string(), json!({"items": {"$ref": format!("#/$defs/{}", (index + 1) % 3000)}}));
    let patterns: Value = ('a'..='z').map(|c| (c.to_string(), json!({"type": "integer"}))).collect();
    let schemas = [
        (json!({"allOf": (0..40).map(either).collect::<Value>()}), "1"),
        (json!({"$ref": "#/$defs/0", "$defs": (0..3000).map(link).collect::<Value>()}), "[[1]]"),
        (json!({"patternProperties": patterns}), r#"{"abc": 1}"#),
        (json!({"oneOf": [{"items": {"$ref": "#"}}, {"items": {"not": {"$ref": "#"}}, "type": "array"}]}), "1"),
        (json!({"minLength": u64::MAX, "maxItems": u64::MAX, "minProperties": u64::MAX, "multipleOf": 1e-300}), "[1]"),
        (json!({"pattern": "^(a{1000}){1000}$", "contains": {}, "minContains": u64::MAX}), "1"),
        (wide(2000, 2000), &with_keys(0..2000)),
    ];
    for (schema, valid) in schemas {
        assert!(case(schema).takes(&[valid]).size < 2 * MAX_GRAMMAR_BYTES);
    }
}

#[test]
fn the_same_schema_gives_the_same_bytes() {
    let schema = json!({"properties": {"a": {"pattern": r"^\w+@\S+$"}, "b": {"oneOf": [{"minimum": 3}, wide(4, 1)]}}});
    let text = || to_gbnf(&Schema::new(schema.clone(), UnknownKeys::Allow).unwrap()).unwrap().output.to_string();
    assert_eq!(text(), text());
}
