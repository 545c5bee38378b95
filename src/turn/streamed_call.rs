//! `--stream-arguments`: the long strings of a call go to the client while the model writes them.
//!
//! The turn checks, repairs and retries as it always does. What was sent stays open inside a string, so the call that
//! the turn delivers can be spelt as its rest. If it cannot, the call is withdrawn: the reply ends in an error, since
//! pi runs an unfinished call after any finish reason.

mod sendable_start;

use std::sync::Arc;

use http::StatusCode;
use sendable_start::SendableStart;

use super::CallIds;
use super::event_queue::EventQueue;
use crate::chat::{ApiError, Call, CallPart, Delivery, ErrorKind, Event, Input};
use crate::format::CallDelta;
use crate::json::{Fields, Partial};
use crate::record::{Action, CallExcerpts, Change, Record};
use crate::review::{Setup, explanation};

/// A string is long once it has so many bytes beside those that are held.
const LONG_BYTES: usize = 128;
/// The end of a string is held, since it may be the markup of a call whose parser missed where the value ends.
const HELD_BYTES: usize = 128;
/// Each long string costs a check of the whole call so far.
const MAX_STRINGS: usize = 32;

/// The first call of a draft, as far as the model has written it.
///
/// No later call can be streamed. Clients run calls in the order of their arrival, and the calls before it could not
/// be sent yet, since they are checked only once the reply has ended.
#[derive(Debug, Default)]
pub(super) enum FirstCall {
    #[default]
    Awaited,
    /// The tool's name and the arguments.
    Open(String, Partial),
    Over,
}

impl FirstCall {
    pub(super) fn push<C>(&mut self, delta: &CallDelta<C>) {
        match (&mut *self, delta) {
            (Self::Awaited, CallDelta::Start(name)) => *self = Self::Open(name.clone(), Partial::default()),
            (Self::Open(_, arguments), CallDelta::Arguments(more)) => arguments.push(more),
            _ => *self = Self::Over,
        }
    }

    fn so_far(&self) -> Option<(&str, &Partial)> {
        if let Self::Open(name, arguments) = self { Some((name, arguments)) } else { None }
    }
}

/// What the client has had of the call.
struct SentCall {
    head: Delivery,
    /// By the name that the model sees.
    tool: String,
    arguments: Partial,
    cancellation: Arc<str>,
    /// Where the string that is being sent starts in the model's text, and how far it has been sent.
    string: std::ops::Range<usize>,
}

pub(super) struct StreamedCall {
    sent: Option<SentCall>,
    strings_left: usize,
    has_quick_tools: bool,
    /// Those that the driver has not taken yet.
    events: Vec<Event>,
}

impl StreamedCall {
    /// `None` if no call of this turn can be streamed.
    pub(super) fn new(setup: &Setup) -> Option<Self> {
        let is_possible = setup.policy.may_stream_arguments()
            && setup.request.takes_call_parts()
            && !setup.earlier_failures.is_looping();
        is_possible.then(|| Self {
            sent: None,
            strings_left: MAX_STRINGS,
            has_quick_tools: setup.offer.tools.values().all(|tool| tool.prepared.is_quick),
            events: Vec::new(),
        })
    }

    /// From then on, all of the reply's events come from [`take_events`](Self::take_events).
    pub(super) fn has_begun(&self) -> bool {
        self.sent.is_some()
    }

    pub(super) fn take_events(&mut self) -> Vec<(usize, Event)> {
        self.events.drain(..).map(|event| (0, event)).collect()
    }

    /// About how many bytes [`follow`](Self::follow) may go over. `None` where a schema can make it take any time.
    pub(super) fn work_bytes(&self) -> Option<usize> {
        self.has_quick_tools.then(|| self.sent.as_ref().map_or(0, |sent| sent.string.end))
    }

