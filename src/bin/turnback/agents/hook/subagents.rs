//! Finding the parent of a subagent whose events look like those of a new conversation.
//!
//! A conversation of the person's has a session before its first tool, from its start or its prompt.
//! One that has none is a subagent, of whichever conversation last launched one in that workspace.

use turnback::{Home, Session, ToolKind, path_to_text};

use super::sessions::find_session;
use crate::agents::hosts::event::{EventKind, HostEvent};
use crate::agents::hosts::hooks::Hooks;
use crate::error::Result;
use crate::state::aliases::{self, Alias};

/// The name under which the workspace's last launcher is kept among the aliases.
fn launcher_name(event: &HostEvent) -> String {
    format!("launcher:{}", path_to_text(&event.folder))
}

/// Notes the session, if the event may launch a subagent whose events will not name it.
pub fn note_launch(hooks: &Hooks, event: &HostEvent, session: &Session) -> Result<()> {
    let EventKind::BeforeTool(tool) = &event.kind else {
        return Ok(());
    };
    let name = match &event.subagent {
        _ if hooks.anonymous_launcher == Some(&tool.name) => launcher_name(event),
        // A subagent that this one launches may name only this one as its parent. Tools that launch
        // count as reading.
        Some(subagent)
            if tool.kind == ToolKind::Read && aliases::read(session.home(), subagent).is_none() =>
        {
            subagent.clone()
        }
        _ => return Ok(()),
    };
    let launcher = Alias {
        session: session.id().into(),
        left: None,
        is_branch: false,
        stores: vec![path_to_text(session.store())],
    };
    aliases::write(session.home(), &name, &launcher)
}

/// Makes the event one of a subagent in its parent's conversation, if that is what it is.
pub fn adopt(hooks: &Hooks, event: &mut HostEvent) -> Result<()> {
    let is_work = matches!(
        event.kind,
        EventKind::BeforeTool(_) | EventKind::AfterTool(..) | EventKind::TurnEnd
    );
    if hooks.anonymous_launcher.is_none() || !is_work {
        return Ok(());
    }
    let home = Home::from_env()?;
    let Some(launcher) = aliases::read(&home, &launcher_name(event)) else {
        return Ok(());
    };
    if find_session(&event.folder, &event.session)?
        .store()
        .exists()
    {
        return Ok(());
    }
    // It keeps its parent when another conversation launches a subagent.
    let own_name = format!("subagent:{}", event.session);
    let parent = aliases::read(&home, &own_name);
    if parent.is_none() {
        aliases::write(&home, &own_name, &launcher)?;
    }
    let parent = parent.unwrap_or(launcher).session;
    event.subagent = Some(std::mem::replace(&mut event.session, parent));
    Ok(())
}
