//! The daily removal of old sessions, on a thread of its own.

use std::sync::Mutex;
use std::thread::{self, JoinHandle};

use super::Home;
use crate::disk::locked;

/// Dropping it waits for a collection that is under way.
#[derive(Default)]
pub struct Collector(Mutex<Option<JoinHandle<()>>>);

impl Collector {
    pub fn start_if_due(&self, home: &Home) {
        let mut thread = locked(&self.0);
        let is_idle = thread.as_ref().is_none_or(JoinHandle::is_finished);
        if is_idle && home.disk().is_parallel() && home.is_gc_due() {
            let home = home.clone();
            *thread = thread::Builder::new()
                .spawn(move || home.gc_unattended())
                .ok();
        }
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        if let Some(thread) = locked(&self.0).take() {
            let _ = thread.join();
        }
    }
}
