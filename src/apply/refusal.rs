//! Why drafting some writes gives none: they are refused, or something has failed.

use std::io;

use crate::error::Error;

pub type DraftResult<T> = Result<T, DraftError>;

pub enum DraftError {
    /// The writes cannot be made as things are, for this reason. It is shown as a conflict.
    Refusal(String),
    /// Any other error. It ends the operation.
    Failure(Error),
}

pub fn refusal(why: impl Into<String>) -> DraftError {
    DraftError::Refusal(why.into())
}

impl From<Error> for DraftError {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

impl From<io::Error> for DraftError {
    fn from(error: io::Error) -> Self {
        Self::Failure(error.into())
    }
}
