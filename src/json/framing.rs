//! Push decoders and writers for the two stream formats: server-sent events and newline-delimited JSON.
//!
//! The frames that come out never depend on how the bytes were split.

use serde::Serialize;

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// Python's `httpx`, and so Ollama's own SDK, ends a line at each of these.
const LINE_SEPARATORS: [(char, &str); 3] = [('\u{85}', r"\u0085"), ('\u{2028}', r"\u2028"), ('\u{2029}', r"\u2029")];

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("a frame of the stream is longer than {limit} bytes")]
pub(crate) struct FrameTooLong {
    limit: usize,
}

/// Splits bytes at LF, CRLF or CR.
#[derive(Debug)]
pub(crate) struct LineDecoder {
    partial: Vec<u8>,
    after_cr: bool,
    limit: usize,
}

impl LineDecoder {
    pub(crate) fn new(limit: usize) -> Self {
        Self { partial: Vec::new(), after_cr: false, limit }
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.partial.len()
    }

    /// The lines that `bytes` completes, blank ones included.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<Vec<Vec<u8>>, FrameTooLong> {
        let mut lines = Vec::new();
        let mut rest = bytes;
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest).map_or(rest.len(), |at| at + 1));
            let completes_crlf = self.after_cr && piece == b"\n";
            self.after_cr = piece.ends_with(b"\r");
            if completes_crlf {
                continue;
            }
            let line = piece.strip_suffix(b"\n").or_else(|| piece.strip_suffix(b"\r"));
            let text = line.unwrap_or(piece);
            if self.partial.len() + text.len() > self.limit {
                return Err(FrameTooLong { limit: self.limit });
            }
            self.partial.extend_from_slice(text);
            if line.is_some() {
                lines.push(std::mem::take(&mut self.partial));
            }
        }
        Ok(lines)
    }
}

/// Yields the data of each server-sent event. Event names, ids and comments are of no use to us.
#[derive(Debug)]
pub(crate) struct SseDecoder {
    lines: LineDecoder,
    data: Vec<u8>,
}

impl SseDecoder {
    pub(crate) fn new(limit: usize) -> Self {
        Self { lines: LineDecoder::new(limit), data: Vec::new() }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<Vec<Vec<u8>>, FrameTooLong> {
        let mut events = Vec::new();
        for line in self.lines.push(bytes)? {
            let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line);
            // Older llama.cpp builds send a failure in a field named `error`.
            if let Some(data) = line.strip_prefix(b"data:").or_else(|| line.strip_prefix(b"error:")) {
                if self.data.len() + data.len() > self.lines.limit {
                    return Err(FrameTooLong { limit: self.lines.limit });
                }
                self.data.extend_from_slice(data.strip_prefix(b" ").unwrap_or(data));
                self.data.push(b'\n');
            } else if line.is_empty() && self.data.pop().is_some() {
                events.push(std::mem::take(&mut self.data));
            }
        }
        Ok(events)
    }
}

/// Appends one line of JSON.
pub(crate) fn write_line(out: &mut Vec<u8>, value: &impl Serialize) {
    let start = out.len();
    // Our own values have only string keys, and a `Vec` takes every write.
    let _ = serde_json::to_writer(&mut *out, value);
    // A raw value keeps its layout. JSON has line breaks only between tokens, where a space does as well.
    for byte in out.iter_mut().skip(start).filter(|byte| matches!(byte, b'\n' | b'\r')) {
        *byte = b' ';
    }
    if !out[start..].is_ascii() {
        let mut json = String::from_utf8_lossy(&out.split_off(start)).into_owned();
        for (separator, escape) in LINE_SEPARATORS {
            json = json.replace(separator, escape);
        }
        out.extend_from_slice(json.as_bytes());
    }
    out.push(b'\n');
}

/// Appends one server-sent event whose data is JSON.
pub(crate) fn write_event(out: &mut Vec<u8>, name: Option<&str>, data: &impl Serialize) {
    if let Some(name) = name {
        out.extend_from_slice(format!("event: {name}\n").as_bytes());
    }
    out.extend_from_slice(b"data: ");
    write_line(out, data);
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn events_are_the_same_however_the_bytes_are_split() {
        let stream =
            "\u{feff}data: {\"é\":1}\r\n\r\n: ping\n\nevent: x\ndata:a\ndata: b\r\rdata: [DONE]\n\n".as_bytes();
        for size in 1..=stream.len() {
            let mut events = SseDecoder::new(64);
            let frames: Vec<_> = stream.chunks(size).flat_map(|chunk| events.push(chunk).unwrap()).collect();
            assert_eq!(frames, ["{\"é\":1}".as_bytes(), b"a\nb", b"[DONE]"], "pieces of {size}");
        }
    }

    #[test]
    fn an_endless_line_or_event_hits_the_cap() {
        let mut lines = LineDecoder::new(8);
        assert_eq!(lines.push(b"12345"), Ok(vec![]));
        assert_eq!(lines.push(b"6789"), Err(FrameTooLong { limit: 8 }));
        assert_eq!(SseDecoder::new(8).push(&b"data: 1\n".repeat(9)), Err(FrameTooLong { limit: 8 }));
    }

    #[test]
    fn nothing_that_a_client_takes_for_a_line_break_is_written_as_it_is() {
        let mut out = b"\xE2\x80\xA8".to_vec();
        write_line(&mut out, &"é\u{85}\u{2028}\u{2029}");
        assert_eq!(String::from_utf8(out).unwrap(), "\u{2028}\"é\\u0085\\u2028\\u2029\"\n");
    }

    #[test]
    fn a_raw_value_with_line_breaks_stays_one_frame() {
        let mut out = Vec::new();
        write_event(&mut out, Some("delta"), &RawValue::from_string("{\n\"a\": \"x\\n\"\r\n}".into()).unwrap());
        assert_eq!(String::from_utf8(out).unwrap(), "event: delta\ndata: { \"a\": \"x\\n\"  }\n\n");
    }
}
