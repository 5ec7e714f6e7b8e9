//! Rewinding a conversation from outside, in an agent that has a server for that.
//!
//! A cut would interrupt the hook that asks for it. So the hook only looks, and a process of its own
//! cuts once the agent is idle.

use std::io::Write;
use std::process::{Command, Stdio};

use turnback::Session;

use super::forks;
use super::step::{Comparison, Step};
use crate::agents::hosts::{Host, Remote};
use crate::error::Result;
use crate::helper;

pub struct Rewinder<'a> {
    pub host: &'a dyn Host,
    pub session: &'a Session,
    pub conversation: &'a str,
    pub remote: Box<dyn Remote>,
}

impl Rewinder<'_> {
    /// Returns what is left for the person to do.
    pub fn after_command(&mut self) -> Result<Option<String>> {
        match Comparison::new(self.session)?.next_step(&self.remote.prompts()?)? {
            Step::Stay => Ok(None),
            Step::Cut { .. } => self.cut_later("").map(|()| None),
            Step::Load { place } => Ok(Some(self.remote.how_to_load(&place))),
        }
    }

    /// Returns whether the prompt must be held back. It is then sent again after a cut.
    pub fn before_prompt(&mut self, prompt: &str) -> Result<bool> {
        let mut comparison = Comparison::new(self.session)?;
        let step = comparison.next_step(&self.remote.prompts()?)?;
        let can_wait = self.remote.can_send(prompt) && !comparison.note.has_held_prompt;
        if !can_wait || !matches!(step, Step::Cut { .. }) {
            return Ok(false);
        }
        comparison.note.has_held_prompt = true;
        comparison.note.write(self.session.store())?;
        self.cut_later(prompt)?;
        Ok(true)
    }

    fn cut_later(&self, prompt: &str) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("-C").arg(self.session.root());
        command.arg(format!("--session={}", self.session.id()));
        command.args(["cut", self.host.name(), "--", self.conversation]);
        command.stdin(Stdio::piped());
        let mut child = helper::spawn_detached(&mut command)?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(prompt.as_bytes())?;
        }
        Ok(())
    }

    /// The work of that process. The held `prompt` is sent whatever becomes of the cut.
    pub fn cut_and_send(&mut self, prompt: &str) -> Result<()> {
        let cut = self.cut();
        if !prompt.is_empty() {
            self.remote.send(prompt)?;
        }
        cut
    }

    fn cut(&mut self) -> Result<()> {
        self.remote.wait_until_idle()?;
        let prompts = self.remote.prompts()?;
        let mut comparison = Comparison::new(self.session)?;
        if let Step::Cut { from } = comparison.next_step(&prompts)? {
            let copy = self.remote.copy()?;
            comparison.prepare_cut(&prompts[from..], &copy)?;
            forks::share(self.session, self.conversation, &copy)?;
            self.remote.cut_from(&prompts[from])?;
        }
        Ok(())
    }
}
