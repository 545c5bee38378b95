//! Patterns in the dialect that every version of llama.cpp's converter reads: 1.0, b9222 and the copy in Ollama 0.24.
//!
//! The converter pastes a pattern into a grammar almost unread. So the pattern must be anchored, may use only the
//! escapes that GBNF has, and is matched against the string as written in JSON, not against its decoded text.

use std::fmt::Write;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition};

use crate::gbnf::write_quantifier;

const MAX_SOURCE_BYTES: usize = 8192;
const MAX_OUTPUT_BYTES: usize = 4096;
/// Each counted repetition is unrolled, and a group may hold fewer than 2000 rules.
const MAX_REPETITIONS: u32 = 1500;
/// The characters that the converter itself unescapes.
pub(in crate::compile) const META: &str = "^$.[]()|{}*+?";

/// What to do with a pattern that can match a quote, a backslash or a control character.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(in crate::compile) enum Escapes {
    /// Give up. What does come out means the same to the converter and to a validator.
    Refuse,
    /// Match their JSON escapes. What comes out is right for the converter only.
    Spell,
}

/// Whether the converter makes the right grammar of `source` as it stands.
pub(in crate::compile) fn works_as_written(source: &str) -> bool {
    has_plain_syntax(source) && rewrite(source, Escapes::Refuse).is_some()
}

/// The same language in the converter's dialect, if it has a form there. The result never holds `(?`.
pub(in crate::compile) fn rewrite(source: &str, escapes: Escapes) -> Option<String> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let hir = regex_syntax::parse(&jsonschema_regex::to_rust_regex(source).ok()?).ok()?;
    let mut writer = PatternWriter { out: "^".to_owned(), escapes, repetitions: 0 };
    writer.search(&hir, true, true)?;
    Some(writer.out + "$")
}

fn has_plain_syntax(source: &str) -> bool {
    let Some(body) = source.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')) else { return false };
    // A lazy quantifier would be read as two.
    if body.contains("+?") || body.contains("}?") {
        return false;
    }
    let mut chars = body.chars().peekable();
    let mut depth = 0_usize;
    while let Some(c) = chars.next() {
        let plain = match c {
            // A quantifier after an escape is applied to the whole literal before it.
            '\\' => {
                chars.next().is_some_and(|c| META.contains(c)) && !chars.peek().is_some_and(|c| "*+?{".contains(*c))
            }
            '[' => chars.by_ref().take_while(|c| *c != ']').all(|c| c.is_ascii() && !matches!(c, '\\' | '[')),
            '{' => chars.by_ref().take_while(|c| *c != '}').all(|c| c.is_ascii_digit() || c == ','),
            '(' => {
                depth += 1;
                chars.peek() != Some(&'?')
            }
            ')' => {
                depth = depth.saturating_sub(1);
                true
            }
            '|' => depth > 0,
            // A stray `]` or `}` sends b9222 into an endless loop.
            ']' | '}' | '^' | '$' => false,
            _ => c.is_ascii(),
        };
        if !plain {
            return false;
        }
    }
    true
}

/// The parser's nesting limit bounds the recursion.
struct PatternWriter {
    out: String,
    escapes: Escapes,
    repetitions: u32,
}

impl PatternWriter {
    /// Writes a part of the pattern. At an edge of the pattern that has no anchor, any text may stand.
    fn search(&mut self, hir: &Hir, first: bool, last: bool) -> Option<()> {
        if hir.properties().look_set().is_empty() {
            self.any_text(first)?;
            self.term(hir)?;
            return self.any_text(last);
        }
        match hir.kind() {
            HirKind::Look(Look::Start) if first => self.any_text(last),
            HirKind::Look(Look::End) if last => self.any_text(first),
            HirKind::Capture(group) => self.search(&group.sub, first, last),
            HirKind::Alternation(branches) => self.group(branches, |writer, branch| writer.search(branch, first, last)),
            HirKind::Concat(parts) => parts
                .iter()
                .enumerate()
                .try_for_each(|(index, part)| self.search(part, first && index == 0, last && index + 1 == parts.len())),
            _ => None,
        }
    }

