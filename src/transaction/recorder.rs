//! The parts of a locked session that look at the workspace.

use super::resident::{Loaded, Resident};
use crate::attribution::WriteMonitor;
use crate::error::Result;
use crate::git::WatchCache;
use crate::home::Presence;
use crate::log::Log;
use crate::model::Sighting;
use crate::scan::{SaveRecorder, ScanRequest, ScanRules, Scanner};
use crate::settings::LiveSettings;
use crate::store::Store;

/// What code that observes takes. What it finds counts only once the caller appends it.
pub struct Recorder<'a> {
    pub log: &'a Log,
    pub store: &'a mut Store,
    pub scanner: &'a mut Scanner,
    pub git_cache: &'a mut WatchCache,
    pub monitor: &'a mut WriteMonitor,
    pub saves: &'a mut SaveRecorder,
    pub presence: &'a mut Presence,
    pub settings: &'a mut LiveSettings,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(loaded: &'a mut Loaded, resident: &'a mut Resident) -> Self {
        Self {
            log: &loaded.log,
            store: &mut loaded.store,
            scanner: &mut loaded.scanner,
            git_cache: &mut loaded.git_cache,
            monitor: &mut resident.monitor,
            saves: &mut resident.saves,
            presence: &mut resident.presence,
            settings: &mut resident.settings,
        }
    }

    /// Runs [`Scanner::scan`] with the scope that the settings and the log give.
    pub fn scan(&mut self, request: &ScanRequest) -> Result<Vec<Sighting>> {
        let state = self.log.state();
        let room = match (state.files.protection, state.files.wider_added) {
            (Some(protection), Some(added)) => protection.room.saturating_sub(added),
            _ => u64::MAX,
        };
        let limit = state.files.protection.map(|protection| protection.limit);
        self.settings.widen(limit);
        let earlier = self.settings.rules_if_scope_were(&state.files.scope);
        let rules = ScanRules {
            current: self.settings.rules(),
            earlier: earlier.as_ref(),
            room,
        };
        self.scanner.scan(self.store, &rules, request)
    }
}
