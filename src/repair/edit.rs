//! The record of one change. `docs/repair.md` has an example of each kind.

use serde::{Serialize, Serializer};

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

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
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
    DropEcho,
    ParseString,
    Stringify,
    WrapInList,
    EnumSpelling,
}

impl EditKind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::ToolName => "tool_name",
            Self::Syntax => "syntax",
            Self::EmptyArguments => "empty_arguments",
            Self::SplitCalls => "split_calls",
            Self::DropRepeat => "drop_repeat",
            Self::DecodeJson => "decode_json",
            Self::Unwrap => "unwrap",
            Self::RenameKey => "rename_key",
            Self::NestKey => "nest_key",
            Self::DropEmpty => "drop_empty",
            Self::DropEcho => "drop_echo",
            Self::ParseString => "parse_string",
            Self::Stringify => "stringify",
            Self::WrapInList => "wrap_in_list",
            Self::EnumSpelling => "enum_spelling",
        }
    }
}

impl Serialize for EditKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
