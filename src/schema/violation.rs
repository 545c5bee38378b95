//! What is wrong with a value, in words that a model can act on.

use std::collections::HashSet;
use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use super::{Place, Types};
use crate::json::Pointer;

/// No note or log line needs more, and a long array may break one rule in every item.
pub(super) const MAX_VIOLATIONS: usize = 64;
/// Keys or enum members that one rule spells out.
const MAX_LISTED: usize = 30;
const MAX_REVISITS: usize = 20_000;

/// One broken rule.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Violation {
    /// The faulty value. For a key that is missing or unknown, that key.
    pub(crate) pointer: Pointer,
    /// The schema keyword, or one of the constants below.
    pub(crate) keyword: &'static str,
    /// What is wanted. It never quotes an argument's value.
    pub(crate) rule: String,
}

impl Violation {
    /// A key that the schema does not know, whether it forbids other keys or is only read as closed.
    pub(crate) const UNKNOWN_KEY: &str = "additionalProperties";
    pub(crate) const MISSING_KEY: &str = "required";
    /// The text is not JSON that every client reads alike.
    pub(crate) const SYNTAX: &str = "syntax";
    /// No offered tool has the call's name.
    pub(crate) const NAME: &str = "name";
    /// A retry lost a safeguard that the draft had.
    pub(crate) const SAFEGUARD: &str = "guard";

