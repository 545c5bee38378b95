//! Finds the old texts of a call in what is known of a file, and repairs those that are wrong only in their form.

use std::ops::Range;

use super::call::{Placing, Replacement};
use super::check_edit::Problem;
use super::diff::{self, ALIKE};
use super::escapes;
use super::known_file::{HunkCursor, KnownFile, PieceForm};
use super::line_numbers::Numbering;
use super::loose_text::LooseText;
use super::merge::{Merged, merge};
use super::multi_search::{MAX_MATCHES, Needles};
use super::nearest_lines::{Near, TrimmedLines};

/// The most old texts whose nearest lines are sought. Each takes a pass over the file.
const MAX_SOUGHT: usize = 8;

/// A part of one of a file's pieces.
#[derive(Clone, Debug)]
pub(super) struct Spot {
    pub(super) piece: usize,
    pub(super) range: Range<usize>,
}

/// Whether and where one old text matches a file.
#[derive(Debug)]
pub(super) struct OldTextFit {
    pub(super) matched: Matched,
    /// Where the old text stands, or is meant to.
    pub(super) spots: Vec<Spot>,
    /// Where in the first spot's piece it starts to differ.
    pub(super) difference: Option<usize>,
}

#[derive(Debug, Eq, PartialEq)]
pub(super) enum Matched {
    Exactly,
    /// It stands for the text of the first spot, which is to become `new`.
    Loosely {
        new: String,
        differs_in: &'static str,
    },
    Not(Problem),
    /// The conversation cannot show whether it will match.
    Unknown,
}

/// When the model last saw a text, relative to the file's last change or whole read.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum LastShown {
    Never,
    Earlier,
    Since,
}

/// One way to read what the model wrote. `new` is `None` if that text has no single reading of this kind.
struct OldTextReading {
    /// The replacement's place in its call.
    of: usize,
    old: String,
    new: Option<String>,
    differs_in: &'static str,
}

impl OldTextFit {
    fn new(matched: Matched, spots: Vec<Spot>) -> Self {
        Self { matched, spots, difference: None }
    }

    pub(super) fn unknown() -> Self {
        Self::new(Matched::Unknown, Vec::new())
    }
}

/// The search for the old texts of one call in one file.
struct OldTextSearch<'a> {
    file: &'a KnownFile,
    replacements: &'a [Replacement],
    /// `None` while an old text has not been found.
    fits: Vec<Option<OldTextFit>>,
    /// For each piece and each replacement, where its search starts.
    cursors: Vec<Vec<HunkCursor>>,
}

impl KnownFile {
    /// How each replacement of one call fits. `shown` is asked only if an old text is not found as it was written.
    pub(super) fn fits(
        &self,
        replacements: &[Replacement],
        shown: impl FnOnce(&Needles) -> Vec<LastShown>,
    ) -> Vec<OldTextFit> {
        let mut search = OldTextSearch { file: self, replacements, fits: Vec::new(), cursors: Vec::new() };
        if self.pieces.is_empty() || search.run(shown).is_none() {
            return replacements.iter().map(|_| OldTextFit::unknown()).collect();
        }
        search.fits.into_iter().map(|fit| fit.unwrap_or_else(OldTextFit::unknown)).collect()
    }

    pub(super) fn text_at(&self, spot: &Spot) -> &str {
        &self.pieces[spot.piece].text[spot.range.clone()]
    }
}

