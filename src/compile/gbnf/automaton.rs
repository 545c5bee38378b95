//! Writes an automaton as GBNF: a rule for each state, but a short state with one way in is written in place.

use std::ops::RangeInclusive;

use crate::gbnf::{Expr, Grammar};
use crate::schema::normal::Automaton;

/// This also bounds how deeply expressions nest.
const MAX_INLINE_BYTES: usize = 120;

/// `class` writes one character out of some ranges. A state may loop on itself `max_loops` times.
pub(super) fn write(
    grammar: &mut Grammar,
    automaton: &Automaton,
    max_loops: Option<u64>,
    mut class: impl FnMut(&mut Grammar, Vec<RangeInclusive<char>>) -> Expr,
) -> Expr {
    let moves: Vec<_> = automaton.states().iter().map(|state| (state.accepting, state.moves())).collect();
    let mut ways_in = vec![0_usize; moves.len()];
    let mut declared = vec![None; moves.len()];
    for (index, (_, moves)) in moves.iter().enumerate() {
        for &(target, _) in moves.iter().filter(|(target, _)| *target != index) {
            ways_in[target] += 1;
            if target > index && declared[target].is_none() {
                declared[target] = Some(grammar.declare("at"));
            }
        }
    }
    let mut written: Vec<Expr> = declared.iter().map(|rule| rule.map_or_else(Expr::never, Expr::Rule)).collect();
    for (index, (accepting, moves)) in moves.into_iter().enumerate() {
        let (mut stay, mut leave) = (Expr::empty(), Vec::with_capacity(moves.len()));
        for (target, ranges) in moves {
            let step = class(grammar, ranges);
            if target == index {
                stay = step.repeat(0, max_loops);
            } else if ways_in[target] == 1 {
                leave.push(Expr::seq([step, std::mem::replace(&mut written[target], Expr::never())]));
            } else {
                leave.push(Expr::seq([step, written[target].clone()]));
            }
        }
        let body = Expr::seq([stay, if accepting { Expr::alt(leave).optional() } else { Expr::alt(leave) }]);
        match declared[index] {
            Some(rule) => {
                grammar.define(rule, body);
                written[index] = Expr::Rule(rule);
            }
            None if ways_in[index] <= 1 && body.size() <= MAX_INLINE_BYTES => written[index] = body,
            None => written[index] = grammar.rule("at", body),
        }
    }
    written.pop().unwrap_or_else(Expr::never)
}
