//! For tests: loads GBNF text and runs it with one stack per live alternative, as llama.cpp does.
//!
//! It panics on what llama.cpp would refuse: bad names and escapes, undefined rules, left recursion and large counts.

#![allow(clippy::expect_used, clippy::panic, reason = "only tests and fuzzing run this")]

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;
use std::str::Chars;

impl super::Grammar {
    /// Whether the printed grammar, run as llama.cpp runs it, accepts `text`.
    pub(crate) fn accepts(&self, text: &str) -> bool {
        Engine::load(&self.to_string()).accepts(text)
    }
}

#[derive(Clone)]
enum Element {
    Class { ranges: Vec<(char, char)>, negated: bool },
    Rule(usize),
}

/// A rule, one of its alternatives, and the next element in it.
type Position = (usize, usize, usize);
type Stack = Vec<Position>;
type Source<'a> = Peekable<Chars<'a>>;

#[derive(Default)]
pub(crate) struct Engine {
    /// The alternatives of each rule. The first rule is `root`.
    rules: Vec<Vec<Vec<Element>>>,
    names: HashMap<String, usize>,
}

impl Engine {
    pub(crate) fn load(text: &str) -> Self {
        let mut engine = Self::default();
        engine.named("root");
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (name, body) = line.split_once(" ::= ").expect("a rule");
            assert!(name.chars().all(is_name_char), "bad name {name}");
            let id = engine.named(name);
            assert!(engine.rules[id].is_empty(), "{name} is defined twice");
            engine.rules[id] = engine.alternatives(&mut body.chars().peekable());
        }
        for (name, id) in &engine.names {
            assert!(!engine.rules[*id].is_empty(), "{name} is not defined");
        }
        let mut nullable = HashMap::new();
        (0..engine.rules.len()).for_each(|rule| _ = engine.is_nullable(rule, &mut nullable));
        engine
    }

    pub(crate) fn accepts(&self, text: &str) -> bool {
        text.chars().fold(self.start(), |stacks, c| self.step(stacks, c)).iter().any(Vec::is_empty)
    }

    /// The most stacks that are alive at once while reading `text`, which is what a token costs.
    pub(crate) fn peak_stacks(&self, text: &str) -> usize {
        let mut stacks = self.start();
        let counts = text.chars().map(|c| {
            stacks = self.step(std::mem::take(&mut stacks), c);
            stacks.len()
        });
        counts.max().unwrap_or(0)
    }

    /// A random text of the grammar, unless it grows past `max_chars`. Panics at a dead end.
    pub(crate) fn sample(&self, rng: &mut fastrand::Rng, max_chars: usize) -> Option<String> {
        let mut text = String::new();
        let mut pending = vec![&Element::Rule(0)];
        while let Some(element) = pending.pop() {
            match element {
                Element::Rule(rule) => pending.extend(rng.choice(&self.rules[*rule])?.iter().rev()),
                Element::Class { ranges, negated: false } => {
                    text.extend(rng.choice(ranges).map(|r| rng.char(r.0..=r.1)));
                }
                class @ Element::Class { .. } => {
                    let candidates: Vec<_> =
                        ('\0'..='~').chain(['é', '日', '🙂']).filter(|c| class.matches(*c)).collect();
                    text.push(rng.choice(candidates).expect("no dead end"));
                }
            }
            if text.len() > max_chars {
                return None;
            }
        }
        Some(text)
    }

    fn start(&self) -> Vec<Stack> {
        self.settle((0..self.rules[0].len()).map(|choice| vec![(0, choice, 0)]).collect())
    }

    fn step(&self, mut stacks: Vec<Stack>, c: char) -> Vec<Stack> {
        stacks.retain_mut(|stack| {
            stack.last_mut().is_some_and(|(rule, choice, at)| {
                *at += 1;
                self.rules[*rule][*choice][*at - 1].matches(c)
            })
        });
        self.settle(stacks)
    }

    /// Expands rules until each stack is empty or waits for a character.
    fn settle(&self, mut pending: Vec<Stack>) -> Vec<Stack> {
        let mut settled = HashSet::new();
        while let Some(mut stack) = pending.pop() {
            let Some((rule, choice, at)) = stack.pop() else {
                settled.insert(stack);
                continue;
            };
            let elements = &self.rules[rule][choice];
            match elements.get(at) {
                None => pending.push(stack),
                Some(Element::Class { .. }) => _ = settled.insert([stack, vec![(rule, choice, at)]].concat()),
                Some(&Element::Rule(inner)) => {
                    stack.extend((at + 1 < elements.len()).then_some((rule, choice, at + 1)));
                    pending.extend((0..self.rules[inner].len()).map(|c| [&stack[..], &[(inner, c, 0)]].concat()));
                }
            }
        }
        settled.into_iter().collect()
    }

    fn is_nullable(&self, rule: usize, known: &mut HashMap<usize, Option<bool>>) -> bool {
        if let Some(answer) = known.get(&rule) {
            return answer.expect("no left recursion");
        }
        known.insert(rule, None);
        let mut nullable = false;
        for choice in &self.rules[rule] {
            nullable |= choice.iter().all(|element| matches!(element, Element::Rule(r) if self.is_nullable(*r, known)));
        }
        known.insert(rule, Some(nullable));
        nullable
    }

    fn named(&mut self, name: &str) -> usize {
        *self.names.entry(name.to_owned()).or_insert_with(|| {
            self.rules.push(Vec::new());
            self.rules.len() - 1
        })
    }

    fn unnamed(&mut self, choices: Vec<Vec<Element>>) -> Element {
        self.rules.push(choices);
        Element::Rule(self.rules.len() - 1)
    }

    fn alternatives(&mut self, source: &mut Source) -> Vec<Vec<Element>> {
        let (mut choices, mut sequence) = (Vec::new(), Vec::new());
        while let Some(c) = source.next().filter(|c| *c != ')') {
            let rules_before = self.rules.len();
            let mut item = Vec::new();
            match c {
                ' ' => {}
                '|' => choices.push(std::mem::take(&mut sequence)),
                '(' => {
                    let inner = self.alternatives(source);
                    item.push(self.unnamed(inner));
                }
                '"' => {
                    while source.next_if_eq(&'"').is_none() {
                        let c = character(source);
                        item.push(Element::Class { ranges: vec![(c, c)], negated: false });
                    }
                }
                '[' => item.push(class(source)),
                _ => {
                    assert!(is_name_char(c), "unexpected {c}");
                    let rest = std::iter::from_fn(|| source.next_if(|c| is_name_char(*c)));
                    item.push(Element::Rule(self.named(&std::iter::once(c).chain(rest).collect::<String>())));
                }
            }
            let Some((min, max)) = count(source) else {
                sequence.extend(item);
                continue;
            };
            assert!((self.rules.len() - rules_before).max(1) * max.unwrap_or(min) < 2000, "too many repetitions");
            sequence.extend(std::iter::repeat_n(&item, min).flatten().cloned());
            let mut tail = max.is_none().then_some(Element::Rule(self.rules.len()));
            for _ in 0..max.map_or(1, |max| max - min) {
                tail = Some(self.unnamed(vec![item.iter().cloned().chain(tail).collect(), Vec::new()]));
            }
            sequence.extend(tail);
        }
        choices.push(sequence);
        choices
    }
}

