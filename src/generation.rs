//! One generation as `turn` and `backend` both see it: the [`Plan`] that goes to a server, and the [`Output`] that
//! comes back. Nothing here names a server.

mod offer;
mod output;
mod plan;
mod planner;
mod profile;
mod shown_prompt;

pub(crate) use offer::{Offer, Offered, Prepare};
pub(crate) use output::{GenerationError, Output, OutputPart, UncheckedCall};
pub(crate) use plan::{Plan, Sampling, StrictTools, TextPolicy, Thinking};
pub(crate) use planner::{Amendment, FollowUp, GeneratedReply, Planner, Preferences, WantedReply, WordsAllowed};
pub(crate) use profile::{CallEnforcement, ModelProfile, OwnGrammar, Profiles, ServerProfile};
pub(crate) use shown_prompt::ShownPrompt;
