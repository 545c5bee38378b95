//! How the page shows calls, and what was done to them.

use serde_json::{Value, json};

use super::Browser;
use crate::monitoring::{ask_edit, edit_call};
use crate::rig::{
    Answer, Ask, BAD_ADD, Backend, GOOD_ADD, Proxy, Reply, Say, Upstream, ask_add, file_tool, scripted, tool,
};

#[test]
#[ignore = "needs chromedriver"]
fn the_page_shows_values_as_people_read_them() {
    let browser = Browser::start();
    markup_stays_text(&browser);
    a_long_file_beside_a_renamed_key(&browser);
    escapes_and_directions(&browser);
    edits_and_patches_are_diffs(&browser);
    calls_too_long_to_keep(&browser);
    changes_that_are_easy_to_misread(&browser);
    a_diff_has_enough_contrast(&browser);
    browser.go_dark();
    a_diff_has_enough_contrast(&browser);
}

#[test]
#[ignore = "needs chromedriver"]
fn the_page_tells_what_was_done_and_why() {
    let browser = Browser::start();
    a_call_that_is_cut_off_and_a_repaired_history(&browser);
    recovered_calls(&browser);
    structured_output_parallel_calls_and_retries(&browser);
    advisory_checks(&browser);
    what_was_only_observed_or_not_checked(&browser);
    words_the_request_id_and_the_recording(&browser);
}

/// Opens the page of a new proxy, and makes one turn.
fn show<const N: usize>(browser: &Browser, ask: &Ask, replies: [Reply; N]) -> (Answer, Proxy, Upstream) {
    let (proxy, upstream) = scripted(Backend::Generic, &[], replies);
    let answer = ask.send(&proxy);
    proxy.log_with("outcome=");
    browser.open(&proxy);
    browser.wait("#turns article", |cards| cards.len() == 1);
    (answer, proxy, upstream)
}

fn ask_write() -> Ask {
    Ask::new("Write it.").tool(file_tool("write"))
}

fn ask_any(name: &str) -> Ask {
    Ask::new("Go on.").tool(tool(name, "", &json!({"type": "object"})))
}

fn write(arguments: &Value) -> Reply {
    Reply::call("write", &arguments.to_string())
}

fn markup_stays_text(browser: &Browser) {
    let markup = "<script>document.title='run'</script><img src=x>";
    let _shown = show(browser, &ask_write().with("model", "<b>m</b>"), [write(&json!({"Path": markup}))]);
    browser.expect("article .outcome", &["repaired"]);
    browser.expect("article dd", &[&format!("\"{markup}\"")]);
    browser.expect("article .summary > b", &["<b>m</b>"]);
    assert_eq!(
        browser.run("return [document.querySelector('main script, main img'), document.title]"),
        json!([null, "tooljig"])
    );
}

fn a_long_file_beside_a_renamed_key(browser: &Browser) {
    let file = |lines: usize| {
        (1..=lines).map(|number| format!("print({number})  # a line of a file\n")).collect::<Vec<_>>().concat()
    };
    let _shown = show(browser, &ask_write(), [write(&json!({"content": file(300), "Path": "a.py"}))]);
    browser.expect("article dt", &["content", "Path → path"]);
    browser.expect("article :is(del, ins)", &["Path", "path"]);
    browser.expect("article summary", &["292 more lines"]);
    browser.click("article summary");
    browser.wait("article .line", |lines| lines.len() == 300 && lines[299].starts_with("print(300)"));

    let _shown = show(browser, &ask_write(), [write(&json!({"content": file(3000), "Path": "a.py"}))]);
    browser.expect("article :is(del, ins)", &["Path", "path"]);
    browser.expect_in("article .cut", &["Cut here: 78,509 more bytes"]);
}

fn escapes_and_directions(browser: &Browser) {
    let arguments = r#"{"path": "\u05e9\u05dc\u05d5\u05dd\u202e.txt", "content": "caf\u00e9\n\t\"two\""}"#;
    let _shown = show(browser, &ask_write(), [Reply::call("write", arguments)]);
    browser.expect("article dd bdi", &["שלוםU+202E.txt", "café", "\t\"two\""]);
    browser.expect("article .line", &["café", "\t\"two\""]);
}

fn edits_and_patches_are_diffs(browser: &Browser) {
    let _shown = show(browser, &ask_edit(), [edit_call("def f():\n    return 1", "def f():\n    return 2")]);
    browser.expect("article .line", &["def f():", "    return 1", "    return 2"]);
    browser.expect("article del.line mark, article ins.line mark", &["1", "2"]);

    for patch in [
        "*** Begin Patch\n*** Update File: a.py\n@@\n a\n-old\n+new\n*** End Patch",
        "------- SEARCH\na\nold\n=======\na\nnew\n+++++++ REPLACE\n",
    ] {
        let _shown = show(browser, &ask_any("apply"), [Reply::call("apply", &json!({"diff": patch}).to_string())]);
        assert_eq!([browser.texts("del.line"), browser.texts("ins.line")], [["old"], ["new"]], "{patch}");
    }
}

