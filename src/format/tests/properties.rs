use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::families::TWO_CALLS;
use super::unknown_markup::UNKNOWN;
use super::{CAP, hermes, scan_parts, scan_with};
use crate::format::ReplySegment;

const SCRAPS: &[&str] = &[
    "\n",
    " ",
    "    ",
    "`",
    "```",
    "```json\n",
    "~~~",
    "\"",
    "'",
    "\\",
    "{",
    "}",
    "[",
    "]",
    "<",
    "> ",
    "é",
    "｜",
    "now",
    "Let me check.",
    "For example:",
    "Done.",
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "</parameter>",
];

/// Calls, pieces of calls, and the scraps that decide how they are read.
fn reply() -> impl Strategy<Value = String> {
    let fragment = (select([TWO_CALLS, UNKNOWN].concat()), any::<Index>(), any::<Index>()).prop_map(|(calls, a, b)| {
        let [a, b] = [a, b].map(|index| calls.floor_char_boundary(index.index(calls.len() + 1)));
        [&calls[..a], &calls[b..]].concat()
    });
    let part = prop_oneof![
        1 => select([TWO_CALLS, UNKNOWN].concat()).prop_map(str::to_owned),
        2 => fragment,
        4 => select(SCRAPS).prop_map(str::to_owned),
    ];
    prop::collection::vec(part, 0..6).prop_map(|parts| parts.concat())
}

fn split<'a>(text: &'a str, sizes: &[usize]) -> Vec<&'a str> {
    let (mut rest, mut parts) = (text, Vec::new());
    for size in sizes.iter().cycle() {
        if rest.is_empty() {
            break;
        }
        let (part, after) = rest.split_at(rest.ceil_char_boundary(*size));
        parts.push(part);
        rest = after;
    }
    parts
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_split_changes_the_result(
        reply in reply(),
        sizes in prop::collection::vec(1..12_usize, 1..6),
        cap in prop_oneof![3 => Just(CAP), 1 => 0..300_usize],
        cut_off in any::<bool>(),
    ) {
        for tags in [None, hermes()] {
            let whole = scan_with(tags, [reply.as_str()], cap, cut_off);
            prop_assert_eq!(scan_with(tags, split(&reply, &sizes), cap, cut_off), whole);
        }
    }

    #[test]
    fn text_keeps_its_bytes(reply in prop_oneof![reply(), any::<String>()], cut_off in any::<bool>()) {
        let (mut rest, mut after_call) = (reply.as_str(), false);
        for piece in scan_parts([reply.as_str()], CAP, cut_off) {
            if let ReplySegment::Text(text) = &piece {
                let start = if after_call { rest.find(text) } else { rest.starts_with(text).then_some(0) };
                prop_assert!(start.is_some(), "{text:?} is not next in {rest:?}");
                rest = &rest[start.unwrap() + text.len()..];
            } else {
                after_call = true;
            }
        }
        prop_assert!(after_call || rest.is_empty(), "{rest:?} was lost");
    }
}
