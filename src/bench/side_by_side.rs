//! Shows a case in which the routes differ: the end of its conversation, and a column for each route's reply.

use serde_json::Value;
use textwrap::core::display_width;

use super::case::Case;
use super::reply::{ReceivedCall, ReplyAction};
use super::results::CaseTrial;
use super::score::schema_errors;
use crate::schema::listing;
use crate::text::{escape, excerpt};

const LAST_MESSAGES: usize = 3;
const MAX_TEXT_CHARS: usize = 400;
/// An argument on which the routes agree is only context.
const MAX_SHARED_VALUE_CHARS: usize = 100;
const MAX_VALUE_CHARS: usize = 2000;
const MIN_COLUMN_WIDTH: usize = 20;
const SEPARATOR: &str = " | ";

pub(crate) struct SideBySide<'a> {
    pub(super) case: &'a Case,
    /// Each with the name of its route.
    pub(super) trials: Vec<(&'a str, &'a CaseTrial)>,
}

impl SideBySide<'_> {
    pub(crate) fn is_scored(&self) -> bool {
        self.trials.iter().all(|(_, trial)| trial.score.is_some())
    }

    /// The text for a terminal of `width` columns. It is escaped already.
    pub(crate) fn text(&self, width: usize) -> String {
        let share = (width / self.trials.len().max(1)).saturating_sub(SEPARATOR.len()).max(MIN_COLUMN_WIDTH);
        let mut lines = wrapped(&[format!("── {}", self.case.name.id)], width);
        lines.extend(wrapped(&self.conversation(), width));
        lines.push(String::new());

        let names = self.trials.iter().map(|(route, _)| vec![(*route).to_owned()]).collect();
        let rule = vec![vec!["-".repeat(share)]; self.trials.len()];
        let replies = self.trials.iter().map(|(_, trial)| self.reply(trial)).collect();
        let remarks = self.trials.iter().map(|(_, trial)| self.remarks(trial)).collect();
        for cells in [names, rule, replies, remarks] {
            lines.extend(columns(&cells, share));
        }
        lines.join("\n") + "\n\n"
    }

    /// One line for each of the last few messages, and for the user's last if that is further back.
    pub(super) fn conversation(&self) -> Vec<String> {
        let messages = &self.case.messages;
        let request = messages.iter().rposition(|message| message["role"] == "user");
        let is_shown = |index| index + LAST_MESSAGES >= messages.len() || Some(index) == request;
        messages.iter().enumerate().filter(|(index, _)| is_shown(*index)).map(|(_, it)| message_line(it)).collect()
    }

    fn reply(&self, trial: &CaseTrial) -> Vec<String> {
        let (kind, text) = match trial.reply.action() {
            ReplyAction::Calls(calls) => return calls.iter().flat_map(|call| self.call(call)).collect(),
            ReplyAction::Words(text) => ("No call", text),
            ReplyAction::Stopped(text) => ("Stopped", text),
            ReplyAction::CutOff(text) => ("Cut off", text),
            ReplyAction::Error(text) => ("Error", text),
        };
        vec![format!("{kind}: {}", one_line(&text))]
    }

    /// The tool's name, and a line for each argument.
    fn call(&self, ReceivedCall { name, arguments }: &ReceivedCall) -> Vec<String> {
        let argument = |(key, value): (&String, &Value)| {
            let has_it =
                |trial: &CaseTrial| trial.reply.calls.iter().any(|call| call.arguments.get(key) == Some(value));
            let is_shared = self.trials.iter().all(|(_, trial)| has_it(trial));
            let text = value.to_string();
            if is_shared {
                return format!("  {key}: {}", excerpt(&text, MAX_SHARED_VALUE_CHARS));
            }
            let calls = self.trials.iter().flat_map(|(_, trial)| &trial.reply.calls);
            let others = calls.filter_map(|call| call.arguments.get(key)).filter(|other| *other != value);
            format!("  {key}: {}", from_difference(&text, others.map(Value::to_string)))
        };
        let arguments = match arguments.as_object() {
            Some(arguments) => arguments.iter().map(argument).collect(),
            None => vec![format!("  {}", excerpt(&arguments.to_string(), MAX_VALUE_CHARS))],
        };
        [vec![name.clone()], arguments].concat()
    }

    /// How the calls break their schemas, and the score if there is one.
    fn remarks(&self, CaseTrial { score, reply }: &CaseTrial) -> Vec<String> {
        let errors = reply.calls.iter().filter_map(|call| schema_errors(&self.case.validators, call));
        let score = score.as_ref().map(|score| {
            let faults = listing(score.faults.iter().map(|fault| fault.label()));
            if score.right { "=> right".to_owned() } else { format!("=> wrong: {faults}") }
        });
        errors.map(|errors| format!("(invalid: {})", one_line(&errors))).chain(score).collect()
    }
}

/// An excerpt of `text` that shows where it first differs from the `others`.
fn from_difference(text: &str, others: impl Iterator<Item = String>) -> String {
    let shared = others.map(|other| text.chars().zip(other.chars()).take_while(|(own, other)| own == other).count());
    match shared.min().filter(|shared| *shared > MAX_VALUE_CHARS / 2) {
        Some(shared) => {
            let rest: String = text.chars().skip(shared - MAX_SHARED_VALUE_CHARS).collect();
            format!("...{}", excerpt(&rest, MAX_VALUE_CHARS))
        }
        None => excerpt(text, MAX_VALUE_CHARS),
    }
}

fn message_line(message: &Value) -> String {
    let items = |key: &str| message[key].as_array().into_iter().flatten();
    let calls = items("tool_calls").flat_map(|call| [&call["function"]["name"], &call["function"]["arguments"]]);
    let texts = [&message["content"]].into_iter().chain(items("content").map(|part| &part["text"])).chain(calls);
    let texts: Vec<&str> = texts.filter_map(Value::as_str).collect();
    format!("{}: {}", message["role"].as_str().unwrap_or_default(), one_line(&texts.join(" ")))
}

fn one_line(text: &str) -> String {
    excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), MAX_TEXT_CHARS)
}

fn wrapped(lines: &[String], width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width).subsequent_indent("    ");
    let wrap =
        |line: &String| textwrap::fill(&escape(line, false), &options).lines().map(String::from).collect::<Vec<_>>();
    lines.iter().flat_map(wrap).collect()
}

/// Sets `cells`, each of which has several lines, beside each other.
fn columns(cells: &[Vec<String>], width: usize) -> Vec<String> {
    let cells: Vec<Vec<String>> = cells.iter().map(|lines| wrapped(lines, width)).collect();
    let padded = |line: &str| format!("{line}{}", " ".repeat(width.saturating_sub(display_width(line))));
    let row = |index| {
        let parts: Vec<String> = cells.iter().map(|cell| padded(cell.get(index).map_or("", String::as_str))).collect();
        parts.join(SEPARATOR).trim_end().to_owned()
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_value_is_shown_where_it_differs() {
        let [one, other] = ["500", "5000"].map(|end| "é".repeat(3 * MAX_VALUE_CHARS) + end);
        assert!(from_difference(&other, [one].into_iter()).ends_with("é5000"));
    }

    #[test]
    fn columns_stay_aligned_after_wide_and_control_characters() {
        let cells = [vec!["資料 資料 資料".to_owned(), "\u{1b}".to_owned()], vec!["a".to_owned()]];
        assert_eq!(columns(&cells, 12), ["資料 資料    | a", "    資料     |", "\\u001b       |"]);
    }
}
