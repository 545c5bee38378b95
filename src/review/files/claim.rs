//! `--careful`: a reply must not say that a file has been changed, or will be, when no call does that.

use super::{Advisory, CheckName, Doubt, Review, edit_tool, small_change};
use crate::chat::Call;
use crate::review::Setup;
use crate::workspace::{asks_for_change, names, tells_of_change};

const NAME: CheckName = CheckName::Claim;
const RULE: &str = "the reply tells of a change that no call has made";
const NOTE: &str = "No call has changed a file yet. If a change is due, make the call now.";

pub(in crate::review) struct ClaimIsTrue;

impl Advisory for ClaimIsTrue {
    fn examine(&self, review: &mut Review) {
        let setup = review.setup;
        if !setup.policy.careful
            || !review.calls.is_empty()
            || !review.runs(NAME, None)
            || !tells_of_change(review.text)
        {
            return;
        }
        let (workspace, request) = (setup.workspace(), setup.task().request());
        let named = workspace.paths_read().find(|path| request.split_whitespace().any(|word| names(word, path)));
        if workspace.may_have_changed() || !asks_for_change(&request, named.is_some()) || !edit_tool::can_edit(setup) {
            return;
        }
        let path = named.or_else(|| workspace.paths_read().next());
        let doubt = Doubt::new(NAME, None, RULE, NOTE.to_owned());
        review.doubts.push(match path {
            Some(path) => small_change::insist(doubt, path, None, &workspace, setup),
            None => doubt,
        });
    }

    fn mend_answer(&self, _: &[&Call], review: &mut Review) {
        small_change::drop_full_stop(NAME, review);
    }

    fn accepts(&self, _: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        small_change::is_made_by(answer, setup)
    }
}
