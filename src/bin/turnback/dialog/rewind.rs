//! An undo, redo, revert or restore as one value, which a dialog can carry and add choices to.

use serde::{Deserialize, Serialize};
use turnback::{
    GitChoice, OnConflict, Outcome, Redo, Restore, Revert, Session, Undo, path_from_text,
};

use crate::client::Client;
use crate::error::Result;
use crate::show::outcome::Verb;

#[derive(Clone, Serialize, Deserialize)]
pub struct Rewind {
    /// The id of the session that it acts on.
    pub session: String,
    pub target: Target,
    pub git: Option<GitChoice>,
    pub on_conflict: Option<OnConflict>,
    /// The paths to leave as they are.
    pub keep: Vec<String>,
    pub force: bool,
}

/// What is taken back or brought back.
#[derive(Clone, Serialize, Deserialize)]
pub enum Target {
    Undo(UndoTarget),
    Redo,
    /// The files of this undone turn.
    BringBack(u64),
    Revert(Revert),
    /// A revert of one turn, or with a path of its changes there.
    RevertTurn(u64, Option<String>),
    Restore(Restore),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UndoTarget {
    /// The first turn to undo; by default the last one.
    pub turn: Option<u64>,
    pub keep_files: bool,
    pub keep_context: bool,
    pub keep_jobs: bool,
    pub also: Vec<String>,
}

impl Rewind {
    /// A rewind for which no choice has been made.
    pub fn new(session: &str, target: Target) -> Self {
        Self {
            session: session.into(),
            target,
            git: None,
            on_conflict: None,
            keep: Vec::new(),
            force: false,
        }
    }

    /// The session that it acts on, which is `current` or another one of that workspace.
    pub fn session_beside(&self, current: &Session) -> Result<Session> {
        session_beside(current, &self.session)
    }

    pub fn verb(&self) -> Verb {
        match self.target {
            Target::Undo(_) => Verb::Undo,
            Target::Redo => Verb::Redo,
            Target::BringBack(_) => Verb::BringBack,
            Target::Revert(_) | Target::RevertTurn(..) => Verb::Revert,
            Target::Restore(_) => Verb::Restore,
        }
    }

    pub fn takes_git_choice(&self) -> bool {
        matches!(self.verb(), Verb::Undo | Verb::Revert)
    }

    pub fn preview(&self, session: &Session) -> Result<Outcome> {
        self.request(session, true, None)
    }

    /// Makes the request. With the token of a `plan`, it does exactly that or fails as stale.
    pub fn request(&self, session: &Session, dry_run: bool, plan: Option<&str>) -> Result<Outcome> {
        // The four requests have methods of the same names, and no trait for them.
        macro_rules! ask {
            ($request:expr) => {{
                let mut request = $request
                    .dry_run(dry_run)
                    .force(self.force)
                    .on_conflict(self.on_conflict.unwrap_or_default());
                for path in &self.keep {
                    request = request.keep(path_from_text(path)?);
                }
                if let Some(token) = plan {
                    request = request.plan(token);
                }
                Client::new(session).ask(request)
            }};
        }
        match &self.target {
            Target::Undo(undo) => ask!(self.git.into_iter().fold(undo.request()?, Undo::git)),
            Target::Redo => ask!(Redo::new()),
            Target::BringBack(seq) => ask!(Redo::of(*seq)),
            Target::Revert(revert) => ask!(self.git.into_iter().fold(revert.clone(), Revert::git)),
            Target::RevertTurn(seq, path) => {
                let path = path.as_deref().map(path_from_text).transpose()?;
                let revert = path.into_iter().fold(Revert::of(*seq), Revert::path);
                ask!(self.git.into_iter().fold(revert, Revert::git))
            }
            Target::Restore(restore) => ask!(restore.clone()),
        }
    }

    /// Names the turn that the `preview` of an undo has found. An answer then stays about that turn,
    /// and a choice about git does not complete an earlier undo instead.
    pub fn pin_turn(&mut self, preview: &Outcome) {
        if let Target::Undo(undo) = &mut self.target
            && preview.completes.is_none()
        {
            undo.turn = undo.turn.or(preview.turns.first().map(|turn| turn.seq));
        }
    }
}

impl UndoTarget {
    fn request(&self) -> Result<Undo> {
        let mut undo = self
            .turn
            .map_or_else(Undo::last_turn, Undo::turn)
            .keep_files(self.keep_files)
            .keep_context(self.keep_context)
            .keep_jobs(self.keep_jobs);
        for path in &self.also {
            undo = undo.also(path_from_text(path)?);
        }
        Ok(undo)
    }
}

/// The session with this id in the workspace of `current`.
pub fn session_beside(current: &Session, id: &str) -> Result<Session> {
    if id == current.id() {
        return Ok(current.clone());
    }
    Ok(current.sibling(id)?)
}
