use serde::de::IgnoredAny;

use super::TOOLS;
use crate::chat::Call;
use crate::json::{Node, SyntaxError, lenient};
use crate::repair::{CallVerdict, Mode, review, review_value};
use crate::review::weakened;

/// The JSON readers and repair. The first line is a tool's name, and the rest its arguments.
pub fn json(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (name, text) = input.split_once('\n').unwrap_or(("edit_file", &input));
    read(text, text.floor_char_boundary(super::choices(text.as_bytes()).usize(..=text.len())));
    repair(&Call::new(name, text));
}

fn read(text: &str, cut: usize) {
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

fn repair(call: &Call) {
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
