//! Makes the text of a reply start with its prefill. llama.cpp has it in a whole reply, and leaves it out of a stream.

use super::ChunkReader;
use crate::backend::Reader;
use crate::generation::{Failure, Output, Part};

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
            let (Some(prefill), Output::Choice(0, part @ (Part::Text(_) | Part::Finish(_)))) = (&self.prefill, &output)
            else {
                out.push(output);
                continue;
            };
            let is_text = matches!(part, Part::Text(_));
            if let Part::Text(text) = part {
                self.held.push_str(text);
            }
            let is_undecided = self.held.is_empty() || (is_text && prefill.starts_with(&self.held));
            if !is_undecided {
                let text = [prefill, self.held.strip_prefix(prefill).unwrap_or(&self.held)].concat();
                out.push(Output::Choice(0, Part::Text(text)));
                self.prefill = None;
            }
            out.extend((!is_text).then_some(output));
        }
    }
}

impl Reader for Prefilled {
    fn push(&mut self, bytes: &[u8], out: &mut Vec<Output>) -> Result<(), Failure> {
        let mut outputs = Vec::new();
        let read = self.reader.push(bytes, &mut outputs);
        self.pass(outputs, out);
        read
    }

    fn end(&mut self, out: &mut Vec<Output>) -> Result<(), Failure> {
        let mut outputs = Vec::new();
        let read = self.reader.end(&mut outputs);
        self.pass(outputs, out);
        read
    }
}
