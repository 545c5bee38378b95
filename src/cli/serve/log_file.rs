//! A log that can be kept for months: a file of bounded size, and the one before it.
//!
//! The crates for rotation do not fit. `file-rotate` 0.8 and `logroller` 0.1 delete every other `FILE.N`, and stop
//! writing once a user has deleted a log. `rolling-file` 0.2 cannot make the file private.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const MAX_BYTES: u64 = 10 << 20;

pub(super) struct LogFile {
    path: PathBuf,
    file: File,
    /// What may still be written before the file is set aside.
    room: u64,
}

impl LogFile {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut options = OpenOptions::new();
        // The log can quote a user's values.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let file = options.create(true).append(true).open(path)?;
        // A device or a link, such as /dev/stdout, must never be renamed.
        let about = fs::symlink_metadata(path)?;
        let room = if about.is_file() { MAX_BYTES.saturating_sub(about.len()) } else { u64::MAX };
        Ok(Self { path: path.to_owned(), file, room })
    }
}

impl Write for LogFile {
    /// The logger writes each line at once, so no line is split between two files.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.room == 0 {
            // If that fails, as it does on Windows while another program reads the file, the next line tries again.
            let renewed = fs::rename(&self.path, self.path.with_added_extension("1"));
            if (renewed.is_ok() || !self.path.exists())
                && let Ok(fresh) = Self::open(&self.path)
            {
                *self = fresh;
            }
        }
        self.file.write_all(line)?;
        self.room = self.room.saturating_sub(line.len() as u64);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_file_is_set_aside_between_two_lines() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("logs/tooljig.log");
        LogFile::open(&path).unwrap().file.set_len(MAX_BYTES - 2).unwrap();
        let mut log = LogFile::open(&path).unwrap();
        for line in ["one\n", "two\n", "three\n"] {
            log.write_all(line.as_bytes()).unwrap();
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), "two\nthree\n");
        assert!(fs::read(folder.path().join("logs/tooljig.log.1")).unwrap().ends_with(b"\0one\n"));
    }

    #[test]
    fn the_log_outlives_a_user_who_deletes_it_and_leaves_other_files_alone() {
        let folder = tempfile::tempdir().unwrap();
        let [path, archive] = ["tooljig.log", "tooljig.log.2026"].map(|name| folder.path().join(name));
        fs::write(&archive, "kept").unwrap();
        let mut log = LogFile { room: 0, ..LogFile::open(&path).unwrap() };
        fs::remove_file(&path).unwrap();
        log.write_all(b"one\n").unwrap();
        assert_eq!([path, archive].map(|file| fs::read_to_string(file).unwrap()), ["one\n", "kept"]);
    }
}
