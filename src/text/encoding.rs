//! Bytes to text, for users' files and for services' replies.

#[cfg(test)]
pub(crate) mod tests;

use std::io::{self, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, thiserror::Error)]
#[error("line {line}: not valid {encoding}; save the file as UTF-8")]
pub(crate) struct EncodingError {
    encoding: &'static str,
    line: usize,
    /// The text, with U+FFFD in place of each malformed sequence.
    pub(crate) lossy: String,
}

/// Decodes by the byte order mark, or else by the `charset` label. With neither, the bytes are UTF-8 or UTF-16.
pub(crate) fn decode(bytes: &[u8], charset: Option<&str>) -> Result<String, EncodingError> {
    let assumed = match (charset, bytes) {
        (Some(label), _) => Encoding::for_label_no_replacement(label.as_bytes()).unwrap_or(UTF_8),
        // JSON, YAML and TOML start with an ASCII character, so the place of its zero byte gives UTF-16's byte order.
        (None, [_, 0, ..]) => UTF_16LE,
        (None, [0, ..]) => UTF_16BE,
        (None, _) => UTF_8,
    };
    let (text, encoding, is_malformed) = assumed.decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    let line = text.chars().take_while(|it| *it != char::REPLACEMENT_CHARACTER).filter(|it| *it == '\n').count() + 1;
    Err(EncodingError { encoding: encoding.name(), line, lossy: text.into_owned() })
}

/// Reads and decodes a user's file. The size limit ends a source that has no end, such as a device.
pub(crate) fn read(file: impl Read, max_mib: u64) -> io::Result<String> {
    let (mut bytes, max_bytes) = (Vec::new(), max_mib << 20);
    if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(io::Error::other(format!("is larger than {max_mib} MiB")));
    }
    decode(&bytes, None).map_err(io::Error::other)
}
