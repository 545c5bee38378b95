//! What a call that is still being written may turn out to do. Its arguments do not show that yet, so its schema must.

use super::{FileCall, FileTool, patch};
use crate::chat::Call;
use crate::json::Node;
use crate::schema::Place;
use crate::text::lexicon::local_name;
use crate::text::lexicon::{WordList, files, fold};

/// Whether a call that begins as `so_far` may be an edit or a patch. `root` is the place of its arguments.
pub(crate) fn may_become_edit(so_far: &Call, root: &Place, described: Option<&FileTool>) -> bool {
    // One tool may both create and edit.
    if matches!(FileCall::of(so_far, described), FileCall::Write(_)) {
        return false;
    }
    let arguments = Node::parse(&so_far.arguments).unwrap_or(Node::Null);
    described.is_some_and(FileTool::edits)
        || so_far.arguments.contains(patch::BEGIN)
        || files::EDITS.occurs_in(local_name(&so_far.name))
        || takes_replacement(root)
        || arguments
            .members()
            .iter()
            .any(|(key, _)| files::EDITS.has(&fold(key)) || takes_replacement(&root.key(key).item(0)))
}

fn takes_replacement(object: &Place) -> bool {
    let keys = object.known_keys();
    let has = |usual: WordList| keys.iter().any(|key| usual.has(&fold(key)));
    has(files::OLD_KEYS) && has(files::NEW_KEYS)
}
