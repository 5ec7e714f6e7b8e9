//! What the person should know about a session.

use crate::error::{Error, Result};
use crate::log::event::Body;
use crate::model::{Notice, NoticeKind};
use crate::transaction::{Reader, Transaction};

/// A turn with more warnings than this has made its point.
const MAX_KEPT: usize = 20;

/// Those that hold for as long as their cause does.
pub fn standing(reader: Reader) -> Vec<Notice> {
    let mut notices = Vec::new();
    if let Some(problem) = reader.settings_problem {
        notices.push(Notice::new(NoticeKind::Settings, problem.to_string()));
    }
    if let Some(why) = &reader.state.files.disabled {
        let message = format!("no files are recorded or restored: {why}");
        notices.push(Notice::new(NoticeKind::NotRecording, message));
    }
    for path in &reader.state.own_writes.left_by_recovery {
        let message =
            format!("{path} could not be rolled back after an interruption, and was left as it is");
        notices.push(Notice::new(NoticeKind::RollbackIncomplete, message));
    }
    notices.extend(reader.scanner.notices());
    notices
}

/// The standing ones, and those that were told during the last turn.
pub fn all(reader: Reader) -> Vec<Notice> {
    let mut notices = standing(reader);
    for told in &reader.state.warnings {
        if !notices.contains(told) {
            notices.push(told.clone());
        }
    }
    notices
}

/// Logs what a result tells, since an agent's hook has no way to show it.
pub fn keep(transaction: &mut Transaction, told: &[Notice]) -> Result<()> {
    use NoticeKind::{NotRecording, RollbackIncomplete, Settings};
    for notice in told {
        let any_process_finds_it =
            matches!(notice.kind, Settings | NotRecording | RollbackIncomplete);
        let kept = &transaction.state().warnings;
        if !any_process_finds_it && kept.len() < MAX_KEPT && !kept.contains(notice) {
            transaction.append(Body::Warning(notice.clone()))?;
        }
    }
    Ok(())
}

pub fn capture_failed(error: &Error) -> Notice {
    let message = format!("the workspace could not be recorded: {error}");
    Notice::new(NoticeKind::CaptureFailed, message)
}

pub fn root_missing(reader: Reader) -> Option<Notice> {
    let location = reader.location;
    let is_missing = matches!(location.disk().stat(&location.root), Ok(None));
    is_missing.then(|| {
        let message = format!(
            "{} is gone; if it was moved, open the session in its new place",
            location.root.display()
        );
        Notice::new(NoticeKind::RootMissing, message)
    })
}