    fn any_text(&mut self, wanted: bool) -> Option<()> {
        if wanted {
            self.class(&ClassUnicode::new([ClassUnicodeRange::new('\0', char::MAX)]))?;
            self.out.push('*');
        }
        Some(())
    }

    fn term(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(bytes) => str::from_utf8(&bytes.0).ok()?.chars().try_for_each(|c| self.literal(c))?,
            HirKind::Class(Class::Unicode(class)) => self.class(class)?,
            HirKind::Class(Class::Bytes(class)) => self.class(&class.to_unicode_class()?)?,
            HirKind::Capture(group) => self.term(&group.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.term(part))?,
            HirKind::Alternation(branches) => self.group(branches, Self::term)?,
            HirKind::Repetition(repetition) => self.repetition(repetition)?,
            HirKind::Look(_) => return None,
        }
        (self.out.len() <= MAX_OUTPUT_BYTES).then_some(())
    }

    fn group<T>(&mut self, branches: &[T], write: impl Fn(&mut Self, &T) -> Option<()>) -> Option<()> {
        for (index, branch) in branches.iter().enumerate() {
            self.out.push(if index == 0 { '(' } else { '|' });
            write(self, branch)?;
        }
        self.out.push(')');
        Some(())
    }

    fn repetition(&mut self, Repetition { min, max, sub, .. }: &Repetition) -> Option<()> {
        self.repetitions = self.repetitions.saturating_add(max.unwrap_or(*min));
        // Repeating what may be empty is left recursion to the grammar engine.
        let loops_on_nothing = *max != Some(1) && sub.properties().minimum_len() == Some(0);
        if loops_on_nothing || self.repetitions > MAX_REPETITIONS {
            return None;
        }
        self.atom(sub)?;
        write_quantifier(&mut self.out, (*min).into(), max.map(u64::from)).ok()
    }

    /// Writes `hir` so that a quantifier applies to all of it, and to nothing before it.
    fn atom(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Capture(group) => self.atom(&group.sub),
            HirKind::Class(_) | HirKind::Alternation(_) => self.term(hir),
            HirKind::Literal(bytes) if matches!(*bytes.0, [byte] if byte.is_ascii_alphanumeric()) => self.term(hir),
            _ => self.group(std::slice::from_ref(hir), Self::term),
        }
    }

    fn literal(&mut self, c: char) -> Option<()> {
        if c.is_control() || matches!(c, '"' | '\\') {
            return self.class(&ClassUnicode::new([ClassUnicodeRange::new(c, c)]));
        }
        if META.contains(c) {
            self.out.push('\\');
        }
        self.out.push(c);
        Some(())
    }

    /// Writes one atom that matches one character of `class`.
    fn class(&mut self, class: &ClassUnicode) -> Option<()> {
        let escaped_ranges = [('\0', '\x1F'), ('"', '"'), ('\\', '\\')];
        let mut escaped = ClassUnicode::new(escaped_ranges.map(|(start, end)| ClassUnicodeRange::new(start, end)));
        escaped.intersect(class);
        let mut plain = class.clone();
        plain.difference(&escaped);
        let mut forms = Vec::from_iter((!plain.ranges().is_empty()).then(|| bracket(plain)));
        if escaped.ranges().is_empty() {
            self.out += &forms.pop()?;
            return Some(());
        }
        if self.escapes == Escapes::Refuse {
            return None;
        }
        forms.extend(json_escapes(&escaped));
        write!(self.out, "({})", forms.join("|")).ok()
    }
}

