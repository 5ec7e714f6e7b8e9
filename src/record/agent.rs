//! The process that runs a call's tool: whether it lives, and whether the tool still runs.

use crate::disk::process::{self, Process};
use crate::log::event::Agent;
use crate::transaction::Reader;

/// Returns `None` if there is no such process.
pub fn identify(pid: u32) -> Option<Agent> {
    let process = process::find(pid)?;
    Some(Agent {
        pid,
        started: process.started,
        clock: process::clock(),
    })
}

pub fn is_alive(agent: &Agent) -> bool {
    process::find_again(agent.pid, &agent.started).is_some()
}

/// Whether the samples are of the agent of every open call that may write. They say nothing of a
/// tool that some other process runs.
pub fn is_watched(reader: Reader) -> bool {
    let is_sampled = |agent: &Agent| reader.monitor.is_watching(agent.pid);
    let mut calls = reader.state.calls.open.iter().map(|call| &call.begin);
    calls.all(|call| call.is_read_only() || call.agent.as_ref().is_some_and(is_sampled))
}

/// A process that the agent has started since the call began, other than a hook or this one.
pub fn running_tool(agent: &Agent) -> Option<Process> {
    let agents_pid = process::find_again(agent.pid, &agent.started)?.pid;
    let all = process::all();
    let own_pid = process::own_pid();
    let own = all.iter().find(|process| process.pid == own_pid)?;
    let line_of = |process: &Process| process::ancestry(&all, process.pid);
    // A hook runs this same program, perhaps through a shell.
    let own_kind = all.iter().filter(|process| process.name == own.name);
    let hooks: Vec<u32> = own_kind.flat_map(line_of).collect();
    let is_tool = |process: &&Process| {
        process.start_time >= agent.clock
            && process.pid != agents_pid
            && !hooks.contains(&process.pid)
            && line_of(process).contains(&agents_pid)
    };
    all.iter().find(is_tool).cloned()
}
