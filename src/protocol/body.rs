//! The JSON objects of a body. Each complaint about a request names the place of the field at fault.

use crate::chat::{ApiError, Summary};
use crate::json::{FieldError, Fields, repair_surrogates};

/// What a part of a request reads as, or the field at fault.
pub(super) type Parsed<T = ()> = Result<T, FieldError>;

pub(super) fn parse(body: &[u8]) -> Result<Fields, ApiError> {
    Fields::parse(&repair_surrogates(body))
        .map_err(|error| ApiError::bad_request(format!("the body is not a JSON object: {error}")))
}

/// Takes the list of objects at `key`, if there is one, and reads each in turn.
pub(super) fn each(fields: &mut Fields, key: &str, read: impl FnMut(Fields) -> Parsed) -> Parsed {
    each_of(fields.take(key)?, key, read)
}

/// Like [`each`], for a list that has been taken from `key` already.
pub(super) fn each_of<T>(items: Option<Vec<T>>, key: &str, mut read: impl FnMut(T) -> Parsed) -> Parsed {
    items
        .into_iter()
        .flatten()
        .enumerate()
        .try_for_each(|(index, item)| read(item).map_err(|error| error.within(format_args!("{key}[{index}]"))))
}

/// Takes the object at `key`, if there is one, and reads it.
pub(super) fn nested<T>(fields: &mut Fields, key: &str, read: impl FnOnce(Fields) -> Parsed<T>) -> Parsed<Option<T>> {
    fields.take(key)?.map(read).transpose().map_err(|error| error.within(key))
}

/// Like [`nested`], for an object that must be there.
pub(super) fn required<T>(fields: &mut Fields, key: &str, read: impl FnOnce(Fields) -> Parsed<T>) -> Parsed<T> {
    read(fields.require(key)?).map_err(|error| error.within(key))
}

pub(super) fn rename(fields: &mut Fields, from: &str, to: &str) {
    if let Some(value) = fields.remove(from) {
        fields.set_raw(to, value);
    }
}

/// The start of an object that names its type.
pub(super) fn typed(kind: &str) -> Fields {
    Fields::default().with("type", kind)
}

/// Adds the record of what we changed, if we changed anything, to a reply or its last event.
pub(super) fn with_report(mut last: Fields, summary: &Summary) -> Fields {
    last.set_some("tooljig", summary.report.as_ref());
    last
}
