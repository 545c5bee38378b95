//! What `replay` prints. The lines are still to be escaped for the terminal.

use crate::recording::{RecordedError, RecordedExchange, RecordedReply, Recording};

pub(super) fn steps(recorded: &Recording, replayed: &Recording, with_bodies: bool) -> Vec<String> {
    let Recording { id, time, protocol, outcome, .. } = recorded;
    let (model, server, flags) = (&replayed.model, replayed.server.kind.name(), &replayed.settings.flags);
    let mut lines = vec![
        format!("Turn {id} of {time}, by the {protocol} protocol, was recorded as {}.", outcome.words()),
        format!(
            "It runs with the model `{model}` on {server}, and {}.",
            match &flags[..] {
                [] => "the default flags".to_owned(),
                flags => flags.join(" "),
            }
        ),
        String::new(),
    ];
    if with_bodies {
        lines.extend(replayed.generations.iter().enumerate().flat_map(bodies));
    }
    lines.extend(replayed.steps.iter().cloned());
    lines
}

fn bodies((index, RecordedExchange { path, sent, status, received, .. }): (usize, &RecordedExchange)) -> Vec<String> {
    let mut lines = vec![format!("Request {} to {path}:", index + 1), format!("  {sent}")];
    lines.extend(status.map(|status| format!("The server answered {status}:")));
    lines.extend(received.concat().lines().filter(|line| !line.is_empty()).map(|line| format!("  {line}")));
    lines.push(String::new());
    lines
}

/// The new reply, and how it compares with the recorded one, if there is one.
pub(super) fn replies(recorded: &Recording, replayed: &Recording, is_same: Option<bool>) -> Vec<String> {
    let mut lines = vec![String::new(), format!("Reply ({}):", replayed.outcome.words())];
    lines.extend(replayed.reply.iter().flat_map(reply));
    lines.push(String::new());
    match is_same {
        None => lines.push("The recording has no reply to compare this with.".to_owned()),
        Some(true) => lines.push("This is the recorded reply.".to_owned()),
        Some(false) => {
            lines.push("This differs from the recorded reply, which was:".to_owned());
            lines.extend(recorded.reply.iter().flat_map(reply));
        }
    }
    lines
}

fn reply(RecordedReply { choices, error }: &RecordedReply) -> Vec<String> {
    let mut lines = Vec::new();
    let mut add = |label: &str, text: &str| {
        let labels = [label].into_iter().chain(std::iter::repeat(""));
        lines.extend(labels.zip(text.lines()).map(|(label, line)| format!("  {label:<10}{line}")));
    };
    for (index, choice) in choices.iter().enumerate() {
        if choices.len() > 1 {
            add("choice", &(index + 1).to_string());
        }
        add("reasoning", &choice.reasoning);
        add("text", &choice.text);
        choice.calls.iter().for_each(|call| add("call", &format!("{} {}", call.name, call.arguments)));
        add("finish", &choice.finish);
    }
    if let Some(RecordedError { status, message }) = error {
        add("error", &format!("{status} {message}"));
    }
    lines
}
