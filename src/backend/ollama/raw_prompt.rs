//! Shows a model its tools whole, in the layout that it was trained on.
//!
//! Ollama drops most schema keywords, and its templates print the rest as compact JSON or as Go structs. So we have it
//! render the prompt around stand-ins, put the client's tools in their places, and generate from that text. This rests
//! on the undocumented `_debug_render_only`, and skips Ollama's parsers, so it is kept to what has been measured:
//! Granite on Ollama 0.24, which gets 10 more of 100 BFCL cases right.

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::chat::Request;
use crate::format::ChatTemplate;
use crate::json::{Fields, Node, spaced, to_raw};

const MEASURED_VERSION: &str = "0.24.";
const MEASURED_ARCHITECTURE: &str = "granite";

/// The start of a stand-in's name.
const MARK: &str = "tooljig-stand-in-";
const COMPACT_WRAPPER: &str = r#"{"type":"function","function":"#;
/// Ollama 0.24 prints `{{ . }}` and `{{ .Function }}` as Go structs. A tool then starts with this text.
const STRUCT_WRAPPER: &str = "{function <nil> ";
/// What follows a stand-in's name in such a struct.
const STRUCT_END: &str = "  { <nil> <nil> [] {}}}";
/// What `/api/generate` shares with `/api/chat`.
const SHARED_FIELDS: [&str; 9] =
    ["model", "options", "stream", "format", "keep_alive", "truncate", "shift", "logprobs", "top_logprobs"];

/// `show` is from `/api/show`. Granite 3 has the same architecture as Granite 4, and other call tags.
pub(super) fn is_measured(version: &str, show: &Value) -> bool {
    version.starts_with(MEASURED_VERSION)
        && show["model_info"]["general.architecture"] == MEASURED_ARCHITECTURE
        && show["template"].as_str().is_some_and(|template| ChatTemplate::read(template).tags().is_some())
        && show["remote_host"].is_null()
}

/// Whether the request needs nothing that a raw prompt loses: images, or the dropping of old messages.
pub(super) fn suits(Request { settings, history, .. }: &Request) -> bool {
    let has_images =
        history.may_have_attachments() && history.messages().iter().any(|message| !message.attachments.is_empty());
    !has_images && (!settings.has("truncate") || settings.peek("truncate") == Some(false))
}

/// The chat as a request for its rendered prompt, with a stand-in for each of `count` tools.
pub(super) fn question(chat: Fields, count: usize) -> Fields {
    let stand_in = |index| json!({"type": "function", "function": {"name": format!("{MARK}{index}")}});
    let tools: Vec<Value> = (0..count).map(stand_in).collect();
    chat.with("tools", &tools).with("stream", &false).with("_debug_render_only", &true)
}

/// The prompt in Ollama's answer, with `functions` in it. `None` unless it shows each stand-in once, in a known form.
pub(super) fn prompt(answer: &[u8], functions: &[Fields]) -> Option<String> {
    let rendered: String = Fields::parse(answer).ok()?.peek::<Fields>("_debug_info")?.peek("rendered_template")?;
    if rendered.matches(MARK).count() != functions.len() {
        return None;
    }
    let (mut prompt, mut rest) = (String::new(), rendered.as_str());
    for (index, function) in functions.iter().enumerate() {
        let (before, after) = around_stand_in(rest, index)?;
        rest = after;

        let unwrapped = [COMPACT_WRAPPER, STRUCT_WRAPPER].into_iter().find_map(|wrapper| before.strip_suffix(wrapper));
        let (before, wrapper) = unwrapped.map_or((before, ""), |before| (before, COMPACT_WRAPPER));
        prompt.push_str(before);
        // A template may print all the tools as one list.
        prompt.extend((before == "},").then_some(' '));
        prompt.push_str(&spaced(wrapper));
        // Read and written again, since a client's `\u00e9` is `é` in training.
        prompt.push_str(&spaced(&Node::parse(to_raw(function).get()).ok()?.to_string()));
    }
    Some(prompt + rest)
}

