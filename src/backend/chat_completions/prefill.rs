//! Makes the text of a reply start with its prefill. llama.cpp has it in a whole reply, and leaves it out of a stream.

use super::ChunkReader;
use crate::backend::{ReadProgress, ResponseReader};
use crate::format::after_empty_thought;
use crate::generation::{GenerationError, Output, OutputPart};

/// An empty thought and its whitespace fit in this.
const MAX_THOUGHT_BYTES: usize = 64;

pub(super) struct Prefilled {
    reader: ChunkReader,
    /// `None` once the text has been seen to start with it, or has been given it.
    prefill: Option<String>,
    /// The text so far, while that is a start of the prefill.
    held: String,
}

impl Prefilled {
    pub(super) fn new(reader: ChunkReader, prefill: &str) -> Self {
        Self { reader, prefill: Some(prefill.to_owned()), held: String::new() }
    }

    fn pass(&mut self, outputs: Vec<Output>, out: &mut Vec<Output>) {
        for output in outputs {
            let (Some(prefill), Output::Choice(0, part @ (OutputPart::Text(_) | OutputPart::Finish(_)))) =
                (&self.prefill, &output)
            else {
                out.push(output);
                continue;
            };
            let is_text = matches!(part, OutputPart::Text(_));
            if let OutputPart::Text(text) = part {
                self.held.push_str(text);
            }
            // llama.cpp 1.0 leaves an empty thought before the prefill for some templates, such as LFM2's.
            let reply = after_empty_thought(&self.held).unwrap_or_default();
            let may_grow =
                is_text && prefill.starts_with(reply) && self.held.len() <= prefill.len() + MAX_THOUGHT_BYTES;
            if !(may_grow || self.held.is_empty()) {
                let text = [prefill, reply.strip_prefix(prefill).unwrap_or(&self.held)].concat();
                out.push(Output::Choice(0, OutputPart::Text(text)));
                self.prefill = None;
            }
            out.extend((!is_text).then_some(output));
        }
    }
}

impl ResponseReader for Prefilled {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), GenerationError> {
        let mut outputs = Vec::new();
        let read = self.reader.push(bytes, &mut outputs);
        self.pass(outputs, out);
        read
    }

    fn progress(&self) -> ReadProgress {
        self.reader.progress()
    }

    fn held_bytes(&self) -> usize {
        self.reader.held_bytes()
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), GenerationError> {
        let mut outputs = Vec::new();
        let read = self.reader.end(&mut outputs);
        self.pass(outputs, out);
        read
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chat::ReplyLimits;

    #[test]
    fn the_prefill_comes_once_whether_or_not_the_server_repeats_it() {
        let prefill = "<tool_call>{\"a\": 1";
        for deltas in [
            &[", \"b\"", ": 2}"][..],
            &[prefill, ", \"b\": 2}"],
            &["<think></think><tool", "_call>{\"a\": 1, \"b\": 2}"],
        ] {
            let mut reader = Prefilled::new(ChunkReader::new(true, false, ReplyLimits::default()), prefill);
            let mut out = Vec::new();
            for delta in deltas {
                let event = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": delta}}]}));
                reader.push(event.as_bytes(), &mut out).unwrap();
            }
            let texts = out.iter().map(|it| if let Output::Choice(_, OutputPart::Text(text)) = it { text } else { "" });
            assert_eq!(texts.collect::<String>(), format!("{prefill}, \"b\": 2}}"), "{deltas:?}");
        }
    }
}
