//! What a shell does to text, for commands and paths that no shell has read.

use std::path::{Path, PathBuf};

/// `path` with `home` in place of a leading `~`.
pub(crate) fn with_home(path: &str, home: Option<&Path>) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The words of a command. `None` if a quote is not closed.
pub(crate) fn split(text: &str) -> Option<Vec<String>> {
    if cfg!(windows) { split_for_windows(text) } else { shlex::split(text) }
}

/// Both kinds of quote group words, as in a POSIX shell. A backslash is part of a path, and so is an apostrophe within
/// a word.
fn split_for_windows(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut open_quote) = (Vec::new(), None::<String>, None);
    for character in text.chars() {
        let may_quote = character == '"' || (character == '\'' && word.as_ref().is_none_or(|it| it.ends_with('=')));
        match open_quote {
            Some(quote) if quote == character => open_quote = None,
            None if character.is_ascii_whitespace() => words.extend(word.take()),
            None if may_quote => {
                open_quote = Some(character);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    open_quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::split_for_windows;

    #[test]
    fn a_windows_path_stays_whole() {
        let cases: [(&str, &[&str]); 6] = [
            (r"python C:\Users\me\calc.py", &["python", r"C:\Users\me\calc.py"]),
            (
                r#""C:\Program Files\nodejs\npx" -y "D:\my files\""#,
                &[r"C:\Program Files\nodejs\npx", "-y", r"D:\my files\"],
            ),
            (r"  server '\\host\a share'  C:\Users\O'Brien ", &["server", r"\\host\a share", r"C:\Users\O'Brien"]),
            (r#"--root="C:\a b" --name='Zoë "Z" B'"#, &[r"--root=C:\a b", r#"--name=Zoë "Z" B"#]),
            (r#"server "" #1"#, &["server", "", "#1"]),
            (" ", &[]),
        ];
        for (text, words) in cases {
            assert_eq!(split_for_windows(text).unwrap(), words, "{text}");
        }
    }

    #[test]
    fn an_open_quote_is_refused() {
        assert_eq!(split_for_windows(r#"server "C:\a b"#), None);
        assert_eq!(split_for_windows("server 'a b"), None);
    }
}
