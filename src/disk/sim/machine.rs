//! What a test can do to a simulated machine.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::content::Survival;
use super::fingerprint::Fingerprint;
use super::process::Process;
use super::volume::{Traits, Volume};
use super::world::{Armed, Fault, Flushes, World};
use crate::disk::parallel::locked;

/// One machine's disk. [`Sim::spawn`] gives a process its view of it.
pub struct Sim(Arc<Mutex<World>>);

impl Sim {
    pub fn new(traits: Traits, flushes: Arc<Mutex<Flushes>>) -> Self {
        let volume = Volume::new(traits);
        let world = World {
            volume,
            alive: Vec::new(),
            handles: 0,
            calls: 0,
            events: None,
            locks: Vec::new(),
            armed: None,
            writers: Vec::new(),
            interludes: Vec::new(),
            flushes,
        };
        Self(Arc::new(Mutex::new(world)))
    }

    fn world(&self) -> MutexGuard<'_, World> {
        locked(&self.0)
    }

    /// A copy of the disk, pending writes included, on a machine where nothing runs.
    pub fn fork(&self) -> Self {
        let world = World {
            alive: Vec::new(),
            locks: Vec::new(),
            armed: None,
            writers: Vec::new(),
            interludes: Vec::new(),
            ..self.world().clone()
        };
        Self(Arc::new(Mutex::new(world)))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.world().volume.fingerprint()
    }

    /// Puts the empty folder at `path`, and all that is made in it, on a device of its own.
    pub fn mount(&self, path: &Path) -> io::Result<()> {
        let volume = &mut self.world().volume;
        let folder = volume.existing(path, false)?;
        volume.nodes[folder].stat.device = folder as u64 + 1;
        Ok(())
    }

    pub fn spawn(&self) -> Process {
        let mut world = self.world();
        world.alive.push(true);
        Process {
            world: self.0.clone(),
            id: world.alive.len() - 1,
            bystander: false,
        }
    }

    /// A process that plays the tools and the person. Its flushes are neither noted nor dropped.
    pub fn bystander(&self) -> Process {
        Process {
            bystander: true,
            ..self.spawn()
        }
    }

    /// Makes `fault` hit `process` once it has made `after` calls that the fault could hit.
    pub fn arm(&self, process: &Process, fault: Fault, after: u32) {
        self.world().armed = Some(Armed {
            process: process.id,
            fault,
            after,
            struck: false,
        });
    }

    /// Runs `act` once `process` has made `after` more calls.
    #[cfg(test)]
    pub fn interject(&self, process: &Process, after: u32, act: impl Fn() + Send + Sync + 'static) {
        self.world().interludes.push(super::world::Interlude {
            process: process.id,
            after,
            act: Arc::new(act),
        });
    }

    /// Drops the interludes that have not run, and returns how many those are.
    #[cfg(test)]
    pub fn cancel_interludes(&self) -> usize {
        let interludes = std::mem::take(&mut self.world().interludes);
        interludes.len()
    }

    /// How many calls all processes have made on the disk so far.
    #[cfg(test)]
    pub fn calls_made(&self) -> u64 {
        self.world().calls
    }

    /// Gives the machine file events.
    #[cfg(test)]
    pub fn set_events(&self, events: super::Events) {
        self.world().events = Some(events);
    }

    /// Lets an event for `path` arrive. It merges with one that is waiting.
    #[cfg(test)]
    pub fn deliver_event(&self, path: crate::model::RelPath) {
        let world = &mut *self.world();
        if let Some(super::Events::Late(arrived)) = &mut world.events {
            arrived.insert(path, world.volume.now);
        }
    }

    /// Mends the disk. Returns whether the fault struck.
    pub fn disarm(&self) -> bool {
        self.world().armed.take().is_some_and(|armed| armed.struck)
    }

    /// Kills every process, and leaves to `survival` what was not flushed.
    pub fn cut_power(&self, survival: Survival) {
        let mut world = self.world();
        world.alive.fill(false);
        world.locks.clear();
        world.volume.cut_power(survival);
    }

    #[cfg(test)]
    pub fn set_clock_back(&self, time: Duration) {
        let volume = &mut self.world().volume;
        volume.now = volume.now - time;
    }

    /// Leaves a placeholder at `path`. Opening that fetches its content again.
    #[cfg(test)]
    pub fn evict(&self, path: &std::path::Path) {
        let volume = &mut self.world().volume;
        let inode = volume.existing(path, false).unwrap();
        volume.set_placeholder(inode, true);
    }

    /// Makes each read of the file at `path` fail with `error`, or mends it.
    #[cfg(test)]
    pub fn set_read_error(&self, path: &Path, error: Option<io::ErrorKind>) {
        let volume = &mut self.world().volume;
        let inode = volume.existing(path, false).unwrap();
        volume.nodes[inode].read_error = error;
    }

    /// Has new inodes take the numbers of deleted ones.
    #[cfg(test)]
    pub fn reuse_inode_numbers(&self) {
        self.world().volume.reuses_numbers = true;
    }

    #[cfg(test)]
    pub fn set_inode_number(&self, path: &Path, number: u64) {
        let volume = &mut self.world().volume;
        let inode = volume.existing(path, false).unwrap();
        volume.nodes[inode].stat.inode = number;
    }

    /// Waits for the next twentieth of a second. Runs that have made different numbers of calls then
    /// go on from the same time, and write the same bytes.
    #[cfg(test)]
    pub fn round_clock_up(&self) {
        const STEP: u64 = 50_000_000;
        let volume = &mut self.world().volume;
        let past = u64::try_from(volume.now.0).unwrap() % STEP;
        volume.wait(Duration::from_nanos(STEP - past));
    }

    pub fn wait(&self, time: Duration) {
        self.world().volume.wait(time);
    }
}
