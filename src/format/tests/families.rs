use super::{call, scan, scan_ending};
use crate::format::ReplySegment;
use crate::json::lenient;

/// `grep(pattern="a b", limit=3)` and then `now()`, as each family writes them.
pub(super) const TWO_CALLS: &[&str] = &[
    "<tool_call>\n{\"name\": \"grep\", \"arguments\": {\"pattern\":\"a b\",\"limit\":3}}\n</tool_call>\n<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>",
    r#"<tool_call>{"arguments": {"pattern":"a b","limit":3}, "name": "grep"}<tool_call>{"name": "now"}"#,
    r#"<tool_call>{"name": "grep", "arguments": {"pattern":"a b","limit":3}</tool_call><tool_call>{'name': 'now', 'arguments': {}}}</tool_call>"#,
    "<tool_call>\n```json\n{\"name\": \"grep\", \"arguments\": {\"pattern\":\"a b\",\"limit\":3}}\n```\n</tool_call><tool_call>now {}</tool_call>",
    "<tool_calls>\n{\"name\": \"grep\", \"arguments\": {\"pattern\":\"a b\",\"limit\":3}}\n{\"name\": \"now\", \"arguments\": {}}\n</tool_calls>",
    r#"<tools>[{"name": "grep", "arguments": {"pattern":"a b","limit":3}}, {"name": "now", "arguments": {}}]</tools>"#,
    r#"<|tool_call|>[{"name": "grep", "arguments": {"pattern":"a b","limit":3}}, {"name": "now", "arguments": {}}]"#,
    r#"<TOOLCALL>[{"name": "grep", "arguments": {"pattern":"a b","limit":3}}, {"name": "now", "arguments": {}}]</TOOLCALL>"#,
    r#"<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "grep", "parameters": {"pattern":"a b","limit":3}}, {"tool_call_id": "1", "tool_name": "now", "parameters": {}}]<|END_ACTION|>"#,
    r#"[TOOL_REQUEST]{"name": "grep", "arguments": {"pattern":"a b","limit":3}}[END_TOOL_REQUEST] [TOOL_REQUEST]{"name": "now", "arguments": {}}[END_TOOL_REQUEST]"#,
    "{\"name\": \"grep\", \"arguments\": {\"pattern\":\"a b\",\"limit\":3}}\n{\"tool\": \"now\", \"args\": {}}\n",
    "```json\n{\"name\": \"grep\", \"arguments\": {\"pattern\":\"a b\",\"limit\":3}}\n```\n\n```\n{\"name\": \"now\", \"arguments\": {}}\n```",
    "```xml\n<tool_call>{\"name\": \"grep\", \"arguments\": {\"pattern\":\"a b\",\"limit\":3}}</tool_call>\n<tool_call>now</tool_call>\n```",
    r#"{"tool_calls": [{"id": "a", "type": "function", "function": {"name": "grep", "arguments": "{\"pattern\":\"a b\",\"limit\":3}"}}, {"function": {"name": "now", "arguments": "{}"}}]}"#,
    "<tool_call>\n<function=grep>\n<parameter=pattern>\na b\n</parameter>\n<parameter=limit>\n3\n</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=now>\n</function>\n</tool_call>",
    "<function=grep>\n<parameter=pattern>\na b\n<parameter=limit>\n3\n</function>\n</tool_call>\n<function=now>\n</function>",
    "<seed:tool_call>\n<function=grep>\n<parameter=pattern>a b</parameter>\n<parameter=limit>3</parameter>\n</function>\n</seed:tool_call>\n<seed:tool_call>\n<function=now>\n</function>\n</seed:tool_call>",
    "<tool_call>grep\n<arg_key>pattern</arg_key>\n<arg_value>a b</arg_value>\n<arg_key>limit</arg_key>\n<arg_value>3</arg_value>\n</tool_call>\n<tool_call>now\n</tool_call>",
    "<tool_call>grep<arg_key>pattern</arg_key><arg_value>a b</arg_value><arg_key>limit</arg_key><arg_value>3</arg_value></tool_call><tool_call>now</tool_call>",
    r#"[TOOL_CALLS]grep[ARGS]{"pattern":"a b","limit":3}[TOOL_CALLS]now[ARGS]{}</s>"#,
    r#"[TOOL_CALLS]grep[CALL_ID]a1b2c3d4e[ARGS]{"pattern":"a b","limit":3}[TOOL_CALLS]now[CALL_ID]f5g6h7i8j[ARGS]{}"#,
    r#"[TOOL_CALLS] [{"name": "grep", "arguments": {"pattern":"a b","limit":3}, "id": "a1b2c3d4e"}, {"name": "now", "arguments": {}}]"#,
    r#"grep[ARGS]{"pattern":"a b","limit":3}now{}"#,
    r#"<|python_tag|>{"name": "grep", "parameters": {"pattern":"a b","limit":3}}; {"type": "function", "name": "now", "parameters": {}}<|eom_id|>"#,
    r#"<function=grep>{"pattern":"a b","limit":3}</function><function=now{}></function>"#,
    r#"<|tool_call_start|>[grep(pattern="a b", limit=3), now()]<|tool_call_end|>"#,
    "[grep(pattern='''a b''', limit = 3,),\n now( )]",
    "```tool_code\nprint(default_api.grep(pattern=r'a b', limit=3))\nnow()\n```",
    r#"<|tool_call>call:grep{pattern:<|"|>a b<|"|>,limit:3}<tool_call|><|tool_call>call:now{}<tool_call|><|tool_response>"#,
    r#"<|tool_call|>call:grep({"pattern":"a b","limit":3})<tool_call|>call:now()"#,
    "<start_function_call>call:grep{pattern:<escape>a b<escape>,limit:3}<end_function_call><start_function_call>call:now{}<end_function_call>",
    r#"<|channel|>analysis<|message|>Search.<|end|><|start|>assistant<|channel|>commentary to=functions.grep <|constrain|>json<|message|>{"pattern":"a b","limit":3}<|call|><|start|>assistant to=functions.now<|channel|>commentary json<|message|>{}<|call|>"#,
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>grep\n```json\n{\"pattern\":\"a b\",\"limit\":3}\n```<｜tool▁call▁end｜>\n<｜tool▁call▁begin｜>function<｜tool▁sep｜>now\n```json\n{}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    r#"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>grep<｜tool▁sep｜>{"pattern":"a b","limit":3}<｜tool▁call▁end｜><｜tool▁call▁begin｜>now<｜tool▁sep｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"#,
    "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"grep\">\n<｜DSML｜parameter name=\"pattern\" string=\"true\">a b</｜DSML｜parameter>\n<｜DSML｜parameter name=\"limit\" string=\"false\">3</｜DSML｜parameter>\n</｜DSML｜invoke>\n<｜DSML｜invoke name=\"now\">\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    "<minimax:tool_call>\n<invoke name=\"grep\">\n<parameter name=\"pattern\">a b</parameter>\n<parameter name=\"limit\">3</parameter>\n</invoke>\n<invoke name=\"now\">\n</invoke>\n</minimax:tool_call>",
    "<function name=\"grep\"><param name=\"pattern\">a b</param><param name=\"limit\">3</param></function>\n<function name=\"now\"></function>",
    r#"<|tool_calls_section_begin|> <|tool_call_begin|> functions.grep:0 <|tool_call_argument_begin|> {"pattern":"a b","limit":3} <|tool_call_end|><|tool_call_begin|>functions.now:1<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>"#,
];

pub(super) fn two_calls() -> [ReplySegment; 2] {
    [call("grep", r#"{"pattern":"a b","limit":3}"#), call("now", "{}")]
}

#[test]
fn reads_each_family() {
    for reply in TWO_CALLS {
        assert_eq!(scan(reply), two_calls(), "{reply}");
    }
}

#[test]
fn the_token_limit_never_leaves_a_call() {
    for reply in TWO_CALLS {
        let named = reply.find("a b").unwrap();
        for (end, _) in reply.char_indices() {
            let pieces = super::scan_parts([&reply[..end]], super::CAP, true);
            assert!(
                pieces == [ReplySegment::Cut] || end < named || reply.contains(r#"{"arguments""#),
                "{}",
                &reply[..end]
            );
            assert!(!pieces.iter().any(|piece| matches!(piece, ReplySegment::Leak(_))), "{}", &reply[..end]);
        }
    }
    assert_eq!(scan_ending("Saving.\n<tool_call>\n<func", true), [super::text("Saving.\n"), ReplySegment::Cut]);
}

#[test]
fn a_call_that_stops_inside_a_value_is_never_completed() {
    for reply in TWO_CALLS {
        let stopped = &reply[..=reply.find("a b").unwrap()];
        for piece in scan(stopped) {
            if let ReplySegment::Leak(call) = piece {
                assert!(lenient::read(&call.arguments).is_err(), "{stopped} gave {call:?}");
            }
        }
    }
}

#[test]
fn element_values_take_their_types_from_the_schema() {
    for (key, written, value) in [
        ("text", "42", r#""42""#),
        ("text", r#"{"a": 1}"#, r#""{\"a\": 1}""#),
        ("text", r#""quoted""#, r#""\"quoted\"""#),
        ("text", "\n  padded \n", r#""\n  padded \n""#),
        ("text", "", r#""""#),
        ("flag", "True", "true"),
        ("flag", "maybe", r#""maybe""#),
        ("list", "['a', 1]", r#"["a",1]"#),
        ("either", "18446744073709551617", "18446744073709551617"),
        ("either", "007", r#""007""#),
        ("either", "true", r#""true""#),
        ("nullable", "null", "null"),
        ("unknown", r#"{"a": 1}"#, r#""{\"a\": 1}""#),
    ] {
        let reply = format!("<function=typed>\n<parameter={key}>\n{written}\n</parameter>\n</function>");
        assert_eq!(scan(&reply), [call("typed", &format!(r#"{{"{key}":{value}}}"#))], "{reply}");
    }
}

#[test]
fn markup_inside_a_value_is_content() {
    let sample = "<tool_call>\n<function=grep>\n<parameter=pattern>\nx\n</parameter>\n</function>\n</tool_call>";
    let xml = "<parameter name=\"a\">1</parameter>\n<parameter name=\"b\">2</parameter>";
    for content in [sample, xml, "ends with </parameter> or </function>", "<function>\n</function>", "```\n}}]"] {
        let arguments = serde_json::json!({"content": content}).to_string();
        let quoted = serde_json::json!(content);
        let mut replies = vec![
            format!(r#"<tool_call>{{"name": "write", "arguments": {arguments}}}</tool_call>"#),
            format!("<tool_call>write<arg_key>content</arg_key><arg_value>{content}</arg_value></tool_call>"),
            format!(r#"<|tool_call>call:write{{content:<|"|>{content}<|"|>}}<tool_call|>"#),
            format!("[write(content={quoted})]"),
        ];
        if content != xml {
            replies.push(format!("<function=write>\n<parameter=content>\n{content}\n</parameter>\n</function>"));
        }
        if content != sample {
            replies.push(format!(r#"<invoke name="write"><parameter name="content">{content}</parameter></invoke>"#));
        }
        for reply in replies {
            assert_eq!(scan(&reply), [call("write", &arguments)], "{reply}");
        }
    }
}

#[test]
fn minicpms_cdata_is_no_part_of_the_value() {
    let reply = r#"<function name="grep"><param name="pattern"><![CDATA[a < b]]></param></function>"#;
    assert_eq!(scan(reply), [call("grep", r#"{"pattern":"a < b"}"#)]);
}

#[test]
fn nested_literals_become_json() {
    let expected = [call("typed", r#"{"list":[{"k":"x"},true,null,[1,-2.50]]}"#)];
    assert_eq!(scan(r#"<|tool_call>call:typed{list:[{k:<|"|>x<|"|>},true,None,[1,-2.50]]}<tool_call|>"#), expected);
    assert_eq!(scan("[typed(list=[{'k': 'x'}, True, None, (1, -2.50)])]"), expected);
}

#[test]
fn faults_in_marked_calls_are_left_for_repair() {
    for (reply, name, arguments) in [
        (r#"<tool_call>{"name": "Find", "arguments": {'a': "\d",}}</tool_call>"#, "Find", r#"{'a': "\d",}"#),
        (r#"<tool_call>{"name": "grep", "id": 4, "pattern": "x"}</tool_call>"#, "grep", r#"{"id": 4, "pattern": "x"}"#),
        (
            r#"<tool_call>{"name": "now", "arguments": {}, "dry_run": true}</tool_call>"#,
            "now",
            r#"{"arguments": {}, "dry_run": true}"#,
        ),
        (r#"<tool_call>{"name": "now" oops}</tool_call>"#, "now", r#"{"name": "now" oops}"#),
        (r#"<tool_call>{"pattern": "x"}</tool_call>"#, "", r#"{"pattern": "x"}"#),
        (r#"<tool_call>{"name": "now""#, "now", "{\""),
        (r#"<|tool_call_start|>[grep("x", 3)]<|tool_call_end|>"#, "grep", "{\""),
        ("<|tool_call>call:grep{pattern:x y}<tool_call|>", "grep", "{\""),
        ("<function=grep>\n<parameter=limit>\n3\n</parameter>\n<parameter=pattern>\nab", "grep", "{\""),
    ] {
        assert_eq!(scan(reply), [call(name, arguments)], "{reply}");
    }
}
