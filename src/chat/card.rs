//! A model as editors want it described.

/// What a server reports about one of its models. `None` is what it does not say.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct ModelCard {
    pub(crate) name: String,
    /// Seconds since the Unix epoch.
    pub(crate) created: Option<i64>,
    pub(crate) bytes: Option<u64>,
    pub(crate) parameters: Option<u64>,
    /// The tokens that one request may take.
    pub(crate) context: Option<u64>,
    pub(crate) loaded: bool,
    pub(crate) tools: bool,
    pub(crate) vision: bool,
    pub(crate) thinks: bool,
}
