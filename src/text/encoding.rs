//! Reads a user's file as text: UTF-8, or UTF-16 with a byte order mark.

#[cfg(test)]
pub(crate) mod tests;

use std::io::{self, Read};

use encoding_rs::UTF_8;

#[derive(Debug, thiserror::Error)]
pub(crate) enum EncodingError {
    #[error("line {line}: not valid {encoding}; save the file as UTF-8")]
    Malformed { encoding: &'static str, line: usize },
    #[error("line {line}: a NUL byte, as in UTF-16 with no byte order mark, or UTF-32; save the file as UTF-8")]
    Nul { line: usize },
}

pub(crate) fn decode(bytes: &[u8]) -> Result<String, EncodingError> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let line_of = |sign| line_at(&text, text.find(sign).unwrap_or_default());
    if text.contains('\0') {
        Err(EncodingError::Nul { line: line_of('\0') })
    } else if is_malformed {
        Err(EncodingError::Malformed { encoding: encoding.name(), line: line_of(char::REPLACEMENT_CHARACTER) })
    } else {
        Ok(text.into_owned())
    }
}

/// Reads and decodes a user's file. The size limit ends a source that has no end, such as a device.
pub(crate) fn read(file: impl Read, max_mib: u64) -> io::Result<String> {
    let (mut bytes, max_bytes) = (Vec::new(), max_mib << 20);
    if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(io::Error::other(format!("is larger than {max_mib} MiB")));
    }
    decode(&bytes).map_err(io::Error::other)
}

/// The number of the line that has the byte at `offset`, from 1.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// What a copy from a web page or a chat has left in the line at `offset`. A parser would only say what it expected.
pub(crate) fn paste_damage(text: &str, offset: usize) -> Option<&'static str> {
    match text.lines().nth(line_at(text, offset) - 1)? {
        line if line.starts_with("```") => Some("a Markdown code fence"),
        line if line.contains('\u{A0}') => Some("a no-break space"),
        _ => None,
    }
}
