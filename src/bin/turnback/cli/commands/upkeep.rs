//! The commands that look after the stored sessions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use turnback::{ErrorKind, Gc, Home, Notice, NoticeKind, Session, SessionInfo, path_from_text};

use crate::cli::args::{GcArgs, SessionsAction};
use crate::cli::invocation::Invocation;
use crate::error::{CommandError, Result};
use crate::helper;
use crate::show;
use crate::state::host_mark;
use crate::terminal::plain;

/// How often to try to remove a busy session. The page holds one for a moment at each look.
const TRIES_TO_REMOVE: u32 = 10;
const PAUSE: Duration = Duration::from_millis(30);

/// Whether `folder` lies in the workspace of a stored session.
pub fn is_around(session: &SessionInfo, folder: &Path) -> bool {
    let folder = dunce::canonicalize(folder).unwrap_or_default();
    !session.root.is_empty()
        && path_from_text(&session.root).is_ok_and(|root| folder.starts_with(root))
}

pub fn sessions(invocation: &Invocation, action: Option<SessionsAction>) -> Result<()> {
    let home = Home::from_env()?;
    let mut sessions = home.sessions()?;
    host_mark::name_agents(&mut sessions);
    let Some(SessionsAction::Remove { id }) = action else {
        sort_by_workspace(&mut sessions, &invocation.start);
        return invocation.print(&json!({"sessions": sessions}), |screen| {
            show::upkeep::sessions(screen, &sessions);
        });
    };
    let session = find_session(sessions, &id, &invocation.start)?;
    let store = path_from_text(&session.store)?;
    helper::stop(&store);
    let mut notices = Vec::new();
    match remove_when_free(&home, &session) {
        Err(left) if !store.exists() => {
            let message = format!("{left}; `turnback gc` tries again");
            notices.push(Notice::new(NoticeKind::CleanupFailed, message));
        }
        removed => removed?,
    }
    let warnings: Vec<_> = notices.iter().map(|notice| &notice.message).collect();
    let result = json!({"removed": [session], "warnings": warnings, "notices": notices});
    invocation.print(&result, |screen| {
        screen.warn(&notices);
        screen.line(format!(
            "Removed session {} of {}.",
            plain(&session.session),
            plain(&session.root)
        ));
    })
}

/// Puts the workspace around `start` first, and then the others, the last used first.
fn sort_by_workspace(sessions: &mut [SessionInfo], start: &Path) {
    let mut ranks = HashMap::new();
    for (position, info) in sessions.iter().enumerate() {
        let nearness = || {
            if is_around(info, start) {
                info.root.len()
            } else {
                0
            }
        };
        ranks
            .entry(info.root.clone())
            .or_insert_with(|| (Reverse(nearness()), position));
    }
    sessions.sort_by_key(|info| ranks.get(&info.root).copied());
}

fn remove_when_free(home: &Home, session: &SessionInfo) -> turnback::Result<()> {
    for _ in 1..TRIES_TO_REMOVE {
        match home.remove(session) {
            Err(error) if error.kind() == ErrorKind::Busy => std::thread::sleep(PAUSE),
            result => return result,
        }
    }
    home.remove(session)
}

/// Finds the session whose id is or starts with `name`, or whose store is that folder.
fn find_session(mut sessions: Vec<SessionInfo>, name: &str, start: &Path) -> Result<SessionInfo> {
    let id = SessionInfo::id_named(name, &sessions)?.map(String::from);
    sessions.retain(|session| Some(&session.session) == id.as_ref() || session.store == name);
    // Every workspace has a default session, so one elsewhere is never meant.
    if sessions.len() > 1 || id.as_deref() == Some(Session::DEFAULT_ID) {
        sessions.retain(|session| is_around(session, start));
    }
    let innermost = sessions
        .into_iter()
        .max_by_key(|session| session.root.len());
    innermost.ok_or_else(|| {
        let hint = "`turnback sessions` lists them, and -C names the workspace";
        CommandError::new(
            ErrorKind::NoSession,
            format!("there is no session {name:?} here; {hint}"),
        )
    })
}

pub fn gc(invocation: &Invocation, args: &GcArgs) -> Result<()> {
    let mut gc = Gc::new().dry_run(args.dry_run);
    if let Some(days) = args.keep_days {
        gc = gc.keep_days(days);
    }
    if let Some(bytes) = args.max_store_bytes {
        gc = gc.max_store_bytes(bytes);
    }
    let collected = Home::from_env()?.gc(gc)?;
    invocation.print(&collected, |screen| {
        show::upkeep::collected(screen, &collected, args.dry_run);
    })
}
