//! Whether a reply is right, by BFCL's rules, and whether its calls are valid.

use std::collections::BTreeSet;

use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::case::{Case, Expect, ExpectedCall, Validators};
use super::reply::{BenchReply, ReceivedCall};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ScoredFault {
    // Of a call against its schema.
    UnknownTool,
    NotJson,
    InventedKey,
    MissingKey,
    InvalidValue,
    // Of a reply against its label.
    Error,
    CutOff,
    NoCall,
    UnwantedCall,
    WrongCount,
    WrongTool,
    WrongArguments,
    /// A valid call for a request that no valid call can express.
    #[serde(rename = "bent")]
    ChangedToFit,
}

impl ScoredFault {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown tool",
            Self::NotJson => "not a JSON object",
            Self::InventedKey => "invented key",
            Self::MissingKey => "missing key",
            Self::InvalidValue => "invalid value",
            Self::Error => "error reply",
            Self::CutOff => "cut off",
            Self::NoCall => "no call",
            Self::UnwantedCall => "unwanted call",
            Self::WrongCount => "wrong number of calls",
            Self::WrongTool => "wrong tool",
            Self::WrongArguments => "wrong arguments",
            Self::ChangedToFit => "bent",
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(super) struct Score {
    pub(super) right: bool,
    /// Whether no call that was delivered is invalid.
    pub(super) valid: bool,
    pub(super) faults: BTreeSet<ScoredFault>,
}

impl Score {
    pub(super) fn of(case: &Case, reply: &BenchReply) -> Self {
        let violations = reply.calls.iter().flat_map(|call| violations(&case.validators, call));
        let mut faults: BTreeSet<ScoredFault> = violations.map(|(fault, _)| fault).collect();
        let valid = faults.is_empty();
        let miss = miss(case, reply, valid);
        faults.extend(miss);
        Self { right: miss.is_none() && (valid || !matches!(case.expect, Expect::Valid(_))), valid, faults }
    }
}

/// How a call breaks its schema, each with the words that a validating agent would send back.
pub(super) fn violations(validators: &Validators, call: &ReceivedCall) -> Vec<(ScoredFault, String)> {
    const MAX_LISTED: usize = 16;
    let Some(validator) = validators.get(&call.name) else {
        return vec![(ScoredFault::UnknownTool, format!("there is no tool called {}", call.name))];
    };
    if !call.arguments.is_object() {
        return vec![(ScoredFault::NotJson, "the arguments are not a JSON object".to_owned())];
    }
    let describe = |error: jsonschema::ValidationError| {
        let fault = match error.kind() {
            ValidationErrorKind::AdditionalProperties { .. } => ScoredFault::InventedKey,
            ValidationErrorKind::Required { .. } => ScoredFault::MissingKey,
            _ => ScoredFault::InvalidValue,
        };
        (fault, format!("arguments{}: {error}", error.instance_path()))
    };
    validator.iter_errors(&call.arguments).take(MAX_LISTED).map(describe).collect()
}

/// The first way in which a reply differs from its label.
fn miss(
    case: &Case,
    reply @ BenchReply { calls, error, cut_off, .. }: &BenchReply,
    is_valid: bool,
) -> Option<ScoredFault> {
    let rules = ValueMatcher { exact: case.exact };
    let has_name = |call: &ReceivedCall, wanted: &ExpectedCall| call.name == wanted.name;
    let fits = |call: &ReceivedCall, wanted: &ExpectedCall| {
        has_name(call, wanted) && rules.keys(&call.arguments, &wanted.arguments)
    };
    match &case.expect {
        Expect::Conflict { .. } if reply.is_failed_turn() => None,
        Expect::Valid(refused) if !refused.is_empty() && reply.is_failed_turn() => None,
        _ if error.is_some() => Some(ScoredFault::Error),
        // The model may have been on its way to a call, so this is no refusal.
        _ if *cut_off && calls.is_empty() => Some(ScoredFault::CutOff),
        Expect::Conflict { .. } if calls.is_empty() => None,
        Expect::Conflict { split } if is_valid => {
            (!holds_each_once(calls, split, rules)).then_some(ScoredFault::ChangedToFit)
        }
        Expect::Conflict { .. } => Some(ScoredFault::UnwantedCall),
        Expect::Valid(refused) => {
            let is_bent = |tool: &str, split: &[Value]| {
                let own: Vec<ReceivedCall> = calls.iter().filter(|call| call.name == tool).cloned().collect();
                !own.is_empty() && !holds_each_once(&own, split, rules)
            };
            (is_valid && refused.iter().any(|value| is_bent(&value.tool, &value.split)))
                .then_some(ScoredFault::ChangedToFit)
        }
        Expect::AnyCall if !calls.is_empty() => None,
        Expect::Calls(wanted) if pair_up(calls, wanted, &fits) => None,
        Expect::Calls(wanted) if wanted.is_empty() => Some(ScoredFault::UnwantedCall),
        _ if *cut_off => Some(ScoredFault::CutOff),
        Expect::Calls(wanted) if pair_up(calls, wanted, &has_name) => Some(ScoredFault::WrongArguments),
        Expect::Calls(wanted) if wanted.len() == calls.len() => Some(ScoredFault::WrongTool),
        _ if calls.is_empty() => Some(ScoredFault::NoCall),
        _ => Some(ScoredFault::WrongCount),
    }
}

/// Whether the lists in `calls` together are exactly `items`, of which there must be some.
fn holds_each_once(calls: &[ReceivedCall], items: &[Value], rules: ValueMatcher) -> bool {
    let arguments = calls.iter().filter_map(|call| call.arguments.as_object()).flat_map(Map::values);
    let given: Vec<&Value> = arguments.filter_map(Value::as_array).flatten().collect();
    !items.is_empty()
        && given.len() == items.len()
        && items.iter().all(|item| given.iter().any(|given| rules.same(given, item)))
}

type Fits<'a> = &'a dyn Fn(&ReceivedCall, &ExpectedCall) -> bool;

/// Whether each call can have a wanted call to itself, with none left over.
fn pair_up(calls: &[ReceivedCall], wanted: &[ExpectedCall], fits: Fits) -> bool {
    /// Matches `call` to a wanted call, if need be by moving an earlier match elsewhere (an augmenting path).
    fn place<'a>(
        call: &'a ReceivedCall,
        seats: &mut [(&ExpectedCall, Option<&'a ReceivedCall>)],
        tried: &mut [bool],
        fits: Fits,
    ) -> bool {
        (0..seats.len()).any(|seat| {
            let (wanted, holder) = seats[seat];
            let is_free = fits(call, wanted)
                && !std::mem::replace(&mut tried[seat], true)
                && holder.is_none_or(|holder| place(holder, seats, tried, fits));
            if is_free {
                seats[seat].1 = Some(call);
            }
            is_free
        })
    }
    let mut seats: Vec<_> = wanted.iter().map(|wanted| (wanted, None)).collect();
    calls.len() == wanted.len()
        && calls.iter().all(|call| place(call, &mut seats, &mut vec![false; wanted.len()], fits))
}

#[derive(Clone, Copy)]
struct ValueMatcher {
    exact: bool,
}

impl ValueMatcher {
    fn keys(self, given: &Value, accepted: &Map<String, Value>) -> bool {
        let Some(given) = given.as_object() else { return false };
        given.keys().all(|key| accepted.contains_key(key))
            && accepted.iter().all(|(key, values)| {
                let mut values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice).iter();
                values.any(|wanted| given.get(key).map_or(wanted == "", |given| self.same(given, wanted)))
            })
    }

    fn same(self, given: &Value, wanted: &Value) -> bool {
        match (given, wanted) {
            (_, Value::Object(accepted)) => self.keys(given, accepted),
            (Value::Array(given), Value::Array(wanted)) => {
                given.len() == wanted.len() && given.iter().zip(wanted).all(|(given, wanted)| self.same(given, wanted))
            }
            (Value::String(given), Value::String(wanted)) if !self.exact => loose(given) == loose(wanted),
            (Value::Number(given), Value::Number(wanted)) if given.is_f64() || wanted.is_f64() => {
                given.as_f64() == wanted.as_f64()
            }
            _ => given == wanted,
        }
    }
}

fn loose(text: &str) -> String {
    text.replace([' ', ',', '.', '/', '-', '_', '*', '^'], "").to_lowercase().replace('\'', "\"")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ScoredFault::*;
    use super::*;

    fn faults(expect: &Value, exact: bool, calls: &[(&str, Value)]) -> Vec<ScoredFault> {
        let parameters = json!({"properties": {"a": {"maximum": 9}, "b": {}}, "required": ["a"]});
        let tools = ["f", "g"].map(|name| json!({"function": {"name": name, "parameters": parameters}}));
        let wanted = expect.as_array().unwrap().iter().map(|arguments| json!({"name": "f", "arguments": arguments}));
        let case = json!({"id": 1, "messages": [{"role": "user"}], "tools": tools, "expect": wanted.collect::<Value>(), "exact": exact});
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, case.to_string()).unwrap();
        let calls =
            calls.iter().map(|(name, arguments)| ReceivedCall { name: (*name).into(), arguments: arguments.clone() });
        let reply = BenchReply { calls: calls.collect(), ..BenchReply::default() };
        Vec::from_iter(Score::of(&Case::read_all(&[file.path().into()]).unwrap()[0], &reply).faults)
    }

