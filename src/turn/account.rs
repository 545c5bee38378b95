//! The account of a turn: what each generation wrote, and which of the report's changes it led to.
//!
//! It is a part of the [`Report`] that no client gets. The page, `-v`, recordings and `replay` all tell it.

mod calls;
mod culprit;
mod markup;

pub(crate) use calls::{Calls, Excerpt};
pub(crate) use culprit::Culprit;
pub(super) use markup::Markup;

use super::Report;
use super::collector::Generated;
use crate::chat::Call;
use crate::generation::{Plan, TextPolicy};
use crate::review::{Change, LostReply};
use crate::text::excerpt;

/// A reply of many choices can have a step for each in every generation.
const MAX_STEPS: usize = 64;
const MAX_ERROR_CHARS: usize = 2000;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Purpose {
    Draft,
    /// A draft that ran only so that the model could think.
    Thought,
    Retry,
    /// The model was asked whether a value stands.
    Question,
}

/// The model's own text, where the server handed a call over as part of something else.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) is_reasoning: bool,
    pub(crate) text: String,
}

/// What one generation gave for one choice.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) purpose: Purpose,
    pub(crate) choice: usize,
    /// What a retry was told. It can quote the conversation.
    pub(crate) feedback: Option<String>,
    /// As the model wrote them. Structured output, or the answer to a question, is a call with no name.
    pub(crate) calls: Calls,
    pub(crate) source: Option<Source>,
    pub(crate) has_text: bool,
    pub(crate) is_cut_off: bool,
    /// Why the server gave nothing that could be read.
    pub(crate) error: Option<String>,
    /// How many changes the report had before this step.
    first_change: usize,
}

impl Step {
    fn new(plan: &Plan, choice: usize) -> Self {
        Self {
            purpose: match (plan.is_draft, plan.is_question) {
                (true, _) => Purpose::Draft,
                (_, true) => Purpose::Question,
                _ => Purpose::Retry,
            },
            choice,
            feedback: plan.feedback(),
            calls: Calls::default(),
            source: None,
            has_text: false,
            is_cut_off: false,
            error: None,
            first_change: 0,
        }
    }

    pub(super) fn of(
        plan: &Plan,
        choice: usize,
        Generated { candidate: generated, source, .. }: &mut Generated,
    ) -> Self {
        let mut calls = Calls::default();
        generated.calls.iter().for_each(|written| calls.add(&written.call));
        if (plan.offer.output.is_some() || plan.is_question)
            && calls.count == 0
            && !generated.held_text.trim().is_empty()
        {
            calls.add(&Call::new("", &generated.held_text));
        }
        let error = generated.lost.as_ref().map(|lost| match lost {
            LostReply::Discarded => "it discarded the model's reply".to_owned(),
            LostReply::Unparsed(message) => excerpt(message, MAX_ERROR_CHARS),
        });
        let (source, has_text, is_cut_off) = (source.take(), generated.has_text, generated.finish.is_cut_off());
        let step = Self::new(plan, choice);
        let is_thought = plan.text == TextPolicy::StopAtFirst && calls.count == 0;
        let purpose = if is_thought { Purpose::Thought } else { step.purpose };
        Self { purpose, calls, source, has_text, is_cut_off, error, ..step }
    }

    /// A generation that the server did not carry out.
    pub(super) fn refused(plan: &Plan, choice: usize, message: &str) -> Self {
        Self { error: Some(excerpt(message, MAX_ERROR_CHARS)), ..Self::new(plan, choice) }
    }
}

impl Report {
    /// The changes that are added from now on belong to `step`.
    pub(super) fn add_step(&mut self, step: Step) {
        if self.steps.len() < MAX_STEPS {
            self.steps.push(Step { first_change: self.edits.len(), ..step });
        }
    }

    /// The changes that were made to the request, before anything was generated.
    pub(crate) fn request_changes(&self) -> &[Change] {
        self.changes_between(0, self.steps.first())
    }

    /// Each step, with the changes that it led to.
    pub(crate) fn account(&self) -> impl Iterator<Item = (&Step, &[Change])> {
        let steps = self.steps.iter().enumerate();
        steps.map(|(index, step)| (step, self.changes_between(step.first_change, self.steps.get(index + 1))))
    }

    fn changes_between(&self, first: usize, next: Option<&Step>) -> &[Change] {
        self.edits.get(first..next.map_or(self.edits.len(), |step| step.first_change)).unwrap_or_default()
    }

    /// About how much memory it takes.
    pub(crate) fn size(&self) -> usize {
        /// For a change, whose texts are short, and for what a step or a call has beside its texts.
        const ITEM: usize = 512;
        let texts = |step: &Step| {
            let source = step.source.as_ref().map(|source| &source.text);
            [source, step.error.as_ref(), step.feedback.as_ref()].into_iter().flatten().map(String::len).sum::<usize>()
        };
        let calls = self.steps.iter().flat_map(|step| &step.calls.first).chain(&self.delivered.first);
        let rules = self.edits.iter().flat_map(|change| [&change.rule, &change.tool]).flatten().map(String::len);
        let items = self.edits.len() + self.steps.len();
        calls.chain(&self.answer).map(Excerpt::size).chain(self.steps.iter().map(texts)).chain(rules).sum::<usize>()
            + items * ITEM
    }

    /// A copy without the feedback, which can quote the prompt.
    pub(crate) fn without_feedback(&self) -> Self {
        let mut report = self.clone();
        report.steps.iter_mut().for_each(|step| step.feedback = None);
        report
    }
}
