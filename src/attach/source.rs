//! One server or service as requests see it. They share its [`State`] with the task that keeps it running.

mod supervisor;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::catalog::SourceTools;
use super::config::Grant;
use super::connection::{Changes, Connection};
use super::tool::{Admitted, AttachedTool, ToolDeclaration};
use super::{AttachRules, Origin, Outcome, ResultCap, SourceConfig, ToolFilter};

/// How long requests wait for a source to start. After that they go on without it.
const START_WAIT: Duration = Duration::from_secs(15);
/// How long requests wait for a new list. After that they go on with the old one.
const LIST_WAIT: Duration = Duration::from_secs(1);
/// How long after a call's time is up its server must answer again. One that serves a call at a time may be stuck.
const RECOVERY: Duration = Duration::from_secs(2);

enum Phase {
    Starting,
    Up(Arc<Connection>),
    Down,
}

struct State {
    phase: Phase,
    rules: Arc<AttachRules>,
    /// `None` once the settings no longer list this source.
    filter: Option<ToolFilter>,
    /// Sorted by name.
    tools: Vec<Arc<AttachedTool>>,
    /// The tools that had no grant when they were listed, and so were not read.
    unread: Vec<ToolDeclaration>,
    unread_names: Arc<[String]>,
    /// The names of the tools that pass the filter, or why none does.
    allowed: Result<HashSet<String>, String>,
    /// Whether the tools may have changed since we last asked.
    is_stale: bool,
    /// The newest list that a request wants, and the newest that has come.
    wanted: Ticket,
    served: Ticket,
    /// A call was given up, and the server is restarted unless it answers by then.
    must_answer_by: Option<Instant>,
    /// When requests stop waiting for any of the above.
    deadline: Instant,
    /// The calls under way, oldest first.
    calls: Vec<u64>,
}

/// Counts the requests for a list.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Ticket(u64);

impl State {
    fn allows(&self, tool: &AttachedTool) -> bool {
        self.allowed.as_ref().is_ok_and(|allowed| allowed.contains(&tool.definition.name))
    }

    fn apply_filter(&mut self) {
        let tools: Vec<_> = self.tools.iter().map(|tool| &tool.definition).collect();
        self.allowed = self.filter.as_ref().map_or(Ok(HashSet::new()), |filter| filter.allowed(&tools));
    }

    fn is_settled(&self, ticket: Ticket) -> bool {
        match self.phase {
            Phase::Starting => false,
            Phase::Up(_) => self.served >= ticket && self.must_answer_by.is_none(),
            Phase::Down => true,
        }
    }

    fn wait_at_least(&mut self, wait: Duration) {
        self.deadline = self.deadline.max(Instant::now() + wait);
    }
}

pub(super) struct ToolSource {
    pub(super) name: String,
    pub(super) origin: Origin,
    state: watch::Sender<State>,
}

impl ToolSource {
    pub(super) fn start(config: SourceConfig, rules: Arc<AttachRules>, stopping: watch::Receiver<bool>) -> Arc<Self> {
        let state = State {
            phase: Phase::Starting,
            rules,
            filter: Some(config.filter.clone()),
            tools: Vec::new(),
            unread: Vec::new(),
            unread_names: Arc::default(),
            allowed: Ok(HashSet::new()),
            is_stale: false,
            wanted: Ticket::default(),
            served: Ticket::default(),
            must_answer_by: None,
            deadline: Instant::now() + START_WAIT,
            calls: Vec::new(),
        };
        let (name, origin) = (config.name.clone(), config.origin.clone());
        let source = Arc::new(Self { name, origin, state: watch::Sender::new(state) });
        supervisor::Supervisor { config, state: source.state.clone() }.spawn(stopping);
        source
    }

