//! The files of a task, and the strict tools that work on them. Nothing here touches a disk.

use std::collections::HashSet;

use serde_json::Value;

use super::style::{AgentStyle, CONTENT, EDITS};
use super::{CodingTask, FileTexts, MAX_FILE_BYTES};
use crate::bench::case::Validators;
use crate::bench::reply::ReceivedCall;
use crate::bench::score::schema_errors;
use crate::schema::listing;

pub(super) struct TaskWorkspace<'a> {
    style: AgentStyle,
    validators: &'a Validators,
    pub(super) files: FileTexts,
    /// The files that the model has read or written.
    known: HashSet<String>,
}

impl<'a> TaskWorkspace<'a> {
    pub(super) fn new(task: &'a CodingTask) -> Self {
        Self {
            style: task.agent.style(),
            validators: &task.validators,
            files: task.files.clone(),
            known: HashSet::new(),
        }
    }

    /// The tool's result, or its error. A call that fails changes nothing.
    pub(super) fn run(&mut self, call @ ReceivedCall { name, arguments }: &ReceivedCall) -> Result<String, String> {
        if let Some(errors) = schema_errors(self.validators, call) {
            return Err(errors);
        }
        let path = self.resolve(string(arguments, self.style.path));
        let result = if name == self.style.read {
            (self.style.show)(&path, self.text(&path)?)
        } else if self.style.requires_read && self.files.contains_key(&path) && !self.known.contains(&path) {
            return Err(format!("{path} has not been read yet. Read it before you change it"));
        } else {
            let is_edit = name == self.style.edit;
            let text = if is_edit { self.edited(&path, arguments)? } else { string(arguments, CONTENT).to_owned() };
            within_limit(text.len())?;
            self.files.insert(path.clone(), text);
            format!("Saved {path}.")
        };
        self.known.insert(path);
        Ok(result)
    }

    /// `./a` and `a` are one file.
    fn resolve(&self, path: &str) -> String {
        let plain = |path| str::trim_start_matches(path, "./");
        self.files.keys().map(String::as_str).find(|own| plain(own) == plain(path)).unwrap_or(plain(path)).to_owned()
    }

    fn text(&self, path: &str) -> Result<&str, String> {
        let text = self.files.get(path).map(String::as_str);
        text.ok_or_else(|| format!("there is no file {path}. The files are: {}", listing(self.files.keys())))
    }

    /// Each replacement of a list works on the result of the one before.
    fn edited(&self, path: &str, arguments: &Value) -> Result<String, String> {
        let edits = arguments[EDITS].as_array().map_or(std::slice::from_ref(arguments), Vec::as_slice);
        edits.iter().try_fold(self.text(path)?.to_owned(), |text, edit| self.replace(&text, edit))
    }

    fn replace(&self, text: &str, edit: &Value) -> Result<String, String> {
        let AgentStyle { old: old_key, new: new_key, replace_all, .. } = self.style;
        let (old, new) = (string(edit, old_key), string(edit, new_key));
        if old.is_empty() {
            return Err(format!("{old_key} is empty"));
        }
        if old == new {
            return Err(format!("{old_key} and {new_key} are the same, so nothing would change"));
        }
        match text.matches(old).count() {
            0 => Err(format!("{old_key} was not found in the file. It must match exactly, white space included")),
            count @ 2.. if replace_all.is_none_or(|key| edit[key] != true) => {
                Err(format!("{old_key} occurs {count} times in the file. Include more of the text around it"))
            }
            count => {
                within_limit((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;
                Ok(text.replace(old, new))
            }
        }
    }
}

/// A string that validation has shown to be there.
fn string<'a>(arguments: &'a Value, key: &str) -> &'a str {
    arguments[key].as_str().unwrap_or_default()
}

fn within_limit(bytes: usize) -> Result<(), String> {
    if bytes > MAX_FILE_BYTES { Err("the file would be too large".to_owned()) } else { Ok(()) }
}
