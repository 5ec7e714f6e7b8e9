//! Every request that a session takes, and its result, as data.
//!
//! The command line, `turnback serve`, the hooks and the page all send a [`Request`] to
//! [`Session::answer`](crate::Session::answer). A program that embeds turnback can do the same, or
//! call the session's methods directly. The serde forms of these types are the documented JSON.
//!
//! ```
//! use turnback::protocol::{Method, Request};
//! use turnback::{Home, Options, Prompt};
//!
//! # let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! # let session = Options::new().home(Home::at(data.path())).open(project.path(), "chat")?;
//! let response = session.answer(Request::from(Prompt::new("hello")))?;
//! let begun = Prompt::output(response)?;
//! assert_eq!(session.turns()?[0].seq, begun.seq);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod call;
pub(crate) mod coverage;
mod failure;
pub mod json_rpc;
pub(crate) mod message;
mod methods;
pub(crate) mod record;
mod request;
pub(crate) mod review;
pub(crate) mod rewind;
pub(crate) mod turn;
pub(crate) mod upkeep;
mod warnings;

pub use crate::model::mend_json;
pub use coverage::GetCoverage;
pub use failure::Failure;
pub use methods::{
    Appended, Bytes, EndTurn, Events, FileDiffs, GetOutline, GetStatus, GetSurface, ListLog,
    ListSessions, Logged, Outline, Prepare, Prepared, ReadVersion, Resume, Resumed, Sessions,
};
#[cfg(test)]
pub(crate) use request::schemas;
pub use request::{Method, Request, Response};
