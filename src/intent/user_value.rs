//! A value of the user's that breaks a rule, and whether a retry still says it.

use std::sync::Arc;

use super::argument::{Argument, Signature};
use super::quantity::{Quantity, is_close};
use super::sources::Sources;
use super::{MAX_VALUES, notation, owner, respelling};
use crate::json::{Node, Pointer};
use crate::lexicon::{Dimension, Unit, Words, keys, mean_the_same, runs, singular};
use crate::repair::{accumulates, is_agents_tool, is_remark, only_reads};
use crate::schema::{Types, Violation};

/// What a rule has against a value.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Breach {
    /// Its key is unknown, while a required key is missing.
    Misnamed,
    /// Its key is unknown, and the call is complete without it.
    Surplus,
    /// Its JSON type is wrong, as that of `"5,000"` is for a number.
    Mistyped,
    /// It is a list with too many items, or too few.
    ItemCount,
    /// It is outside a bound, a length, a pattern, a format or an enum.
    Disallowed,
}

/// A value that the user asked for, in a call that cannot be delivered with it.
#[derive(Clone, Debug)]
pub(crate) struct UserValue {
    /// Empty for structured output.
    pub(crate) tool: String,
    pub(crate) pointer: Pointer,
    /// What the schema wants there.
    pub(crate) rule: String,
    breach: Breach,
    /// The arguments that hold it.
    call: Arc<Node>,
}

impl UserValue {
    /// The user's values among those that `violations` blame.
    pub(crate) fn find(signature: Signature, call: &Node, violations: &[Violation], sources: &Sources) -> Vec<Self> {
        let shared = Arc::new(call.clone());
        let at = |pointer: &Pointer| Argument::at(signature, call, pointer);
        let lacks_a_key = violations.iter().any(|violation| violation.keyword == Violation::MISSING_KEY);
        let mut found: Vec<Self> = Vec::new();
        for violation in violations {
            let Some(blamed) = at(&violation.pointer) else { continue };
            let Some(breach) = Breach::of(violation, &blamed, lacks_a_key) else { continue };
            // How an agent's call is put together is the model's business.
            if breach != Breach::Disallowed && is_agents_tool(signature.name) {
                continue;
            }
            let is_users = |leaf: &Argument| match breach {
                Breach::Disallowed => owner::is_users(leaf, sources) || owner::is_translated(leaf, sources),
                // The user asks for a switch by its name.
                Breach::Misnamed | Breach::Surplus if *leaf.value == Node::Bool(true) => {
                    sources.user.contains(&leaf.key)
                }
                _ => owner::is_users(leaf, sources),
            };
            let mut leaves =
                blamed.value.leaves(&violation.pointer).into_iter().take(MAX_VALUES).filter_map(|it| at(&it.0));
            let pointers: Vec<Pointer> = if breach == Breach::ItemCount {
                // The model's choice among the results of a tool is its own, so only the user's text counts here.
                let said: Vec<bool> = leaves.by_ref().map(|leaf| owner::user_wrote(&leaf, sources)).collect();
                let is_users = 2 * said.iter().filter(|is_said| **is_said).count() > said.len();
                Vec::from_iter(is_users.then(|| violation.pointer.clone()))
            } else {
                leaves.filter(is_users).map(|leaf| leaf.pointer).collect()
            };
            for pointer in pointers {
                if found.len() < MAX_VALUES && found.iter().all(|known| known.pointer != pointer) {
                    found.push(Self {
                        tool: signature.name.to_owned(),
                        pointer,
                        rule: violation.rule.clone(),
                        breach,
                        call: shared.clone(),
                    });
                }
            }
        }
        found
    }

    pub(crate) fn value(&self) -> &Node {
        self.call.at(&self.pointer).unwrap_or(&Node::Null)
    }

    /// Whether the tool may well take the value, and only its key or its JSON type is wrong.
    pub(crate) fn is_only_misplaced(&self) -> bool {
        matches!(self.breach, Breach::Misnamed | Breach::Mistyped)
    }

    /// Whether the value has only strayed under a key that the tool does not have.
    pub(crate) fn is_misnamed(&self) -> bool {
        self.breach == Breach::Misnamed
    }

    /// The same value in a form that the schema allows, if we can see one. `signature` is that of its tool.
    pub(crate) fn respelt(&self, signature: Signature, sources: &Sources) -> Option<Node> {
        let old = Argument::at(signature, &self.call, &self.pointer)?;
        let old = Some(old).filter(|_| matches!(self.breach, Breach::Mistyped | Breach::Disallowed))?;
        let comparison = Comparison { mentions: owner::mentions(&old, sources), old, retried: signature, sources };
        respelling::candidates(&comparison.old, &comparison.mentions).into_iter().find(|candidate| {
            let mut call = Node::clone(&self.call);
            call.set(&self.pointer, candidate.clone());
            comparison.has_in_place(&call)
                && signature.schema.check(&call.to_value()).iter().all(|it| it.pointer != self.pointer)
        })
    }

