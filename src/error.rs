//! The one error type: what went wrong, where, why, and what may help.

use std::error::Error as StdError;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of a turnback operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
///
/// Its text names the cause in words that fit any program, so it mentions no command or flag.
/// A program can add its own hint by way of [`Error::remedy`].
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    path: Option<PathBuf>,
    cause: Option<Arc<dyn StdError + Send + Sync>>,
    remedy: Option<Remedy>,
    flush_failed: bool,
    /// The root of the workspace in which it arose, if an operation spans several.
    workspace: Option<PathBuf>,
}

/// The class of an [`Error`]. In JSON, its camel-case name is the error's `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// An argument is malformed or past a limit.
    InvalidInput,
    /// A settings file or a glob is not valid.
    Settings,
    /// There is no such session.
    NoSession,
    /// A name is the start of several sessions' ids. The command also reports this if none was
    /// named, and [more than one](crate::Session::rivals) may be meant.
    AmbiguousSession,
    /// No turn has begun, or the one named is not visible.
    NoTurn,
    /// Compaction has replaced the message that began the turn.
    Compacted,
    /// No open call has this id.
    UnknownCall,
    /// A call with this id is already open.
    CallOpen,
    /// The version or checkpoint asked for was never recorded.
    NotRecorded,
    /// Another process holds a call open, or uses the session.
    Busy,
    /// The session or the files changed after the plan was made. Nothing was done.
    Stale,
    /// Something in the store is damaged or missing.
    Damaged,
    /// The store was written by a newer turnback.
    NewerFormat,
}

/// What a person can do about an [`Error`]. Each program puts it in its own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Remedy {
    /// Choose from [`Home::sessions`](crate::Home::sessions).
    ListSessions,
    /// Choose from [`Session::resumable`](crate::Session::resumable).
    ListResumable,
    /// Choose a turn from [`Session::turns`](crate::Session::turns).
    ListTurns,
    /// Choose a turn, or one of its calls, from [`Session::turns`](crate::Session::turns).
    ListCalls,
    /// Choose from [`Session::versions`](crate::Session::versions).
    ListVersions,
    /// Choose a path from [`Session::diff`](crate::Session::diff).
    ListChanges,
    /// [Revert](crate::Session::revert) the turn with this seq.
    Revert(u64),
    /// [Revert what came after](crate::Revert::after) one of two test runs.
    RevertAfter {
        /// The call whose result is unknown, if the person knows that it passed.
        unknown: u64,
        /// Otherwise the last call that is known to have passed.
        passed: Option<u64>,
    },
    /// [Bring back](crate::Redo::of) the files of the undone turn with this seq.
    Redo(u64),
    /// Ask again with [`force`](crate::Undo::force).
    Force,
    /// Ask again, and [`keep`](crate::Undo::keep) the other workspace that [`Error::path`] names.
    KeepWorkspace,
    /// Open the session, which settles the operation that was cut off.
    OpenSession,
    /// Mend the store with [`Session::doctor`](crate::Session::doctor).
    Repair,
    /// Stream the version with [`Session::read_before`](crate::Session::read_before).
    Stream,
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file or folder that could not be used, where one is to blame.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// What the system reported, if this error comes from a system call.
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        let cause = self.0.cause.as_ref()?.downcast_ref::<io::Error>()?;
        Some(cause.kind())
    }

    /// What a person can do about it, beyond what the text says.
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            path: None,
            cause: None,
            remedy: None,
            flush_failed: false,
            workspace: None,
        }))
    }

    pub(crate) fn with_path(mut self, path: &Path) -> Self {
        self.0.path = Some(path.to_owned());
        self
    }

    /// Notes that this arose in the workspace at `root`.
    pub(crate) fn in_workspace(mut self, root: &Path) -> Self {
        self.0.workspace = Some(root.to_owned());
        self
    }

    pub(crate) fn workspace(&self) -> Option<&Path> {
        self.0.workspace.as_deref()
    }

    pub(crate) fn with_cause(mut self, cause: impl StdError + Send + Sync + 'static) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    /// Says one more thing after the message.
    pub(crate) fn adding(mut self, more: &str) -> Self {
        self.0.message = format!("{}; {more}", self.0.message);
        self
    }

    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message).with_remedy(Remedy::Repair)
    }

    pub(crate) fn not_recorded(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotRecorded, message)
    }

    pub(crate) fn newer_format(what: &str, folder: &Path, found: u64, supported: u32) -> Self {
        let message = format!(
            "the {what} in {} has format version {found}, and this turnback reads up to \
             {supported}; upgrade turnback",
            folder.display()
        );
        Self::new(ErrorKind::NewerFormat, message).with_path(folder)
    }

    /// After a failed flush nobody knows what is on the disk, so the operation must write
    /// nothing more.
    pub(crate) fn flush(cause: io::Error) -> Self {
        let message = format!("{cause}; the next operation settles whether this one took effect");
        let mut error = Self::from(cause);
        error.0.message = message;
        error.0.flush_failed = true;
        error
    }

    pub(crate) fn is_failed_flush(&self) -> bool {
        self.0.flush_failed
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let cause = self.0.cause.as_deref()?;
        Some(cause)
    }
}

// An error never changes once it is returned, so a panic cannot leave it half updated.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        let advice = match cause.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                "; free some space and try again"
            }
            io::ErrorKind::PermissionDenied => {
                "; check the permissions of that path and of its folder"
            }
            _ => "",
        };
        let mut error = Self::new(ErrorKind::Io, format!("{cause}{advice}"));
        if let Some(failed) = cause
            .get_ref()
            .and_then(|inner| inner.downcast_ref::<FailedAt>())
        {
            error = error.with_path(&failed.path);
        }
        error.with_cause(cause)
    }
}

/// Carries a path inside an [`io::Error`], until that becomes an [`Error`].
#[derive(Debug, thiserror::Error)]
#[error("failed to {action} `{}`: {source}", path.display())]
struct FailedAt {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

/// Adds to the error of a system call what was being done, and to which path.
pub(crate) trait IoContext {
    fn context(self, action: &'static str, path: &Path) -> Self;
}

impl<T> IoContext for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Self {
        self.map_err(|source| {
            let path = path.to_owned();
            io::Error::new(
                source.kind(),
                FailedAt {
                    action,
                    path,
                    source,
                },
            )
        })
    }
}
