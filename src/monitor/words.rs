//! Each kind of change in plain words.

use crate::review::Change;

/// What was done, as a sentence with no subject and no end.
pub(super) fn of(change: &Change) -> String {
    let done = of_kind(change.kind).map_or_else(|| change.kind.replace('_', " "), str::to_owned);
    match (change.check, change.kind) {
        (Some(check), "regenerated") => format!("The {check} check asked the model again"),
        (Some(check), "text_repaired") => format!("The {check} check corrected the text"),
        (Some(check), "flagged") => format!("The {check} check doubts the reply, which was delivered as it was"),
        (Some(check), _) => format!("{done}, for the {check} check"),
        (None, _) => done,
    }
}

/// What would have been done, from what [`of`] says was. A sentence that reports no deed stays as it is.
pub(super) fn as_undone(done: &str) -> String {
    let (subject, deed) = done.split_once(" check ").filter(|_| done.starts_with("The ")).unwrap_or(("", done));
    let (verb, rest) = deed.split_at(deed.find([' ', ',']).unwrap_or(deed.len()));
    let verb = verb.to_lowercase();
    let participle = match verb.as_str() {
        "took" => "taken",
        "wrote" => "written",
        "gave" => "given",
        "kept" | "left" | "made" | "put" | "spelt" | "split" | "told" => &verb,
        _ if verb.ends_with("ed") => &verb,
        _ => return done.to_owned(),
    };
    let start = if subject.is_empty() { "Would".to_owned() } else { format!("{subject} check would") };
    format!("{start} have {participle}{rest}")
}

fn of_kind(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "tool_name" => "Corrected the tool's name",
        "syntax" => "Mended the JSON syntax",
        "empty_arguments" => "Took the missing arguments for none",
        "split_calls" => "Split one call into several",
        "drop_repeat" => "Left out a second copy of the arguments",
        "decode_json" => "Decoded JSON that stood inside a string",
        "unwrap" => "Took the value out of its wrapper",
        "rename_key" => "Renamed a key to the tool's own spelling",
        "nest_key" => "Moved a key into the object that it belongs in",
        "drop_empty" => "Left out an optional value that was empty",
        "drop_default" => "Left out a default that the tool's own schema forbids",
        "drop_echo" => "Left out a key that only repeated the tool's name",
        "parse_string" => "Took a number or a boolean out of its quotes",
        "stringify" => "Made a value into a string",
        "wrap_in_list" => "Put a single value into a list",
        "enum_spelling" => "Spelt a value as the tool's list has it",
        "ascii_form" => "Wrote an address in ASCII, as its format asks",
        "history_mended" => "Mended the conversation so far",
        "tools_shortened" => "Showed the model fewer tools whole, since they did not fit",
        "tool_shown" => "Showed the model a tool that it had asked for",
        "setting_dropped" => "Left out a setting",
        "tool_withdrawn" => "Left out a tool whose schema nothing can fit",
        "thinking_capped" => "Ended the thought at --max-thinking",
        "call_recovered" => "Recovered a call that the server had not recognised",
        "call_dropped" => "Left out a call",
        "regenerated" => "Asked the model again",
        "argument_kept" => "Kept an argument of the earlier attempt",
        "argument_dropped" => "Left out an optional argument that the retry added unasked",
        "confirmed" => "Asked the model whether a value stands, and it said yes",
        "value_changed" => "The retry changed a value that broke no rule",
        "value_forced" => "Replaced the user's value, as --on-conflict force allows",
        "text_repaired" => "Corrected the text",
        "flagged" => "Doubted the reply, and delivered it as it was",
        "unchecked" => "Could not check a rule of the tool's",
        "conflict" => "Stopped, since no valid call says what was meant",
        "failed" => "Gave up",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_only_observed_is_not_told_as_done() {
        assert_eq!(as_undone("Asked the model again"), "Would have asked the model again");
        assert_eq!(as_undone("Took it out"), "Would have taken it out");
        assert_eq!(as_undone("The edit check corrected the text"), "The edit check would have corrected the text");
        assert_eq!(as_undone("Could not check a rule"), "Could not check a rule");
    }

    #[test]
    fn every_kind_that_clients_know_has_its_words() {
        let kinds = "tool_name syntax empty_arguments split_calls drop_repeat decode_json unwrap rename_key nest_key \
                     drop_empty drop_default drop_echo parse_string stringify wrap_in_list ascii_form enum_spelling \
                     call_recovered call_dropped regenerated argument_kept argument_dropped confirmed value_changed \
                     value_forced text_repaired flagged unchecked conflict failed thinking_capped history_mended \
                     setting_dropped tools_shortened tool_shown tool_withdrawn";
        for kind in kinds.split(' ') {
            assert!(of_kind(kind).is_some(), "{kind} has no words");
        }
    }
}
