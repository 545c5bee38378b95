use super::*;
use crate::chat::{ApiError, ErrorKind};
use crate::json::Fields;
use crate::prompt::{drop_refused_setting, stated_context};

fn overflow(message: &str) -> ApiError {
    ApiError { kind: ErrorKind::ContextLength, ..ApiError::bad_request(message) }
}

#[test]
fn only_the_one_setting_that_an_error_blames_is_dropped() {
    let settings = json!({
        "max_tokens": 32000, "user": "ada", "seed": 1, "top_p": 1, "stop": ["."], "reasoning_effort": "high",
        "chat_template_kwargs": {"enable_thinking": true},
    });
    let refusal = |message: &str| ApiError::bad_request(message);
    for (error, dropped) in [
        (refusal("Unexpected reasoning effort high."), Some("reasoning_effort")),
        (refusal("Unrecognized request argument: 'seed'"), Some("seed")),
        (refusal("Prefill is incompatible with enable_thinking."), Some("enable_thinking")),
        (overflow("You requested 32900 tokens (900 in the messages, 32000 in the completion)"), Some("max_tokens")),
        (overflow("request (9000 tokens) exceeds the available context size"), None),
        (refusal("max_tokens must be at least 1"), None),
        (refusal("roles must alternate user and assistant"), None),
        (refusal("'stop' is not supported"), None),
        (refusal("bad input: {'seed': 1, 'top_p': 1}"), None),
    ] {
        let mut request = Request { settings: Fields::of(&to_raw(&settings)).unwrap(), ..Request::default() };
        assert_eq!(drop_refused_setting(&mut request, &error).as_deref(), dropped, "{error}");
        let left = to_raw(&request.settings).to_string();
        for key in ["max_tokens", "user", "seed", "top_p", "stop", "reasoning_effort", "enable_thinking"] {
            assert_eq!(left.contains(key), dropped != Some(key), "{error}: {key}");
        }
    }
}

#[test]
fn an_overflow_error_may_state_the_context() {
    for (message, context) in [
        ("This model's maximum context length is 32768 tokens and your request has 900", Some(32_768)),
        ("request (9000 tokens) exceeds the available context size (8192 tokens)", Some(8192)),
        ("The prompt exceeds the context window. It has 9000 tokens", None),
    ] {
        assert_eq!(stated_context(&overflow(message)), context);
    }
}
