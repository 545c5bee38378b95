//! The values that have left their places in a retry, and those that have come to new ones.

use std::collections::HashSet;

use super::equivalence::{Equivalence, readings};
use super::protection::{Protection, is_blank};
use super::{DOUBTED, MAX_VALUES, Revision};
use crate::chat::ToolKind;
use crate::json::{Node, Pointer};
use crate::review::argument::{CallValue, Signature};
use crate::review::evidence::{Evidence, SearchText, is_close, says};
use crate::review::explanation::{MAX_LISTED, MAX_QUOTED_CHARS, quoted};
use crate::review::stop::Conflict;
use crate::review::{Question, invented_value, safeguards};
use crate::schema::Violation;
use crate::text::excerpt;
use crate::text::lexicon::{is_remark, keys};

const NOT_GIVEN: &str = "is required, and the conversation does not give it";

/// A string, a number or a boolean of a call. Unlike a [`CallValue`], it costs no look at the schema.
pub(super) struct Leaf<'a> {
    signature: Signature<'a>,
    call: &'a Node,
    pointer: Pointer,
    value: &'a Node,
}

impl<'a> Leaf<'a> {
    /// Those in `part`, which stands `at` that place of `call`.
    pub(super) fn all_in(signature: Signature<'a>, call: &'a Node, part: &'a Node, at: &Pointer) -> Vec<Self> {
        let leaves = part.leaves(at).into_iter().filter(|(_, value)| !is_blank(value));
        leaves.map(|(pointer, value)| Self { signature, call, pointer, value }).collect()
    }

    /// A memo takes any text and acts on none of it, so a value that moves there is not kept.
    fn is_memo(&self) -> bool {
        self.pointer.last().is_some_and(|key| is_remark(&key.decoded()) || keys::NOTES.ends(&key.decoded()))
    }

    /// The first of `leaves` whose values `others` lack. One switch says nothing of another.
    fn lacking(leaves: &[Self], others: &[Self]) -> Vec<CallValue<'a>> {
        let places: HashSet<_> = others.iter().map(|it| (&it.pointer, it.value)).collect();
        let values: HashSet<_> =
            others.iter().filter(|it| it.value.text().is_some() && !it.is_memo()).map(|it| it.value).collect();
        let lacking =
            leaves.iter().filter(|it| !values.contains(it.value) && !places.contains(&(&it.pointer, it.value)));
        lacking.take(MAX_VALUES).filter_map(|it| CallValue::at(it.signature, it.call, &it.pointer)).collect()
    }
}

impl Revision<'_, '_> {
    /// `kind` is that of the `retries`. Returns the places of the optional arguments that nobody asked for.
    pub(super) fn moved(
        &mut self,
        lost: &[Leaf],
        added: &[Leaf],
        kind: ToolKind,
        retries: &[&Node],
    ) -> Result<Vec<Pointer>, Question> {
        let conversation = self.pass.setup.conversation();
        let texts: Vec<&str> = added.iter().filter_map(|it| it.value.as_str()).collect();
        let texts = SearchText::of(&texts.join(" "));
        // A value may live on inside a path or a command, or word by word in a list.
        let is_spread =
            |text: &str| text.split([' ', ',', '\'', '"']).all(|piece| piece.is_empty() || texts.has(piece));

        let (mut new_values, mut left_out) = (Leaf::lacking(added, lost), Vec::new());
        for old in Leaf::lacking(lost, added) {
            let is_alike =
                |new: &CallValue| !new.is_authored() && Equivalence::of(&old, new, conversation) == Equivalence::Same;
            let is_number = |new: &CallValue| new.number().is_some() && (new.is_required || kind != ToolKind::Reads);
            if let Some(index) = new_values.iter().position(is_alike) {
                self.confirmed.push(new_values.remove(index).pointer);
            } else if let Some(index) = new_values.iter().position(is_number).filter(|_| !readings(&old).is_empty()) {
                self.renumbered(&old, &new_values.remove(index))?;
            } else if !old.value.text().is_some_and(is_spread) {
                left_out.push(old);
            }
        }
        // What the retry has in place of a value that it left out is a part of the question about that value.
        let is_reworded = !left_out.is_empty();
        if new_values.iter().all(|new| conversation.evidence(new) > Evidence::None) {
            // A key and a value that the model made up for itself say nothing, but a switch may be a safeguard in any
            // language.
            let is_made_up = |old: &CallValue| {
                self.violation(&old.pointer).is_some_and(|it| it.keyword == Violation::UNKNOWN_KEY)
                    && conversation.evidence(old) == Evidence::None
            };
            left_out.retain(|old| !is_made_up(old) || *old.value == Node::Bool(true));
        }
        self.left_out(left_out, kind, retries)?;
        new_values.retain(|new| !is_reworded || matches!(new.value, Node::Bool(_)));
        self.added(&new_values)
    }

