mod keys;
mod names;
mod properties;
mod recorded;
mod syntax;
mod values;

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::schema::UnknownKeys;

pub(crate) fn toolset<'a>(tools: impl IntoIterator<Item = (&'a str, Value)>) -> Toolset {
    let schema = |document| Arc::new(Schema::new(document, UnknownKeys::Reject).unwrap());
    tools.into_iter().map(|(name, document)| Tool::new(name, schema(document))).collect()
}

/// The schema of `path limit?:integer tags?:[string]`: keys are required strings unless they say otherwise.
pub(crate) fn parameters(signature: &str) -> Value {
    let mut schema = json!({"type": "object", "properties": {}, "required": []});
    for parameter in signature.split_whitespace() {
        let (key, kind) = parameter.split_once(':').unwrap_or((parameter, "string"));
        schema["properties"][key.trim_end_matches('?')] = match kind.strip_prefix('[') {
            Some(item) => json!({"type": "array", "items": {"type": item.trim_end_matches(']')}}),
            None => json!({"type": kind.split('|').collect::<Vec<_>>()}),
        };
        if !key.ends_with('?') {
            schema["required"].as_array_mut().unwrap().push(key.into());
        }
    }
    schema
}

/// One tool, and what becomes of calls to it.
struct Offer {
    name: &'static str,
    tools: Toolset,
}

fn tool(name: &'static str, signature: &str) -> Offer {
    tool_with(name, parameters(signature))
}

fn tool_with(name: &'static str, schema: Value) -> Offer {
    Offer { name, tools: toolset([(name, schema)]) }
}

impl Offer {
    fn review(&self, arguments: &str) -> CallVerdict {
        review(&Call::new(self.name, arguments), &self.tools, Mode::Repair)
    }

    /// `wanted` has the arguments of each call, with a space between two.
    #[track_caller]
    fn repairs(&self, arguments: &str, wanted: &str) -> &Self {
        let CallVerdict::Repaired { calls, edits } = self.review(arguments) else {
            panic!("{arguments} gave {:?}", self.review(arguments));
        };
        assert_eq!(calls.into_iter().map(|call| call.arguments).collect::<Vec<_>>().join(" "), wanted);
        assert!(!edits.is_empty());
        self
    }

    #[track_caller]
    fn refuses(&self, arguments: &str) -> &Self {
        self.fault(arguments);
        self
    }

    #[track_caller]
    fn fault(&self, arguments: &str) -> Fault {
        match self.review(arguments) {
            CallVerdict::Faulty(fault) => fault,
            verdict => panic!("{arguments} gave {verdict:?}"),
        }
    }
}

#[test]
fn each_edit_has_a_kind_and_a_pointer() {
    let tools = toolset([("read", parameters("filePath limit?:integer offset?:integer"))]);
    let call = Call::new("Read", "{'arguments': {'file_path': 'a', 'limit': '5', 'offset': None}}");
    let CallVerdict::Repaired { edits, .. } = review(&call, &tools, Mode::Repair) else { panic!() };
    let wanted = [
        ("tool_name", ""),
        ("syntax", ""),
        ("unwrap", ""),
        ("rename_key", "/filePath"),
        ("parse_string", "/limit"),
        ("drop_empty", "/offset"),
    ];
    assert_eq!(json!(edits), json!(wanted.map(|(kind, pointer)| json!({"kind": kind, "pointer": pointer}))));
}

#[test]
fn a_fault_holds_what_was_repaired_and_names_only_what_is_left() {
    let fault = tool("write", "path content mode?:integer").fault(r#"{"Path": "a", "content": "x", "mode": "rw"}"#);
    assert_eq!(fault.tool.as_deref(), Some("write"));
    assert_eq!(fault.arguments.unwrap().to_string(), r#"{"path":"a","content":"x","mode":"rw"}"#);
    assert_eq!(fault.violations.iter().map(Violation::to_string).collect::<Vec<_>>(), ["/mode: must be an integer"]);
}

#[test]
fn check_only_edits_nothing() {
    let tools = toolset([("read", parameters("limit:integer"))]);
    let check = |name, arguments| review(&Call::new(name, arguments), &tools, Mode::CheckOnly);
    assert!(matches!(check("read", r#"{"limit": 5}"#), CallVerdict::Valid(_)));
    for (name, arguments) in [("read", r#"{"limit": "5"}"#), ("Read", r#"{"limit": 5}"#), ("read", "{limit: 5}")] {
        assert!(matches!(check(name, arguments), CallVerdict::Faulty(fault) if fault.tool.as_deref() == Some("read")));
    }
}

#[test]
fn structured_output_may_be_any_value() {
    let schema = Schema::new(json!({"type": "array", "items": {"type": "integer"}}), UnknownKeys::Reject).unwrap();
    let text = |reply, mode| match review_value(reply, &schema, mode) {
        CallVerdict::Valid(_) => Some(None),
        CallVerdict::Repaired { mut calls, .. } => Some(Some(calls.remove(0).arguments)),
        CallVerdict::Faulty(_) => None,
    };
    assert_eq!(text(" [1,\n 2]\n", Mode::Repair), Some(None));
    assert_eq!(text("```json\n[1, \"2\",]\n```", Mode::Repair), Some(Some("[1,2]".to_owned())));
    assert_eq!(text("[1, \"2\"]", Mode::CheckOnly), None);
    for reply in ["", "[1, 2", "1, 2", "[1] or maybe not", "[1] [2]", "[1.5]"] {
        assert_eq!(text(reply, Mode::Repair), None, "{reply}");
    }
}
