//! Joins the pieces of one choice's calls. Servers differ in what they put in `index`, `id` and `name`.

use crate::format::CallDelta;
use crate::generation::UncheckedCall;
use crate::json::{FieldError, Fields, Node, SplitPair};

#[derive(Default)]
pub(super) struct OpenCalls(Vec<OpenCall>);

#[derive(Default)]
struct OpenCall {
    index: Option<usize>,
    joined: UncheckedCall,
    split_pair: SplitPair,
}

/// What one entry of `tool_calls` says about the call that it belongs to.
struct CallFragment {
    index: Option<usize>,
    id: Option<String>,
    name: String,
    has_arguments: bool,
}

impl OpenCall {
    fn is_whole(&self) -> bool {
        let arguments = &self.joined.call.arguments;
        arguments.trim_end().ends_with('}') && Node::parse(arguments).is_ok()
    }

    /// Whether a piece with this call's index, or with none, goes on with it.
    fn takes(&self, CallFragment { index, id, name, has_arguments }: &CallFragment) -> bool {
        let own_name = &self.joined.call.name;
        // Some servers give every call the index 0, and some give every piece a new id.
        let is_marked_as_another = if id.is_some() { *id != self.joined.id } else { index.is_none() };
        if name.is_empty() || own_name.is_empty() {
            true
        } else if name == own_name {
            !is_marked_as_another || (index.is_some() && *has_arguments && !self.is_whole())
        } else {
            // A name may come in pieces too.
            !is_marked_as_another && !self.is_whole()
        }
    }
}

impl OpenCalls {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn are_whole(&self) -> bool {
        self.0.iter().all(OpenCall::is_whole)
    }

    pub(super) fn into_calls(self) -> impl Iterator<Item = UncheckedCall> {
        self.0.into_iter().map(|call| call.joined)
    }

    /// Forgets the calls so far if `entries`, which are whole, are those calls once more.
    pub(super) fn give_way_to(&mut self, entries: &[Fields]) {
        let is_same = |(call, entry): (&OpenCall, &Fields)| {
            call.joined.id.as_ref().zip(entry.peek::<String>("id")).is_none_or(|(own, new)| *own == new)
                && entry.peek::<Fields>("function").and_then(|it| it.text("name")).as_ref()
                    == Some(&call.joined.call.name)
        };
        if self.0.len() == entries.len() && self.0.iter().zip(entries).all(is_same) {
            self.0.clear();
        }
    }

    /// The position of the call that a streamed piece goes on with.
    fn find(&self, head: &CallFragment) -> Option<usize> {
        let has_index = |call: &OpenCall| head.index.is_none() || call.index == head.index;
        let has_id = |call: &OpenCall| head.id.is_some() && call.joined.id == head.id;
        let last = |test: &dyn Fn(&OpenCall) -> bool| self.0.iter().rposition(test);
        match last(&|call| has_index(call) && has_id(call)).or_else(|| last(&has_index)) {
            Some(position) => Some(position).filter(|position| self.0[*position].takes(head)),
            // Some servers count the pieces, and not the calls.
            None if head.name.is_empty() => last(&has_id).or_else(|| last(&|call| !call.is_whole())),
            None => last(&|call| has_id(call) && call.joined.call.name == head.name && !call.is_whole()),
        }
    }

    /// Adds one entry of `tool_calls`, and returns its size.
    pub(super) fn join(
        &mut self,
        mut piece: Fields,
        is_whole: bool,
        deltas: &mut Vec<CallDelta<UncheckedCall>>,
    ) -> Result<usize, FieldError> {
        let (index, id) = (piece.take("index")?, piece.take::<String>("id")?.filter(|id| !id.is_empty()));
        let mut function: Fields = piece.take("function")?.unwrap_or_default();
        let has_arguments = function.raw("arguments").is_some_and(|arguments| arguments.get() != r#""""#);
        piece.remove("type");
        let head = CallFragment { index, id, name: function.text("name").unwrap_or_default(), has_arguments };

        let position = (!is_whole).then(|| self.find(&head)).flatten().unwrap_or_else(|| {
            // A call without arguments has had no delta, and the next one must not pass for the reply's first.
            if !is_whole && self.0.last().is_some_and(|last| last.joined.call.arguments.is_empty()) {
                deltas.push(CallDelta::Arguments(String::new()));
            }
            self.0.push(OpenCall { index, ..OpenCall::default() });
            self.0.len() - 1
        });

        self.0[position].split_pair.rejoin(&mut function, "arguments");
        let arguments = function.text("arguments").unwrap_or_default();
        let size = head.name.len() + arguments.len() + piece.to_bytes().len();
        let is_latest = position + 1 == self.0.len();
        let joined = &mut self.0[position].joined;
        // Others repeat the whole name with every piece.
        if joined.call.name != head.name {
            joined.call.name.push_str(&head.name);
        }
        let arguments = without_resent(arguments, &joined.call.arguments, !head.name.is_empty());
        if !arguments.is_empty() {
            // The name is whole once the arguments begin.
            let start = joined.call.arguments.is_empty().then(|| CallDelta::Start(joined.call.name.clone()));
            joined.call.arguments.push_str(&arguments);
            deltas.extend(start.into_iter().chain([CallDelta::Arguments(arguments)]).filter(|_| is_latest));
        }
        joined.id = joined.id.take().or(head.id);
        joined.extra.extend(piece);
        Ok(size)
    }
}

/// What `piece` adds to the arguments `so_far`. Some servers send them all again, with each piece or at the end.
fn without_resent(mut piece: String, so_far: &str, is_named: bool) -> String {
    // Where a value may begin, the same text could also open a nested object.
    let may_nest = || !is_named && so_far.trim_end().ends_with([':', '[', ',']);
    if so_far.starts_with('{') && piece.starts_with(so_far) && !may_nest() {
        piece.drain(..so_far.len());
    }
    piece
}
