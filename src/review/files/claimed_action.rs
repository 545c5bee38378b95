//! A reply must not announce an action, or claim one, and then end without the call.

use super::edit_tool::{can_edit, reminder, schema_for_request};
use super::{Check, CheckName, Doubt, Review};
use crate::chat::Call;
use crate::review::explanation::MAX_QUOTED_CHARS;
use crate::review::{Question, ReviewPass, Setup};
use crate::text::excerpt;
use crate::text::lexicon::QUESTION_MARKS;
use crate::workspace::{FileCall, tells_of_change};

const NAME: CheckName = CheckName::Claim;
const RULE: &str = "the reply may stand for an action that no call has made";

pub(in crate::review) struct ClaimIsTrue;

impl Check for ClaimIsTrue {
    fn examine(&self, review: &mut Review) {
        let (setup, text) = (review.setup, review.text);
        if !review.calls.is_empty() || text.is_empty() || !review.runs(NAME, None) {
            return;
        }
        let is_claim = !announces(text) && {
            let is_suspect =
                tells_of_change(text) || (setup.policy.careful && !text.contains(QUESTION_MARKS) && can_edit(setup));
            // Without files to look at, a claim may be about an earlier call, which must not be made twice.
            // With no edit tool, a block of code is the very thing that the reply says it has written.
            is_suspect
                && (can_edit(setup) || !(setup.request.history.uses_tools() || text.contains("```")))
                && !setup.task().request().contains(QUESTION_MARKS)
                && !setup.workspace().may_have_changed()
        };
        if !is_claim && !announces(text) {
            return;
        }
        let retry_schema = (is_claim && setup.policy.careful).then(|| schema_for_request(None, setup)).flatten();
        review.doubts.push(Doubt { retry_schema, ..Doubt::new(NAME, None, RULE, reminder(setup)) });
    }

    /// A question never ends in an edit.
    fn accepts(&self, _: &[&Call], answer: &[&Call], setup: &Setup) -> bool {
        let edits =
            |call: &&Call| matches!(setup.file_call(call), FileCall::Edit(_) | FileCall::Write(_) | FileCall::Patch(_));
        let edits_for_question = answer.iter().any(edits) && setup.task().request().contains(QUESTION_MARKS);
        !answer.is_empty() && !edits_for_question
    }

    /// A call that changes things needs two of three: the reply told of it, the request spells it out, the model
    /// confirms it.
    fn is_wanted(&self, text: &str, call: &Call, pass: &mut ReviewPass) -> Result<bool, Question> {
        let (setup, file_call) = (pass.setup, pass.setup.file_call(call));
        if !file_call.may_change_files() {
            return Ok(true);
        }
        let is_told = announces(text) || tells_of_change(text);
        let is_spelt_out = setup.workspace().is_spelt_out(&file_call, &setup.task().request());
        if is_told == is_spelt_out {
            return Ok(is_told);
        }
        let arguments = excerpt(&call.arguments, 2 * MAX_QUOTED_CHARS);
        pass.confirms(
            &call.name,
            format!("Does my last request ask for what `{}` would do with {arguments}?", call.name),
        )
    }
}

/// A reply that ends in a colon leads up to something, in any language.
fn announces(text: &str) -> bool {
    text.ends_with([':', '：'])
}
