//! Reads a recorded turn as a case. Only its request is used, never what the proxy made of it.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Case, take_expectation};
use crate::chat::{InputKind, ToolSpec, Wire};
use crate::json::{FieldError, Fields};
use crate::recording::{FORMAT_KEY, Folder, Recording};

pub(super) fn is_one(text: &str) -> bool {
    text.contains(&format!("\"{FORMAT_KEY}\""))
}

/// `path` itself, or the recordings in it if it is a folder.
pub(super) fn files(path: &Path) -> Result<Vec<PathBuf>, String> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let files = Folder::recordings_in(path).map_err(|error| format!("{}: {error}", path.display()))?;
    if files.is_empty() { Err(format!("{}: has no recordings", path.display())) } else { Ok(files) }
}

/// `None` for a turn with no tools, since a case is about calls.
pub(super) fn case(text: &str) -> Result<Option<Case>, String> {
    let recording = Recording::parse(text)?;
    let request = recording.request()?;
    if request.tools.is_empty() {
        return Ok(None);
    }
    let read = || -> Result<Case, FieldError> {
        let messages = request.history.in_wire(Wire::OPENAI)?;
        // The rounds of one request have one id, and each has a longer history.
        let round = recording.round.as_ref().map(|_| format!("-{}", messages.len())).unwrap_or_default();
        // The user may have added the keys of a case to the file.
        let mut fields = Fields::parse(text.as_bytes()).unwrap_or_default();
        fields.set("id", &format!("{}{round}", recording.id));
        fields.set_some("category", (!fields.has("category")).then_some(&recording.outcome));
        fields.set("messages", &*messages);
        fields.set("tools", &request.tools.iter().map(tool).collect::<Vec<_>>());
        let expect = take_expectation(&mut fields)?;
        Case::new(fields, expect)
    };
    read().map(Some).map_err(|error| error.to_string())
}

fn tool(spec: &ToolSpec) -> Fields {
    let mut function = spec.function(&ToolSpec::flat_name(spec.namespace.as_deref(), &spec.name));
    function.set_some("parameters", spec.parameters.as_ref());
    if spec.input != InputKind::Json {
        let key = ToolSpec::TEXT_KEY;
        function
            .set("parameters", &json!({"type": "object", "properties": {key: {"type": "string"}}, "required": [key]}));
    }
    Fields::default().with("type", "function").with("function", &function)
}
