//! A model must not repeat a call that has just failed, or one that has had the same result twice.

use super::{Check, CheckName, Doubt, MAX_CALLS, Review};
use crate::chat::Call;
use crate::json::Node;
use crate::review::explanation::MAX_QUOTED_CHARS;
use crate::text::excerpt;
use crate::text::lexicon::{Words, tools};
use crate::text::lexicon::{is_command_key, is_remark};
use crate::workspace::{CallAndResult, CurrentTask, are_equal_but_for_times, is_failure};

const NAME: CheckName = CheckName::Loop;
const REPEATED: &str = "the same call has had the same result twice";
const FAILED: &str = "the same call has just failed";
/// The most replies in one cycle. Calls that recur further apart are a way of working.
const MAX_PERIOD: usize = 4;
/// A longer result is data, and no word on the state of a job.
const MAX_STATUS_BYTES: usize = 300;

pub(in crate::review) struct NoLoop;

impl Check for NoLoop {
    fn examine(&self, review: &mut Review) {
        let history = &review.setup.request.history;
        let calls: Vec<&Call> = review.calls.iter().map(|unchecked| &unchecked.call).collect();
        let is_repeated =
            |call: &&Call| history.latest_calls_to(&call.name, 2 * MAX_PERIOD).any(|past| is_same(call, &past));
        let is_on = |position| review.runs(NAME, Some(position));
        if calls.len() > MAX_CALLS || !(0..calls.len()).all(is_on) || !calls.first().is_some_and(is_repeated) {
            return;
        }
        let latest: Vec<Vec<CallAndResult>> = CurrentTask::of(history).replies().rev().take(2 * MAX_PERIOD).collect();
        let has_failed = |step: &CallAndResult| step.result.is_some_and(|result| is_failure(&result.text));
        let failed =
            || latest.first().filter(|steps| steps.iter().all(has_failed)).map(|steps| (steps.clone(), FAILED));
        let cycle = cycle_in(&latest).map(|cycle| (cycle, REPEATED)).or_else(failed);
        let Some((cycle, rule)) = cycle.filter(|(cycle, _)| !cycle.iter().any(waits)) else { return };
        let earlier = calls.iter().map(|call| cycle.iter().find(|step| is_same(call, step.call)));
        let Some(earlier) = earlier.collect::<Option<Vec<_>>>() else { return };
        for (position, CallAndResult { call, result }) in earlier.into_iter().enumerate() {
            let [arguments, result] = [call.arguments.as_str(), result.map_or("", |it| it.text.trim())];
            let [arguments, result] = [arguments, result].map(|text| excerpt(text, MAX_QUOTED_CHARS));
            let note = format!(
                "You have already called `{}` with {arguments}, and the result was:\n{result}\n\
                 Repeat that call only if you are waiting for something. Otherwise use that result: take the next step \
                 of my request, or answer me.",
                call.name
            );
            review.doubts.push(Doubt::new(NAME, Some(position), rule, note));
        }
    }
}

/// The steps of the shortest cycle that the replies, latest first, have gone through twice.
fn cycle_in<'a>(replies: &[Vec<CallAndResult<'a>>]) -> Option<Vec<CallAndResult<'a>>> {
    let is_same_reply = |(one, other): (&Vec<CallAndResult>, &Vec<CallAndResult>)| {
        let is_same_step = |(one, other): (&CallAndResult, &CallAndResult)| {
            is_same(one.call, other.call) && has_same_result(one, other)
        };
        one.len() == other.len() && one.iter().zip(other).all(is_same_step)
    };
    let recurs = |period: &usize| replies[..*period].iter().zip(&replies[*period..]).all(is_same_reply);
    Some(replies[..(1..=replies.len() / 2).find(recurs)?].concat())
}

/// Models reword the `description` of a command each time.
fn is_same(one: &Call, other: &Call) -> bool {
    let without_remarks = |call: &Call| {
        let mut members = Node::parse(&call.arguments).ok()?.members().to_vec();
        let is_command = members.iter().any(|(key, _)| is_command_key(key));
        members.retain(|(key, _)| !(is_command && is_remark(key)));
        members.sort_by(|(one, _), (other, _)| one.cmp(other));
        Some(members)
    };
    one.name == other.name && (one.arguments == other.arguments || without_remarks(one) == without_remarks(other))
}

/// Two pictures may differ where their texts do not.
fn has_same_result(one: &CallAndResult, other: &CallAndResult) -> bool {
    let [one, other] = [one, other].map(|step| step.result.filter(|result| result.attachments.is_empty()));
    one.zip(other).is_some_and(|(one, other)| are_equal_but_for_times(&one.text, &other.text))
}

/// Whether a call is made in order to wait, or its result says that something is still under way.
fn waits(CallAndResult { call, result }: &CallAndResult) -> bool {
    let arguments = Node::parse(&call.arguments).unwrap_or(Node::Null);
    let commands = arguments.members().iter().filter(|(key, _)| is_command_key(key)).filter_map(|(_, it)| it.as_str());
    let status = result.map(|result| &result.text).filter(|text| text.len() <= MAX_STATUS_BYTES);
    commands.chain([call.name.as_str()]).any(|text| tools::WAITS.occurs_in(text))
        || status.is_some_and(|status| Words::of(status).has_any(tools::UNDER_WAY))
}