fn calls_too_long_to_keep(browser: &Browser) {
    let file = |lines| {
        (1..=lines).map(|number| format!("print({number})  # a longer line of a file\n")).collect::<Vec<_>>().concat()
    };
    let (old, new) = (file(520), file(520).replace("(470)", "(0)"));
    let arguments = json!({"path": "a.py", "old_string": old, "new_string": new});
    let _shown = show(browser, &ask_any("edit"), [Reply::call("edit", &arguments.to_string())]);
    browser.expect("article .line mark", &["47"]);
    browser.expect("article .cut", &["467 earlier lines not kept."]);

    // The repair escapes each line break, which takes the call past the size that is kept whole.
    let draft = format!(r#"{{"path": "a.py", "content": "{}"}}"#, file(850));
    assert!(draft.len() < 32 << 10 && draft.len() + 850 > 32 << 10, "{}", draft.len());
    let _shown = show(browser, &ask_write(), [Reply::call("write", &draft)]);
    browser.expect_in("article .notes [data-kind=syntax]:only-child", &["JSON"]);
    browser.expect("article :is(del, ins)", &[]);
}

fn changes_that_are_easy_to_misread(browser: &Browser) {
    let _shown =
        show(browser, &ask_write(), [write(&json!({"path": "a.md", "content": "@@ -1,2 +1,2 @@\n- a\n- b\n"}))]);
    browser.expect("article div.line", &["@@ -1,2 +1,2 @@", "- a", "- b"]);

    let window = json!({"type": "object", "properties": {"window": {"type": "object", "properties": {"unit": {}}}}});
    let _shown =
        show(browser, &Ask::new("Go.").tool(tool("f", "", &window)), [Reply::call("f", r#"{"window.unit": 1}"#)]);
    browser.expect("article dt", &["\"window.unit\" → window.unit"]);
    browser.expect("article .notes [data-kind=nest_key]:only-child code", &["/window/unit"]);

    let arguments = json!({"path": "a.py", "old_string": "a\nb", "new_string": "a\nb\n"});
    let _shown = show(browser, &ask_any("edit"), [Reply::call("edit", &arguments.to_string())]);
    browser.expect("article :is(del, ins).line", &["b", "b↵"]);
}

fn a_diff_has_enough_contrast(browser: &Browser) {
    const LEAST_CONTRAST: &str = "
        const pixel = new OffscreenCanvas(1, 1).getContext('2d');
        const light = (colours) => {
            for (pixel.fillStyle of colours) pixel.fillRect(0, 0, 1, 1);
            const linear = (it) => (it <= 10 ? it / 3294.6 : ((it / 255 + 0.055) / 1.055) ** 2.4);
            const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data].map(linear);
            return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
        };
        const grounds = (node) => (node ? [...grounds(node.parentElement), getComputedStyle(node).backgroundColor] : []);
        const contrast = (node) => Math.exp(Math.abs(Math.log(light([getComputedStyle(node).color]) / light(grounds(node)))));
        return Math.min(...[...document.querySelectorAll('article :is(del, ins, mark, .line)')].map(contrast));";
    let _shown = show(browser, &ask_edit(), [edit_call("def f():\n    return 1", "def f():\n    return 2")]);
    let contrast = browser.run(LEAST_CONTRAST);
    assert!(contrast.as_f64().is_some_and(|contrast| contrast >= 4.5), "{contrast}");
}

fn what_was_only_observed_or_not_checked(browser: &Browser) {
    let (proxy, _upstream) = scripted(Backend::Generic, &["--observe"], [Reply::call("add", r#"{"a": 31}"#)]);
    browser.open(&proxy);
    ask_add().send(&proxy);
    browser.expect_in("article .notes [data-kind=regenerated]:only-child", &["Would have", "retry"]);
    browser.expect("#tools th", &["would fail", "would retry", "would repair"]);

    let ask = Ask::new("Go to x.").tool(tool("go", "", &json!({"properties": {"to": {"pattern": "(?<open"}}})));
    let _shown = show(browser, &ask, [Reply::call("go", r#"{"to": "x"}"#)]);
    browser.expect("article .outcome, #tools", &["unchanged", "None so far."]);
}

fn a_call_that_is_cut_off_and_a_repaired_history(browser: &Browser) {
    let parsed = Say::text("").and_call("write", r#"{"path": "a", "content": "unfini"#);
    let in_text = Say::text(r#"<tool_call>{"name": "write", "arguments": {"path": "a", "content": "unfini"#);
    for say in [parsed, in_text] {
        let _shown = show(browser, &ask_write(), [Reply::Say(Say { cut_off: true, ..say })]);
        browser.expect("article .outcome", &["cut off: call lost"]);
        browser.expect_in("article .call", &["unfini"]);
    }
    let _shown = show(browser, &ask_write(), [Reply::Say(Say { cut_off: true, ..Say::text("") })]);
    browser.expect("article .outcome", &["cut off"]);

    let call = json!({"id": "c", "type": "function", "function": {"name": "add", "arguments": "{\"a\": 1,"}});
    let messages = json!([
        {"role": "user", "content": "Add 31 and 11."}, {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Error"},
    ]);
    let _shown = show(browser, &ask_add().with("messages", messages), [Reply::call("add", GOOD_ADD)]);
    browser.expect("article .outcome", &["unchanged"]);
    browser.expect("article .stage:has([data-kind=history_mended]) h3", &["Request"]);
}

fn recovered_calls(browser: &Browser) {
    let call = format!(r#"<tool_call>{{"name": "add", "arguments": {GOOD_ADD}}}</tool_call>"#);
    for stream in [false, true] {
        let _shown = show(browser, &ask_add().streamed(stream), [Reply::text(&format!("Let me add. {call}"))]);
        browser.expect("article .source :is(h5, .line)", &["In the model's text", &call]);
        browser.expect("article dd", &["31", "11"]);
    }
    let _shown = show(browser, &ask_add(), [Reply::Say(Say { reasoning: format!("Hm. {call}"), ..Say::text("") })]);
    browser.expect("article .source :is(h5, .line)", &["In the model's reasoning", &format!("Hm. {call}")]);
}

fn structured_output_parallel_calls_and_retries(browser: &Browser) {
    let schema = json!({"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]});
    let format = json!({"type": "json_schema", "json_schema": {"name": "s", "schema": schema}});
    let _shown = show(browser, &Ask::new("Add.").with("response_format", format), [Reply::text(r#"{"sum": "42"}"#)]);
    browser.expect("article :is(h4, del, ins)", &["Structured output", "\"42\"", "42"]);

    let parallel = Say::text("").and_call("add", GOOD_ADD).and_call("add", r#"{"function": "add", "a": 11, "b": 31}"#);
    let _shown = show(browser, &ask_add(), [Reply::Say(parallel)]);
    browser.expect("article .call:has(.notes) h4", &["2. add"]);
    browser.expect_in("article .notes [data-kind=drop_echo]:only-child", &["key"]);

    let retry = |arguments| Reply::envelope(&[("add", arguments)]);
    let _shown = show(browser, &ask_add(), [Reply::call("add", BAD_ADD), retry(r#"{"a": 31}"#), retry(r#"{"b": 11}"#)]);
    browser.expect("article :is(.outcome, h3)", &["failed", "Draft", "Retry 1", "Retry 2"]);
    browser.expect("article dt", &["value1", "value2", "a", "b"]);
    browser.expect_in("article .stage:last-of-type [data-kind=failed]", &["/a", "this required key is missing"]);
}

fn advisory_checks(browser: &Browser) {
    let _shown = show(browser, &ask_edit(), [edit_call("def f():\n  return 1", "def f():\n  return 2")]);
    browser.expect("article [data-kind=text_repaired] code", &["/old_string", "/new_string"]);
    browser.expect("article .line", &["def f():", "    return 1", "    return 2"]);
    browser.click("article summary");
    browser.expect("article details del.line", &["  return 1", "  return 2"]);

    let _shown = show(browser, &ask_edit(), [edit_call("def g():", "def h():"), Reply::Error(500, "busy".into())]);
    browser.expect("article :is(.outcome, h3)", &["flagged", "Draft", "Retry 1", "Delivered"]);
    browser.expect_in("article [data-kind=regenerated]", &["edit check", "retry"]);
    browser.expect_in("article [data-kind=flagged]", &["edit check"]);
}

fn words_the_request_id_and_the_recording(browser: &Browser) {
    let folder = tempfile::tempdir().unwrap();
    let flags = ["--record", folder.path().to_str().unwrap(), "--record-all"];
    let (proxy, _upstream) = scripted(Backend::Generic, &flags, [Reply::text("It is 42.")]);
    let response = ask_add().open(&proxy);
    proxy.log_with("recorded");
    browser.open(&proxy);
    browser.expect("article .remark", &["The model answered in words."]);
    let id = response.headers()["x-request-id"].to_str().unwrap();
    browser.expect("article .id", &[id]);
    let linked = browser.run("return fetch(document.querySelector('article a').href).then((it) => it.json())");
    assert_eq!((&linked["id"], &linked["request"]), (&json!(id), &ask_add().body()));

    let (proxy, _upstream) =
        scripted(Backend::Generic, &[&flags[..], &["--max-record-size", "100"]].concat(), [Reply::text("Hi")]);
    browser.open(&proxy);
    ask_add().send(&proxy);
    browser.expect_in("article .references", &["not recorded: it is larger than --max-record-size"]);
    browser.expect("article a", &[]);
}
