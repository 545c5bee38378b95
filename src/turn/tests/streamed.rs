//! `--stream-arguments`, beside the same turn without it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::Case;
use crate::chat::{ApiError, Call, CallPart, Choice, Event, Finish, Input, InputKind, ToolSpec};
use crate::format::CallDelta;
use crate::generation::{Output, OutputPart};
use crate::json::to_raw;

const ON: &[&str] = &["--stream-arguments"];

/// Who reads the draft's calls.
#[derive(Clone, Copy, Debug)]
enum Route {
    Server,
    Tags,
    Envelope,
}

#[derive(Clone, Debug)]
struct Script {
    route: Route,
    draft: Vec<Call>,
    /// What each retry gives.
    retry: Call,
    finish: Finish,
    /// The sizes of the draft's pieces, over and over.
    sizes: Vec<usize>,
}

#[derive(Debug, Default)]
struct Seen {
    /// The parts that came while the draft ran.
    live: Vec<String>,
    events: Vec<Event>,
    error: Option<ApiError>,
    changes: Vec<&'static str>,
}

fn lines(count: usize) -> String {
    (0..count).map(|line| format!("print(\"line {line}\")\n")).collect::<Vec<_>>().concat()
}

/// A call to `write`, with a long file in the place of `FILE`.
fn write(arguments: &str) -> Call {
    Call::new("write", arguments.replace("FILE", &json!(lines(60)).to_string()))
}

fn good() -> Call {
    write(r#"{"path": "a.py", "content": FILE}"#)
}

fn split<'a>(mut text: &'a str, sizes: &'a [usize]) -> impl Iterator<Item = String> {
    sizes.iter().cycle().map_while(move |size| {
        let (piece, rest) = text.split_at(text.ceil_char_boundary(*size));
        text = rest;
        (!piece.is_empty()).then(|| piece.to_owned())
    })
}

fn case(flags: &'static [&'static str]) -> Case {
    let string = json!({"type": "string"});
    let file = json!({"type": "object", "properties": {"name": string, "text": string}, "required": ["name", "text"]});
    let properties = json!({
        "path": string, "content": string, "note": string, "mode": {"enum": ["create", "append"]},
        "line": {"type": "integer"}, "more": {"type": "array", "items": file},
        "title": {"type": "string", "maxLength": 2000}, "code": {"type": "string", "pattern": "^print"},
    });
    let parameters = Some(to_raw(&json!({"properties": properties, "required": ["path", "content"]})));
    Case::new("Write the program.").with(|case| {
        (case.request.stream, case.flags) = (true, flags);
        case.request.tools.push(ToolSpec { name: "write".into(), parameters, ..ToolSpec::default() });
    })
}

impl Script {
    fn of(draft: Call) -> Self {
        Self { route: Route::Server, retry: draft.clone(), draft: vec![draft], finish: Finish::Stop, sizes: vec![7] }
    }

