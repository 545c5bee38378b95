//! Undoes or adds one level of escapes, for text in which a model got that level wrong.

/// Each of these gives the text that was meant, if the model has made that kind of error.
pub(super) const DECODERS: [fn(&str) -> String; 4] =
    [unescaped, without_entities, |text| escaped_within(text, '"'), |text| escaped_within(text, '\'')];

const ENTITIES: [(&str, char); 7] = [
    ("&lt;", '<'),
    ("&gt;", '>'),
    ("&quot;", '"'),
    ("&#39;", '\''),
    ("&#x27;", '\''),
    ("&apos;", '\''),
    ("&amp;", '&'),
];

/// `text` with each sequence that starts at a `sign` replaced. `decode` gives its character and its length.
fn decoded(text: &str, sign: char, decode: impl Fn(&str) -> Option<(char, usize)>) -> String {
    let (mut decoded, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find(sign) {
        let (letter, length) = decode(&rest[at..]).unwrap_or((sign, 1));
        decoded.push_str(&rest[..at]);
        decoded.push(letter);
        rest = &rest[at + length..];
    }
    decoded + rest
}

pub(super) fn unescaped(text: &str) -> String {
    decoded(text, '\\', |escape| match escape.chars().nth(1)? {
        'n' => Some(('\n', 2)),
        't' => Some(('\t', 2)),
        'r' => Some(('\r', 2)),
        sign @ ('\\' | '"' | '\'' | '`' | '$' | '/') => Some((sign, 2)),
        _ => code_point(escape),
    })
}

/// `text` with the character for each `\uXXXX`.
pub(super) fn without_code_points(text: &str) -> String {
    decoded(text, '\\', code_point)
}

fn code_point(escape: &str) -> Option<(char, usize)> {
    let digits = escape.strip_prefix(r"\u")?.get(..4)?;
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, 6))
}

pub(super) fn without_entities(text: &str) -> String {
    decoded(text, '&', |rest| {
        ENTITIES.iter().find(|(name, _)| rest.starts_with(name)).map(|(name, it)| (*it, name.len()))
    })
}

/// `text` with escapes for the line breaks and tabs between quotes. The file has `\n` in a string there, and the model
/// did not escape the backslash for JSON.
fn escaped_within(text: &str, quote: char) -> String {
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned(),
        _ => part.replace('\n', r"\n").replace('\t', r"\t").replace('\r', r"\r"),
    };
    text.split(quote).enumerate().map(escape).collect::<Vec<_>>().join(&quote.to_string())
}

/// The parts of `text` that stand in no string. A quote that its line does not close opens one to the end of that line.
pub(super) fn unquoted(text: &str) -> String {
    let (mut parts, mut quote, mut is_escaped) = (String::new(), None, false);
    for letter in text.chars() {
        match quote {
            Some(open) if (letter == open && !is_escaped) || letter == '\n' => quote = None,
            None if matches!(letter, '"' | '\'' | '`') => quote = Some(letter),
            _ => {}
        }
        parts.extend(quote.is_none().then_some(letter));
        is_escaped = letter == '\\' && !is_escaped;
    }
    parts
}
