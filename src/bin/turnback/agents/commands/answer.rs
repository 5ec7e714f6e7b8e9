//! What a command gives back to the agent: a question, or the result in the agent's own commands.

use serde::Serialize;
use turnback::{Outcome, OutcomeStatus, PathNote, Session};

use super::words::{Name, Words};
use crate::agents::conversation::forks;
use crate::agents::hosts::Host;
use crate::dialog::question::{Facts, Question};
use crate::dialog::rewind::{Rewind, Target};
use crate::dialog::step::Step;
use crate::dialog::{Dialog, Reply};
use crate::error::{CommandError, Result};
use crate::show;
use crate::show::names::Names;
use crate::show::outcome::Verb;
use crate::show::spelling::Spelling;
use crate::terminal::{Screen, block, shell_word};

const TURNS_LISTED: usize = 30;
const DIFF_LINES: usize = 20;

/// The result of a command, as a plugin gets it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// For the person.
    pub text: String,
    /// It failed, or a conflict stopped it.
    pub is_refused: bool,
    /// The log has changed, so the conversation must follow.
    pub is_done: bool,
    /// The person has chosen to do nothing.
    pub is_cancelled: bool,
    /// Set once something has been tried: `undo`, `redo`, `revert` or `restore`.
    pub verb: Option<&'static str>,
    /// The undone prompt, to be put back for editing.
    pub prompt: Option<String>,
    #[serde(flatten)]
    pub facts: Facts,
    pub unprotected: Vec<PathNote>,
    /// What the person must answer first. Nothing has been done then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<Box<Question>>,
}

impl Answer {
    fn saying(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn refusal(text: impl Into<String>) -> Self {
        Self {
            is_refused: true,
            ..Self::saying(text)
        }
    }

    pub fn usage(host: &Host, name: Name) -> Self {
        Self::refusal(format!("Usage: {}{}", host.command_prefix, name.usage()))
    }
}

impl From<CommandError> for Answer {
    fn from(error: CommandError) -> Self {
        Self::refusal(block(&error.text_in_agent()).to_string())
    }
}

/// The conversation in which an answer is read.
pub struct Audience<'a> {
    pub host: &'a Host,
    pub session: &'a Session,
    pub conversation: &'a str,
}

impl Audience<'_> {
    /// Takes one step of a dialog.
    pub fn take(&self, step: Step) -> Result<Answer> {
        let dialog = Dialog {
            session: self.session,
            agent: Some(self.host.name),
            diff_lines: DIFF_LINES,
        };
        match dialog.take(step)? {
            Reply::Ask(mut question) => Ok(Answer {
                text: question.title.clone(),
                facts: std::mem::take(&mut question.facts),
                question: Some(question),
                ..Answer::default()
            }),
            Reply::Finished(result) => self.report(&result.0, result.1, true),
            Reply::NoTurns => self.list_turns(),
            Reply::Cancelled => Ok(Answer {
                is_cancelled: true,
                ..Answer::saying("Nothing was changed.")
            }),
        }
    }

    pub fn list_turns(&self) -> Result<Answer> {
        let page = self
            .session
            .turn_page(turnback::Page::newest(TURNS_LISTED))?;
        let mut screen = Screen::default();
        show::history::turns_in_agent(&mut screen, &page.turns, self.host.command_prefix);
        self.mention_fork(&mut screen);
        Ok(Answer::saying(screen.into_text()))
    }

    fn mention_fork(&self, screen: &mut Screen) {
        if let Some(earlier) = forks::earlier_session(self.session.home(), self.conversation) {
            screen.line(format!(
                "The earlier turns belong to another branch of this conversation. In a terminal, \
                 `{} log` lists them.",
                self.program_for(&earlier)
            ));
        }
    }

    /// How to run turnback on another session, in a terminal.
    fn program_for(&self, id: &str) -> String {
        let names = Names::always(self.session);
        format!("turnback --session {}", shell_word(names.session(id)))
    }

    /// Tells what has come of a rewind.
    pub fn report(&self, rewind: &Rewind, mut outcome: Outcome, can_ask: bool) -> Result<Answer> {
        outcome.clashes.clear();
        let verb = rewind.verb();
        // Completing an undo takes no turn, so there is none to name and no prompt to put back.
        let first_turn = outcome
            .turns
            .first()
            .filter(|_| outcome.completes.is_none());
        let words = Words::of(rewind, first_turn.map(|turn| turn.seq));
        let spelling = if rewind.session == self.session.id() {
            Spelling::Agent {
                prefix: self.host.command_prefix,
                typed: words.without_choices(),
                given: words.choices(),
                has_picker: can_ask,
            }
        } else {
            // The agent's commands do not reach an earlier session.
            let program = self.program_for(&rewind.session);
            Spelling::Shell { program }
        };
        let mut screen = Screen::default();
        let session = rewind.session_beside(self.session)?;
        show::outcome::outcome(&mut screen, &session, verb, &spelling, &outcome);
        if outcome.status == OutcomeStatus::Nothing && verb == Verb::Undo {
            self.mention_fork(&mut screen);
        }

        let is_done = outcome.status == OutcomeStatus::Done;
        let takes_prompt = matches!(&rewind.target, Target::Undo(undo) if !undo.keep_context);
        // A turn without an id is a revert or a restore, which the person never typed.
        let prompt = first_turn.filter(|turn| is_done && takes_prompt && turn.id.is_some());
        Ok(Answer {
            is_refused: outcome.choices.is_some(),
            is_done,
            verb: Some(verb.name()),
            prompt: prompt.map(|turn| turn.text.clone()),
            facts: Facts {
                turns: outcome.turns.iter().map(Into::into).collect(),
                conflicts: outcome.conflicts,
                clashes: Vec::new(),
                git: outcome.git,
                files: outcome.files,
            },
            unprotected: outcome.unprotected,
            ..Answer::saying(screen.into_text())
        })
    }
}
