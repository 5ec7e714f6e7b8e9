//! The ends of calls that nobody waits for.
//!
//! A guarded call stays open until its end is logged. So the end of a cancelled future, and one that
//! could not be written, wait here, and are logged before the session's next operation.

use std::sync::Mutex;

use crate::disk::locked;
use crate::error::{Error, ErrorKind};
use crate::protocol::call::End;
use crate::record::linked;
use crate::transaction::Shared;

#[derive(Default)]
pub struct PendingEnds {
    ends: Mutex<Vec<End>>,
    /// Held while ends are being logged, so that no operation overtakes them.
    logging: Mutex<()>,
}

impl PendingEnds {
    /// Adds an end, without waiting for the disk.
    pub fn add(&self, end: End) {
        locked(&self.ends).push(end);
    }

    /// Keeps an end that has failed, unless another attempt would be pointless.
    pub fn keep_for_retry(&self, end: End, error: &Error) {
        if !matches!(
            error.kind(),
            ErrorKind::UnknownCall | ErrorKind::InvalidInput
        ) {
            self.add(end);
        }
    }

    pub fn log_all(&self, session: &Shared) {
        let _logging = locked(&self.logging);
        let ends = std::mem::take(&mut *locked(&self.ends));
        for end in ends {
            if let Err(error) = linked::end_call(session, &end) {
                self.keep_for_retry(end, &error);
            }
        }
    }
}
