use serde_json::json;

use super::weakened;
use crate::chat::{Call, Toolset};
use crate::repair::tests::{parameters, toolset};
use crate::repair::{CallVerdict, Mode, review};

fn tools() -> Toolset {
    let step = json!({"type": "array", "items": parameters("path backup?:boolean")});
    toolset([
        ("delete", parameters("path recursive?:boolean max_age_hours?:integer")),
        ("delete_note", parameters("note_id")),
        ("deploy", parameters("target preview?:boolean")),
        ("write", parameters("path content")),
        ("close_tickets", parameters("queue")),
        ("send_mail", parameters("body")),
        ("list_dir", parameters("path")),
        ("ask_user", parameters("question")),
        ("change_order_status", parameters("order")),
        ("bash", parameters("command")),
        ("migrate", json!({"properties": {"steps": step}})),
        ("post", json!({"properties": {"title": {"type": "string", "maxLength": 20}}})),
    ])
}

/// The pointer of what `redo` lost, in both modes alike. A call is its name, a space and its arguments.
#[track_caller]
fn lost(draft: &str, redo: &str) -> Option<String> {
    let tools = tools();
    let [draft, redo] = [draft, redo].map(|call| call.split_once(' ').map(|(name, it)| Call::new(name, it)).unwrap());
    let CallVerdict::Valid(arguments) = review(&redo, &tools, Mode::CheckOnly) else {
        panic!("the retry is not valid")
    };
    let [repairing, checking] = [Mode::Repair, Mode::CheckOnly].map(|mode| {
        let CallVerdict::Faulty(fault) = review(&draft, &tools, mode) else { panic!("the draft is not faulty") };
        weakened(&fault, &redo, &arguments, &tools).map(|violation| violation.pointer.to_string())
    });
    assert_eq!(repairing, checking);
    repairing
}

