//! Reads the benchmark's files: cases, tasks, labels and results.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::json::{FieldError, Fields};
use crate::text::encoding;

const MAX_FILE_MIB: u64 = 256;

pub(super) fn read_text(path: &Path) -> Result<String, String> {
    File::open(path).and_then(|file| encoding::read(file, MAX_FILE_MIB)).map_err(|error| error.to_string())
}

/// Reads a file that the run will save again. The text is empty if there is no file yet.
pub(super) fn read_saved(path: &Path) -> Result<String, String> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        // Saving would put a file in the place of a device.
        Ok(metadata) if !metadata.is_file() => Err("is not a plain file".to_owned()),
        _ => read_text(path),
    }
}

/// Reads objects that follow each other, as in JSON Lines, or that stand in a list. An error names its line.
pub(super) fn for_each_object(
    text: &str,
    mut read: impl FnMut(Fields) -> Result<(), FieldError>,
) -> Result<(), String> {
    let line_of = |part: &str| {
        let before = text.get(..part.as_ptr().addr() - text.as_ptr().addr()).unwrap_or_default();
        before.matches('\n').count() + 1
    };
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    loop {
        let rest = text.get(values.byte_offset()..).unwrap_or_default().trim_start();
        let Some(value) = values.next() else { return Ok(()) };
        // An unclosed bracket shows only on a later line, so the line where the case starts is named too.
        let value = value.map_err(|error| format!("line {}: not valid JSON: {error}", line_of(rest)))?;
        for item in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
            let fields = Fields::of(item).ok_or_else(|| "expected an object".to_owned());
            let outcome = fields.and_then(|fields| read(fields).map_err(|error| error.to_string()));
            outcome.map_err(|cause| format!("line {}: {cause}", line_of(item.get())))?;
        }
    }
}

/// Reads one of those objects as a `T`, which an error calls `noun`.
pub(super) fn typed<T: DeserializeOwned>(fields: &Fields, noun: &str) -> Result<T, FieldError> {
    // A `Value` has no positions, and one within the single object would only mislead.
    let read = serde_json::from_slice(&fields.to_bytes()).and_then(serde_json::from_value);
    read.map_err(|error| FieldError::new(noun, error.to_string()))
}
