//! Which agent has sent an event, and whether this hook is the one to handle it.
//!
//! Some agents run Claude Code's hooks beside their own. Such a borrowed hook reads and answers the
//! event as its sender's own hook would, unless that one is installed too.

use std::path::Path;

use crate::agents::hosts::event::HostEvent;
use crate::agents::hosts::hooks::Hooks;
use crate::agents::hosts::payload::Fields;
use crate::agents::hosts::{self, Host};
use crate::agents::install;

/// The agent that has run a hook.
#[derive(Clone, Copy)]
pub struct Sender {
    pub host: &'static Host,
    pub hooks: &'static Hooks,
    /// The hook was installed for another agent.
    pub has_borrowed: bool,
}

impl Sender {
    /// The agent that has sent `fields` to a hook of `owner`, if it is some other one.
    pub fn borrower(owner: &Host, fields: &Fields) -> Option<Self> {
        hosts::ALL.iter().find_map(|&host| {
            let hooks = host.hooks()?;
            let borrowing = hooks.borrows.as_ref()?;
            (borrowing.from == owner.name && (borrowing.has_sent)(fields)).then_some(Self {
                host,
                hooks,
                has_borrowed: true,
            })
        })
    }

    /// Whether a hook of its own gets the same event, while it works in `folder`.
    pub fn has_better_hook(self, folder: &Path) -> bool {
        self.has_borrowed && working_copies(self.host, folder) > 0
    }

    /// Whether two hooks of `owner` get this event.
    pub fn sends_twice(self, owner: &Host, event: &HostEvent) -> bool {
        self.hooks.runs_each_copy && working_copies(owner, &event.folder) > 1
    }
}

/// How many settings files of `host` run turnback for an agent that works in `folder`.
fn working_copies(host: &Host, folder: &Path) -> usize {
    // An agent that runs Claude Code's hooks tells them where its project's settings are.
    let project = std::env::var_os("CLAUDE_PROJECT_DIR");
    install::working_copies(host, project.as_ref().map_or(folder, Path::new))
}
