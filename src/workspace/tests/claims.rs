//! Requests for a change, claims of one, and the edits that make it.

use serde_json::json;

use super::{Talk, file_call};
use crate::workspace::{asks_for_change, tells_of_change};

const CONFIG: &str = "[server]\nhost = \"localhost\"\nport = 8080\nretries = 3\nmode: fast\nrun(a.py, b.py)\n";

fn talk() -> Talk {
    Talk::new().step("read", &json!({"path": "etc/app.ini"}), CONFIG)
}

#[test]
fn only_an_order_asks_for_a_change() {
    for order in
        ["Set the port to 80.", "Could you please rename it?", "Read app.ini and fix the bug", "Ändere den Port."]
    {
        assert!(asks_for_change(order), "{order}");
    }
    for other in [
        "Which port does app.ini set?",
        "In app.ini, explain how to change the port.",
        "Tell me what was changed in app.ini",
        "Fix the port in app.ini in your head, and don't edit anything.",
        "Did you change app.ini?",
        "How do I open app.ini and change the port?",
    ] {
        assert!(!asks_for_change(other), "{other}");
    }
    assert!(!asks_for_change("Thanks, that works."));
}

#[test]
fn a_claim_tells_of_a_deed_or_announces_one() {
    for claim in [
        "I've updated the port.",
        "I read it. The port has been successfully set to 80.",
        "The server now listens on port 80.",
        "I'll change the port next.",
        "Here is the updated file:",
        "Ich habe ihn geändert.",
        "端口已修改。",
    ] {
        assert!(tells_of_change(claim), "{claim}");
    }
    for other in [
        "The port is set to 8080.",
        "I haven't changed anything.",
        "The port was already changed.",
        "I can change it. Shall I?",
        "Let me know if you want me to change it.",
    ] {
        assert!(!tells_of_change(other), "{other}");
    }
}

#[test]
fn the_old_text_is_a_unique_piece_of_a_line_that_the_request_is_about() {
    let pieces =
        |request| talk().with(|workspace| workspace.old_texts_for(request, None).map(|(_, it)| Vec::from_iter(it)));
    for request in ["In app.ini, set the port to 80.", "Setze den Port auf 80."] {
        assert_eq!(pieces(request).unwrap(), ["8080", "= 8080", "port", "port =", "port = 8080"]);
    }
    assert_eq!(pieces("In app.ini, go easy."), None);
}

#[test]
fn an_edit_is_spelt_out_if_it_brings_in_a_value_of_the_request_and_nothing_else() {
    for (request, old, new, is_right) in [
        ("Set the port to 80.", "port = 8080", "port = 80", true),
        ("把 port 改成 80。", "8080", "80", true),
        ("Set the port to 80.", "port = 8080", "80", false),
        ("Set the port to 80.", "port = 8080", "port = 80 ", false),
        ("Set the port to 80.", "port = 8080", "port = 80.", false),
        ("Set the port to 80.", "port = 8080", "port = 81", false),
        ("Set the port to 80.", "retries = 3", "retries = 80", false),
        ("Set the port to 80.", "port", "80", false),
        ("Set the port to 80.", "port = 8080", "port = 80\nport = 80", false),
        ("Set the port to 80.", "port", "port to 80", false),
        ("Set the host to box.", "\"localhost\"", "box", false),
        ("Set mode to slow.", "mode: fast", "slow", false),
        ("Say slow in place of fast.", "fast", "slow in place of fast", false),
        ("Run c.py instead of b.py.", "b.py", "c.py", true),
        ("Use app.ini to tell me the port", "port = 8080", "port = 9090", false),
    ] {
        let edit = file_call("edit", &json!({"path": "etc/app.ini", "old": old, "new": new}));
        assert_eq!(talk().with(|workspace| workspace.is_spelt_out(&edit, request)), is_right, "{request} {new:?}");
    }
}
