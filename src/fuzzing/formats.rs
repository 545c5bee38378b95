use super::TOOLS;
use crate::compile::Target;
use crate::format::{CallDelta, ChatTemplate, Envelope, ReplyFormat, ReplySegment, calls_ending_reasoning};

/// The reader of each format, with every family's parser. The input is a model's text.
pub fn formats(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut rng = super::choices(input);
    let starts_character = |byte| byte & 0xC0 != 0x80;
    let split = super::pieces(text.as_bytes(), &mut rng, starts_character);
    let split: Vec<_> = split.into_iter().map(|piece| str::from_utf8(piece).unwrap()).collect();
    let (cap, cut_off) = (if rng.u8(..4) > 0 { 1 << 20 } else { rng.usize(..300) }, rng.bool());

    let template = ChatTemplate::read("<tool_call> arguments");
    let envelope = ReplyFormat::Envelope(Envelope::new(Target::LlamaCpp, template, rng.bool()));
    for format in [ReplyFormat::ServerParsed, ReplyFormat::Tagged(template.tags().unwrap()), envelope] {
        let whole = read(format, &[&text], cap, cut_off);
        assert_eq!(read(format, &split, cap, cut_off), whole, "{format:?}, cap {cap}, cut off {cut_off}: {split:?}");
        if format.leaves_text_free()
            && whole.iter().all(|piece| matches!(piece, ReplySegment::Text(_)))
            && !text.is_empty()
        {
            assert_eq!(whole, [ReplySegment::Text(text.to_string())], "text must keep its bytes");
        }
    }
    calls_ending_reasoning(&text, &TOOLS);
}

/// The pieces with neighbouring texts joined, and without the deltas before a call's end.
fn read(format: ReplyFormat, parts: &[&str], cap: usize, cut_off: bool) -> Vec<ReplySegment> {
    let mut reader = format.reader(TOOLS.clone(), cap);
    let mut pieces: Vec<ReplySegment> = parts.iter().flat_map(|part| reader.push(part)).collect();
    pieces.extend(reader.finish(cut_off));
    pieces.retain(|piece| !matches!(piece, ReplySegment::Call(CallDelta::Start(_) | CallDelta::Arguments(_))));
    pieces.dedup_by(|next, previous| {
        let (ReplySegment::Text(previous), ReplySegment::Text(next)) = (previous, next) else { return false };
        previous.push_str(next);
        true
    });
    pieces
}
