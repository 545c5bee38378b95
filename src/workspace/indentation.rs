//! Corrects the indentation of an edit's new text, where its old text shows that the model indented wrongly.

use super::merge::{LineOrigin, SplitLine};

const MAX_WIDTH: usize = 256;

/// A line's indentation as the model wrote it, and as the file has it.
type Level<'a> = (&'a str, &'a str);

pub(super) struct Conversion {
    /// One for each line of the new text.
    pub(super) indents: Vec<String>,
    /// Whether the first line's indentation is a part of the edit. Many edits start at the first letter of a line.
    pub(super) has_first_line: bool,
    /// Whether the old text's indentation was wrong.
    pub(super) is_needed: bool,
}

/// The indentation for `wanted`, the new text. `written` is the old text as the model wrote it, and `real` as the file
/// has it. `None` unless those two show exactly how to indent each line.
pub(super) fn convert(
    written: &[SplitLine],
    real: &[SplitLine],
    wanted: &[SplitLine],
    origins: &[Option<LineOrigin>],
    starts_line: bool,
) -> Option<Conversion> {
    let level = |at: usize| (!written[at].body.is_empty()).then(|| (written[at].indent, real[at].indent));
    let later: Vec<Level> = (1..written.len()).filter_map(level).collect();
    // The indentation that stands before an old text which starts at a letter.
    let lead = level(0).filter(|(written, real)| written.is_empty() && !real.is_empty()).map(|(_, real)| real);
    let is_dedented = |lead| !later.is_empty() && later.iter().all(|(it, real)| real.strip_prefix(lead) == Some(*it));
    let has_first_line = starts_line && lead.is_none_or(is_dedented);
    let levels: Vec<Level> = level(0).filter(|_| has_first_line).into_iter().chain(later).collect();
    let is_needed = levels.iter().any(|(written, real)| written != real);

    let is_own = |at: &usize| !wanted[*at].body.is_empty() && (*at > 0 || has_first_line);
    let own: Vec<usize> = (0..wanted.len()).filter(is_own).collect();
    let mut indents: Vec<String> = wanted.iter().map(|line| line.indent.to_owned()).collect();
    if lead.is_some() && !has_first_line {
        // One bare line does not show whether the model knows how deep it stands.
        let has_no_level = levels.is_empty() && !own.is_empty();
        let loses_first_line = is_needed && origins[0].is_none_or(|origin| origin.line > 0);
        if has_no_level || loses_first_line || !wanted[0].indent.is_empty() {
            return None;
        }
    }
    if is_needed {
        let source = |at: usize| {
            origins[at].filter(|it| it.is_sure && (it.line > 0 || has_first_line)).and_then(|it| level(it.line))
        };
        let lines = || own.iter().map(|at| (wanted[*at].indent, source(*at)));
        let scale = Scale::of(
            levels.iter().copied().chain(lead.filter(|_| levels.iter().any(|it| it.0.is_empty())).map(|it| ("", it))),
        );
        for (at, (indent, source)) in own.iter().zip(lines()) {
            indents[*at] = match source {
                Some((written, real)) if indent == written => real.to_owned(),
                // The new text may be right already, or the line is meant to move.
                Some((_, real)) if indent == real => return None,
                _ => scale.as_ref()?.apply(indent)?,
            };
        }
        // The old text alone may be wrong, so the new one must show the same error.
        let repeats_error = lines().any(|(indent, source)| source.is_some_and(|it| indent == it.0 && indent != it.1));
        let starts_wrong =
            lines().next().is_some_and(|(it, _)| it == levels[0].0 && levels.iter().all(|level| level.1 != it));
        if !repeats_error && !starts_wrong && own.iter().any(|at| indents[*at] != wanted[*at].indent) {
            return None;
        }
    }
    let ends_in_indent =
        wanted.len() > 1 && origins.last().is_some_and(Option::is_none) && wanted.last()?.is_only_blanks();
    (!(is_needed && ends_in_indent)).then_some(Conversion { indents, has_first_line, is_needed })
}

/// One error that explains every level of the old text: a shift, or another width of a step.
struct Scale<'a> {
    /// From the shallowest.
    levels: Vec<Level<'a>>,
    /// So many written characters make so many real ones. One level does not show that.
    step: Option<(usize, usize)>,
}

impl<'a> Scale<'a> {
    fn of(levels: impl Iterator<Item = Level<'a>>) -> Option<Self> {
        let mut levels: Vec<Level> = levels.collect();
        levels.sort_unstable_by_key(|(written, real)| (written.len(), *written, *real));
        levels.dedup();
        let (first, last) = (*levels.first()?, *levels.last()?);
        if levels.len() == 1 {
            return Some(Self { levels, step: None });
        }
        let step = (last.0.len() - first.0.len(), last.1.len().checked_sub(first.1.len())?);
        let is_shift = step.0 == step.1;
        let is_other_width = first.0.is_empty() || first.0.len() * step.1 == first.1.len() * step.0;
        let scale = Self { levels, step: Some(step) };
        let explains_all = scale.levels.iter().all(|(written, real)| scale.deeper(written).as_deref() == Some(real));
        (step.1 > 0 && (is_shift || is_other_width) && explains_all).then_some(scale)
    }

    fn apply(&self, indent: &str) -> Option<String> {
        let known = self.levels.binary_search_by_key(&indent.len(), |(written, _)| written.len()).ok();
        match known.map(|at| self.levels[at]) {
            Some((written, real)) => (written == indent).then(|| real.to_owned()),
            None => {
                self.deeper(indent).filter(|_| self.levels.iter().all(|(_, real)| *real != indent) || self.is_shift())
            }
        }
    }

    fn is_shift(&self) -> bool {
        self.step.is_some_and(|(written, real)| written == real)
    }

    /// The real form of an indentation that is no shallower than the old text.
    fn deeper(&self, indent: &str) -> Option<String> {
        let ((first, last), step) = (self.levels.first().zip(self.levels.last())?, self.step?);
        let (written, real) = (last.0.chars().last()?, last.1.chars().last()?);
        let extra = indent.strip_prefix(first.0).filter(|extra| extra.chars().all(|blank| blank == written))?;
        let width = extra.len().checked_mul(step.1).filter(|width| width.checked_rem(step.0) == Some(0))? / step.0;
        (width <= MAX_WIDTH).then(|| first.1.chars().chain(std::iter::repeat_n(real, width)).collect())
    }
}
