//! Writes a grammar as GBNF: the root first, then each rule that it reaches, in order of first use.

use std::fmt::{self, Write};

use super::{Base, Expr, Grammar, RuleId, base};

impl fmt::Display for Grammar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut printer = Printer {
            grammar: self,
            out: String::with_capacity(self.size()),
            names: vec![String::new(); self.rules.len()],
            reached: Vec::new(),
            bases: Vec::new(),
        };
        printer.all()?;
        f.write_str(&printer.out)
    }
}

struct Printer<'a> {
    grammar: &'a Grammar,
    out: String,
    /// The printed name of each rule, once reached. Its number makes it unique, and unlike any base rule's.
    names: Vec<String>,
    reached: Vec<(RuleId, &'a Expr)>,
    bases: Vec<Base>,
}

impl Printer<'_> {
    fn all(&mut self) -> fmt::Result {
        self.out.push_str("root ::= ");
        self.choices(&self.grammar.root)?;
        let mut printed = 0;
        while let Some(&(RuleId(index), body)) = self.reached.get(printed) {
            self.out.extend(["\n", &self.names[index], " ::= "]);
            self.choices(body)?;
            printed += 1;
        }
        for line in base::lines(self.bases.iter().map(Into::into).collect()) {
            self.out.extend(["\n", line]);
        }
        self.out.write_char('\n')
    }

    /// Writes `expr` where a bare `|` may stand.
    fn choices(&mut self, expr: &Expr) -> fmt::Result {
        match expr {
            Expr::Alt(choices) if !choices.is_empty() => self.joined(choices, " | "),
            _ => self.term(expr),
        }
    }

    fn joined(&mut self, parts: &[Expr], separator: &str) -> fmt::Result {
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.out.push_str(separator);
            }
            self.term(part)?;
        }
        Ok(())
    }

    fn term(&mut self, expr: &Expr) -> fmt::Result {
        match expr {
            Expr::Literal(text) => {
                self.out.push('"');
                text.chars().try_for_each(|c| self.character(c, c == '"'))?;
                self.out.write_char('"')
            }
            Expr::Class(ranges) => {
                self.out.push('[');
                let special = |c| matches!(c, '[' | ']' | '^' | '-');
                for range in ranges {
                    self.character(*range.start(), special(*range.start()))?;
                    if range.start() != range.end() {
                        self.out.push('-');
                        self.character(*range.end(), special(*range.end()))?;
                    }
                }
                self.out.write_char(']')
            }
            Expr::Base(base) => {
                if !self.bases.contains(base) {
                    self.bases.push(*base);
                }
                self.out.write_str(base.into())
            }
            Expr::Rule(rule) => self.name(*rule),
            Expr::Seq(parts) if parts.is_empty() => self.out.write_str("\"\""),
            Expr::Seq(parts) => self.joined(parts, " "),
            Expr::Alt(choices) if choices.is_empty() => self.out.write_str(r"[^\x00-\U0010FFFF]"),
            Expr::Alt(_) => self.group(expr, ")"),
            // `(...)?` would count every rule inside it against llama.cpp's repetition limit.
            Expr::Repeat { item, min: 0, max: Some(1) } if !item.is_atom() => self.group(item, " | \"\")"),
            Expr::Repeat { item, min, max } => {
                self.term(item)?;
                write_quantifier(&mut self.out, *min, *max)
            }
        }
    }

    fn group(&mut self, expr: &Expr, close: &str) -> fmt::Result {
        self.out.push('(');
        self.choices(expr)?;
        self.out.write_str(close)
    }

    fn name(&mut self, rule: RuleId) -> fmt::Result {
        let Some((stem, body)) = self.grammar.body(rule) else { return self.term(&Expr::never()) };
        let name = &mut self.names[rule.0];
        if name.is_empty() {
            self.reached.push((rule, body));
            name.reserve(stem.len() + 6);
            write!(name, "{stem}-{}", self.reached.len())?;
        }
        self.out.write_str(name)
    }

    fn character(&mut self, c: char, special: bool) -> fmt::Result {
        match c {
            '"' if special => self.out.write_str("\\\""),
            '\\' => self.out.write_str(r"\\"),
            '\n' => self.out.write_str(r"\n"),
            ' '..='~' if !special => self.out.write_char(c),
            '\0'..='\u{FF}' => write!(self.out, r"\x{:02X}", u32::from(c)),
            '\u{100}'..='\u{FFFF}' => write!(self.out, r"\u{:04X}", u32::from(c)),
            _ => write!(self.out, r"\U{:08X}", u32::from(c)),
        }
    }
}

/// Writes the shortest quantifier for these counts. GBNF and regular expressions spell them alike.
pub(crate) fn write_quantifier(out: &mut String, min: u64, max: Option<u64>) -> fmt::Result {
    match (min, max) {
        (0, Some(1)) => out.write_char('?'),
        (0, None) => out.write_char('*'),
        (1, None) => out.write_char('+'),
        (_, None) => write!(out, "{{{min},}}"),
        (_, Some(max)) if min == max => write!(out, "{{{min}}}"),
        (_, Some(max)) => write!(out, "{{{min},{max}}}"),
    }
}