    /// Whether `calls`, which all go to the tool `retried`, still say this value of a call to `drafted`, its [`tool`](Self::tool).
    pub(crate) fn is_said_by(&self, calls: &[Node], drafted: Signature, retried: Signature, sources: &Sources) -> bool {
        let Some(old) = Argument::at(drafted, &self.call, &self.pointer) else { return true };
        let comparison = Comparison { mentions: owner::mentions(&old, sources), old, retried, sources };
        let has_anywhere = || calls.iter().any(|call| comparison.has_within(call, &Pointer::root()));
        match self.breach {
            Breach::Misnamed => has_anywhere() || calls.iter().any(|call| comparison.has_other_fact(call)),
            // A lookup with no filter gives more, and hides nothing.
            Breach::Surplus => only_reads(retried.name) || is_remark(&comparison.old.key) || has_anywhere(),
            // The model may first look up what the tool needs, such as the address for a name.
            _ if drafted.name != retried.name => only_reads(retried.name) && has_anywhere(),
            Breach::Mistyped if calls.iter().any(|call| comparison.has_under_its_key(call)) => true,
            Breach::ItemCount => comparison.has_all_items(calls),
            Breach::Mistyped | Breach::Disallowed => {
                calls.iter().any(|call| comparison.has_in_place(call) || comparison.has_under_another_key(call))
            }
        }
    }
}

impl Breach {
    /// What `violation` has against `blamed`. A rule about a whole object blames no single value, and gives `None`.
    fn of(violation: &Violation, blamed: &Argument, lacks_a_key: bool) -> Option<Self> {
        let own_type = match blamed.value {
            Node::Number(_) => Types::NUMBER,
            Node::String(_) => Types::STRING,
            Node::Array(_) => Types::ARRAY,
            Node::Object(_) => Types::OBJECT,
            Node::Bool(_) if violation.keyword == Violation::UNKNOWN_KEY => Types::BOOLEAN,
            Node::Null | Node::Bool(_) => return None,
        };
        match (violation.keyword, blamed.value) {
            (Violation::UNKNOWN_KEY, _) => Some(if lacks_a_key { Self::Misnamed } else { Self::Surplus }),
            _ if violation.pointer.is_root() && blamed.signature.is_tool() => None,
            _ if !blamed.place.types().intersects(own_type) => Some(Self::Mistyped),
            ("minItems" | "maxItems" | "items", Node::Array(_)) => Some(Self::ItemCount),
            (_, Node::Array(_) | Node::Object(_)) => None,
            _ => Some(Self::Disallowed),
        }
    }
}

/// Looks for a draft's value in the calls of a retry.
struct Comparison<'a> {
    old: Argument<'a>,
    /// The user's quantities that `old` stands for.
    mentions: Vec<&'a Quantity>,
    retried: Signature<'a>,
    sources: &'a Sources,
}

