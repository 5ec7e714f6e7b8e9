//! Telling a file that cannot be read from a machine that cannot read just now.
//!
//! To log a file as unreadable loses its changes, while a failed capture is made up for by the next.
//! But one damaged file must not fail every capture.

use std::io::{self, ErrorKind};
use std::path::Path;

use super::interface::Disk;
use super::system::{DEVICE_ERRORS, SHORTAGES};
use crate::error::{IoContext, Result};

/// What an error in reading a file tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    /// The file itself: it is missing, say, or access is denied.
    File,
    /// A device or a server has failed. That may pass, and may concern this file alone.
    Device,
    /// Descriptors or memory have run out.
    Shortage,
}

fn cause_of(error: &io::Error) -> Cause {
    // `IoContext` keeps the system's own error as the source of its own.
    let mut innermost = error;
    while let Some(source) = std::error::Error::source(innermost).and_then(|it| it.downcast_ref()) {
        innermost = source;
    }
    let is_in =
        |codes: &[i32]| (innermost.raw_os_error()).is_some_and(|code| codes.contains(&code));
    match error.kind() {
        ErrorKind::OutOfMemory | ErrorKind::Interrupted => Cause::Shortage,
        ErrorKind::Deadlock | ErrorKind::TimedOut | ErrorKind::WouldBlock => Cause::Device,
        _ if is_in(SHORTAGES) => Cause::Shortage,
        _ if is_in(DEVICE_ERRORS) => Cause::Device,
        _ => Cause::File,
    }
}

/// Whether an error may be gone at the next attempt.
pub fn may_pass(error: &io::Error) -> bool {
    cause_of(error) != Cause::File
}

impl dyn Disk + '_ {
    /// Reads something below `folder`, and tries again after an error that may pass.
    ///
    /// The inner error says that this one thing is unreadable. The outer one says that nothing can
    /// be told of it: there is a shortage, `folder` does not answer either, or `read` itself gave up.
    pub fn read_patiently<T>(
        &self,
        folder: &Path,
        mut read: impl FnMut() -> Result<io::Result<T>>,
    ) -> Result<io::Result<T>> {
        match read()? {
            Err(error) if may_pass(&error) => {}
            settled => return Ok(settled),
        }
        let error = match read()? {
            Ok(found) => return Ok(Ok(found)),
            Err(error) => error,
        };
        match cause_of(&error) {
            Cause::File => {}
            Cause::Device => drop(self.folder(folder)?.names().context("list", folder)?),
            Cause::Shortage => return Err(error).context("read in", folder)?,
        }
        Ok(Err(error))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn an_errors_cause_is_known_with_or_without_its_path() {
        for (code, cause) in [
            (libc::EMFILE, Cause::Shortage),
            (libc::ENOMEM, Cause::Shortage),
            (libc::EIO, Cause::Device),
            (libc::ETIMEDOUT, Cause::Device),
            (libc::EACCES, Cause::File),
            (libc::ELOOP, Cause::File),
        ] {
            let bare = || Err::<(), _>(io::Error::from_raw_os_error(code));
            let named = || bare().context("read", Path::new("a"));
            let errors = [bare(), named(), named().context("read", Path::new("a"))];
            let found = errors.map(|error| cause_of(&error.unwrap_err()));
            assert_eq!(found, [cause; 3], "{code}");
        }
    }
}