    /// Judges a number that has come to one key while another has left another.
    fn renumbered(&mut self, old: &CallValue, new: &CallValue) -> Result<(), Question> {
        let latest = &self.pass.setup.conversation().latest;
        // Another tool may take a number with the other sign: a sum in place of a difference.
        let is_turned =
            self.is_other_tool && old.number().zip(new.number()).is_some_and(|(old, new)| is_close(old, -new));
        if is_turned {
            let question =
                format!("Is {} the right `{}` for `{}`, to do what I asked?", new.value, new.key, new.signature.name);
            return self.keep_if_confirmed(question, old, new);
        }
        if old.key == new.key || !new.number().is_some_and(|number| says(latest, number, new)) {
            return self.replaced(&CallValue { is_required: new.is_required, ..old.clone() }, new);
        }
        // The draft may have had the wrong one of two numbers, such as an issue's for its comment's.
        self.keep_if_confirmed(was_given(new), old, new)
    }

    /// Judges the values of which the retries have nothing.
    fn left_out(&mut self, values: Vec<CallValue>, kind: ToolKind, retries: &[&Node]) -> Result<(), Question> {
        // The model may first look up what its tool needs, such as the address for a name.
        if kind == ToolKind::Reads && self.drafted.kind != ToolKind::Reads {
            return Ok(());
        }
        let (conversation, mut missed) = (self.pass.setup.conversation(), Vec::new());
        for old in values {
            let (keyword, protection) =
                (self.violation(&old.pointer).map(|it| it.keyword), Protection::of(&old, conversation));
            let is_refused = !matches!(keyword, None | Some(Violation::UNKNOWN_KEY | Violation::NAME | DOUBTED));
            let is_refused_number = is_refused && old.number().is_some();
            let is_safeguard = safeguards::is_safeguard(&old.key, old.value);
            if protection == Protection::Strict
                && (is_refused_number || (is_safeguard && !retries.iter().any(|it| safeguards::has_safeguard(it))))
            {
                self.refuse(&old, None);
                continue;
            }
            // A lookup with no filter gives more, and hides nothing.
            let is_spare = (kind == ToolKind::Reads && !is_refused) || keyword == Some(DOUBTED);
            missed.extend((protection > Protection::None && !is_spare && !is_safeguard).then_some(old));
        }
        let named = missed.iter().take(MAX_LISTED).map(|it| format!("{} as `{}`", quoted(it.value), it.key));
        let calls = retries.iter().take(MAX_LISTED).map(|retry| excerpt(&retry.to_string(), 2 * MAX_QUOTED_CHARS));
        let [named, calls] = [named.collect::<Vec<_>>(), calls.collect()].map(|list| list.join(" and "));
        let question = format!("The call cannot have {named}. With {calls}, does it still do what I asked?");
        if !missed.is_empty() && !self.confirms(question)? {
            for old in &missed {
                self.refuse(old, None);
            }
        }
        Ok(())
    }

    /// Judges the values that the draft had nothing of. Returns the places of the optional ones that nobody asked for.
    fn added(&mut self, values: &[CallValue]) -> Result<Vec<Pointer>, Question> {
        let (conversation, mut unasked) = (self.pass.setup.conversation(), Vec::new());
        for new in values {
            let was_drafted = new.value.text().is_some_and(|text| self.text.has(text));
            if was_drafted
                || new.is_authored()
                || new.signature.name.is_empty()
                || safeguards::is_safeguard(&new.key, new.value)
            {
                continue;
            }
            let evidence = conversation.evidence(new);
            let mut places = std::iter::successors(Some(new.pointer.clone()), |place| Some(place.parent()?.to_buf()));
            let member = places.find(|place| place.last().is_some_and(|key| key.decoded() == new.key));
            let lengthens_list =
                member.as_ref().and_then(|it| self.draft.at(it)).is_some_and(|it| !it.items().is_empty());
            // A lookup that guesses a choice does no harm.
            let is_harmless = if new.is_choice() {
                new.signature.kind == ToolKind::Reads
            } else {
                !lengthens_list && invented_value::may_be_known(new, conversation)
            };
            if !new.is_required && !lengthens_list {
                unasked.extend(member.filter(|_| evidence < Evidence::Stated));
            } else if evidence > Evidence::None || new.value.text().is_none() || is_harmless || self.is_forced() {
                // It has evidence enough.
            } else if self.confirms(was_given(new))? {
                self.confirmed.push(new.pointer.clone());
            } else {
                let missing = Violation::new(new.pointer.clone(), Violation::MISSING_KEY, NOT_GIVEN);
                self.conflicts.push(Conflict::new(new.signature.name, missing, None));
            }
        }
        Ok(unasked)
    }
}

fn was_given(argument: &CallValue) -> String {
    format!("Did I give you {} as the `{}`?", quoted(argument.value), argument.key)
}