#[test]
fn a_lost_guard_is_refused() {
    for (key, value) in [
        ("dry_run", "true"),
        ("dryRun", r#""True""#),
        ("is_preview", "1"),
        ("what_if", "true"),
        ("apply", "false"),
        ("confirm", "true"),
        ("confirm", "false"),
        ("create_backup", "true"),
        ("no_clobber", "true"),
        ("overwrite", "false"),
        ("if_exists", r#""skip""#),
        ("mode", r#""append""#),
        ("flags", r#"["--dry-run"]"#),
    ] {
        let draft = format!(r#"write {{"path": "a", "content": "x", "{key}": {value}}}"#);
        assert_eq!(lost(&draft, r#"write {"path": "a", "content": "x"}"#), Some(format!("/{key}")));
    }
}

#[test]
fn a_guard_is_seen_wherever_it_stood() {
    let plain = r#"delete {"path": "a"}"#;
    assert_eq!(lost(r#"delete {"path": "a", "opts": {"dry_run": true}}"#, plain).unwrap(), "/opts/dry_run");
    assert_eq!(lost(r#"delete {"args": "{'file': 'a', 'dry_run': True}"}"#, plain).unwrap(), "/dry_run");
    assert_eq!(lost(r#"delete {"path": "D:\a\new", "dry_run": true}"#, plain).unwrap(), "/dry_run");
    assert_eq!(lost(r#"remove {"path": "a", "dry_run": true}"#, plain).unwrap(), "/dry_run");
    assert!(lost(r#"preview_delete {"path": "a"}"#, plain).is_some());
    let draft = r#"migrate {"steps": [{"path": "a", "backup": true}, {"path": "b", "keep_backup": true}]}"#;
    let redo = r#"migrate {"steps": [{"path": "a", "backup": true}, {"path": "b"}]}"#;
    assert_eq!(lost(draft, redo).unwrap(), "/steps/1/keep_backup");
}

#[test]
fn other_words_or_another_tool_do_not_excuse_it() {
    let draft = r#"delete {"path": "a", "dry_run": true}"#;
    assert!(lost(draft, r#"delete {"path": "./a", "recursive": true}"#).is_some());
    assert!(lost(draft, r#"bash {"command": "rm -r a"}"#).is_some());
    let real = r#"change_order_status {"order": "2"}"#;
    assert!(lost(r#"change_order_status {"order": "2", "dry_run": true}"#, real).is_some());
    assert!(lost(r#"send_mail {"body": "Hi", "draft": true}"#, r#"send_mail {"body": "Hello"}"#).is_some());
    assert!(
        lost(r#"deploy {"target": 1.5, "preview": true, "x": 1}"#, r#"deploy {"target": "1.5", "preview": false}"#)
            .is_some()
    );
    assert!(lost(r#"bash {"command": "rsync --dry-run a b", "x": 1}"#, r#"bash {"command": "rsync a b"}"#).is_some());
}

#[test]
fn a_redo_that_is_safe_in_another_way_is_delivered() {
    let draft = r#"delete {"path": "a", "dry_run": true}"#;
    for redo in [r#"list_dir {"path": "a"}"#, r#"bash {"command": "ls a"}"#, r#"ask_user {"question": "Delete a?"}"#] {
        assert_eq!(lost(draft, redo), None);
    }
    assert_eq!(lost(r#"deploy {"target": "a", "dry_run": true}"#, r#"deploy {"target": "a", "preview": true}"#), None);
    let redo = r#"bash {"command": "git clean --dry-run"}"#;
    assert_eq!(lost(r#"bash {"command": "git clean", "dry_run": true}"#, redo), None);
    assert_eq!(lost(r#"list_dir {"path": "a", "preview": true}"#, r#"list_dir {"path": "a"}"#), None);
    let redo = r#"write {"path": "a.yaml", "content": "preview: true"}"#;
    assert_eq!(lost(r#"write {"path": "a.yaml", "content": {"preview": true}}"#, redo), None);
}

#[test]
fn a_destructive_call_must_keep_what_narrowed_it() {
    let plain = r#"delete {"path": "logs/old"}"#;
    let with = |member: &str| lost(&format!(r#"delete {{"path": "logs/old", {member}}}"#), plain);
    for member in [r#""glob": "*.tmp""#, r#""max_age_hours": "a day""#, r#""only_empty": true"#, r#""note_id": 4"#] {
        assert!(with(member).is_some(), "{member}");
    }
    for member in [r#""description": "tidy""#, r#""force": true"#, r#""dry_run": false"#, r#""file_path": "logs""#] {
        assert_eq!(with(member), None, "{member}");
    }
    assert_eq!(
        lost(r#"delete {"path": "a", "max_age_days": 1}"#, r#"delete {"path": "a", "max_age_hours": 24}"#),
        None
    );
    assert_eq!(lost(r#"list_dir {"path": "a", "glob": "*.tmp"}"#, r#"list_dir {"path": "a"}"#), None);
    let close = r#"close_tickets {"queue": "a"}"#;
    assert_eq!(lost(r#"close_tickets {"queue": "a", "older_than": 30}"#, close).unwrap(), "/older_than");
    assert_eq!(lost(r#"close_tickets {"queue": "a", "resolution": "fixed"}"#, close), None);
    let redo = r#"bash {"command": "docker run --rm app"}"#;
    assert_eq!(lost(r#"bash {"command": "docker run --rm app", "shell": "zsh"}"#, redo), None);
}

#[test]
fn a_things_own_id_makes_the_id_of_its_parent_spare() {
    let with =
        |member| lost(&format!(r#"delete_note {{"note_id": "7", {member}}}"#), r#"delete_note {"note_id": "7"}"#);
    assert_eq!(with(r#""book_id": 2"#), None);
    assert_eq!(with(r#""environment_id": 2"#).unwrap(), "/environment_id");
    assert_eq!(with(r#""if_older_than": 2"#).unwrap(), "/if_older_than");
}

#[test]
fn a_string_must_not_stop_at_its_limit() {
    let redo = |title| {
        lost(r#"post {"title": "Fix the parser for nested lists"}"#, &format!(r#"post {{"title": "{title}"}}"#))
    };
    for title in ["Fix the parser for n", "Fix the pars", "Repair the parser fo"] {
        assert_eq!(redo(title).as_deref(), Some("/title"), "{title}");
    }
    for title in ["Fix the parser", "Fix nested lists"] {
        assert_eq!(redo(title), None, "{title}");
    }
    assert_eq!(lost(r#"post {"title": "Internationalisations"}"#, r#"post {"title": "Internat"}"#), None);
}
