//! Writing a command as the person would give it.

use super::choices::{Choice, Wording};

/// How the person gives a command, where they read the outcome.
pub enum Spelling {
    /// `program` runs turnback on the same session.
    Shell { program: String },
    /// `typed` is the command that was given, without its `prefix` and the `given` choices.
    Agent {
        prefix: &'static str,
        typed: String,
        given: Vec<Choice>,
        /// `turns` opens the picker, which reaches the earlier sessions too.
        has_picker: bool,
    },
}

impl Spelling {
    pub fn command(&self, words: &str) -> String {
        match self {
            Self::Shell { program } => format!("{program} {words}"),
            Self::Agent { prefix, .. } => format!("{prefix}{words}"),
        }
    }

    pub fn choice(&self, wording: &Wording) -> &'static str {
        match self {
            Self::Shell { .. } => wording.in_shell,
            Self::Agent { .. } => wording.in_agent,
        }
    }

    /// The word that has an undo return a further path.
    pub fn also(&self) -> &'static str {
        match self {
            Self::Shell { .. } => "--also",
            Self::Agent { .. } => "also",
        }
    }

    /// The command that was typed into an agent, with its choices.
    pub fn again(&self) -> Option<String> {
        let Self::Agent { typed, given, .. } = self else {
            return None;
        };
        let mut line = self.command(typed);
        for choice in given {
            line = line + " " + choice.in_agent();
        }
        Some(line)
    }

    /// The word of the command that has to go if `choice` is added to it.
    pub fn replaced_by(&self, choice: Choice) -> Option<&'static str> {
        let Self::Agent { given, .. } = self else {
            return None;
        };
        let earlier = given.iter().find(|earlier| earlier.excludes(choice))?;
        Some(earlier.in_agent())
    }
}
