//! Runs the steps of a history on the simulated disk, and keeps track of what has been promised.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::files::{Edit, Found, Name, differing, is_root_empty};
use super::history::{Action, Injection, Step, Who};
use super::memo::Memo;
use super::oracle::{self, Expected, Unflushed, View, Views};
use super::setup::{BEYOND, Checked, HOME, MAIN, ROOT, SIBLING, WORK, files, home, open};
use crate::disk::sim::{Flushes, Process, Sim, Traits};
use crate::disk::{Access, Disk};
use crate::model::RelPath;
use crate::{
    Call, Doctor, ErrorKind, Gc, GitChoice, NewEvent, Outcome, Redo, Restore, Revert, Session, Undo,
};

/// No operation may touch these.
const OUT_OF_SCOPE: [&str; 4] = [
    "outside/a",
    "project/.git/HEAD",
    "project/key.secret",
    "project/target/a",
];

/// The stat of each original file that is out of scope, and what lies outside the root. A later
/// file of such a name does not count: as in git, an ignore file that could not be read has ignored
/// nothing.
fn out_of_scope(sim: &Sim) -> impl PartialEq + use<> {
    let (disk, work): (&dyn Disk, _) = (&sim.bystander(), Path::new(WORK));
    let first_files_made = disk
        .stat(work)
        .ok()
        .flatten()
        .and_then(|stat| stat.born)
        .map(|born| born + Duration::from_secs(1));
    let original = |path| {
        disk.stat(&work.join(path))
            .ok()?
            .filter(|stat| stat.born < first_files_made)
    };
    (
        OUT_OF_SCOPE.map(original),
        disk.list(&work.join("outside")).ok(),
    )
}

/// A process that keeps its session open between operations.
struct Resident {
    process: Process,
    session: Option<Session>,
}

impl Resident {
    fn session(&mut self) -> crate::Result<&Session> {
        match &mut self.session {
            Some(session) => Ok(session),
            none => Ok(none.insert(open(&self.process, MAIN)?)),
        }
    }

