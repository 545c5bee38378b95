//! How much a request and a reply may hold. A refusal names the flag that lifts its limit.

use http::StatusCode;

use super::{ApiError, ErrorKind, Request};
use crate::json::{has_more_objects, nests_deeper};

/// A message or a tool takes some 600 bytes of memory however short it is, so a body's size is no cap on those.
const MAX_OBJECTS: usize = 1 << 20;

/// A bound in bytes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Limit {
    pub(crate) bytes: usize,
    pub(crate) flag: &'static str,
}

impl Limit {
    pub(crate) fn refusal(self, subject: &str) -> String {
        format!("{subject} is longer than {} bytes, the limit of {}", self.bytes, self.flag)
    }

    /// For something that the model server sends.
    pub(crate) fn check(self, bytes: usize, subject: &str) -> Result<(), ApiError> {
        if bytes > self.bytes { Err(ApiError::bad_gateway(self.refusal(subject))) } else { Ok(()) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ReplyLimits {
    /// One line or event of a stream. A reply that is not streamed counts as one line.
    pub(crate) line: Limit,
    /// The calls of one generation, and text that is held back because it may be a call.
    pub(crate) calls: Limit,
    /// The text of one choice, and likewise its reasoning.
    pub(crate) text: Limit,
    /// All that the server sends for one generation, framing included.
    pub(crate) total: Limit,
}

impl Default for ReplyLimits {
    fn default() -> Self {
        Self {
            line: Limit { bytes: 64 << 20, flag: "--max-line-size" },
            calls: Limit { bytes: 16 << 20, flag: "--max-call-size" },
            text: Limit { bytes: 64 << 20, flag: "--max-text-size" },
            total: Limit { bytes: 256 << 20, flag: "--max-reply-size" },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RequestLimits {
    pub(crate) body: Limit,
    pub(crate) schema: Limit,
    pub(crate) depth: usize,
    pub(crate) tools: usize,
}

impl Default for RequestLimits {
    fn default() -> Self {
        Self {
            body: Limit { bytes: 128 << 20, flag: "--max-body-size" },
            schema: Limit { bytes: 4 << 20, flag: "--max-schema-size" },
            depth: 512,
            tools: 4096,
        }
    }
}

impl RequestLimits {
    pub(crate) fn body_too_long(&self) -> ApiError {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorKind::Request, self.body.refusal("the request"))
    }

    pub(crate) fn check_structure(&self, json: &[u8]) -> Result<(), ApiError> {
        if has_more_objects(json, MAX_OBJECTS) {
            let message = format!("the request has more than {MAX_OBJECTS} JSON objects");
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorKind::Request, message));
        }
        // We keep most of a request as text, but servers parse all of it, and some do so by recursion.
        if !nests_deeper(json, self.depth) {
            return Ok(());
        }
        let depth = self.depth;
        Err(ApiError::bad_request(format!("the request nests deeper than {depth} levels, the limit of --max-depth")))
    }

    pub(crate) fn check_tools(&self, request: &Request) -> Result<(), ApiError> {
        let (count, most) = (request.tools.len(), self.tools);
        if count > most {
            let message = format!("the request has {count} tools, more than {most}, the limit of --max-tools");
            return Err(ApiError::bad_request(message));
        }
        let is_long = |schema: &str| schema.len() > self.schema.bytes;
        let long_tool =
            request.tools.iter().find(|tool| tool.parameters.as_ref().is_some_and(|raw| is_long(raw.get())));
        let subject = match (long_tool, &request.output) {
            (Some(tool), _) => format!("the schema of the tool `{}`", tool.name),
            (None, Some(output)) if is_long(output.schema.get()) => "the output schema".to_owned(),
            _ => return Ok(()),
        };
        Err(ApiError::bad_request(self.schema.refusal(&subject)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_are_capped_and_braces_in_strings_are_not() {
        let status = |json: String| RequestLimits::default().check_structure(json.as_bytes()).map_err(|it| it.status);
        assert_eq!(status(format!("[{}1]", "{},".repeat(MAX_OBJECTS))), Ok(()));
        assert_eq!(status(format!("[{}{{}}]", "{},".repeat(MAX_OBJECTS))), Err(StatusCode::PAYLOAD_TOO_LARGE));
        assert_eq!(status(format!("[\"{}\"]", "{}".repeat(2 * MAX_OBJECTS))), Ok(()));
    }
}
