//! Having a session's history follow a conversation that gets a new id.
//!
//! A fork shares its parent's session until one of the two gets a prompt, so neither ever takes back
//! the other's work. A **branch**, which the person has made, then goes on in a new session, and
//! shares none while that has turns which it does not show. Of a conversation and the **copies** that
//! turnback makes of it for an undo, the one that gets the prompt keeps the session.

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
    /// The ids of the prompts that the fork has taken over, if they are known.
    pub shown: Option<Vec<String>>,
}

impl Parent {
    /// Reads the parent from a fork's transcript, which is made when the fork is.
    pub fn in_transcript(host: &Host, transcript: &Path) -> Option<Self> {
        let made = transcript.metadata().and_then(|stat| stat.created()).ok();
        let since_1970 = made.and_then(|made| made.duration_since(UNIX_EPOCH).ok());
        let transcripts = host.transcripts.as_ref()?;
        Some(Self {
            conversation: (transcripts.parent)(transcript)?,
            shown: (transcripts.prompts)(transcript),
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

/// Whether the conversation is a branch that still records in its parent's session.
pub fn is_sharing_branch(home: &Home, conversation: &str) -> bool {
    aliases::read(home, conversation).is_some_and(|alias| alias.is_branch && alias.left.is_none())
}

/// Gives a conversation without turns the history that it comes from, unless work is going on
/// there. `own` is its session so far, and `shown` has the ids of its prompts if the agent has told
/// them. Returns whether it has another session now.
pub fn inherit(
    own: &Session,
    conversation: &str,
    shown: Option<&[String]>,
    parent: impl FnOnce() -> Option<Parent>,
) -> Result<bool> {
    if !own.outline()?.is_empty() {
        // What a branch shows may become known only after it has inherited.
        let shown = shown.filter(|_| is_sharing_branch(own.home(), conversation));
        let Some(turn) = first_turn_not_shown(own, shown)? else {
            return Ok(false);
        };
        return branch_off(own, conversation, turn).map(|_| true);
    }
    let (history, holder, is_branch) = match aliases::read(own.home(), conversation) {
        Some(Alias {
            left: Some(left),
            is_branch,
            ..
        }) => {
            let history = own.sibling(&left.session)?;
            if has_standing_turn(&history, left.turn)? {
                return Ok(false);
            }
            (history, None, is_branch)
        }
        Some(_) => return Ok(false),
        None => {
            let Some(parent) = parent() else {
                return Ok(false);
            };
            let history = own.sibling(&session_of(own.home(), &parent.conversation))?;
            // A fork may first be seen long after it was made.
            let later = first_turn_since(&history, parent.forked_at)?;
            let shown = shown.or(parent.shown.as_deref());
            let not_shown = first_turn_not_shown(&history, shown)?;
            if let Some(turn) = later.into_iter().chain(not_shown).min()
                && has_standing_turn(&history, turn)?
            {
                leave(&history, turn, conversation, own, true)?;
                return Ok(false);
            }
            let is_branch = !is_copy(&history, &parent.conversation, shown)?
                || is_sharing_branch(own.home(), &parent.conversation);
            (history, Some(parent.conversation), is_branch)
        }
    };
    let history = Client::new(&history).settled();
    if history.outline()?.is_empty() || !history.status()?.open_calls.is_empty() {
        return Ok(false);
    }
    let holder = holder.as_deref().unwrap_or(conversation);
    share(history, holder, conversation, is_branch)?;
    Ok(true)
}

/// Whether a fork that has these prompts is a copy: it lacks the turns that turnback has set out to
/// cut from its `parent`. The plugin reports each copy too, but it may fail between making and
/// reporting one.
fn is_copy(session: &Session, parent: &str, shown: Option<&[String]>) -> Result<bool> {
    let Some(shown) = shown else {
        return Ok(false);
    };
    let mut cuts = ConversationState::read(session.store()).cuts;
    cuts.retain(|_, cut| cut.place == parent);
    let turns = Client::new(session).settled().outline()?;
    let cut_turns = turns.iter().filter(|turn| cuts.contains_key(&turn.seq));
    let mut cut_prompts = cut_turns.filter_map(|turn| turn.id.as_ref());
    Ok(!cuts.is_empty() && !cut_prompts.any(|id| shown.contains(id)))
}

/// The first standing turn after the last one that is `shown`. An undo of any that is shown would
/// take it too.
fn first_turn_not_shown(session: &Session, shown: Option<&[String]>) -> Result<Option<u64>> {
    let Some(shown) = shown else {
        return Ok(None);
    };
    // A turn that turnback has cut from the conversation is still that conversation's.
    let cuts = ConversationState::read(session.store()).cuts;
    let mut first = None;
    for turn in Client::new(session).settled().outline()? {
        let Some(id) = &turn.id else {
            continue;
        };
        if shown.contains(id) {
            first = None;
        } else if !turn.state.is_undone() && !cuts.contains_key(&turn.seq) {
            first = first.or(Some(turn.seq));
        }
    }
    Ok(first)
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

/// Has the `copy` that turnback has made of a conversation record in the same session.
pub fn add_copy(session: &Session, conversation: &str, copy: &str) -> Result<()> {
    let is_branch = is_sharing_branch(session.home(), conversation);
    share(session, conversation, copy, is_branch)
}

/// Has `fork` record in `session`, as `parent` does.
fn share(session: &Session, parent: &str, fork: &str, is_branch: bool) -> Result<()> {
    let mut state = ConversationState::read(session.store());
    state.forks.extend([parent.into(), fork.into()]);
    state.write(session.store())?;
    let alias = Alias {
        session: session.id().into(),
        left: None,
        is_branch,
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
        let is_branch = is_sharing_branch(session.home(), other);
        leave(session, turn, other, &fresh, is_branch)?;
    }
    Ok(())
}

/// Moves a branch from its parent's `session` to one of its own, and returns that. The parent's
/// turns from `turn` on are not the branch's.
pub fn branch_off(session: &Session, branch: &str, turn: u64) -> Result<Session> {
    let fresh = session.sibling(branch)?;
    leave(session, turn, branch, &fresh, true)?;
    let mut state = ConversationState::read(session.store());
    state.forks.remove(branch);
    state.write(session.store())?;
    Ok(fresh)
}

/// Has `conversation` go on in `fresh`, since `session` is another one's from `turn` on.
fn leave(
    session: &Session,
    turn: u64,
    conversation: &str,
    fresh: &Session,
    is_branch: bool,
) -> Result<()> {
    let alias = Alias {
        session: fresh.id().into(),
        left: Some(Left {
            session: session.id().into(),
            turn,
        }),
        is_branch,
        stores: vec![path_to_text(session.store()), path_to_text(fresh.store())],
    };
    aliases::write(session.home(), conversation, &alias)
}
