//! The values of the flags that set a turn's policy, which the file's tables take too.

use clap::ValueEnum;
use clap::builder::RangedI64ValueParser;

use crate::repair;
use crate::turn::{Constrain, OnConflict, OnFailure, ToolMode};

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum OnFailureFlag {
    /// An error, or in a stream an explanation as text
    #[default]
    Auto,
    /// An error with the code `tool_call_invalid`
    Error,
    /// An explanation as the reply's text
    Text,
    /// The model's own faulty call
    Pass,
}

impl From<OnFailureFlag> for OnFailure {
    fn from(flag: OnFailureFlag) -> Self {
        match flag {
            OnFailureFlag::Auto => Self::Auto,
            OnFailureFlag::Error => Self::Error,
            OnFailureFlag::Text => Self::Text,
            OnFailureFlag::Pass => Self::Pass,
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum OnConflictFlag {
    /// Make no call, and say why, as --on-failure has it
    #[default]
    Stop,
    /// Make the model write a value that fits, and report the change
    Force,
}

impl From<OnConflictFlag> for OnConflict {
    fn from(flag: OnConflictFlag) -> Self {
        match flag {
            OnConflictFlag::Stop => Self::Stop,
            OnConflictFlag::Force => Self::Force,
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum ToolModeFlag {
    /// The server, unless it has no tools for the model
    #[default]
    Auto,
    /// Always the server
    Native,
    /// Always tooljig, in the prompt
    Prompt,
}

impl From<ToolModeFlag> for ToolMode {
    fn from(flag: ToolModeFlag) -> Self {
        match flag {
            ToolModeFlag::Auto => Self::Auto,
            ToolModeFlag::Native => Self::Native,
            ToolModeFlag::Prompt => Self::Prompt,
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum ConstrainFlag {
    /// Only when the model is asked again
    Retry,
    /// In the draft too, from the moment that the model opens a call, where the server and the model allow it
    #[default]
    Always,
}

impl From<ConstrainFlag> for Constrain {
    fn from(flag: ConstrainFlag) -> Self {
        match flag {
            ConstrainFlag::Retry => Self::Retry,
            ConstrainFlag::Always => Self::Always,
        }
    }
}

pub(super) fn retries() -> RangedI64ValueParser<u32> {
    clap::value_parser!(u32).range(0..=16)
}

pub(super) fn repair_mode(no_repair: bool) -> repair::Mode {
    if no_repair { repair::Mode::CheckOnly } else { repair::Mode::Repair }
}
