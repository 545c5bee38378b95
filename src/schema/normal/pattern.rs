//! ECMA-262 patterns as automata, read through the same translation as the validator's.
//!
//! `regex-automata` works on bytes, and we need code points. So each set of characters that the pattern cannot tell
//! apart gets one byte as its symbol, the DFA is built over the symbols, and its edges are mapped back. This also
//! makes `\p{Letter}` as cheap as `a`.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashMapExt};
use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::start;
use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Look};

use super::automaton::{Automaton, AutomatonState};

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_BUILD_BYTES: usize = 1 << 20;

const UNREADABLE: &str = "it is not a regular expression, or has a backreference or an inner lookaround";
pub(super) const TOO_LARGE: &str = "its automaton is too large";

/// The strings in which `pattern` finds a match, or the reason why they cannot be listed.
pub(super) fn automaton(pattern: &str) -> Result<Automaton, &'static str> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(TOO_LARGE);
    }
    // A lookahead at the very start is one more pattern that must, or must not, match there.
    let mut lookaheads = Vec::new();
    let mut rest = pattern.strip_prefix('^').filter(|rest| outermost(rest, '|').is_none()).unwrap_or_default();
    while let Some((wanted, body)) =
        [(true, "(?="), (false, "(?!")].into_iter().find_map(|(wanted, open)| Some((wanted, rest.strip_prefix(open)?)))
    {
        let end = outermost(body, ')').ok_or(UNREADABLE)?;
        lookaheads.push((wanted, regular(&format!("^(?:{})", &body[..end]))?));
        rest = &body[end + 1..];
    }
    if lookaheads.is_empty() {
        return regular(pattern);
    }
    lookaheads.iter().try_fold(regular(&format!("^{rest}"))?, |strings, (wanted, ahead)| {
        if *wanted { strings.and(ahead) } else { strings.minus(ahead) }.ok_or(TOO_LARGE)
    })
}

/// Where `wanted` first stands outside every group, class and escape.
fn outermost(pattern: &str, wanted: char) -> Option<usize> {
    let (mut depth, mut in_class) = (0_usize, false);
    let mut chars = pattern.char_indices();
    while let Some((index, c)) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '[' | ']' => in_class = c == '[',
            _ if in_class => {}
            _ if c == wanted && depth == 0 => return Some(index),
            '(' => depth += 1,
            ')' => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}

fn regular(pattern: &str) -> Result<Automaton, &'static str> {
    let translated = jsonschema_regex::to_rust_regex(pattern).map_err(|()| UNREADABLE)?;
    automaton_of(&regex_syntax::parse(&translated).map_err(|_| UNREADABLE)?)
}

/// The strings in which a parsed expression finds a match.
pub(crate) fn automaton_of(hir: &Hir) -> Result<Automaton, &'static str> {
    let alphabet = Alphabet::new(hir).ok_or(TOO_LARGE)?;
    let hir = alphabet.translate(hir).ok_or(UNREADABLE)?;

    let config = thompson::Config::new()
        .utf8(false)
        .which_captures(thompson::WhichCaptures::None)
        .nfa_size_limit(Some(MAX_BUILD_BYTES));
    let nfa = thompson::Compiler::new().configure(config).build_from_hir(&hir).map_err(|_| TOO_LARGE)?;
    let config = dense::Config::new()
        .start_kind(StartKind::Unanchored)
        .accelerate(false)
        .dfa_size_limit(Some(MAX_BUILD_BYTES))
        .determinize_size_limit(Some(MAX_BUILD_BYTES));
    let dfa = dense::Builder::new().configure(config).build_from_nfa(&nfa).map_err(|_| TOO_LARGE)?;
    let start = dfa.start_state(&start::Config::new()).map_err(|_| UNREADABLE)?;

    // `None` is the state after a match, where anything may follow. The DFA reports a match one step late.
    let step = |at, symbol| Some(dfa.next_state(at, symbol)).filter(|next| !dfa.is_match_state(*next));
    let accepts = |at| dfa.is_match_state(dfa.next_eoi_state(at));
    let has_matched = |at| accepts(at) && alphabet.runs.iter().all(|(_, symbol)| step(at, *symbol).is_none());
    let unless_matched = |at: Option<_>| at.filter(|at| !has_matched(*at));
    Automaton::explore(unless_matched(Some(start)), |at| match *at {
        None => AutomatonState { accepting: true, edges: vec![('\0', Some(None))] },
        Some(at) => AutomatonState {
            accepting: accepts(at),
            edges: alphabet
                .runs
                .iter()
                .map(|(first, symbol)| (*first, Some(unless_matched(step(at, *symbol)))))
                .collect(),
        },
    })
    .ok_or(TOO_LARGE)
}

type CharPairs = Vec<(char, char)>;

struct Alphabet {
    /// The first character of each run of characters, with their symbol. The runs cover all of Unicode.
    runs: Vec<(char, u8)>,
}

