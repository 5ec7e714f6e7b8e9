//! Rewinding a conversation from outside, in an agent that has a server for that.
//!
//! A cut would interrupt the hook that asks for it. So the hook only looks, and a process of its own
//! cuts once the agent is idle.

use std::io::Write;
use std::process::{Command, Stdio};

use super::step::{Comparison, Step};
use super::{Conversation, forks};
use crate::agents::hosts::Remote;
use crate::error::Result;
use crate::helper;

/// One conversation, and the connection through which it can be cut.
pub struct Rewinder<'a> {
    conversation: Conversation<'a>,
    remote: Box<dyn Remote>,
}

impl<'a> Rewinder<'a> {
    /// Connects to the agent's server. The error says why the conversation cannot be rewound.
    pub fn connect(conversation: Conversation<'a>) -> Result<Self> {
        let remote = conversation.host.connect(conversation.id)?;
        Ok(Self {
            conversation,
            remote,
        })
    }

    /// Has the conversation follow a command. Returns what is left for the person to do.
    pub fn after_command(&mut self) -> Result<Option<String>> {
        match Comparison::new(self.conversation.session)?.next_step(&self.remote.prompts()?)? {
            Step::Stay => Ok(None),
            Step::Cut { .. } => self.cut_later("").map(|()| None),
            Step::Load { place } => Ok(Some(self.remote.how_to_load(&place))),
        }
    }

    /// Starts a cut that is due. Returns whether the prompt must be held back; it is then sent again
    /// after the cut.
    pub fn before_prompt(&mut self, prompt: &str) -> Result<bool> {
        let mut comparison = Comparison::new(self.conversation.session)?;
        let step = comparison.next_step(&self.remote.prompts()?)?;
        let can_wait = self.remote.can_send(prompt) && !comparison.state.has_held_prompt;
        if !can_wait || !matches!(step, Step::Cut { .. }) {
            return Ok(false);
        }
        comparison.state.has_held_prompt = true;
        comparison.state.write(self.conversation.session.store())?;
        self.cut_later(prompt)?;
        Ok(true)
    }

    fn cut_later(&self, prompt: &str) -> Result<()> {
        let Conversation { host, session, id } = self.conversation;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("-C").arg(session.root());
        command.arg(format!("--session={}", session.id()));
        command.args(["cut", host.name, "--", id]);
        command.stdin(Stdio::piped());
        let mut child = helper::spawn_detached(&mut command)?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(prompt.as_bytes())?;
        }
        Ok(())
    }

    /// Does the work of the process that cuts. The held `prompt` is sent whatever becomes of the cut.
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
        let mut comparison = Comparison::new(self.conversation.session)?;
        if let Step::Cut { from } = comparison.next_step(&prompts)? {
            let copy = self.remote.copy()?;
            comparison.prepare_cut(&prompts[from..], &copy)?;
            forks::add_copy(self.conversation.session, self.conversation.id, &copy)?;
            self.remote.cut_from(&prompts[from])?;
        }
        Ok(())
    }
}
