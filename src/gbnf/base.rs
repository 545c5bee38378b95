//! The embedded rules of `grammars/json.gbnf`.

use std::sync::LazyLock;

const SOURCE: &str = include_str!("../../grammars/json.gbnf");

/// A base rule. Every grammar can use these without defining them.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Base {
    Space,
    Comma,
    Colon,
    /// A comma and the opening quote of the next key.
    NextKey,
    Value,
    Object,
    Array,
    Boolean,
    String,
    /// One code point of a string, raw or escaped.
    Char,
    /// What follows `\u` in a surrogate pair.
    Astral,
    Hex,
    Number,
    Integer,
}

struct BaseRule {
    name: &'static str,
    line: &'static str,
    uses: Vec<&'static str>,
}

static DEFINITIONS: LazyLock<Vec<BaseRule>> = LazyLock::new(|| {
    let rules = || SOURCE.lines().filter_map(|line| Some((line, line.split_once(" ::= ")?)));
    let is_rule = |word: &&str| rules().any(|(_, (name, _))| name == *word);
    let uses = |body: &'static str| body.split([' ', '(', ')', '*', '?', '{']).filter(is_rule).collect();
    rules().map(|(line, (name, body))| BaseRule { name, line, uses: uses(body) }).collect()
});

/// The lines that define the rules named in `wanted` and all that they use, in the file's order.
pub(super) fn lines(mut wanted: Vec<&'static str>) -> impl Iterator<Item = &'static str> {
    let mut needed = vec![false; DEFINITIONS.len()];
    while let Some(name) = wanted.pop() {
        if let Some(index) = DEFINITIONS.iter().position(|definition| definition.name == name)
            && !std::mem::replace(&mut needed[index], true)
        {
            wanted.extend(&DEFINITIONS[index].uses);
        }
    }
    DEFINITIONS.iter().zip(needed).filter_map(|(definition, needed)| needed.then_some(definition.line))
}
