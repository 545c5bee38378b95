//! Normalises text for a loose match.
//!
//! It drops what a model does not see or cannot write: the white space around lines, look-alike characters, and spaces
//! beside Chinese or Japanese.

use std::ops::Range;

use unicode_normalization::char::decompose_compatible;

pub(super) struct LooseText<'a> {
    source: &'a str,
    pub(super) text: String,
    /// For each byte of `text`, where its character starts in `source`.
    origins: Vec<usize>,
}

impl<'a> LooseText<'a> {
    pub(super) fn of(source: &'a str) -> Self {
        let mut loose = Self { source, text: String::new(), origins: Vec::with_capacity(source.len()) };
        let (mut previous, mut gap) = ('\n', None);
        for (at, letter) in source.char_indices().filter(|(_, letter)| !is_invisible(*letter)) {
            if letter.is_whitespace() && letter != '\n' {
                gap.get_or_insert(at);
                continue;
            }
            let is_spaced = |letter: char| letter != '\n' && !is_cjk(letter);
            if let Some(start) = gap.take().filter(|_| is_spaced(previous) && is_spaced(letter)) {
                let blanks = source[start..at].char_indices().filter(|(_, blank)| !is_invisible(*blank));
                blanks.for_each(|(offset, blank)| loose.push(start + offset, blank));
            }
            loose.push(at, letter);
            previous = letter;
        }
        loose
    }

    fn push(&mut self, origin: usize, letter: char) {
        if letter.is_ascii() {
            self.text.push(letter);
        } else {
            decompose_compatible(letter, |part| self.text.push(plain_form(part)));
        }
        self.origins.resize(self.text.len(), origin);
    }

    /// The part of the source that a part of the text stands for. An empty part follows the character before it.
    pub(super) fn source_range(&self, part: Range<usize>) -> Range<usize> {
        let end = part.end.checked_sub(1).map_or(0, |last| self.source.ceil_char_boundary(self.origins[last] + 1));
        if part.is_empty() { end..end } else { self.origins[part.start]..end }
    }

    /// The part of the text that stands for a part of the source.
    pub(super) fn text_range(&self, part: Range<usize>) -> Range<usize> {
        let offset = |at: usize| self.origins.partition_point(|origin| *origin < at);
        offset(part.start)..offset(part.end)
    }
}

/// Whether a character is of Chinese or Japanese, which have no spaces between their words.
pub(super) fn is_cjk(letter: char) -> bool {
    matches!(letter, '\u{2E80}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{FF00}'..='\u{FFEF}' | '\u{20000}'..='\u{3FFFF}')
}

fn is_invisible(letter: char) -> bool {
    matches!(letter, '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{2060}' | '\u{FE0F}' | '\u{FEFF}')
}

/// The ASCII character that a curly quote or a dash looks like.
pub(super) fn plain_form(letter: char) -> char {
    match letter {
        '‘'..='‛' | '′' | 'ʼ' => '\'',
        '“'..='‟' => '"',
        '‐'..='―' | '−' => '-',
        _ => letter,
    }
}
