//! The advisory checks, on a coding agent's turns.

use serde_json::{Value, json};

use crate::rig::{Answer, Api, Ask, Backend, Reply, Say, file_tool, scripted, tool};

const FILE: &str = "def gate(key):\n    if key.uses > 3:\n        return None\n    return key\n";

fn strings(name: &str, keys: &[&str]) -> Value {
    let properties: serde_json::Map<_, _> =
        keys.iter().map(|key| ((*key).to_owned(), json!({"type": "string"}))).collect();
    tool(name, "", &json!({"type": "object", "properties": properties, "required": keys}))
}

fn asked(user: &str) -> Ask {
    let ask = Ask::new(user).tool(strings("read", &["path"])).tool(strings("edit", &["path", "old", "new"]));
    ask.tool(file_tool("write")).tool(strings("bash", &["command"]))
}

fn read_again(ask: Ask) -> Ask {
    ask.after("read", json!({"path": "gate.py"}), FILE)
}

fn after_read() -> Ask {
    read_again(asked("Allow 9 uses in gate.py."))
}

type Call = (&'static str, String);

fn edit(old: &str, new: &str) -> Call {
    ("edit", json!({"path": "gate.py", "old": old, "new": new}).to_string())
}

fn write(content: &str) -> Call {
    ("write", json!({"path": "gate.py", "content": content}).to_string())
}

fn bash(command: &str) -> Call {
    ("bash", json!({"command": command}).to_string())
}

fn read() -> Call {
    ("read", json!({"path": "gate.py"}).to_string())
}

fn good() -> Call {
    edit("    if key.uses > 3:", "    if key.uses > 9:")
}

fn invented() -> Call {
    edit("if uses > 3:", "if uses > 9:")
}

fn shifted() -> Call {
    edit("\tif key.uses > 3:", "\tif key.uses > 9:")
}

fn draft(calls: &[Call]) -> Reply {
    Reply::Say(calls.iter().fold(Say::text(""), |say, (name, arguments)| say.and_call(name, arguments)))
}

fn again(calls: &[Call]) -> Reply {
    Reply::envelope(&calls.iter().map(|(name, arguments)| (*name, arguments.as_str())).collect::<Vec<_>>())
}

fn called(calls: &[Call]) -> Value {
    calls.iter().map(|(name, arguments)| json!([name, serde_json::from_str::<Value>(arguments).unwrap()])).collect()
}

/// Each entry of the report that a check made, as its name and kind.
fn findings(answer: &Answer) -> Vec<String> {
    let entries = answer.field("tooljig")["edits"].as_array().into_iter().flatten();
    entries.filter_map(|it| Some(format!("{} {}", it["check"].as_str()?, it["kind"].as_str()?))).collect()
}

/// Fails unless the turn takes exactly these generations. Also gives the last thing that the model was told.
#[track_caller]
fn run(ask: &Ask, flags: &[&str], replies: &[Reply]) -> (Answer, String) {
    let (proxy, upstream) = scripted(Backend::Generic, flags, replies.to_vec());
    let (answer, generations) = (ask.send(&proxy), upstream.generations());
    assert_eq!((answer.status, generations.len()), (200, replies.len()), "{answer:?}");
    let told = &generations.last().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"];
    (answer, told.as_str().unwrap().to_owned())
}

#[test]
fn a_finding_on_a_streamed_write_is_only_reported() {
    let file = (1..=30).map(|line| format!("  limit_{line} = {line}\n")).collect::<Vec<_>>();
    let numbered = (1..).zip(&file).map(|(number, line)| format!("{number}: {line}")).collect::<Vec<_>>().concat();
    let ask = asked("Tidy gate.py.").after("read", json!({"path": "gate.py"}), &numbered).streamed(true);
    let replies = [draft(&[write(&numbered)])];
    let whole = write(&file.concat());
    assert_eq!(run(&ask, &[], &[replies[0].clone(), again(std::slice::from_ref(&whole))]).0.called(), called(&[whole]));
    let (answer, _) = run(&ask, &["--stream-arguments", "--careful"], &replies);
    assert_eq!((answer.called(), findings(&answer)), (called(&[write(&numbered)]), vec!["write flagged".to_owned()]));
}

#[test]
fn an_edit_after_a_streamed_write_is_still_asked_for_again() {
    let other = ("write", json!({"path": "new.py", "content": "pass\n".repeat(99)}).to_string());
    let replies = [draft(&[other.clone(), invented()]), again(&[good()])];
    let (answer, _) = run(&after_read().streamed(true), &["--stream-arguments"], &replies);
    assert!(answer.frames.len() > 50, "{answer:?}");
    assert_eq!(answer.called(), called(&[other, good()]));
}

#[test]
fn edits_are_repaired_or_asked_for_again_on_every_protocol_and_server() {
    for backend in Backend::ALL {
        let turn = [draft(&[shifted()]), draft(&[invented()]), again(&[good()])];
        let (proxy, _) = scripted(backend, &[], turn.iter().cycle().take(8 * turn.len()).cloned());
        for (api, stream) in Api::ALL.into_iter().flat_map(|api| [(api, false), (api, true)]) {
            for kinds in [&["edit text_repaired"; 2][..], &["edit regenerated"]] {
                let answer = after_read().via(api, stream).send(&proxy);
                assert_eq!(
                    (answer.called(), findings(&answer)),
                    (called(&[good()]), kinds.iter().map(|it| (*it).to_owned()).collect())
                );
            }
        }
    }
}

#[test]
fn the_model_is_shown_the_nearest_lines_and_keeps_its_other_calls() {
    let (answer, told) = run(&after_read(), &[], &[draft(&[invented(), bash("make")]), again(&[good(), bash("make")])]);
    assert_eq!(answer.called(), called(&[good(), bash("make")]));
    assert!(told.contains("is not in the file") && told.contains("\n    if key.uses > 3:\n"), "{told}");
    let entry = &answer.field("tooljig")["edits"][0];
    assert_eq!([&entry["pointer"], &entry["old"], &entry["new"]], ["/old", "if uses > 3:", "    if key.uses > 3:"]);
}

#[test]
fn the_draft_is_delivered_and_flagged_unless_the_answer_is_sure_to_work() {
    let elsewhere = ("edit", json!({"path": "unread.py", "old": "a", "new": "b"}).to_string());
    for second in [
        again(&[invented()]),
        again(&[elsewhere]),
        again(&[edit("", "x")]),
        again(&[write("if uses > 9:")]),
        again(&[bash("rm gate.py")]),
        again(&[("edit", "{}".to_owned())]),
        Reply::answer("I have fixed it."),
        Reply::Say(Say { cut_off: true, ..Say::text(r#"{"tool_calls": [{"name": "ed"#) }),
        Reply::Error(503, "busy".into()),
    ] {
        let (answer, _) = run(&after_read().streamed(true), &[], &[draft(&[invented()]), second]);
        assert_eq!((&answer.calls[..], answer.text.as_str()), (&[("edit".to_owned(), invented().1)][..], ""));
        assert_eq!(findings(&answer), ["edit regenerated", "edit flagged"]);
    }
}

#[test]
fn an_answer_may_read_again_but_not_drop_one_of_two_changes() {
    assert_eq!(run(&after_read(), &[], &[draft(&[invented()]), again(&[read()])]).0.called(), called(&[read()]));
    let both = [invented(), edit("return nil", "return 0")];
    assert_eq!(run(&after_read(), &[], &[draft(&both), again(&[good()])]).0.called(), called(&both));
}

#[test]
fn a_later_call_is_judged_by_the_effect_of_an_earlier_one() {
    for calls in [[good(), edit("uses > 9", "uses >= 9")], [bash("make format"), invented()]] {
        let (answer, _) = run(&after_read(), &[], &[draft(&calls)]);
        assert_eq!((answer.called(), answer.field("tooljig")), (called(&calls), &Value::Null));
    }
}

#[test]
fn checks_obey_the_policy() {
    let (answer, _) = run(&after_read(), &["--max-retries=0"], &[draft(&[invented()])]);
    assert_eq!((answer.called(), findings(&answer)), (called(&[invented()]), vec!["edit flagged".to_owned()]));
    assert_eq!(
        findings(&run(&after_read(), &["--no-repair"], &[draft(&[shifted()]), again(&[good()])]).0),
        ["edit regenerated"]
    );

    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tooljig.toml");
    for (settings, expected) in [
        ("skip-check = 'all'", shifted()),
        ("skip-check = ['loop', 'write']", good()),
        ("[model.'*']\nskip-check = ['loop', 'edit']", shifted()),
        ("[tool.edit]\nskip-check = 'edit'", shifted()),
        ("skip-check = 'all'\n[tool.edit]\nskip-check = 'none'", good()),
    ] {
        std::fs::write(&file, settings).unwrap();
        let (answer, _) = run(&after_read(), &["--config", file.to_str().unwrap()], &[draft(&[shifted()])]);
        assert_eq!(answer.called(), called(&[expected]), "{settings}");
    }
}

#[test]
fn a_table_describes_tools_that_are_not_recognised() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tooljig.toml");
    let tables = "[tool.lies]\nfile-tool = 'read'\npath-key = 'datei'\n[tool.tausche]\nfile-tool = 'edit'\n\
                  path-key = 'datei'\nold-key = 'alt'\nnew-key = 'neu'\n[tool.melde]\nfile-tool = 'harmless'";
    std::fs::write(&file, tables).unwrap();
    let ask = Ask::new("Erlaube 9.").tool(strings("tausche", &["datei", "alt", "neu"]));
    let ask = ask.after("lies", json!({"datei": "gate.py"}), FILE).after("melde", json!({}), "Gut.");
    let swap = |indent: &str| {
        let [old, new] = ["key", "0"].map(|value| format!("{indent}return {value}"));
        [("tausche", json!({"datei": "gate.py", "alt": old, "neu": new}).to_string())]
    };
    assert_eq!(
        run(&ask, &["--config", file.to_str().unwrap()], &[draft(&swap("\t"))]).0.called(),
        called(&swap("    "))
    );
    assert_eq!(run(&ask, &[], &[draft(&swap("\t"))]).0.called(), called(&swap("\t")));
}

#[test]
fn a_write_with_a_placeholder_gives_way_only_to_one_that_keeps_the_file() {
    let lossy = write("def gate(key, cap):\n    # ... rest unchanged ...\n");
    let (whole, part) = (write(&FILE.replace("(key)", "(key, cap)")), edit("def gate(key):", "def gate(key, cap):"));
    for (second, expected) in [
        (whole.clone(), &whole),
        (part.clone(), &part),
        (good(), &lossy),
        (write("def gate(key, cap):\n    pass\n"), &lossy),
    ] {
        let (answer, told) = run(&after_read(), &[], &[draft(std::slice::from_ref(&lossy)), again(&[second])]);
        assert_eq!(answer.called(), called(std::slice::from_ref(expected)));
        assert!(told.contains("placeholder"), "{told}");
    }
}

#[test]
fn the_third_equal_call_is_asked_about_and_may_be_made_all_the_same() {
    let twice = read_again(after_read());
    let (answer, told) = run(&twice, &[], &[draft(&[read()]), again(&[good()])]);
    assert_eq!((answer.called(), findings(&answer)), (called(&[good()]), vec!["loop regenerated".to_owned()]));
    assert!(told.contains("def gate(key):"), "{told}");
    let (answer, _) = run(&twice, &[], &[draft(&[read()]), Reply::answer("It allows 3.")]);
    assert_eq!((answer.text.as_str(), answer.calls.len(), answer.finish.as_str()), ("It allows 3.", 0, "stop"));

    let ls = |ask: Ask| ask.after("bash", json!({"command": "ls"}), "gate.py");
    let (answer, _) = run(&ls(read_again(ls(after_read()))), &[], &[draft(&[read()]), again(&[bash("ls")])]);
    assert_eq!((answer.called(), findings(&answer).pop()), (called(&[read()]), Some("loop flagged".to_owned())));
}

#[test]
fn progress_waiting_and_work_in_between_are_no_loop() {
    let ran = |steps: &[(&str, &str)]| {
        steps.iter().fold(after_read(), |ask, (command, result)| ask.after("bash", json!({"command": command}), result))
    };
    for (steps, next) in [
        (&[("make", "1 failed")][..], "make"),
        (&[("ci", "10%"), ("ci", "40%")], "ci"),
        (&[("ci", "Status: pending"), ("ci", "Status: pending")], "ci"),
        (&[("sleep 5; ci", "no"), ("sleep 5; ci", "no")], "sleep 5; ci"),
        (&[("make", "1 failed"), ("fix a", ""), ("make", "1 failed"), ("fix b", "")], "make"),
    ] {
        assert_eq!(run(&ran(steps), &[], &[draft(&[bash(next)])]).0.field("tooljig"), &Value::Null);
    }
}

#[test]
fn an_empty_reply_after_a_result_is_asked_for_again() {
    let thought = Say { reasoning: "It needs an edit.".to_owned(), ..Say::text("") };
    for stalled in [Reply::text(""), Reply::text("\n"), Reply::Say(thought), Reply::text("<think>Hm.</think>")] {
        let (answer, _) = run(&after_read().streamed(true), &[], &[stalled, again(&[good()])]);
        assert_eq!((answer.called(), findings(&answer)), (called(&[good()]), vec!["stall regenerated".to_owned()]));
    }
    assert_eq!(run(&after_read(), &[], &[Reply::text(""), Reply::answer("It allows 3.")]).0.text, "It allows 3.");
    let (answer, _) = run(&after_read(), &[], &[Reply::text(""), Reply::answer("")]);
    assert_eq!((answer.finish.as_str(), findings(&answer).pop()), ("stop", Some("stall flagged".to_owned())));
    assert_eq!(run(&asked("Say nothing."), &[], &[Reply::text("")]).0.field("tooljig"), &Value::Null);
}

#[test]
fn a_call_that_has_just_failed_is_a_loop_at_once_and_durations_are_no_progress() {
    let ran = |results: &[&str]| {
        results.iter().fold(after_read(), |ask, it| ask.after("bash", json!({"command": "make"}), it))
    };
    for results in [&["No rule.\n\nCommand exited with code 2"][..], &["1 failed in 0.31s", "1 failed in 0.38s"]] {
        let (answer, _) = run(&ran(results), &[], &[draft(&[bash("make")]), again(&[good()])]);
        assert_eq!((answer.called(), findings(&answer)), (called(&[good()]), vec!["loop regenerated".to_owned()]));
    }
}

/// The calls that are delivered if the model gives this answer to every question.
fn delivered(ask: &Ask, flags: &[&str], replies: &[Reply], vouches: bool) -> Value {
    let (proxy, upstream) = scripted(Backend::Generic, flags, replies.to_vec());
    upstream.vouch(vouches);
    ask.send(&proxy).called()
}

#[test]
fn a_file_is_emptied_at_once_only_if_the_model_vouches_for_it() {
    let whole = write(&FILE.replace('3', "9"));
    let replies = [draft(&[write("")]), again(std::slice::from_ref(&whole))];
    assert_eq!(delivered(&after_read(), &[], &replies, true), called(&[write("")]));
    assert_eq!(delivered(&after_read(), &[], &replies, false), called(&[whole]));
}

#[test]
fn a_flat_edit_becomes_the_one_item_of_its_list() {
    let pair = json!({"type": "object", "properties": {"oldText": {"type": "string"}, "newText": {"type": "string"}}});
    let properties = json!({"path": {"type": "string"}, "edits": {"type": "array", "items": pair}});
    let schema = json!({"type": "object", "properties": properties, "required": ["path", "edits"]});
    let ask = read_again(Ask::new("Allow 9 uses in gate.py.").tool(tool("edit", "", &schema)));
    let flat = ("edit", json!({"oldText": "> 3", "path": "gate.py", "newText": "> 9"}).to_string());
    let nested = ("edit", json!({"path": "gate.py", "edits": [{"oldText": "> 3", "newText": "> 9"}]}).to_string());
    assert_eq!(run(&ask, &[], &[draft(&[flat])]).0.called(), called(&[nested]));
}

const CLAIM: &str = "I have changed the limit to 9.";

#[test]
fn a_claimed_edit_is_delivered_if_the_request_spells_it_out_or_the_model_vouches_for_it() {
    let fix = edit("return None", "raise Spent(key)");
    for (reply, second, vouches, is_delivered) in [
        (CLAIM, edit("3", "9"), false, true),
        ("Jetzt ändere ich die Zeile:", edit("3", "9"), false, true),
        (CLAIM, fix.clone(), true, true),
        (CLAIM, fix, false, false),
        (CLAIM, edit("if key.uses > 3:", "9"), false, false),
        (CLAIM, invented(), true, false),
    ] {
        let replies = [Reply::text(reply), again(std::slice::from_ref(&second))];
        let expected = Vec::from_iter(is_delivered.then_some(second));
        assert_eq!(delivered(&after_read(), &[], &replies, vouches), called(&expected), "{replies:?}");
    }
}

#[test]
fn careful_asks_after_a_claim_in_any_language() {
    let replies = [Reply::text("Raja on nyt yhdeksän."), again(&[edit("3", "9")])];
    assert_eq!(run(&after_read(), &[], &replies[..1]).0.called(), called(&[]));
    assert_eq!(delivered(&after_read(), &["--careful"], &replies, true), called(&[edit("3", "9")]));
    assert_eq!(delivered(&after_read(), &["--careful"], &replies, false), called(&[]));
}

#[test]
fn a_question_never_ends_in_an_edit() {
    for (request, reply) in [
        ("Use gate.py to tell me the limit", "I'll use gate.py for that. It is 3."),
        ("Does gate.py allow 9 uses?", "Let me see:"),
    ] {
        let replies = [Reply::text(reply), again(&[edit("3", "9")])];
        assert_eq!(delivered(&read_again(asked(request)), &["--careful"], &replies, true), called(&[]));
    }
}

#[test]
fn a_claim_is_left_alone_after_a_question_or_a_call_that_may_have_made_it_true() {
    for ask in [
        read_again(asked("What was changed in gate.py?")),
        after_read().after("bash", json!({"command": "sed -i s/3/9/ gate.py"}), ""),
        read_again(Ask::new("Change the limit to 9.").tool(strings("read", &["path"]))),
    ] {
        assert!(findings(&run(&ask, &["--careful"], &[Reply::text(CLAIM)]).0).is_empty());
    }
}

#[test]
fn code_in_a_reply_is_no_claim_where_nothing_can_be_edited() {
    let ask = Ask::new("Write one line of Python.").tool(strings("delete_files", &["path"]));
    let reply = Reply::text("Let me write that line.\n\n```python\nprint(1)\n```");
    assert!(findings(&run(&ask, &[], &[reply]).0).is_empty());
}

#[test]
fn a_second_edit_that_loses_a_line_does_not_replace_the_first() {
    let first = edit("if uses > 3:\n    return None\nreturn key", "if uses > 9:\n    return None\nreturn key");
    let second = edit("key.uses > 3:\n        return None\n    return key", "key.uses > 9:\n        return None");
    let (answer, _) = run(&after_read(), &[], &[draft(std::slice::from_ref(&first)), again(&[second])]);
    assert_eq!(answer.called(), called(&[first]));
}

#[test]
fn an_edit_that_changes_nothing_gives_way_only_to_a_change_of_its_own_lines_or_to_the_one_asked_for() {
    let lost = [draft(&[edit("def gate(key):", "def gate(key):")]), again(&[edit("3", "9")])];
    assert_eq!(run(&after_read(), &[], &lost).0.called(), called(&[edit("3", "9")]));
    let empty = edit("if key.uses > 3:", "if key.uses > 3:");
    for (second, delivered) in
        [(good(), good()), (edit("> 3:", "> 3"), empty.clone()), (edit("return key", "return 9"), empty.clone())]
    {
        let (answer, _) = run(&after_read(), &[], &[draft(std::slice::from_ref(&empty)), again(&[second])]);
        assert_eq!(answer.called(), called(&[delivered]));
    }
}

#[test]
fn a_second_edit_of_some_other_text_does_not_replace_the_first() {
    let replies = [draft(&[invented()]), again(&[edit("return None", "if uses > 9:")])];
    assert_eq!(run(&after_read(), &[], &replies).0.called(), called(&[invented()]));
}

#[test]
fn a_deadline_during_the_retry_delivers_the_draft() {
    for stream in [false, true] {
        let (answer, _) =
            run(&after_read().streamed(stream), &["--turn-timeout", "1"], &[draft(&[invented()]), Reply::Silence]);
        assert_eq!(
            (answer.called(), findings(&answer).pop()),
            (called(&[invented()]), Some("edit flagged".to_owned()))
        );
    }
}

#[test]
fn a_second_edit_keeps_to_the_text_that_was_ambiguous_and_doubles_no_line() {
    let (ask, ambiguous) = (read_again(asked("Fix gate.py.")), edit("return", "yield"));
    let doubling = edit("if key.uses > 3:", "if key.uses > 9:\n        return None\n    return key");
    for (first, second) in [(ambiguous, edit("def gate", "yield")), (invented(), doubling)] {
        let (answer, _) = run(&ask, &[], &[draft(std::slice::from_ref(&first)), again(&[second])]);
        assert_eq!(answer.called(), called(&[first]));
    }
}

#[test]
fn an_edit_with_two_readings_is_not_repaired() {
    let listing = "1: names = {\n2:     1: 'a',\n3:     2: 'b',\n4:     sep: None,\n5: }";
    for (old, new) in [
        ("    3: 'b',", "    3: 'c',\n    4: 'd',"),
        ("sep: None, ", "sep: None,\n    end: None,"),
        (r"sep: None,\n}", r"sep: split(/\n/),\n}"),
        (r"\tsep: None,", r"\tsep: '\t',"),
    ] {
        let ask = asked("Fix gate.py.").after("read", json!({"path": "gate.py"}), listing);
        let (answer, _) = run(&ask, &[], &[draft(&[edit(old, new)]), Reply::answer("No.")]);
        assert_eq!(answer.called(), called(&[edit(old, new)]));
    }
}
