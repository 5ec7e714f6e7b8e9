//! Starting the threads that gather evidence while a tool or a hook runs.

use std::time::Duration;

use crate::home::Location;
use crate::log::event::CallBegin;
use crate::model::RelPath;
use crate::protocol::call::Call;
use crate::record::describe::Described;
use crate::record::jobs;
use crate::transaction::Transaction;

/// Has the threads that gather evidence follow the call's tool.
pub fn follow(
    transaction: &mut Transaction,
    call: &Call,
    description: &Described,
    event: &CallBegin,
) {
    let location = transaction.location();
    let is_resident = transaction.reader().config.watch;
    let first_save_after = transaction.reader().config.quick_tool / 5;
    let mut open_calls = transaction.state().calls.open.iter();
    let is_only_writer = open_calls.all(|open| open.begin.is_read_only());
    let recorder = transaction.recorder();
    if is_only_writer {
        // It may have gone on for a job or a hook. Starting afresh spares a short call its work.
        recorder.saves.rest();
    }
    // A process that begins a call for another one to run, and watches no files, is about to end.
    let stays = call.detached != Some(true) || recorder.scanner.is_watching();
    let agent = event.agent.as_ref().filter(|_| stays);
    if let Some(agent) = agent {
        recorder
            .monitor
            .watch(location.home.shared_disk(), agent, &location.root);
    }
    let is_watching = recorder.scanner.is_watching();
    if is_resident && !is_watching {
        recorder.saves.poll.add(at_stake(location, description));
    }
    // A command may also overwrite what it does not name.
    let polls_widely = is_resident && !recorder.scanner.follows_events() && event.paths.is_none();
    if polls_widely {
        recorder.saves.wide_poll.add([RelPath::default()]);
    }
    let polls = polls_widely || !recorder.saves.poll.is_empty();
    if agent.is_some() || recorder.scanner.follows_events() || polls {
        recorder.saves.start(first_save_after, is_watching);
    }
    jobs::watch(transaction.reader());
}

/// The paths in the workspace that a call declares, or that its command is known to write or destroy.
fn at_stake(location: &Location, description: &Described) -> Vec<RelPath> {
    if let Some(declared) = &description.event.paths {
        return declared.clone();
    }
    let targets = description.targets(location.disk());
    let places = targets
        .iter()
        .flat_map(|target| location.places_of(&target.path).unwrap_or_default());
    let inside = places.filter_map(|place| RelPath::within(&location.root, &place));
    inside
        .chain(description.event.named.iter().cloned())
        .collect()
}

/// Has those threads follow the hooks that run at a turn's end, in a process that stays.
pub fn follow_other_hooks(transaction: &mut Transaction) {
    let location = transaction.location();
    let aftermath = &transaction.state().calls.aftermath;
    let call = aftermath.calls.last().filter(|_| aftermath.has_files());
    let agent = call.and_then(|call| call.begin.agent.clone());
    let recorder = transaction.recorder();
    if let Some(agent) = agent
        && recorder.scanner.is_watching()
        && !recorder.monitor.is_watching(agent.pid)
    {
        recorder
            .monitor
            .watch(location.home.shared_disk(), &agent, &location.root);
        recorder.saves.start(Duration::ZERO, true);
    }
}
