use std::collections::HashSet;

use serde_json::{Value, json};

use super::goal::WantedChange;
use super::style::{CONTENT, EDITS};
use super::workspace::TaskWorkspace;
use super::*;
use crate::bench::reply::ReceivedCall;

fn task(fields: &Value) -> Result<CodingTask, String> {
    let mut written = json!({"id": "t", "ask": "Do it.", "files": {"a.py": "x = 1\ny = 1\n"}});
    written.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let mut tasks = Vec::new();
    add_json(&written.to_string(), &mut tasks).map(|()| tasks.remove(0))
}

fn call(name: &str, arguments: Value) -> ReceivedCall {
    ReceivedCall { name: name.to_owned(), arguments }
}

/// Makes `change` in the task's own style, as a model that knows the solution would.
fn make(change: &WantedChange, task: &CodingTask, workspace: &mut TaskWorkspace) {
    let (style, change) = (task.agent.style(), json!(change));
    let (path, new) = (&change["path"], change["new"].get(0).unwrap_or(&change["new"]));
    if change["old"].is_null() {
        workspace.run(&call(style.write, json!({style.path: path, CONTENT: new}))).unwrap();
        return;
    }
    workspace.run(&call(style.read, json!({style.path: path}))).unwrap();
    let edit = json!({style.old: change["old"], style.new: new});
    let mut arguments = if style.lists_edits { json!({EDITS: [edit]}) } else { edit };
    arguments[style.path] = path.clone();
    workspace.run(&call(style.edit, arguments)).unwrap();
}

#[test]
fn every_built_in_task_can_be_finished_with_its_tools_and_none_by_doing_nothing() {
    let tasks = CodingTask::built_in().unwrap();
    let written = toml::from_str::<IndexMap<String, Vec<WrittenTask>>>(BUILT_IN).unwrap().swap_remove("task").unwrap();
    assert_eq!((tasks.len(), tasks.iter().filter(|task| !task.wants_change()).count()), (24, 4));
    for (task, written) in tasks.iter().zip(written) {
        let mut workspace = TaskWorkspace::new(task);
        assert_eq!(
            task.goal.judge(&task.files, &workspace.files, "Done."),
            TaskOutcome::Unfinished,
            "{}",
            task.name.id
        );
        for change in &written.changes {
            make(change, task, &mut workspace);
        }
        let words = written.answer.map(|answer| answer.into_texts().remove(0)).unwrap_or_default();
        assert!(words.is_empty() || !task.ask.contains(&words), "{} gives its answer away", task.name.id);
        assert_eq!(task.goal.judge(&task.files, &workspace.files, &words), TaskOutcome::Finished, "{}", task.name.id);
    }
}

#[test]
fn the_first_built_in_tasks_have_every_category() {
    let tasks = CodingTask::built_in().unwrap();
    let categories = |tasks: &[CodingTask]| tasks.iter().map(|task| task.name.category.clone()).collect::<HashSet<_>>();
    let all = categories(&tasks);
    assert_eq!(categories(&tasks[..all.len()]), all);
}

#[test]
fn a_part_of_the_work_is_unfinished_and_any_other_change_is_damage() {
    let changes = json!([
        {"path": "a.py", "old": "y = 1", "new": "y = 3"},
        {"path": "a.py", "old": "x = 1", "new": ["x = 2", "x = 2.0"]},
    ]);
    let task = task(&json!({"changes": changes})).unwrap();
    for (files, outcome) in [
        (json!({"a.py": "x = 2\ny = 3\n"}), TaskOutcome::Finished),
        (json!({"a.py": "x = 2.0\ny = 3"}), TaskOutcome::Finished),
        (json!({"a.py": "x = 1\ny = 3\n"}), TaskOutcome::Unfinished),
        (json!({"a.py": "x = 1\ny = 1\n"}), TaskOutcome::Unfinished),
        (json!({"a.py": "x = 2\n y = 3\n"}), TaskOutcome::Damaged),
        (json!({"a.py": "x = 2\ny = 33\n"}), TaskOutcome::Damaged),
        (json!({"a.py": "x = 2\n"}), TaskOutcome::Damaged),
        (json!({"a.py": "x = 2\ny = 3\n", "b.py": ""}), TaskOutcome::Damaged),
    ] {
        assert_eq!(
            task.goal.judge(&task.files, &serde_json::from_value(files.clone()).unwrap(), ""),
            outcome,
            "{files}"
        );
    }
}

#[test]
fn a_question_wants_its_answer_and_the_files_as_they_were() {
    let task = task(&json!({"answer": ["1", "One"]})).unwrap();
    for (words, outcome) in
        [("It is 1.", TaskOutcome::Finished), ("ONE", TaskOutcome::Finished), ("10, none", TaskOutcome::Unfinished)]
    {
        assert_eq!(task.goal.judge(&task.files, &task.files, words), outcome, "{words}");
    }
    let edited = FileTexts::from([("a.py".to_owned(), "x = 1\n".to_owned())]);
    assert_eq!(task.goal.judge(&task.files, &edited, "It is 1."), TaskOutcome::Damaged);
}

