//! Qwen3-Coder, Qwen3.5, Nemotron 3 and Seed-OSS: `<function=f><parameter=a>x</parameter></function>`.

use super::Family;
use crate::chat::Call;
use crate::compile::{Syntax, Values};
use crate::format::arguments::elements::{Arguments, Element};
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult, require};

const SEED: &str = "<seed:tool_call>";
const FUNCTION: &str = "<function=";
const FUNCTION_END: &str = "</function>";
const PARAMETER: Element =
    Element { start: "<parameter=", end: "</parameter>", followers: &["<parameter=", FUNCTION_END, "</tool_call>"] };

pub(super) const FAMILY: Family = Family { openers: &[SEED], closers: &["</seed:tool_call>"], read };

pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect: |template| {
        ["<tool_call>", FUNCTION, PARAMETER.start].iter().all(|tag| template.contains(tag)) && !template.contains(SEED)
    },
    before_name: "<tool_call>\n<function=",
    after_name: ">\n",
    arguments: &Syntax {
        open: "",
        before_key: PARAMETER.start,
        after_key: ">\n",
        after_value: "\n</parameter>\n",
        between: "",
        close: "",
        values: Values::RawUntil("\n</parameter>"),
    },
    after_arguments: "</function>\n</tool_call>",
    between: Some("\n"),
    ..CallSyntax::PLAIN
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    cursor.expect(FUNCTION)?;
    cursor.commit(CallStyle::Marked);
    let mut arguments = Arguments::new(label(cursor, ReplyCursor::any_name)?, cursor.tools);
    require(cursor.is_followed_by(PARAMETER.followers)?)?;
    let outcome = cursor.attempt(|cursor| {
        cursor.space()?;
        require(!cursor.at_end()?)?;
        while cursor.eat_spaced(PARAMETER.start)? {
            let key = label(cursor, ReplyCursor::word)?;
            let content = match cursor.attempt(unclosed_content)? {
                Some(content) => content,
                None => PARAMETER.content(cursor)?,
            };
            arguments.push(key, if cursor.opener == Some(SEED) { content } else { without_padding(content) });
        }
        Ok(())
    })?;
    arguments.into_calls(cursor, outcome.is_some())
}

/// What stands between `=` and `>`.
fn label<'a>(
    cursor: &mut ReplyCursor<'a>,
    read: fn(&mut ReplyCursor<'a>) -> ScanResult<&'a str>,
) -> ScanResult<&'a str> {
    cursor.eat("\"")?;
    let label = read(cursor)?;
    cursor.eat("\"")?;
    cursor.expect(">").map(|()| label)
}

/// A value whose end tag the model forgot. It has no markup of its own, and a line that goes on with the call ends it.
fn unclosed_content<'a>(cursor: &mut ReplyCursor<'a>) -> ScanResult<&'a str> {
    let start = cursor.position();
    loop {
        cursor.take_while(|c| c != '<')?;
        let (content, end) = (cursor.since(start), cursor.position());
        require(!(cursor.at_end()? || cursor.sees(PARAMETER.end)? || cursor.sees(FUNCTION)?))?;
        if content.ends_with('\n')
            && (cursor.sees(PARAMETER.start)?
                || (cursor.eat(FUNCTION_END)? && cursor.is_followed_by(&["</tool_call>"])?))
        {
            cursor.rewind(end);
            return Ok(content);
        }
        cursor.rewind(end);
        cursor.advance()?;
    }
}

/// Qwen's template puts one newline on each side of a value. Any more whitespace is the value's own.
fn without_padding(content: &str) -> &str {
    let content = content.strip_prefix('\n').unwrap_or(content);
    content.strip_suffix('\n').unwrap_or(content)
}
