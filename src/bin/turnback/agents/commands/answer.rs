//! What a command gives back to the agent: a question, or the result in the agent's own commands.

use serde::Serialize;
use turnback::{Outcome, OutcomeStatus, Page, PathNote, Session};

use super::words::{Name, Words};
use crate::agents::conversation::{Conversation, forks};
use crate::agents::hosts::Host;
use crate::dialog::question::{Facts, Question};
use crate::dialog::rewind::{Rewind, Target};
use crate::dialog::step::Step;
use crate::dialog::{self, Dialog, Reply};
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

/// Takes one step of a dialog.
pub fn take_step(conversation: Conversation, step: Step) -> Result<Answer> {
    let dialog = Dialog {
        session: conversation.session,
        agent: Some(conversation.host.name),
        diff_lines: DIFF_LINES,
    };
    match dialog.take(step)? {
        Reply::Ask(mut question) => Ok(Answer {
            text: question.title.clone(),
            facts: std::mem::take(&mut question.facts),
            question: Some(question),
            ..Answer::default()
        }),
        Reply::Finished(result) => report(conversation, &result.0, result.1, true),
        Reply::NoTurns => list_turns(conversation),
        Reply::Cancelled => Ok(Answer::saying(dialog::CANCELLED)),
    }
}

/// Lists the newest turns, where there is no picker.
pub fn list_turns(conversation: Conversation) -> Result<Answer> {
    let page = conversation.session.turn_page(Page::newest(TURNS_LISTED))?;
    let mut screen = Screen::default();
    show::history::turns_in_agent(&mut screen, &page.turns, conversation.host.command_prefix);
    mention_fork(&mut screen, conversation);
    Ok(Answer::saying(screen.into_text()))
}

fn mention_fork(screen: &mut Screen, Conversation { session, id, .. }: Conversation) {
    if let Some(earlier) = forks::earlier_session(session.home(), id) {
        screen.line(format!(
            "The earlier turns belong to another branch of this conversation. In a terminal, \
             `{} log` lists them.",
            program_for(session, &earlier)
        ));
    }
}

/// How to run turnback in a terminal on the session `id`, which lies beside `session`.
fn program_for(session: &Session, id: &str) -> String {
    let names = Names::always(session);
    format!("turnback --session {}", shell_word(names.session(id)))
}

/// Tells what has come of a rewind.
pub fn report(
    conversation: Conversation,
    rewind: &Rewind,
    mut outcome: Outcome,
    can_ask: bool,
) -> Result<Answer> {
    let Conversation { host, session, .. } = conversation;
    // An agent may upload the answer, so it quotes no file.
    outcome.clashes.clear();
    let verb = rewind.verb();
    // Completing an undo takes no turn, so there is none to name and no prompt to put back.
    let first_turn = outcome
        .turns
        .first()
        .filter(|_| outcome.completes.is_none());
    let words = Words::of(rewind, first_turn.map(|turn| turn.seq));
    let spelling = if rewind.session == session.id() {
        Spelling::Agent {
            prefix: host.command_prefix,
            typed: words.without_choices(),
            given: words.choices(),
            has_picker: can_ask,
        }
    } else {
        // The agent's commands do not reach an earlier session.
        let program = program_for(session, &rewind.session);
        Spelling::Shell { program }
    };
    let mut screen = Screen::default();
    let rewound = rewind.session_beside(session)?;
    show::outcome::outcome(&mut screen, &rewound, verb, &spelling, &outcome);
    if outcome.status == OutcomeStatus::Nothing && verb == Verb::Undo {
        mention_fork(&mut screen, conversation);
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
        },
        unprotected: outcome.unprotected,
        ..Answer::saying(screen.into_text())
    })
}
