//! The calls that sync and flush on Linux and macOS, and what to do where one is refused.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::io::{Errno, retry_on_intr};

use super::interface::FlushKind;

/// What file systems answer to a call that they do not have. On macOS the first two differ, and the
/// standard library knows only the second as `Unsupported`.
const REFUSALS: [Errno; 5] = [
    Errno::NOTSUP,
    Errno::OPNOTSUPP,
    Errno::NOTTY,
    Errno::INVAL,
    Errno::NOSYS,
];

/// Whether `call` was carried out. It is false if the file system has no such call.
pub fn is_supported(call: io::Result<()>) -> io::Result<bool> {
    let is_refusal = |error| Errno::from_io_error(error).is_some_and(|raw| REFUSALS.contains(&raw));
    match &call {
        Err(error) if is_refusal(error) => Ok(false),
        _ => call.map(|()| true),
    }
}

/// Makes the best flush that the file system has. Only a refusal leads to a second try, since after
/// a real failure the next flush may succeed although the data is gone.
fn best_of(full: io::Result<()>, plain: impl FnOnce() -> io::Result<()>) -> io::Result<FlushKind> {
    Ok(if is_supported(full)? {
        FlushKind::Full
    } else if is_supported(plain())? {
        FlushKind::Plain
    } else {
        FlushKind::Refused
    })
}

/// The standard library has no plain `fsync`: on macOS both of its flushes are `F_FULLFSYNC`.
fn fsync(file: &File) -> io::Result<()> {
    Ok(retry_on_intr(|| rustix::fs::fsync(file))?)
}

pub fn sync(file: &File, _path: &Path) -> io::Result<()> {
    is_supported(fsync(file)).map(drop)
}

pub fn flush(file: &File, _path: &Path) -> io::Result<FlushKind> {
    best_of(file.sync_all(), || fsync(file))
}

pub fn flush_data(file: &File) -> io::Result<()> {
    best_of(file.sync_data(), || fsync(file)).map(drop)
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    sync(&File::open(path)?, path)
}

pub fn flush_folder(path: &Path) -> io::Result<()> {
    flush(&File::open(path)?, path).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_refusal_falls_back_to_a_plain_fsync() {
        let cases = [
            (Ok(()), Err(Errno::IO), Ok(FlushKind::Full)),
            (Err(Errno::NOTSUP), Ok(()), Ok(FlushKind::Plain)),
            (Err(Errno::OPNOTSUPP), Ok(()), Ok(FlushKind::Plain)),
            (Err(Errno::NOTTY), Ok(()), Ok(FlushKind::Plain)),
            (Err(Errno::INVAL), Ok(()), Ok(FlushKind::Plain)),
            (Err(Errno::INVAL), Err(Errno::INVAL), Ok(FlushKind::Refused)),
            (Err(Errno::NOTSUP), Err(Errno::IO), Err(Errno::IO)),
            (Err(Errno::IO), Ok(()), Err(Errno::IO)),
            (Err(Errno::NOSPC), Ok(()), Err(Errno::NOSPC)),
            // This is how ext4 answers once an error has made it read-only.
            (Err(Errno::ROFS), Ok(()), Err(Errno::ROFS)),
        ];
        for (full, plain, expected) in cases {
            let found = best_of(full.map_err(Into::into), || Ok(plain?));
            let found = found.map_err(|error| Errno::from_io_error(&error).unwrap());
            assert_eq!(found, expected, "{full:?}, then {plain:?}");
        }
    }
}
