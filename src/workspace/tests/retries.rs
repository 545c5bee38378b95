//! What a model writes when it is asked again.

use serde_json::json;

use super::{GATE, PATH, Talk, edit, edits, file_call, write};
use crate::workspace::FileCall;

const SERVICES: &str =
    "web:\n  image: nginx\n  port: 80\n  restart: always\ndb:\n  image: pg\n  port: 80\n  user: app\n";

fn accepts(read: &str, draft: &FileCall, retry: FileCall) -> bool {
    Talk::new().read(read).with(|workspace| workspace.accepts(std::slice::from_ref(draft), &[retry]))
}

#[test]
fn a_retry_makes_the_drafts_change_in_its_place_and_removes_no_other_line() {
    let (ambiguous, misquoted) = (edit("  port: 80", "  port: 5432"), edit("  image: postgres", "  image: pg16"));
    for (draft, old, new, is_accepted) in [
        (&ambiguous, "  image: pg\n  port: 80", "  image: pg\n  port: 5432", true),
        (&ambiguous, "  image: pg\n  port: 80\n  user: app", "  port: 5432", false),
        (&ambiguous, "  image: pg\n  port: 80", "  image: pg\n  port: 5433", false),
        (&ambiguous, "  image: pg\n  port: 80", "  image: pg\nport: 5432", false),
        (&ambiguous, "  image: pg\n  port: 80", "image: pg\n  port: 5432", false),
        (&ambiguous, "  image: pg\n  port: 80", "  image: pg\n  port: 80\n  port: 5432", false),
        (&ambiguous, "  user: app", "  user: 5432", false),
        (&misquoted, "  image: pg", "  image: pg16", true),
        (&misquoted, "db:\n  image: pg\n  port: 80", "  image: pg16", false),
        (&misquoted, "  image: nginx", "  image: pg16", false),
        (&edit("80", "5432"), "80\n  user", "5432\n  user", true),
        (&edit("80", "5432"), "port: 80\n  user", "5432\n  user", false),
        (&edit("cache = 1", "cache = 2"), "  user: app", "  user: root", false),
        (&edit("user: app", "user: app"), "user: app", "user: root", true),
        (&edit("user: app", "user: app"), "  port: 80\n  user: app", "  user: root", false),
    ] {
        assert_eq!(accepts(SERVICES, draft, edit(old, new)), is_accepted, "{old:?} {new:?}");
    }
}

#[test]
fn a_retry_keeps_every_change_and_adds_none() {
    let (limit, lost) = (("LIMIT = 3", "LIMIT = 9"), ("if key.lost:", "if key.gone:"));
    let draft = edits(&[limit, ("if key.is_lost:", "if key.gone:")]);
    assert!(accepts(GATE, &draft, edits(&[limit, lost])));
    assert!(accepts(GATE, &draft, file_call("read", &json!({"path": PATH}))));
    for other in [
        edits(&[lost]),
        edits(&[limit]),
        edits(&[limit, lost, ("return key", "return 0")]),
        write(GATE),
        file_call("edit", &json!({"path": "other.py", "old": lost.0, "new": lost.1})),
        file_call("bash", &json!({"command": "rm src/gate.py"})),
    ] {
        assert!(!accepts(GATE, &draft, other.clone()), "{other:?}");
    }
}

#[test]
fn a_retry_must_repair_its_new_text_along_with_its_old_one() {
    let file = "const hi = \"hello\";\nexport default hi;\n";
    let draft = edit(r#"const hi = \"hello\";"#, r#"const hi = \"hello\n\";"#);
    assert!(accepts(file, &draft, edit(r#"const hi = "hello";"#, r#"const hi = "hello\n";"#)));
    assert!(!accepts(file, &draft, edit(r#"const hi = "hello";"#, r#"const hi = \"hello\n\";"#)));
}

#[test]
fn a_placeholder_gives_way_only_to_the_code_that_it_stood_for() {
    let draft = write("LIMIT = 9\n# ... rest unchanged ...\n");
    assert!(accepts(GATE, &draft, write(&GATE.replace('3', "9"))));
    assert!(accepts(GATE, &draft, edit("LIMIT = 3", "LIMIT = 9")));
    assert!(!accepts(GATE, &draft, write("LIMIT = 9\n")));
    assert!(!accepts(GATE, &draft, write(GATE)));
}

#[test]
fn a_masked_value_is_neither_dropped_nor_made_up() {
    let (file, draft) = ("TOKEN=***\nDEBUG=0\n", write("TOKEN=***\nDEBUG=1\n"));
    assert!(accepts(file, &draft, edit("DEBUG=0", "DEBUG=1")));
    assert!(!accepts(file, &draft, write("TOKEN=secret\nDEBUG=1\n")));
}
