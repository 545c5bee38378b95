//! The checks for coding agents: edits, writes, loops and stalls.

pub(super) mod claim;
pub(super) mod edit;
mod edit_tool;
pub(super) mod loops;
pub(super) mod stall;

use super::doubt::{Check, Doubt, MAX_CALLS, Review};
use crate::policy::CheckName;
