use super::*;

/// `text` as UTF-8 without a byte order mark, and as UTF-8, UTF-16LE and UTF-16BE with one.
pub(crate) fn in_every_encoding(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{text}");
    vec![text.into(), marked.clone().into(), utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes)]
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn a_file_reads_alike_in_every_encoding() {
    let text = "{\r\n\"name\": \"più 🎉 \u{FFFD}\"}";
    for bytes in in_every_encoding(text) {
        assert_eq!(read(&bytes[..], 1).unwrap(), text);
    }
}

#[test]
fn utf16_with_no_mark_is_refused_for_what_it_is() {
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let error = decode(&utf16("name = 'più'", unit)).unwrap_err();
        assert!(matches!(error, EncodingError::Nul { line: 1 }) && error.to_string().contains("UTF-16"), "{error}");
    }
}

#[test]
fn malformed_bytes_are_located_and_never_guessed_at() {
    assert!(matches!(decode(b"a\n\ncaf\xE9\n"), Err(EncodingError::Malformed { encoding: "UTF-8", line: 3 })));
}

#[test]
fn an_endless_file_is_refused() {
    assert!(read(io::repeat(b' '), 1).unwrap_err().to_string().contains("1 MiB"));
}
