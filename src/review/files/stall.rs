//! After a tool's result, a reply must have a call or some text. An agent takes an empty one for the end of its task.

use super::{Check, CheckName, Doubt, Review};

const NAME: CheckName = CheckName::Stall;
const RULE: &str = "the reply to a tool's result has no call and no text";
const NOTE: &str = "You stopped with no call and no answer. Go on with my request: make the next call, or if it is done, tell me the result.";

pub(in crate::review) struct NoStall;

impl Check for NoStall {
    fn examine(&self, review: &mut Review) {
        let is_empty = review.calls.is_empty() && review.text.is_empty();
        if is_empty && review.runs(NAME, None) && review.setup.request.history.awaits_next_step() {
            review.doubts.push(Doubt::new(NAME, None, RULE, NOTE.to_owned()));
        }
    }
}
