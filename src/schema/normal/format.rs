//! The string formats that validation enforces, as automata. Each is built once, on first use.

use std::sync::{Arc, OnceLock};

use super::{Automaton, pattern};

pub(super) struct StringFormat {
    pub(super) name: &'static str,
    /// What the automaton leaves to validation, if anything.
    pub(super) unchecked: Option<&'static str>,
    expression: fn() -> String,
    automaton: OnceLock<Option<Arc<Automaton>>>,
}

const LABELS: Option<&str> = Some("the lengths of its parts and its punycode are not checked");
const IP_LITERAL: Option<&str> = Some("an IPv6 address in brackets is checked only for its characters");

static FORMATS: [StringFormat; 10] = [
    StringFormat::new("date", None, date),
    StringFormat::new("time", None, || TIME.to_owned()),
    StringFormat::new("date-time", None, || format!("{}[Tt]{TIME}", date())),
    StringFormat::new("duration", None, duration),
    StringFormat::new("uuid", None, || format!("{HEX}{{8}}(-{HEX}{{4}}){{3}}-{HEX}{{12}}")),
    StringFormat::new("ipv4", None, ipv4),
    StringFormat::new("ipv6", None, ipv6),
    StringFormat::new("hostname", LABELS, || format!(r"{LABEL}(\.{LABEL})*")),
    StringFormat::new("email", LABELS, email),
    StringFormat::new("uri", IP_LITERAL, uri),
];

impl StringFormat {
    const fn new(name: &'static str, unchecked: Option<&'static str>, expression: fn() -> String) -> Self {
        Self { name, unchecked, expression, automaton: OnceLock::new() }
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }

    pub(super) fn automaton(&self) -> Option<Arc<Automaton>> {
        self.automaton
            .get_or_init(|| pattern::automaton(&format!("^({})$", (self.expression)())).ok().map(Arc::new))
            .clone()
    }
}

const HEX: &str = "[0-9A-Fa-f]";
const LABEL: &str = "[A-Za-z0-9]+(-+[A-Za-z0-9]+)*";

/// A leap second is taken in UTC only, where it needs no arithmetic on the offset.
const TIME: &str = concat!(
    r"(([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,20})?([Zz]|[+-]([01][0-9]|2[0-3]):[0-5][0-9])",
    r"|23:59:60(\.[0-9]{1,20})?([Zz]|[+-]00:00))",
);

fn date() -> String {
    let day = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
    let by_four = "(0[48]|[2468][048]|[13579][26])";
    format!("([0-9]{{4}}-({day})|([0-9]{{2}}{by_four}|(00|{by_four})00)-02-29)")
}

/// RFC 3339, appendix A.
fn duration() -> String {
    let time = "T(#H(#M(#S)?)?|#M(#S)?|#S)";
    format!("P((#Y(#M(#D)?)?|#M(#D)?|#D)({time})?|{time}|#W)").replace('#', "[0-9]+")
}

fn ipv4() -> String {
    let octet = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])";
    format!(r"{octet}(\.{octet}){{3}}")
}

/// Eight groups, or fewer with one `::`. An IPv4 address may stand for the last two.
fn ipv6() -> String {
    let group = format!("{HEX}{{1,4}}");
    let tail = format!("({group}:{group}|{})", ipv4());
    let head =
        |most: usize| most.checked_sub(1).map(|more| format!("({group}(:{group}){{0,{more}}})?")).unwrap_or_default();
    let long = (0..=5).map(|before| format!("{}::({group}:){{{}}}", head(before), 5 - before));
    format!("(({group}:){{6}}|{}){tail}|{}::{group}|{}::", long.collect::<Vec<_>>().join("|"), head(6), head(7))
}

fn email() -> String {
    let atom = "[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+";
    format!(r#"({atom}(\.{atom})*|"([ !#-\[\]-~]|\\[ -~])+")@({LABEL}(\.{LABEL})*|\[[IPv0-9A-Fa-f:.]+\])"#)
}

/// RFC 3986.
fn uri() -> String {
    let char_or = |extra: &str| format!("([{extra}A-Za-z0-9._~!$&'()*+,;=-]|%{HEX}{{2}})");
    let (path_char, any_path, query) = (char_or(":@"), char_or(":@/"), char_or(":@/?"));
    let authority = format!(r"//({}*@)?(\[[0-9A-Fa-f:.]+\]|{}*)(:[0-9]*)?(/{any_path}*)?", char_or(":"), char_or(""));
    let rooted = format!("{authority}|/({path_char}{any_path}*)?");
    let absolute = format!("[A-Za-z][A-Za-z0-9+.-]*:({rooted}|{path_char}{any_path}*)?");
    format!(r"{absolute}(\?{query}*)?(#{query}*)?")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn agrees_with_the_validator() {
        let texts = "2024-02-29 2023-02-29 1900-02-29 2000-02-29 2024-04-31 2024-12-31t23:59:60Z 2024-01-01T10:00:60Z \
            2024-01-01T10:00:00 10:00:00.25+05:30 24:00:00Z P1Y2M3DT4H5M6S PT P2W P1Y2W PT1M P1D2H 1.2.3.4 1.2.3.04 \
            256.1.1.1 :: ::1 1:2:3:4:5:6:7:8 1:2:3:4:5:6:7 1::2::3 ::ffff:1.2.3.4 1:2:3:4:5:6:7:: \
            a-b.example -a.example a.b@example.org a..b@example.org https://u@[::1]:80/a%20b?c=d#e http://a/%zz \
            urn:x:y //host/path ../a 123e4567-E89B-12d3-a456-426614174000 123e4567e89b12d3a456426614174000";
        for format in crate::schema::ASSERTED_FORMATS.map(|name| StringFormat::named(name).unwrap()) {
            let validator = jsonschema::options().should_validate_formats(true).build(&json!({"format": format.name}));
            let (validator, automaton) = (validator.unwrap(), format.automaton().unwrap());
            for text in texts.split(' ').chain([""]) {
                assert_eq!(automaton.accepts(text), validator.is_valid(&json!(text)), "{}: {text}", format.name);
            }
        }
    }
}
