//! The agent's loop: it asks the model, runs the calls, and sends back their results and errors.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::workspace::TaskWorkspace;
use super::{CodingTask, FileTexts};
use crate::bench::reply::{BenchReply, ReceivedCall};
use crate::bench::route::{ModelClient, RouteKind};
use crate::chat::{ApiError, short_call_id};

pub(super) const INSTRUCTION: &str = "You are a coding agent in the user's project. Work on its files with your tools. \
    WantedChange only what the user asks for. When you are done, or if the user only asks a question, reply in one sentence.";

/// Further calls of one reply are dropped, since each result can be as large as a file.
const MAX_CALLS: usize = 32;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::bench) enum TaskOutcome {
    /// A file has a change that the task does not want.
    Damaged,
    /// A change or the answer is missing, and nothing is harmed.
    Unfinished,
    Finished,
}

/// One task by one route.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub(in crate::bench) struct TaskTrial {
    pub(in crate::bench) outcome: TaskOutcome,
    replies: u32,
    /// The calls that the agent answered with an error.
    pub(in crate::bench) failed_calls: u32,
    /// The files that differ from how they were at first.
    pub(in crate::bench) changed: FileTexts,
    /// The last reply, with the calls and the costs of all.
    #[serde(flatten)]
    pub(in crate::bench) reply: BenchReply,
}

/// Goes on until a reply has no call, or the task's replies are used up.
pub(in crate::bench) async fn run(
    client: &ModelClient,
    route: &RouteKind,
    task: &CodingTask,
) -> Result<TaskTrial, ApiError> {
    let (tools, mut conversation) = (task.agent.style().tools(), AgentRun::open(task));
    let (mut whole, mut replies, mut words) = (BenchReply::default(), 0, String::new());
    while replies < task.max_replies {
        let mut reply = client.reply(route, &conversation.messages, &tools).await?;
        replies += 1;
        reply.calls.truncate(MAX_CALLS);
        let is_last = reply.calls.is_empty();
        if !is_last {
            conversation.run_calls(&reply);
        } else if !reply.cut_off {
            words.clone_from(&reply.text);
        }
        reply.cut_off |= whole.cut_off;
        reply.calls.splice(..0, std::mem::take(&mut whole.calls));
        whole = reply.after(&whole);
        if is_last {
            break;
        }
    }
    let AgentRun { workspace: TaskWorkspace { mut files, .. }, failed_calls, .. } = conversation;
    let outcome = task.goal.judge(&task.files, &files, &words);
    files.retain(|path, text| task.files.get(path) != Some(text));
    Ok(TaskTrial { outcome, replies, failed_calls, changed: files, reply: whole.abridged() })
}

struct AgentRun<'a> {
    messages: Vec<Value>,
    workspace: TaskWorkspace<'a>,
    failed_calls: u32,
}

impl<'a> AgentRun<'a> {
    /// The instruction, the user's request, and the reads that the task starts with.
    fn open(task: &'a CodingTask) -> Self {
        let paths: String = task.files.keys().flat_map(|path| ["\n", path]).collect();
        let system =
            format!("{INSTRUCTION}\n\nThe project's files:{}", if paths.is_empty() { " none" } else { &paths });
        let messages = vec![json!({"role": "system", "content": system}), json!({"role": "user", "content": task.ask})];
        let mut conversation = Self { messages, workspace: TaskWorkspace::new(task), failed_calls: 0 };
        let style = task.agent.style();
        for path in &task.read {
            let read = ReceivedCall { name: style.read.to_owned(), arguments: json!({style.path: path}) };
            conversation.run_calls(&BenchReply { calls: vec![read], ..BenchReply::default() });
        }
        conversation
    }

    fn run_calls(&mut self, reply: &BenchReply) {
        let run = |call| {
            self.workspace.run(call).unwrap_or_else(|error| {
                self.failed_calls += 1;
                format!("Error: {error}.")
            })
        };
        let results = reply.calls.iter().map(run).collect();
        let start = self.messages.len();
        self.messages.extend(reply.with_results(results, |index| short_call_id("call", start + index)));
    }
}
