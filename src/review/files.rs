//! The checks for coding agents: edits, writes, loops and stalls.

pub(super) mod aim;
pub(super) mod claim;
pub(super) mod edit;
mod edit_tool;
pub(super) mod loops;
mod small_change;
pub(super) mod stall;
pub(super) mod write;

use super::doubt::{Advisory, Doubt, MAX_CALLS, Review};
use crate::policy::CheckName;
