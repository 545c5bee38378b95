//! Bytes to text, for files that Windows editors and PowerShell's `>` have saved.

#[derive(Debug, thiserror::Error)]
#[error("line {line}: not valid {encoding}; save the file as UTF-8")]
pub(crate) struct EncodingError {
    encoding: &'static str,
    line: usize,
}

/// Decodes UTF-8 or UTF-16, with or without a byte order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, EncodingError> {
    // JSON and YAML start with an ASCII character, so without a mark the place of the zero byte gives the order.
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, ..] | [_, 0, 0, 0, ..] => {
            return Err(EncodingError { encoding: "UTF-8 or UTF-16", line: 1 });
        }
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => utf8(bytes)?,
    };
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}

fn utf8(bytes: &[u8]) -> Result<String, EncodingError> {
    match bytes.utf8_chunks().next() {
        Some(chunk) if !chunk.invalid().is_empty() => Err(broken_after(chunk.valid(), "UTF-8")),
        Some(chunk) => Ok(chunk.valid().to_owned()),
        None => Ok(String::new()),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, EncodingError> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| broken_after(&text, "UTF-16"))?);
    }
    if odd_byte.is_empty() { Ok(text) } else { Err(broken_after(&text, "UTF-16")) }
}

fn broken_after(text: &str, encoding: &'static str) -> EncodingError {
    EncodingError { encoding, line: text.matches('\n').count() + 1 }
}
