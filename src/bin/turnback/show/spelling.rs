//! Writing a command as the person would give it.

/// How the person gives a command, where they read the outcome.
pub enum Spelling {
    /// `program` runs turnback on the same session.
    Shell { program: String },
    /// `again` is the command that was given, without its `prefix` and its choices.
    Agent { prefix: &'static str, again: String },
}

impl Spelling {
    pub fn command(&self, words: &str) -> String {
        match self {
            Self::Shell { program } => format!("{program} {words}"),
            Self::Agent { prefix, .. } => format!("{prefix}{words}"),
        }
    }

    /// One choice, which has these two forms.
    pub fn choice(&self, in_shell: &'static str, in_agent: &'static str) -> &'static str {
        match self {
            Self::Shell { .. } => in_shell,
            Self::Agent { .. } => in_agent,
        }
    }
}
