//! Recognises and strips the line numbers that agents put in a read's result, and that models copy into edits.

/// What follows the number in Claude Code and Zed, opencode, Cline and Crush. A longer one stands before its prefix.
const SEPARATORS: [&str; 6] = ["\t", "→", ": ", " | ", "| ", "|"];

/// How a read numbered its lines.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Numbering(&'static str);

impl Numbering {
    /// Each numbering that `line` could have.
    pub(super) fn all_of(line: &str) -> impl Iterator<Item = Self> {
        // Unless the number is padded with zeros, a space after a bare bar is the line's own.
        let separators = SEPARATORS.into_iter().filter(|separator| *separator != "| " || line.starts_with('0'));
        separators.map(Self).filter(|numbering| numbering.split(line).is_some())
    }

    /// The line's number and its text. An empty line may have lost the blank after its number.
    pub(super) fn split(self, line: &str) -> Option<(usize, &str)> {
        // opencode never pads its numbers, so an indented `1: ` is a key of the code's own.
        let (number, rest) = leading_number(if self.0 == ": " { line } else { line.trim_start_matches(' ') })?;
        let ending = || rest.strip_prefix(self.0.trim_end()).filter(|rest| matches!(*rest, "" | "\n" | "\r\n" | "\r"));
        Some((number, rest.strip_prefix(self.0).or_else(ending)?))
    }

    pub(super) fn is_like_a_key(self) -> bool {
        self.0 == ": "
    }

    pub(super) fn strip(self, text: &str) -> String {
        text.split_inclusive('\n').map(|line| self.split(line).map_or(line, |(_, text)| text)).collect()
    }
}

/// The text within a result whose lines have a prefix, once for each kind that it has: a read's numbers, what `grep -n`
/// prints, or the first column of a diff.
pub(super) fn without_prefixes(result: &str) -> impl Iterator<Item = String> {
    let numbering = result.lines().find_map(|line| Numbering::all_of(line).next());
    let lines = || result.split_inclusive('\n');
    let of_grep =
        lines().any(|line| after_grep_prefix(line).is_some()).then(|| lines().filter_map(after_grep_prefix).collect());
    let of_diff = result.contains("\n@@ ").then(|| lines().filter_map(|line| line.strip_prefix([' ', '+'])).collect());
    numbering.map(|numbering| numbering.strip(result)).into_iter().chain(of_grep).chain(of_diff)
}

/// What follows `12:`, `12-`, `a.py:12:` or `a.py-12-`.
fn after_grep_prefix(line: &str) -> Option<&str> {
    let word = line.split(char::is_whitespace).next()?;
    let mut starts = std::iter::once(0).chain(word.match_indices([':', '-']).map(|(at, _)| at + 1));
    starts.find_map(|start| leading_number(&line[start..])?.1.strip_prefix([':', '-']))
}

/// Whether most lines count up, in whatever style.
pub(super) fn counts_up(lines: &[&str]) -> bool {
    let number = |line: &str| Some(leading_number(line.trim_start_matches([' ', '\t', 'L', '#', '[', '(']))?.0);
    let follows =
        |pair: &&[&str]| number(pair[0]).zip(number(pair[1])).is_some_and(|(a, b)| a.checked_add(1) == Some(b));
    lines.windows(2).filter(follows).count() * 2 >= lines.len()
}

fn leading_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}
