//! The rules as tables. Times and samples are plain values here, so nothing waits.

mod activity;
mod ruling;
mod verdict;

use std::time::Duration;

use super::Run;
use crate::log::event::ToolRun;
use crate::model::{Doubt, Kind, Nanos, Stat, Verdict};

const UNSURE: Verdict = Verdict::Doubt(Doubt::NoEvidence);
const SLOW: Run = Run::Finished(ToolRun {
    started: None,
    quick: false,
});

fn at(millis: u64) -> Nanos {
    Nanos(1_000_000_000_123_000) + Duration::from_millis(millis)
}

fn stat(inode: u64, written_at: u64) -> Stat {
    Stat {
        kind: Kind::File,
        mode: 0o644,
        uid: 0,
        gid: 0,
        links: 1,
        size: 0,
        device: 0,
        inode,
        mtime: at(written_at),
        ctime: at(written_at),
        born: None,
        birth_can_change: false,
        is_placeholder: false,
    }
}
