//! One generation as `turn` and `backend` both see it: the [`Plan`] that goes to a server, and the [`Output`] that
//! comes back. Nothing here names a server.

mod offer;
mod output;
mod plan;
mod planner;
mod profile;
mod shown;

pub(crate) use offer::{Offer, Offered, Prepare};
pub(crate) use output::{Failure, Output, Part, UncheckedCall};
pub(crate) use plan::{Plan, Sampling, StrictTools, TextPolicy, Thinking};
pub(crate) use planner::{Amendment, FollowUp, Planner, Preferences, Said, Wanted, WordsAllowed};
pub(crate) use profile::{Enforcement, ModelProfile, OwnGrammar, Profiles, ServerProfile};
pub(crate) use shown::Shown;
