//! Reads a grammar in the syntax of Lark, with the counts in braces that llguidance adds.
//!
//! What only shapes a parse tree is skipped: aliases, priorities, and the `?` or `!` before a rule.

use foldhash::HashMap;

use super::Unenforced;
use crate::json::string_end;

pub(super) const START: &str = "start";
const MAX_NESTING: usize = 32;

const DECIMAL: &str = r"[0-9]+\.[0-9]*|\.[0-9]+";

#[derive(Debug)]
pub(super) enum LarkExpr {
    /// A string, a range or a regular expression, in the syntax of the `regex` crate.
    Regex(String),
    Name(String),
    Sequence(Vec<LarkExpr>),
    Choice(Vec<LarkExpr>),
    Repeat(Box<LarkExpr>, u32, Option<u32>),
}

#[derive(Debug, Default)]
pub(super) struct Lark {
    /// Rules and terminals.
    pub(super) definitions: HashMap<String, LarkExpr>,
    /// What `%ignore` allows between terminals.
    pub(super) ignored: Vec<LarkExpr>,
}

impl Lark {
    pub(super) fn of_regex(source: &str) -> Self {
        Self {
            definitions: HashMap::from_iter([(START.to_owned(), LarkExpr::Regex(source.to_owned()))]),
            ignored: vec![],
        }
    }

    pub(super) fn read(source: &str) -> Result<Self, Unenforced> {
        let mut reader = LarkParser { rest: source.trim_start_matches('\u{FEFF}'), nesting: 0, lark: Self::default() };
        match reader.statements() {
            Ok(()) => Ok(reader.lark),
            Err(expected) => {
                let read = &source[..source.len() - reader.rest.len()];
                Err(Unenforced::Syntax { line: read.matches('\n').count() + 1, expected })
            }
        }
    }
}

pub(super) fn is_terminal(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(|first: char| first.is_ascii_uppercase())
}

/// The terminals of Lark's `common` module.
fn common(name: &str) -> Option<String> {
    let regex = match name {
        "DIGIT" => "[0-9]",
        "HEXDIGIT" => "[0-9A-Fa-f]",
        "INT" => "[0-9]+",
        "DECIMAL" => DECIMAL,
        "FLOAT" => return Some(format!("{DECIMAL}|(?:[0-9]+|{DECIMAL})[Ee][+-]?[0-9]+")),
        "NUMBER" => return Some(format!("[0-9]+|{}", common("FLOAT")?)),
        "SIGNED_INT" | "SIGNED_FLOAT" | "SIGNED_NUMBER" => {
            return Some(format!("[+-]?(?:{})", common(name.strip_prefix("SIGNED_")?)?));
        }
        "ESCAPED_STRING" => r#""(?:[^"\\]|\\.)*""#,
        "LCASE_LETTER" => "[a-z]",
        "UCASE_LETTER" => "[A-Z]",
        "LETTER" => "[A-Za-z]",
        "WORD" => "[A-Za-z]+",
        "CNAME" => "[A-Z_a-z][0-9A-Z_a-z]*",
        "WS_INLINE" => r"[\t ]+",
        "WS" => r"[\t\n\f\r ]+",
        "CR" => r"\r",
        "LF" => r"\n",
        "NEWLINE" => r"(?:\r?\n)+",
        "SH_COMMENT" => "#.*",
        "CPP_COMMENT" => "//.*",
        "SQL_COMMENT" => "--.*",
        "C_COMMENT" => r"/\*(?:[^*]|\*+[^*/])*\*+/",
        _ => return None,
    };
    Some(regex.to_owned())
}

/// The error is what was expected.
type LarkResult<T> = Result<T, &'static str>;

struct LarkParser<'a> {
    rest: &'a str,
    /// How many brackets are open. Inside one, a line may end anywhere.
    nesting: usize,
    lark: Lark,
}

impl<'a> LarkParser<'a> {
    fn statements(&mut self) -> LarkResult<()> {
        loop {
            self.skip(true);
            if self.rest.is_empty() {
                return Ok(());
            } else if self.eat("%import") {
                self.import()?;
            } else if self.eat("%ignore") {
                let ignored = self.choice()?;
                self.lark.ignored.push(ignored);
            } else if self.eat("%llguidance") {
                self.expect("{", "`{`")?;
                self.expect("}", "no options")?;
            } else {
                self.definition()?;
            }
            self.skip(false);
            if !self.rest.is_empty() {
                self.expect("\n", "the end of the line")?;
            }
        }
    }

    fn definition(&mut self) -> LarkResult<()> {
        self.rest = self.rest.trim_start_matches(['?', '!']);
        let name = self.name().ok_or("a rule, `%import` or `%ignore`")?;
        if self.eat(".") {
            self.eat("-");
            self.number().ok_or("a priority")?;
        }
        self.expect(":", "`:`")?;
        let body = self.choice()?;
        self.lark.definitions.insert(name.to_owned(), body).map_or(Ok(()), |_| Err("one definition of each name"))
    }

