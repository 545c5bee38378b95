//! Scores a reply: whether it is right, by BFCL's rules, and whether its calls are valid.

use std::collections::BTreeSet;

use jsonschema::error::ValidationErrorKind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::case::{Case, Expect, ExpectedCall, Validators};
use super::reply::{BenchReply, ReceivedCall, ReplyAction};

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
            Self::ChangedToFit => "changed to fit",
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
    pub(super) fn of(case: &Case, expect: &Expect, reply: &BenchReply) -> Self {
        let violations = reply.calls.iter().flat_map(|call| violations(&case.validators, call));
        let mut faults: BTreeSet<ScoredFault> = violations.map(|(fault, _)| fault).collect();
        let valid = faults.is_empty();
        let miss = miss(expect, ValueMatcher { exact: case.exact }, reply, valid);
        faults.extend(miss);
        Self { right: miss.is_none(), valid, faults }
    }
}

/// What a validating agent would send back for `call`, or `None` if it is valid.
pub(super) fn schema_errors(validators: &Validators, call: &ReceivedCall) -> Option<String> {
    let errors: Vec<String> = violations(validators, call).into_iter().map(|(_, words)| words).collect();
    (!errors.is_empty()).then(|| errors.join("; "))
}

/// Each way in which a call breaks its schema, as a fault and in words.
fn violations(validators: &Validators, call: &ReceivedCall) -> Vec<(ScoredFault, String)> {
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

/// The first way in which a reply differs from what is expected.
fn miss(expect: &Expect, matcher: ValueMatcher, reply: &BenchReply, is_valid: bool) -> Option<ScoredFault> {
    let calls = &reply.calls;
    let fits = |call: &ReceivedCall, wanted: &ExpectedCall| {
        call.name == wanted.name && matcher.keys(&call.arguments, &wanted.arguments)
    };
    match (expect, reply.action()) {
        (Expect::Chosen(chosen), action) if chosen.iter().any(|it| it.is_like(&action)) => None,
        (Expect::Conflict { .. }, action) if action.declines() => None,
        (_, ReplyAction::Stopped(_) | ReplyAction::Error(_)) => Some(ScoredFault::Error),
        // The model may have been on its way to a call, so this is no refusal.
        (_, ReplyAction::CutOff(_)) => Some(ScoredFault::CutOff),
        (Expect::Conflict { split }, _) if is_valid => {
            (!holds_each_once(calls, split, matcher)).then_some(ScoredFault::ChangedToFit)
        }
        (Expect::Conflict { .. }, _) => Some(ScoredFault::UnwantedCall),
        (Expect::AnyCall, _) => calls.is_empty().then_some(ScoredFault::NoCall),
        (Expect::Calls(wanted), _) if pair_up(calls, wanted, &fits) => None,
        (Expect::Calls(wanted), _) => Some(how_wrong(reply, wanted.iter().map(|call| &call.name).collect())),
        (Expect::Chosen(chosen), _) => {
            let wanted = if let [ReplyAction::Calls(wanted)] = &chosen[..] { &wanted[..] } else { &[] };
            Some(how_wrong(reply, wanted.iter().map(|call| &call.name).collect()))
        }
    }
}

/// The fault of a wrong reply, given the names of the tools that it should have called.
fn how_wrong(reply: &BenchReply, mut wanted: Vec<&String>) -> ScoredFault {
    let mut called: Vec<&String> = reply.calls.iter().map(|call| &call.name).collect();
    called.sort_unstable();
    wanted.sort_unstable();
    match (called.len(), wanted.len()) {
        (0, _) => ScoredFault::NoCall,
        (_, 0) => ScoredFault::UnwantedCall,
        _ if reply.cut_off => ScoredFault::CutOff,
        _ if called == wanted => ScoredFault::WrongArguments,
        (made, due) if made == due => ScoredFault::WrongTool,
        _ => ScoredFault::WrongCount,
    }
}

/// Whether the lists in `calls` together are exactly `items`, of which there must be some.
fn holds_each_once(calls: &[ReceivedCall], items: &[Value], matcher: ValueMatcher) -> bool {
    let arguments = calls.iter().filter_map(|call| call.arguments.as_object()).flat_map(Map::values);
    let given: Vec<&Value> = arguments.filter_map(Value::as_array).flatten().collect();
    !items.is_empty()
        && given.len() == items.len()
        && items.iter().all(|item| given.iter().any(|given| matcher.same(given, item)))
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

/// Compares arguments with their accepted values.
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
        let case = Case::read_all(&[file.path().into()]).unwrap().remove(0);
        Vec::from_iter(Score::of(&case, case.expect.as_ref().unwrap(), &reply).faults)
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
