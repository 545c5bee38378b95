//! Qwen3-Coder, Qwen3.5, Nemotron 3 and Seed-OSS: `<function=f><parameter=a>x</parameter></function>`.

use super::elements::{Arguments, Element};
use super::reader::{Form, Read, Reader, require};
use super::run::Dialect;
use crate::chat::Call;

const SEED: &str = "<seed:tool_call>";
const FUNCTION: &str = "<function=";
const FUNCTION_END: &str = "</function>";
const PARAMETER: Element =
    Element { start: "<parameter=", end: "</parameter>", followers: &["<parameter=", FUNCTION_END, "</tool_call>"] };

pub(super) const DIALECT: Dialect = Dialect { openers: &[SEED], closers: &["</seed:tool_call>"], read };

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    reader.expect(FUNCTION)?;
    reader.commit(Form::Marked);
    let mut arguments = Arguments::new(label(reader, Reader::any_name)?, reader.tools);
    require(reader.is_followed_by(PARAMETER.followers)?)?;
    let outcome = reader.attempt(|reader| {
        reader.space()?;
        require(!reader.at_end()?)?;
        while reader.eat_spaced(PARAMETER.start)? {
            let key = label(reader, Reader::word)?;
            let content = match reader.attempt(unclosed_content)? {
                Some(content) => content,
                None => PARAMETER.content(reader)?,
            };
            arguments.push(key, if reader.opener == Some(SEED) { content } else { without_padding(content) });
        }
        Ok(())
    })?;
    arguments.into_calls(reader, outcome.is_some())
}

/// What stands between `=` and `>`.
fn label<'a>(reader: &mut Reader<'a>, read: fn(&mut Reader<'a>) -> Read<&'a str>) -> Read<&'a str> {
    reader.eat("\"")?;
    let label = read(reader)?;
    reader.eat("\"")?;
    reader.expect(">").map(|()| label)
}

/// A value whose end tag the model forgot. It has no markup of its own, and a line that goes on with the call ends it.
fn unclosed_content<'a>(reader: &mut Reader<'a>) -> Read<&'a str> {
    let start = reader.position();
    loop {
        reader.take_while(|c| c != '<')?;
        let (content, end) = (reader.since(start), reader.position());
        require(!(reader.at_end()? || reader.sees(PARAMETER.end)? || reader.sees(FUNCTION)?))?;
        if content.ends_with('\n')
            && (reader.sees(PARAMETER.start)?
                || (reader.eat(FUNCTION_END)? && reader.is_followed_by(&["</tool_call>"])?))
        {
            reader.rewind(end);
            return Ok(content);
        }
        reader.rewind(end);
        reader.advance()?;
    }
}

/// Qwen's template puts one newline on each side of a value. Any more whitespace is the value's own.
fn without_padding(content: &str) -> &str {
    let content = content.strip_prefix('\n').unwrap_or(content);
    content.strip_suffix('\n').unwrap_or(content)
}
