//! The helper's own process.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use interprocess::local_socket::Stream;
use interprocess::local_socket::traits::ListenerExt;
use turnback::Session;

use super::transport::{self, HelperInfo, binary_on_disk};
use super::{LOCK, NOT_AWAITED, idle_limit, postponed};
use crate::answer;
use crate::error::Result;
use crate::state::make_private_folders;

const MAX_REQUEST: u64 = 16 << 20;
const HEARTBEAT: Duration = Duration::from_millis(200);
const CHECK_EVERY: Duration = Duration::from_secs(2);

/// Lets the helper exit only between pieces of work.
struct Activity {
    /// Each piece of work holds a read lock.
    working: RwLock<()>,
    last_finished: Mutex<Instant>,
}

impl Activity {
    fn track<T>(&self, work: impl FnOnce() -> T) -> T {
        let _working = self.working.read();
        let result = work();
        if let Ok(mut last_finished) = self.last_finished.lock() {
            *last_finished = Instant::now();
        }
        result
    }

    fn is_idle(&self) -> bool {
        self.last_finished
            .lock()
            .is_ok_and(|last| last.elapsed() >= idle_limit())
    }
}

/// Serves until it is idle, its store is gone, or its binary has been replaced. If the agent ends
/// during the first snapshot, it finishes that and leaves.
pub fn run(session: &Session) -> Result<()> {
    #[cfg(unix)]
    let _ = rustix::process::setsid();
    let store = session.store();
    make_private_folders(store)?;
    let lock = File::create(store.join(LOCK))?;
    // A client holds the lock for a moment, to see whether a helper has it.
    let pause = |_: &u32| thread::sleep(Duration::from_millis(1));
    if lock.try_lock().is_err() && !(0..20).inspect(pause).any(|_| lock.try_lock().is_ok()) {
        return Ok(());
    }
    let (listener, info) = transport::listen(store)?;
    let info = &info;
    let has_its_store = || HelperInfo::read(store).as_ref() == Some(info);

    let activity = &Activity {
        working: RwLock::new(()),
        last_finished: Mutex::new(Instant::now()),
    };
    let has_outlived_agent = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let was_first = session.awaits_first_snapshot();
            let _ = activity.track(|| (postponed::carry_out(session), session.prepare()));
            if was_first && session.is_finished() {
                has_outlived_agent.store(true, Relaxed);
            }
        });
        scope.spawn(|| {
            for stream in listener.incoming().flatten() {
                // The session has moved with its root, so the client must answer for itself.
                if !has_its_store() {
                    continue;
                }
                let serve = move || answer(session, activity, info, &stream);
                let _ = thread::Builder::new().spawn_scoped(scope, serve);
            }
        });
        loop {
            thread::sleep(CHECK_EVERY.min(idle_limit()));
            // Work for a store that is gone is of no use to anyone.
            let no_work = activity.working.try_write();
            let is_outdated = binary_on_disk().as_ref() != Some(&info.binary);
            let is_done = activity.is_idle() || is_outdated || has_outlived_agent.load(Relaxed);
            if !has_its_store() {
                info.clear_address();
                std::process::exit(0);
            } else if no_work.is_ok() && is_done {
                info.clear(store);
                std::process::exit(0);
            }
        }
    })
}

fn answer(
    session: &Session,
    activity: &Activity,
    info: &HelperInfo,
    mut stream: &Stream,
) -> io::Result<()> {
    stream.write_all(info.greeting.as_bytes())?;
    let mut line = Vec::new();
    BufReader::new(stream.take(MAX_REQUEST)).read_until(b'\n', &mut line)?;
    activity.track(|| {
        if line.trim_ascii() == NOT_AWAITED.as_bytes() {
            let _ = stream.write_all(b"null\n");
            return postponed::carry_out(session);
        }
        let reply = with_heartbeat(stream, || {
            postponed::carry_out(session)?;
            let request = serde_json::from_slice(&line).ok();
            io::Result::Ok(request.map(|request| answer::answer(session, request)))
        })?;
        stream.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())
    })
}

/// Sends an empty line now and then, for as long as `work` runs.
fn with_heartbeat<T>(mut stream: &Stream, work: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                if stream.write_all(b"\n").is_err() {
                    break;
                }
            }
        });
        // Dropping this ends the heartbeat, even if the work panics.
        let _running = running;
        work()
    })
}
