//! Finds the strings and brackets of JSON text without parsing it, so the text may be unfinished or malformed.

/// Finds where a string ends. `text` starts after its opening `quote`.
///
/// `Ok` has the offset after the closing quote. If `text` ends first, `Err` has the offset from which to go on once
/// there is more, which is never inside an escape.
pub(crate) fn string_end(text: &[u8], quote: &str) -> Result<usize, usize> {
    let [first, more @ ..] = quote.as_bytes() else { return Ok(0) };
    // Source code has an escape in every line, and a quote in few, so escapes are looked for only before a quote.
    let is_escaped = |at: usize| text[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
    let is_whole = |at: usize| more.is_empty() || text[at + 1..].starts_with(more);
    let end = memchr::memchr_iter(*first, text).find(|at| !is_escaped(*at) && is_whole(*at));
    end.map(|at| at + quote.len()).ok_or_else(|| text.len() - usize::from(is_escaped(text.len())))
}

/// The character that the escape at the start of `text` stands for, and the escape's length, if it is whole and valid.
pub(super) fn leading_escape(text: &str) -> Option<(char, usize)> {
    /// `\n`, `\u00e9`, and a surrogate pair.
    const LENGTHS: [usize; 3] = [2, 6, 12];
    let decode = |length| Some((serde_json::from_str(&format!("\"{}\"", text.get(..length)?)).ok()?, length));
    LENGTHS.into_iter().find_map(decode)
}

/// A position in a text that may grow between two calls.
#[derive(Debug, Default)]
pub(super) struct BracketScanner {
    at: usize,
    /// Where the content of the string starts that the position is in.
    pub(super) open_string: Option<usize>,
}

impl BracketScanner {
    /// The next of `{`, `}`, `[` and `]` that stands outside a string.
    pub(super) fn next_in(&mut self, text: &[u8]) -> Option<u8> {
        loop {
            if self.open_string.is_some() {
                let end = string_end(&text[self.at..], "\"");
                self.at += end.unwrap_or_else(|scanned| scanned);
                end.ok()?;
                self.open_string = None;
            }
            let byte = *text.get(self.at)?;
            self.at += 1;
            match byte {
                b'"' => self.open_string = Some(self.at),
                b'{' | b'}' | b'[' | b']' => return Some(byte),
                _ => {}
            }
        }
    }
}

/// Whether more than `limit` arrays and objects stand inside one another.
pub(crate) fn nests_deeper(json: &[u8], limit: usize) -> bool {
    // Most requests have fewer brackets in all, and those are quick to count.
    if b"[{".iter().map(|bracket| memchr::memchr_iter(*bracket, json).count()).sum::<usize>() <= limit {
        return false;
    }
    let (mut scanner, mut depth) = (BracketScanner::default(), 0_usize);
    std::iter::from_fn(|| scanner.next_in(json)).any(|bracket| {
        depth = if matches!(bracket, b'[' | b'{') { depth + 1 } else { depth.saturating_sub(1) };
        depth > limit
    })
}

/// Whether `json` has more than `limit` objects, at any depth.
pub(crate) fn has_more_objects(json: &[u8], limit: usize) -> bool {
    let mut scanner = BracketScanner::default();
    let mut openings = std::iter::from_fn(|| scanner.next_in(json)).filter(|bracket| *bracket == b'{');
    json.len() > limit && openings.nth(limit).is_some()
}

/// JSON on one line with a space after each comma and colon, which is the layout that models saw in training.
pub(crate) fn spaced(mut json: &str) -> String {
    let mut out = String::with_capacity(json.len());
    while let Some(character) = json.chars().next() {
        json = &json[character.len_utf8()..];
        out.extend((!character.is_whitespace()).then_some(character));
        match character {
            ',' | ':' => out.push(' '),
            '"' => {
                let (string, rest) = json.split_at(string_end(json.as_bytes(), "\"").unwrap_or(json.len()));
                out.push_str(string);
                json = rest;
            }
            _ => {}
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRICKY: &str = r#"{"a": ["[[[\"[[[", "\\"], "é\é": [[]]}"#;

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        assert!(!nests_deeper(TRICKY.as_bytes(), 3));
        assert!(nests_deeper(TRICKY.as_bytes(), 2));
    }

    #[test]
    fn a_growing_text_gives_the_same_brackets() {
        let (mut scanner, mut brackets) = (BracketScanner::default(), Vec::new());
        for end in 0..=TRICKY.len() {
            brackets.extend(std::iter::from_fn(|| scanner.next_in(&TRICKY.as_bytes()[..end])));
        }
        assert_eq!(brackets, b"{[][[]]}");
    }

    #[test]
    fn a_long_quote_ends_a_string_only_when_whole_and_unescaped() {
        assert_eq!(string_end(br"a'b\''c''d", "''"), Ok(9));
        assert_eq!(string_end(br"ab\", "'"), Err(2));
    }

    #[test]
    fn spacing_leaves_strings_alone() {
        assert_eq!(spaced("{\"a,\\\" :\" :\n[1,\"\\\\\",2]}"), r#"{"a,\" :": [1, "\\", 2]}"#);
    }
}
