//! Writes recordings on a thread of its own, so that no disk can slow or fail a turn.

use std::io;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;

use crate::recording::{Folder, RecordedSettings, Recording};

/// How many recordings may wait for the disk. Any more are lost.
const QUEUED: usize = 16;

/// The file of a recording, which may still be waiting for the disk.
pub(crate) struct RecordingFile {
    pub(super) name: String,
    /// Why the file was not written.
    pub(super) failure: OnceLock<String>,
}

impl RecordingFile {
    fn fail(&self, id: &str, reason: String) {
        tracing::warn!(%id, %reason, "a turn was not recorded");
        self.failure.get_or_init(|| reason);
    }
}

type QueuedRecording = (Arc<RecordingFile>, Recording);

pub(crate) struct Recorder {
    /// The settings of the turns that start now.
    pub(super) settings: Mutex<Arc<RecordedSettings>>,
    /// Whether turns that needed nothing are recorded too.
    pub(super) takes_all: bool,
    pub(super) folder: Option<Folder>,
    /// Dropping the queue ends the thread, so it must come before `_writer`.
    queue: SyncSender<QueuedRecording>,
    _writer: RecorderThread,
}

/// Waits, when it is dropped, for the files that are still to be written.
struct RecorderThread(Option<JoinHandle<()>>);

impl Drop for RecorderThread {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl Recorder {
    pub(crate) fn to_folder(folder: Folder, settings: RecordedSettings, takes_all: bool) -> io::Result<Self> {
        let ((recorder, recordings), destination) = (Self::to_channel(settings), folder.clone());
        let write = move || {
            for (file, recording) in recordings {
                match destination.write(&file.name, &recording) {
                    Ok(()) => {
                        tracing::info!(id = %recording.id, file = ?destination.path().join(&file.name), "recorded");
                    }
                    Err(error) => file.fail(&recording.id, error.to_string()),
                }
            }
        };
        let writer = RecorderThread(Some(std::thread::Builder::new().spawn(write)?));
        Ok(Self { takes_all, folder: Some(folder), _writer: writer, ..recorder })
    }

    /// Hands every turn's recording to the caller.
    pub(crate) fn to_channel(settings: RecordedSettings) -> (Self, Receiver<QueuedRecording>) {
        let (queue, recordings) = mpsc::sync_channel(QUEUED);
        (
            Self {
                settings: Mutex::new(settings.into()),
                takes_all: true,
                folder: None,
                queue,
                _writer: RecorderThread(None),
            },
            recordings,
        )
    }

    pub(super) fn add(&self, name: String, recording: Recording) -> Arc<RecordingFile> {
        let (id, file) = (recording.id.clone(), Arc::new(RecordingFile { name, failure: OnceLock::new() }));
        if self.queue.try_send((file.clone(), recording)).is_err() {
            file.fail(&id, "the disk is too slow".to_owned());
        }
        file
    }
}
