//! Examines an edit or a write against what is known of its file, and gives the repairs and the problems.

use super::Workspace;
use super::call::{CallText, FileCall, Placing, Replacement};
use super::known_file::KnownFile;
use super::new_text::{self, NewTextFlaw, TextChange};
use super::old_text::{Matched, OldTextFit, Spot};
use crate::json::Pointer;
use crate::text::excerpt;

const MAX_OBJECTIONS: usize = 8;
const MAX_QUOTED_SPOTS: usize = 3;
const MAX_QUOTED_LINES: usize = 16;
const MAX_LINE_CHARS: usize = 200;
/// A long text is quoted from so many lines before its first difference.
const LEADING_LINES: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct FileFindings {
    /// The arguments that must be written otherwise for their old texts to match.
    pub(crate) repaired: Vec<CallText>,
    /// How the first of those differed from the file, in words.
    pub(crate) differs_in: &'static str,
    pub(crate) objections: Vec<Objection>,
}

/// A problem, and the argument that has it.
#[derive(Debug)]
pub(crate) struct Objection {
    pub(crate) problem: Problem,
    pub(crate) pointer: Pointer,
    /// Empty for a command.
    pub(crate) path: String,
    /// The file's own lines, at each place that the old text may be meant for.
    pub(crate) quotes: Vec<String>,
}

/// One replacement, or a write as the replacement of all that is known of its file.
pub(super) struct ExaminedEdit {
    pub(super) replacement: Replacement,
    pub(super) is_write: bool,
    pub(super) fit: OldTextFit,
    pub(super) flaw: Option<NewTextFlaw>,
}

impl Workspace<'_> {
    /// The repairs that `call` needs, and its problems. Without `may_repair`, what could be repaired is a problem too.
    pub(crate) fn examine(&self, call: &FileCall, may_repair: bool) -> FileFindings {
        let mut findings = FileFindings::default();
        let mut patch = if let FileCall::Patch(patch) = call { Some(patch.clone()) } else { None };
        for path in call.paths() {
            let file = self.file(path);
            let edits = self.examine_edits(call, path, &file);
            let objections = edits.iter().filter_map(|edit| edit.objection(path, &file, may_repair));
            findings.objections.extend(objections.take(MAX_OBJECTIONS.saturating_sub(findings.objections.len())));
            let repairs: Vec<_> = edits.iter().map(|it| it.repair(&file).filter(|_| may_repair)).collect();
            if let Some((_, differs_in)) = repairs.iter().flatten().next() {
                findings.differs_in = differs_in;
            }
            let texts = repairs.into_iter().map(|repair| Some(repair?.0));
            if let Some(patch) = &mut patch {
                patch.rewrite(path, texts);
                continue;
            }
            for (ExaminedEdit { replacement: Replacement { old, new, .. }, .. }, texts) in edits.iter().zip(texts) {
                let arguments = [old, new].into_iter().zip(texts.into_iter().flatten());
                findings
                    .repaired
                    .extend(arguments.map(|(it, text)| CallText { pointer: it.pointer.clone(), text: text.into() }));
            }
        }
        findings.repaired.extend(patch.filter(|_| !findings.differs_in.is_empty()).map(|patch| patch.argument()));
        findings
    }

    pub(super) fn examine_edits(&self, call: &FileCall, path: &str, file: &KnownFile) -> Vec<ExaminedEdit> {
        if let Some(new) = call.content_of(path) {
            let old = CallText { pointer: new.pointer.clone(), text: file.known_text() };
            let flaw =
                TextChange { path, file, old: &old.text, new: &new.text, is_write: true, before: "", after: "" }.flaw();
            let replacement = Replacement { old, new, placing: Placing::Once };
            return vec![ExaminedEdit { replacement, is_write: true, fit: OldTextFit::unknown(), flaw }];
        }
        let replacements = call.replacements_in(path).unwrap_or_default();
        let fits = file.fits(&replacements, |needles| self.shown(path, needles));
        // pi takes a list in which only some replacements change nothing. An empty old text may create a file.
        let changes_nothing = replacements.iter().all(|it| it.changes_nothing() && !it.old.text.trim().is_empty());
        let olds = || replacements.iter().map(|it| &it.old.text);
        let has_failed = file.failed.iter().any(|failed| failed.iter().eq(olds()));
        let edit = |(replacement, mut fit): (&Replacement, OldTextFit)| {
            let has_failed =
                has_failed || file.failed.iter().any(|it| it[..] == *std::slice::from_ref(&replacement.old.text));
            if changes_nothing {
                fit.matched = Matched::Not(Problem::ChangesNothing);
            } else if fit.matched == Matched::Unknown && has_failed && replacement.placing != Placing::All {
                fit.matched = Matched::Not(Problem::FailedBefore);
            }
            let flaw = flaw_in(replacement, &fit, path, file);
            ExaminedEdit { replacement: replacement.clone(), is_write: false, fit, flaw }
        };
        replacements.iter().zip(fits).map(edit).collect()
    }
}

