//! Writes each rule into those that use it, which leaves regular expressions.
//!
//! A rule that is part of a recursion cannot be written in. It gets an expression of its own, and a private-use
//! character, its [`symbol`], stands for it in the others.

use indexmap::IndexSet;
use regex_syntax::hir::{Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look, Repetition};

use super::Unenforced;
use super::lark::{Lark, LarkExpr, START, is_terminal};
use crate::text::excerpt;

pub(super) const FIRST_SYMBOL: char = '\u{10FF00}';
/// Each symbol takes one of the 256 letters of an automaton's alphabet.
const MAX_RULES: usize = 128;
/// Of nodes, characters and ranges together. Writing rules in can double a grammar with each rule.
const MAX_SIZE: usize = 50_000;
const MAX_DEPTH: usize = 160;
const MAX_REGEX_BYTES: usize = 4096;
const MAX_REGEX_DEPTH: u32 = 48;
const MAX_QUOTED_CHARS: usize = 60;

pub(super) fn symbol(rule: usize) -> char {
    (FIRST_SYMBOL..=char::MAX).nth(rule).unwrap_or(char::MAX)
}

/// The whole text's expression, and then that of each recursive rule, in the order of their symbols.
pub(super) fn rules(lark: &Lark) -> Result<Vec<Hir>, Unenforced> {
    let mut expander = Expander::new(lark, true);
    let mut rules = vec![expander.text()?];
    while let Some(&name) = expander.recursive.get_index(rules.len() - 1) {
        rules.push(expander.definition(name, false, 0)?);
    }
    Ok(rules.into_iter().map(|rule| Hir::concat(vec![Hir::look(Look::Start), rule, Hir::look(Look::End)])).collect())
}

/// The grammar as one anchored pattern, unless it is recursive.
pub(super) fn pattern(lark: &Lark) -> Option<String> {
    let mut expander = Expander::new(lark, false);
    let text = expander.text().ok()?;
    expander.recursive.is_empty().then(|| format!("^(?:{text})$"))
}

struct Expander<'a> {
    lark: &'a Lark,
    /// Whether a class such as `.` leaves the symbols out.
    reserves_symbols: bool,
    /// The rules that are being written in, from the outermost.
    open: Vec<&'a str>,
    recursive: IndexSet<&'a str>,
    size: usize,
}

impl<'a> Expander<'a> {
    fn new(lark: &'a Lark, reserves_symbols: bool) -> Self {
        Self { lark, reserves_symbols, open: Vec::new(), recursive: IndexSet::new(), size: 0 }
    }

    fn text(&mut self) -> Result<Hir, Unenforced> {
        Ok(Hir::concat(vec![self.definition(START, false, 0)?, self.ignored(0)?]))
    }

    fn definition(&mut self, name: &'a str, in_terminal: bool, depth: usize) -> Result<Hir, Unenforced> {
        let body = self.lark.definitions.get(name);
        let body = body.ok_or_else(|| Unenforced::Undefined(excerpt(name, MAX_QUOTED_CHARS)))?;
        self.open.push(name);
        let expanded = self.expand(body, in_terminal || is_terminal(name), depth);
        self.open.pop();
        expanded
    }

    fn expand(&mut self, expr: &'a LarkExpr, in_terminal: bool, depth: usize) -> Result<Hir, Unenforced> {
        self.grow(1)?;
        if depth > MAX_DEPTH {
            return Err(Unenforced::TooLarge);
        }
        let is_token = matches!(expr, LarkExpr::Regex(_)) || matches!(expr, LarkExpr::Name(name) if is_terminal(name));
        if is_token && !in_terminal {
            return Ok(Hir::concat(vec![self.ignored(depth)?, self.expand(expr, true, depth)?]));
        }
        let mut each = |parts: &'a [LarkExpr]| -> Result<Vec<Hir>, Unenforced> {
            parts.iter().map(|part| self.expand(part, in_terminal, depth + 1)).collect()
        };
        Ok(match expr {
            LarkExpr::Sequence(parts) => Hir::concat(each(parts)?),
            LarkExpr::Choice(choices) => Hir::alternation(each(choices)?),
            LarkExpr::Repeat(part, min, max) => repeat(self.expand(part, in_terminal, depth + 1)?, *min, *max),
            LarkExpr::Regex(source) if source.len() > MAX_REGEX_BYTES => return Err(Unenforced::TooLarge),
            LarkExpr::Regex(source) => {
                let parsed = regex_syntax::ParserBuilder::new().nest_limit(MAX_REGEX_DEPTH).build().parse(source);
                self.regex(&parsed.map_err(|_| Unenforced::Regex(excerpt(source, MAX_QUOTED_CHARS)))?)?
            }
            LarkExpr::Name(name) => {
                let cycle = self.open.iter().skip_while(|open| *open != name);
                self.recursive.extend(cycle);
                match self.recursive.get_index_of(name.as_str()) {
                    _ if self.recursive.len() >= MAX_RULES => return Err(Unenforced::TooLarge),
                    Some(index) => Hir::literal(symbol(index + 1).to_string().into_bytes()),
                    None => self.definition(name, in_terminal, depth + 1)?,
                }
            }
        })
    }

    /// What may stand before a terminal, and at the end of the text.
    fn ignored(&mut self, depth: usize) -> Result<Hir, Unenforced> {
        if self.lark.ignored.is_empty() {
            return Ok(Hir::empty());
        }
        let choices = self.lark.ignored.iter().map(|ignored| self.expand(ignored, true, depth + 1));
        Ok(repeat(Hir::alternation(choices.collect::<Result<_, _>>()?), 0, None))
    }

    /// Drops anchors and word boundaries, which only lets more texts fit. The parser has bounded the depth.
    fn regex(&mut self, hir: &Hir) -> Result<Hir, Unenforced> {
        self.grow(match hir.kind() {
            HirKind::Literal(text) => text.0.len(),
            HirKind::Class(Class::Unicode(class)) => class.ranges().len(),
            _ => 1,
        })?;
        let mut each = |parts: &[Hir]| parts.iter().map(|part| self.regex(part)).collect::<Result<Vec<_>, _>>();
        Ok(match hir.kind() {
            HirKind::Concat(parts) => Hir::concat(each(parts)?),
            HirKind::Alternation(choices) => Hir::alternation(each(choices)?),
            HirKind::Repetition(Repetition { min, max, sub, .. }) => repeat(self.regex(sub)?, *min, *max),
            HirKind::Capture(group) => self.regex(&group.sub)?,
            HirKind::Look(_) => Hir::empty(),
            HirKind::Class(Class::Unicode(class)) if self.reserves_symbols => {
                let mut class = class.clone();
                class.difference(&ClassUnicode::new([ClassUnicodeRange::new(FIRST_SYMBOL, char::MAX)]));
                Hir::class(Class::Unicode(class))
            }
            HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) => hir.clone(),
        })
    }

    fn grow(&mut self, size: usize) -> Result<(), Unenforced> {
        self.size += size;
        if self.size > MAX_SIZE { Err(Unenforced::TooLarge) } else { Ok(()) }
    }
}

fn repeat(part: Hir, min: u32, max: Option<u32>) -> Hir {
    // `Hir` prints an optional `a+` as the lazy `a+?`, unless a group stands between the two.
    let sub = match part.kind() {
        HirKind::Repetition(_) => Hir::capture(Capture { index: 1, name: None, sub: part.into() }),
        _ => part,
    };
    Hir::repetition(Repetition { min, max, greedy: true, sub: sub.into() })
}
