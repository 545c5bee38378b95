//! The checks for coding agents: edits, writes, loops and stalls.

pub(super) mod claimed_action;
mod edit_tool;
pub(super) mod edits_and_writes;
pub(super) mod loops;
pub(super) mod stall;

use super::doubt::{Check, Doubt, MAX_CALLS, Review};
use crate::policy::CheckName;
