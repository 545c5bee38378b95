//! Patterns that JavaScript or Python take, and that the validator's stricter syntax does not.

/// Signs that mean something unless they are escaped.
const SYNTAX: &str = r"\^$.|?*+()[]{}/-";

/// `pattern` with the same meaning, in the strict syntax.
pub(super) fn strict(pattern: &str) -> String {
    let (mut out, mut rest, mut in_class) = (String::new(), pattern, false);
    let is_class_escape =
        |text: &str| text.strip_prefix('\\').is_some_and(|it| it.starts_with(['d', 'D', 's', 'S', 'w', 'W']));
    let mut follows_class_escape = false;
    while let Some(first) = rest.chars().next() {
        let second = rest[first.len_utf8()..].chars().next();
        let (length, written) = match (first, second) {
            ('\\', Some('A')) if !in_class => (2, "^".to_owned()),
            ('\\', Some('Z' | 'z')) if !in_class => (2, "$".to_owned()),
            ('\\', Some('p' | 'P' | 'u' | 'x')) if rest[2..].starts_with('{') => {
                let length = rest.find('}').map_or(rest.len(), |end| end + 1);
                (length, rest[..length].to_owned())
            }
            ('\\', Some(sign)) if !sign.is_ascii_alphanumeric() && !SYNTAX.contains(sign) => {
                (1 + sign.len_utf8(), sign.into())
            }
            ('\\', Some(other)) => (1 + other.len_utf8(), format!("\\{other}")),
            // Beside `\w`, a dash makes no range.
            ('-', _) if in_class && (follows_class_escape || is_class_escape(&rest[1..])) => (1, r"\-".to_owned()),
            ('[', _) if in_class => (1, r"\[".to_owned()),
            ('[' | ']', _) => {
                in_class = first == '[';
                (1, first.into())
            }
            ('{' | '}', _) if !in_class => repetition(rest).unwrap_or_else(|| (1, format!("\\{first}"))),
            _ => (first.len_utf8(), first.into()),
        };
        follows_class_escape = is_class_escape(rest);
        out.push_str(&written);
        rest = &rest[length..];
    }
    out
}

/// The length and the strict form of the count that `text` starts with. Python reads `{,3}` as `{0,3}`.
fn repetition(text: &str) -> Option<(usize, String)> {
    let inside = text.strip_prefix('{')?;
    let count = &inside[..inside.find(|c: char| !c.is_ascii_digit() && c != ',')?];
    let is_count =
        inside[count.len()..].starts_with('}') && !matches!(count, "" | ",") && count.matches(',').count() <= 1;
    is_count.then(|| (count.len() + 2, format!("{{{}{count}}}", if count.starts_with(',') { "0" } else { "" })))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::schema::{Schema, UnknownKeys};

    #[test]
    fn a_pattern_of_javascript_or_python_is_enforced() {
        for (pattern, valid, invalid) in [
            (r"^[\w-.]+$", "a-b.c", "a,b"),
            (r"^[+-\d]+$", "+1-", ","),
            (r"\A[a-z]+\Z", "abc", "abc1"),
            (r"^{[a-z]+}$", "{a}", "a"),
            (r"^\p{Lu}{2}{$", "ÄB{", "AB"),
            (r"^[a-z]{,3}$", "abc", "abcd"),
            (r"^\_[[a]\é$", "_[é", "_bé"),
        ] {
            let schema = Schema::new(json!({"pattern": pattern}), UnknownKeys::Reject).unwrap();
            assert_eq!([valid, invalid].map(|text| schema.check(&json!(text)).len()), [0, 1], "{pattern}");
        }
    }
}
