use serde_json::{Value, json};

use super::{Node, Scene, Signature};

/// What the user said, the key and its schema, the draft's value, one that says the same, and some that do not.
type Row = (&'static str, &'static str, Value, Value, Option<Value>, Value);

fn check(tool: &'static str, rows: impl IntoIterator<Item = Row>) {
    for (user, key, schema, draft, same, bent) in rows {
        let scene = Scene::new(user, tool, &json!({key: schema}));
        let is_same = |value: &Value| scene.is_same(&json!({key: draft}), &[json!({key: value})]);
        assert!(same.as_ref().is_none_or(is_same), "{user}: {same:?}");
        for value in bent.as_array().unwrap() {
            assert!(!is_same(value), "{user}: {value}");
        }
        assert!(!scene.is_same(&json!({key: draft}), &[json!({})]), "{user}: left out");
    }
}

#[test]
#[rustfmt::skip]
fn a_number_is_the_same_only_by_the_factor_of_a_unit_that_the_user_named() {
    let up_to = |maximum: f64| json!({"type": "number", "maximum": maximum});
    check("act", [
        ("Send 5000", "amount", up_to(1000.0), json!(5000), None, json!([500, 1000, 5, 50])),
        ("Cool to -8", "celsius", json!({"minimum": 0}), json!(-8), None, json!([8, 0])),
        ("Buy 2.5", "shares", json!({"type": "integer"}), json!(2.5), None, json!([2, 3, 25])),
        ("7200 seconds", "seconds", up_to(3600.0), json!(7200), None, json!([120, 2, 720])),
        ("7200 seconds", "minutes", up_to(600.0), json!(7200), Some(json!(120)), json!([2, 72])),
        ("2 hours", "seconds", up_to(3600.0), json!(7200), None, json!([2, 120])),
        ("2 hours", "duration", up_to(3600.0), json!(7200), None, json!([2, 120])),
        ("2.5 hours", "duration", json!({"type": "integer", "description": "In minutes, up to a day"}), json!(2.5), Some(json!(150)), json!([2, 9000])),
        ("400 F", "celsius", up_to(250.0), json!(400), Some(json!(204)), json!([200, 250, 40])),
        ("40 percent", "opacity", up_to(1.0), json!(40), Some(json!(0.4)), json!([1, 0.04])),
        ("40 percent", "brightness", json!({"type": "integer"}), json!(0.4), Some(json!(40)), json!([4, 0])),
        ("40 percent", "discount", up_to(25.0), json!(40), None, json!([0.4, 4, 25])),
        ("250 percent", "opacity", up_to(1.0), json!(2.5), None, json!([1, 0.25])),
        ("12.50 euros", "cents", json!({"type": "integer"}), json!(12.5), Some(json!(1250)), json!([12, 125])),
        ("Send 5,000", "amount", up_to(9000.0), json!("5,000"), Some(json!(5000)), json!([5, 500])),
        ("90 minutes", "seconds", up_to(9000.0), json!("90 minutes"), Some(json!(5400)), json!([90])),
        ("Send $5", "amount", json!({"minimum": 10, "description": "In major units, not cents"}), json!(5), None, json!([500])),
        ("12.50 euros", "amount", json!({"type": "integer", "description": "In the smallest unit"}), json!(12.5), Some(json!(1250)), json!([12])),
        ("Give 150%", "rate", json!({"maximum": 100, "description": "A ratio, in percent"}), json!(150), None, json!([1.5])),
        ("Kauf 1.000 Stück", "count", json!({"type": "integer"}), json!("1.000"), Some(json!(1000)), json!([100])),
        ("For four people", "guests", json!({"type": "integer"}), json!("four people"), Some(json!(4)), json!([5])),
        ("A table at 11pm", "hour", up_to(22.0), json!(23), None, json!([11, 22])),
        ("Turn it on", "power", json!({"type": "boolean"}), json!("on"), Some(json!(true)), json!([false])),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_string_is_the_same_only_in_another_notation() {
    let like = |pattern: &str| json!({"type": "string", "pattern": pattern});
    let (date, time) = (like(r"^\d{4}-(0\d|1[0-2])-\d\d$"), like(r"^([01]\d|2[0-3]):\d\d$"));
    check("cancel_order", [
        ("Cancel 5582", "id", like(r"^ORD-\d{4}$"), json!("5582"), Some(json!("ORD-5582")), json!(["ORD-5583"])),
        ("Cancel order 5582", "id", like(r"^ORD-\d{4}$"), json!("order 5582"), Some(json!("ORD-5582")), json!([])),
        ("Cancel ORD-558213", "id", like(r"^ORD-\d{4}$"), json!("ORD-558213"), None, json!(["ORD-5582", "ORD-8213"])),
        ("Cancel 48 of OPS", "id", like(r"^[A-Z]+-\d+$"), json!("48"), Some(json!("OPS-48")), json!(["DEV-48", "OPS-480"])),
        ("PIN 4821", "pin", like(r"^\d{6}$"), json!("4821"), None, json!(["004821", "482100", "482148", "648210"])),
        ("Plate ab 12 cd", "plate", like("^[A-Z0-9]+$"), json!("ab 12 cd"), Some(json!("AB12CD")), json!(["AB12"])),
        ("Size 2.5", "size", like(r"^\d+$"), json!("2.5"), None, json!(["25", "2"])),
        ("Use a-b-c", "password", like("^[a-z]+$"), json!("a-b-c"), None, json!(["abc"])),
        ("Say do not come", "text", json!({"maxLength": 9}), json!("do not come"), None, json!(["do not", "donotcome", "do come"])),
        ("Open example.org", "url", json!({"format": "uri"}), json!("example.org"), Some(json!("https://example.org")), json!(["https://example.com"])),
        ("At 6:45 pm", "time", time.clone(), json!("6:45 pm"), Some(json!("18:45")), json!(["06:45", "18:00"])),
        ("At 6:45 pm", "time", time.clone(), json!("6:45"), Some(json!("18:45")), json!(["06:45"])),
        ("Um 18 Uhr", "time", time.clone(), json!("18 Uhr"), Some(json!("18:00")), json!(["08:00"])),
        ("At 27:15", "time", time, json!("27:15"), None, json!(["03:15", "23:15", "07:15"])),
        ("On March 5, 2027", "date", date.clone(), json!("March 5, 2027"), Some(json!("2027-03-05")), json!(["2027-05-03", "2026-03-05"])),
        ("Le 5 mars 2027", "date", date.clone(), json!("5 mars 2027"), Some(json!("2027-03-05")), json!(["2027-04-05"])),
        ("On 14.03.2027", "date", date.clone(), json!("14.03.2027"), Some(json!("2027-03-14")), json!(["2027-03-04"])),
        ("Tomorrow", "date", date.clone(), json!("tomorrow"), Some(json!("2027-03-05")), json!([])),
        ("On 2027-14-03", "date", date, json!("2027-14-03"), None, json!(["2027-03-14", "2027-12-03"])),
        ("On February 30", "date", json!({"format": "date"}), json!("2027-02-30"), None, json!(["2027-02-28", "2027-03-02"])),
        ("For 90 minutes", "length", json!({"format": "duration"}), json!("90 minutes"), Some(json!("PT1H30M")), json!(["PT1H", "PT90S"])),
        ("Cancel 5582", "id", like(r"^ORD-\d{6}$"), json!("5582"), Some(json!("ORD-005582")), json!(["ORD-558200"])),
        ("Use 1.2.10", "version", like(r"^\d+\.\d+$"), json!("1.2.10"), None, json!(["12.10", "1.210"])),
        ("Type AB-", "blood", like(r"^[ABO]+\+?$"), json!("AB-"), None, json!(["AB+", "AB"])),
        ("Refund -25.50 EUR", "sum", like(r"^[\d.]+ EUR$"), json!("-25.50 EUR"), None, json!(["2550 EUR", "25.50 EUR"])),
        ("Charge $1,200", "sum", like(r"^\d+\.\d\d$"), json!("$1,200"), Some(json!("1200.00")), json!(["1.20"])),
        ("Call 030 1234567", "phone", like(r"^\+\d+$"), json!("030 1234567"), Some(json!("+49301234567")), json!(["+4930123456"])),
        ("Drop a.txt", "path", like("^/"), json!("a.txt"), Some(json!("/home/a.txt")), json!(["/home/old-a.txt", "/a.txt.bak", "/a.txt/.."])),
        ("Open example.org", "url", json!({"format": "uri"}), json!("example.org"), Some(json!("https://www.example.org")), json!([])),
        ("To Germany", "country", like("^[A-Z]{2}$"), json!("Germany"), Some(json!("DE")), json!(["GE"])),
        ("Say do not come at 5pm", "text", json!({"maxLength": 11}), json!("do not come at 5pm"), None, json!(["come at 5pm"])),
        ("Al, Bo and Cy", "guests", json!({"type": "array"}), json!("Al, Bo and Cy"), Some(json!(["Al", "Bo", "Cy"])), json!([["Al", "Bo"]])),
        ("Plot 3, 3, 5", "points", json!({"maxItems": 2}), json!([3, 3, 5]), None, json!([[3, 5]])),
    ]);
}

#[test]
#[rustfmt::skip]
fn only_one_member_of_an_enum_can_plainly_mean_the_same() {
    let of = |members: &str| json!({"type": "string", "enum": members.split(' ').collect::<Vec<_>>()});
    check("drop_database", [
        ("In euros", "currency", of("USD EUR"), json!("euros"), Some(json!("EUR")), json!(["USD"])),
        ("In JPY", "currency", of("USD EUR"), json!("JPY"), None, json!(["USD", "EUR"])),
        ("In German", "language", of("en de"), json!("German"), Some(json!("de")), json!(["en"])),
        ("In Estonian", "language", of("en es"), json!("Estonian"), None, json!(["es"])),
        ("To Ukraine", "country", of("UK US"), json!("Ukraine"), None, json!(["UK"])),
        ("In Fahrenheit", "scale", of("C F"), json!("Fahrenheit"), Some(json!("F")), json!(["C"])),
        ("Drop orders_test", "name", of("orders users"), json!("orders_test"), None, json!(["orders"])),
        ("Drop orders", "name", of("orders_test users"), json!("orders"), None, json!(["orders_test"])),
        ("Drop the billing database", "name", of("billing users"), json!("billing database"), Some(json!("billing")), json!(["users"])),
        ("Purple, not green", "colour", of("red green"), json!("purple"), None, json!(["green"])),
        ("Say when done", "status", of("pending completed"), json!("done"), Some(json!("completed")), json!(["pending"])),
        ("At 11 am", "slot", of("09:00 10:00"), json!("11:00"), None, json!(["10:00"])),
        ("By air", "way", json!({"oneOf": [{"const": "A1", "title": "Air"}, {"const": "S1", "title": "Sea"}]}), json!("air"), Some(json!("A1")), json!(["S1"])),
        ("To California", "state", of("CA NY"), json!("California"), Some(json!("CA")), json!(["NY"])),
        ("In German", "language", of("en-US de-DE"), json!("German"), Some(json!("de-DE")), json!(["en-US"])),
        ("Fly business", "cabin", of("first_class business_class"), json!("business"), Some(json!("business_class")), json!(["first_class"])),
        ("Fly business class", "cabin", of("first business"), json!("business class"), Some(json!("business")), json!(["first"])),
        ("To heating", "state", of("heat cool"), json!("heating"), Some(json!("heat")), json!(["cool"])),
        ("Give 500 mcg", "unit", of("mg g"), json!("µg"), None, json!(["mg"])),
    ]);
    check("get_forecast", [
        ("The temperature", "detail", of("low_temperature wind"), json!("temperature"), Some(json!("low_temperature")), json!(["wind"])),
        ("Where it is windy", "detail", of("not_windy wet"), json!("windy"), None, json!(["not_windy"])),
    ]);
}

#[test]
fn a_value_may_move_to_another_key_that_means_the_same() {
    let properties =
        json!({"rooms": {"maximum": 5}, "nights": {}, "memo": {}, "celsius": {"maximum": 30}, "fahrenheit": {}});
    for (user, draft, retry, expected) in [
        ("Book 2 rooms for 14 nights", json!({"rooms": 14, "nights": 2}), json!({"rooms": 2, "nights": 14}), true),
        ("Book 14 nights", json!({"rooms": 14}), json!({"nights": 14}), true),
        ("Book 14 rooms for 2 nights", json!({"rooms": 14, "nights": 2}), json!({"rooms": 2, "nights": 14}), false),
        ("Book 14 rooms", json!({"rooms": 14}), json!({"nights": 14}), false),
        ("Book 14", json!({"rooms": 14}), json!({"rooms": 5, "nights": 14}), false),
        ("Book 14", json!({"rooms": 14}), json!({"memo": 14}), false),
        ("Set 35", json!({"celsius": 35}), json!({"fahrenheit": 35}), false),
        ("Set 72 F", json!({"celsius": 72}), json!({"fahrenheit": 72}), true),
        ("Book 14 nights", json!({"stay": 14}), json!({"nights": 14}), true),
        ("Book in JPY", json!({"nights": 1, "currency": "JPY"}), json!({"nights": 1}), false),
    ] {
        assert_eq!(Scene::new(user, "book", &properties).is_same(&draft, &[retry]), expected, "{user}");
    }
}

#[test]
fn a_number_may_change_together_with_its_unit() {
    let properties = json!({"value": {"maximum": 1000}, "unit": {"enum": ["W", "kW", "MW"]}});
    for (user, (value, unit), same, bent) in [
        ("Set 500 milliwatts", (500, "mW"), json!({"value": 0.5, "unit": "W"}), json!({"value": 500, "unit": "MW"})),
        ("Set 5000 W", (5000, "W"), json!({"value": 5, "unit": "kW"}), json!({"value": 5, "unit": "MW"})),
    ] {
        let (scene, draft) = (Scene::new(user, "set_power", &properties), json!({"value": value, "unit": unit}));
        assert!(scene.is_same(&draft, &[same]) && !scene.is_same(&draft, &[bent]), "{user}");
    }
}

#[test]
fn a_list_may_be_split_only_whole_and_for_a_tool_that_adds() {
    let properties = json!({"labels": {"maxItems": 2}, "ticket": {}});
    let (first, rest) = (json!({"labels": ["bug", "ui"]}), json!({"labels": ["urgent"]}));
    for (tool, retries, expected) in [
        ("add_labels", vec![first.clone(), rest.clone()], true),
        ("invite", vec![rest.clone(), first.clone()], true),
        ("add_labels", vec![first.clone()], false),
        ("add_labels", vec![first.clone(), json!({"labels": ["urgent", "other"]})], false),
        ("add_labels", vec![first.clone(), json!({"labels": ["urgent"], "ticket": 2})], false),
        ("set_labels", vec![first.clone(), rest.clone()], false),
        ("add_ticket", vec![first.clone(), rest.clone()], false),
        ("create_ticket", vec![first, rest], false),
    ] {
        let scene = Scene::new("Label it bug, ui and urgent", tool, &properties);
        assert_eq!(
            scene.is_same(&json!({"labels": ["bug", "ui", "urgent"]}), &retries),
            expected,
            "{tool} {retries:?}"
        );
    }
}

#[test]
fn a_respelling_is_offered_only_if_it_is_valid_and_the_same() {
    for (user, key, schema, draft, expected) in [
        ("Cancel 5582", "id", json!({"pattern": "^ORD-[0-9]{4}$"}), json!("5582"), json!("ORD-5582")),
        ("Cancel 558213", "id", json!({"type": "string", "pattern": "^ORD-[0-9]{4}$"}), json!("558213"), Value::Null),
        ("At 6:45 pm", "time", json!({"pattern": "^..:..$"}), json!("6:45 pm"), json!("18:45")),
        ("On 5 March 2027", "day", json!({"format": "date"}), json!("5 March 2027"), json!("2027-03-05")),
        ("On 03/05/2027", "day", json!({"format": "date"}), json!("03/05/2027"), Value::Null),
        ("In euros", "currency", json!({"enum": ["USD", "EUR"]}), json!("euros"), json!("EUR")),
        ("To 35%", "opacity", json!({"maximum": 1}), json!(35), json!(0.35)),
        ("For 1.5 hours", "minutes", json!({"type": "integer"}), json!(1.5), json!(90)),
        ("Send 5000", "amount", json!({"maximum": 1000}), json!(5000), Value::Null),
        ("Sende 1.500", "amount", json!({"type": "number"}), json!("1.500"), Value::Null),
    ] {
        let scene = Scene::new(user, "act", &json!({key: schema}));
        let respelt = scene.user_values(&json!({key: draft}))[0].respelt(scene.signature(), &scene.sources());
        assert_eq!(respelt.map_or(Value::Null, |it| it.to_value()), expected, "{user}");
    }
}

#[test]
#[rustfmt::skip]
fn a_date_or_a_time_keeps_its_numbers_and_its_zone() {
    let (date, moment) = (json!({"format": "date"}), json!({"format": "date-time"}));
    let time = json!({"pattern": r"^\d\d:\d\d$"});
    check("book", [
        ("Tomorrow", "at", date.clone(), json!("tomorrow"), Some(json!("2027-03-05")), json!(["0303-07-21"])),
        ("In 3 days", "at", date.clone(), json!("in 3 days"), Some(json!("2027-01-01")), json!([])),
        ("In March", "at", date.clone(), json!("March"), Some(json!("2027-03-01")), json!(["2027-07-21"])),
        ("Am 03.05.2027", "at", date.clone(), json!("03.05.2027"), Some(json!("2027-05-03")), json!(["2027-03-05"])),
        ("On 03/05/2027", "at", date.clone(), json!("03/05/2027"), Some(json!("2027-03-05")), json!(["2027-03-03"])),
        ("Na 3 marca 2027", "at", date.clone(), json!("3 marca 2027"), Some(json!("2027-03-03")), json!(["2027-04-04"])),
        ("2027년 3월 4일", "at", date.clone(), json!("2027년 3월 4일"), Some(json!("2027-03-04")), json!(["2027-04-03"])),
        ("On 20270304", "at", date.clone(), json!("20270304"), Some(json!("2027-03-04")), json!(["2027-04-03"])),
        ("2027-03-03 to 2027-03-09", "at", date, json!("2027-03-03 to 2027-03-09"), None, json!(["2027-03-03"])),
        ("Half past six", "at", time.clone(), json!("half past six"), Some(json!("06:30")), json!(["09:00"])),
        ("At 7 tonight", "at", time.clone(), json!("7pm"), Some(json!("19:00")), json!(["07:00"])),
        ("At 7 in the evening", "at", time.clone(), json!("7"), Some(json!("19:00")), json!(["07:00"])),
        ("Um 18.45", "at", time.clone(), json!("18.45"), Some(json!("18:45")), json!(["18:00"])),
        ("午後3時に", "at", time, json!("午後3時"), Some(json!("15:00")), json!(["16:00"])),
        ("2027-03-03 15:00 +09:00", "at", moment.clone(), json!("2027-03-03 15:00 +09:00"), Some(json!("2027-03-03T15:00:00+09:00")), json!(["2027-03-03T15:00:00Z"])),
        ("March 3 2027 at 3pm PST", "at", moment, json!("March 3 2027 3pm PST"), Some(json!("2027-03-03T23:00:00Z")), json!(["2027-03-03T15:00:00Z"])),
    ]);
}

#[test]
fn a_value_is_not_said_by_a_copy_in_a_memo_or_by_another_number() {
    let properties = json!({"amount": {"type": "number"}, "memo": {}, "file": {}, "visibility": {}, "public": {}});
    for (draft, retry, expected) in [
        (json!({"amount": "5,000"}), json!({"amount": 1000, "memo": "5,000"}), false),
        (json!({"file": "a", "keep_days": 442}), json!({"file": "a"}), false),
        (json!({"private": true}), json!({}), false),
        (json!({"private": true}), json!({"visibility": "private"}), true),
        (json!({"private": true}), json!({"public": false}), true),
    ] {
        let scene = Scene::new("Keep 5,000 private for 442 days", "upload", &properties);
        assert_eq!(scene.is_same(&draft, &[retry]), expected, "{draft}");
    }
    let scene = Scene::new("Send 5000 to account 442", "send", &json!({"amount": {}})).requiring("amount");
    assert!(!scene.is_same(&json!({"sum": 5000}), &[json!({"amount": 442})]));
}

#[test]
fn a_name_may_become_the_address_that_a_tool_gave_for_it() {
    let contacts = r#"[{"name": "Ann", "mail": "lee@example.org"}, {"name": "Bo", "mail": "ray@example.org"}]"#;
    let scene = Scene::new("Mail Ann", "send", &json!({"to": {"format": "email"}})).after("find", &json!({}), contacts);
    let draft = json!({"to": "Ann"});
    assert!(scene.is_same(&draft, &[json!({"to": "lee@example.org"})]));
    assert!(!scene.is_same(&draft, &[json!({"to": "ray@example.org"})]));

    for (name, expected) in [("find_contact", true), ("delete_contact", false)] {
        let (calls, other) = ([Node::from(&draft)], Signature { name, ..scene.signature() });
        let is_said = scene.user_values(&draft)[0].is_said_by(&calls, scene.signature(), other, &scene.sources());
        assert_eq!(is_said, expected, "{name}");
    }
}

#[test]
fn a_presumed_translation_gives_way_only_to_the_users_own_words() {
    let scene =
        Scene::new("Überweise fünftausend für 2 Karten", "send", &json!({"sum": {"maximum": 9}})).requiring("sum");
    assert!(!scene.is_same(&json!({"sum": 5000}), &[json!({"sum": 5})]));
    let scene = Scene::new("Bitte ein auto", "quote", &json!({"kind": {"enum": ["auto"]}})).requiring("kind");
    assert!(scene.is_same(&json!({"kind": "car"}), &[json!({"kind": "auto"})]));
}
