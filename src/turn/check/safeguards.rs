//! A call must not be an earlier, faulty call with a safeguard such as `dry_run` taken off.

use super::{Check, Checked, Finding, Setup};
use crate::chat::Call;
use crate::repair::{self, Fault};

/// Every faulty call of a choice so far.
#[derive(Debug, Default)]
pub(in crate::turn) struct Safeguards(Vec<Fault>);

impl Safeguards {
    pub(in crate::turn) fn note_faults(&mut self, calls: &[Checked]) {
        self.0.extend(calls.iter().filter_map(|call| call.fault.clone()));
    }

    /// Notes text that may hold a call which never reached us, so that its safeguards count all the same.
    pub(in crate::turn) fn note_lost(&mut self, written: Call) {
        self.0.push(Fault { written, ..Fault::default() });
    }
}

impl Check for Safeguards {
    fn check(&self, call: &Call, setup: &Setup) -> Option<Finding> {
        let violation = self.0.iter().find_map(|fault| repair::weakened(fault, call, &setup.offer.toolset))?;
        Some(Finding::against(call, Some(call.name.clone()), violation))
    }
}
