use super::TOOLS;
use crate::format::{EnvelopeReader, Piece, Scanner, calls_ending_reasoning};

/// The scanner, with every family's parser, and the envelope reader. The input is a model's text.
pub fn dialects(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut rng = super::choices(input);
    let starts_character = |byte| byte & 0xC0 != 0x80;
    let split = super::pieces(text.as_bytes(), &mut rng, starts_character);
    let split: Vec<_> = split.into_iter().map(|piece| str::from_utf8(piece).unwrap()).collect();
    let (cap, cut_off) = (if rng.u8(..4) > 0 { 1 << 20 } else { rng.usize(..300) }, rng.bool());

    let scanned = scan(&[&text], cap, cut_off);
    assert_eq!(scan(&split, cap, cut_off), scanned, "scanner, cap {cap}, cut off {cut_off}: {split:?}");
    if scanned.iter().all(|piece| matches!(piece, Piece::Text(_))) && !text.is_empty() {
        assert_eq!(scanned, [Piece::Text(text.to_string())], "text must keep its bytes");
    }
    let opened = open(&[&text], cap, cut_off);
    assert_eq!(open(&split, cap, cut_off), opened, "envelope, cap {cap}, cut off {cut_off}: {split:?}");
    calls_ending_reasoning(&text, &TOOLS);
}

fn scan(parts: &[&str], cap: usize, cut_off: bool) -> Vec<Piece> {
    let mut scanner = Scanner::new(TOOLS.clone(), cap);
    let pieces = parts.iter().flat_map(|part| scanner.push(part)).collect();
    joined(pieces, scanner.finish(cut_off))
}

fn open(parts: &[&str], cap: usize, cut_off: bool) -> Vec<Piece> {
    let mut reader = EnvelopeReader::new(TOOLS.clone(), cap);
    let pieces = parts.iter().flat_map(|part| reader.push(part)).collect();
    joined(pieces, reader.finish(cut_off))
}

fn joined(mut pieces: Vec<Piece>, last: Vec<Piece>) -> Vec<Piece> {
    pieces.extend(last);
    pieces.dedup_by(|next, previous| {
        let (Piece::Text(previous), Piece::Text(next)) = (previous, next) else { return false };
        previous.push_str(next);
        true
    });
    pieces
}