/// The text before and after the first stand-in, if that is the one with this index.
fn around_stand_in(text: &str, index: usize) -> Option<(&str, &str)> {
    let (before, from_name) = text.split_at(text.find(MARK)?);
    let after_name = from_name.strip_prefix(&format!("{MARK}{index}"))?;
    if let Some(after) = after_name.strip_prefix(STRUCT_END) {
        return Some((before.strip_suffix('{')?, after));
    }
    let before = before.strip_suffix(r#"{"name":""#).filter(|_| after_name.starts_with('"'))?;
    let from = text.get(before.len()..)?;
    let mut stand_in = serde_json::Deserializer::from_str(from).into_iter::<IgnoredAny>();
    stand_in.next()?.ok()?;
    Some((before, from.get(stand_in.byte_offset()..)?))
}

/// The chat as a request to `/api/generate`.
pub(super) fn generation(chat: &Fields, prompt: &str) -> Fields {
    let shared = chat.iter().filter(|(key, _)| SHARED_FIELDS.contains(key));
    shared.fold(Fields::default(), |body, (key, value)| body.with(key, value)).with("prompt", prompt).with("raw", &true)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = r#"{"name": "a", "parameters": {"title": "é,<b>", "maximum": 1.50}}"#;

    /// `template` has `@0` and `@1` where Ollama prints the two stand-ins.
    fn filled(template: &str) -> Option<String> {
        let printed = |index| format!(r#"{{"name":"{MARK}{index}","parameters":{{"type":"","properties":null}}}}"#);
        let rendered = template.replace("@0", &printed(0)).replace("@1", &printed(1));
        let functions = [r#"{"name":"a","parameters":{"title":"\u00e9,<b>",  "maximum":1.50}}"#, r#"{"name":"b"}"#];
        let answer = json!({"_debug_info": {"rendered_template": rendered}}).to_string();
        prompt(answer.as_bytes(), &functions.map(|text| Fields::parse(text.as_bytes()).unwrap()))
    }

    #[test]
    fn each_usual_form_of_template_gets_the_trained_layout() {
        let (compact, loose) = (COMPACT_WRAPPER, r#"{"type": "function", "function": "#);
        let lines = format!("<tools>\n{loose}{FIRST}}}\n{loose}{{\"name\": \"b\"}}}}\n</tools> {{\"x\":1}}");
        for wrapper in [compact, loose] {
            assert_eq!(filled(&format!("<tools>\n{wrapper}@0}}\n{wrapper}@1}}\n</tools> {{\"x\":1}}")).unwrap(), lines);
        }
        let list = format!("[{loose}{FIRST}}}, {loose}{{\"name\": \"b\"}}}}]");
        assert_eq!(filled(&format!("[{compact}@0}},{compact}@1}}]")).unwrap(), list);
    }

    #[test]
    fn tools_printed_as_go_structs_get_the_trained_layout() {
        let loose = r#"{"type": "function", "function": "#;
        let wanted = format!("<tools>\n{loose}{FIRST}}}\n{loose}{{\"name\": \"b\"}}}}\n</tools>");
        for line in [
            r#"{"type": "function", "function": {tooljig-stand-in-#  { <nil> <nil> [] {}}}}"#,
            "{function <nil> {tooljig-stand-in-#  { <nil> <nil> [] {}}}}",
        ] {
            let rendered = format!("<tools>\n{}\n{}\n</tools>", line.replace('#', "0"), line.replace('#', "1"));
            assert_eq!(filled(&rendered).unwrap(), wanted);
        }
    }

    #[test]
    fn a_prompt_that_does_not_show_each_tool_once_in_a_known_form_is_not_used() {
        for template in ["@0", "@1 @0", "@0 @1 @1", &format!("@0 @1 {MARK}0"), &format!("- {MARK}0\n- {MARK}1")] {
            assert_eq!(filled(template), None, "{template}");
        }
    }

    #[test]
    fn only_the_measured_version_and_family_qualify() {
        let qualifies = |version: &str, architecture: &str, template: &str| {
            let show = json!({"model_info": {"general.architecture": architecture}, "template": template});
            is_measured(version, &show)
        };
        assert!(qualifies("0.24.0", "granite", "<tool_call> arguments"));
        assert!(!qualifies("0.25.0", "granite", "<tool_call> arguments"));
        assert!(!qualifies("0.24.0", "qwen2", "<tool_call> arguments"));
        assert!(!qualifies("0.24.0", "granite", "<|tool_call|> arguments"));
    }
}
