//! The log's lines on their way out. A thread of its own writes them, so that a reader who stops never stops a turn.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};

/// A line is dropped while so much is waiting. The queue itself counts only lines, and one of `-vv` can have megabytes.
const MAX_WAITING_BYTES: usize = 8 << 20;
/// A shorter line counts as this long, so that the queue itself never fills. Its guard would then print at exit, to
/// a standard output that may be just as blocked.
const MIN_LINE_BYTES: usize = 1 << 10;
/// After a line, further ones gather for so long. A busy proxy then need not wake the writer for each turn.
const GATHER: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub(super) struct LogQueue(NonBlocking, Arc<Backlog>);

/// The writer at the far end of the queue.
struct LogOutlet<W>(W, Arc<Backlog>);

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    dropped_lines: AtomicUsize,
}

impl LogQueue {
    /// When the guard is dropped, the last lines get a second to be written.
    pub(super) fn start(out: impl Write + Send + 'static) -> (Self, WorkerGuard) {
        let backlog = Arc::new(Backlog::default());
        let queue = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_BYTES / MIN_LINE_BYTES + 1024);
        let (lines, guard) = queue.finish(LogOutlet(out, backlog.clone()));
        (Self(lines, backlog), guard)
    }
}

impl Write for LogQueue {
    /// The logger writes each line at once.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.1.bytes.load(Relaxed) > MAX_WAITING_BYTES {
            self.1.dropped_lines.fetch_add(1, Relaxed);
            return Ok(line.len());
        }
        self.1.bytes.fetch_add(line.len().max(MIN_LINE_BYTES), Relaxed);
        self.0.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Write> Write for LogOutlet<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // There is nobody to tell of a closed pipe or a full disk.
        let _ = self.0.write_all(line);
        self.1.bytes.fetch_sub(line.len().max(MIN_LINE_BYTES), Relaxed);
        Ok(line.len())
    }

    /// The queue calls this whenever it has run empty.
    fn flush(&mut self) -> io::Result<()> {
        if let lines @ 1.. = self.1.dropped_lines.swap(0, Relaxed) {
            tracing::warn!(lines, "dropped lines, since the log was not being read");
        }
        std::thread::sleep(GATHER);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    /// How many of `count` lines of `bytes` each arrive, if nobody reads until all are written.
    fn lines_kept(count: usize, bytes: usize) -> usize {
        let (mut reader, writer) = io::pipe().unwrap();
        let (mut queue, guard) = LogQueue::start(writer);
        (0..count).for_each(|_| queue.write_all(&vec![b'x'; bytes]).unwrap());
        assert_eq!(queue.0.error_counter().dropped_lines(), 0, "the queue itself has filled");
        let read = std::thread::spawn(move || reader.read_to_end(&mut Vec::new()).unwrap());
        drop((queue, guard));
        read.join().unwrap() / bytes
    }

    #[test]
    fn lines_past_the_cap_are_dropped_while_nobody_reads() {
        assert_eq!(lines_kept(20, 2 << 20), 5);
        assert!((MAX_WAITING_BYTES / MIN_LINE_BYTES..30_000).contains(&lines_kept(30_000, 100)));
    }
}
