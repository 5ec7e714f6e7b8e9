//! Carrying out `/undo`, `/redo` and `/turns`.
//!
//! An agent may upload their output with its own log, so that names files and quotes none. Only a
//! question quotes them, since the agent shows it in a dialog and keeps none of it.

mod answer;
pub mod refill;
pub mod words;

use turnback::ErrorKind;

pub use self::answer::{Answer, take_step};
use self::words::{Name, Only, Words};
use crate::agents::conversation::Conversation;
use crate::dialog::last_change::{self, LastChange};
use crate::dialog::rewind::{Rewind, Target, UndoTarget};
use crate::dialog::step::Step;
use crate::error::{CommandError, Result};
use crate::terminal::shell_word;

const SIMILAR_NAMED: usize = 3;

/// A command of the person's, in one of an agent's conversations.
pub struct AgentCommand<'a> {
    pub conversation: Conversation<'a>,
    pub words: Words,
    /// Something can make the conversation follow.
    pub can_rewind: bool,
    /// The agent can show a question.
    pub can_ask: bool,
}

impl AgentCommand<'_> {
    /// Carries it out, or gives the first question that it raises.
    pub fn run(&self) -> Answer {
        self.answer().unwrap_or_else(Answer::from)
    }

    fn answer(&self) -> Result<Answer> {
        let (conversation, words, can_ask) = (self.conversation, &self.words, self.can_ask);
        let Conversation { host, session, .. } = conversation;
        match words.name {
            Name::Turns if can_ask => return take_step(conversation, Step::Turns(None)),
            Name::Turns => return answer::list_turns(conversation),
            _ => {}
        }
        let rewind = Rewind {
            git: words.git,
            on_conflict: words.on_conflict,
            ..Rewind::new(session.id(), self.target()?)
        };
        let answer = if can_ask && !words.is_preview {
            take_step(conversation, Step::start(rewind))
        } else {
            let outcome = rewind.request(session, words.is_preview, None);
            outcome.and_then(|outcome| answer::report(conversation, &rewind, outcome, can_ask))
        };
        answer.map_err(|error| match (error.kind(), words.name, words.turn) {
            (ErrorKind::NoTurn, Name::Undo, Some(turn)) => CommandError::invalid(format!(
                "{turn} is no turn that can be undone; `{}turns` lists them.",
                host.command_prefix
            )),
            _ => error,
        })
    }

    fn target(&self) -> Result<Target> {
        let words = &self.words;
        if words.only == Some(Only::Conversation) && !self.can_rewind {
            return Err(CommandError::invalid(format!(
                "turnback cannot rewind this conversation of {}, so nothing was done.",
                self.conversation.host.title
            )));
        }
        Ok(match (words.name, &words.file) {
            (Name::Redo, _) => words.turn.map_or(Target::Redo, Target::BringBack),
            (_, Some(file)) => self.one_file(file)?,
            _ => Target::Undo(UndoTarget {
                turn: words.turn,
                keep_files: words.only == Some(Only::Conversation),
                keep_context: words.only == Some(Only::Files),
                keep_jobs: false,
                also: words.also.clone(),
            }),
        })
    }

    /// What `/undo FILE` takes back: the change in the turn that is named, or else the last one.
    fn one_file(&self, typed: &str) -> Result<Target> {
        let Conversation { host, session, .. } = self.conversation;
        // Agents complete a file's name after an `@`.
        let mention = typed.strip_prefix('@');
        let mention = mention.filter(|_| !session.root().join(typed).exists());
        let file = mention.unwrap_or(typed);
        let last = match self.words.turn {
            Some(turn) => LastChange::InTurn(turn),
            None => last_change::find(session, file.as_ref())?,
        };
        let prefix = host.command_prefix;
        Err(CommandError::invalid(match last {
            LastChange::InTurn(turn) => return Ok(Target::RevertTurn(turn, Some(file.into()))),
            LastChange::Elsewhere(turn) => format!(
                "Only another session has changed {file}, so nothing was done. In a terminal, \
                 `turnback revert {turn} {}` takes that back.",
                shell_word(file)
            ),
            LastChange::None if file == "git" => format!(
                "Nothing was done. `{prefix}undo git-undo` takes back the last turn with its commits \
                 and branches, or straight after an undo what that has left in git. \
                 `{prefix}undo git-keep` takes back the files alone."
            ),
            LastChange::None => {
                let similar = last_change::paths_ending_in(session, file.as_ref())?;
                let similar: Vec<_> = similar.into_iter().take(SIMILAR_NAMED).collect();
                let advice = if similar.is_empty() {
                    Answer::usage(host, Name::Undo).text
                } else {
                    format!("Did you mean {}?", similar.join(" or "))
                };
                format!(
                    "The agent has no change to {file} left to undo, so nothing was done. A path \
                     starts at the project's top folder.\n{advice}"
                )
            }
        }))
    }
}
