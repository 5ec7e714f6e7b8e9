//! The picker, and the questions that come before an undo, redo, revert or restore.
//!
//! A dialog holds no state. Each option of a [`Question`] carries the whole [`Step`] that it leads
//! to, so a front only shows the question and hands back the step that was chosen. A question is only
//! displayed, never logged, and so it may quote files.

mod answers;
mod asking;
mod commits;
pub mod last_change;
mod picker;
pub mod question;
pub mod rewind;
pub mod step;

use turnback::{Outcome, Session};

use self::question::Question;
use self::rewind::Rewind;
use self::step::Step;
use crate::error::Result;

/// What the person is told once they have cancelled.
pub const CANCELLED: &str = "Nothing was changed.";

/// What a step has led to.
pub enum Reply {
    /// Nothing has been done yet.
    Ask(Box<Question>),
    /// The rewind has been tried, with the choices that were made.
    Finished(Box<(Rewind, Outcome)>),
    /// The picker has no turn to offer.
    NoTurns,
    Cancelled,
}

/// Where a dialog takes place.
pub struct Dialog<'a> {
    /// The session that the person is in. Only its turns can be undone with their conversation.
    pub session: &'a Session,
    /// The agent whose earlier sessions the picker lists too.
    pub agent: Option<&'a str>,
    /// How many lines of a diff fit on one page.
    pub diff_lines: usize,
}

impl Dialog<'_> {
    pub fn take(&self, step: Step) -> Result<Reply> {
        let question = match step {
            Step::Cancel => return Ok(Reply::Cancelled),
            Step::Rewind(rewind, answers) => {
                let session = rewind.session_beside(self.session)?;
                return asking::advance(&session, *rewind, answers);
            }
            Step::Turns(page) => self.turns(page.as_ref())?,
            Step::Turn(turn) => Some(self.turn(&turn)?),
            Step::Diff(turn, from) => Some(self.diff(&turn, from)?),
            Step::Files(turn, from) => Some(self.files(&turn, from)?),
        };
        Ok(question.map_or(Reply::NoTurns, |question| Reply::Ask(question.into())))
    }
}