    fn import(&mut self) -> LarkResult<()> {
        self.expect("common", "the module `common`")?;
        let is_list = self.eat("(");
        if !is_list {
            self.expect(".", "`.` or `(`")?;
        }
        loop {
            let name = self.name().unwrap_or_default();
            let regex = common(name).ok_or("a terminal of `common`")?;
            let alias = if self.eat("->") { self.name().ok_or("a name")? } else { name };
            self.lark.definitions.entry(alias.to_owned()).or_insert(LarkExpr::Regex(regex));
            if !is_list || self.eat(")") {
                return Ok(());
            }
            self.expect(",", "`,` or `)`")?;
        }
    }

    fn choice(&mut self) -> LarkResult<LarkExpr> {
        let mut choices = Vec::new();
        loop {
            let mut parts = Vec::new();
            while let Some(atom) = self.atom()? {
                parts.push(self.repeated(atom)?);
            }
            choices.push(LarkExpr::Sequence(parts));
            if self.eat("->") {
                self.name().ok_or("an alias")?;
            }
            // A rule goes on in a later line that starts with `|`.
            let line_end = self.rest;
            self.skip(true);
            if !self.eat("|") {
                self.rest = line_end;
                return Ok(LarkExpr::Choice(choices));
            }
        }
    }

    fn repeated(&mut self, atom: LarkExpr) -> LarkResult<LarkExpr> {
        let (min, max) = if self.eat("?") {
            (0, Some(1))
        } else if self.eat("*") {
            (0, None)
        } else if self.eat("+") {
            (1, None)
        } else if self.eat("~") {
            let min = self.number().ok_or("a count")?;
            (min, Some(if self.eat("..") { self.number().ok_or("a count")? } else { min }))
        } else if self.eat("{") {
            let min = self.number().unwrap_or(0);
            let max = if self.eat(",") { self.number() } else { Some(min) };
            self.expect("}", "a count or `}`")?;
            (min, max)
        } else {
            return Ok(atom);
        };
        if max.is_some_and(|max| max < min) {
            Err("a rising range")
        } else {
            Ok(LarkExpr::Repeat(atom.into(), min, max))
        }
    }

    fn atom(&mut self) -> LarkResult<Option<LarkExpr>> {
        Ok(Some(if self.eat("(") {
            self.group(")")?
        } else if self.eat("[") {
            LarkExpr::Repeat(self.group("]")?.into(), 0, Some(1))
        } else if self.eat("/") {
            let source = self.until("/").ok_or("the closing `/`")?;
            let flags = self.take_while(|c| "imslux".contains(c)).replace(['l', 'u'], "");
            LarkExpr::Regex(if flags.is_empty() { source.to_owned() } else { format!("(?{flags}){source}") })
        } else if self.eat("\"") {
            let text = self.string()?;
            LarkExpr::Regex(if self.eat("..") {
                self.expect("\"", "the end of the range")?;
                format!("[{text}-{}]", self.string()?)
            } else if let Some(rest) = self.rest.strip_prefix('i').filter(|rest| !rest.starts_with(is_in_name)) {
                self.rest = rest;
                format!("(?i){text}")
            } else {
                text
            })
        } else {
            return Ok(self.name().map(|name| LarkExpr::Name(name.to_owned())));
        }))
    }

    fn group(&mut self, close: &str) -> LarkResult<LarkExpr> {
        if self.nesting == MAX_NESTING {
            return Err("fewer levels of brackets");
        }
        self.nesting += 1;
        let inner = self.choice()?;
        self.expect(close, "a closing bracket")?;
        self.nesting -= 1;
        Ok(inner)
    }

    /// A string after its opening quote, as a regular expression.
    fn string(&mut self) -> LarkResult<String> {
        let (mut chars, mut regex) = (self.until("\"").ok_or("the closing quote")?.chars(), String::new());
        while let Some(c) = chars.next() {
            match (c, (c == '\\').then(|| chars.next()).flatten()) {
                // These mean the same in a regular expression.
                (_, Some(escape @ ('n' | 'r' | 't' | 'f' | 'x' | 'u' | 'U' | '\\' | '"'))) => regex.extend([c, escape]),
                // As in Python, an unknown escape keeps its backslash.
                (_, other) => regex += &regex_syntax::escape(&[c].into_iter().chain(other).collect::<String>()),
            }
        }
        Ok(regex)
    }

    /// The text before the next `end` that no backslash escapes. The `end` is consumed.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (text, rest) = self.rest.split_at(string_end(self.rest.as_bytes(), end).ok()?);
        self.rest = rest;
        text.strip_suffix(end)
    }

    fn name(&mut self) -> Option<&'a str> {
        self.skip(false);
        self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_').then(|| self.take_while(is_in_name))
    }

    fn number(&mut self) -> Option<u32> {
        self.skip(false);
        let digits = self.take_while(|c| c.is_ascii_digit());
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
    }

    fn expect(&mut self, token: &str, expected: &'static str) -> LarkResult<()> {
        self.eat(token).then_some(()).ok_or(expected)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip(false);
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Skips blanks and comments.
    fn skip(&mut self, across_lines: bool) {
        let across_lines = across_lines || self.nesting > 0;
        loop {
            self.take_while(|c| c.is_whitespace() && (across_lines || c != '\n'));
            if self.rest.starts_with("//") || self.rest.starts_with('#') {
                self.take_while(|c| c != '\n');
            } else if let Some(continued) = self.rest.strip_prefix('\\') {
                self.rest = continued.trim_start();
            } else {
                return;
            }
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
