//! What may be wrong with an edit, a write or a command.

/// Each is displayed as a clause for the report, which quotes nothing of the conversation.
#[derive(Clone, Copy, Debug, Eq, PartialEq, strum::Display)]
pub(crate) enum Problem {
    #[strum(to_string = "the old text is not in the file")]
    Nowhere,
    #[strum(to_string = "an earlier edit has already changed the old text")]
    Stale,
    #[strum(to_string = "the old text is in the file more than once")]
    Several,
    #[strum(to_string = "the old text is not written as the file has it")]
    OtherForm,
    #[strum(to_string = "the same old text has already failed")]
    FailedBefore,
    #[strum(to_string = "the new text is the same as the old")]
    ChangesNothing,
    #[strum(to_string = "the file has this change already")]
    AlreadyMade,
    #[strum(to_string = "the new text repeats lines that stand next to the old text")]
    Doubled,
    #[strum(to_string = "a placeholder stands for code that the file has")]
    Placeholder,
    #[strum(to_string = "the content is empty, and the file has text")]
    Emptied,
    #[strum(to_string = "the content has a masked value in place of the real one")]
    Masked,
    #[strum(to_string = "the new text has the mark of a text that was cut short")]
    CutShort,
    #[strum(to_string = "the new text has the line numbers of a read")]
    LineNumbers,
    #[strum(to_string = "the new text has backslash escapes in place of line breaks or characters")]
    Escapes,
    #[strum(to_string = "HTML entities stand in place of signs")]
    Entities,
    #[strum(to_string = "the new text has curly quotes in place of straight ones")]
    CurlyQuotes,
    #[strum(to_string = "the new lines end in LF, and the file's in CRLF")]
    LineEndings,
    #[strum(to_string = "the new lines are indented with spaces, and the file's with tabs")]
    Spaces,
}

/// A problem with a new text, which the agent would write to the file without complaint.
pub(super) struct NewTextFlaw {
    pub(super) problem: Problem,
    /// The text that was probably meant. It is never delivered: the model's answer is compared with it.
    pub(super) meant: Option<String>,
}

impl Problem {
    pub(super) fn flaw(self, meant: Option<String>) -> NewTextFlaw {
        NewTextFlaw { problem: self, meant }
    }
}
