use serde_json::{Value, json};

use super::Scene;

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
    ] {
        let scene = Scene::new(user, "act", &json!({key: schema}));
        let respelt = scene.user_values(&json!({key: draft}))[0].respelt(scene.signature(), &scene.sources());
        assert_eq!(respelt.map_or(Value::Null, |it| it.to_value()), expected, "{user}");
    }
}
