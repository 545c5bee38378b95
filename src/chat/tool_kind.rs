//! What a call to a tool does to the world.

use crate::json::Fields;
use crate::text::lexicon::{local_name, tools, words};

/// The user's table decides a tool's kind, then the tool's source, then its name. An unknown tool changes things.
#[derive(
    Clone,
    Copy,
    Debug,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    serde::Deserialize,
    serde::Serialize,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolKind {
    Reads,
    Changes,
    Destroys,
}

impl ToolKind {
    /// `annotations` are those that MCP defines for a tool.
    pub(crate) fn of_annotations(name: &str, annotations: &Fields) -> Option<Self> {
        match (annotations.peek("readOnlyHint"), annotations.peek("destructiveHint")) {
            (Some(true), _) => Some(Self::Reads),
            (_, Some(true)) => Some(Self::Destroys),
            (_, Some(false)) => Some(Self::Changes),
            (Some(false), None) => Some(Self::of_name(name).max(Self::Changes)),
            (None, None) => None,
        }
    }

    /// Only the first word can show that a tool reads: the "status" of `change_order_status` is a noun.
    pub(crate) fn of_name(name: &str) -> Self {
        let verb = words(local_name(name).rsplit('.').next().unwrap_or(name)).into_iter().next();
        let words = words(local_name(name));
        let does_more = words.iter().any(|word| tools::CONJUNCTIONS.has(word) || tools::is_change(word));
        let destroys = |word: &String| [tools::REMOVES, tools::ERASES, tools::DISRUPTS].iter().any(|it| it.has(word));
        if verb.is_some_and(|verb| tools::READS.has(&verb)) && !does_more {
            Self::Reads
        } else if words.iter().any(destroys) {
            Self::Destroys
        } else {
            Self::Changes
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ToolKind::{self, Changes, Destroys, Reads};
    use crate::json::Fields;

    #[test]
    fn only_the_first_verb_of_a_name_shows_that_a_tool_reads() {
        for (kind, names) in [
            (Reads, "get_order mcp__shop__listOrders weather.get list_trash"),
            (Changes, "change_order_status buy_show_tickets email_mailing_list get_or_create search_replace zahlung"),
            (Destroys, "delete_file find_and_delete cancelOrder"),
        ] {
            for name in names.split(' ') {
                assert_eq!(ToolKind::of_name(name), kind, "{name}");
            }
        }
    }

    #[test]
    fn annotations_overrule_a_name() {
        for (name, annotations, kind) in [
            ("zeige", r#"{"readOnlyHint": true}"#, Some(Reads)),
            ("get_ride", r#"{"readOnlyHint": false}"#, Some(Changes)),
            ("delete", r#"{"readOnlyHint": false}"#, Some(Destroys)),
            ("tidy", r#"{"destructiveHint": true}"#, Some(Destroys)),
            ("tidy", r#"{"title": "Tidy"}"#, None),
        ] {
            assert_eq!(ToolKind::of_annotations(name, &Fields::parse(annotations.as_bytes()).unwrap()), kind);
        }
    }
}