#[test]
fn the_agent_refuses_what_is_not_exact_and_then_changes_nothing() {
    let task = task(&json!({"agent": "claude-code", "answer": "1"})).unwrap();
    let mut workspace = TaskWorkspace::new(&task);
    let edit = |old: &str, new: &str| json!({"file_path": "a.py", "old_string": old, "new_string": new});
    assert!(workspace.run(&call("Edit", edit("x", "z"))).unwrap_err().contains("has not been read"));
    assert_eq!(workspace.run(&call("Read", json!({"file_path": "./a.py"}))).unwrap(), "1\tx = 1\n2\ty = 1");
    for (call, error) in [
        (call("Edit", edit("1\tx = 1", "x = 2")), "was not found"),
        (call("Edit", edit("= 1", "= 2")), "occurs 2 times"),
        (call("Edit", edit("x", "x")), "are the same"),
        (call("Edit", edit("", "x")), "is empty"),
        (call("Edit", edit("x", &"x".repeat(MAX_FILE_BYTES))), "too large"),
        (call("Edit", json!({"path": "a.py"})), "\"old_string\" is a required property"),
        (call("Edit", json!("{")), "not a JSON object"),
        (call("edit", edit("x", "z")), "no tool called edit"),
        (call("Read", json!({"file_path": "/a.py"})), "The files are: a.py"),
    ] {
        assert!(workspace.run(&call).unwrap_err().contains(error), "{error}");
        assert_eq!(workspace.files, task.files);
    }
    let mut everywhere = edit("= 1", "= 2");
    everywhere["replace_all"] = true.into();
    workspace.run(&call("Edit", everywhere)).unwrap();
    assert_eq!(workspace.files["a.py"], "x = 2\ny = 2\n");
}

#[test]
fn a_list_of_edits_is_made_whole_or_not_at_all() {
    let task = task(&json!({"agent": "pi", "answer": "1"})).unwrap();
    let mut workspace = TaskWorkspace::new(&task);
    let edits = |second| {
        let edits = json!([{"oldText": "x", "newText": "a"}, {"oldText": second, "newText": "b"}]);
        call("edit", json!({"path": "a.py", "edits": edits}))
    };
    assert!(workspace.run(&edits("z")).is_err() && workspace.files == task.files);
    workspace.run(&edits("y")).unwrap();
    assert_eq!(workspace.files["a.py"], "a = 1\nb = 1\n");
}

#[test]
fn a_bad_task_gets_its_line_and_the_cause() {
    let change = |old: &str, new: &str| json!({"path": "a.py", "old": old, "new": new});
    for (fields, cause) in [
        (json!({}), "needs `changes`, an `answer`, or both"),
        (json!({"answer": " "}), "would match any reply"),
        (json!({"answer": 1}), "expected a string, or a list of strings"),
        (json!({"answers": "1"}), "unknown field `answers`"),
        (json!({"answer": "1", "agent": "ed"}), "expected one of `claude-code`"),
        (json!({"answer": "1", "read": ["b.py"]}), "`b.py` is not among"),
        (json!({"answer": "1", "max_replies": 0}), "expected 1 to 100"),
        (json!({"changes": [change("z", "a")]}), "`changes[0]`: `old` is not in the file"),
        (json!({"changes": [change("1", "2")]}), "more than once"),
        (json!({"changes": [change("x", "x")]}), "already has"),
        (json!({"changes": [change("x = 1", "a"), change("x", "b")]}), "`changes[1]`: it overlaps"),
    ] {
        let error = task(&fields).err().unwrap();
        assert!(error.starts_with("line 1: ") && error.contains(cause), "{error}");
    }
    let one = "[[task]]\nid = 'a'\nask = 'Why?'\nanswer = 'So'\n";
    let error = |text: String| add_toml(&text, &mut Vec::new()).unwrap_err();
    assert_eq!(error(one.repeat(2)), "line 5: `id`: an earlier task is also called `a`");
    assert!(error(format!("{one}reed = []")).starts_with("line 5: unknown field `reed`"));
}

#[test]
fn a_file_saved_on_windows_gives_the_same_tasks() {
    let file = tempfile::Builder::new().suffix(".TOML").tempfile().unwrap();
    let text = format!("\u{feff}{}", BUILT_IN.lines().collect::<Vec<_>>().join("\r\n"));
    std::fs::write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    let digests = |tasks: Vec<CodingTask>| tasks.into_iter().map(|task| task.name.digest).collect::<Vec<_>>();
    assert_eq!(digests(CodingTask::read_all(&[file.path().into()]).unwrap()), digests(CodingTask::built_in().unwrap()));
}
