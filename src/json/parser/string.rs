//! Strings, and the question of what a backslash in one was meant to be.

use super::{JsonParser, SyntaxError};
use crate::json::string_end;

/// Opening and closing quotes, the longest first.
const LENIENT_QUOTES: [(&str, &str); 5] = [("\"\"\"", "\"\"\""), ("'''", "'''"), ("\"", "\""), ("'", "'"), ("“", "”")];

bitflags::bitflags! {
    /// What in a string shows whether its writer was escaping it or writing it out as it is.
    #[derive(Clone, Copy)]
    struct Clues: u8 {
        /// An escape with a meaning, other than that of a quote.
        const ESCAPE = 1;
        const ESCAPED_NEWLINE = 1 << 1;
        const RAW_NEWLINE = 1 << 2;
        /// A backslash that escapes nothing, as in `\d` or `C:\Work`.
        const LITERAL_BACKSLASH = 1 << 3;
        /// `\'` where a bare `'` would have done.
        const ESCAPED_APOSTROPHE = 1 << 4;
        const BARE_APOSTROPHE = 1 << 5;
        /// An escape of another language, such as `\x1b` or Markdown's `\_`, which may be meant either way.
        const FOREIGN_ESCAPE = 1 << 6;
    }
}

impl Clues {
    /// Mixed evidence makes a string ambiguous: in `D:\Work\new.txt`, `\W` escapes nothing, so `\n` may be no line
    /// break.
    fn conflict(self) -> bool {
        self.contains(Self::FOREIGN_ESCAPE)
            || (self.contains(Self::LITERAL_BACKSLASH) && self.intersects(Self::ESCAPE | Self::ESCAPED_APOSTROPHE))
            || self.contains(Self::RAW_NEWLINE | Self::ESCAPED_NEWLINE)
            || self.contains(Self::BARE_APOSTROPHE | Self::ESCAPED_APOSTROPHE)
    }
}

impl JsonParser<'_> {
    /// The string that starts here, if one does.
    pub(super) fn string(&mut self) -> Result<Option<String>, SyntaxError> {
        if !self.lenient {
            return self.eat("\"").then(|| self.escaped_until("\"")).transpose();
        }
        let raw = (self.rest().starts_with("r\"") || self.rest().starts_with("r'")) && self.eat("r");
        let Some((_, close)) = LENIENT_QUOTES.into_iter().find(|(open, _)| self.eat(open)) else { return Ok(None) };
        if raw { self.raw_until(close) } else { self.escaped_until(close) }.map(Some)
    }

    fn next_char(&mut self) -> Result<char, SyntaxError> {
        let next = self.rest().chars().next().ok_or(SyntaxError::Truncated)?;
        self.at += next.len_utf8();
        Ok(next)
    }

    /// Python's `r"..."`, where a backslash stays but still keeps the next quote from closing the string.
    fn raw_until(&mut self, close: &str) -> Result<String, SyntaxError> {
        let rest = self.rest();
        let length = string_end(rest.as_bytes(), close).map_err(|_| SyntaxError::Truncated)?;
        self.at += length;
        Ok(rest[..length - close.len()].to_owned())
    }

    fn escaped_until(&mut self, close: &str) -> Result<String, SyntaxError> {
        let start = self.at;
        let mut text = String::new();
        let mut clues = Clues::empty();
        loop {
            text.push_str(self.take_while(|c| c >= ' ' && !matches!(c, '\\' | '"' | '\'' | '”')));
            if self.eat(close) {
                return if clues.conflict() { Err(SyntaxError::AmbiguousEscape { at: start }) } else { Ok(text) };
            }
            let at = self.at;
            let next = self.next_char()?;
            match next {
                '\\' => {
                    text.push(self.escape(close, &mut clues)?);
                    continue;
                }
                '\0'..' ' if !self.lenient => {
                    return Err(SyntaxError::Unexpected { wanted: "an escape such as \\n", at });
                }
                // Between triple quotes, raw and escaped line breaks are both normal.
                '\n' if !matches!(close, "\"\"\"" | "'''") => clues.insert(Clues::RAW_NEWLINE),
                '\'' => clues.insert(Clues::BARE_APOSTROPHE),
                _ => {}
            }
            text.push(next);
        }
    }

    /// What the backslash just read stands for, with as much of what follows as belongs to it.
    fn escape(&mut self, close: &str, clues: &mut Clues) -> Result<char, SyntaxError> {
        let after = self.at;
        let python = close.starts_with('\'');
        let letter = self.next_char()?;
        let meant = match letter {
            '"' => return Ok('"'),
            '\'' if self.lenient => {
                if !python {
                    clues.insert(Clues::ESCAPED_APOSTROPHE);
                }
                return Ok('\'');
            }
            '\\' | '/' => Some(letter),
            'b' => Some('\u{8}'),
            'f' => Some('\u{c}'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'u' => self.utf16(after - 1)?,
            'x' if python => self.hex(2)?.and_then(char::from_u32),
            'U' if python => self.hex(8)?.and_then(char::from_u32),
            _ => None,
        };
        if let Some(meant) = meant {
            clues.insert(Clues::ESCAPE);
            if letter == 'n' {
                clues.insert(Clues::ESCAPED_NEWLINE);
            }
            return Ok(meant);
        }
        self.at = after;
        if !self.lenient {
            return Err(SyntaxError::Unexpected { wanted: "a JSON escape (a literal backslash is \\\\)", at: after });
        }
        clues.insert(if is_foreign_escape(self.rest()) { Clues::FOREIGN_ESCAPE } else { Clues::LITERAL_BACKSLASH });
        Ok('\\')
    }

    /// The character of a `\u` escape that starts at byte `at`, or `None` if no four digits follow.
    fn utf16(&mut self, at: usize) -> Result<Option<char>, SyntaxError> {
        let Some(mut code) = self.hex(4)? else { return Ok(None) };
        if (0xD800..0xDC00).contains(&code) {
            if matches!(self.rest(), "" | "\\") {
                return Err(SyntaxError::Truncated);
            }
            if self.eat("\\u")
                && let Some(low @ 0xDC00..0xE000) = self.hex(4)?
            {
                code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            }
        }
        char::from_u32(code).map(Some).ok_or(SyntaxError::LoneSurrogate { at })
    }

    fn hex(&mut self, digits: usize) -> Result<Option<u32>, SyntaxError> {
        let rest = self.rest();
        if !rest.bytes().take(digits).all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let digits = rest.get(..digits).ok_or(SyntaxError::Truncated)?;
        self.at += digits.len();
        Ok(u32::from_str_radix(digits, 16).ok())
    }
}

/// Whether the text after a backslash is an escape in Python, JavaScript, Markdown or a shell.
fn is_foreign_escape(after: &str) -> bool {
    match after.as_bytes() {
        [b'x' | b'u' | b'U', first, second, ..] if first.is_ascii_hexdigit() && second.is_ascii_hexdigit() => true,
        [b'u', b'{', ..] | [b'e', b'[', ..] | [b'0' | b'_' | b'`' | b'\n' | b'\r', ..] => true,
        _ => false,
    }
}
