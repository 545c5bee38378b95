//! The folder of recordings, and files that are real, old or damaged.

use std::fs;
use std::path::{Path, PathBuf};

use super::{REPAIRABLE, Recorded, assert_replays, read, replay};
use crate::rig::{Backend, GOOD_ADD, Proxy, Reply, ask_add, http, one_add};

fn samples() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples/recordings");
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn recordings_of_real_servers_replay_to_the_same_reply() {
    assert!(samples().len() >= 10);
    for file in samples() {
        let (status, text) = replay(&file, &[]);
        let outcome = file.file_stem().unwrap().to_str().unwrap().rsplit('-').next().unwrap().replace('_', " ");
        let outcome = outcome.replace("regenerated", "retried");
        assert!(status == 0 && text.contains(&format!("Reply ({outcome})")), "{text}");
        assert!(text.ends_with("This is the recorded reply.\n"), "{text}");
    }
}

#[test]
fn a_recording_may_be_saved_again_and_a_damaged_one_gets_a_clear_error() {
    let recorded = Recorded::start(Backend::Generic, &[], [Reply::call("add", REPAIRABLE)]);
    let text = fs::read_to_string(recorded.turn(&ask_add()).1).unwrap();
    let copy = recorded.folder.path().join("copy.json");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    fs::write(&copy, windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_replays(&copy);

    let marker = r#""tooljig_recording": 1"#;
    for (damaged, said) in [
        (text[..text.len() / 2].to_owned(), "the recording is cut short: it ends at line"),
        (String::new(), "is no recording"),
        (ask_add().body().to_string(), "is no recording"),
        (text.replace(marker, r#""tooljig_recording": 2"#), "has format 2, and this tooljig reads format 1"),
        (text.replace("\"generations\"", "\"others\""), "is damaged: missing field `generations`"),
        (text.replace("\"generic\"", "\"abacus\""), "is damaged: unknown variant `abacus`"),
        (text.replace("\"protocol\": \"chat\"", "\"protocol\": \"fax\""), "there is no protocol `fax`"),
        (text.replacen("\"messages\":[", "\"messages\":3,\"x\":[", 1), "request cannot be read: `messages`"),
        (text.replace("\"flags\": []", "\"flags\": [\"--mcp=true\"]"), "`--mcp`"),
    ] {
        fs::write(&copy, damaged).unwrap();
        let (status, output) = replay(&copy, &[]);
        assert!(status == 2 && output.contains("copy.json: ") && output.contains(said), "{said}: {output}");
    }
}

#[test]
fn only_a_turn_that_needed_something_is_written_and_only_for_its_user() {
    let recorded = Recorded::start(Backend::Generic, &[], [GOOD_ADD, REPAIRABLE].map(|it| Reply::call("add", it)));
    ask_add().send(&recorded.proxy);
    let file = recorded.turn(&ask_add()).1;
    assert_eq!((&read(&file)["outcome"], recorded.files().len()), (&"repaired".into(), 1));
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let modes = [recorded.path(), file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes, [0o700, 0o600]);
    }
}

#[test]
fn the_oldest_recordings_make_room_and_other_files_are_neither_deleted_nor_served() {
    let recorded = Recorded::start(Backend::Generic, &["--max-record-size", "8k"], [Reply::call("add", REPAIRABLE)]);
    let own = recorded.path().join("turn-notes.txt");
    fs::write(&own, [b' '; 9000]).unwrap();
    let files: Vec<PathBuf> = (0..8).map(|_| recorded.turn(&ask_add()).1).collect();
    let kept = recorded.files();
    assert!(kept.len() > 1 && files.ends_with(&kept) && own.exists(), "{kept:?}");
    assert!(kept.iter().map(|file| file.metadata().unwrap().len()).sum::<u64>() <= 8 << 10);

    let status = |file: &PathBuf| {
        let url = format!("{}/tooljig/recordings/{}", recorded.proxy.url, file.file_name().unwrap().display());
        http(&url, &[], None).status().as_u16()
    };
    assert_eq!([&kept[0], &files[0], &own].map(status), [200, 404, 404]);
}

#[test]
fn a_folder_that_cannot_be_written_fails_the_start_and_never_a_turn() {
    let recorded = Recorded::start(Backend::Generic, &[], [Reply::call("add", REPAIRABLE)]);
    fs::remove_dir(recorded.path()).unwrap();
    fs::write(recorded.path(), "").unwrap();
    assert_eq!(ask_add().send(&recorded.proxy).called(), one_add());
    recorded.proxy.log_with("WARN a turn was not recorded");

    let flags = ["--upstream", &recorded.upstream.url(), "--record"].map(str::to_owned);
    let refusal = Proxy::refusal(&[&flags[0], &flags[1], &flags[2], recorded.path().to_str().unwrap()]);
    assert!(refusal.contains("error: --record "), "{refusal}");
}
