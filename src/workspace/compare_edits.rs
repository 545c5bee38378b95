//! Compares two edits of one place by the lines and tokens that each removes and adds, whatever context each has.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use super::check_edit::ExaminedEdit;
use super::diff::{self, ALIKE, has_words, nonblank_tokens, surplus, trimmed_lines};
use super::line_numbers::Numbering;
use super::loose_text::LooseText;
use super::{escapes, new_text};

/// Caps `is_conservative`, which compares each removed line with each added one.
const MAX_CHANGED_LINES: usize = 64;
/// For each token that the draft meant to remove and the file lacks, the retry may remove so many others.
const TOKENS_PER_MISQUOTE: usize = 3;
const LEVEL: Option<Ordering> = Some(Ordering::Equal);

/// All the old texts and all the new texts for one file.
pub(super) struct NetChange {
    pub(super) old: String,
    pub(super) new: String,
}

impl NetChange {
    pub(super) fn of(edits: &[ExaminedEdit]) -> Self {
        let meant = |it: &'_ ExaminedEdit| {
            it.flaw.as_ref().and_then(|flaw| flaw.meant.clone()).unwrap_or_else(|| it.replacement.new.text.clone())
        };
        let old: Vec<&str> = edits.iter().map(|it| it.replacement.old.text.as_str()).collect();
        Self { old: old.join("\n"), new: edits.iter().map(meant).collect::<Vec<_>>().join("\n") }
    }

    /// This change as it reads without the escapes, entities or line numbers that its old text may have by mistake.
    fn other_readings(&self) -> Vec<Self> {
        let read = |decode: &dyn Fn(&str) -> String| Self { old: decode(&self.old), new: decode(&self.new) };
        let numbering = self.old.lines().find_map(|line| Numbering::all_of(line).next());
        let decoded = escapes::DECODERS.iter().map(|decode| read(decode));
        decoded
            .chain(numbering.map(|it| read(&|text| it.strip(text))))
            .filter(|it| it.old != self.old && !it.old.trim().is_empty())
            .collect()
    }

    fn removed_lines(&self) -> Vec<&str> {
        surplus(trimmed_lines(&self.old), trimmed_lines(&self.new))
    }

    fn added_lines(&self) -> Vec<&str> {
        surplus(trimmed_lines(&self.new), trimmed_lines(&self.old))
    }

    fn lost_tokens(&self) -> Vec<&str> {
        surplus(nonblank_tokens(&self.old), nonblank_tokens(&self.new))
    }

    pub(super) fn gained_tokens(&self) -> Vec<&str> {
        surplus(nonblank_tokens(&self.new), nonblank_tokens(&self.old))
    }

    /// How many lines that stay change their white space, and how many changed ones lose the blanks at their ends.
    fn respaced_lines(&self) -> usize {
        let [old, new] = [&self.old, &self.new].map(|text| text.lines().filter(|it| it.ends_with([' ', '\t'])).count());
        let (removed, added) = (self.removed_lines().len(), self.added_lines().len());
        surplus(spaced_lines(&self.old), spaced_lines(&self.new)).len().saturating_sub(removed)
            + old.saturating_sub(new + removed.saturating_sub(added))
    }

    /// Whether this change adds or removes as many blank lines as `draft`, and joins no line to a neighbour.
    fn has_breaks_of(&self, draft: &Self) -> bool {
        let blanks = |text: &str| text.split('\n').filter(|line| line.trim().is_empty()).count();
        let loses_blank =
            |it: &Self| it.old.ends_with([' ', '\t', '\r']) && it.old.chars().last() != it.new.chars().last();
        let padded = |text: &str| text.lines().filter(|line| !line.is_empty() && line.trim().is_empty()).count();
        let keeps_end = |it: &Self| it.old[it.old.trim_end().len()..] == it.new[it.new.trim_end().len()..];
        blanks(&self.new) + blanks(&draft.old) == blanks(&self.old) + blanks(&draft.new)
            && (keeps_end(self) || !keeps_end(draft))
            && (!loses_blank(self) || loses_blank(draft))
            && self.old.ends_with('\r') == self.new.ends_with('\r')
            && padded(&self.old).saturating_sub(padded(&self.new))
                <= blanks(&self.old).saturating_sub(blanks(&self.new))
    }

    /// Whether this change only adds lines, and changes others into like ones at the same depth.
    pub(super) fn is_conservative(&self) -> bool {
        let (removed, added) = (self.removed_lines(), self.added_lines());
        let lives_on =
            |line: &&str| added.iter().take(MAX_CHANGED_LINES).any(|new| diff::likeness_to(line)(new) >= ALIKE);
        removed.len() <= added.len().min(MAX_CHANGED_LINES)
            && removed.iter().all(lives_on)
            && self.respaced_lines() == 0
            && self.old.ends_with('\n') == self.new.ends_with('\n')
            && self.first_step() == LEVEL
    }

    /// Whether this change brings back most of what a placeholder in `draft` stood for. Dropping only the
    /// placeholder would hide the loss.
    pub(super) fn restores(&self, draft: &Self) -> bool {
        let [lost, drafted] =
            [self, draft].map(|it| it.removed_lines().into_iter().filter(|line| has_words(line)).collect::<Vec<_>>());
        let code: Vec<&str> =
            draft.added_lines().into_iter().filter(|line| !new_text::may_be_placeholder(line)).collect();
        let forgotten = surplus(code.iter().copied(), trimmed_lines(&self.new));
        surplus(lost.iter().copied(), drafted.iter().copied()).is_empty()
            && 2 * lost.len() <= drafted.len()
            && 2 * forgotten.len() <= code.len()
    }

    /// Whether this change does what `draft` does, as written or as meant, without the error of the draft's
    /// old text.
    pub(super) fn makes(&self, draft: &Self, is_anchored: bool) -> bool {
        let (readings, keeps_new) = (draft.other_readings(), self.new.contains(draft.new.trim()));
        let keeps_escapes = |reading: &Self| {
            self.old.contains(reading.old.trim())
                && ((keeps_new && reading.new != draft.new) || !self.has_breaks_of(reading))
        };
        let is_quoted_in = |form: fn(&str) -> String| form(&self.old).contains(form(&draft.old).trim());
        let keeps_look_alikes = || {
            keeps_new
                && !draft.new.trim().is_empty()
                && is_quoted_in(|it| LooseText::of(it).text)
                && !is_quoted_in(|it| trimmed_lines(it).collect())
        };
        !readings.iter().any(keeps_escapes)
            && !keeps_look_alikes()
            && readings.iter().chain([draft]).any(|reading| self.is_same_as(reading, is_anchored))
    }

    /// Whether this change keeps lines that `draft` removes: all of them, or any one of the file's lines (`there`).
    pub(super) fn spares(&self, draft: &Self, there: &HashSet<&str>) -> bool {
        let (removed, drafted) = (self.removed_lines(), draft.removed_lines());
        removed.len() < drafted.len()
            && (removed.is_empty() || surplus(drafted, removed).iter().any(|line| there.contains(line)))
    }

    /// Whether both changes remove and add the same text. Unless the draft `is_anchored` in the file, only the tokens
    /// that it removes show where it belongs.
    fn is_same_as(&self, draft: &Self, is_anchored: bool) -> bool {
        let (gained, lost, drafted_gain, drafted_loss) =
            (self.gained_tokens(), self.lost_tokens(), draft.gained_tokens(), draft.lost_tokens());
        let other_loss = surplus(lost.iter().copied(), drafted_loss.iter().copied());
        let misquoted = surplus(drafted_loss.iter().copied(), lost.iter().copied());
        let has_same_tokens = surplus(gained, drafted_gain.iter().copied()).is_empty()
            && surplus(drafted_gain, nonblank_tokens(&self.new)).is_empty()
            && other_loss.len() <= TOKENS_PER_MISQUOTE * misquoted.len()
            && (is_anchored || (misquoted.is_empty() && !lost.is_empty()));

        let (removed, added, drafted_removal, drafted_addition) =
            (self.removed_lines(), self.added_lines(), draft.removed_lines(), draft.added_lines());
        let in_draft: HashSet<&str> = trimmed_lines(&draft.new).collect();
        let in_retry: HashSet<&str> = trimmed_lines(&self.new).collect();
        // A draft whose old text is a part of a line changes that line, even where it only adds to it.
        let has_same_lines = removed.len() + drafted_addition.len() <= added.len() + drafted_removal.len()
            && removed.len() <= drafted_removal.len().max(1)
            && !surplus(removed.iter().copied(), drafted_removal.iter().copied())
                .iter()
                .any(|line| in_draft.contains(line))
            && !surplus(drafted_removal, removed).iter().any(|line| in_retry.contains(line))
            && surplus(drafted_addition, trimmed_lines(&self.new)).len() <= added.len();
        has_same_tokens
            && has_same_lines
            && self.has_breaks_of(draft)
            && self.respaced_lines() <= draft.respaced_lines()
            && self.is_indented_like(draft)
    }

    /// Whether the new lines are indented as the draft's are. A model that corrects its old text often leaves the new
    /// one at the wrong depth.
    fn is_indented_like(&self, draft: &Self) -> bool {
        let (own, drafted) = (self.steps(), draft.steps());
        let is_flat =
            !draft.old.contains("\n ") && !draft.old.contains("\n\t") && drafted.values().all(|it| *it == LEVEL);
        let opening_step = |it: &Self| {
            spaced_lines(&it.old).zip(spaced_lines(&it.new)).next().map_or(LEVEL, |(old, new)| step(old, new))
        };
        [LEVEL, draft.first_step()].contains(&self.first_step())
            && [LEVEL, opening_step(draft)].contains(&opening_step(self))
            && (is_flat || own.iter().all(|(lines, step)| drafted.get(lines).is_none_or(|drafted| drafted == step)))
    }

    /// The indentation of the first added line, compared with that of the first removed one.
    fn first_step(&self) -> Option<Ordering> {
        let first = |one, other| surplus(spaced_lines(one), spaced_lines(other)).first().copied();
        first(&self.old, &self.new).zip(first(&self.new, &self.old)).map_or(LEVEL, |(old, new)| step(old, new))
    }

    /// The indentation of each added line, compared with the line before. A first line may have lost its indentation.
    fn steps(&self) -> HashMap<[&str; 2], Option<Ordering>> {
        let added: HashSet<&str> = self.added_lines().into_iter().collect();
        let lines: Vec<&str> =
            spaced_lines(&self.new).skip(usize::from(!self.new.starts_with(char::is_whitespace))).collect();
        let pairs = lines.windows(2).filter(|pair| added.contains(pair[1].trim()));
        pairs.map(|pair| ([pair[0].trim(), pair[1].trim()], step(pair[0], pair[1]))).collect()
    }
}

/// The lines that are not blank, with their white space.
fn spaced_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().is_empty()).map(|line| line.trim_end_matches('\r'))
}

/// The indentation of `next`, compared with that of `line`. `None` if one has tabs where the other has spaces.
fn step(line: &str, next: &str) -> Option<Ordering> {
    let [indent, next] = [line, next].map(|line| &line[..line.len() - line.trim_start().len()]);
    (indent.starts_with(next) || next.starts_with(indent)).then(|| next.len().cmp(&indent.len()))
}
