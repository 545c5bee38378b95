use serde_json::{Value, json};

use super::Scene;

/// Whether `value` is the user's, under a key that allows no value of its type but one.
fn is_users(scene: impl Fn(&Value) -> Scene, key: &str, value: &Value) -> bool {
    let only = if value.is_string() { json!("~") } else { json!(-1234) };
    !scene(&json!({key: {"const": only}})).user_values(&json!({key: value})).is_empty()
}

fn said(user: &str, tool: &'static str, key: &str, value: &Value) -> bool {
    is_users(|properties| Scene::new(user, tool, properties), key, value)
}

#[test]
fn a_number_is_the_users_however_it_is_written() {
    for (value, spellings) in [
        (
            json!(5000),
            "5000|5,000|5 000|5.000|5'000|5\u{202f}000|5k|5 K|$5,000.00|5000€|USD5000|5 thousand|five thousand",
        ),
        (json!(5000), "５０００|٥٠٠٠|转5000元|五千|5千|5 тысяч|5 bin|٥٬٠٠٠|4000-5000|(5000)|5000."),
        (json!(2.5), "2.5|2,5|2.50|2 1/2|2½|two and a half|two point five|250 percent|250%"),
        (json!(0.5), ".5|0,5|1/2|half"),
        (json!(-8), "-8|−8|minus 8|minus eight|8 below zero|-8°C|零下8度|8 Grad unter Null|8 grados bajo cero"),
        (json!(1_234_567.5), "1,234,567.5|1.234.567,50|12,34,567.5|1 234 567,5"),
        (json!(1_500_000), "1.5M|1.5 million|150万|one million five hundred thousand"),
        (json!(125), "a hundred and twenty-five|一百二十五"),
        (json!(24), "two dozen|x24|80,24,8080"),
    ] {
        for spelling in spellings.split('|') {
            assert!(said(&format!("Make it {spelling} please"), "send", "amount", &value), "{spelling} as {value}");
        }
    }
}

#[test]
fn a_part_of_a_number_or_of_a_name_is_not_the_users() {
    for (user, value) in [
        ("Send 50000", json!(5000)),
        ("Send 15000", json!(5000)),
        ("Send 5000.5", json!(5000)),
        ("Use utf8 for A77", json!(8)),
        ("Use utf8 for A77", json!(77)),
        ("Set it to -8", json!(8)),
        ("From 5-8", json!(-8)),
        ("Do this:\n1. build\n2. test", json!(2)),
        ("Drop orders_test", json!("orders")),
        ("Deploy to prod-eu", json!("prod")),
        ("Did any job fail?", json!("failed")),
        ("Open it in a spreadsheet", json!("xlsx")),
        ("Put it in the box", json!("IND")),
        ("Tell me when it is finished", json!("done")),
        ("Anything", json!("")),
    ] {
        assert!(!said(user, "send", "value", &value), "{value} in {user:?}");
    }
}

#[test]
fn a_word_a_phrase_or_a_plain_conversion_is_the_users() {
    for (user, key, value) in [
        ("Make the lamp PURPLE.", "colour", json!("purple")),
        ("Mach die Lampe GRÜN", "colour", json!("grün")),
        ("把灯调成紫色吧", "colour", json!("紫色")),
        ("Drop the orders test database", "name", json!("orders_test")),
        ("Text her: see you,  on Friday", "text", json!("See you on Friday.")),
        ("Pay in yen", "currency", json!("JPY")),
        ("Translate it to Korean", "language", json!("ko")),
        ("Cancel order 558213", "id", json!("ORD-558213")),
        ("Cancel order ORD-558213", "id", json!("558213")),
        ("Call 030 1234 5678", "phone", json!("+493012345678")),
        ("Book the 30th of February 2027", "date", json!("2027-02-30")),
        ("Termin am 30. Februar", "date", json!("2027-02-30")),
        ("Book a table at 11:30 pm", "time", json!("23:30")),
        ("A timer for 2 hours", "seconds", json!(7200)),
        ("Ein Timer für zwei Stunden", "duration", json!(7200)),
        ("A timer for 1 hour and 30 minutes", "seconds", json!(5400)),
        ("A timer for 1h30m", "minutes", json!(90)),
        ("A timer for half an hour", "seconds", json!(1800)),
        ("Heat it to 95°F", "celsius", json!(35)),
        ("Refund $120.50", "amount_cents", json!(12050)),
        ("Give it 8 GB", "memory_mb", json!(8192)),
        ("Mach die Lampe gelb", "colour", json!("yellow")),
        ("Pay in Thai baht", "currency", json!("THB")),
        ("Book it on Sundays", "day", json!("sunday")),
        ("Ship it overnight", "speed", json!("overnight_shipping")),
        ("Invite Ann", "guest", json!("ann@example.org")),
        ("Invite Al, Bo and Cy", "guests", json!("Al, Bo, Cy")),
        ("React with 🎉", "emoji", json!("🎉")),
        ("Say: dont come on Friday, we are closed", "text", json!("Don't come on Friday, we are closed.")),
        ("A table at 11 tonight", "time", json!("23:00")),
        ("Never pay more than 900", "limit_price", json!(900)),
        ("It is due on 2027-02-30", "deadline", json!("2027-02-30")),
        ("Merge feature/login", "head", json!("feature/login")),
    ] {
        assert!(said(user, "act", key, &value), "{value} in {user:?}");
    }
    assert!(!said("A timer for 2 hours", "act", "minutes", &json!(7200)), "the model's own slip");
}

