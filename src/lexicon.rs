//! What tooljig knows of human language: how names part into words, and tables of numerals, units and synonyms.

mod numerals;
mod synonyms;
mod units;
mod words;

pub(crate) use numerals::{FILLERS, HALF, LATE_IN_THE_DAY, MINUS, month, numeral, scale, scale_letter};
pub(crate) use synonyms::mean_the_same;
pub(crate) use units::{Dimension, Unit};
pub(crate) use words::{WordList, fold, singular, unquote, words};
