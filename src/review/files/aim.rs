//! `--careful`: where a request spells one change out, the first edit must make that change.

use super::{Advisory, CheckName, Doubt, Review, small_change};
use crate::chat::Call;
use crate::review::Setup;
use crate::workspace::{FileCall, asks_for_change};

const NAME: CheckName = CheckName::Aim;
const RULE: &str = "the edit does not make the change that was asked for";

pub(in crate::review) struct EditIsAsAsked;

impl Advisory for EditIsAsAsked {
    fn examine(&self, review: &mut Review) {
        let setup = review.setup;
        let [call @ FileCall::Edit(edit)] = &review.file_calls[..] else { return };
        if !setup.policy.careful || !review.runs(NAME, Some(0)) {
            return;
        }
        let (workspace, calls) = (setup.workspace(), std::slice::from_ref(call));
        let is_plausible = small_change::holds_for_edits(calls, setup, |it, _, change| {
            change.is_none_or(|change| change.may_be_made_by(&it.old.text, &it.new.text))
        });
        let is_first = !workspace.may_have_changed() && asks_for_change(&setup.task().request(), true);
        if is_first && !(is_plausible && review.doubts.is_empty()) {
            let doubt = small_change::insist(
                Doubt::new(NAME, Some(0), RULE, String::new()),
                &edit.path.text,
                None,
                &workspace,
                setup,
            );
            if doubt.insists {
                // Its note says more than any other check's.
                review.doubts = vec![doubt];
            }
        }
    }

    fn mend_answer(&self, _: &[&Call], review: &mut Review) {
        small_change::drop_full_stop(NAME, review);
    }

    fn accepts(&self, _: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        small_change::is_made_by(answer, setup)
    }
}
