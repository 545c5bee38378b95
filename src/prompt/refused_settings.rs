//! Drops a setting that a server has refused. A client sends it with every turn, so no turn would ever work.

use std::collections::BTreeSet;

use crate::chat::{ApiError, ErrorKind, Request};
use crate::json::Fields;

const REPLY_LIMITS: [&str; 2] = ["max_tokens", "max_completion_tokens"];
/// How servers say that the reply's limit, and not the prompt alone, exceeds the context.
const LIMIT_TOO_LARGE: [&str; 5] = ["too large", "the completion", "output tokens", "max_tokens", "max_new_tokens"];
/// Without one of these the client would get another kind of reply than it asked for, which is worse than an error.
const SHAPE_OF_REPLY: [&str; 8] =
    ["n", "n_cmpl", "stop", "format", "response_format", "grammar", "json_schema", "structured_outputs"];
/// The settings that hold further settings.
const GROUPS: [&str; 2] = ["chat_template_kwargs", "options"];

/// Leaves out the one setting that `error` blames, and returns its key.
pub(crate) fn drop_refused_setting(request: &mut Request, error: &ApiError) -> Option<String> {
    let (settings, message) = (&mut request.settings, error.message.to_lowercase());
    let is_overflow = error.kind == ErrorKind::ContextLength;
    if (is_overflow || message.contains("too large")) && LIMIT_TOO_LARGE.iter().any(|it| message.contains(it)) {
        // With no limit, the server gives the reply all the room that is left.
        let key = REPLY_LIMITS.into_iter().find(|key| settings.has(key))?;
        settings.retain(|key, _| !REPLY_LIMITS.contains(&key));
        return Some(key.to_owned());
    }

    let groups = GROUPS.map(|group| settings.peek::<Fields>(group));
    let keys = groups.iter().flatten().chain([&*settings]).flat_map(Fields::iter).map(|(key, _)| key);
    let param = error.extra.peek::<String>("param");
    let blamed: BTreeSet<&str> = keys.filter(|key| param.as_deref() == Some(key) || is_named(key, &message)).collect();
    let is_needed =
        |key: &str| SHAPE_OF_REPLY.contains(&key) || REPLY_LIMITS.contains(&key) || key.starts_with("guided_");
    // An error that names several keys may only be quoting the request.
    let key = (*blamed.first().filter(|key| blamed.len() == 1 && !is_overflow && !is_needed(key))?).to_owned();
    settings.remove(&key);
    for (name, mut group) in GROUPS.into_iter().zip(groups).filter_map(|(name, group)| Some((name, group?))) {
        if group.remove(&key).is_some() {
            settings.set(name, &group);
        }
    }
    Some(key)
}

/// A key of one word, such as `user`, is also an ordinary word. It counts only in quotes, or as the message's subject.
fn is_named(key: &str, message: &str) -> bool {
    if key.contains('_') {
        let mut names = message.split(|c: char| !(c.is_alphanumeric() || c == '_'));
        return names.any(|name| name == key) || message.contains(&key.replace('_', " "));
    }
    ['\'', '"', '`'].iter().any(|quote| message.contains(&format!("{quote}{key}{quote}")))
        || message.strip_prefix(key).is_some_and(|rest| rest.starts_with([' ', ':']))
}
