//! Old texts that match, that can be made to, and that cannot.

use serde_json::json;

use super::Verdict::{Doubted, Untouched};
use super::{GATE, PATH, Talk, Verdict, edit, edits, file_call, repaired, tabbed};
use crate::workspace::Problem::{ChangesNothing, FailedBefore, Nowhere, OtherForm, Several, Stale};

const REAL: &str = "    if key.lost:\n        return None";
const SHALLOW: &str = "if key.lost:\n    return None";

fn fit(read: &str, old: &str, new: &str) -> Verdict {
    Talk::new().read(read).on_edit(old, new)
}

#[test]
fn wrong_indentation_is_corrected_as_the_old_text_shows() {
    let nested = "    if key.lost:\n        if key.spare:\n            return key.spare\n        return None";
    for (outer, step) in [("        ", "    "), ("", "    "), ("  ", "  "), ("\t", "\t")] {
        let old = format!("{outer}if key.lost:\n{outer}{step}return None");
        let new = format!(
            "{outer}if key.lost:\n{outer}{step}if key.spare:\n{outer}{step}{step}return key.spare\n{outer}{step}return None"
        );
        assert_eq!(fit(GATE, &old, &new), repaired(REAL, nested), "{old:?}");
    }
    let flat = fit(GATE, "if key.lost:\nreturn None\n", "if key.gone:\nreturn 0\n");
    assert_eq!(flat, repaired("if key.lost:\n        return None\n", "if key.gone:\n        return 0\n"));
    let from_mid_line = fit(GATE, "lost:\n  return None", "gone:\n  log()\n  return None");
    assert_eq!(from_mid_line, repaired("lost:\n        return None", "gone:\n        log()\n        return None"));
}

#[test]
fn an_edit_that_starts_at_a_letter_keeps_its_right_indentation() {
    let (old, method) = ("def f(self):\n        a = 1\n\n        return a", "\n\n    def g(self):\n        return 2");
    for real in [old.replace('\n', "\r\n"), old.replace("\n\n", "\n        \n")] {
        let ending = if real.contains('\r') { "\r\n" } else { "\n" };
        let file = format!("class A:{ending}    {real}{ending}");
        assert_eq!(
            fit(&file, old, &format!("{old}{method}")),
            repaired(&real, &(real.clone() + &method.replace('\n', ending)))
        );
    }
}

#[test]
fn what_the_model_did_not_change_keeps_the_files_bytes() {
    for (file, old, new, result) in [
        ("Mill  \nFlat 4  \nLane\n", "Mill\nFlat 4\nLane", "Mill\nFlat 6\nLane", "Mill  \nFlat 6  \nLane\n"),
        ("a  \nb  \nc\n", "a\nb", "a\nb\nnew", "a  \nb  \nnew\nc\n"),
        ("a  \nb\t\nc\n", "a\nb\nc", "b\na\nc", "b\t\na  \nc\n"),
        ("x\nhost\r\nport 70\r\n", "host\nport 70", "host\nport 71\nuser", "x\nhost\r\nport 71\r\nuser\r\n"),
        (
            "#\nPress “Save” once – don’t\n",
            "Press \"Save\" once - don't",
            "Hit \"Save\" twice - don't",
            "#\nHit “Save” twice – don’t\n",
        ),
        ("#\n12\u{a0}€ a month…\n", "12 € a month...", "14 € a month...", "#\n14\u{a0}€ a month…\n"),
        ("#\n最多重试3次，间隔10秒。\n", "最多重试 3 次, 间隔", "最多重试 5 次, 间隔", "#\n最多重试5次，间隔10秒。\n"),
        ("#\n重试 3 次\n", "重试3次", "重试 5 次", "#\n重试 5 次\n"),
        ("#\ncafe\u{301} au lait\n", "café au lait", "café noir", "#\ncafe\u{301} noir\n"),
    ] {
        let Verdict::Repaired(texts) = fit(file, old, new) else { panic!("{old:?} gave {:?}", fit(file, old, new)) };
        assert_eq!(file.replace(&texts[0], &texts[1]), result);
    }
}