/// The problem with a shell command, if any. Finding it needs no look at the conversation.
pub(crate) fn objection_to_command(command: &CallText) -> Option<Objection> {
    new_text::is_escaped_for_html(&command.text).then(|| Objection {
        problem: Problem::Entities,
        pointer: command.pointer.clone(),
        path: String::new(),
        quotes: Vec::new(),
    })
}

fn flaw_in(replacement: &Replacement, fit: &OldTextFit, path: &str, file: &KnownFile) -> Option<NewTextFlaw> {
    let (old, new) = (replacement.old.text.as_str(), replacement.new.text.as_str());
    let (old, new, spot) = match &fit.matched {
        Matched::Loosely { new, .. } => (file.text_at(&fit.spots[0]), new.as_str(), fit.spots.first()),
        Matched::Exactly => (old, new, fit.spots.first()),
        Matched::Unknown => (old, new, None),
        Matched::Not(_) => return None,
    };
    let (before, after) = spot.map_or(("", ""), |Spot { piece, range }| {
        let text = &file.pieces[*piece].text;
        (&text[..range.start], &text[range.end..])
    });
    TextChange { path, file, old, new, is_write: false, before, after }.flaw()
}

impl ExaminedEdit {
    /// The old and the new text as they must be, and in what the old one differed.
    fn repair<'a>(&'a self, file: &'a KnownFile) -> Option<([&'a str; 2], &'static str)> {
        match &self.fit.matched {
            Matched::Loosely { new, differs_in } => {
                Some(([file.text_at(&self.fit.spots[0]), new.as_str()], *differs_in))
            }
            _ => None,
        }
        .filter(|_| self.flaw.is_none())
    }

    fn objection(&self, path: &str, file: &KnownFile, may_repair: bool) -> Option<Objection> {
        let Replacement { old, new, .. } = &self.replacement;
        let (problem, argument) = match (&self.flaw, &self.fit.matched) {
            (Some(flaw), _) => (flaw.problem, new),
            (None, Matched::Not(problem)) => (*problem, old),
            (None, Matched::Loosely { .. }) if !may_repair => (Problem::OtherForm, old),
            _ => return None,
        };
        let is_repeated = problem == Problem::Several;
        let spots =
            self.fit.spots.iter().take(if is_repeated { MAX_QUOTED_SPOTS } else { usize::from(self.flaw.is_none()) });
        let quote = |spot| quote(file, spot, self.fit.difference, usize::from(is_repeated));
        Some(Objection {
            problem,
            pointer: argument.pointer.clone(),
            path: path.to_owned(),
            quotes: spots.map(quote).collect(),
        })
    }
}

/// The lines of `spot`, and a `margin` of others. A model copies all that it is shown, so it gets no more than it needs.
fn quote(file: &KnownFile, Spot { piece, range }: &Spot, difference: Option<usize>, margin: usize) -> String {
    let text = &file.pieces[*piece].text;
    let line_at = |at: usize| text[..at].matches('\n').count();
    let inner = text[range.clone()].trim_start_matches(['\r', '\n']);
    let first = line_at(range.end - inner.len());
    let (first, end) = (first.saturating_sub(margin), first + inner.trim_end().lines().count() + margin);
    let leading = difference.map_or(first, |at| line_at(at).saturating_sub(LEADING_LINES));
    let first = first.max(leading.min(end.saturating_sub(MAX_QUOTED_LINES)));
    let lines = text.lines().take(end).skip(first).take(MAX_QUOTED_LINES).map(|line| excerpt(line, MAX_LINE_CHARS));
    lines.collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
}

/// What may be wrong with an edit, a write or a command. Each displays as a clause for the record,
/// which quotes nothing of the conversation.
#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::Display)]
pub(crate) enum Problem {
    #[strum(to_string = "the old text is not in the file")]
    Nowhere,
    #[strum(to_string = "an earlier edit has already changed the old text")]
    Stale,
    #[strum(to_string = "the old text is in the file more than once")]
    Several,
    #[strum(to_string = "the old text is not written as the file has it")]
    OtherForm,
    #[strum(to_string = "the same old text has already failed")]
    FailedBefore,
    #[strum(to_string = "the new text is the same as the old")]
    ChangesNothing,
    #[strum(to_string = "the file has this change already")]
    AlreadyMade,
    #[strum(to_string = "the new text repeats lines that stand next to the old text")]
    Doubled,
    #[strum(to_string = "a placeholder stands for code that the file has")]
    Placeholder,
    #[strum(to_string = "the content is empty, and the file has text")]
    Emptied,
    #[strum(to_string = "the content has a masked value in place of the real one")]
    Masked,
    #[strum(to_string = "the new text has the mark of a text that was cut short")]
    CutShort,
    #[strum(to_string = "the new text has the line numbers of a read")]
    LineNumbers,
    #[strum(to_string = "the new text has backslash escapes in place of line breaks or characters")]
    Escapes,
    #[strum(to_string = "HTML entities stand in place of signs")]
    Entities,
    #[strum(to_string = "the new text has curly quotes in place of straight ones")]
    CurlyQuotes,
    #[strum(to_string = "the new lines end in LF, and the file's in CRLF")]
    LineEndings,
    #[strum(to_string = "the new lines are indented with spaces, and the file's with tabs")]
    Spaces,
}
