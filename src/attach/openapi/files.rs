//! A document in several files, as one tree. Each other file stands under [`KEY`], and each reference is made to point
//! there. A file that cannot be read stands there as the reason.

use std::collections::{HashSet, VecDeque};

use serde_json::{Map, Value};
use url::{Position, Url};

use super::secrets::decoded;
use super::urls;
use crate::json::Pointer;

pub(super) const KEY: &str = "x-tooljig-files";
const MAX_FILES: usize = 4096;

pub(super) struct Files {
    main: Url,
    tree: Value,
    others: Map<String, Value>,
    /// The names of the files that are referred to.
    seen: HashSet<String>,
    wanted: VecDeque<Url>,
}

impl Files {
    pub(super) fn new(main: &Url, mut tree: Value) -> Self {
        let (others, seen, wanted) = Default::default();
        let mut files = Self { main: main.clone(), tree: Value::Null, others, seen, wanted };
        files.repoint(&mut tree, main);
        Self { tree, ..files }
    }

    /// A file that is referred to, and has not been [added](Self::add).
    pub(super) fn next_wanted(&mut self) -> Option<Url> {
        self.wanted.pop_front()
    }

    pub(super) fn add(&mut self, url: &Url, tree: Result<Value, String>) {
        let entry = match tree {
            Ok(mut tree @ (Value::Object(_) | Value::Array(_))) => {
                self.repoint(&mut tree, url);
                tree
            }
            Ok(_) => "holds no JSON or YAML object".into(),
            Err(reason) => reason.into(),
        };
        self.others.insert(self.name(url), entry);
    }

    pub(super) fn into_tree(mut self) -> Value {
        if let Some(fields) = self.tree.as_object_mut() {
            fields.insert(KEY.to_owned(), self.others.into());
        }
        self.tree
    }

    /// As seen from the main file, without a query, which may hold a key.
    fn name(&self, url: &Url) -> String {
        let name = self.main.make_relative(url).unwrap_or_else(|| urls::for_display(url.as_str()));
        decoded(name.split('?').next().unwrap_or_default())
    }

    /// `value` is a part of `file`. The parsers limit its depth.
    fn repoint(&mut self, value: &mut Value, file: &Url) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.repoint(item, file)),
            Value::Object(fields) => {
                for (key, member) in fields {
                    match (key.as_str(), member) {
                        ("$ref", Value::String(reference)) => *reference = self.local(reference, file),
                        (_, member) => self.repoint(member, file),
                    }
                }
            }
            _ => {}
        }
    }

    fn local(&mut self, reference: &str, file: &Url) -> String {
        let (path, pointer) = reference.split_once('#').unwrap_or((reference, ""));
        let Ok(url) = file.join(path) else { return reference.to_owned() };
        if url[..Position::AfterPath] == self.main[..Position::AfterPath] {
            return format!("#{pointer}");
        }
        let name = self.name(&url);
        if self.seen.len() < MAX_FILES && self.seen.insert(name.clone()) {
            self.wanted.push_back(url);
        }
        format!("#{}{pointer}", Pointer::from_tokens([KEY, &name]))
    }
}
