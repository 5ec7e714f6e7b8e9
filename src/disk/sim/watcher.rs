//! File events on the simulated disk. A test decides which of them arrive, and when.

use super::process::Process;
use super::world::Events;
use crate::disk::interface::{Hints, Watcher};
use crate::disk::parallel::locked;
use crate::model::RelPath;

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
