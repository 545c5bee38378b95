//! What llama.cpp 1.0 makes of a pattern. It takes any string in place of one that it cannot read, and matches the
//! others against the string as written in JSON.

use std::str::Chars;

use super::repetition_fault;
use crate::compile::lint::Effect::{self, FailsRequest, Misread, NotEnforced};
use crate::compile::target::pattern::{Escapes, META, rewrite};

type PatternProblem = (Effect, &'static str);

const UNANCHORED: PatternProblem = (NotEnforced, "must start with ^ and end with $, or any string is allowed");
const UNREAD: PatternProblem =
    (NotEnforced, r"has syntax that the server lacks, such as \d or a lookahead, so any string is allowed");
const INVALID: PatternProblem = (FailsRequest, "is not a regular expression");
const SPLIT: PatternProblem = (FailsRequest, "repeats a character outside ASCII; put that in parentheses");
const BREAKS_JSON: PatternProblem = (Misread, "can match a quote or a backslash, which the grammar leaves unescaped");
const REGROUPED: PatternProblem =
    (Misread, "has a quantifier or a | that the server applies to other text; add parentheses");

/// The worst that becomes of `source`.
pub(super) fn fault(source: &str) -> Option<PatternProblem> {
    let Some(body) = source.strip_prefix('^').and_then(|rest| rest.strip_suffix('$')) else { return Some(UNANCHORED) };
    let mut scanner = PatternLinter { rest: body.chars(), depth: 0, last: Last::Nothing, worst: None };
    scanner.scan().err().or(scanner.worst)
}

/// What a quantifier would follow.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Last {
    Nothing,
    Atom,
    Character,
    /// The converter would repeat the whole literal that an escape ends.
    Inseparable,
    /// The converter would repeat the last byte of the character.
    NonAscii,
    /// The converter would read a lazy quantifier as two.
    Quantifier,
}

struct PatternLinter<'a> {
    rest: Chars<'a>,
    depth: usize,
    last: Last,
    /// The worst fault so far, which holds only if the converter reads the pattern to its end.
    worst: Option<PatternProblem>,
}

impl PatternLinter<'_> {
    /// Fails where the converter stops reading.
    fn scan(&mut self) -> Result<(), PatternProblem> {
        loop {
            let start = self.rest.as_str();
            let Some(c) = self.rest.next() else { return if self.depth == 0 { Ok(()) } else { Err(INVALID) } };
            self.last = self.item(c)?;
            let item = &start[..start.len() - self.rest.as_str().len()];
            if matches!(c, '.' | '[' | '\\' | '"') && rewrite(&format!("^{item}$"), Escapes::Refuse).is_none() {
                self.note(BREAKS_JSON);
            }
        }
    }

    fn item(&mut self, first: char) -> Result<Last, PatternProblem> {
        Ok(match first {
            '^' | '$' | ']' | '}' => return Err(UNREAD),
            '.' => Last::Atom,
            '[' => self.class()?,
            '(' => {
                if self.rest.as_str().starts_with('?') && self.rest.nth(1) != Some(':') {
                    return Err(UNREAD);
                }
                self.depth += 1;
                Last::Nothing
            }
            ')' => {
                self.depth = self.depth.checked_sub(1).ok_or(INVALID)?;
                Last::Atom
            }
            '|' => {
                if self.depth == 0 {
                    self.note(REGROUPED);
                }
                Last::Nothing
            }
            '*' | '+' | '?' | '{' => self.quantifier(first)?,
            '\\' => {
                self.escape(META)?;
                if matches!(self.last, Last::Character | Last::Inseparable | Last::NonAscii) {
                    Last::Inseparable
                } else {
                    Last::Character
                }
            }
            _ if first.is_ascii() => Last::Character,
            _ => Last::NonAscii,
        })
    }

    fn class(&mut self) -> Result<Last, PatternProblem> {
        loop {
            match self.rest.next().ok_or(INVALID)? {
                ']' => return Ok(Last::Atom),
                '\\' => self.escape("")?,
                _ => {}
            }
        }
    }

    /// Reads past an escape that GBNF has, or one of the characters in `also`.
    fn escape(&mut self, also: &str) -> Result<(), PatternProblem> {
        let digits = match self.rest.next().ok_or(INVALID)? {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            c if r#"trn\"[]-"#.contains(c) || also.contains(c) => 0,
            _ => return Err(UNREAD),
        };
        if self.rest.by_ref().take(digits).filter(char::is_ascii_hexdigit).count() == digits {
            Ok(())
        } else {
            Err(UNREAD)
        }
    }

    fn quantifier(&mut self, first: char) -> Result<Last, PatternProblem> {
        if first == '{' {
            let (counts, rest) = self.rest.as_str().split_once('}').ok_or(UNREAD)?;
            self.rest = rest.chars();
            let (min, max) = counts.split_once(',').unwrap_or((counts, counts));
            let count = |text: &str| (!text.is_empty()).then(|| text.trim().parse::<u64>().or(Err(UNREAD))).transpose();
            if let Some(fault) = repetition_fault(count(min)?.unwrap_or(0), count(max)?) {
                self.note(fault);
            }
        }
        match self.last {
            Last::Nothing => return Err(INVALID),
            Last::Inseparable | Last::Quantifier => self.note(REGROUPED),
            Last::NonAscii => self.note(SPLIT),
            Last::Atom | Last::Character => {}
        }
        // A second quantifier changes nothing after one that already allows no repetition.
        Ok(if matches!(first, '*' | '?') { Last::Atom } else { Last::Quantifier })
    }

    fn note(&mut self, fault: PatternProblem) {
        self.worst = Some(self.worst.map_or(fault, |worst| worst.min(fault)));
    }
}