impl Element {
    fn matches(&self, c: char) -> bool {
        matches!(self, Self::Class { ranges, negated } if ranges.iter().any(|r| (r.0..=r.1).contains(&c)) != *negated)
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}

fn count(source: &mut Source) -> Option<(usize, Option<usize>)> {
    Some(match source.next_if(|c| "?*+{".contains(*c))? {
        '?' => (0, Some(1)),
        '*' => (0, None),
        '+' => (1, None),
        _ => {
            let text: String = source.take_while(|c| *c != '}').collect();
            let (min, max) = text.split_once(',').unwrap_or((&text, &text));
            (min.parse().expect("a count"), max.parse().ok())
        }
    })
}

fn class(source: &mut Source) -> Element {
    let negated = source.next_if_eq(&'^').is_some();
    let mut ranges = Vec::new();
    while source.next_if_eq(&']').is_none() {
        let start = character(source);
        ranges.push((start, if source.next_if_eq(&'-').is_some() { character(source) } else { start }));
    }
    Element::Class { ranges, negated }
}

fn character(source: &mut Source) -> char {
    let c = source.next().expect("a character");
    if c != '\\' {
        return c;
    }
    let digits = match source.next().expect("an escape") {
        'x' => 2,
        'u' => 4,
        'U' => 8,
        't' => return '\t',
        'r' => return '\r',
        'n' => return '\n',
        c @ ('\\' | '"' | '[' | ']') => return c,
        c => panic!("unknown escape \\{c}"),
    };
    let code = u32::from_str_radix(&source.take(digits).collect::<String>(), 16).expect("hex digits");
    char::from_u32(code).expect("a code point")
}

/// The validator reads numbers as floats, so it cannot judge a sample with one that a float would round.
pub(crate) fn survives_as_floats(text: &str) -> bool {
    let long_exponent = |number: &str| number.split_once(['e', 'E']).is_some_and(|(_, exponent)| exponent.len() > 1);
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c));
    numbers.all(|number| number.parse::<f64>().is_err() || (number.len() < 15 && !long_exponent(number)))
}
