use serde_json::json;

use super::*;
use crate::bench::reply::{BenchReply, ReceivedCall};
use crate::bench::score::Score;

fn line(id: &str) -> Value {
    let tools = json!([{"type": "function", "function": {"name": "now"}}]);
    json!({"id": id, "messages": [{"role": "user", "content": "Hi"}], "tools": tools, "expect": []})
}

fn ids(text: &str) -> Result<Vec<String>, String> {
    Ok(parse(text, Path::new("x"), &mut HashSet::new())?.into_iter().map(|case| case.name.id).collect())
}

/// The first accepted value of each key that may not be left out.
fn first_choice(accepted: &Value) -> Value {
    match accepted {
        Value::Object(keys) => {
            let required = keys.iter().filter(|(_, values)| !values.as_array().unwrap().contains(&json!("")));
            required.map(|(key, values)| (key.clone(), first_choice(&values[0]))).collect()
        }
        Value::Array(items) => items.iter().map(first_choice).collect(),
        other => other.clone(),
    }
}

#[test]
fn every_built_in_label_is_a_right_and_valid_call() {
    let cases = Case::built_in().unwrap();
    assert_eq!(cases.len(), 176);
    for case in &cases {
        let expect = case.expect.as_ref().unwrap();
        let wanted: &[ExpectedCall] = match expect {
            Expect::Calls(wanted) => wanted,
            Expect::Conflict { .. } => &[],
            Expect::AnyCall | Expect::Chosen(_) => panic!("{} takes any call", case.name.id),
        };
        let call = |it: &ExpectedCall| ReceivedCall {
            name: it.name.clone(),
            arguments: first_choice(&it.arguments.clone().into()),
        };
        let score =
            Score::of(case, expect, &BenchReply { calls: wanted.iter().map(call).collect(), ..BenchReply::default() });
        assert!(score.right && score.valid, "{}: {score:?}", case.name.id);
    }
}

#[test]
fn every_prefix_of_the_built_in_suite_has_as_many_categories_as_it_can() {
    let cases = Case::built_in().unwrap();
    let categories = |length| cases[..length].iter().map(|case: &Case| &*case.name.category).collect::<HashSet<_>>();
    let all = categories(cases.len());
    assert!(all.len() <= 20 && all.is_superset(&["conflicts", "missing", "copies", "languages", "many_tools"].into()));
    for length in 1..=cases.len() {
        assert_eq!(categories(length).len(), length.min(all.len()), "the first {length}");
    }
}

#[test]
fn a_case_may_leave_out_its_expectation_and_after_the_first_its_tools() {
    let bare = json!({"id": "b", "messages": line("b")["messages"]});
    let cases = parse(&format!("{}\n{bare}", line("a")), Path::new("x"), &mut HashSet::new()).unwrap();
    assert_eq!((cases[0].needs_label(), cases[1].needs_label(), &cases[1].tools), (false, true, &cases[0].tools));
    assert!(ids(&bare.to_string()).unwrap_err().contains("`tools`"));
}

#[test]
fn cases_may_be_lines_or_a_list() {
    let (a, b) = (line("a"), line("b"));
    for text in [format!("{a}\r\n\r\n{b}"), format!("{a:#}\n{b:#}\n"), format!("{:#}", json!([a, b]))] {
        assert_eq!(ids(&text).unwrap(), ["a", "b"]);
    }
}

#[test]
fn a_bad_case_gets_its_line_and_the_cause() {
    let with = |key: &str, value: Value| {
        let mut case = line("b");
        case[key] = value;
        case.to_string()
    };
    for (second, cause) in [
        ("{\"id\": ".to_owned(), "not valid JSON: EOF"),
        ("7".to_owned(), "expected an object"),
        (with("id", json!("a")), "`id`: an earlier case is also called `a`"),
        (with("expect", json!("now")), "`expect`: invalid type"),
        (with("expect", json!([{"name": "then", "arguments": {}}])), "`expect`: `then` is not among"),
        (with("messages", json!(["Hi"])), "`messages`: expected one message or more"),
        (with("tools", json!([{"name": "now"}])), "`tools[0].function.name`: expected a string"),
        (
            with("tools", json!([{"function": {"name": "now", "parameters": {"type": "dict"}}}])),
            "`tools[0].function.parameters`: not a valid schema at #/type",
        ),
    ] {
        let error = ids(&format!("{}\n\n{second}", line("a"))).unwrap_err();
        assert!(error.starts_with(&format!("line 3: {cause}")), "{error}");
    }
    assert_eq!(ids("\n").unwrap_err(), "has no cases");
}

#[test]
fn bfcls_files_are_read_with_their_answers() {
    let folder = tempfile::tempdir().unwrap();
    let properties = json!({"type": {"type": "tuple", "items": {"type": "float"}}, "note": {"type": "any"}});
    let function = json!([{"name": "geo.area", "parameters": {"type": "dict", "properties": properties}}]);
    let question = |id| json!({"id": id, "question": [[{"role": "user", "content": "Hi"}]], "function": function});
    let file = [folder.path().join("cases.json")];
    let lines =
        ["live_irrelevance_1-0-0", "live_relevance_1-0-0", "simple_python_1"].map(|id| question(id).to_string());
    std::fs::write(&file[0], lines.join("\n")).unwrap();
    let error = Case::read_all(&file).unwrap_err();
    assert!(error.contains("line 3: `id`: no answer for `simple_python_1` in"), "{error}");

    std::fs::create_dir(folder.path().join("possible_answer")).unwrap();
    let answer = json!({"id": "simple_python_1", "ground_truth": [{"geo.area": {"type": [[1.5]]}}]});
    std::fs::write(folder.path().join("possible_answer/cases.json"), answer.to_string()).unwrap();
    let cases = Case::read_all(&file).unwrap();
    let wanted = json!({"Calls": [{"name": "geo_area", "arguments": {"type": [[1.5]]}}]});
    assert_eq!(json!(cases.iter().map(|it| &it.expect).collect::<Vec<_>>()), json!([{"Calls": []}, "AnyCall", wanted]));
    let properties = json!({"type": {"type": "array", "items": {"type": "number"}}, "note": {}});
    let function = json!({"name": "geo_area", "parameters": {"type": "object", "properties": properties}});
    assert_eq!((&cases[2].tools[0]["function"], cases[2].name.category.as_str()), (&function, "simple_python"));
}
