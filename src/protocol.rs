//! One adapter per client API. Each reads its requests into [`Request`] and writes a turn's events back.

mod anthropic;
mod body;
mod chat_body;
mod history_builder;
pub(crate) mod observed;
pub(crate) mod ollama_catalog;
mod ollama_chat;
mod openai_chat;
mod openai_error;
mod passthrough_fields;
mod responses;
#[cfg(test)]
mod testing;
mod tools;

pub(crate) use anthropic::Anthropic;
pub(crate) use ollama_chat::OllamaChat;
pub(crate) use openai_chat::OpenAiChat;
pub(crate) use responses::Responses;

use crate::chat::{ApiError, Event, Reply, Request, Summary, Wire};

/// How a stream is cut into frames. A relay must know this much, though it does not read them.
pub(crate) struct StreamFraming {
    pub(crate) content_type: &'static str,
    /// The line breaks that end a frame.
    pub(crate) line_ends: usize,
    /// Whether these bytes have the stream's last frame.
    pub(crate) is_last: fn(&[u8]) -> bool,
    /// The frame that tells of an error. It is written at the start of a line.
    pub(crate) error_frame: fn(&ApiError) -> Vec<u8>,
}

/// The usual one comes first.
pub(crate) static FRAMINGS: [StreamFraming; 2] = [openai_chat::FRAMING, ollama_chat::FRAMING];

/// The protocol with this [name](Protocol::name).
pub(crate) fn named(name: &str) -> Option<&'static dyn Protocol> {
    [&OpenAiChat as &dyn Protocol, &OllamaChat, &Anthropic, &Responses].into_iter().find(|it| it.name() == name)
}

/// What a reply needs from outside, since adapters read no clock and draw no random numbers.
#[derive(Clone, Debug)]
pub(crate) struct Stamp {
    /// Letters and digits, unique to this request.
    pub(crate) id: String,
    pub(crate) time: jiff::Timestamp,
}

pub(crate) trait Protocol: Sync {
    /// For the log.
    fn name(&self) -> &'static str;

    /// The format of the servers that speak this protocol themselves, if any do. Their replies can be relayed.
    fn wire(&self) -> Option<Wire> {
        None
    }

    fn read(&self, body: &[u8], stamp: Stamp) -> Result<Exchange, ApiError>;

    /// The JSON body of an error reply.
    fn error(&self, error: &ApiError) -> Vec<u8>;
}

/// A request, and the writer of its reply.
pub(crate) struct Exchange {
    pub(crate) request: Request,
    pub(crate) writer: Box<dyn ReplyWriter>,
    /// The types of the tools that were left out because only their vendor can run them, such as `web_search`.
    pub(crate) hosted_tools: Vec<String>,
}

/// Writes one reply: either [`whole`](Self::whole), or a stream that ends with [`end`](Self::end) or
/// [`fail`](Self::fail). Any of the stream methods can be the first one called.
pub(crate) trait ReplyWriter: Send {
    /// The JSON body of a reply that is not streamed.
    fn whole(&mut self, reply: Reply) -> Vec<u8>;

    /// Whether this protocol's replies have only what follows the client's prefill.
    fn omits_prefill(&self) -> bool {
        false
    }

    fn stream_content_type(&self) -> &'static str {
        "text/event-stream"
    }

    fn event(&mut self, choice: usize, event: Event, out: &mut Vec<u8>);

    /// Writes a frame that changes nothing, and that this protocol's clients take as a sign of life.
    fn keep_alive(&mut self, out: &mut Vec<u8>);

    /// As [`keep_alive`](Self::keep_alive), before it is known whether the rest of the stream is ours or the server's.
    fn early_keep_alive(&mut self, out: &mut Vec<u8>) {
        self.keep_alive(out);
    }

    /// As [`keep_alive`](Self::keep_alive), for a stream that the server writes. Only some protocols are relayed.
    fn keep_alive_for_relay(&self) -> Option<Vec<u8>> {
        None
    }

    fn end(&mut self, summary: &Summary, out: &mut Vec<u8>);

    /// Ends a stream whose status line has already been sent.
    fn fail(&mut self, error: &ApiError, out: &mut Vec<u8>);
}