    pub(crate) fn new(pointer: Pointer, keyword: &'static str, rule: impl Into<String>) -> Self {
        Self { pointer, keyword, rule: rule.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.pointer.is_root() { f.write_str(&self.rule) } else { write!(f, "{}: {}", self.pointer, self.rule) }
    }
}

/// "a, b, c", cut short if there are very many.
pub(crate) fn listing(items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(MAX_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Gathers violations, one for each pointer and keyword.
#[derive(Default)]
pub(super) struct ViolationList {
    seen: HashSet<(Pointer, &'static str)>,
    pub(super) violations: Vec<Violation>,
    /// How often the validator would come back to a value that it has seen, as counted while looking for invented keys.
    revisits: usize,
}

impl ViolationList {
    fn is_full(&self) -> bool {
        self.violations.len() >= MAX_VIOLATIONS
    }

    /// The validator remembers verdicts but not errors, so under a recursive union it lists them in exponential time.
    pub(super) fn can_list_errors(&self) -> bool {
        !self.is_full() && self.revisits <= MAX_REVISITS
    }

    pub(super) fn add(&mut self, pointer: Pointer, keyword: &'static str, rule: impl Into<String>) {
        if !self.is_full() && self.seen.insert((pointer.clone(), keyword)) {
            self.violations.push(Violation::new(pointer, keyword, rule));
        }
    }

    /// Adds the keys of `value`, at any depth, that stand in a closed object and are not known there.
    pub(super) fn add_invented_keys(&mut self, value: &Value, place: &Place, at: &Pointer) {
        let nests = |value: &Value| value.is_object() || value.is_array();
        self.revisits = self.revisits.saturating_add(place.routes() - 1);
        match value {
            Value::Object(members) => {
                let closed = place.is_closed();
                for (key, member) in members {
                    if self.is_full() {
                        return;
                    } else if closed && !place.knows(key) {
                        let keys = listing(place.known_keys());
                        let known = if keys.is_empty() {
                            "no key is named here".to_owned()
                        } else {
                            format!("the keys are {keys}")
                        };
                        self.add(at.with_trailing_token(key), Violation::UNKNOWN_KEY, format!("unknown key; {known}"));
                    } else if nests(member) {
                        self.add_invented_keys(member, &place.key(key), &at.with_trailing_token(key));
                    }
                }
            }
            Value::Array(items) if items.iter().any(nests) => {
                let tuple_len = place.tuple_len();
                let rest = place.item(tuple_len);
                for (index, item) in items.iter().enumerate().filter(|(_, item)| nests(item)) {
                    let own = (index < tuple_len).then(|| place.item(index));
                    self.add_invented_keys(item, own.as_ref().unwrap_or(&rest), &at.with_trailing_token(index));
                }
            }
            _ => {}
        }
    }

    pub(super) fn add_error(&mut self, error: &ValidationError) {
        let at = pointer_of(error);
        match error.kind() {
            Kind::Required { property } => {
                let key = at.with_trailing_token(property.as_str().unwrap_or_default());
                self.add(key, Violation::MISSING_KEY, "this required key is missing");
            }
            Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
                for key in unexpected.iter().take(MAX_VIOLATIONS) {
                    self.add(at.with_trailing_token(key), Violation::UNKNOWN_KEY, "this key is not allowed here");
                }
            }
            Kind::AnyOf { context } => self.add_union(at, "anyOf", context),
            Kind::OneOfNotValid { context } => self.add_union(at, "oneOf", context),
            // With no `properties` beside it, `additionalProperties: false` is reported against the object.
            Kind::FalseSchema
                if error.schema_path().as_str().ends_with("/additionalProperties")
                    && self.seen.iter().any(|(_, keyword)| *keyword == Violation::UNKNOWN_KEY) => {}
            kind => {
                let (keyword, rule) = rule(kind);
                self.add(at, keyword, rule);
            }
        }
    }

    /// A model learns little from "fits no branch", so this reports the branch that it seems to have meant.
    fn add_union(&mut self, at: Pointer, keyword: &'static str, branches: &[Vec<ValidationError<'static>>]) {
        let here = |error: &&ValidationError| error.instance_path().as_str() == at.as_str();
        let wanted = |errors: &[ValidationError]| {
            let wants: Vec<_> = errors.iter().filter(here).filter_map(|error| wanted_instead(error.kind())).collect();
            wants.last().cloned()
        };
        let wrong_tag = |error: &ValidationError| {
            matches!(error.kind(), Kind::Constant { .. } | Kind::Enum { .. })
                && pointer_of(error).count() == at.count() + 1
        };
        let near: Vec<_> = branches.iter().filter(|errors| wanted(errors).is_none()).collect();
        let meant = near.iter().min_by_key(|errors| (errors.iter().any(wrong_tag), errors.len()));
        match meant {
            None => {
                let wants: indexmap::IndexSet<_> = branches.iter().filter_map(|errors| wanted(errors)).collect();
                self.add(at, keyword, format!("must be one of: {}", listing(wants)));
            }
            Some(errors) if near.len() > 1 && errors.iter().any(wrong_tag) => {
                let Some(tag) = errors.iter().find(|error| wrong_tag(error)).map(pointer_of) else { return };
                let at_tag = near.iter().flat_map(|errors| errors.iter()).filter(|error| pointer_of(error) == tag);
                let wants: indexmap::IndexSet<_> = at_tag.filter_map(|error| wanted_instead(error.kind())).collect();
                self.add(tag, keyword, format!("must fit the other keys, and be one of: {}", listing(wants)));
            }
            Some(errors) => errors.iter().for_each(|error| self.add_error(error)),
        }
    }
}

fn pointer_of(error: &ValidationError) -> Pointer {
    Pointer::parse(error.instance_path().as_str()).unwrap_or_default()
}

/// What should stand in the place of a value that is of the wrong sort altogether.
fn wanted_instead(kind: &Kind) -> Option<String> {
    Some(match kind {
        Kind::Type { kind: TypeKind::Single(only) } => Types::named(&only.to_string()).in_words(),
        Kind::Type { kind: TypeKind::Multiple(set) } => {
            set.iter().map(|name| Types::named(&name.to_string())).collect::<Types>().in_words()
        }
        Kind::Constant { expected_value } => expected_value.to_string(),
        Kind::Enum { options } => listing(options.as_array().into_iter().flatten()),
        _ => return None,
    })
}

fn rule(kind: &Kind) -> (&'static str, String) {
    let instead = wanted_instead(kind).unwrap_or_default();
    match kind {
        Kind::Type { .. } => ("type", format!("must be {instead}")),
        Kind::Constant { .. } => ("const", format!("must be {instead}")),
        Kind::Enum { .. } => ("enum", format!("must be one of: {instead}")),
        Kind::Minimum { limit } => ("minimum", format!("must be at least {limit}")),
        Kind::Maximum { limit } => ("maximum", format!("must be at most {limit}")),
        Kind::ExclusiveMinimum { limit } => ("exclusiveMinimum", format!("must be more than {limit}")),
        Kind::ExclusiveMaximum { limit } => ("exclusiveMaximum", format!("must be less than {limit}")),
        Kind::MultipleOf { multiple_of } => ("multipleOf", format!("must be a multiple of {multiple_of}")),
        Kind::MinLength { limit } => ("minLength", format!("must have at least {limit} characters")),
        Kind::MaxLength { limit } => ("maxLength", format!("must have at most {limit} characters")),
        Kind::Pattern { pattern } => ("pattern", format!("must match the pattern {pattern}")),
        Kind::BacktrackLimitExceeded { .. } => ("pattern", "takes too long to match against its pattern".to_owned()),
        Kind::Format { format } => ("format", format!("must be in the format {format}{}", example(format))),
        Kind::MinItems { limit } => ("minItems", format!("must have at least {limit} items")),
        Kind::MaxItems { limit } => ("maxItems", format!("must have at most {limit} items")),
        Kind::AdditionalItems { .. } | Kind::UnevaluatedItems { .. } => ("items", "has too many items".to_owned()),
        Kind::UniqueItems => ("uniqueItems", "must not repeat an item".to_owned()),
        Kind::Contains | Kind::MinContains { .. } | Kind::MaxContains { .. } => {
            ("contains", "must have as many items that fit `contains` as the schema asks".to_owned())
        }
        Kind::MinProperties { limit } => ("minProperties", format!("must have at least {limit} keys")),
        Kind::MaxProperties { limit } => ("maxProperties", format!("must have at most {limit} keys")),
        Kind::PropertyNames { error } => ("propertyNames", format!("each key {}", rule(error.kind()).1)),
        Kind::OneOfMultipleValid { .. } => {
            ("oneOf", "must fit exactly one of the allowed forms, not several".to_owned())
        }
        Kind::Not { .. } => ("not", "has a form that the schema rules out".to_owned()),
        Kind::FalseSchema => ("false", "is not allowed here".to_owned()),
        _ => ("schema", "must fit the schema".to_owned()),
    }
}

/// The shape of a format, with letters for digits so that a model has no value to copy.
fn example(format: &str) -> &'static str {
    match format {
        "date" => " (YYYY-MM-DD)",
        "time" => " (hh:mm:ss, then Z or an offset)",
        "date-time" => " (YYYY-MM-DDThh:mm:ss, then Z or an offset)",
        "duration" => " (ISO 8601: PnDTnHnM)",
        "uri" => " (with a scheme, and with spaces and signs percent-encoded)",
        _ => "",
    }
}
