use crate::json::{Node, SyntaxError, lenient};

const LENIENT: &[(&str, &str)] = &[
    (r#"{'a': "isn't True", 'b': True, 'c': None,}"#, r#"{"a":"isn't True","b":true,"c":null}"#),
    (r"{a: [1, 2,], max-n: (1,), t: ('x', 'y'), u: ('z')}", r#"{"a":[1,2],"max-n":[1],"t":["x","y"],"u":"z"}"#),
    ("{\"a\": 1, // one\n /* two */ \"b\": 2 # three\n}", r#"{"a":1,"b":2}"#),
    ("{\"a\": 1 \"b\": \"x\"\n\"c\": 3}", r#"{"a":1,"b":"x","c":3}"#),
    ("[\"all:\n\tcc\n\"]", r#"["all:\n\tcc\n"]"#),
    (r#"["v\d+\.\d+", "C:\Users\users", "\"\w\""]"#, r#"["v\\d+\\.\\d+","C:\\Users\\users","\"\\w\""]"#),
    (r#"["don\'t", 'don\'t', '\x41\U0001F600', r'\n\'']"#, r#"["don't","don't","A😀","\\n\\'"]"#),
    ("[\"\"\"a \"b\"\nc\\n\"\"\", “d”]", r#"["a \"b\"\nc\n","d"]"#),
    (r#"[-1.5e+3, "\ud83d\ude00", false]"#, r#"[-1.5e+3,"😀",false]"#),
];

#[test]
fn keeps_number_text_order_and_repeated_keys() {
    let text = r#"{"z":3.10,"a":[28446744073709551777,1e999,-0],"z":"é\n\"\\"}"#;
    assert_eq!(Node::parse(text).unwrap().to_string(), text);
}

#[test]
fn strict_reading_agrees_with_serde_json() {
    let texts =
        [" [1 , {}] ", "\"\\/\\u00e9\"", "\"\\ud83d\\ude00\"", "\"\\ud83d\"", "\"\\udc00\"", "01", "1.", "-", "+1"];
    let more =
        ["[1,]", "{\"a\":1,}", "{a:1}", "'a'", "True", "\"\n\"", "\"\\d\"", "\"\\'\"", "{}{}", "", "nullx", "NaN"];
    for text in texts.into_iter().chain(more) {
        assert_eq!(Node::parse(text).ok().map(|node| node.to_value()), serde_json::from_str(text).ok(), "{text}");
    }
}

#[test]
fn reads_python_and_javascript_habits() {
    for (text, json) in LENIENT {
        assert_eq!(lenient::read(text).unwrap().to_string(), *json);
    }
}

#[test]
fn every_proper_prefix_is_truncated() {
    for (text, _) in LENIENT {
        for (end, _) in text.char_indices() {
            assert_eq!(lenient::read_prefix(&text[..end]), Err(SyntaxError::Truncated), "{}", &text[..end]);
        }
    }
}

#[test]
fn a_prefix_ends_with_its_value() {
    assert_eq!(lenient::read_prefix(" {} and more"), Ok((Node::Object(vec![]), 3)));
}

#[test]
fn refuses_backslashes_with_two_readings() {
    let texts =
        [r"D:\Work\temp", r"\bword\s", r"\\host\share", r"\x1b[0m", r"my\_file", r"'it\'s'", "f(\\\"a\\n\\\")\n"];
    for text in texts {
        assert_eq!(lenient::read(&format!("\"{text}\"")), Err(SyntaxError::AmbiguousEscape { at: 1 }), "{text}");
    }
}

#[test]
fn refuses_unescaped_quotes_and_bare_words() {
    for text in [r#"{"a": ""id", "name""}"#, r#"{"a": "say "b": "c"}"#, r#"{"a": src}"#, "[007]", "[1, ...]", "[1,,2]"]
    {
        assert!(matches!(lenient::read(text), Err(SyntaxError::Unexpected { .. })), "{text}");
    }
}

#[test]
fn caps_nesting() {
    let long_key = "k".repeat(5000);
    assert!(Node::parse(&format!(r#"{{"{long_key}": 1, "a": []}}"#)).is_ok());
    assert_eq!(Node::parse(&format!(r#"{{"{long_key}": []}}"#)), Err(SyntaxError::TooDeep));
    assert_eq!(Node::parse(&"[".repeat(100_000)), Err(SyntaxError::TooDeep));
    assert_eq!(lenient::read(&"{a:(".repeat(100_000)), Err(SyntaxError::TooDeep));
}
