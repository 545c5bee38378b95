//! The task that starts a source, keeps its list of tools current, and starts it again when it fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{LIST_WAIT, Phase, START_WAIT, State};
use crate::attach::SourceConfig;
use crate::attach::config::Grant;
use crate::attach::connection::{Connection, Listed};
use crate::attach::tool::{AttachedTool, ToolDeclaration};

/// For a start, or a list. `npx` may have to download the server first.
const TIME_LIMIT: Duration = Duration::from_mins(2);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// Requests wait through a pause up to this long, so that a crash costs only the call that caused it.
const BRIEF_PAUSE: Duration = Duration::from_secs(2);
/// A source that has run this long has recovered, and its next pause is the first again.
const RECOVERED: Duration = Duration::from_secs(10);
/// The MCP SDK's futures are large in a debug build, and `block_on` keeps them on the stack.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn warn_of_unclear_filter(server: &str, reason: &str) {
    tracing::warn!(%server, ?reason, "left out all its tools, until its file is corrected");
}

pub(super) struct Supervisor {
    pub(super) config: SourceConfig,
    pub(super) state: watch::Sender<State>,
}

impl Supervisor {
    /// Each source has a thread, so that whatever its server sends, and however much, delays no client.
    pub(super) fn spawn(self, stopping: watch::Receiver<bool>) {
        let server = self.config.name.clone();
        let started = tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || runtime.block_on(self.run(stopping)))
        });
        if let Err(error) = started {
            tracing::warn!(%server, reason = %error, "a tool server failed to start");
        }
    }

    async fn run(self, mut stopping: watch::Receiver<bool>) {
        let mut connection = None;
        tokio::select! {
            () = self.keep_running(&mut connection) => {}
            _ = stopping.wait_for(|stopping| *stopping) => {}
        }
        self.enter(Phase::Down);
        if let Some(connection) = connection {
            connection.close().await;
        }
    }

    /// `open` holds the connection that is not yet closed, for when this future is dropped.
    async fn keep_running(&self, open: &mut Option<Arc<Connection>>) {
        let server = &self.config.name;
        let (mut pause, mut last_failure) = (FIRST_PAUSE, None);
        loop {
            let started = timeout(TIME_LIMIT, self.start(open)).await;
            match started.unwrap_or_else(|_| Err(format!("it did not answer within {TIME_LIMIT:?}"))) {
                Ok(connection) => {
                    let since = Instant::now();
                    last_failure = None;
                    let reason = tokio::select! {
                        biased;
                        () = connection.ended() => "it closed the connection".to_owned(),
                        reason = self.keep_listing(&connection) => reason,
                        reason = self.detect_stuck_server(&connection) => reason,
                    };
                    pause = if since.elapsed() >= RECOVERED { FIRST_PAUSE } else { pause };
                    tracing::warn!(%server, ?reason, retry_in = ?pause, "a tool server has stopped");
                    self.enter(if pause <= BRIEF_PAUSE { Phase::Starting } else { Phase::Down });
                }
                Err(reason) => {
                    if last_failure.replace(reason.clone()).as_ref() != Some(&reason) {
                        tracing::warn!(%server, ?reason, "a tool server failed to start, and is tried again and again");
                    }
                    self.enter(Phase::Down);
                }
            }
            if let Some(connection) = open {
                connection.close().await;
            }
            *open = None;
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn start(&self, open: &mut Option<Arc<Connection>>) -> Result<Arc<Connection>, String> {
        let state = self.state.clone();
        let on_change = move || state.send_modify(|state| state.is_stale = true);
        let largest_result = self.state.borrow().rules.largest_result();
        let connection = Arc::new(Connection::open(&self.config, largest_result, on_change).await?);
        *open = Some(connection.clone());
        self.state.send_modify(|state| state.is_stale = false);
        self.publish(self.list(&connection).await?);
        self.log_tools();
        self.enter(Phase::Up(connection.clone()));
        Ok(connection)
    }

    async fn list(&self, connection: &Connection) -> Result<Listed, String> {
        let rules = self.state.borrow().rules.clone();
        connection.list(|tool| rules.grant(&self.config.name, tool) == Grant::Given).await
    }

    fn log_tools(&self) {
        let (server, state) = (&self.config.name, self.state.borrow());
        let (allowed, forbidden): (Vec<_>, Vec<_>) = state.tools.iter().partition(|tool| state.allows(tool));
        let with = |grant| {
            let tools = allowed.iter().map(|tool| &tool.definition).chain(&state.unread);
            tools.filter(|tool| state.rules.grant(server, tool) == grant).map(|tool| &*tool.name).collect::<Vec<_>>()
        };
        tracing::info!(%server, tools = with(Grant::Given).len(), "attached");
        let forbidden: Vec<&str> = forbidden.iter().map(|tool| tool.definition.name.as_str()).collect();
        if let Err(reason) = &state.allowed {
            warn_of_unclear_filter(server, reason);
        } else if !forbidden.is_empty() {
            tracing::warn!(%server, tools = ?forbidden, "left out tools that its file forbids, or lets run only after asking");
        }
        let withheld = with(Grant::Withheld);
        if !withheld.is_empty() {
            let advice = "--always-tool NAME grants one, and --allow-tool '*' all";
            tracing::warn!(%server, tools = ?withheld, "withheld destructive tools; {advice}");
        }
    }

    fn enter(&self, phase: Phase) {
        self.state.send_modify(|state| {
            let wait = if matches!(phase, Phase::Starting) { START_WAIT } else { Duration::ZERO };
            (state.phase, state.deadline) = (phase, Instant::now() + wait);
            (state.served, state.must_answer_by) = (state.wanted, None);
        });
    }

    /// A tool that has not changed keeps its compiled schema.
    fn publish(&self, Listed { definitions, unread }: Listed) {
        let by_name: BTreeMap<_, _> = definitions.into_iter().map(|it| (it.name.clone(), it)).collect();
        self.state.send_modify(|state| {
            let State { tools: known, rules, .. } = state;
            let tool = |definition: ToolDeclaration| {
                let same_name = known.binary_search_by(|tool| tool.definition.name.cmp(&definition.name));
                let same = same_name.ok().map(|index| &known[index]).filter(|tool| tool.definition == definition);
                same.cloned().unwrap_or_else(|| Arc::new(AttachedTool::new(definition, rules)))
            };
            *known = by_name.into_values().map(tool).collect();
            (state.unread_names, state.unread) = (unread.iter().map(|tool| tool.name.clone()).collect(), unread);
            state.apply_filter();
        });
    }

    /// Returns when a list fails. That is also how we learn that a server over HTTP has gone, or has lost our session.
    async fn keep_listing(&self, connection: &Connection) -> String {
        loop {
            let ticket = self.next(|state| (state.wanted > state.served).then_some(state.wanted)).await;
            match timeout(TIME_LIMIT, self.list(connection)).await {
                Ok(Ok(listed)) => self.publish(listed),
                Ok(Err(reason)) => return reason,
                // A timeout is no failure: the server may be busy with a long call.
                Err(_) => {}
            }
            self.state.send_modify(|state| {
                state.served = ticket;
                state.wait_at_least(LIST_WAIT);
            });
        }
    }

    /// Returns when the server stays silent after a call that we gave up.
    async fn detect_stuck_server(&self, connection: &Connection) -> String {
        loop {
            let deadline = self.next(|state| state.must_answer_by).await;
            // The probe is a request for the tool list, since the newest protocol has no ping.
            match timeout_at(deadline, self.list(connection)).await {
                Ok(Ok(_)) => self.state.send_modify(|state| state.must_answer_by = None),
                Ok(Err(reason)) => return reason,
                Err(_) => return "it is stuck in a call".to_owned(),
            }
        }
    }

    /// Waits until `find` finds something in the state.
    async fn next<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(found) = find(&changes.borrow_and_update()) {
                return found;
            }
            // We hold a sender, so the channel stays open.
            let _ = changes.changed().await;
        }
    }
}
