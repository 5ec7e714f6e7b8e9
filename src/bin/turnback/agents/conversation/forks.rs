//! Having a session's history follow a conversation that gets a new id.
//!
//! A fork shares its parent's session until one of the two gets a prompt. That one keeps the
//! session, and the other goes on in a new one, so neither ever takes back the other's work.

use std::path::Path;
use std::time::UNIX_EPOCH;

use turnback::{Home, Page, Session, TurnInfo, path_to_text};

use crate::agents::hosts::Host;
use crate::client::Client;
use crate::error::Result;
use crate::helper;
use crate::state::aliases::{self, Alias, Left};
use crate::state::conversation::ConversationState;

/// A fork with more turns than this keeps the history.
const TURNS_LOOKED_AT: usize = 20;

/// The conversation that a fork was made from.
pub struct Parent {
    pub conversation: String,
    /// In milliseconds since 1970.
    pub forked_at: Option<i64>,
}

impl Parent {
    /// Reads the parent from a fork's transcript, which is made when the fork is.
    pub fn in_transcript(host: &Host, transcript: &Path) -> Option<Self> {
        let made = transcript.metadata().and_then(|stat| stat.created()).ok();
        let since_1970 = made.and_then(|made| made.duration_since(UNIX_EPOCH).ok());
        Some(Self {
            conversation: (host.transcripts.as_ref()?.parent)(transcript)?,
            forked_at: since_1970.and_then(|span| span.as_millis().try_into().ok()),
        })
    }
}

/// The id of the session that a conversation records in.
pub fn session_of(home: &Home, conversation: &str) -> String {
    aliases::read(home, conversation).map_or(conversation.into(), |alias| alias.session)
}

/// The session that has this conversation's earlier turns, if it had to leave them.
pub fn earlier_session(home: &Home, conversation: &str) -> Option<String> {
    Some(aliases::read(home, conversation)?.left?.session)
}

/// Gives a conversation without turns the history that it comes from, unless work is going on
/// there. `own` is its session so far. Returns whether it has another one now.
pub fn inherit(
    own: &Session,
    conversation: &str,
    parent: impl FnOnce() -> Option<Parent>,
) -> Result<bool> {
    if !own.outline()?.is_empty() {
        return Ok(false);
    }
    let (history, holder) = match aliases::read(own.home(), conversation) {
        Some(Alias {
            left: Some(left), ..
        }) => {
            let history = own.sibling(&left.session)?;
            if has_standing_turn(&history, left.turn)? {
                return Ok(false);
            }
            (history, None)
        }
        Some(_) => return Ok(false),
        None => {
            let Some(parent) = parent() else {
                return Ok(false);
            };
            let history = own.sibling(&session_of(own.home(), &parent.conversation))?;
            // A fork may first be seen long after it was made.
            if let Some(turn) = first_turn_since(&history, parent.forked_at)?
                && has_standing_turn(&history, turn)?
            {
                leave(&history, turn, conversation, own)?;
                return Ok(false);
            }
            (history, Some(parent.conversation))
        }
    };
    let history = Client::new(&history).settled();
    if history.outline()?.is_empty() || !history.status()?.open_calls.is_empty() {
        return Ok(false);
    }
    share(
        history,
        holder.as_deref().unwrap_or(conversation),
        conversation,
    )?;
    Ok(true)
}

fn first_turn_since(session: &Session, time: Option<i64>) -> Result<Option<u64>> {
    let turns = session.turn_page(Page::newest(TURNS_LOOKED_AT + 1))?.turns;
    let first = turns
        .iter()
        .find(|turn| time.is_some_and(|time| turn.time > time));
    Ok(first.map(|turn| turn.seq))
}

/// Whether some turn from `first` on is not undone.
fn has_standing_turn(session: &Session, first: u64) -> Result<bool> {
    let page = session.turn_page(Page::newest(TURNS_LOOKED_AT))?;
    let stands = |turn: &TurnInfo| turn.seq >= first && !turn.state.is_undone();
    let has_more = page.earlier.is_some_and(|earlier| earlier > first);
    Ok(has_more || page.turns.iter().any(stands))
}

/// Has `fork` record in `session`, as `parent` does.
pub fn share(session: &Session, parent: &str, fork: &str) -> Result<()> {
    let mut state = ConversationState::read(session.store());
    state.forks.extend([parent.into(), fork.into()]);
    state.write(session.store())?;
    let alias = Alias {
        session: session.id().into(),
        left: None,
        stores: vec![path_to_text(session.store())],
    };
    aliases::write(session.home(), fork, &alias)?;
    if fork != session.id() {
        remove_if_empty(&session.sibling(fork)?)?;
    }
    Ok(())
}

/// Removes a session without turns. A fork's first hook may have begun one under its own id.
fn remove_if_empty(session: &Session) -> Result<()> {
    let session = Client::new(session).settled();
    if session.store().exists() && session.outline()?.is_empty() {
        helper::stop(session.store());
        let store = path_to_text(session.store());
        let stored = session.home().sessions()?;
        if let Some(stored) = stored.iter().find(|stored| stored.store == store) {
            // Otherwise the daily collection removes it.
            let _ = session.home().remove(stored);
        }
    }
    Ok(())
}

/// Moves the others that shared the session to new ones, since `conversation` has begun `turn`.
pub fn separate(
    session: &Session,
    state: &mut ConversationState,
    conversation: &str,
    turn: u64,
) -> Result<()> {
    if state.forks.is_empty() {
        return Ok(());
    }
    let forks = std::mem::replace(&mut state.forks, [conversation.into()].into());
    for other in forks.iter().filter(|other| *other != conversation) {
        let fresh = session.sibling(&format!("{other}-{turn}"))?;
        leave(session, turn, other, &fresh)?;
    }
    Ok(())
}

/// Has `conversation` go on in `fresh`, since `session` is another one's from `turn` on.
fn leave(session: &Session, turn: u64, conversation: &str, fresh: &Session) -> Result<()> {
    let alias = Alias {
        session: fresh.id().into(),
        left: Some(Left {
            session: session.id().into(),
            turn,
        }),
        stores: vec![path_to_text(session.store()), path_to_text(fresh.store())],
    };
    aliases::write(session.home(), conversation, &alias)
}