    fn perform(&mut self, action: Action, view: &View) -> crate::Result<Option<Outcome>> {
        let message = |back: u8| {
            view.status
                .surface
                .iter()
                .rev()
                .nth(back.into())
                .copied()
                .unwrap_or_default()
        };
        let call = Call::new(format!("c{}", view.status.event_count), "script");
        let home = home(&self.process);
        match action {
            Action::SiblingTurn => {
                return open(&self.process, SIBLING)?
                    .begin_turn("meanwhile")
                    .map(|_| None);
            }
            Action::SweepTemporaries => self.session = None,
            _ => {}
        }
        let session = self.session()?;
        match action {
            Action::Undo(back, choice) => session
                .undo(Undo::turn(message(back)).on_conflict(choice).force(true))
                .map(Some),
            Action::UndoGit(back, choice) => {
                let undo = Undo::turn(message(back)).git(GitChoice::Undo);
                session.undo(undo.on_conflict(choice).force(true)).map(Some)
            }
            Action::UndoAlso(choice) => {
                let undo = Undo::last_turn().also(".");
                session.undo(undo.on_conflict(choice).force(true)).map(Some)
            }
            Action::CompleteGit(choice) => {
                let undo = Undo::last_turn().git(GitChoice::Undo);
                session.undo(undo.on_conflict(choice).force(true)).map(Some)
            }
            Action::RevertGit(back, choice) => {
                let revert = Revert::of(message(back)).git(GitChoice::Undo);
                session
                    .revert(revert.on_conflict(choice).force(true))
                    .map(Some)
            }
            Action::Redo(choice) => session
                .redo(Redo::new().on_conflict(choice).force(true))
                .map(Some),
            Action::BringBack(back, choice) => {
                let turns = session.outline()?;
                let mut undone = turns.iter().rev().filter(|turn| turn.state.is_undone());
                let seq = undone.nth(back.into()).map_or(0, |turn| turn.seq);
                session
                    .redo(Redo::of(seq).on_conflict(choice).force(true))
                    .map(Some)
            }
            Action::Revert(back, choice) => session
                .revert(Revert::of(message(back)).on_conflict(choice).force(true))
                .map(Some),
            Action::Restore(back, Name(path)) => session
                .restore(Restore::before(message(back)).path(path).force(true))
                .map(Some),
            Action::Prepare => session.prepare().map(|()| None),
            Action::BeginTurn => session.begin_turn("go on").map(|_| None),
            Action::EndTurn => session.end_turn().map(|_| None),
            Action::Append => session
                .append(NewEvent::new("assistant/message", "{}".parse()?))
                .map(|_| None),
            Action::BeginCall if view.files.contains_key(&b"beyond/n"[..]) => {
                // The tool is no shell, so this names a target and rules out no other edit.
                let arguments = format!(r#"{{"command": "rm -r {BEYOND}/n"}}"#).parse()?;
                session.begin_call(call.arguments(arguments)).map(|_| None)
            }
            Action::BeginCall => session.begin_call(call).map(|_| None),
            #[cfg(test)]
            Action::BeginEdit(Name(path)) => session.begin_call(call.path(path)).map(|_| None),
            #[cfg(test)]
            Action::BeginCallInSecond => {
                let call = call.folder(super::setup::SECOND);
                session.begin_call(call).map(|_| None)
            }
            Action::EndCall => session
                .end_call(view.status.open_calls.last().map_or("none", |id| id))
                .map(|_| None),
            Action::ReadOnlyCall => {
                // `record` would begin a turn where there is none, which is an action of its own.
                let end = crate::End::new(call.id()).status_unknown(true);
                session.begin_call(call.read_only(true))?;
                session.end_call(end).map(|_| None)
            }
            Action::Finish => session.finish().map(|_| None),
            Action::Doctor => session.doctor(Doctor::new().fix(true)).map(|_| None),
            // Once it is in use, the main session is spared.
            Action::RemoveSibling => session
                .status()
                .and_then(|_| home.gc(Gc::new().max_store_bytes(0)))
                .map(|_| None),
            Action::SweepTemporaries | Action::SiblingTurn => home.gc(Gc::new()).map(|_| None),
        }
    }
}

/// What a rig and its forks have worked out, each for one state of the disk.
#[derive(Default)]
struct Known {
    views: Views,
    /// The view after an action that no fault strikes.
    unharmed: Views,
    /// The paths that the operation wrote, where the oracle had no objection.
    passed: Memo<BTreeSet<RelPath>>,
    /// The states that outlast a further power cut.
    settled: Memo<()>,
}

pub struct Rig {
    pub sim: Sim,
    residents: [Option<Resident>; 2],
    /// The log as it was when an operation last promised that it is durable.
    acknowledged: Vec<u8>,
    unflushed: Unflushed,
    /// Both ends of each move so far.
    moved: Vec<RelPath>,
    edits: u64,
    pub crash_states: u64,
    known: Rc<Known>,
}

impl Rig {
    pub fn new(traits: Traits, flushes: Arc<Mutex<Flushes>>) -> Self {
        let sim = Sim::new(traits, flushes);
        let (disk, work): (&dyn Disk, _) = (&sim.bystander(), Path::new(WORK));
        let make_first_files = || {
            disk.make_folders(Path::new("/data"))?;
            if !traits.has_one_device {
                sim.mount(Path::new("/data"))?;
            }
            for (stamp, path) in (90_000..).zip(OUT_OF_SCOPE.iter().chain(&[
                "project/a",
                "project/d/a",
                "project/d/e/a",
            ])) {
                Edit::Write(Name(path), 0).apply(disk, work, stamp)?;
            }
            disk.overwrite(&Path::new(ROOT).join(".gitignore"), b"*.secret\n")?;
            disk.flush_volume(work)
        };
        make_first_files().expect("a fresh disk takes the first files");
        sim.wait(Duration::from_secs(5));
        let (residents, acknowledged, unflushed) = Default::default();
        Self {
            sim,
            residents,
            acknowledged,
            unflushed,
            moved: Vec::new(),
            edits: 0,
            crash_states: 0,
            known: Rc::default(),
        }
    }

    /// The same disk and promises, with no process running.
    #[cfg(test)]
    pub fn fork(&self) -> Self {
        let acknowledged = self.acknowledged.clone();
        let unflushed = self.unflushed.clone();
        Self {
            sim: self.sim.fork(),
            residents: Default::default(),
            acknowledged,
            unflushed,
            moved: self.moved.clone(),
            known: self.known.clone(),
            ..*self
        }
    }

    /// A hash of all that a fork starts with, and of what is expected of it.
    #[cfg(test)]
    pub fn situation(&self, expected: &Expected) -> u128 {
        let promises = (expected, &self.acknowledged, &self.unflushed);
        super::memo::hash_of((self.sim.fingerprint(), promises))
    }

    pub fn after(mut self, steps: &[Step]) -> Checked<Self> {
        steps
            .iter()
            .try_for_each(|step| self.run(step))
            .map(|()| self)
    }

