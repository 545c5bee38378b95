//! What a retry made of the call that it replaces. A quantity never changes, a word changes only if the model confirms
//! it, and nothing is added that nobody asked for.

mod equivalence;
mod moved_values;
mod protection;
mod restore;

use equivalence::Equivalence;
pub(super) use equivalence::in_valid_form;
use moved_values::Leaf;
pub(super) use protection::Protection;
use protection::is_blank;

use super::argument::{CallValue, Signature};
use super::evidence::{Conversation, Evidence, SearchText, follows_from, says};
use super::explanation::quoted;
use super::stop::Conflict;
use super::{Action, Change, Question, ReviewPass, ValidCall, safeguards};
use crate::chat::ToolKind;
use crate::json::{Difference, Node, Pointer};
use crate::policy::OnConflict;
use crate::repair::Fault;
use crate::schema::Violation;
use crate::text::lexicon::tools;

/// How many values of one call are compared. Each may take a pass over the conversation.
const MAX_VALUES: usize = 64;
/// The keyword of a value that broke no rule, and that a check doubted.
pub(super) const DOUBTED: &str = "doubted";
const NOT_KEPT: &str = "no valid call has kept it";

struct Revision<'a, 'p> {
    pass: &'a mut ReviewPass<'p>,
    /// The draft's tool, or the retry's if the draft named none that is on offer.
    drafted: Signature<'a>,
    draft: &'a Node,
    violations: &'a [Violation],
    is_other_tool: bool,
    /// The draft as the model wrote it.
    text: SearchText,
    changes: Vec<Change>,
    conflicts: Vec<Conflict>,
    /// The places in the retry that need no further evidence.
    confirmed: Vec<Pointer>,
}

/// Compares `retries` with the faulty `versions` that they replace, and edits them where that has one reading.
/// They may be delivered if no conflict comes back.
pub(super) fn revise(
    versions: &[Fault],
    retries: &mut [ValidCall],
    pass: &mut ReviewPass,
) -> Result<Vec<Conflict>, Question> {
    let readable = versions.iter().position(|version| version.arguments.is_some()).unwrap_or(0);
    let mut changes = Vec::new();
    for (index, version) in versions.iter().enumerate() {
        let setup = pass.setup;
        let replacement = retries.first().and_then(|first| setup.signature(&first.call.name));
        let Some(drafted) = version.tool.as_deref().and_then(|tool| setup.signature(tool)).or(replacement) else {
            continue;
        };
        let salvaged = version.arguments.is_none().then(|| safeguards::salvage(&version.written.arguments));
        let Some(draft) = version.arguments.as_ref().or(salvaged.as_ref()) else { continue };
        let mut revision = Revision {
            pass,
            drafted,
            draft,
            violations: &version.violations,
            is_other_tool: retries.iter().any(|retry| version.tool.as_ref() != Some(&retry.call.name)),
            text: SearchText::of(&version.written.arguments),
            changes: Vec::new(),
            conflicts: Vec::new(),
            confirmed: Vec::new(),
        };
        match &mut *retries {
            retries if index != readable || salvaged.is_some() => {
                revision.keep_quantities(retries, versions[readable].arguments.as_ref())?;
            }
            [retry] if !revision.is_other_tool => revision.compare_in_place(retry)?,
            retries => revision.compare_anywhere(retries, version.tool.is_some())?,
        }
        if !revision.conflicts.is_empty() {
            return Ok(revision.conflicts);
        }
        for retry in retries.iter_mut() {
            retry.confirmed.extend(revision.confirmed.iter().cloned());
        }
        changes.append(&mut revision.changes);
    }
    if let Some(draft) = versions.get(readable).and_then(|version| version.arguments.as_ref()) {
        pass.changes
            .extend(retries.iter().flat_map(|retry| Change::differences(&retry.call.name, draft, &retry.arguments)));
    }
    pass.changes.append(&mut changes);
    Ok(Vec::new())
}

/// Whether `new` may take the place of `old` with no question asked.
pub(super) fn is_same_value(old: &CallValue, new: &CallValue, conversation: &Conversation) -> bool {
    Protection::of(old, conversation) == Protection::None
        || Equivalence::of(old, new, conversation) == Equivalence::Same
}

