//! Llama 3.1 and Functionary: `<function=f>{...}</function>`.
//!
//! Llama's other forms follow `<|python_tag|>` or stand bare: JSON with `parameters`, which `hermes` reads, and
//! `pythonic` lists.

use super::extent;
use super::reader::{Form, Read, Reader};
use super::run::Dialect;
use crate::chat::Call;

pub(super) const DIALECT: Dialect = Dialect {
    openers: &["<|python_tag|>", "<|python_start|>"],
    closers: &["</function>", "<|python_end|>", "<|eom_id|>", "<|eot_id|>", "<|eot|>"],
    read,
};

fn read(reader: &mut Reader<'_>) -> Read<Vec<Call>> {
    reader.expect("<function=")?;
    reader.commit(Form::Marked);
    let name = reader.any_name()?;
    // Small models lose this bracket, or move it after the arguments.
    let has_bracket = reader.eat(">")?;
    let arguments = extent::object(reader)?;
    if !has_bracket {
        reader.eat(">")?;
    }
    Ok(vec![Call::new(name, arguments)])
}
