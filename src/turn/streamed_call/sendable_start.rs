//! Which part of an unfinished call is beyond doubt, and so may be sent.

use std::collections::HashSet;

use crate::chat::{Call, InputKind};
use crate::json::Node;
use crate::repair::{self, CallVerdict, Fault};
use crate::review::Setup;
use crate::schema::{Place, Types, Violation};
use crate::workspace::may_become_edit;

/// A `maxLength` from here on is a limit that no model's file is likely to reach.
const AMPLE_LENGTH: u64 = 1 << 16;

/// A call up to the middle of a long string, and closed there.
pub(super) struct SendableStart {
    pub(super) tool: String,
    /// Their last value is that string.
    pub(super) arguments: String,
}

impl SendableStart {
    /// `None` where the call must wait until it is whole. Its only fault may be that keys are still to come.
    pub(super) fn of(written: Call, setup: &Setup) -> Option<Self> {
        let as_written = Node::parse(&written.arguments).ok()?;
        let (tool, mut arguments) = repaired(&written, &as_written, setup)?;
        let offered = setup.offer.tools.get(&tool)?;
        // Plain text is valid wherever it is cut, so it could not be withdrawn.
        let is_wanted = setup.policy.streams_arguments_of(&tool)
            && offered.spec.input == InputKind::Json
            && !offered.spec.runs_in_proxy
            && setup.offer.forced_tool().is_none_or(|forced| forced == tool);
        let root = offered.prepared.schema.root();
        let is_edit = may_become_edit(&Call::new(&tool, arguments.to_string()), &root, setup.policy.file_tool(&tool));
        let (string, place) = last_value(&arguments, root.clone());
        if !is_wanted || is_edit || string != last_value(&as_written, root).0 || !takes_any_text(&place) {
            return None;
        }
        if arguments == as_written {
            return Some(Self { tool, arguments: written.arguments });
        }
        // What a repair makes of a short argument can depend on those that follow it.
        if let Node::Object(members) = &mut arguments {
            let (open, untouched) = (members.pop(), as_written.members().iter().collect::<HashSet<_>>());
            members.retain(|member| untouched.contains(member));
            members.extend(open);
        }
        Some(Self { tool, arguments: arguments.to_string() })
    }
}

/// The tool that is meant, and the arguments after any repair.
fn repaired(written: &Call, as_written: &Node, setup: &Setup) -> Option<(String, Node)> {
    match repair::review(written, &setup.offer.toolset, setup.policy.repair) {
        CallVerdict::Valid(_) => Some((written.name.clone(), as_written.clone())),
        CallVerdict::Repaired { calls, .. } => {
            let [Call { name, arguments }] = <[Call; 1]>::try_from(calls).ok()?;
            Some((name, Node::parse(&arguments).ok()?))
        }
        CallVerdict::Faulty(Fault { tool, arguments, violations, .. }) => {
            tool.zip(arguments).filter(|_| violations.iter().all(|it| it.keyword == Violation::MISSING_KEY))
        }
    }
}

/// The value that is written last, at any depth.
fn last_value<'n, 's>(node: &'n Node, place: Place<'s>) -> (&'n Node, Place<'s>) {
    match (node.members().last(), node.items().split_last()) {
        (Some((key, value)), _) => last_value(value, place.key(key)),
        (_, Some((item, before))) => last_value(item, place.item(before.len())),
        _ => (node, place),
    }
}

/// Whether a string that fits here still fits however it goes on.
fn takes_any_text(place: &Place) -> bool {
    place.types().difference(place.listed_types()).contains(Types::STRING)
        && ["pattern", "format", "not"].iter().all(|keyword| place.keyword(keyword).next().is_none())
        && place.keyword("maxLength").all(|length| length.as_u64().is_some_and(|length| length >= AMPLE_LENGTH))
}