    /// Sends what has become sure in `written`.
    pub(super) fn follow(&mut self, written: &FirstCall, queue: &mut EventQueue, setup: &Setup, ids: &mut CallIds) {
        let Some((name, arguments)) = written.so_far() else { return };
        let Some(start) = arguments.open_string() else { return };
        let limit = arguments.text().len().saturating_sub(HELD_BYTES);
        if let Some(sent) = self.sent.as_mut().filter(|sent| sent.string.start == start) {
            let end = arguments.characters_end(sent.string.end, limit);
            let from = std::mem::replace(&mut sent.string.end, end);
            sent.arguments.push(&arguments.text()[from..end]);
            self.events.extend((from < end).then(|| sent.part(&arguments.text()[from..end])));
        } else if self.strings_left > 0 && limit >= start + LONG_BYTES {
            let string = start..arguments.characters_end(start, limit);
            if string.len() >= LONG_BYTES {
                let opening = SendableStart::of(Call::new(name, arguments.closed_at(string.end)), setup);
                let is_sent = opening.and_then(|opening| self.open(opening, string, queue, setup, ids)).is_some();
                self.strings_left = if is_sent { self.strings_left - 1 } else { 0 };
            }
        }
    }

    /// Sends the call up to the middle of a new long string. `None` if that does not follow from what was sent.
    fn open(
        &mut self,
        SendableStart { tool, arguments }: SendableStart,
        string: std::ops::Range<usize>,
        queue: &mut EventQueue,
        setup: &Setup,
        ids: &mut CallIds,
    ) -> Option<()> {
        let rest = match &self.sent {
            Some(sent) => sent.arguments.rest_of(&arguments).filter(|_| sent.tool == tool)?,
            None => arguments,
        };
        let unclosed = rest.trim_end_matches(['}', ']']).strip_suffix('"')?;
        let sent = self.sent.get_or_insert_with(|| {
            // The server's own id comes only with the whole call.
            let id = ids.next(None, &setup.request.history);
            let head = setup.offer.delivery(Call::new(&tool, ""), id, Fields::default());
            self.events.extend(queue.take_events().chain([Event::CallPart(CallPart::Start(head.clone()))]));
            SentCall { head, tool, arguments: Partial::default(), cancellation: Arc::default(), string: 0..0 }
        });
        sent.arguments.push(unclosed);
        (sent.cancellation, sent.string) = (sent.arguments.cancellation().into(), string);
        self.events.push(sent.part(unclosed));
        Some(())
    }

    /// Ends or withdraws the call, by the events with which its choice has ended. Text that came after it follows it.
    pub(super) fn close(&mut self, queue: &mut EventQueue, record: &mut Record) -> Result<(), ApiError> {
        let Some(sent) = &self.sent else { return Ok(()) };
        let mut held: Vec<Event> = queue.take_events().collect();
        let first_call = held.iter().position(|event| matches!(event, Event::Call(_)));
        if let Some(end) = first_call.and_then(|position| sent.end(held.remove(position))) {
            self.events.extend([end].into_iter().chain(held));
            return Ok(());
        }
        let cause = match held.last() {
            _ if first_call.is_some() => "the model changed it when it was asked again",
            Some(Event::Finish(finish)) if finish.is_cut_off() => "the reply was cut off",
            _ => "it was faulty, and no valid call took its place",
        };
        record.delivered = CallExcerpts::default();
        record.add([Change::new(Action::Failed, Some(&sent.tool)).because(format!("withdrawn, since {cause}"))]);
        let explanation = held.iter().rev().find_map(|event| match event {
            Event::Text(text) if explanation::is_copied(text) => Some(text.trim().to_owned()),
            _ => None,
        });
        let message = explanation.unwrap_or_else(|| explanation::explain_withdrawal(&sent.tool, cause));
        Err(ApiError::new(StatusCode::BAD_REQUEST, ErrorKind::ToolCallInvalid, message))
    }
}

impl SentCall {
    fn part(&self, text: &str) -> Event {
        Event::CallPart(CallPart::More { text: text.to_owned(), cancellation: self.cancellation.clone() })
    }

    /// The part that makes this the call that is `delivered`, if one can.
    fn end(&self, delivered: Event) -> Option<Event> {
        let Event::Call(Delivery { name, namespace, input: Input::Json(arguments), extra, .. }) = delivered else {
            return None;
        };
        let is_same_tool = (&name, &namespace) == (&self.head.name, &self.head.namespace);
        let rest = self.arguments.rest_of(&arguments).filter(|_| is_same_tool)?;
        let whole =
            Delivery { input: Input::Json([self.arguments.text(), &rest].concat()), extra, ..self.head.clone() };
        Some(Event::CallPart(CallPart::End { rest, whole }))
    }
}
