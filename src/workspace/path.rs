//! Whether two paths name one file. The working directory and the file system's rules are not known.

/// Whether nothing rules it out: one path ends in the other, in any case.
pub(super) fn may_be_same(path: &str, other: &str) -> bool {
    let (path, other) = (plain(path).to_lowercase(), plain(other).to_lowercase());
    let steps_up = path.contains("..") || other.contains("..") || path.starts_with('~') || other.starts_with('~');
    path == other || directory_between(&path, &other).is_some() || (steps_up && name(&path) == name(&other))
}

/// Whether the paths are equal, or one is the other within a directory that `is_working_directory`.
pub(super) fn is_same(path: &str, other: &str, is_working_directory: impl Fn(&str) -> bool) -> bool {
    let (path, other) = (plain(path), plain(other));
    path == other || directory_between(&path, &other).is_some_and(|it| is_absolute(it) && is_working_directory(it))
}

/// Whether they name one file, if any directory may be the working one.
pub(super) fn is_likely_same(path: &str, other: &str) -> bool {
    is_same(path, other, |_| true)
}

/// `path`, as seen from outside `directory`.
pub(super) fn within(directory: &str, path: &str) -> String {
    if directory.is_empty() || is_absolute(path) {
        path.to_owned()
    } else {
        format!("{}/{path}", directory.trim_end_matches('/'))
    }
}

fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\']) || path.get(1..2) == Some(":")
}

/// The last part of a path.
pub(super) fn name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub(super) fn extension(path: &str) -> String {
    name(path).rsplit_once('.').map_or_else(String::new, |(_, extension)| extension.to_ascii_lowercase())
}

fn plain(path: &str) -> String {
    path.trim().split(['/', '\\']).filter(|part| *part != ".").collect::<Vec<_>>().join("/")
}

/// What one path has before the whole of the other.
fn directory_between<'a>(path: &'a str, other: &'a str) -> Option<&'a str> {
    path.strip_suffix(other).or_else(|| other.strip_suffix(path))?.strip_suffix('/')
}
