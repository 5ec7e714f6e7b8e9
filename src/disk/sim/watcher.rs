//! File events on the simulated disk. A test decides which of them arrive, and when.

use std::collections::BTreeMap;

use super::process::Process;
use crate::disk::interface::{Hints, Watcher};
use crate::disk::parallel::locked;
use crate::model::{Nanos, RelPath};

/// How a simulated machine delivers file events.
#[derive(Clone)]
#[cfg_attr(not(test), expect(dead_code, reason = "the fuzzer has no events"))]
pub enum Events {
    /// Its queue is ordered, but always overflows. So every look is a whole sweep.
    Overflowing,
    /// They may be late. These have arrived.
    Late(BTreeMap<RelPath, Nanos>),
}

impl Watcher for Process {
    fn watch(&self, _folder: &RelPath, _device: u64) -> bool {
        false
    }

    fn is_incomplete(&self) -> bool {
        false
    }

    fn may_be_late(&self) -> bool {
        matches!(locked(&self.world).events, Some(Events::Late(_)))
    }

    fn drain(&mut self) -> Option<Hints> {
        Some(match locked(&self.world).events.as_mut()? {
            Events::Overflowing => Hints::Anywhere,
            Events::Late(arrived) => Hints::At(std::mem::take(arrived)),
        })
    }
}