/// Patterns for the JSON escapes of the characters in `class`, each spelt the shortest way.
fn json_escapes(class: &ClassUnicode) -> impl Iterator<Item = String> {
    let (mut short, mut hex) = (String::new(), [String::new(), String::new()]);
    for c in class.iter().flat_map(|range| range.start()..=range.end()) {
        match c {
            '"' => short.push('"'),
            '\\' => short.push_str(r"\\"),
            '\x08' => short.push('b'),
            '\x0C' => short.push('f'),
            '\n' => short.push('n'),
            '\r' => short.push('r'),
            '\t' => short.push('t'),
            _ => hex[usize::from(c > '\x0F')].extend(char::from_digit(u32::from(c) % 16, 16)),
        }
    }
    let [low, high] = hex;
    [("", short), ("u000", low), ("u001", high)]
        .into_iter()
        .filter(|(_, last)| !last.is_empty())
        .map(|(prefix, last)| format!(r"\\{prefix}[{last}]"))
}

fn bracket(mut class: ClassUnicode) -> String {
    let mut out = "[".to_owned();
    if class.ranges().last().is_some_and(|range| range.end() == char::MAX) {
        class.negate();
        out.push('^');
    }
    // A hyphen reads best at the end, where it needs no escape.
    let hyphen = ClassUnicodeRange::new('-', '-');
    for range in class.iter().filter(|range| **range != hyphen) {
        class_member(&mut out, range.start());
        if range.len() > 2 {
            out.push('-');
        }
        if range.len() > 1 {
            class_member(&mut out, range.end());
        }
    }
    out + if class.ranges().contains(&hyphen) { "-]" } else { "]" }
}

fn class_member(out: &mut String, c: char) {
    let _ = match u32::from(c) {
        code if c.is_ascii_control() || r"\[]^-".contains(c) => write!(out, r"\x{code:02X}"),
        code @ 0x80..=0xFFFF => write!(out, r"\u{code:04X}"),
        _ => write!(out, "{c}"),
    };
}

#[cfg(test)]
mod tests {
    use super::{Escapes, rewrite, works_as_written};

    #[test]
    fn knows_what_the_converter_gets_right() {
        for source in ["^[a-zA-Z0-9_-]{1,64}$", r"^v[0-9]+\.[0-9]+(-(rc|beta))?$", "^$"] {
            assert!(works_as_written(source), "{source}");
        }
        for source in [
            "[a-z]+",
            "^a|b$",
            r"^\d+$",
            r"^a\/b$",
            r"^[a\-z]$",
            r"^ab\.?$",
            "^.+$",
            "^[^/]+$",
            "^(?:a)$",
            "^a}$",
            "^a+?$",
            "^é+$",
            "^(a*)*$",
            "^a{2000}$",
            r"^a\$",
        ] {
            assert!(!works_as_written(source), "{source}");
        }
    }

    #[test]
    fn rewrites_into_the_dialect() {
        for (source, expected) in [
            (r"^\d{4}-\d{2}$", "^[0-9]{4}-[0-9]{2}$"),
            (r"^[\w\-]+\/(?:ab|cd)?$", "^[0-9A-Z_a-z-]+/(ab|cd)?$"),
            (r"^ab\.?é+$", r"^ab(\.)?(é)+$"),
            ("^ab$|^cd$", "^(ab|cd)$"),
            (r"^[\]^]$", r"^[\x5D\x5E]$"),
        ] {
            assert_eq!(rewrite(source, Escapes::Refuse).as_deref(), Some(expected));
        }
    }

    #[test]
    fn spells_json_escapes_only_when_asked() {
        assert_eq!(rewrite("^[a\"\\n\\x01]+$", Escapes::Spell).unwrap(), r#"^([a]|\\[n"]|\\u000[1])+$"#);
        assert!(rewrite("^a", Escapes::Spell).unwrap().starts_with(r#"^a([^\x00-\x1F"\x5C]|\\[btnfr"\\]|"#));
        assert_eq!(rewrite("^a", Escapes::Refuse), None);
    }

    #[test]
    fn gives_up_on_what_a_grammar_cannot_say() {
        for source in ["^(?=a)a$", r"^(a)\1$", r"\bword\b", "a^b", r"^\p{L}+$", "("] {
            assert_eq!(rewrite(source, Escapes::Spell), None, "{source}");
        }
    }
}
