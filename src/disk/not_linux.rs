//! What macOS and Windows do in place of Linux's extras.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::model::Nanos;

pub fn flush_volume(_path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn start_writeback(_file: &std::fs::File, _offset: u64, _length: u64) {}

/// Windows stamps files from a clock that ticks every 16 ms.
pub fn file_clock() -> Nanos {
    Nanos::from(SystemTime::now()) - Duration::from_millis(20)
}

/// Neither system can tell when its queue of events is drained, so an event may always be late.
pub fn reports_every_change(_path: &Path) -> bool {
    false
}
