//! Writes strings as GBNF: listed values, lengths, patterns and formats.

use super::{GbnfWriter, TOO_LARGE, automaton, chars};
use crate::gbnf::{Base, Expr};
use crate::schema::normal::{Automaton, AutomatonState, Count, Text};

/// A pattern with a length takes a state for each state of the pattern at each length.
const MAX_SIZED_STATES: u64 = 4096;
/// A pattern such as `^[a-z]+$` may take more, since its states fold into one repetition.
const MAX_FOLDED_LENGTH: u64 = 16_384;

impl GbnfWriter<'_> {
    /// A string after its opening quote.
    pub(super) fn open_string(&mut self, text: &Text) -> Expr {
        let any = || Expr::from(Base::Char).repeat(text.length.min, text.length.max);
        let body = match (&text.values, &text.automaton) {
            (Some(values), _) => {
                return Expr::trie(values.iter().map(|value| (chars::escaped(value) + "\"", Expr::empty())).collect());
            }
            (None, Some(_)) if self.is_full() => {
                self.omit(&["pattern", "format", "patternProperties", "additionalProperties"], TOO_LARGE);
                any()
            }
            (None, Some(strings)) => {
                let sized = self.sized(strings, text.length);
                let strings = sized.as_ref().unwrap_or(strings);
                self.states += strings.states().len() as u64;
                automaton::write(&mut self.grammar, strings, None, |grammar, ranges| self.chars.class(grammar, ranges))
            }
            (None, None) => any(),
        };
        Expr::seq([body, Expr::literal("\"")])
    }

    /// `strings` with as much of `length` as is needed and affordable. `None` if that is none of it.
    pub(super) fn sized(&mut self, strings: &Automaton, length: Count) -> Option<Automaton> {
        if length == Count::default() {
            return None;
        }
        let (shortest, longest) = strings.lengths()?;
        let min = if length.min > shortest { length.min } else { 0 };
        let max = length.max.filter(|max| longest.is_none_or(|longest| longest > *max));
        let states = strings.states().len() as u64;
        let folds = states <= 2 && strings.states().iter().flat_map(AutomatonState::targets).all(|target| *target == 0);
        let affordable = if folds { MAX_FOLDED_LENGTH } else { MAX_SIZED_STATES / states };
        let with_max = |max: Option<u64>| (max.unwrap_or(min) <= affordable).then(|| strings.with_length(min, max))?;
        self.states += states * affordable.min(max.unwrap_or(min));
        if max.is_some() {
            if let sized @ Some(_) = with_max(max) {
                return sized;
            }
            self.omit(&["maxLength"], "together with the pattern or format, the grammar for it would be too large");
        }
        let sized = (min > 0).then(|| with_max(None))?;
        if sized.is_none() {
            self.omit(&["minLength"], "together with the pattern or format, the grammar for it would be too large");
        }
        sized
    }
}