    pub(super) fn reconfigure(&self, rules: Arc<AttachRules>, filter: Option<ToolFilter>) {
        self.state.send_modify(|state| {
            // A tool's schema is compiled under the rules.
            state.tools =
                state.tools.iter().map(|tool| Arc::new(AttachedTool::new(tool.definition.clone(), &rules))).collect();
            (state.rules, state.filter) = (rules, filter);
            state.apply_filter();
            state.is_stale |= state.unread.iter().any(|tool| state.rules.grant(&self.name, tool) == Grant::Given);
        });
        if let Err(reason) = &self.state.borrow().allowed {
            supervisor::warn_of_unclear_filter(&self.name, reason);
        }
    }

    /// Has the tools listed again, if they may have changed.
    pub(super) fn ask_for_list(&self) -> Ticket {
        let mut ticket = Ticket::default();
        self.state.send_if_modified(|state| {
            let asks = matches!(&state.phase, Phase::Up(it) if state.is_stale || it.changes() == Changes::Unannounced);
            if asks {
                // A server that is already late with a list does not hold up every further request.
                if state.served == state.wanted {
                    state.wait_at_least(LIST_WAIT);
                }
                (state.wanted, state.is_stale) = (Ticket(state.wanted.0 + 1), false);
            }
            ticket = state.wanted;
            asks
        });
        ticket
    }

    pub(super) async fn listing(&self, ticket: Ticket) -> SourceTools {
        let mut changes = self.state.subscribe();
        let waits_until = |changes: &mut watch::Receiver<State>| {
            Some(changes.borrow_and_update()).filter(|state| !state.is_settled(ticket)).map(|state| state.deadline)
        };
        while let Some(deadline) = waits_until(&mut changes)
            && timeout_at(deadline, changes.changed()).await.is_ok()
        {}
        let state = changes.borrow();
        let is_available = matches!(state.phase, Phase::Up(_));
        let tools = state.tools.iter().filter(|tool| state.allows(tool)).cloned().collect();
        SourceTools { source: self.name.clone(), tools, other_names: state.unread_names.clone(), is_available }
    }

    /// The call is sent once at most, whatever becomes of it.
    pub(super) async fn call(&self, tool: &str, call: &Admitted, cap: ResultCap) -> Outcome {
        let name = &self.name;
        let connection = match &self.state.borrow().phase {
            Phase::Up(connection) => connection.clone(),
            Phase::Starting | Phase::Down => {
                return Outcome::error(format_args!("the tool server `{name}` is not running, so nothing was done"));
            }
        };
        let deadline = Instant::now() + call.timeout;
        let mut running = (connection.changes() != Changes::Never).then(|| RunningCall::new(&self.state, deadline));
        let Ok(answer) = timeout_at(deadline, connection.call(tool, call, cap)).await else {
            let seconds = call.timeout.as_secs_f64();
            return Outcome::error(format_args!("the tool gave no result within {seconds} s; it may still have acted"));
        };
        if let Some(running) = &mut running {
            running.is_answered = true;
        }
        answer.unwrap_or_else(|reason| Outcome::error(format_args!("the tool server `{name}` failed: {reason}")))
    }
}

/// A call under way. It is dropped unanswered when its time is up, or when its client leaves.
struct RunningCall<'a> {
    state: &'a watch::Sender<State>,
    number: u64,
    deadline: Instant,
    is_answered: bool,
}

impl<'a> RunningCall<'a> {
    fn new(state: &'a watch::Sender<State>, deadline: Instant) -> Self {
        let mut number = 0;
        state.send_modify(|state| {
            number = state.calls.last().map_or(0, |last| last + 1);
            state.calls.push(number);
        });
        Self { state, number, deadline, is_answered: false }
    }
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        self.state.send_modify(|state| {
            // Only the oldest call's timeout suggests a stuck server: a younger call may just have been queued.
            if !self.is_answered && state.calls.first() == Some(&self.number) && state.must_answer_by.is_none() {
                state.must_answer_by = Some(self.deadline + RECOVERY);
                state.wait_at_least(RECOVERY + LIST_WAIT);
            }
            state.calls.retain(|number| *number != self.number);
            // A call can change the tools, and the announcement can come after the result.
            state.is_stale = true;
        });
    }
}
