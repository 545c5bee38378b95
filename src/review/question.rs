//! A question to the model, whose answer is Yes if a value stands. The model knows the language, and we do not.

use serde::Deserialize;

use super::Setup;
use crate::chat::Extra;
use crate::compile::Role;
use crate::format::after_thought;
use crate::generation::{Plan, Planner};
use crate::json::Fields;
use crate::lexicon::split_words;
use crate::schema::UnknownKeys;

/// How sure a Yes must be. Below this, a 3B model takes a substitute for a synonym too often.
const MIN_PROBABILITY: f64 = 0.6;
const ANSWERS: &str = r#"{"type": "string", "enum": ["Yes", "No"]}"#;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Question(pub(super) String);

impl Question {
    /// `has_thought` is whether the model has been seen to think in this turn.
    pub(super) fn plan(&self, has_thought: bool, planner: &Planner, setup: &Setup) -> Option<Plan> {
        let answers = (setup.prepare)(ANSWERS, Role::Output, UnknownKeys::Reject).ok()?;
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

/// The probability of Yes against No, if the server gives one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Odds(Option<f64>);

impl Odds {
    /// Reads the `logprobs` that come beside a piece of the answer.
    pub(crate) fn see(&mut self, extra: &Extra) {
        let Extra::Choice(fields) = extra else { return };
        let tokens: Vec<Token> =
            fields.peek::<Fields>("logprobs").and_then(|it| it.peek("content")).unwrap_or_default();
        let Some(chosen) = tokens.iter().find(|it| verdict(&it.text).is_some()).filter(|_| self.0.is_none()) else {
            return;
        };
        let rivals = chosen.top_logprobs.iter().filter(|rival| rival.text != chosen.text);
        let [yes, no] = [true, false].map(|word| -> f64 {
            rivals.clone().chain([chosen]).filter(|it| verdict(&it.text) == Some(word)).map(|it| it.logprob.exp()).sum()
        });
        self.0 = Some(yes / (yes + no)).filter(|probability| probability.is_finite());
    }

    /// Whether the answer, of which this is the `text`, is a Yes. One that cannot be read is a No.
    pub(crate) fn is_yes(self, text: &str) -> bool {
        self.0.map_or_else(|| verdict(after_thought(text)) == Some(true), |yes| yes >= MIN_PROBABILITY)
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

    #[test]
    fn a_yes_must_be_likely_where_the_server_says_how_likely_it_is() {
        for (yes, is_yes) in [(0.95_f64, true), (0.51, false)] {
            let rivals = json!([{"token": "Yes", "logprob": yes.ln()}, {"token": " no", "logprob": (1.0 - yes).ln()}]);
            let tokens =
                json!([{"token": "\"", "logprob": 0}, {"token": "Yes", "logprob": yes.ln(), "top_logprobs": rivals}]);
            let mut odds = Odds::default();
            odds.see(&Extra::Choice(Fields::default().with("logprobs", &json!({"content": tokens}))));
            assert_eq!(odds.is_yes("\"Yes\""), is_yes);
        }
    }

    #[test]
    fn without_probabilities_only_a_plain_yes_counts() {
        let answers = ["\"Yes\"", "<think></think> yes.", "No", "", "<tool_call>", "No, not yes"];
        assert_eq!(answers.map(|text| Odds::default().is_yes(text)), [true, true, false, false, false, false]);
    }
}
