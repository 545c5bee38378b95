//! Writes arrays as GBNF: tuples, counts, `contains`, and sets of listed values.

use super::unordered::{Group, Punctuation, Unordered};
use super::{GbnfWriter, TOO_LARGE, chars};
use crate::compile::Values;
use crate::gbnf::{Base, Expr};
use crate::schema::normal::{Array, Contains, Count, NodeId, Shape};

/// `contains` takes a rule for each number of items with each number of hits.
const MAX_CONTAINS_RULES: u64 = 1024;

impl GbnfWriter<'_> {
    pub(super) fn array(&mut self, array: &Array) -> Expr {
        let mut length = array.length;
        if array.unique {
            let members = array.prefix.is_empty().then(|| self.listed_values(array.rest)).flatten();
            match members {
                Some(members) if members.len() <= self.tracked && array.contains.is_none() && !self.is_full() => {
                    return self.set(members, length);
                }
                Some(members) => length = length.and(Count::at_most(members.len() as u64)),
                None => {}
            }
            self.omit(&["uniqueItems"], "a grammar can tell items apart only if they come from a short list");
        }
        let items = match &array.contains {
            Some(contains) => self.counted_items(array.prefix.len() as u64, length, contains),
            None => None,
        };
        let items = items.unwrap_or_else(|| self.items(array, length));
        Expr::seq([Expr::literal("["), Expr::space(), items, Expr::literal("]")])
    }

    fn items(&mut self, array: &Array, length: Count) -> Expr {
        let listed = array.prefix.len().max(1);
        let more = Count {
            min: length.min.saturating_sub(listed as u64),
            max: length.max.map(|max| max.saturating_sub(listed as u64)),
        };
        let mut tail = self.item(array.rest, false).repeat(more.min, more.max);
        for index in (0..listed).rev() {
            let position = index as u64;
            let item =
                if length.max == Some(position) { Expr::never() } else { self.item(array.item(index), index == 0) };
            let from_here = Expr::seq([item, tail]);
            tail = if position < length.min { from_here } else { from_here.optional() };
            if index > 0 {
                tail = self.grammar.rule("items", tail);
            }
        }
        tail
    }

    fn item(&mut self, value: NodeId, first: bool) -> Expr {
        Expr::seq([if first { Expr::empty() } else { Base::Comma.into() }, self.value(value), Expr::space()])
    }

    /// `None` if counting takes too many rules.
    fn counted_items(&mut self, listed: u64, length: Count, contains: &Contains) -> Option<Expr> {
        // With no upper limit, a counter stops where more of the same changes nothing.
        let last_index = length.max.unwrap_or(length.min.max(listed).max(1));
        let last_hit = contains.count.max.unwrap_or(contains.count.min);
        if last_index.saturating_add(1).saturating_mul(last_hit.saturating_add(1)) > MAX_CONTAINS_RULES
            || self.is_full()
        {
            self.omit(&["contains"], TOO_LARGE);
            return None;
        }
        let (last_index, last_hit) = (usize::try_from(last_index).ok()?, usize::try_from(last_hit).ok()?);
        // By the number of hits, what may follow one more item.
        let mut after = vec![Expr::never(); last_hit + 1];
        for index in (0..=last_index).rev() {
            let slot = contains.slot(index);
            let repeats = index == last_index && length.max.is_none();
            let mut here = vec![Expr::never(); last_hit + 1];
            for hits in (0..=last_hit).rev() {
                let (mut hit, mut uncounted) = (self.item(slot.hit, index == 0), self.item(slot.miss, index == 0));
                if hits == last_hit && contains.count.max.is_none() && slot.miss != NodeId::ANY {
                    uncounted = Expr::alt([uncounted, std::mem::replace(&mut hit, Expr::never())]);
                }
                let after_hit = if repeats { &here } else { &after }.get(hits + 1).cloned().unwrap_or_else(Expr::never);
                let may_end = length.contains(index as u64) && contains.count.contains(hits as u64);
                let onward =
                    Expr::alt([Expr::seq([hit, after_hit]), if may_end { Expr::empty() } else { Expr::never() }]);
                let body = if repeats {
                    Expr::seq([uncounted.repeat(0, None), onward])
                } else {
                    Expr::alt([Expr::seq([uncounted, after[hits].clone()]), onward])
                };
                here[hits] = self.grammar.rule("items", body);
            }
            after = here;
        }
        after.into_iter().next()
    }

    /// Each value of a node, if it has only listed scalars.
    fn listed_values(&mut self, id: NodeId) -> Option<Vec<Expr>> {
        let mut values = Vec::new();
        for shape in &self.normal.node(id).shapes {
            match shape {
                Shape::Null | Shape::Boolean(Some(_)) => values.push(self.shape(shape)),
                Shape::Boolean(None) => values.extend(["true", "false"].map(Expr::literal)),
                Shape::Number(number) => {
                    values.extend(number.values.as_ref()?.iter().map(|it| self.listed_numbers(&[*it])));
                }
                Shape::Text(text) => {
                    let spelt = |value: &String| match self.syntax.values {
                        Values::QuotedBy(mark) => [mark, value, mark].concat(),
                        _ => format!("\"{}\"", chars::escaped(value)),
                    };
                    values.extend(text.values.as_ref()?.iter().map(|value| Expr::literal(&spelt(value))));
                }
                Shape::Array(_) | Shape::Object(_) => return None,
            }
        }
        Some(values)
    }

    fn set(&mut self, values: Vec<Expr>, count: Count) -> Expr {
        let group = |value| Group {
            member: self.grammar.rule("item", Expr::seq([value, Expr::space()])),
            size: 1,
            required: false,
        };
        let members =
            Unordered { groups: values.into_iter().map(group).collect(), filler: Expr::never(), max_run: None, count };
        let punctuation =
            Punctuation { open: "[", before_first: Expr::empty(), before_next: Base::Comma.into(), close: "]" };
        members.write(&mut self.grammar, &punctuation)
    }
}