#[test]
fn copied_line_numbers_and_surplus_escapes_are_taken_out() {
    let (old, new) = ("6\t    if key.lost:\n7\t        return None", "    if key.lost:\n        return 0");
    assert_eq!(fit(&tabbed(GATE), old, &old.replace("None", "0")), repaired(REAL, new));
    assert_eq!(fit(&tabbed(GATE), old, new), repaired(REAL, new));
    assert_eq!(fit(GATE, old, new), Doubted(Nowhere));
    assert_eq!(fit(GATE, &REAL.replace('\n', r"\n"), &new.replace('\n', r"\n")), repaired(REAL, new));

    let file = "if a < b:\n    print(\"x\\n\")\n    stop()\n";
    assert_eq!(fit(file, "a &lt; b", "a &lt; c"), repaired("a < b", "a < c"));
    assert_eq!(fit(file, r#"print(\"x\\n\")"#, r#"print(\"y\\n\")"#), repaired(r#"print("x\n")"#, r#"print("y\n")"#));
    let unescaped = fit(file, "    print(\"x\n\")", "    print(\"x\n\")\n    go()");
    assert_eq!(unescaped, repaired(r#"    print("x\n")"#, "    print(\"x\\n\")\n    go()"));
}

#[test]
fn a_new_text_that_may_be_right_already_is_not_converted() {
    let rows = tabbed("COPY t;\n\n1\tAna\n2\tBo\n");
    for (read, old, new) in [
        ("x = 1\nprint(\"hi\")\n", r#"print(\"hi\")"#, r#"print("say \"hi\"")"#),
        ("f = 1\ne = s => s\n", "s =&gt; s", "s =&gt; s.replace('&amp;')"),
        (GATE, "        if key.lost:\n            return None", "        return 0"),
        (GATE, SHALLOW, "    if key.gone:\n        return None"),
        (&rows, "4\t2\tBo", "4\tCy"),
        // The old text does not show how deep the new line stands.
        (GATE, "if key.lost:\nreturn None", "if key.lost:\nlog()\nreturn None"),
        (GATE, "\treturn key", "\tif key:\n\t\treturn key"),
    ] {
        assert_eq!(fit(read, old, new), Doubted(OtherForm), "{old:?} {new:?}");
    }
}

#[test]
fn a_text_with_no_single_reading_is_named_for_what_is_wrong() {
    for (old, new, problem) in [
        ("LIMIT = compute()", "x", Nowhere),
        ("  IMIT = 3", "x", Nowhere),
        ("if key.lost:\nreturn No", "x", Nowhere),
        ("return None", "return 0", Several),
        ("\treturn None", "\treturn 0", Several),
        (REAL, REAL, ChangesNothing),
    ] {
        assert_eq!(fit(GATE, old, new), Doubted(problem), "{old:?}");
    }
    let edited = Talk::new().read(GATE).edit("= 3", "= 9", "Edited.");
    assert_eq!(edited.on_edit("LIMIT = 3", "LIMIT = 5"), Doubted(Stale));
}

#[test]
fn some_doubts_need_no_file() {
    assert_eq!(Talk::new().on_edit("a", "a"), Doubted(ChangesNothing));
    assert_eq!(Talk::new().verdict(&edits(&[("a", "a"), ("b", "c")])), Untouched);
    assert_eq!(Talk::new().edit("a", "b", "Could not find the exact text").on_edit("a", "c"), Doubted(FailedBefore));
    assert_eq!(Talk::new().edit("a", "b", "Error: the user rejected this edit").on_edit("a", "b"), Untouched);
}

#[test]
fn older_or_partial_knowledge_raises_a_doubt_and_repairs_no_indentation() {
    let run = |command: &str| Talk::new().read(GATE).step("bash", &json!({"command": command}), "");
    let part = Talk::new().step("read", &json!({"path": PATH, "offset": 40}), GATE);
    let misquoted = "    if key.uses > LIMIT:\n        return None\n    if key.is_lost:\n        return None";
    for talk in [&run("pytest"), &part] {
        assert_eq!(talk.on_edit(SHALLOW, "if key.lost:\n    return 0"), Doubted(OtherForm));
        assert_eq!(talk.on_edit(misquoted, "x"), Doubted(Nowhere));
        assert_eq!(talk.on_edit(REAL, "    pass"), Untouched);
    }
    assert_eq!(part.on_edit("LIMIT = 3 \n", "LIMIT = 9 \n"), repaired("LIMIT = 3\n", "LIMIT = 9\n"));
    // These may well stand outside the part.
    assert_eq!(part.on_edit("import os\nimport re", "import os"), Untouched);
    assert_eq!(part.on_edit(&format!("{REAL}\n    return key\nmain()"), "x"), Untouched);
    assert_eq!(run("cargo fmt").on_edit(SHALLOW, "x"), Untouched);
}

#[test]
fn an_old_text_that_the_agent_was_shown_is_never_changed() {
    let read = || Talk::new().read(GATE);
    let grep = |output| read().step("bash", &json!({"command": "grep -n -A1 lost ."}), output);
    for talk in [
        read().user(&format!("It now reads:\n{SHALLOW}\n")),
        grep("src/gate.py:90:if key.lost:\nsrc/gate.py-91-    return None\n"),
        grep("--- a\n@@ -1 +1 @@\n if key.lost:\n-    pass\n+    return None\n"),
        read().edit("= 3", "= 9", &format!("Edited. It now reads:\n{}", tabbed(SHALLOW))),
    ] {
        assert_eq!(talk.on_edit(SHALLOW, "if key.lost:\n    return 0"), Untouched);
    }
}

#[test]
fn what_the_conversation_cannot_settle_is_left_alone() {
    assert_eq!(fit(GATE, "", "x"), Untouched);
    let all = file_call("edit", &json!({"path": PATH, "old": "return None", "new": "x", "replaceAll": true}));
    assert_eq!(Talk::new().read(GATE).verdict(&all), Untouched);
    assert_eq!(Talk::new().read(GATE).edit(REAL, "x", "Error: not found").on_edit(SHALLOW, "x"), Untouched);
}

#[test]
fn a_deleted_line_may_or_may_not_leave_an_empty_one() {
    let talk = Talk::new().read("a = 1\nb = 2\nc = 3\n").edit("b = 2", "", "Updated.");
    for old in ["a = 1\nc = 3", "a = 1\n\nc = 3"] {
        assert_eq!(talk.on_edit(old, &old.replace('3', "4")), Untouched);
    }
}

#[test]
fn an_edit_in_a_list_may_follow_the_one_before_or_the_file_as_it_was() {
    let talk = Talk::new().read(GATE);
    assert_eq!(talk.verdict(&edits(&[("= 3", "= 9"), ("LIMIT = 9", "CAP = 9")])), Untouched);
    assert_eq!(talk.verdict(&edits(&[("= 3", "= key.lost"), ("key.lost", "x")])), Untouched);
    assert_eq!(talk.verdict(&edits(&[("    return key", "\treturn key"), ("\treturn key", "\treturn 0")])), Untouched);
}

#[test]
fn each_edit_of_a_long_list_is_repaired() {
    let lines = |indent: &str, value| (0..300).map(|at| format!("{indent}key_{at} = {value}")).collect::<Vec<_>>();
    let (old, new) = (lines("\t", 1), lines("\t", 2));
    let pairs: Vec<(&str, &str)> = old.iter().zip(&new).map(|(old, new)| (&**old, &**new)).collect();
    let texts = lines("  ", 1).into_iter().zip(lines("  ", 2)).flat_map(<[String; 2]>::from).collect();
    assert_eq!(Talk::new().read(&lines("  ", 1).join("\n")).verdict(&edits(&pairs)), Verdict::Repaired(texts));
}

#[test]
fn the_model_is_shown_the_real_lines_and_no_more() {
    let quotes = |old| Talk::new().read(GATE).with(|it| it.examine(&edit(old, "x"), true).objections.remove(0).quotes);
    assert_eq!(quotes("if key.is_lost:"), ["    if key.lost:"]);
    assert_eq!(quotes("quite_other()"), [""; 0]);
    let places = [
        "    if key.uses > LIMIT:\n        return None\n    if key.lost:",
        "    if key.lost:\n        return None\n    return key",
    ];
    assert_eq!(quotes("return None"), places);
}
