//! The command's errors. Here a library error gains the hint that names a command or a flag.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use turnback::protocol::Failure;
use turnback::{ErrorKind, Remedy};

pub type Result<T, E = CommandError> = std::result::Result<T, E>;

/// What went wrong, and what would help. Each front puts the second into its own words.
#[derive(Debug, Serialize, Deserialize)]
pub struct CommandError {
    failure: Failure,
    remedy: Option<Remedy>,
}

impl CommandError {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            failure: Failure::new(kind, message),
            remedy: None,
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub fn kind(&self) -> ErrorKind {
        self.failure.kind
    }

    /// The message and its hint. `program` runs turnback on the session that the error is about.
    pub fn text_for(&self, program: &str) -> String {
        match self.remedy.and_then(|remedy| hint(remedy, program)) {
            Some(hint) => format!("{}; {hint}", self.failure),
            None => self.failure.to_string(),
        }
    }

    /// The message inside an agent, whose commands take no flags.
    pub fn text_in_agent(&self) -> String {
        match self.remedy {
            Some(Remedy::Force | Remedy::KeepWorkspace) => self.failure.to_string(),
            _ => self.to_string(),
        }
    }

    /// The error as the protocol sends it.
    pub fn with_hint(&self) -> Failure {
        Failure::new(self.kind(), self)
    }

    /// The same, for a front that has no commands or flags.
    pub fn without_hint(self) -> Failure {
        self.failure
    }
}

impl Display for CommandError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text_for("turnback"))
    }
}

/// Puts a remedy into words. Those that take or list a session's numbers start with `program`.
fn hint(remedy: Remedy, program: &str) -> Option<String> {
    Some(match remedy {
        Remedy::ListSessions => "`turnback sessions` lists them".into(),
        Remedy::ListResumable => "`turnback resume` lists those that have".into(),
        Remedy::ListTurns => format!("`{program} log` lists the turns"),
        Remedy::ListCalls => format!("`{program} log --calls` lists them"),
        Remedy::ListVersions => format!("`{program} log PATH` lists a file's versions"),
        Remedy::ListChanges => format!("`{program} diff --stat` lists them"),
        Remedy::Revert(seq) => format!("use `{program} revert {seq}`"),
        Remedy::Redo(seq) => format!("`{program} redo {seq}` brings back its files"),
        Remedy::RevertAfter { unknown, passed } => {
            let otherwise = passed.map(|passed| {
                format!("; `{program} revert --after {passed}` returns to the last known pass")
            });
            let otherwise = otherwise.unwrap_or_default();
            format!("if it did, `{program} revert --after {unknown}` returns to it{otherwise}")
        }
        Remedy::Force => "--force goes ahead all the same".into(),
        Remedy::KeepWorkspace => "--keep with that folder does the rest without it".into(),
        Remedy::OpenSession => "run `turnback status` on it".into(),
        Remedy::Repair => "`turnback doctor --fix` mends what it can".into(),
        Remedy::Stream => "use `turnback restore --stdout`".into(),
        _ => return None,
    })
}

impl From<turnback::Error> for CommandError {
    fn from(error: turnback::Error) -> Self {
        Self {
            remedy: error.remedy(),
            failure: error.into(),
        }
    }
}

impl From<std::io::Error> for CommandError {
    fn from(error: std::io::Error) -> Self {
        turnback::Error::from(error).into()
    }
}

impl From<serde_json::Error> for CommandError {
    fn from(error: serde_json::Error) -> Self {
        Self::invalid(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_flag_is_suggested_inside_an_agent() {
        let mut error = CommandError::new(ErrorKind::Busy, "busy");
        error.remedy = Some(Remedy::Force);
        assert!(error.to_string().contains("--force"));
        assert_eq!(error.text_in_agent(), "busy");
    }
}