impl OldTextSearch<'_> {
    /// `None` if the texts match too often to tell.
    fn run(&mut self, shown: impl FnOnce(&Needles) -> Vec<LastShown>) -> Option<()> {
        let needles = Needles::new(self.replacements.iter().map(|it| it.old.text.as_str()));
        self.find_exact(&needles)?;
        if self.fits.iter().all(|fit| fit.as_ref().is_some_and(|fit| !matches!(fit.matched, Matched::Not(_)))) {
            return Some(());
        }
        let is_followed = self.follow_in_turn();
        let (shown, pieces) = (shown(&needles), &self.file.pieces);
        let was_there = needles.occur_in(pieces.iter().filter_map(|piece| piece.as_read.as_ref()));
        let is_known = self.file.whole().is_some_and(|whole| whole.is_current);
        for at in self.open() {
            if shown[at] == LastShown::Since || (shown[at] == LastShown::Earlier && !was_there[at] && !is_known) {
                self.fits[at] = Some(OldTextFit::unknown());
            }
        }
        self.find_loose(|at| is_followed && shown[at] == LastShown::Never && !was_there[at])?;
        self.confirm_repairs()?;
        self.find_near(&was_there);
        Some(())
    }

    fn open(&self) -> Vec<usize> {
        (0..self.fits.len()).filter(|at| self.fits[*at].is_none()).collect()
    }

    fn find_exact(&mut self, needles: &Needles) -> Option<()> {
        let mut spots = vec![Vec::new(); self.replacements.len()];
        for (index, piece) in self.file.pieces.iter().enumerate() {
            let (mut cursor, mut cursors) = (HunkCursor::default(), Vec::new());
            for ((replacement, starts), spots) in
                self.replacements.iter().zip(needles.find_in(&piece.text)?).zip(&mut spots)
            {
                let spot = |start| Spot { piece: index, range: start..start + replacement.old.text.len() };
                spots.extend(cursor.narrow(replacement, starts, piece).into_iter().map(spot));
                cursors.push(cursor);
            }
            self.cursors.push(cursors);
        }
        let fit = |(replacement, spots): (&Replacement, Vec<Spot>)| match self.repeated(&spots) {
            _ if replacement.old.text.trim().is_empty() => Some(OldTextFit::unknown()),
            Some(repeated)
                if replacement.placing != Placing::All && !(replacement.is_hunk() && replacement.changes_nothing()) =>
            {
                Some(OldTextFit::new(Matched::Not(Problem::Several), repeated))
            }
            _ => (!spots.is_empty()).then(|| OldTextFit::new(Matched::Exactly, spots)),
        };
        self.fits = self.replacements.iter().zip(spots).map(fit).collect();
        Some(())
    }

    /// The spots of a piece that has several. Pieces may overlap, so one spot in each of two pieces shows nothing.
    fn repeated(&self, spots: &[Spot]) -> Option<Vec<Spot>> {
        let mut by_piece = spots.chunk_by(|one, next| one.piece == next.piece);
        let is_only_reading =
            |piece: usize| self.file.pieces[piece].form == PieceForm::Plain || piece == spots[0].piece;
        by_piece.find(|spots| spots.len() > 1 && is_only_reading(spots[0].piece)).map(<[Spot]>::to_vec)
    }

    /// Marks as unknown each old text that matches once the replacements before it are made. pi looks for each in the
    /// file as it was, but other agents in the result so far. Returns false if that result cannot be worked out.
    fn follow_in_turn(&mut self) -> bool {
        let mut is_followed = true;
        let is_list = self.replacements.len() > 1 && !self.replacements[0].is_hunk();
        for (index, piece) in self.file.pieces.iter().enumerate().filter(|_| is_list) {
            let Some(left) = piece.clone().apply(self.replacements) else {
                is_followed = false;
                continue;
            };
            let is_repeated_here =
                |fit: &OldTextFit| fit.matched == Matched::Not(Problem::Several) && fit.spots[0].piece == index;
            for (at, fit) in self.fits.iter_mut().enumerate() {
                let is_made = left.binary_search(&at).is_err() && !self.replacements[at].changes_nothing();
                if is_made && fit.as_ref().is_none_or(is_repeated_here) {
                    *fit = Some(OldTextFit::unknown());
                }
            }
        }
        is_followed
    }

    fn find_loose(&mut self, may_repair: impl Fn(usize) -> bool) -> Option<()> {
        let numbering = self.file.numbering;
        let has_own_numbers = numbering.is_some_and(|numbering| {
            self.file.pieces.iter().flat_map(|piece| piece.text.lines()).any(|line| numbering.split(line).is_some())
        });
        let readings =
            self.open().into_iter().flat_map(|at| readings(at, &self.replacements[at], numbering, has_own_numbers));
        let readings: Vec<OldTextReading> = readings.collect();
        let texts: Vec<String> = readings.iter().map(|reading| LooseText::of(&reading.old).text).collect();
        let needles = Needles::new(texts.iter().map(|text| if text.trim().is_empty() { "" } else { text }));
        let mut spots = vec![Vec::new(); readings.len()];
        for (index, piece) in self.file.pieces.iter().enumerate().filter(|_| !readings.is_empty()) {
            let loose = LooseText::of(&piece.text);
            for (at, starts) in needles.find_in(&loose.text)?.into_iter().enumerate() {
                let (OldTextReading { of, old, .. }, has_more) = (&readings[at], starts.len() == MAX_MATCHES);
                let parts = starts.into_iter().map(|start| start..start + texts[at].len());
                let ranges =
                    parts.filter(|part| has_more || is_bounded(&loose, part, old)).map(|it| loose.source_range(it));
                let ranges = ranges.filter(|range| self.cursors[index][*of].allows(range.start));
                spots[at].extend(ranges.map(|range| Spot { piece: index, range }));
            }
        }
        for (reading, spots) in readings.iter().zip(spots).filter(|(_, spots)| !spots.is_empty()) {
            if self.fits[reading.of].is_none() {
                self.fits[reading.of] = Some(self.loose_fit(reading, spots, may_repair(reading.of)));
            }
        }
        Some(())
    }

    fn loose_fit(
        &self,
        OldTextReading { of, old, new, differs_in }: &OldTextReading,
        spots: Vec<Spot>,
        may_repair: bool,
    ) -> OldTextFit {
        if let Some(repeated) = self.repeated(&spots) {
            let is_for_all = self.replacements[*of].placing == Placing::All;
            return OldTextFit::new(
                Matched::Not(if is_for_all { Problem::OtherForm } else { Problem::Several }),
                repeated,
            );
        }
        let pieces = &self.file.pieces;
        // Blanks at the ends of lines come and go unseen, and most agents forgive them.
        let has_same_lines = |spot: &Spot| {
            let text = &pieces[spot.piece].text;
            let real = &text[text[..spot.range.start].trim_end_matches([' ', '\t']).len()..spot.range.end];
            self.replacements[*of].old.text.lines().map(str::trim_end).eq(real.lines().map(str::trim_end))
        };
        if spots.iter().all(|spot| !pieces[spot.piece].is_current && has_same_lines(spot)) {
            return OldTextFit::unknown();
        }
        let merged = |spot: &Spot| {
            let Merged { range, new, is_reindented } =
                merge(old, new.as_ref()?, &pieces[spot.piece].text, spot.range.clone())?;
            Some((Spot { piece: spot.piece, range }, new, is_reindented))
        };
        let results: Vec<_> = spots.iter().map(merged).collect::<Option<_>>().unwrap_or_default();
        let agree = results
            .windows(2)
            .all(|it| self.file.text_at(&it[0].0) == self.file.text_at(&it[1].0) && it[0].1 == it[1].1);
        // The same lines may stand at the written depth in a part that was not read. A piece's first line break is
        // not the file's.
        let is_sure = |(spot, _, is_reindented): &(Spot, String, bool)| {
            let is_real = spot.range.start > 0 || self.replacements[*of].is_hunk();
            is_real && pieces[spot.piece].is_current && (pieces[spot.piece].is_whole || !is_reindented)
        };
        match results.into_iter().find(is_sure).filter(|_| agree && may_repair) {
            Some((spot, new, _)) if new != self.file.text_at(&spot) || self.replacements[*of].changes_nothing() => {
                OldTextFit::new(Matched::Loosely { new, differs_in }, vec![spot])
            }
            _ => OldTextFit::new(Matched::Not(Problem::OtherForm), spots),
        }
    }

    /// Withdraws each repair whose old text matches more than once, or overlaps another text of the call.
    fn confirm_repairs(&mut self) -> Option<()> {
        let is_repaired = |fit: &OldTextFit| matches!(fit.matched, Matched::Loosely { .. });
        if self.replacements[0].is_hunk() || !self.fits.iter().flatten().any(is_repaired) {
            return Some(());
        }
        let repaired = self.fits.iter().map(|fit| fit.as_ref().filter(|fit| is_repaired(fit)));
        let needles = Needles::new(repaired.map(|fit| fit.map_or("", |fit| self.file.text_at(&fit.spots[0]))));
        let mut unsure = Vec::new();
        for piece in &self.file.pieces {
            unsure.extend(needles.find_in(&piece.text)?.iter().enumerate().filter(|it| it.1.len() > 1).map(|it| it.0));
        }
        let fits = self.fits.iter().enumerate().filter_map(|(at, fit)| Some((at, fit.as_ref()?)));
        let mut spots: Vec<_> = fits.flat_map(|(at, fit)| fit.spots.iter().map(move |spot| (spot, at))).collect();
        spots.sort_by_key(|(spot, _)| (spot.piece, spot.range.start));
        let overlapping =
            spots.windows(2).filter(|it| it[0].0.piece == it[1].0.piece && it[0].0.range.end > it[1].0.range.start);
        unsure.extend(overlapping.flat_map(|pair| [pair[0].1, pair[1].1]));
        for at in unsure {
            if let Some(fit) = self.fits[at].as_mut().filter(|fit| is_repaired(fit)) {
                fit.matched = Matched::Not(Problem::OtherForm);
            }
        }
        Some(())
    }

    /// An old text is doubted if the whole file lacks it, or if a piece has most of it and contradicts the rest.
    fn find_near(&mut self, was_there: &[bool]) {
        let open = self.open();
        let pieces =
            self.file.pieces.iter().enumerate().filter(|(_, it)| it.form == PieceForm::Plain && !open.is_empty());
        let lines: Vec<(usize, TrimmedLines)> =
            pieces.map(|(index, piece)| (index, TrimmedLines::of(&piece.text))).collect();
        for (count, &at) in open.iter().enumerate() {
            let old = &self.replacements[at].old.text;
            let best = |find: &dyn Fn(&TrimmedLines) -> Option<Near>| {
                let found = lines
                    .iter()
                    .filter(|_| count < MAX_SOUGHT)
                    .filter_map(|(piece, lines)| Some((*piece, find(lines)?)));
                found.rev().max_by_key(|(_, near)| near.share)
            };
            let nearest = best(&|lines| lines.nearest(old));
            let is_contradicted =
                nearest.as_ref().is_some_and(|(_, near)| near.share >= ALIKE && near.difference.is_some());
            if is_contradicted || was_there[at] || self.file.whole().is_some() {
                let nearest = nearest.or_else(|| best(&|lines| lines.most_alike(old)));
                self.fits[at] = Some(OldTextFit {
                    matched: Matched::Not(if was_there[at] { Problem::Stale } else { Problem::Nowhere }),
                    difference: nearest.as_ref().and_then(|(_, near)| near.difference),
                    spots: nearest.map(|(piece, near)| Spot { piece, range: near.range }).into_iter().collect(),
                });
            }
        }
    }
}

