//! A retry must say the values that the user asked for, in one notation or another.

use super::{Check, Finding, Setup};
use crate::chat::Call;
use crate::intent::UserValue;
use crate::json::Node;

pub(in crate::turn) struct UserValues<'a> {
    /// The user's values that the faulty call had.
    pub(in crate::turn) values: &'a [UserValue],
    /// The calls that follow the checked one in place of the same faulty call. A list may be split over them all.
    pub(in crate::turn) further_calls: &'a [Call],
}

impl Check for UserValues<'_> {
    fn check(&self, call: &Call, setup: &Setup) -> Option<Finding> {
        let calls: Vec<&Call> = [call].into_iter().chain(self.further_calls).collect();
        let is_said_by = |value: &UserValue, calls: &[&Call]| {
            let (drafted, retried) = (setup.signature(&value.tool)?, setup.signature(&calls.first()?.name)?);
            let arguments: Vec<Node> = calls.iter().filter_map(|call| Node::parse(&call.arguments).ok()).collect();
            Some(value.is_said_by(&arguments, drafted, retried, setup.sources()))
        };
        let is_unsaid = |value: &&UserValue| {
            !calls
                .chunk_by(|one, next| one.name == next.name)
                .any(|to_one_tool| is_said_by(value, to_one_tool) == Some(true))
        };
        let unsaid: Vec<UserValue> = self.values.iter().filter(is_unsaid).cloned().collect();
        (!unsaid.is_empty()).then_some(Finding::Conflict(unsaid))
    }
}
