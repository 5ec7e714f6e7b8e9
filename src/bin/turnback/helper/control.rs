//! Starting, asking and stopping a session's helper.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use interprocess::local_socket::Stream;
use serde::de::DeserializeOwned;
use turnback::Session;
use turnback::protocol::{Prepare, Prepared, Request};

use super::detach::{kill, spawn_detached};
use super::transport::{HelperInfo, peer_pid};
use super::{LOCK, NOT_AWAITED, idle_limit, postponed};
use crate::error::Result;

/// After this long without a byte, the helper is given up.
const MAX_SILENCE: Duration = Duration::from_secs(2);
/// After this many heartbeats, which take a second, the person is told of the wait.
const BEATS_BEFORE_TELLING: usize = 5;

static ON_WAIT: OnceLock<fn(&str)> = OnceLock::new();

/// Leaves the beginning or the end of a turn to the helper. Returns false if it must be waited for.
pub fn postpone(session: &Session, request: Request) -> bool {
    if idle_limit().is_zero()
        || !session.is_at_rest()
        || postponed::add(session.store(), request).is_err()
    {
        return false;
    }
    match Connection::to_compatible(session.store()) {
        Some(helper) => drop(helper.exchange(NOT_AWAITED.into())),
        // One that is still starting finds the request by itself.
        None => start(session),
    }
    true
}

/// Waits for what has been postponed, so that the log shows it.
pub fn wait_for_postponed(session: &Session) {
    if postponed::list(session.store()).is_empty() {
        return;
    }
    if let Some(helper) = Connection::to_compatible(session.store()) {
        helper.exchange(String::new());
    }
    let _ = postponed::carry_out(session);
}

/// From here on, this process tells the person of a long wait for a helper.
pub fn say_when_waiting(tell: fn(&str)) {
    let _ = ON_WAIT.set(tell);
}

/// Has the helper log what has changed so far, and returns whether it has. It alone has watched who
/// wrote, and it needs no sweep.
pub fn catch_up(session: &Session) -> bool {
    let helper = Connection::to_compatible(session.store());
    let reply = helper.and_then(|helper| helper.ask::<Prepared>(&Prepare::default().into()));
    matches!(reply, Some(Ok(_)))
}

/// A connection to a helper. It serves for one request.
pub struct Connection {
    stream: Stream,
    info: HelperInfo,
}

impl Connection {
    fn open(store: &Path) -> Option<Self> {
        let info = HelperInfo::read(store)?;
        Some(Self {
            stream: info.connect(store).ok()?,
            info,
        })
    }

    /// Connects to the helper of a store, if one runs that would do as this process does.
    pub fn to_compatible(store: &Path) -> Option<Self> {
        Self::open(store).filter(|helper| helper.info.is_compatible())
    }

    /// Has the helper answer. Returns `None` if it dies or hangs.
    pub fn ask<T: DeserializeOwned>(self, request: &Request) -> Option<Result<T>> {
        let reply = self.exchange(serde_json::to_string(request).ok()?)?;
        serde_json::from_str(&reply).ok()
    }

    /// The helper's process. The system says who listens, so that a pid from another container
    /// never hits the wrong one.
    fn pid(&self) -> Option<u32> {
        (peer_pid(&self.stream)? == i64::from(self.info.pid)).then_some(self.info.pid)
    }

    /// Sends a line and returns the reply, unless the helper has died or hangs.
    fn exchange(self, request: String) -> Option<String> {
        let (pid, stated_pid) = (self.pid(), self.info.pid);
        let mut beats = 0;
        let (sender, lines) = mpsc::channel();
        // A named pipe has no timeouts, so another thread waits on it.
        let talk = move || -> io::Result<()> {
            let mut reader = BufReader::new(&self.stream);
            let mut greeting = String::new();
            reader.read_line(&mut greeting)?;
            if greeting == self.info.greeting {
                (&self.stream).write_all((request + "\n").as_bytes())?;
                for line in reader.lines() {
                    let _ = sender.send(line?);
                }
            }
            Ok(())
        };
        thread::Builder::new().spawn(talk).ok()?;
        loop {
            match lines.recv_timeout(MAX_SILENCE) {
                Ok(heartbeat) if heartbeat.is_empty() => {
                    beats += 1;
                    if let Some(tell) = ON_WAIT.get().filter(|_| beats == BEATS_BEFORE_TELLING) {
                        tell(&format!("process {stated_pid} (turnback's helper)"));
                    }
                }
                Ok(reply) => return Some(reply),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(RecvTimeoutError::Timeout) => {
                    kill(pid?);
                    return None;
                }
            }
        }
    }
}

/// Whether a helper holds this store.
pub fn is_running(store: &Path) -> bool {
    File::open(store.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Starts a helper for the session, unless one runs.
pub fn start(session: &Session) {
    if idle_limit().is_zero() || is_running(session.store()) {
        return;
    }
    let Ok(binary) = std::env::current_exe() else {
        return;
    };
    let mut command = Command::new(binary);
    command.arg("-C").arg(session.root());
    command
        .arg(format!("--session={}", session.id()))
        .arg("helper");
    command.env("TURNBACK_HOME", session.home().path());
    // It must not keep the workspace from being removed or unmounted.
    command.current_dir(
        session
            .home()
            .path()
            .ancestors()
            .last()
            .unwrap_or(Path::new("/")),
    );
    let _ = spawn_detached(command.stdin(Stdio::null()));
}

/// Ends the session's helper, and waits until it has let go of the session.
pub fn stop(store: &Path) {
    for _ in 0..200 {
        if !is_running(store) {
            break;
        }
        // One that has only just started does not listen yet.
        if let Some(pid) = Connection::open(store).and_then(|helper| helper.pid()) {
            kill(pid);
        }
        thread::sleep(Duration::from_millis(5));
    }
    if let Some(info) = HelperInfo::read(store) {
        info.clear(store);
    }
}