    pub fn run(&mut self, step: &Step) -> Checked {
        match step {
            Step::Edit(edit) => drop(self.edit(*edit, true)),
            Step::UnflushedEdit(edit) => drop(self.edit(*edit, false)),
            Step::Protect => {
                let disk: &dyn Disk = &self.sim.bystander();
                let turn_on = || {
                    disk.make_folders(Path::new(HOME))?;
                    disk.overwrite(&Path::new(HOME).join("config.toml"), b"protect = true")?;
                    disk.flush_volume(Path::new(HOME))
                };
                turn_on().map_err(|error| error.to_string())?;
                self.edit(Edit::Outside(Some(0)), true);
                self.edit(Edit::Write(Name("w.secret"), 0), true);
            }
            Step::Wait(seconds) => self.sim.wait(Duration::from_secs((*seconds).into())),
            #[cfg(test)]
            Step::WaitAMonth => self.sim.wait(Duration::from_hours(31 * 24)),
            #[cfg(test)]
            Step::SnapshotInSteps => {
                let (disk, mark) = (self.sim.bystander(), Path::new(super::setup::IN_STEPS));
                let made = disk
                    .make_folder(mark)
                    .and_then(|()| disk.flush_volume(mark));
                made.map_err(|error| error.to_string())?;
            }
            #[cfg(test)]
            Step::EditSecond(edit) => {
                let (disk, root) = (self.sim.bystander(), Path::new(super::setup::SECOND));
                self.edits += 1;
                let edit_durably = |disk: &dyn Disk| {
                    disk.make_folders(&root.join(".git"))?;
                    if disk.stat(&root.join(".git/HEAD"))?.is_none() {
                        disk.overwrite(&root.join(".git/HEAD"), b"ref: refs/heads/main\n")?;
                    }
                    edit.apply(disk, root, self.edits)?;
                    disk.flush_volume(root)
                };
                edit_durably(&disk).map_err(|error| error.to_string())?;
            }
            Step::Exit(who) => self.residents[usize::from(*who)] = None,
            Step::Act(who, action) => {
                let view = self.known.views.of(&self.sim)?;
                self.act(*who, *action, &view, None)?;
            }
            Step::Crash(who, action, crash) => {
                let (mut expected, _) = self.interrupt(*who, *action, crash.injection)?;
                if let Some(edit) = crash.edit {
                    let changed = self.edit(edit, true);
                    let now = files(&self.sim);
                    expected.note_edit(changed.clone(), &now, edit);
                    expected.note_renames(&self.sim, &changed, &now);
                }
                for injection in &crash.in_recovery {
                    self.interrupt_recovery(!who, *injection, &mut expected);
                }
                self.recover(!who, &expected)?;
            }
        }
        Ok(())
    }

    fn resident(&mut self, who: Who) -> &mut Resident {
        let slot = &mut self.residents[usize::from(who)];
        slot.take_if(|resident| !resident.process.is_alive());
        slot.get_or_insert_with(|| Resident {
            process: self.sim.spawn(),
            session: None,
        })
    }

    /// Returns the paths that it changed.
    fn edit(&mut self, edit: Edit, flushed: bool) -> BTreeSet<RelPath> {
        let disk = self.sim.bystander();
        let root = Path::new(ROOT);
        let before = files(&self.sim);
        self.edits += 1;
        // Without its root, a session that has recorded nothing cannot be opened.
        if !(matches!(edit, Edit::RemoveRoot) && self.acknowledged.is_empty()) {
            // A tool that meets a read-only folder stops half way.
            let _ = edit.apply(&disk, root, self.edits);
        }
        let after = files(&self.sim);
        let changed = differing(&before, &after);
        // Half of two renames would give a folder two names, which no file system allows.
        let moved_folder = changed
            .iter()
            .any(|path| matches!(before.get(path), Some(Found::Folder(_))));
        // An undo that renames leaves bytes as durable as it finds them, but the oracle takes every
        // path that an undo changes to be durable. So the tool flushes what a rename may carry.
        let is_carried = changed.iter().any(|path| path.is_in_any(&self.moved));
        if let Edit::Move(Name(from), Name(to)) = edit {
            self.moved
                .extend([from, to].into_iter().filter_map(RelPath::new));
            if matches!(
                RelPath::new(to).and_then(|to| after.get(&to)),
                Some(Found::File(..))
            ) {
                let _ = disk
                    .open(&root.join(to), Access::Read)
                    .map(|file| file.flush());
            }
        }
        if flushed || is_carried || (matches!(edit, Edit::Move(..)) && moved_folder) {
            let above = changed
                .iter()
                .flat_map(RelPath::ancestors)
                .chain([RelPath::default()]);
            for path in above
                .chain(changed.iter().cloned())
                .filter(|path| !matches!(after.get(path), Some(Found::Link(_))))
            {
                let direct = path.is_root() || after.contains_key(&path);
                let _ = disk
                    .open(&path.under(root), Access::Read)
                    .map(|file| direct.then(|| file.flush()));
            }
        } else {
            self.unflushed.add(&changed);
        }
        if is_root_empty(&before) || is_root_empty(&after) {
            let _ = disk.flush_folder(Path::new(WORK));
        }
        changed
    }