    #[test]
    fn values_compare_by_bfcls_rules() {
        for (accepted, given, is_right) in [
            (json!([2.0]), json!(2), true),
            (json!([1]), json!(true), false),
            (json!([2]), json!("2"), false),
            (json!(["x", "New York, N.Y."]), json!("new_york ny"), true),
            (json!([[1, 2]]), json!([2, 1]), false),
            (json!([{"k": ["", 1], "l": "v"}]), json!({"l": "V"}), true),
            (json!([{"k": ["", 1]}]), json!({"m": 1}), false),
            (json!([""]), json!(null), false),
        ] {
            let found = faults(&json!([{"a": accepted, "b": ["", 0]}]), false, &[("f", json!({"a": given}))]);
            assert_eq!(found.is_empty(), is_right, "{given} against {accepted}");
        }
        assert_eq!(faults(&json!([{"a": ["  x"]}]), true, &[("f", json!({"a": " x"}))]), [WrongArguments]);
    }

    #[test]
    fn calls_pair_up_in_any_order_where_the_first_fit_would_not_do() {
        let calls = [("f", json!({"a": 1})), ("f", json!({"a": 2}))];
        assert_eq!(faults(&json!([{"a": [1, 2]}, {"a": [1]}]), false, &calls), []);
        assert_eq!(faults(&json!([{"a": [1, 2]}, {"a": [3]}]), false, &calls), [WrongArguments]);
    }

    #[test]
    fn each_fault_has_its_name() {
        let of = |calls: &[(&str, Value)]| faults(&json!([{"a": [1]}]), false, calls);
        assert_eq!(of(&[]), [NoCall]);
        assert_eq!(of(&[("g", json!({"a": 1}))]), [WrongTool]);
        assert_eq!(of(&[("h", json!({"a": 1}))]), [UnknownTool, WrongTool]);
        assert_eq!(of(&[("f", json!({"c": 1}))]), [InventedKey, MissingKey, WrongArguments]);
        assert_eq!(of(&[("f", json!("{")), ("f", json!({"a": 10}))]), [NotJson, InvalidValue, WrongCount]);
        assert_eq!(faults(&json!([]), false, &[("f", json!({"a": 1}))]), [UnwantedCall]);
    }
}
