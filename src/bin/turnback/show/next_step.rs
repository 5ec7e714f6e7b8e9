//! What the person can do next, after an operation that did not do what they meant.

use turnback::{Clash, Outcome, Page, Session, TurnState};

use super::names::Names;
use super::spelling::Spelling;
use crate::state::host_mark;
use crate::terminal::{CYAN, DIM, GREEN, RED, Screen, age, block, headline, plain};

const CLASHES_SHOWN: usize = 10;

/// Names the turn that the person probably means, and the command for it.
pub fn suggestion(screen: &mut Screen, session: &Session, spelling: &Spelling, outcome: &Outcome) {
    let Some(turn) = &outcome.suggestion else {
        return;
    };
    if is_another_agents(session, &turn.session) {
        return;
    }
    let names = Names::for_listing(session, [turn.session.as_str()].into_iter());
    let seq = names.seq(&turn.session, turn.seq);
    let (verb, what, effect) = match turn.state {
        TurnState::Visible => ("undo", "The last change", "takes it back"),
        TurnState::Compacted => ("revert", "The last change", "takes back its files"),
        _ => ("redo", "The last undone work", "brings back its files"),
    };
    let place = if names.are_used() {
        "another session"
    } else {
        "this session"
    };
    screen.line(format!(
        "{what} was in {place}, {}: {}",
        age(turn.time),
        headline(&turn.text)
    ));
    let words = format!("{verb} {seq}");
    let offer = if verb == "redo" {
        "bring back"
    } else {
        "revert"
    };
    screen.line(match spelling {
        Spelling::Agent {
            has_picker: true, ..
        } if names.are_used() || verb == "revert" => {
            format!(
                "Pick it in `{}`, where you can {offer} its files.",
                spelling.command("turns")
            )
        }
        Spelling::Agent { .. } if names.are_used() || verb == "revert" => {
            let seq = Names::always(session).seq(&turn.session, turn.seq);
            format!("In a terminal, `turnback {verb} {seq}` {effect}.")
        }
        _ => format!("`{}` {effect}.", spelling.command(&words)),
    });
}

/// Names the way back if the last turn is turnback's own, as after `undo FILE`. That is what someone
/// means who then finds nothing to redo.
pub fn undo_of_own_turn(screen: &mut Screen, session: &Session, spelling: &Spelling) {
    let newest = session.turn_page(Page::newest(1)).unwrap_or_default();
    for turn in newest.turns {
        if turn.state == TurnState::Visible && turn.calls.is_empty() && turn.has_changes() {
            let (undo, text) = (spelling.command("undo"), headline(&turn.text));
            screen.line(format!("`{undo}` takes back turn {}: {text}", turn.seq));
        }
    }
}

/// Whether an agent drives `session`, and the session `other` is not that agent's.
fn is_another_agents(session: &Session, other: &str) -> bool {
    let mut sessions = session.sessions().unwrap_or_default();
    host_mark::name_agents(&mut sessions);
    let agent_of = |id: &str| {
        sessions
            .iter()
            .find(|info| info.session == id)?
            .agent
            .as_ref()
    };
    agent_of(session.id()).is_some_and(|own| Some(own) != agent_of(other))
}

/// Shows the lines that cannot be merged, as a diff from what is there to what was wanted.
pub fn clashes(screen: &mut Screen, verb: &str, clashes: &[Clash]) {
    for Clash {
        path,
        line,
        current,
        wanted,
        ..
    } in clashes.iter().take(CLASHES_SHOWN)
    {
        screen.line(format!(
            "{CYAN}{}:{line}{CYAN:#}  {RED}- there now{RED:#}  {GREEN}+ what {verb} would write{GREEN:#}",
            plain(path)
        ));
        let looks_alike = current.split_whitespace().eq(wanted.split_whitespace());
        for (style, sign, text) in [(RED, '-', current), (GREEN, '+', wanted)] {
            for line in text.split_inclusive('\n') {
                let shown = if looks_alike {
                    let spelled = line.replace(' ', "·").replace('\t', "→");
                    spelled.replace('\r', "\\r").replace('\n', "\\n")
                } else {
                    line.trim_end_matches(['\r', '\n']).into()
                };
                screen.line(format!("  {style}{sign} {}{style:#}", block(&shown)));
            }
        }
    }
    if clashes.len() > CLASHES_SHOWN {
        screen.line(format!("{DIM}… and more{DIM:#}"));
    }
}
