//! A file in a session's folder that says which agent drives the session.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use turnback::{SessionInfo, path_from_text};

use super::file;

const FILE: &str = "host";

pub struct HostMark {
    /// The agent's name on the command line.
    pub host: String,
    pub last_recorded: SystemTime,
}

/// Notes that `host` has just begun a turn.
pub fn write(store: &Path, host: &str) {
    let _ = file::write(&store.join(FILE), host);
}

pub fn read(store: &Path) -> Option<HostMark> {
    let path = store.join(FILE);
    let host = fs::read_to_string(&path)
        .ok()
        .filter(|host| !host.is_empty())?;
    let last_recorded = path.metadata().ok()?.modified().ok()?;
    Some(HostMark {
        host,
        last_recorded,
    })
}

/// Fills in the agent of each session.
pub fn name_agents(sessions: &mut [SessionInfo]) {
    for info in sessions {
        let mark = path_from_text(&info.store)
            .ok()
            .and_then(|store| read(&store));
        info.agent = mark.map(|mark| mark.host);
    }
}