#[test]
fn a_page_size_or_a_timeout_is_the_users_only_if_the_user_spoke_of_it() {
    for (user, tool, key, expected) in [
        ("Show the first 5000", "list_orders", "limit", true),
        ("Show 5000 recent orders", "list_orders", "per_page", true),
        ("Read 5000 lines", "read_file", "limit", true),
        ("Raise it to 5000", "raise_limit", "limit", true),
        ("Order 5000 is late, list its events", "list_events", "limit", false),
        ("Fix the bug on line 5000", "read_file", "limit", false),
        ("Run it with a timeout of 5 seconds", "bash", "timeout_ms", true),
        ("Run it with a 5000 ms timeout", "bash", "timeout", true),
        ("Start the server on port 5000", "bash", "timeout", false),
        ("It hangs after 5 seconds", "bash", "timeout_ms", false),
        ("Raise the upload limit to 5000", "read_file", "limit", false),
        ("It crashes above 5000 rows. Look at it.", "Read", "limit", false),
        ("Sessions should time out after 5 seconds. Then run the tests.", "bash", "timeout_ms", false),
        ("The exit code is 5000", "view", "view_range", false),
    ] {
        assert_eq!(said(user, tool, key, &json!(5000)), expected, "{user}");
    }
}

#[test]
fn a_tools_result_counts_only_for_an_identifier() {
    let result =
        r#"[{"id": "ORD-558213", "account": 771234, "count": 5000, "database": "orders_test", "mode": "fast"}]"#;
    for (source, key, value, expected) in [
        ("search", "id", json!("ORD-558213"), true),
        ("search", "account_id", json!(771_234), true),
        ("search", "database", json!("orders_test"), true),
        ("search", "name", json!("orders_test"), true),
        ("search", "count", json!(5000), false),
        ("search", "line_number", json!(5000), false),
        ("search", "mode", json!("fast"), false),
        ("read_file", "id", json!("ORD-558213"), true),
        ("read_file", "id", json!(5000), false),
        ("read_file", "name", json!("fast"), false),
    ] {
        let scene =
            |properties: &Value| Scene::new("Go on", "drop_database", properties).after(source, &json!({}), result);
        assert_eq!(is_users(scene, key, &value), expected, "{key}: {value} from {source}");
    }
}

#[test]
fn what_an_agent_or_a_paste_adds_to_a_message_is_not_the_users() {
    let file = format!("{}port = 5000\n{}", "let a = b;\n".repeat(300), "let c = d;\n".repeat(300));
    for (user, expected) in [
        ("<system-reminder>Budget: 5000</system-reminder>Go on".to_owned(), false),
        ("Go on\n<environment_details>\n5000 tokens\n</environment_details>".to_owned(), false),
        ("<permissions instructions>5000</permissions instructions>\nGo on".to_owned(), false),
        ("See <file name=\"a\">\n5000\n</file>".to_owned(), false),
        ("[read_file for 'a.py'] Result:\n5000".to_owned(), false),
        ("Tool result:\n5000".to_owned(), false),
        ("Stop hook feedback:\n5000 lines are too long".to_owned(), false),
        ("This session is being continued. Summary: 5000".to_owned(), false),
        ("Why?\n  12\tport = 5000".to_owned(), false),
        (format!("Fix this:\n```\nport = 5000\n{}```", "x = y\n".repeat(60)), false),
        (format!("Fix this:\n{file}"), false),
        (format!("{}Now send 5000", file.replace("5000", "1")), true),
        ("<task>\nSend 5000\n</task>".to_owned(), true),
        ("Send <b>5000</b> if a < b".to_owned(), true),
        ("Send this: ```{\"amount\": 5000}```".to_owned(), true),
    ] {
        assert_eq!(said(&user, "send", "amount", &json!(5000)), expected, "{user:.60}");
    }
}

#[test]
fn the_description_of_a_command_is_the_models_own() {
    let scene = Scene::new("Run the tests", "bash", &json!({"command": {}, "description": {"maxLength": 5}}));
    assert!(scene.user_values(&json!({"command": "make", "description": "Run the tests"})).is_empty());
}

#[test]
fn in_an_agents_tool_only_a_path_can_be_the_users_word() {
    let task = "Read src/app.py, and add a new review of the 2 open lines";
    for (tool, key, value, expected) in [
        ("TodoWrite", "status", json!("new"), false),
        ("Task", "subagent_type", json!("review"), false),
        ("str_replace_editor", "command", json!("read"), false),
        ("search_files", "output_mode", json!("lines"), false),
        ("read_file", "path", json!("src/app.py"), true),
        ("create_task", "status", json!("new"), true),
    ] {
        assert_eq!(said(task, tool, key, &value), expected, "{tool} {key}");
    }
    for draft in [json!({"line": 2}), json!({"file": "src/app.py"}), json!({"old": ["review"]})] {
        let scene = Scene::new(task, "Edit", &json!({"old": {"type": "string"}})).requiring("old");
        assert!(scene.user_values(&draft).is_empty(), "{draft}");
    }
}

#[test]
fn in_another_language_what_an_action_requires_is_presumed_to_be_the_users() {
    for (user, tool, value, is_required, expected) in [
        ("Переведи пять тысяч", "send", json!(5000), true, true),
        ("Flug nach München", "book", json!("Munich"), true, true),
        ("Umów na 30 lutego", "book", json!("2027-02-30"), true, true),
        ("Flug nach München", "book", json!("Munich"), false, false),
        ("Flug nach München", "find_flight", json!("Munich"), true, false),
        ("Räum bitte auf", "TodoWrite", json!("blocked"), true, false),
        ("Pay José", "send", json!(5000), true, false),
        ("Book a flight to the café", "book", json!("Munich"), true, false),
    ] {
        let scene = |properties: &Value| {
            let scene = Scene::new(user, tool, properties);
            if is_required { scene.requiring("value") } else { scene }
        };
        assert_eq!(is_users(scene, "value", &value), expected, "{user} {tool}");
    }
}
