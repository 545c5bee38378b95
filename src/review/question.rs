//! A question to the model, whose answer is Yes if a value stands. The model knows the language, and we do not.

use serde::Deserialize;

use super::Setup;
use crate::chat::Extra;
use crate::compile::SchemaRole;
use crate::format::after_thought;
use crate::generation::{Plan, Planner};
use crate::json::Fields;
use crate::schema::UnknownKeys;
use crate::text::lexicon::split_words;

/// How sure a Yes must be. Below this, a 3B model takes a substitute for a synonym too often.
const MIN_PROBABILITY: f64 = 0.6;
const ANSWERS: &str = r#"{"type": "string", "enum": ["Yes", "No"]}"#;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Question(pub(super) String);

impl Question {
    /// `has_thought` is whether the model has been seen to think in this turn.
    pub(super) fn plan(&self, has_thought: bool, planner: &Planner, setup: &Setup) -> Option<Plan> {
        let answers = (setup.prepare)(ANSWERS, SchemaRole::Output, UnknownKeys::Reject).ok()?;
        Some(planner.question(format!("{} Answer \"Yes\" or \"No\".", self.0), &answers, has_thought))
    }
}

#[derive(Debug, Deserialize)]
struct Token {
    #[serde(rename = "token")]
    text: String,
    logprob: f64,
    #[serde(default)]
    top_logprobs: Vec<Self>,
}

/// The probabilities of Yes and of No at the token where the model came closest to answering, if the server gives them.
///
/// That is often the first token: a model that wanted to write `No` and was made to write a quote goes on at random.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct YesNoOdds {
    yes: f64,
    no: f64,
    is_answered: bool,
}

impl YesNoOdds {
    /// Reads the `logprobs` that come beside a piece of the answer.
    pub(crate) fn see(&mut self, extra: &Extra) {
        let Extra::Choice(fields) = extra else { return };
        let tokens: Vec<Token> =
            fields.peek::<Fields>("logprobs").and_then(|it| it.peek("content")).unwrap_or_default();
        for chosen in &tokens {
            let rivals = chosen.top_logprobs.iter().filter(|rival| rival.text != chosen.text);
            let [yes, no] = [true, false].map(|word| -> f64 {
                let tokens = rivals.clone().chain([chosen]).filter(|it| verdict(&it.text) == Some(word));
                tokens.map(|it| it.logprob.exp()).sum()
            });
            if !self.is_answered && yes + no > self.yes + self.no {
                (self.yes, self.no) = (yes, no);
            }
            self.is_answered |= verdict(&chosen.text).is_some();
        }
    }

    /// Whether the answer, of which this is the `text`, is a Yes. One that cannot be read is a No.
    pub(crate) fn is_yes(self, text: &str) -> bool {
        if self.is_answered && self.yes + self.no > 0.0 {
            self.yes >= MIN_PROBABILITY * (self.yes + self.no)
        } else {
            verdict(after_thought(text)) == Some(true)
        }
    }
}

fn verdict(text: &str) -> Option<bool> {
    split_words(text)
        .find_map(|word| [("yes", true), ("no", false)].into_iter().find(|it| word.eq_ignore_ascii_case(it.0)))
        .map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn odds(tokens: &serde_json::Value) -> YesNoOdds {
        let mut odds = YesNoOdds::default();
        odds.see(&Extra::Choice(Fields::default().with("logprobs", &json!({"content": tokens}))));
        odds
    }

    #[test]
    fn a_yes_must_be_likely_where_the_server_says_how_likely_it_is() {
        for (yes, is_yes) in [(0.95_f64, true), (0.51, false)] {
            let rivals = json!([{"token": "Yes", "logprob": yes.ln()}, {"token": " no", "logprob": (1.0 - yes).ln()}]);
            let tokens =
                json!([{"token": "\"", "logprob": 0}, {"token": "Yes", "logprob": yes.ln(), "top_logprobs": rivals}]);
            assert_eq!(odds(&tokens).is_yes("\"Yes\""), is_yes);
        }
    }

    #[test]
    fn a_no_that_the_grammar_kept_the_model_from_writing_counts() {
        let rivals = json!([{"token": "No", "logprob": -0.14}, {"token": "Yes", "logprob": -3.77}]);
        let tokens = json!([{"token": "\"", "logprob": -9, "top_logprobs": rivals}, {"token": "Yes", "logprob": -8.2}]);
        assert!(!odds(&tokens).is_yes("\"Yes\""));
    }

    #[test]
    fn without_probabilities_only_a_plain_yes_counts() {
        let answers = ["\"Yes\"", "<think></think> yes.", "No", "", "<tool_call>", "No, not yes"];
        assert_eq!(answers.map(|text| YesNoOdds::default().is_yes(text)), [true, true, false, false, false, false]);
    }
}
