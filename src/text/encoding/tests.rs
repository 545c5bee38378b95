use super::*;

/// `text` as UTF-8, UTF-16LE and UTF-16BE, each without and with a byte order mark.
pub(crate) fn in_every_encoding(text: &str) -> Vec<Vec<u8>> {
    let encode = |text: String| {
        let utf16 = |unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
        [text.as_bytes().to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]
    };
    ["", "\u{FEFF}"].into_iter().flat_map(|mark| encode(format!("{mark}{text}"))).collect()
}

#[test]
fn a_file_reads_alike_in_every_encoding() {
    let text = "{\r\n\"name\": \"più 🎉 \u{FFFD}\"}";
    for bytes in in_every_encoding(text) {
        assert_eq!(read(&bytes[..], 1).unwrap(), text);
    }
}

#[test]
fn a_mark_beats_a_label_which_beats_the_default() {
    for (bytes, label, text) in [
        (&b"\x93\xFA\x96\x7B"[..], "Shift_JIS", "日本"),
        (b"\x80 caf\xE9", "windows-1252", "€ café"),
        (b"\xEF\xBB\xBFcaf\xC3\xA9", "iso-8859-1", "café"),
        (b"caf\xC3\xA9", "no-such-charset", "café"),
        (b"a\0", "utf-8", "a\0"),
    ] {
        assert_eq!(decode(bytes, Some(label)).unwrap(), text, "{label}");
    }
}

#[test]
fn malformed_bytes_are_located_and_never_guessed_at() {
    let error = decode(b"a\n\ncaf\xE9\n", None).unwrap_err();
    assert_eq!(error.to_string(), "line 3: not valid UTF-8; save the file as UTF-8");
    assert_eq!(error.lossy, "a\n\ncaf\u{FFFD}\n");
}

#[test]
fn an_endless_file_is_refused() {
    assert_eq!(read(io::repeat(b' '), 1).unwrap_err().to_string(), "is larger than 1 MiB");
}