impl<'a> Comparison<'a> {
    fn values(&self, call: &'a Node) -> impl Iterator<Item = Argument<'a>> {
        let leaves = call.leaves(&Pointer::root()).into_iter().take(MAX_VALUES);
        leaves.filter_map(move |(pointer, _)| Argument::at(self.retried, call, &pointer))
    }

    /// The values that the draft did not have in the same place.
    fn new_values(&self, call: &'a Node) -> impl Iterator<Item = Argument<'a>> {
        self.values(call).filter(|new| self.old.call.at(&new.pointer) != Some(new.value))
    }

    fn has_in_place(&self, call: &Node) -> bool {
        // A presumed translation gives way to the user's very words.
        let is_better = |new: &Argument| new.is_in(&self.sources.user) && !owner::is_users(&self.old, self.sources);
        Argument::at(self.retried, call, &self.old.pointer).is_some_and(|new| self.is_same(&new) || is_better(&new))
    }

    /// Whether the value is still under its key, in another JSON type. A copy of it in a memo does not count.
    fn has_under_its_key(&self, call: &'a Node) -> bool {
        let mut places = std::iter::successors(Some(self.old.pointer.clone()), Pointer::parent);
        places.find(|place| call.at(place).is_some()).is_some_and(|place| self.has_within(call, &place))
    }

    /// Whether the value has moved, and nothing of the model's own making has taken its place.
    fn has_under_another_key(&self, call: &'a Node) -> bool {
        let successor = Argument::at(self.retried, call, &self.old.pointer);
        // In "15 euros on lot 212", the 15 is not the lot's number.
        let is_label = |word: Option<&String>| word.is_some_and(|word| self.old.key_words().contains(&singular(word)));
        let is_labelled =
            self.mentions.iter().any(|said| is_label(said.before.first()) || is_label(said.after.first()));
        !is_labelled
            && successor.is_none_or(|successor| owner::is_users(&successor, self.sources))
            && self.new_values(call).any(|new| {
                let is_same_type = std::mem::discriminant(new.value) == std::mem::discriminant(self.old.value);
                is_same_type && !is_remark(&new.key) && !keys::NOTES.occurs_in(&new.key) && self.is_same(&new)
            })
    }

    /// Whether the value is anywhere under `place`, if only inside a string (a folder in a path) or spread over a list.
    fn has_within(&self, call: &'a Node, place: &Pointer) -> bool {
        let values = || self.values(call).filter(|new| new.pointer.starts_with(place));
        let old = match self.old.value {
            Node::String(old) | Node::Number(old) => old,
            // A switch may come back as another one, or as a word: `"visibility": "private"`.
            _ if self.new_values(call).any(|new| matches!(new.value, Node::Bool(_))) => return true,
            _ => &self.old.key,
        };
        let spaced = |text: &str| runs(text).into_iter().filter(|run| run != "and").collect::<Vec<_>>().join(" ");
        let strings: Vec<String> = values().filter_map(|new| new.value.as_str().map(spaced)).collect();
        values().any(|new| self.is_same(&new)) || Words::of(&strings.join(" ")).contains(&spaced(old))
    }

    /// Whether the retry adds only values of the user's, so that the draft had the wrong one: the payer for the payee.
    fn has_other_fact(&self, call: &'a Node) -> bool {
        let mut added = self.new_values(call).filter(|new| self.old.call.at(&new.pointer).is_none()).peekable();
        // Any two numbers can be mistaken for each other, such as an amount and an account.
        let is_safe = self.old.number().is_none() || only_reads(self.retried.name);
        is_safe && added.peek().is_some() && added.all(|new| owner::is_users(&new, self.sources))
    }

    /// Whether every item is there, in one call or spread over several that are otherwise equal.
    fn has_all_items(&self, calls: &[Node]) -> bool {
        let Self { old: Argument { pointer, value: Node::Array(old), key, .. }, retried, sources, .. } = self else {
            return false;
        };
        let items = || calls.iter().filter_map(|call| call.at(pointer)).flat_map(Node::items);
        let folded = |item: &Node| item.to_value().to_string().to_lowercase();
        let mut new: Vec<String> = items().map(folded).collect();
        let takes_one = |item: String| new.iter().position(|it| *it == item).map(|at| new.swap_remove(at)).is_some();
        let adds_only_said =
            items().all(|item| old.contains(item) || item.as_str().is_some_and(|it| sources.user.contains(it)));
        let without_list = |call: &Node| {
            let mut call = call.clone();
            call.set(pointer, Node::Null);
            call.to_value()
        };
        let may_be_split =
            accumulates(retried.name, key) && calls.windows(2).all(|it| without_list(&it[0]) == without_list(&it[1]));
        old.iter().map(folded).all(takes_one) && adds_only_said && (calls.len() == 1 || may_be_split)
    }

    fn is_same(&self, new: &Argument) -> bool {
        match (self.old.value, new.value) {
            (Node::String(old), Node::String(text)) => {
                old == text
                    || self.old.measures_the_same_as(new)
                    || notation::is_same(old, text, new, self.sources)
                    || Quantity::read(text).iter().any(|it| it.unit.is_some_and(|unit| self.is_said_in(it.value, unit)))
            }
            (Node::Number(old), Node::String(text)) => old == text || notation::is_same(old, text, new, self.sources),
            (Node::String(old), Node::Bool(is_on)) => mean_the_same(old, if *is_on { "on" } else { "off" }),
            (_, Node::Number(_)) => new.number().is_some_and(|value| self.is_same_number(value, new)),
            _ => false,
        }
    }

    fn is_said_in(&self, value: f64, unit: &Unit) -> bool {
        self.mentions.iter().any(|said| said.equals(value, unit))
    }

    fn is_same_number(&self, value: f64, new: &Argument) -> bool {
        let (old_units, new_units) = (self.old.units(), new.units());
        let readings = self.old.value.as_str().map(|old| Quantity::read(&self.old.gist(old))).unwrap_or_default();
        let is_unchanged =
            self.old.number().is_some_and(|old| is_close(old, value)) || readings.iter().any(|it| it.is(value));
        let is_other_unit =
            |old: &&Unit| new_units.iter().any(|new| new.dimension == old.dimension && !std::ptr::eq(*new, *old));
        let keeps_unit = old_units.iter().any(|old| new_units.iter().any(|new| std::ptr::eq(*new, *old)))
            || !old_units.iter().any(is_other_unit);
        let says = |said: &&Quantity| match said.unit.map(|unit| unit.dimension) {
            Some(Dimension::Ratio) => said.is(if new.is_fraction() { value * 100.0 } else { value }),
            Some(dimension) if new_units.iter().any(|unit| unit.dimension == dimension) => {
                new_units.iter().any(|unit| said.equals(value, unit))
            }
            // With no unit from the user or none from the tool, no factor can be checked.
            _ => is_unchanged && keeps_unit,
        };
        if self.mentions.is_empty() { is_unchanged } else { self.mentions.iter().any(says) }
    }
}
