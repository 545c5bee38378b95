//! What the user can set about how a turn treats a model's faults.
//!
//! Each field of [`Policy`] defines its flag, its variable, and its key in the configuration file and in a model's
//! table. The doc comments here are the text of `--help`.

mod check_name;
mod rules;

use clap::builder::{BoolishValueParser, TypedValueParser};
use clap::{ArgAction, ValueEnum};

pub(crate) use check_name::CheckName;
use check_name::CheckNames;
pub(crate) use rules::{ModelRule, Rules, ToolRule};

use crate::chat::ReplyLimits;
use crate::repair;
use crate::schema::UnknownKeys;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Policy {
    /// How often the model is asked again for a faulty call
    #[arg(long, env = "TOOLJIG_MAX_RETRIES", value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u32).range(0..=16))]
    pub(crate) max_retries: u32,

    /// What the client gets when no attempt gave a valid call
    #[arg(long, env = "TOOLJIG_ON_FAILURE", value_enum, default_value_t)]
    pub(crate) on_failure: OnFailure,

    /// What to do when the user asks for a value that the tool does not allow
    #[arg(long, env = "TOOLJIG_ON_CONFLICT", value_enum, default_value_t)]
    pub(crate) on_conflict: OnConflict,

    /// Whether a key that the schema does not name is a fault
    #[arg(long, env = "TOOLJIG_UNKNOWN_KEYS", default_value = "reject", value_parser = UnknownKeys::parser())]
    pub(crate) unknown_keys: UnknownKeys,

    /// Retry on every fault, in place of repairing it
    #[arg(long = "no-repair", env = "TOOLJIG_NO_REPAIR", action = ArgAction::SetTrue, value_parser = no_repair())]
    pub(crate) repair: repair::Mode,

    /// When tooljig's grammar holds the shape of calls, in place of the server's
    #[arg(long, env = "TOOLJIG_CONSTRAIN", value_enum, default_value_t)]
    pub(crate) constrain: Constrain,

    /// Ask again after any reply that leaves a request without an edit, and hold that edit to the likeliest lines
    #[arg(long, env = "TOOLJIG_CAREFUL")]
    pub(crate) careful: bool,

    /// Advisory checks to switch off
    #[arg(long, env = "TOOLJIG_SKIP_CHECK", value_name = "NAME", value_delimiter = ',', value_parser = CheckNames::parser())]
    pub(crate) skip_check: Vec<CheckNames>,

    /// End a thought after this many tokens, and go on to the reply
    #[arg(long, env = "TOOLJIG_MAX_THINKING", value_name = "TOKENS", value_parser = clap::value_parser!(u32).range(0..=1 << 30))]
    pub(crate) max_thinking: Option<u32>,

    /// Stream a call's long strings as they are written. A call that then goes bad ends the reply with an error
    #[arg(long, env = "TOOLJIG_STREAM_ARGUMENTS")]
    pub(crate) stream_arguments: bool,

    /// Show fewer tools whole if they take more than this, as happens anyway above a quarter of the context
    #[arg(long, env = "TOOLJIG_MAX_TOOL_TOKENS", value_name = "TOKENS")]
    pub(crate) max_tool_tokens: Option<u64>,

    /// Who tells the model about its tools
    #[arg(long, env = "TOOLJIG_TOOL_MODE", value_enum, default_value_t)]
    pub(crate) tool_mode: ToolMode,

    #[arg(skip)]
    pub(crate) limits: ReplyLimits,

    #[arg(skip)]
    pub(crate) rules: Rules,
}

fn no_repair() -> impl TypedValueParser<Value = repair::Mode> {
    BoolishValueParser::new().map(|is_set| if is_set { repair::Mode::CheckOnly } else { repair::Mode::Repair })
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, ValueEnum)]
pub(crate) enum OnFailure {
    // Agents exit or loop on an error in a stream.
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

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, ValueEnum)]
pub(crate) enum OnConflict {
    /// Make no call, and say why, as --on-failure has it
    #[default]
    Stop,
    /// Make the model write a value that fits, and report the change
    Force,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, ValueEnum)]
pub(crate) enum Constrain {
    /// Only when the model is asked again
    Retry,
    /// In the draft too, from the moment that the model opens a call, where the server and the model allow it
    #[default]
    Always,
}

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, ValueEnum)]
pub(crate) enum ToolMode {
    /// The server, unless it has no tools for the model
    #[default]
    Auto,
    /// Always the server
    Native,
    /// Always tooljig, in the prompt
    Prompt,
}