    /// Returns the operation's outcome, if it has one and succeeded, and whether the injection's
    /// fault struck.
    fn act(
        &mut self,
        who: Who,
        action: Action,
        view: &View,
        injection: Option<Injection>,
    ) -> Checked<(Option<Outcome>, bool)> {
        let spared = out_of_scope(&self.sim);
        let before = files(&self.sim);
        let log = oracle::log_bytes(&self.sim);
        let process = self.resident(who).process.clone();
        if let Some(injection) = injection {
            self.sim.arm(&process, injection.fault, injection.after);
        }
        let result = self.resident(who).perform(action, view);
        let struck = self.sim.disarm();
        if out_of_scope(&self.sim) != spared {
            return Err(format!("{action:?} touched a path that is out of scope"));
        }
        match &result {
            Ok(_) => {
                let appended = oracle::log_bytes(&self.sim);
                // A read-only call has nothing to lose, and promises nothing.
                let read_only = matches!(action, Action::ReadOnlyCall)
                    || (matches!(action, Action::EndCall) && view.last_open_call_is_read_only());
                if appended != log && !read_only {
                    self.acknowledged = appended;
                }
                self.unflushed
                    .mark_durable(&differing(&before, &files(&self.sim)));
            }
            Err(error)
                if !struck
                    && matches!(
                        error.kind(),
                        ErrorKind::Io | ErrorKind::Damaged | ErrorKind::Stale
                    ) =>
            {
                return Err(format!("{action:?} failed on a sound disk: {error}"));
            }
            Err(_) => {}
        }
        Ok((result.ok().flatten(), struck))
    }

    /// Runs `action` into `injection`. Returns what must hold after a recovery, and whether the
    /// fault struck.
    pub fn interrupt(
        &mut self,
        who: Who,
        action: Action,
        injection: Injection,
    ) -> Checked<(Expected, bool)> {
        let before = self.known.views.of(&self.sim)?;
        let question = (self.sim.fingerprint(), format!("{action:?}"));
        let after = self.known.unharmed.get(question, || {
            let unharmed = self.sim.fork();
            let _ = Resident {
                process: unharmed.spawn(),
                session: None,
            }
            .perform(action, &before);
            View::of(&unharmed).map(Rc::new)
        })?;
        let (outcome, struck) = self.act(who, action, &before, Some(injection))?;
        let mut expected = Expected::new(before, after, outcome.as_ref().filter(|_| struck));
        self.cut_power_after(injection, &mut expected);
        Ok((expected, struck))
    }

    /// Runs a recovery into `injection`. Returns whether the fault struck.
    pub fn interrupt_recovery(
        &mut self,
        who: Who,
        injection: Injection,
        expected: &mut Expected,
    ) -> bool {
        let process = self.resident(who).process.clone();
        self.sim.arm(&process, injection.fault, injection.after);
        let _ = self.resident(who).session().and_then(Session::status);
        let struck = self.sim.disarm();
        self.cut_power_after(injection, expected);
        struck
    }

    pub fn cut_power_after(&mut self, injection: Injection, expected: &mut Expected) {
        if let Some(survival) = injection.cut {
            self.sim.cut_power(survival);
            expected.note_cut(std::mem::take(&mut self.unflushed));
        }
    }

    /// Recovers on a sound disk, and asks the oracle.
    pub fn recover(&mut self, who: Who, expected: &Expected) -> Checked {
        let by_second = oracle::recovered_by_second(&self.sim)?;
        match self.resident(who).session().and_then(Session::status) {
            Err(error) if error.kind() != ErrorKind::InvalidInput => {
                return Err(format!("recovery failed: {error}"));
            }
            _ => {}
        }
        if by_second.is_some_and(|by_second| by_second != files(&self.sim)) {
            return Err("a recovery that starts in the second workspace ends otherwise".into());
        }
        let Known {
            views,
            passed,
            settled,
            ..
        } = &*self.known;
        let disk = self.sim.fingerprint();
        let written = passed.get((disk, expected, &self.acknowledged), || {
            oracle::check(&self.sim, views, expected, &self.acknowledged)
        })?;
        if !written.is_empty() {
            self.acknowledged = oracle::log_bytes(&self.sim);
            self.unflushed.mark_durable(&written);
        }
        self.crash_states += 1;
        settled.get((disk, &self.unflushed, &self.acknowledged), || {
            oracle::check_settled(&self.sim, views, &self.unflushed, &self.acknowledged)
        })
    }
}
