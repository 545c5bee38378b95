//! The names of the advisory checks, as the user and the report have them.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantArray;

const ALL: &str = "all";
const NONE: &str = "none";

/// In the order in which they run. A loop shows only after repair, since the history has the repaired calls.
#[derive(Clone, Copy, Debug, Eq, PartialEq, serde::Serialize, strum::IntoStaticStr, VariantArray)]
#[serde(into = "&str")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum CheckName {
    Repeat,
    Copy,
    Evidence,
    Grammar,
    Edit,
    Write,
    Loop,
    Stall,
    Claim,
}

/// What one word of `--skip-check` stands for.
#[derive(Clone, Debug)]
pub(crate) struct CheckNames(Vec<CheckName>);

impl CheckNames {
    pub(crate) fn parser() -> impl TypedValueParser<Value = Self> {
        let checks = || CheckName::VARIANTS.iter().copied();
        // Stored config files may name this check, which no longer exists.
        let retired = PossibleValue::new("aim").hide(true);
        PossibleValuesParser::new(
            checks().map(<&str>::from).chain([ALL, NONE]).map(PossibleValue::new).chain([retired]),
        )
        .map(move |word| Self(checks().filter(|check| word == ALL || word == <&str>::from(check)).collect()))
    }

    pub(super) fn contains(&self, check: CheckName) -> bool {
        self.0.contains(&check)
    }
}
