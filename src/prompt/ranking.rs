//! Which tools a text is about, by BM25 over their names, descriptions and keys.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use bm25::{Embedder, EmbedderBuilder, Scorer, Tokenizer};
use frostem::{Algorithm, Stemmer};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use regex::Regex;

use super::PromptTool;
use crate::chat::{History, Message, own_words};
use crate::text::excerpt;
use crate::text::lexicon::{regex, words};

/// A description says first what its tool is for. The rest is advice that names other tools.
const MAX_DESCRIPTION_CHARS: usize = 400;
/// A word of so few letters, such as `in` or `de`, matches by chance and across languages.
const MAX_FILLER_BYTES: usize = 2;
const MAX_KEYS: usize = 32;
/// From each end of a long text, which is where a request stands beside what was pasted.
const QUERY_END_BYTES: usize = 300;
/// The indexes that are kept have so many tools in all, at about 2 kB each.
const CACHED_TOOLS: u64 = 16_384;

static PATH: LazyLock<Regex> = LazyLock::new(|| regex(r"[!-~]*[/\\][!-~]*"));

pub(super) struct ToolIndex {
    embedder: Embedder<u64, Stems>,
    scorer: Scorer<usize, u64>,
    tools: usize,
}

impl std::fmt::Debug for ToolIndex {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "an index of {} tools", self.tools)
    }
}

#[derive(Clone)]
struct ByTools;

impl Weighter<u64, Arc<ToolIndex>> for ByTools {
    fn weight(&self, _: &u64, index: &Arc<ToolIndex>) -> u64 {
        index.tools as u64 + 1
    }
}

impl ToolIndex {
    /// `tools` come with the numbers by which [`rank`](Self::rank) gives them. Every turn of a conversation has the
    /// same tools, so their index is remembered.
    pub(super) fn of(tools: &[(usize, &PromptTool)]) -> Arc<Self> {
        static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
        static INDEXES: LazyLock<Cache<u64, Arc<ToolIndex>, ByTools>> =
            LazyLock::new(|| Cache::with_weighter(16, CACHED_TOOLS, ByTools));
        let mut hasher = HASHER.build_hasher();
        for (number, PromptTool { name, spec, prepared }) in tools {
            let description = spec.description.as_ref().map(|description| description.as_json().get());
            (number, name, description, prepared.prompt_schema.get()).hash(&mut hasher);
        }
        let key = hasher.finish();
        INDEXES.get(&key).unwrap_or_else(|| {
            let index = Arc::new(Self::new(tools));
            INDEXES.insert(key, index.clone());
            index
        })
    }

    fn new(tools: &[(usize, &PromptTool)]) -> Self {
        let documents: Vec<String> = tools.iter().map(|(_, tool)| document(tool)).collect();
        let corpus: Vec<&str> = documents.iter().map(String::as_str).collect();
        let embedder = EmbedderBuilder::<u64, _>::with_tokenizer_and_fit_to_corpus(Stems, &corpus).build();
        let mut scorer = Scorer::new();
        for ((number, _), document) in tools.iter().zip(corpus) {
            scorer.upsert(number, embedder.embed(document));
        }
        Self { embedder, scorer, tools: tools.len() }
    }

    /// The tools that share a word with `text`, the best first.
    pub(super) fn rank(&self, text: &str) -> impl Iterator<Item = usize> + use<> {
        let (start, rest) = text.split_at(text.floor_char_boundary(QUERY_END_BYTES));
        let end = &rest[rest.floor_char_boundary(rest.len().saturating_sub(QUERY_END_BYTES))..];
        // The words of a path or an address are values. They match by chance, and a wrong tool misleads the model.
        let mut query = self.embedder.embed(&PATH.replace_all(&[start, end].concat(), " "));
        query.0.sort_unstable_by_key(|term| term.index);
        query.0.dedup_by_key(|term| term.index);
        let mut matches = self.scorer.matches(&query);
        // The scorer leaves ties in a random order.
        matches.sort_unstable_by(|one, other| other.score.total_cmp(&one.score).then(one.id.cmp(&other.id)));
        matches.into_iter().map(|found| found.id)
    }
}

/// Gives the words that the user wrote, for each of a history's user messages in turn.
pub(super) struct UserWords<'a> {
    /// The texts of others that stand in the messages still to come, in their order.
    not_from_user: &'a [String],
}

impl<'a> UserWords<'a> {
    pub(super) fn of(history: &'a History) -> Self {
        Self { not_from_user: &history.not_from_user }
    }

    /// Only the message's own share of those texts is looked for, so that later messages cannot change its words.
    pub(super) fn words_of(&mut self, message: &Message) -> String {
        let mut rest = &*message.text;
        let is_here = |text: &&String| rest.split_once(text.as_str()).map(|(_, after)| rest = after).is_some();
        let (here, later) = self.not_from_user.split_at(self.not_from_user.iter().take_while(is_here).count());
        self.not_from_user = later;
        own_words(message, here)
    }
}

fn document(PromptTool { name, spec, prepared }: &PromptTool) -> String {
    let description = spec.description.as_ref().map(|it| excerpt(it, MAX_DESCRIPTION_CHARS));
    let properties = prepared.schema.document()["properties"].as_object().into_iter().flatten().take(MAX_KEYS);
    let keys = properties.flat_map(|(key, property)| {
        let members = property["enum"].as_array().into_iter().flatten().filter_map(|member| member.as_str());
        std::iter::once(key.as_str()).chain(members.take(MAX_KEYS))
    });
    [*name, &description.unwrap_or_default()].into_iter().chain(keys).collect::<Vec<_>>().join(" ")
}

/// Nearly all tools are described in English, whatever their users speak.
struct Stems;

impl Tokenizer for Stems {
    fn tokenize(&self, text: &str) -> Vec<String> {
        let (stemmer, mut terms) = (Stemmer::new(Algorithm::English), Vec::new());
        for word in words(text) {
            let letters: Vec<char> = if word.is_ascii() { Vec::new() } else { word.chars().collect() };
            if letters.len() > 2 && word.chars().any(is_unspaced) {
                terms.extend(letters.windows(2).map(String::from_iter));
            } else if word.len() > MAX_FILLER_BYTES || !word.bytes().all(|byte| byte.is_ascii_alphabetic()) {
                terms.push(stemmer.stem(&word).into_owned());
            }
        }
        terms
    }
}

/// Thai, Japanese and Chinese have no spaces, and Korean joins particles to its words. Pairs of letters stand for
/// words.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{E00}'..='\u{E7F}' | '\u{3040}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}')
}