impl Alphabet {
    /// `None` if there are not enough bytes to go round.
    fn new(hir: &Hir) -> Option<Self> {
        // Word characters get word bytes as their symbols, so that `\b` still works.
        let looks = hir.properties().look_set();
        let mut word = CharPairs::new();
        if looks.contains_word() {
            let class = if looks.contains_word_unicode() { r"\w" } else { "[0-9A-Za-z_]" };
            word = ranges(&regex_syntax::parse(class).ok()?)?;
        }
        let mut classes = BTreeSet::from([word.clone()]);
        collect_classes(hir, &mut classes);

        let edges = classes.iter().flatten().flat_map(|&(first, last)| [Some(first), (last..=char::MAX).nth(1)]);
        let starts: BTreeSet<char> = edges.flatten().chain(['\0']).collect();
        let is_word_byte = |byte: &u8| looks.contains_word() && regex_syntax::is_word_byte(*byte);
        let (mut word_bytes, mut other_bytes): (Vec<u8>, Vec<u8>) = (0..=u8::MAX).partition(is_word_byte);
        let mut symbols = HashMap::new();
        let mut runs = Vec::with_capacity(starts.len());
        for start in starts {
            let memberships: Vec<bool> = classes.iter().map(|class| contains(class, start)).collect();
            let unused = if contains(&word, start) { &mut word_bytes } else { &mut other_bytes };
            runs.push((start, (*symbols.entry(memberships).or_insert_with(|| unused.pop()))?));
        }
        Some(Self { runs })
    }

    fn symbols(&self, class: &[(char, char)]) -> Hir {
        let within = self.runs.iter().filter(|(start, _)| contains(class, *start));
        Hir::class(Class::Bytes(ClassBytes::new(within.map(|(_, symbol)| ClassBytesRange::new(*symbol, *symbol)))))
    }

    /// The same expression over symbols. The parser has bounded its depth.
    fn translate(&self, hir: &Hir) -> Option<Hir> {
        let each = |parts: &[Hir]| parts.iter().map(|part| self.translate(part)).collect::<Option<Vec<_>>>();
        Some(match hir.kind() {
            HirKind::Empty | HirKind::Look(Look::Start | Look::End) => hir.clone(),
            HirKind::Look(Look::WordAscii | Look::WordUnicode) => Hir::look(Look::WordAscii),
            HirKind::Look(Look::WordAsciiNegate | Look::WordUnicodeNegate) => Hir::look(Look::WordAsciiNegate),
            HirKind::Look(_) => return None,
            HirKind::Literal(text) => {
                Hir::concat(str::from_utf8(&text.0).ok()?.chars().map(|c| self.symbols(&[(c, c)])).collect())
            }
            HirKind::Class(_) => self.symbols(&ranges(hir)?),
            HirKind::Repetition(repetition) => Hir::repetition(repetition.with(self.translate(&repetition.sub)?)),
            HirKind::Capture(capture) => self.translate(&capture.sub)?,
            HirKind::Concat(parts) => Hir::concat(each(parts)?),
            HirKind::Alternation(choices) => Hir::alternation(each(choices)?),
        })
    }
}

fn collect_classes(hir: &Hir, classes: &mut BTreeSet<CharPairs>) {
    if let HirKind::Literal(text) = hir.kind() {
        classes.extend(String::from_utf8_lossy(&text.0).chars().map(|c| vec![(c, c)]));
    }
    classes.extend(ranges(hir));
    hir.kind().subs().iter().for_each(|sub| collect_classes(sub, classes));
}

fn ranges(hir: &Hir) -> Option<CharPairs> {
    let HirKind::Class(class) = hir.kind() else { return None };
    Some(match class {
        Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
        Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
    })
}

fn contains(class: &[(char, char)], c: char) -> bool {
    class.get(class.partition_point(|(_, last)| *last < c)).is_some_and(|(first, _)| *first <= c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_ecma_262_does() {
        let cases: [(&str, &[&str], &[&str]); 8] = [
            (r"^\d{2}-\w+$", &["12-a_b"], &["12-", "١٢-a", "12-é", "12-a\n"]),
            ("a+", &["a", "xxaay"], &["", "b"]),
            ("^alpha|beta|rc$", &["alphax", "xbetax", "xrc"], &["xalpha", "rcx"]),
            (r"^\p{Letter}+$", &["é日"], &["1"]),
            (r"\bcat\b", &["a cat!", "cat"], &["cats", "_cat"]),
            (r"^(?!\.)(?=.*\d)[a-z.\d]+$", &["a.1"], &[".1", "a.b"]),
            ("^(a*)*$", &["", "aa"], &["b"]),
            ("", &["", "x"], &[]),
        ];
        for (pattern, matching, others) in cases {
            let strings = automaton(pattern).unwrap();
            for text in matching {
                assert!(strings.accepts(text), "{pattern} on {text}");
            }
            for text in others {
                assert!(!strings.accepts(text), "{pattern} on {text}");
            }
        }
    }

    #[test]
    fn says_why_it_cannot() {
        for pattern in [r"(a)\1", "a(?=b)", "^(?!a)b|c", "("] {
            assert_eq!(automaton(pattern), Err(UNREADABLE), "{pattern}");
        }
        assert_eq!(automaton("a[ab]{40}$"), Err(TOO_LARGE));
    }
}
