use std::sync::Arc;

use serde_json::value::RawValue;

use crate::backend::{self, Job, Kind, Model, Output, Part, Sampling, Tuning};
use crate::chat::ReplyLimits;
use crate::compile::Constraint;
use crate::framing::{self, Events, Lines};
use crate::grammar::Grammar;

/// The SSE and NDJSON codecs, and each backend's reader. The input is the body of a response.
pub fn streams(input: &[u8]) {
    let mut rng = super::choices(input);
    let split = super::pieces(input, &mut rng, |_| true);
    let limit = if rng.bool() { input.len() } else { rng.usize(..200) };
    assert_eq!(frames(&split, limit), frames(&[input], limit));
    for (kind, content_type) in [
        (Kind::LlamaCpp, "text/event-stream"),
        (Kind::LlamaCpp, "application/json"),
        (Kind::Ollama, "application/x-ndjson"),
        (Kind::Ollama, "application/json"),
    ] {
        let is_draft = rng.bool();
        assert_eq!(reply(kind, content_type, is_draft, &split), reply(kind, content_type, is_draft, &[input]));
    }
    backend::Failure::read(Some(http::StatusCode::INTERNAL_SERVER_ERROR), input);

    if let Ok(value) = serde_json::from_slice::<&RawValue>(input) {
        let mut written = Vec::new();
        framing::write_event(&mut written, Some("delta"), &value);
        let expected = value.get().replace(['\r', '\n'], " ").into_bytes();
        assert_eq!(Events::new(written.len()).push(&written), Ok(vec![expected]));
    }
}

/// The lines and the events, or `None` past the limit.
fn frames(pieces: &[&[u8]], limit: usize) -> [Option<Vec<Vec<u8>>>; 2] {
    let (mut lines, mut events) = (Lines::new(limit), Events::new(limit));
    let lines: Option<Vec<_>> = pieces.iter().map(|piece| lines.push(piece).ok()).collect();
    let events: Option<Vec<_>> = pieces.iter().map(|piece| events.push(piece).ok()).collect();
    [lines, events].map(|frames| frames.map(|frames| frames.concat()))
}

fn reply(kind: Kind, content_type: &str, is_draft: bool, pieces: &[&[u8]]) -> String {
    let job = Job {
        request: Arc::new(crate::chat::Request { model: "m".to_owned(), ..Default::default() }),
        tools: Arc::default(),
        whole_tools: Arc::default(),
        appended: Vec::new(),
        // With it, llama.cpp's reader also takes tagged calls out of the text.
        constraint: is_draft.then(|| Constraint::Grammar(Grammar::new())),
        is_draft,
        about_tools: true,
        single_choice: false,
        sampling: Sampling::Given,
        stream: false,
    };
    let tuning =
        Tuning { max_context: 4096, keep_repeat_penalty: false, whole_tools: true, limits: ReplyLimits::default() };
    let mut reader = backend::start(&job, &Model::unknown(kind), tuning).unwrap().reader(content_type);
    let mut out = Vec::new();
    let result = pieces.iter().try_for_each(|piece| reader.push(piece, &mut out)).and_then(|()| reader.end(&mut out));
    if result.is_ok() {
        assert!(matches!(out.last(), Some(Output::Choice(_, Part::Finish(_)))), "a reply with no end: {out:?}");
    }
    format!("{out:?} {result:?}")
}
