//! What `benches/turn.rs` times. No part of the library's interface.

#![allow(clippy::unwrap_used, clippy::missing_panics_doc, reason = "a benchmark that does not do its work must stop")]

use std::sync::Arc;

use crate::backend::{BackendConfig, ServedModel, ServerKind};
use crate::chat::{Call, ReplyLimits, Tool, Toolset};
use crate::compile::{Cache, Target};
use crate::generation::Prepare;
use crate::policy::{Constrain, OnConflict, OnFailure, Policy, PolicyTables, ToolMode};
use crate::protocol::{Exchange, OpenAiChat, Protocol, Stamp};
use crate::repair::{self, CallVerdict, Mode};
use crate::schema::{Schema, UnknownKeys};
use crate::turn::Turn;

/// Checks and repairs arguments for a tool with this schema. The result is the number of edits.
pub fn reviewer(schema: serde_json::Value) -> impl Fn(&str) -> usize {
    let schema = Arc::new(Schema::new(schema, UnknownKeys::Reject).unwrap());
    let tools = Toolset::from_iter([Tool::new("tool", schema)]);
    move |arguments| {
        let edits = match repair::review(&Call::new("tool", arguments), &tools, Mode::Repair) {
            CallVerdict::Valid(_) => Some(0),
            CallVerdict::Repaired { edits, .. } => Some(edits.len()),
            CallVerdict::Faulty(_) => None,
        };
        edits.unwrap()
    }
}

/// Runs a streamed Chat Completions turn, from the client's body and llama.cpp's events to the client's bytes.
pub fn relay() -> impl Fn(&[u8], &[Vec<u8>]) -> Vec<u8> {
    let (cache, model) = (Arc::new(Cache::new(1 << 20)), ServedModel::unknown(ServerKind::LlamaCpp));
    let limits = ReplyLimits::default();
    let backend_config = BackendConfig { max_context: 0, keep_repeat_penalty: false, whole_tools: false, limits };
    let policy = Policy {
        constrain: Constrain::Retry,
        careful: false,
        skip_check: Vec::new(),
        stream_arguments: false,
        max_retries: 0,
        max_tool_tokens: None,
        max_thinking: None,
        on_conflict: OnConflict::Stop,
        on_failure: OnFailure::Error,
        repair: Mode::Repair,
        tool_mode: ToolMode::Native,
        unknown_keys: UnknownKeys::Reject,
        limits,
        rules: PolicyTables::default(),
    };
    move |body, events| {
        let cache = cache.clone();
        let prepare: Prepare = Arc::new(move |text, role, keys| {
            let cached = cache.get(text, role, Target::LlamaCpp, keys);
            cached.unwrap_or_else(|| cache.compile(text, role, Target::LlamaCpp, keys))
        });
        let stamp = Stamp { id: "id".to_owned(), time: jiff::Timestamp::UNIX_EPOCH };
        let Exchange { request, mut writer, .. } = OpenAiChat.read(body, stamp).unwrap();
        let profiles = model.profiles(&request, backend_config);
        let mut turn = Turn::new(request, profiles, policy.clone(), "id", prepare).unwrap();
        let mut reader = model.start(&turn.next_plan().unwrap(), backend_config).unwrap().reader("text/event-stream");

        let (mut outputs, mut bytes) = (Vec::new(), Vec::new());
        for event in events.iter().map(Some).chain([None]) {
            match event {
                Some(event) => reader.push(event, &mut outputs),
                None => reader.end(&mut outputs),
            }
            .unwrap();
            outputs.drain(..).try_for_each(|output| turn.push(output).map(drop)).unwrap();
            if event.is_none() {
                turn.conclude(Ok(())).unwrap();
            }
            for (choice, event) in turn.take_events() {
                writer.event(choice, event, &mut bytes);
            }
        }
        writer.end(&turn.summary(), &mut bytes);
        bytes
    }
}
