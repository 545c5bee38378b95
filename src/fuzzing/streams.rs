use serde_json::value::RawValue;

use crate::backend;
use crate::chat::{ReplyLimits, Wire};
use crate::generation::{GenerationError, Output, OutputPart};
use crate::json::framing::{self, LineDecoder, SseDecoder};

/// The SSE and NDJSON codecs, and each backend's reader. The input is the body of a response.
pub fn streams(input: &[u8]) {
    let mut rng = super::choices(input);
    let split = super::pieces(input, &mut rng, |_| true);
    let limit = if rng.bool() { input.len() } else { rng.usize(..200) };
    assert_eq!(frames(&split, limit), frames(&[input], limit));
    for (wire, streamed) in
        [Wire::OPENAI, backend::ollama::WIRE].into_iter().flat_map(|wire| [(wire, true), (wire, false)])
    {
        assert_eq!(reply(wire, streamed, &split), reply(wire, streamed, &[input]));
    }
    GenerationError::read(Some(http::StatusCode::INTERNAL_SERVER_ERROR), input);

    if let Ok(value) = serde_json::from_slice::<&RawValue>(input) {
        let mut written = Vec::new();
        framing::write_event(&mut written, Some("delta"), &value);
        let expected = value.get().replace(['\r', '\n'], " ").into_bytes();
        assert_eq!(SseDecoder::new(written.len()).push(&written), Ok(vec![expected]));
    }
}

/// The lines and the events, or `None` past the limit.
fn frames(pieces: &[&[u8]], limit: usize) -> [Option<Vec<Vec<u8>>>; 2] {
    let (mut lines, mut events) = (LineDecoder::new(limit), SseDecoder::new(limit));
    let lines: Option<Vec<_>> = pieces.iter().map(|piece| lines.push(piece).ok()).collect();
    let events: Option<Vec<_>> = pieces.iter().map(|piece| events.push(piece).ok()).collect();
    [lines, events].map(|frames| frames.map(|frames| frames.concat()))
}

fn reply(wire: Wire, streamed: bool, pieces: &[&[u8]]) -> String {
    let mut reader = backend::reader(wire, streamed, ReplyLimits::default());
    let mut out = Vec::new();
    let result = pieces.iter().try_for_each(|piece| reader.push(piece, &mut out)).and_then(|()| reader.end(&mut out));
    if result.is_ok() {
        assert!(matches!(out.last(), Some(Output::Choice(_, OutputPart::Finish(_)))), "a reply with no end: {out:?}");
    }
    format!("{out:?} {result:?}")
}