impl<'a> Revision<'a, '_> {
    /// Compares one retry with a draft to the same tool, key by key.
    fn compare_in_place(&mut self, retry: &mut ValidCall) -> Result<(), Question> {
        let mut restored = retry.arguments.clone();
        let settled = self.restore(&mut restored);
        retry.set_arguments(restored.clone());
        let (mut differences, mut lost, mut added) =
            (Difference::between(self.draft, &restored), Vec::new(), Vec::new());
        differences.sort_by_cached_key(|difference| !self.is_blamed(&difference.pointer));
        for Difference { pointer, old, new } in differences.into_iter().take(2 * MAX_VALUES) {
            let is_scalar = |node: &Node| !matches!(node, Node::Array(_) | Node::Object(_));
            if settled.contains(&pointer) {
                self.confirmed.push(pointer);
            } else if old.is_some_and(|old| is_scalar(old) && !is_blank(old)) && new.is_some_and(is_scalar) {
                let [old, new] = [self.draft, &restored].map(|call| CallValue::at(self.drafted, call, &pointer));
                old.zip(new).map_or(Ok(()), |(old, new)| self.replaced(&old, &new))?;
            } else {
                lost.extend(old.into_iter().flat_map(|old| Leaf::all_in(self.drafted, self.draft, old, &pointer)));
                added.extend(new.into_iter().flat_map(|new| Leaf::all_in(self.drafted, &restored, new, &pointer)));
            }
        }
        self.keep_lists(&[&restored]);
        let unasked = self.moved(&lost, &added, self.drafted.kind, &[&restored])?;
        self.drop_arguments(retry, self.drafted, unasked.iter());
        Ok(())
    }

    /// Looks for the draft's values anywhere in calls to another tool, or in several calls.
    fn compare_anywhere(&mut self, retries: &mut [ValidCall], knows_tool: bool) -> Result<(), Question> {
        let (setup, written) = (self.pass.setup, retries.to_vec());
        let tools: Vec<_> = written.iter().filter_map(|retry| setup.signature(&retry.call.name)).collect();
        let calls: Vec<&Node> = written.iter().map(|retry| &retry.arguments).collect();
        let lost = Leaf::all_in(self.drafted, self.draft, self.draft, &Pointer::root());
        let added = tools.iter().zip(&calls).flat_map(|(tool, call)| Leaf::all_in(*tool, call, call, &Pointer::root()));
        let kind = tools.iter().map(|tool| tool.kind).max().unwrap_or(ToolKind::Changes);
        let unasked = self.moved(&lost, &added.collect::<Vec<_>>(), kind, &calls)?;
        for ((retry, tool), call) in retries.iter_mut().zip(&tools).zip(&calls) {
            // The draft shows nothing of what another tool needs, so only a switch is sure to be unasked.
            self.drop_arguments(retry, *tool, unasked.iter().filter(|it| call.at(it) == Some(&Node::Bool(true))));
        }
        if self.is_other_tool {
            let other =
                tools.iter().find(|tool| knows_tool && tool.name != self.drafted.name && tool.kind != ToolKind::Reads);
            let question =
                other.map(|tool| format!("Does `{}` do what I asked, in place of `{}`?", tool.name, self.drafted.name));
            return question
                .zip(self.violations.first())
                .map_or(Ok(()), |(question, blamed)| self.stop_unless_confirmed(Some(question), blamed));
        }
        self.keep_lists(&calls);
        let Some(too_long) = self.violations.iter().find(|it| it.keyword == "maxItems") else { return Ok(()) };
        let question = format!(
            "Do {} calls to `{}`, each with a part of the list, do what I asked?",
            calls.len(),
            self.drafted.name
        );
        // Each call to a tool that sets a list would undo the one before it.
        self.stop_unless_confirmed(Some(question).filter(|_| !tools::REPLACES.occurs_in(self.drafted.name)), too_long)
    }

    /// Leaves out those of the `unasked` arguments that `retry` is valid without.
    fn drop_arguments<'u>(
        &mut self,
        retry: &mut ValidCall,
        tool: Signature,
        unasked: impl Iterator<Item = &'u Pointer>,
    ) {
        for pointer in unasked {
            let mut without = retry.arguments.clone();
            without.remove(pointer);
            if without != retry.arguments && tool.schema.check(&without.to_value()).is_empty() {
                let dropped = Change::new(Action::ArgumentDropped, Some(tool.name)).at(pointer.clone());
                self.changes.push(dropped.with_values(retry.arguments.at(pointer), None));
                retry.set_arguments(without);
            }
        }
    }

    /// Refuses a list that was too long, and of which the `retries` together have fewer items.
    fn keep_lists(&mut self, retries: &[&Node]) {
        for Violation { pointer, .. } in self.violations.iter().filter(|it| it.keyword == "maxItems") {
            let Some(list) = CallValue::at(self.drafted, self.draft, pointer) else { continue };
            let kept: usize = retries.iter().filter_map(|retry| retry.at(pointer)).map(|it| it.items().len()).sum();
            if kept < list.value.items().len()
                && Protection::of(&list, self.pass.setup.conversation()) == Protection::Strict
            {
                self.refuse(&list, retries.first().and_then(|retry| retry.at(pointer)));
            }
        }
    }

    /// With no `question`, nothing can excuse the retry.
    fn stop_unless_confirmed(&mut self, question: Option<String>, blamed: &Violation) -> Result<(), Question> {
        if self.conflicts.is_empty() && !self.is_forced() && !question.map_or(Ok(false), |it| self.confirms(it))? {
            self.conflicts.push(Conflict::new(self.drafted.name, blamed.clone(), self.draft.at(&blamed.pointer)));
        }
        Ok(())
    }

    /// Makes the retries keep the numbers of a version that could not be read, or that came after the `first` that
    /// could.
    fn keep_quantities(&mut self, retries: &[ValidCall], first: Option<&Node>) -> Result<(), Question> {
        let (draft, setup) = (self.draft, self.pass.setup);
        let is_new = |pointer: &Pointer| first.is_none_or(|first| first.at(pointer).is_none());
        let leaves = draft.leaves(&Pointer::root()).into_iter().take(MAX_VALUES);
        for (pointer, value) in leaves.filter(|(pointer, value)| matches!(value, Node::Number(_)) && is_new(pointer)) {
            let is_kept = retries.iter().any(|retry| retry.arguments.at(&pointer) == Some(value));
            let new =
                retries.iter().find_map(|it| CallValue::at(setup.signature(&it.call.name)?, &it.arguments, &pointer));
            if let Some((old, new)) = CallValue::at(self.drafted, draft, &pointer).zip(new).filter(|_| !is_kept) {
                self.replaced(&old, &new)?;
            }
        }
        Ok(())
    }

    /// Whether a doubted value has given way to a word that is no better: one with no trace, or another argument's.
    fn is_another_guess(&self, new: &CallValue) -> bool {
        let Some(text) = new.value.as_str().filter(|_| !new.is_authored()) else { return false };
        self.draft
            .leaves(&Pointer::root())
            .iter()
            .any(|(pointer, value)| *pointer != new.pointer && *value == new.value)
            || (!text.contains(char::is_numeric) && self.pass.setup.conversation().evidence(new) == Evidence::None)
    }

    /// Judges a value that has taken the place of another.
    fn replaced(&mut self, old: &CallValue, new: &CallValue) -> Result<(), Question> {
        let (conversation, keyword) =
            (self.pass.setup.conversation(), self.violation(&old.pointer).map(|it| it.keyword));
        if keyword == Some(DOUBTED) && self.is_another_guess(new) {
            self.refuse(old, Some(new.value));
            return Ok(());
        }
        // A doubted or garbled string has no evidence, and its replacement is examined in its turn.
        let protection = if matches!(keyword, Some(DOUBTED | Violation::SYNTAX)) && old.number().is_none() {
            Protection::None
        } else {
            Protection::of(old, conversation)
        };
        if protection == Protection::None {
            return Ok(());
        }
        let evidence = conversation.evidence(old);
        let is_cut = matches!(keyword, Some("maxLength" | "minLength")) && evidence == Evidence::Said;
        let (key, [before, after]) = (&new.key, [old.value, new.value].map(quoted));
        let question = match Equivalence::of(old, new, conversation) {
            // A grammar pads a text that is too short with punctuation, which would pass for another spelling.
            Equivalence::Same if !is_cut || keyword != Some("minLength") => None,
            Equivalence::Unclear if !is_cut && (old.is_choice() || evidence > Evidence::None) => {
                Some(format!("For `{key}`, is {after} the same thing as {before}, which I asked for?"))
            }
            likeness
                if protection == Protection::NeedsConfirmation || (likeness == Equivalence::Unclear && !is_cut) =>
            {
                Some(format!("`{key}` cannot be {before}. Is {after} in keeping with what I asked for?"))
            }
            _ if self.is_correction(old, new) => {
                Some(format!("Did my last message ask for {after} as `{key}`, and not for {before}?"))
            }
            _ => {
                self.refuse(old, Some(new.value));
                return Ok(());
            }
        };
        question.map_or(Ok(()), |question| self.keep_if_confirmed(question, old, new))?;
        self.confirmed.extend((evidence > Evidence::None).then(|| new.pointer.clone()));
        Ok(())
    }

    /// Whether the user's last message has the new value and not the old one, as "OK, then send 900" does.
    fn is_correction(&self, old: &CallValue, new: &CallValue) -> bool {
        let latest = &self.pass.setup.conversation().latest;
        let is_said = |it: &CallValue| match equivalence::readings(it).first() {
            Some(quantity) => says(latest, quantity.value, it),
            None => it.value.text().is_some_and(|text| latest.has(text)),
        };
        is_said(new) && !is_said(old) && !old.number().is_some_and(|number| follows_from(latest, number))
    }

    fn keep_if_confirmed(&mut self, question: String, old: &CallValue, new: &CallValue) -> Result<(), Question> {
        if !self.confirms(question)? {
            self.refuse(old, Some(new.value));
        }
        Ok(())
    }

    /// Under `--on-conflict force` the model is asked nothing, and every change is reported as forced.
    fn confirms(&mut self, question: String) -> Result<bool, Question> {
        Ok(!self.is_forced() && self.conflicts.is_empty() && self.pass.confirms(self.drafted.name, question)?)
    }

    fn is_forced(&self) -> bool {
        self.pass.setup.policy.on_conflict_of(self.drafted.name) == OnConflict::Force
    }

    fn refuse(&mut self, old: &CallValue, new: Option<&Node>) {
        let violation =
            self.violation(&old.pointer).filter(|it| !it.pointer.is_root() || old.pointer.is_root()).cloned();
        let violation = violation.unwrap_or_else(|| Violation::new(old.pointer.clone(), "schema", NOT_KEPT));
        let conflict = Conflict::new(self.drafted.name, violation.clone(), self.draft.at(&violation.pointer));
        if self.is_forced() && violation.keyword != DOUBTED {
            self.confirmed.push(old.pointer.clone());
            self.changes
                .push(conflict.change(Action::ValueForced, self.pass.setup).with_values(conflict.value.as_ref(), new));
        } else if self.conflicts.iter().all(|known| known.violation.pointer != violation.pointer) {
            self.conflicts.push(conflict);
        }
    }

    /// The rule that the draft broke at `pointer`, or at the list or the unknown key that holds it.
    fn violation(&self, pointer: &Pointer) -> Option<&'a Violation> {
        self.violations.iter().filter(|it| pointer.starts_with(&it.pointer)).max_by_key(|it| it.pointer.as_str().len())
    }

    fn is_blamed(&self, pointer: &Pointer) -> bool {
        self.violations.iter().any(|violation| {
            // A rule on a whole object, such as a union's, blames none of its members.
            let blames_members = matches!(violation.keyword, Violation::UNKNOWN_KEY | "type")
                || !matches!(self.draft.at(&violation.pointer), Some(Node::Object(_)));
            violation.pointer.starts_with(pointer) || (blames_members && pointer.starts_with(&violation.pointer))
        })
    }

    fn is_valid(&self, arguments: &Node) -> bool {
        self.drafted.schema.check(&arguments.to_value()).is_empty()
    }
}
