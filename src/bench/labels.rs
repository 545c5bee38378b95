//! The labels file, in which the user says which reply was right in a case that has no expected call.
//!
//! A label holds the replies that the user chose from, so it also scores later runs, of any model.

use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::case::Expect;
use super::reply::ReplyAction;
use super::side_by_side::SideBySide;
use super::{CaseName, files};
use crate::json::FieldError;
use crate::schema::listing;

/// The answer that the model should have made no call.
pub(crate) const NO_CALL: &str = "no call";
/// The answer that none of the replies was right.
pub(crate) const NEITHER: &str = "neither";

#[derive(Default)]
pub(crate) struct Labels {
    path: PathBuf,
    labels: Vec<CaseLabel>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct CaseLabel {
    id: String,
    digest: String,
    /// The last messages, for a user who labels in the file.
    #[serde(default)]
    conversation: Vec<String>,
    /// By the name of the route.
    replies: IndexMap<String, ReplyAction>,
    /// One of those names, [`NO_CALL`] or [`NEITHER`]. `None` until the user has answered.
    right: Option<String>,
}

impl Labels {
    /// A file that does not exist has no labels.
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        let mut labels = Vec::new();
        let add = |fields| {
            labels.push(files::typed::<CaseLabel>(&fields, "label")?.checked()?);
            Ok(())
        };
        let read = files::read_saved(path).and_then(|text| files::for_each_object(&text, add));
        read.map_err(|cause| format!("--labels {}: {cause}", path.display()))?;
        Ok(Self { path: path.to_owned(), labels })
    }

    /// What the user expects of a case that has got `replies`. `None` if no label says.
    pub(super) fn expectation(&self, case: &CaseName, replies: &[ReplyAction]) -> Option<Expect> {
        self.labels
            .iter()
            .filter(|label| label.is_of(case))
            .find_map(|label| label.accepts(replies))
            .map(Expect::Chosen)
    }

    /// Saves `cases` with the answer `right`, or with none for the user to fill in. No earlier answer is replaced.
    pub(crate) fn save(&mut self, cases: &[SideBySide], right: Option<&str>) -> Result<(), String> {
        // The user may have edited the file since it was read.
        *self = Self::read(&self.path)?;
        for shown @ SideBySide { case, trials } in cases {
            let replies = trials.iter().map(|(route, trial)| ((*route).to_owned(), trial.reply.action())).collect();
            let CaseName { id, digest, .. } = case.name.clone();
            let label =
                CaseLabel { id, digest, conversation: shown.conversation(), replies, right: right.map(Into::into) };
            match self.labels.iter_mut().find(|old| old.is_of(&case.name) && old.right.is_none()) {
                Some(unanswered) => *unanswered = label,
                None => self.labels.push(label),
            }
        }
        self.write().map_err(|error| format!("--labels {}: {error}", self.path.display()))
    }

    /// Replaces the file whole. Only its owner may read it, since it quotes recordings.
    fn write(&self) -> io::Result<()> {
        let path = self.path.canonicalize().or_else(|_| std::path::absolute(&self.path))?;
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all((serde_json::to_string_pretty(&self.labels)? + "\n").as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }
}

impl CaseLabel {
    fn is_of(&self, case: &CaseName) -> bool {
        (self.id.as_str(), self.digest.as_str()) == case.key()
    }

    fn checked(self) -> Result<Self, FieldError> {
        let answers = || self.replies.keys().map(String::as_str).chain([NO_CALL, NEITHER]);
        if let Some(right) = self.right.as_deref().filter(|right| answers().all(|answer| answer != *right)) {
            let answers = listing(answers().map(|answer| format!("{answer:?}")));
            return Err(FieldError::new("right", format!("expected null or one of {answers}, not {right:?}")));
        }
        Ok(self)
    }

    /// The replies that count as right. `None` if the label cannot judge all of `replies`.
    fn accepts(&self, replies: &[ReplyAction]) -> Option<Vec<ReplyAction>> {
        let was_shown = |reply: &ReplyAction| self.replies.values().any(|shown| shown.is_like(reply));
        let declining = [ReplyAction::Words(String::new()), ReplyAction::Stopped(String::new())];
        match self.right.as_deref()? {
            NO_CALL => Some(declining.into()),
            // A reply that the user has not seen may be the right one.
            NEITHER => replies.iter().all(was_shown).then(Vec::new),
            route => {
                let chosen = self.replies.get(route)?;
                // Where no call is right, so is the other way to make none, unless the user saw it and passed it over.
                let others = declining.into_iter().filter(|other| chosen.declines() && !was_shown(other));
                Some([chosen.clone()].into_iter().chain(others).collect())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Which of `later` are right, after the user answered `right` to the replies `direct` and `tooljig`.
    fn judged([direct, tooljig]: [&Value; 2], right: &str, later: &[&Value]) -> Option<Vec<bool>> {
        let label = json!({"id": "a", "digest": "", "replies": {"direct": direct, "tooljig": tooljig}, "right": right});
        let later: Vec<ReplyAction> = serde_json::from_value(json!(later)).unwrap();
        let accepted = serde_json::from_value::<CaseLabel>(label).unwrap().accepts(&later)?;
        Some(later.iter().map(|reply| accepted.iter().any(|it| it.is_like(reply))).collect())
    }

    #[test]
    fn a_chosen_call_accepts_only_equal_values() {
        let pay = |to: &str, amount: Value| json!({"calls": [{"name": "pay", "arguments": {"to": to, "sum": amount}}]});
        let [meant, other, float] = [pay("a-b", json!(50)), pay("a_b", json!(50)), pay("a-b", json!(50.0))];
        let twice = json!({"calls": [meant["calls"][0], meant["calls"][0]]});
        let later = [&meant, &other, &float, &twice, &json!({"words": "Paid."})];
        assert_eq!(judged([&meant, &other], "direct", &later).unwrap(), [true, false, true, false, false]);
    }

    #[test]
    fn a_reply_with_no_call_is_right_unless_it_failed_or_was_passed_over() {
        let call = json!({"calls": [{"name": "pay", "arguments": {}}]});
        let [words, stopped, cut_off, error] = ["words", "stopped", "cut_off", "error"].map(|kind| json!({kind: "…"}));
        let later = [&words, &stopped, &cut_off, &error, &call];
        for right in [NO_CALL, "tooljig"] {
            assert_eq!(judged([&call, &stopped], right, &later).unwrap(), [true, true, false, false, false]);
        }
        assert_eq!(judged([&words, &stopped], "direct", &later).unwrap(), [true, false, false, false, false]);
    }

    #[test]
    fn neither_judges_only_the_replies_that_the_user_saw() {
        let [one, two, three] = [1, 2, 3].map(|sum| json!({"calls": [{"name": "pay", "arguments": {"sum": sum}}]}));
        assert_eq!(judged([&one, &two], NEITHER, &[&two, &one]).unwrap(), [false, false]);
        assert_eq!(judged([&one, &two], NEITHER, &[&one, &three]), None);
    }
}
