//! The record of one change. `docs/replies.md` has an example of each kind.

use serde::Serialize;

use crate::json::Pointer;

/// One change to a call.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub(crate) struct Edit {
    pub(crate) kind: EditKind,
    /// Into the repaired arguments. For a key that was removed, where it stood.
    pub(crate) pointer: Pointer,
}

impl Edit {
    pub(super) fn at_root(kind: EditKind) -> Self {
        Self { kind, pointer: Pointer::root() }
    }
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum EditKind {
    ToolName,
    Syntax,
    EmptyArguments,
    SplitCalls,
    DropRepeat,
    DecodeJson,
    Unwrap,
    RenameKey,
    NestKey,
    DropEmpty,
    DropDefault,
    DropEcho,
    ParseString,
    Stringify,
    WrapInList,
    EnumSpelling,
    AsciiForm,
}
