//! Keeps back a reply that only repeats an example in its prompt.

use super::{ReplyReader, ReplySegment};

pub(crate) struct WithoutEcho {
    reader: Box<dyn ReplyReader>,
    examples: &'static [&'static str],
    /// The text so far, while that is a start of an example.
    held: Option<String>,
}

impl WithoutEcho {
    pub(crate) fn new(reader: Box<dyn ReplyReader>, examples: &'static [&'static str]) -> Self {
        Self { reader, examples, held: Some(String::new()) }
    }

    fn pass(&mut self, segments: Vec<ReplySegment>) -> Vec<ReplySegment> {
        let pass = |segment| match (segment, &mut self.held) {
            (ReplySegment::Text(text), Some(held)) => {
                held.push_str(&text);
                self.held
                    .take_if(|held| !self.examples.iter().any(|it| it.starts_with(held.trim())))
                    .map(ReplySegment::Text)
            }
            (segment, _) => Some(segment),
        };
        segments.into_iter().filter_map(pass).collect()
    }
}

impl ReplyReader for WithoutEcho {
    fn push(&mut self, text: &str) -> Vec<ReplySegment> {
        let segments = self.reader.push(text);
        self.pass(segments)
    }

    fn read_often(&mut self) {
        self.reader.read_often();
    }

    fn finish(&mut self, cut_off: bool) -> Vec<ReplySegment> {
        let segments = self.reader.finish(cut_off);
        let mut segments = self.pass(segments);
        let is_own = |held: &String| {
            self.examples.iter().all(|it| held.trim().trim_end_matches('.') != it.trim_end_matches('.'))
        };
        segments.extend(self.held.take().filter(|held| !held.is_empty() && is_own(held)).map(ReplySegment::Text));
        segments
    }
}
