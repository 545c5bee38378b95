use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::request::RequestError;
use super::*;

fn with_parameter(path: &str, parameter: &Value) -> Api {
    single(path, json!({"parameters": [parameter]}), json!({}))
}

fn refusal(api: &Api, arguments: &Value) -> RequestError {
    api.request(&api.operations()[0], &arguments.to_string()).unwrap_err()
}

fn with_body(media_type: &str, content: &Value) -> Api {
    single("/x", json!({"requestBody": {"content": {media_type: content}}}), json!({}))
}

fn body(request: &Request<Vec<u8>>) -> (&str, &str) {
    (request.headers()["content-type"].to_str().unwrap(), str::from_utf8(request.body()).unwrap())
}

#[test]
fn writes_every_style() {
    for (location, style, explode, written) in [
        ("path", "simple", false, ["/a", "/a,b", "/R,1,G,2"]),
        ("path", "simple", true, ["/a", "/a,b", "/R=1,G=2"]),
        ("path", "label", false, ["/.a", "/.a,b", "/.R,1,G,2"]),
        ("path", "label", true, ["/.a", "/.a.b", "/.R=1.G=2"]),
        ("path", "matrix", false, ["/;c=a", "/;c=a,b", "/;c=R,1,G,2"]),
        ("path", "matrix", true, ["/;c=a", "/;c=a;c=b", "/;R=1;G=2"]),
        ("query", "form", false, ["/?c=a", "/?c=a,b", "/?c=R,1,G,2"]),
        ("query", "form", true, ["/?c=a", "/?c=a&c=b", "/?R=1&G=2"]),
        ("query", "spaceDelimited", false, ["/?c=a", "/?c=a%20b", "/?c=R%201%20G%202"]),
        ("query", "pipeDelimited", false, ["/?c=a", "/?c=a%7Cb", "/?c=R%7C1%7CG%7C2"]),
        ("query", "deepObject", true, ["/?c=a", "/?c%5B0%5D=a&c%5B1%5D=b", "/?c%5BR%5D=1&c%5BG%5D=2"]),
        ("header", "simple", false, ["a", "a,b", "R,1,G,2"]),
        ("header", "simple", true, ["a", "a,b", "R=1,G=2"]),
        ("cookie", "form", false, ["c=a", "c=a,b", "c=R,1,G,2"]),
        ("cookie", "form", true, ["c=a", "c=a; c=b", "R=1; G=2"]),
    ] {
        let parameter = json!({"name": "c", "in": location, "style": style, "explode": explode});
        let api = with_parameter(if location == "path" { "/{c}" } else { "/" }, &parameter);
        for (value, written) in [r#""a""#, r#"["a","b"]"#, r#"{"R":1,"G":2}"#].into_iter().zip(written) {
            let sent = request(&api, &format!(r#"{{"c":{value}}}"#));
            let header = sent.headers().get("c").or(sent.headers().get("cookie")).map(|it| it.to_str().unwrap());
            assert_eq!(header.unwrap_or(&sent.uri().path_and_query().unwrap().as_str()[3..]), written, "{parameter}");
        }
    }
}

#[test]
fn writes_the_rarer_kinds_of_query() {
    for (mut parameter, value, query) in [
        (json!({}), "12345678901234567890123.10", "v=1&q=12345678901234567890123.10"),
        (json!({}), "null", "v=1"),
        (json!({}), r#""""#, "v=1&q="),
        (json!({"explode": false}), "[]", "v=1"),
        (json!({"explode": false}), r#"["a,b","c"]"#, "v=1&q=a%2Cb,c"),
        (json!({"allowReserved": true}), r#""a/b:c&d#e+""#, "v=1&q=a/b:c%26d%23e%2B"),
        (json!({"content": {"application/json": {}}}), r#"{"a":[1.0]}"#, "v=1&q=%7B%22a%22%3A%5B1.0%5D%7D"),
    ] {
        (parameter["name"], parameter["in"]) = ("q".into(), "query".into());
        let sent = request(&with_parameter("/x?v=1#second", &parameter), &format!(r#"{{"q":{value}}}"#));
        assert_eq!(sent.uri().query(), Some(query));
    }
}

#[test]
fn a_value_cannot_leave_its_segment() {
    let api = single("/a/{x}/b", json!({}), json!({}));
    for value in [json!(""), json!("."), json!(".."), json!(null), json!([]), json!([".."])] {
        assert_eq!(refusal(&api, &json!({"x": value})), RequestError::Segment("x".to_owned()));
    }
    assert_eq!(request(&api, r#"{"x":"../?#%2e\\é"}"#).uri().path(), "/v1/a/..%2F%3F%23%252e%5C%C3%A9/b");
    let label = with_parameter("/a/{x}", &json!({"name": "x", "in": "path", "style": "label"}));
    assert_eq!(refusal(&label, &json!({"x": "."})), RequestError::Segment("x".to_owned()));
    let pair = with_parameter("/a/{x}{y}", &json!({"name": "y", "in": "path", "style": "matrix"}));
    assert_eq!(refusal(&pair, &json!({"x": "..", "y": 1})), RequestError::Segment("x".to_owned()));
}

#[test]
fn a_value_cannot_add_a_header_or_a_cookie() {
    let parameters =
        json!([{"name": "X-A", "in": "header"}, {"name": "c", "in": "cookie"}, {"name": "Host", "in": "header"}]);
    let api = single("/x", json!({"parameters": parameters}), json!({}));
    for value in ["a\r\nX-B: 1", "a\n", "a\0b", " a"] {
        assert_eq!(refusal(&api, &json!({"X-A": value})), RequestError::Header("X-A".to_owned()));
    }
    let sent = request(&api, r#"{"X-A":"é","c":"a=; b=\r\n","Host":"other.test"}"#);
    assert_eq!(sent.headers()["x-a"].as_bytes(), "é".as_bytes());
    assert_eq!(sent.headers()["cookie"], "c=a=%3B%20b=%0D%0A");
    assert!(!sent.headers().contains_key("host"));
}

#[test]
fn what_is_configured_is_neither_offered_nor_overridden() {
    let parameters = json!([
        {"name": "X-Key", "in": "header", "required": true}, {"name": "sid", "in": "cookie"}, {"name": "key", "in": "query"},
        {"name": "rest", "in": "query", "schema": {"type": "object"}}, {"name": "jar", "in": "cookie"},
    ]);
    let document = document(json!({"/x": {"get": {"parameters": parameters}}}), json!({}));
    let (api, _) = configured(&document, Some("http://api.test?key=k"), &[("x-key", "h"), ("cookie", "sid=s")]);
    let schema = input_schema(&api);
    let offered = schema["properties"].as_object().unwrap();
    assert_eq!(offered.keys().collect::<Vec<_>>(), ["rest", "jar"]);
    let sent = request(&api, r#"{"X-Key":"1","sid":"2","key":"3","rest":{"a":4},"jar":5}"#);
    assert_eq!(sent.uri(), "http://api.test/x?a=4&key=k");
    assert_eq!([&sent.headers()["x-key"], &sent.headers()["cookie"]], ["h", "sid=s; jar=5"]);
    assert_eq!(refusal(&api, &json!({"rest": {"key": 1}})), RequestError::Configured("rest".to_owned()));
    assert_eq!(refusal(&api, &json!({"jar": {"sid": 1}})), RequestError::Configured("jar".to_owned()));
}

#[test]
fn a_json_body_keeps_digits_and_nulls_and_may_be_left_out() {
    let api = with_body("application/merge-patch+json", &json!({"schema": {"properties": {"a": {}, "b": {}}}}));
    let text = r#"{"a":[1.10,123456789012345678901234567890],"b":null}"#;
    assert_eq!(body(&request(&api, text)), ("application/merge-patch+json", text));
    let empty = request(&api, "{}");
    assert_eq!((empty.headers().get("content-type"), empty.headers()["content-length"].as_bytes()), (None, &b"0"[..]));
}

#[test]
fn writes_forms_and_text() {
    let properties = json!({"a": {}, "list": {}, "deep": {"type": "object"}, "plain": {"type": "object"}});
    let content = json!({"schema": {"properties": properties}, "encoding": {"deep": {"style": "deepObject"}}});
    let sent = request(
        &with_body("application/x-www-form-urlencoded", &content),
        r#"{"a":"x &é","list":[1,2],"deep":{"k":1},"plain":{"k":1}}"#,
    );
    assert_eq!(body(&sent).1, "a=x%20%26%C3%A9&list=1&list=2&deep%5Bk%5D=1&plain=%7B%22k%22%3A1%7D");
    let sent = request(&with_body("text/csv", &json!({})), r#"{"body":"a,\"b\"\n"}"#);
    assert_eq!(body(&sent), ("text/csv; charset=utf-8", "a,\"b\"\n"));
}

#[test]
fn writes_multipart() {
    let properties = json!({"file": {"type": "string", "format": "binary"}, "meta": {"type": "object"}});
    let content = json!({"schema": {"properties": properties, "additionalProperties": true}});
    let sent =
        request(&with_body("multipart/form-data", &content), r#"{"body":{"file":"é\r\n","meta":{},"a\"\r\n":[1,2]}}"#);
    let (content_type, text) = body(&sent);
    let boundary = content_type.strip_prefix("multipart/form-data; boundary=").unwrap();
    let parts = [
        "\"file\"; filename=\"file\"\r\nContent-Type: application/octet-stream\r\n\r\né\r\n",
        "\"meta\"\r\nContent-Type: application/json\r\n\r\n{}",
        "\"a%22%0D%0A\"\r\n\r\n1",
        "\"a%22%0D%0A\"\r\n\r\n2",
    ];
    let parts = parts.map(|part| format!("--{boundary}\r\nContent-Disposition: form-data; name={part}\r\n"));
    assert_eq!(text, format!("{}--{boundary}--\r\n", parts.concat()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_arrives_in_its_own_place(text in r"[./\\?#&=;%@:+ \r\né🎉a2]{3,12}") {
        let api = with_parameter("/{p}/end", &json!({"name": "q", "in": "query"}));
        let sent = request(&api, &json!({"p": text, "q": text}).to_string());
        let decoded = |part| percent_decode_str(part).decode_utf8().unwrap();
        prop_assert_eq!(sent.uri().host(), Some("api.test"));
        prop_assert_eq!(sent.uri().path().split('/').map(decoded).collect::<Vec<_>>(), ["", "v1", &text, "end"]);
        prop_assert_eq!(sent.uri().query().unwrap().split(['&', '=', '+', ';']).map(decoded).collect::<Vec<_>>(), ["q", &text]);
    }
}

#[test]
fn reserved_text_keeps_its_triples_and_a_json_part_is_json() {
    let text = json!({"type": "string"});
    let parameters = [json!({"name": "q", "in": "query", "allowReserved": true}), json!({"name": "r", "in": "query"})];
    let form =
        json!({"schema": {"properties": {"title": text}}, "encoding": {"title": {"contentType": "application/json"}}});
    let operation = json!({"parameters": parameters, "requestBody": {"content": {"multipart/form-data": form}}});
    let sent = request(&single("/x", operation, json!({})), r#"{"q": "a%20b 5%", "r": "%20", "title": "hi"}"#);
    assert_eq!(sent.uri().query(), Some("q=a%20b%205%25&r=%2520"));
    assert!(String::from_utf8_lossy(sent.body()).contains("\r\n\r\n\"hi\"\r\n"));
}
