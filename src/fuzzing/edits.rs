use serde_json::{Value, json};

use crate::chat::{Call, History};
use crate::workspace::{FileCall, Workspace, asks_for_change, is_failure, tells_of_change};

const PATH: &str = "a.py";

/// Reads, edits and patches. The input is a read's result, an old text or a patch, a new text and a request, with a
/// line `----` between them.
pub fn edits(input: &[u8]) {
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