/// Whether a loose match of `old` splits no word and no character, and starts a line if `old` is indented.
fn is_bounded(loose: &LooseText, part: &Range<usize>, old: &str) -> bool {
    let text = &loose.text;
    let splits_word = |at: usize| text[..at].ends_with(diff::is_in_word) && text[at..].starts_with(diff::is_in_word);
    let is_indented = old.starts_with([' ', '\t']) && !text[part.start..].starts_with('\n');
    (!is_indented || text[..part.start].ends_with('\n'))
        && !splits_word(part.start)
        && !splits_word(part.end)
        && loose.text_range(loose.source_range(part.clone())) == *part
}

/// The ways to read a replacement, from the one that changes least to the one that changes most.
fn readings(
    of: usize,
    replacement: &Replacement,
    numbering: Option<Numbering>,
    has_own_numbers: bool,
) -> Vec<OldTextReading> {
    let (old, new) = (&replacement.old.text, &replacement.new.text);
    let differs_in = "white space or look-alike characters";
    let mut readings = vec![OldTextReading { of, old: old.clone(), new: Some(new.clone()), differs_in }];
    let added = |old: &str, new: &str| new[diff::changed_parts(old, new).1].to_owned();
    // A hunk's lines must stay the lines that they are.
    for decode in escapes::DECODERS.into_iter().filter(|_| !replacement.is_hunk()) {
        let (real, decoded) = (decode(old), decode(new));
        if real != *old {
            // An escape in the text that the model has added may be meant for the file.
            let is_meant =
                added(&real, &decoded) != added(old, new) || added(&real, new).len() < added(&real, &decoded).len();
            let is_clear = decoded == *new || !is_meant;
            readings.push(OldTextReading { of, old: real, new: is_clear.then_some(decoded), differs_in: "escapes" });
        }
    }
    if let Some(numbering) = numbering {
        let numbers = |text: &str| -> Vec<Option<usize>> {
            text.lines().filter(|line| !line.is_empty()).map(|line| Some(numbering.split(line)?.0)).collect()
        };
        let (old_numbers, new_numbers) = (numbers(old), numbers(new));
        let is_copied = new_numbers.iter().all(Option::is_some)
            && new_numbers.first() == old_numbers.iter().find(|it| it.is_some());
        let is_clear = new_numbers.iter().all(Option::is_none) || (is_copied && !has_own_numbers);
        if old_numbers.iter().any(Option::is_some) {
            let new = is_clear.then(|| numbering.strip(new));
            readings.push(OldTextReading { of, old: numbering.strip(old), new, differs_in: "copied line numbers" });
        }
    }
    readings
}
