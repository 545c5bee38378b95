//! Checks a custom tool's input against its Lark grammar or regular expression, and says where it does not fit.
//!
//! A grammar is read without a lexer, so a text fits if any split into terminals does. That accepts all that a greedy
//! lexer would, and so raises no false alarm.

mod expand;
mod lark;
mod matcher;
mod mismatch;
mod repair;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use lark::Lark;
use matcher::{Matcher, Rule};
pub(crate) use mismatch::Mismatch;

use crate::chat::GrammarSpec;

const CACHE_BYTES: u64 = 32 << 20;
const MAX_DEFINITION_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;

/// Why a grammar says nothing about a text.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
pub(crate) enum Unenforced {
    #[error("its syntax is neither `lark` nor `regex`")]
    UnknownSyntax,
    #[error("its line {line} cannot be read: expected {expected}")]
    Syntax { line: usize, expected: &'static str },
    #[error("it does not define `{0}`")]
    Undefined(String),
    #[error("/{0}/ is no regular expression, or has a lookaround or a backreference")]
    Regex(String),
    #[error("no text fits it")]
    Empty,
    #[error("it is too large")]
    TooLarge,
    #[error("this text would take too long to match")]
    TooSlow,
}

#[derive(Debug)]
pub(crate) struct CustomToolGrammar {
    /// The start, and then each rule that is part of a recursion. The other rules are written into these.
    rules: Vec<Rule>,
    pattern: Option<String>,
}

/// A grammar that cannot be read is remembered too: it comes again with every request.
type CachedGrammar = Result<Arc<CustomToolGrammar>, Unenforced>;

#[derive(Clone, Copy)]
struct GrammarWeighter;

impl Weighter<GrammarSpec, CachedGrammar> for GrammarWeighter {
    fn weight(&self, spec: &GrammarSpec, entry: &CachedGrammar) -> u64 {
        let compiled = entry.as_deref().map_or(0, CustomToolGrammar::size);
        (size_of::<(GrammarSpec, CachedGrammar)>() + spec.syntax.len() + spec.definition.len() + compiled) as u64
    }
}

impl CustomToolGrammar {
    pub(crate) fn cached(spec: &GrammarSpec) -> CachedGrammar {
        static CACHE: LazyLock<Cache<GrammarSpec, CachedGrammar, GrammarWeighter>> =
            LazyLock::new(|| Cache::with_weighter(16, CACHE_BYTES, GrammarWeighter));
        CACHE.get(spec).unwrap_or_else(|| {
            let entry = Self::new(spec).map(Arc::new);
            CACHE.insert(spec.clone(), entry.clone());
            entry
        })
    }

    pub(crate) fn new(GrammarSpec { syntax, definition }: &GrammarSpec) -> Result<Self, Unenforced> {
        let lark = match syntax.as_str() {
            _ if definition.len() > MAX_DEFINITION_BYTES => return Err(Unenforced::TooLarge),
            "lark" => Lark::read(definition)?,
            "regex" => Lark::of_regex(definition),
            _ => return Err(Unenforced::UnknownSyntax),
        };
        let expressions = expand::rules(&lark)?;
        let mut grammar = Self { rules: Vec::new(), pattern: expand::pattern(&lark) };
        for expression in &expressions {
            grammar.rules.push(Rule::new(expression, expressions.len())?);
            if grammar.size() > MAX_COMPILED_BYTES {
                return Err(Unenforced::TooLarge);
            }
        }
        Ok(grammar)
    }

    /// `None` if `text` fits. This takes time in proportion to the text.
    pub(crate) fn mismatch(&self, text: &str) -> Result<Option<Mismatch>, Unenforced> {
        let (mut matcher, mut position) = Matcher::start(&self.rules, text.len())?;
        for (offset, c) in text.char_indices() {
            match matcher.step(&position, c)? {
                Some(next) => position = next,
                None => return Mismatch::new(text, offset, &mut matcher, &position).map(Some),
            }
        }
        (!matcher.accepts(&position)).then(|| Mismatch::new(text, text.len(), &mut matcher, &position)).transpose()
    }

    /// The same texts as one regular expression, for a schema's `pattern`. `None` if the grammar is recursive.
    pub(crate) fn pattern(&self) -> Option<&str> {
        self.pattern.as_deref()
    }

    fn size(&self) -> usize {
        self.rules.iter().map(Rule::size).sum::<usize>() + self.pattern.as_ref().map_or(0, String::len)
    }
}