    fn draft_parts(&self) -> Vec<OutputPart> {
        let object = |Call { name, arguments }: &Call| format!(r#"{{"name": "{name}", "arguments": {arguments}}}"#);
        let objects: Vec<_> = self.draft.iter().map(object).collect();
        let text = match self.route {
            Route::Server => {
                let deltas = self.draft.iter().flat_map(|call| {
                    let pieces = split(&call.arguments, &self.sizes).map(CallDelta::Arguments);
                    [CallDelta::Start(call.name.clone())].into_iter().chain(pieces).map(OutputPart::Call)
                });
                return deltas.chain(self.draft.iter().cloned().map(OutputPart::whole_call)).collect();
            }
            Route::Tags => {
                format!("Here.<tool_call>\n{}\n</tool_call>Done.", objects.join("\n</tool_call>\n<tool_call>\n"))
            }
            Route::Envelope => format!(r#"{{"tool_calls": [{}]}}"#, objects.join(", ")),
        };
        split(&text, &self.sizes).map(OutputPart::Text).collect()
    }

    fn run(&self, case: Case) -> Seen {
        let case = match self.route {
            Route::Server => case,
            Route::Tags => case.hermes(),
            Route::Envelope => case.with(|case| case.profiles.model.template_has_tools = false),
        };
        let (mut turn, mut seen) = (case.start(), Seen::default());
        while let Some(plan) = seen.error.is_none().then(|| turn.next_plan()).flatten() {
            let (parts, finish) = if plan.is_draft {
                (self.draft_parts(), self.finish.clone())
            } else if plan.is_question {
                (vec![OutputPart::Text("Yes".into())], Finish::Stop)
            } else {
                (vec![OutputPart::whole_call(self.retry.clone())], Finish::Stop)
            };
            for part in parts.into_iter().chain([OutputPart::Finish(finish)]) {
                let _ = turn.push(Output::Choice(0, part)).unwrap();
                for (_, event) in turn.take_events() {
                    if let Event::CallPart(CallPart::More { text, .. }) = &event {
                        seen.live.push(text.clone());
                    }
                    seen.events.push(event);
                }
            }
            seen.error = turn.conclude(Ok(())).err();
            seen.events.extend(turn.take_events().into_iter().map(|(_, event)| event));
        }
        Seen { changes: turn.record.changes.iter().map(|change| change.kind.as_str()).collect(), ..seen }
    }
}

impl Seen {
    /// As a client would join them. Nothing may come inside a call, and only its end may make it JSON.
    fn reply(&self) -> Choice {
        let (mut reply, mut open) = (Choice::default(), None::<String>);
        for event in self.events.iter().cloned() {
            match (&event, &mut open) {
                (Event::CallPart(CallPart::Start(_)), None) => open = Some(String::new()),
                (Event::CallPart(CallPart::More { text, cancellation }), Some(so_far)) => {
                    so_far.push_str(text);
                    let closed: Value = serde_json::from_str(&format!("{so_far}{cancellation}}}")).unwrap();
                    assert!(closed.as_object().unwrap().values().all(|it| it.to_string().contains("withdrawn")));
                }
                (Event::CallPart(CallPart::End { rest, whole }), Some(so_far)) => {
                    assert_eq!(whole.input, Input::Json(format!("{so_far}{rest}")));
                    open = None;
                }
                (Event::CallPart(_), _) | (_, Some(_)) => panic!("{event:?} is out of place"),
                (_, None) => {}
            }
            reply.push(event);
        }
        assert!(open.is_none() || self.error.is_some(), "a call is left open with no error");
        reply
    }

    fn texts(&self) -> Vec<Call> {
        let call = |call: crate::chat::Delivery| {
            let (Input::Json(arguments) | Input::Text(arguments)) = call.input;
            Call::new(call.name, arguments)
        };
        self.reply().calls.into_iter().map(call).collect()
    }

    fn values(&self) -> Vec<(String, Value)> {
        self.texts().into_iter().map(|call| (call.name, serde_json::from_str(&call.arguments).unwrap())).collect()
    }
}

#[test]
fn a_good_call_streams_in_small_pieces_and_keeps_its_bytes() {
    let call = Call::new("write", format!(r#"{{ "path": "a.py",  "content": {} }}"#, json!(lines(400))));
    for route in [Route::Server, Route::Tags, Route::Envelope] {
        let seen = Script { route, ..Script::of(call.clone()) }.run(case(ON));
        assert_eq!(seen.texts(), std::slice::from_ref(&call), "{route:?}");
        assert!(seen.live[0].starts_with(r#"{ "path": "a.py",  "content": "print"#), "{route:?}");
        assert!(seen.live[1..].iter().all(|piece| piece.len() < 100), "{route:?}: {:?}", seen.live);
        assert!(seen.live.concat().len() > call.arguments.len() - 250, "{route:?}");
    }
}

#[test]
fn what_is_in_doubt_is_held_and_repaired() {
    for (draft, start) in [
        (write(r#"{"line": "3", "path": "a.py", "content": FILE}"#), r#"{"path":"a.py","content":"print"#),
        (write(r#"{"path": "a.py", "contents": FILE}"#), r#"{"path":"a.py","content":"print"#),
        (write(r#"{"content": FILE, "Path": "a.py", "mode": "APPEND",}"#), r#"{"content": "print"#),
        (Call { name: "functions.write".into(), ..good() }, r#"{"path": "a.py", "content": "print"#),
    ] {
        let [streamed, whole] = [ON, &[]].map(|flags| Script::of(draft.clone()).run(case(flags)));
        assert!(streamed.live[0].starts_with(start), "{}", streamed.live[0]);
        assert_eq!((streamed.values(), &streamed.changes), (whole.values(), &whole.changes));
        assert_eq!((whole.values().len(), whole.changes.is_empty()), (1, false));
    }
}

#[test]
fn each_long_string_streams_at_any_depth() {
    let draft =
        write(r#"{"path": "a", "content": FILE, "more": [{"name": "b", "text": FILE}, {"text": FILE, "name": "c"}]}"#);
    let seen = Script::of(draft.clone()).run(case(ON));
    assert_eq!(seen.live.concat().matches("line 40").count(), 3);
    assert_eq!(seen.texts(), [draft]);
}

#[test]
fn a_call_that_may_have_to_be_written_again_waits() {
    let raw_newlines = Call::new("write", format!(r#"{{"path": "a", "content": "{}"}}"#, "one line\n".repeat(99)));
    for draft in [
        write(r#"{"path": "a.py", "content": "short"}"#),
        write(r#"{"mode": "sideways", "path": "a.py", "content": FILE}"#),
        write(r#"{"colour": "red", "path": "a.py", "content": FILE}"#),
        write(r#"{"title": FILE, "path": "a.py", "content": ""}"#),
        write(r#"{"code": FILE, "path": "a.py", "content": ""}"#),
        write("{FILE: 1}"),
        Call { name: "erase".into(), ..good() },
        raw_newlines,
    ] {
        let seen = Script { retry: good(), ..Script::of(draft.clone()) }.run(case(ON));
        assert_eq!((seen.live.len(), seen.texts().len()), (0, 1), "{draft:?}");
    }
}

#[test]
fn only_the_first_call_of_one_streamed_choice_is_streamed() {
    let add = Call::new("add", r#"{"a": 1, "b": 2}"#);
    for route in [Route::Server, Route::Tags, Route::Envelope] {
        for (draft, streams) in [(vec![good(), add.clone()], true), (vec![add.clone(), good()], false)] {
            let seen = Script { route, draft: draft.clone(), ..Script::of(good()) }.run(case(ON));
            assert_eq!((seen.texts(), !seen.live.is_empty()), (draft, streams), "{route:?}");
            assert_ne!(seen.reply().calls[0].id, seen.reply().calls[1].id);
        }
    }
    let changes: [fn(&mut Case); 4] = [
        |case| case.flags = &[],
        |case| case.request.stream = false,
        |case| case.request.settings.set("n", &2),
        |case| case.request.tools[3].runs_in_proxy = true,
    ];
    for change in changes {
        let seen = Script::of(good()).run(case(ON).with(change));
        assert_eq!((seen.live.len(), seen.texts()), (0, vec![good()]));
    }
    let plain_text = case(ON).with(|case| case.request.tools[3].input = InputKind::Text);
    let seen = Script::of(write(r#"{"input": FILE}"#)).run(plain_text);
    assert_eq!((seen.live.len(), seen.texts()), (0, vec![Call::new("write", lines(60))]));
}

#[test]
fn a_retry_completes_a_streamed_call_if_it_agrees_with_what_was_sent() {
    let swallowed = json!({"path": "a.py", "content": lines(60) + "</parameter>\n</function>\n</tool_call>"});
    for (draft, retry) in [
        (write(r#"{"content": FILE}"#), write(r#"{"path": "a.py"}"#)),
        (write(r#"{"path": "a.py", "content": FILE, "colour": "red"}"#), write(r#"{"path": "a.py"}"#)),
        (Call::new("write", swallowed.to_string()), good()),
    ] {
        let seen = Script { retry, ..Script::of(draft) }.run(case(ON));
        assert!(!seen.live.is_empty() && seen.changes.contains(&"regenerated"), "{:?}", seen.changes);
        assert_eq!(seen.values(), [("write".to_owned(), json!({"path": "a.py", "content": lines(60)}))]);
    }
}

#[test]
fn a_streamed_call_that_goes_bad_is_withdrawn_with_an_error() {
    let broken = write(r#"{"path": "a.py", "content": FILE oops}"#);
    let other = write(r#"{"path": "a.py", "content": "pass"}"#);
    let beside_faulty = vec![good(), Call::new("add", "{}")];
    for (script, cause) in [
        (Script { finish: Finish::Length, ..Script::of(good()) }, "the reply was cut off"),
        (Script { retry: other, ..Script::of(broken.clone()) }, "the model changed it"),
        (Script::of(broken), "not valid JSON"),
        (Script { draft: beside_faulty, ..Script::of(Call::new("add", "{}")) }, "call to `add` is invalid"),
    ] {
        for flags in [ON, &["--stream-arguments", "--on-failure=text"], &["--stream-arguments", "--on-failure=error"]] {
            let seen = script.run(case(flags));
            assert!(!seen.live.is_empty() && seen.texts().is_empty() && seen.changes.contains(&"failed"), "{seen:?}");
            let error = seen.error.unwrap();
            assert!(error.status == 400 && error.message.contains(cause), "{error:?}");
        }
    }
}

#[test]
fn edits_and_patches_wait_for_their_checks() {
    let strings = |keys: &[&str]| keys.iter().map(|key| (*key, json!({"type": "string"}))).collect::<Value>();
    let list = json!({"path": {}, "changes": {"items": {"properties": strings(&["oldText", "newText"])}}});
    let editor = strings(&["command", "path", "file_text", "old_str", "new_str"]);
    let patch = format!("apply_patch <<EOF\n*** Begin Patch\n{}", lines(60));
    for (name, properties, arguments, streams) in [
        ("alter", strings(&["path", "old", "new"]), json!({"path": "a", "new": lines(60), "old": "x"}), false),
        ("alter", list, json!({"path": "a", "changes": [{"newText": lines(60), "oldText": "x"}]}), false),
        ("alter", strings(&["diff"]), json!({"diff": lines(60)}), false),
        ("edit_file", strings(&["sketch"]), json!({"sketch": lines(60)}), false),
        ("shell", strings(&["command"]), json!({"command": patch}), false),
        ("shell", strings(&["command"]), json!({"command": lines(60)}), true),
        ("editor", editor.clone(), json!({"command": "str_replace", "path": "a", "old_str": lines(60)}), false),
        ("editor", editor, json!({"command": "create", "path": "a", "file_text": lines(60)}), true),
    ] {
        let parameters = Some(to_raw(&json!({"properties": properties})));
        let tool = ToolSpec { name: name.into(), parameters, ..ToolSpec::default() };
        let call = Call::new(name, arguments.to_string());
        let seen = Script::of(call.clone()).run(case(ON).with(|case| case.request.tools.push(tool)));
        assert_eq!((!seen.live.is_empty(), seen.texts()), (streams, vec![call]));
    }
}

/// The content of a JSON string, as models spell it.
fn content() -> impl Strategy<Value = String> {
    const SCRAPS: &[&str] = &[
        "plain words ",
        "}]",
        "{[",
        r"\n",
        r#"\""#,
        r"\\",
        r"\/",
        r"\u00e9",
        r"\ud83d\ude00",
        "é",
        "😀",
        "<b>",
        "```",
        r#"\", \"path\": \""#,
    ];
    const FAULTS: &[&str] = &["\n", r"\d", r"\ud83d", "\""];
    let scrap = prop_oneof![300 => select(SCRAPS), 1 => select(FAULTS)];
    prop::collection::vec(scrap, 40..160).prop_map(|scraps| scraps.concat())
}

fn arguments() -> impl Strategy<Value = String> {
    const SHORT: &[&str] =
        &[r#""line": 3"#, r#""line": "3""#, r#""mode": "Create""#, r#""mode": 7"#, r#""note": null"#, r#""zzz": 1"#];
    let extra = prop_oneof![
        3 => select(SHORT).prop_map(str::to_owned),
        1 => content().prop_map(|text| format!(r#""note": "{text}""#)),
        1 => content().prop_map(|text| format!(r#""more": [{{"name": "b", "text": "{text}"}}]"#)),
    ];
    (select(&["path", "path", "Path"][..]), content(), prop::collection::vec(extra, 0..3))
        .prop_map(|(key, text, extra)| {
            [vec![format!(r#""{key}": "a.py""#), format!(r#""content":"{text}""#)], extra].concat()
        })
        .prop_shuffle()
        .prop_map(|members| format!("{{{}}}", members.join(", ")))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn in_pieces_of_any_size_a_call_means_the_same_or_is_withdrawn(
        route in select(&[Route::Server, Route::Tags, Route::Envelope][..]),
        arguments in arguments(),
        sizes in prop::collection::vec(prop_oneof![4 => 1..12_usize, 1 => 12..400_usize], 1..6),
        finish in prop_oneof![9 => Just(Finish::Stop), 1 => Just(Finish::Length)],
    ) {
        let retry = write(r#"{"path": "a.py", "content": "pass"}"#);
        let script = Script { route, draft: vec![Call::new("write", arguments)], retry, finish, sizes };
        let [streamed, whole] = [ON, &[]].map(|flags| script.run(case(flags)));
        if streamed.error.is_some() {
            prop_assert!(streamed.texts().is_empty() && !streamed.live.is_empty());
            prop_assert!(whole.texts().is_empty() || whole.changes.contains(&"regenerated"), "{:?}", streamed.error);
        } else {
            prop_assert_eq!(streamed.values(), whole.values());
            prop_assert_eq!(streamed.reply().text, whole.reply().text);
            prop_assert_eq!(&streamed.changes, &whole.changes);
        }
        if whole.changes.is_empty() {
            prop_assert_eq!(streamed.texts(), whole.texts());
        }
    }
}
