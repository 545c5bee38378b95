//! Llama 3.1 and Functionary: `<function=f>{...}</function>`.
//!
//! Llama's other forms follow `<|python_tag|>` or stand bare: JSON with `parameters`, which `hermes` reads, and
//! `pythonic` lists.

use super::Family;
use crate::chat::Call;
use crate::format::arguments::extent;
use crate::format::cursor::{Cursor, Form, Read};

pub(super) const FAMILY: Family = Family {
    openers: &["<|python_tag|>", "<|python_start|>"],
    closers: &["</function>", "<|python_end|>", "<|eom_id|>", "<|eot_id|>", "<|eot|>"],
    read,
};

fn read(cursor: &mut Cursor<'_>) -> Read<Vec<Call>> {
    cursor.expect("<function=")?;
    cursor.commit(Form::Marked);
    let name = cursor.any_name()?;
    // Small models lose this bracket, or move it after the arguments.
    let has_bracket = cursor.eat(">")?;
    let arguments = extent::object(cursor)?;
    if !has_bracket {
        cursor.eat(">")?;
    }
    Ok(vec![Call::new(name, arguments)])
}
