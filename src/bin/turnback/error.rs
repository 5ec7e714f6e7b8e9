//! The command's errors. Here a library error gains the hint that names a command or a flag.

use std::fmt::Display;

use turnback::protocol::Failure;
use turnback::{ErrorKind, Remedy};

pub type Result<T, E = CommandError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CommandError(#[from] pub Failure);

impl CommandError {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Failure::new(kind, message))
    }

    pub fn invalid(message: impl Display) -> Self {
        Self(Failure::invalid(message))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

fn hint(remedy: Remedy) -> Option<String> {
    let words = match remedy {
        Remedy::ListSessions => "`turnback sessions` lists them",
        Remedy::ListResumable => "`turnback resume` lists those that have",
        Remedy::ListTurns => "`turnback log` lists the turns",
        Remedy::ListCalls => "`turnback log --calls` lists them",
        Remedy::ListVersions => "`turnback log PATH` lists a file's versions",
        Remedy::ListChanges => "`turnback diff --stat` lists them",
        Remedy::Revert(seq) => return Some(format!("use `turnback revert {seq}`")),
        Remedy::Redo(seq) => return Some(format!("`turnback redo {seq}` brings back its files")),
        Remedy::RevertAfter { unknown, passed } => {
            let otherwise = passed.map(|passed| {
                format!("; `turnback revert --after {passed}` returns to the last known pass")
            });
            let otherwise = otherwise.unwrap_or_default();
            return Some(format!(
                "if it did, `turnback revert --after {unknown}` returns to it{otherwise}"
            ));
        }
        Remedy::Force => "--force goes ahead all the same",
        Remedy::OpenSession => "run `turnback status` on it",
        Remedy::Repair => "`turnback doctor --fix` mends what it can",
        Remedy::Stream => "use `turnback restore --stdout`",
        _ => return None,
    };
    Some(words.into())
}

impl From<turnback::Error> for CommandError {
    fn from(error: turnback::Error) -> Self {
        match error.remedy().and_then(hint) {
            Some(hint) => Self::new(error.kind(), format!("{error}; {hint}")),
            None => Self(error.into()),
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
