//! A call must name a tool on offer and fit its schema, if need be after repair.

use super::{Check, Finding, Setup};
use crate::chat::Call;
use crate::repair::{self, Verdict};

pub(in crate::turn) struct FitsSchema;

impl Check for FitsSchema {
    fn check(&self, call: &Call, setup: &Setup) -> Option<Finding> {
        match repair::review(call, &setup.offer.toolset, setup.policy.repair) {
            Verdict::Valid => None,
            Verdict::Repaired { calls, edits } => Some(Finding::Repaired(calls, edits)),
            Verdict::Faulty(fault) => Some(Finding::Fault(fault)),
        }
    }
}
