//! Llama 3.1 and Functionary: `<function=f>{...}</function>`.
//!
//! Llama's other forms follow `<|python_tag|>` or stand bare: JSON with `parameters`, which `hermes` reads, and
//! `pythonic` lists.

use super::Family;
use crate::chat::Call;

use crate::format::arguments::extent;
use crate::format::call_syntax::CallSyntax;
use crate::format::cursor::{CallStyle, ReplyCursor, ScanResult};

pub(super) const FAMILY: Family = Family {
    openers: &["<|python_tag|>", "<|python_start|>"],
    closers: &["</function>", "<|python_end|>", "<|eom_id|>", "<|eot_id|>", "<|eot|>"],
    read,
};

pub(super) const SYNTAX: CallSyntax = CallSyntax {
    detect: |template| template.contains("<|start_header_id|>") && template.contains(r#""parameters": dictionary"#),
    before_name: "{\"name\": ",
    after_name: ", \"parameters\": ",
    after_arguments: "}",
    between: None,
    ..CallSyntax::PLAIN
};

fn read(cursor: &mut ReplyCursor<'_>) -> ScanResult<Vec<Call>> {
    cursor.expect("<function=")?;
    cursor.commit(CallStyle::Marked);
    let name = cursor.any_name()?;
    // Small models lose this bracket, or move it after the arguments.
    let has_bracket = cursor.eat(">")?;
    let arguments = extent::object(cursor)?;
    if !has_bracket {
        cursor.eat(">")?;
    }
    Ok(vec![Call::new(name, arguments)])
}
