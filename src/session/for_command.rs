//! What only the `turnback` command asks of a session. None of it is part of the public interface.

use std::path::PathBuf;

use super::handle::Session;
use crate::error::Result;
use crate::protocol::call::Call;
use crate::record::workspace;

#[doc(hidden)]
impl Session {
    /// The root of the workspace from which a conversation of this id has come here, if one has.
    pub fn first_root(&self) -> Option<PathBuf> {
        self.shared().location().first_root()
    }

    /// Whether this session records a conversation that began in another workspace.
    pub fn is_linked(&self) -> bool {
        self.shared().location().is_linked()
    }

    /// Whether the beginning or the end of a turn would now have nothing to settle or to tell: no
    /// call is open, and nothing has been put back since the last prompt. This never waits.
    pub fn is_at_rest(&self) -> bool {
        workspace::is_at_rest(self.shared().location())
    }

    /// Whether the first snapshot is still to be finished. This never waits.
    pub fn awaits_first_snapshot(&self) -> bool {
        let location = self.shared().location();
        let log = location.home.peek(&location.folder);
        log.is_none_or(|log| {
            !log.state().has_whole_baseline() && log.state().files.disabled.is_none()
        })
    }

    /// Whether [`Session::finish`] has come since the last turn began. This never waits.
    pub fn is_finished(&self) -> bool {
        let location = self.shared().location();
        let log = location.home.peek(&location.folder);
        log.is_some_and(|log| log.state().finished)
    }

    /// Makes `call` count as this process's own, even if another process begins it. Undo is then
    /// busy for as long as the call is open and this process lives.
    pub fn hold(&self, mut call: Call) -> Result<Call> {
        call.holder = Some(self.shared().lock()?.resident.presence.announce()?);
        Ok(call)
    }
}
