//! What must hold after every recovery. It works on forks, so asking changes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::rc::Rc;

use super::files::{Edit, Files, Found, differing, is_root_empty};
use super::memo::Memo;
use super::moves;
use super::setup::{Checked, MAIN, ROOT, SECOND, SIBLING, files, home, open, open_second};
use crate::apply::moves::DISPLACED;
use crate::disk::Disk;
use crate::disk::sim::{Fingerprint, Sim, Survival};
use crate::model::{Content, RelPath};
use crate::store::Store;
use crate::{Doctor, ErrorKind, Event, Outcome, Session, Status, log};

/// The events that commit an operation which changes the surface, and perhaps files.
const COMMITS: [&str; 4] = [
    "surface/rewind",
    "surface/restore",
    "user/message",
    "assistant/message",
];

fn objection(error: impl std::fmt::Display) -> String {
    format!("the session cannot be used: {error}")
}

fn ensure(holds: bool, objection: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(objection()) }
}

/// `None` if the root is gone and nothing was ever recorded.
fn reopen(sim: &Sim, id: &str) -> Checked<Option<Session>> {
    match open(&sim.spawn(), id) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(None),
        opened => opened.map(Some).map_err(objection),
    }
}

pub fn log_bytes(sim: &Sim) -> Vec<u8> {
    let process = sim.bystander();
    let path = home(&process)
        .session_folder(Path::new(ROOT), MAIN)
        .join(log::FILE);
    <dyn Disk>::read(&process, &path, u64::MAX)
        .ok()
        .flatten()
        .unwrap_or_default()
}

/// What a new process finds.
#[derive(Clone, Default)]
pub struct View {
    pub status: Status,
    pub files: Files,
    events: Vec<Event>,
    /// The state of the disk, from which the rest follows.
    disk: Fingerprint,
}

impl Hash for View {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.disk.hash(hasher);
    }
}

/// The view of each state of the disk that has been looked at.
pub type Views = Memo<Rc<View>>;

impl Views {
    pub fn of(&self, sim: &Sim) -> Checked<Rc<View>> {
        self.get(sim.fingerprint(), || View::of(sim).map(Rc::new))
    }
}

impl View {
    pub fn of(sim: &Sim) -> Checked<Self> {
        let (sim, disk) = (sim.fork(), sim.fingerprint());
        let Some(session) = reopen(&sim, MAIN)? else {
            return Ok(Self::default());
        };
        let status = session.status().map_err(objection)?;
        let events = session.events().map_err(objection)?;
        Ok(Self {
            status,
            events,
            files: files(&sim),
            disk,
        })
    }

    fn warns_of(&self, path: &RelPath) -> bool {
        let start = format!("{path} ");
        let mut warnings = self.status.warnings.iter();
        warnings.any(|warning| warning.starts_with(&start))
    }

    pub fn last_open_call_is_read_only(&self) -> bool {
        let mut begins = self
            .events
            .iter()
            .filter(|event| event.kind == "call/begin")
            .map(|event| &event.data.0);
        let begin = self
            .status
            .open_calls
            .last()
            .and_then(|id| begins.rfind(|begin| begin["id"] == **id));
        begin.is_some_and(|begin| begin["paths"].as_array().is_some_and(Vec::is_empty))
    }
}

fn folded(path: &RelPath) -> RelPath {
    RelPath::new(path.as_bytes().to_ascii_lowercase()).unwrap_or_default()
}

fn related(one: &RelPath, other: &RelPath) -> bool {
    folded(one).covers(&folded(other)) || folded(other).covers(&folded(one))
}

/// The paths that a power cut may change through no fault of turnback's, since a tool never flushed
/// them.
#[derive(Clone, Default, Hash)]
pub struct Unflushed {
    unflushed: BTreeSet<RelPath>,
    /// Written by turnback since.
    durable_again: BTreeSet<RelPath>,
}

impl Unflushed {
    pub fn add(&mut self, paths: &BTreeSet<RelPath>) {
        self.unflushed.extend(paths.iter().map(folded));
        self.durable_again.retain(|durable| {
            !paths
                .iter()
                .any(|path| folded(path).covers(&folded(durable)))
        });
    }

    pub fn mark_durable(&mut self, paths: &BTreeSet<RelPath>) {
        self.durable_again.extend(paths.iter().cloned());
    }

    fn holds(&self, path: &RelPath) -> bool {
        !self.durable_again.contains(path)
            && self
                .unflushed
                .iter()
                .any(|unflushed| unflushed.covers(&folded(path)))
    }
}

/// The two states that an interrupted operation may end in, and the reasons why a path may be in
/// neither.
#[derive(Clone, Hash)]
pub struct Expected {
    before: Rc<View>,
    after: Rc<View>,
    /// Edited before the recovery, or reported by an operation that could not read them.
    excused: BTreeSet<RelPath>,
    /// What the person wrote before the recovery.
    persons_files: Files,
    /// Where a rollback takes each of those, since it may lie in something that was renamed.
    paths_after_rollback: BTreeMap<RelPath, RelPath>,
    /// The files that the operation does not rewrite, if the person's edit has crossed a rename.
    lasting: Vec<Found>,
    lost_to_cuts: Vec<Unflushed>,
    /// A failed read made the operation's plan differ.
    plan_differs: bool,
}

impl Expected {
    /// `outcome` is what the operation returned although a fault struck it.
    pub fn new(before: Rc<View>, after: Rc<View>, outcome: Option<&Outcome>) -> Self {
        let reported = outcome
            .iter()
            .flat_map(|outcome| outcome.unprotected.iter().chain(&outcome.conflicts));
        let excused = reported
            .filter_map(|note| RelPath::new(note.path.clone()))
            .collect::<BTreeSet<_>>();
        let plan_differs = !excused.is_empty();
        Self {
            before,
            after,
            excused,
            persons_files: Files::new(),
            paths_after_rollback: BTreeMap::new(),
            lasting: Vec::new(),
            lost_to_cuts: Vec::new(),
            plan_differs,
        }
    }

    pub fn note_edit(&mut self, changed: BTreeSet<RelPath>, now: &Files, edit: Edit) {
        let written = now
            .iter()
            .filter(|(path, found)| changed.contains(*path) && matches!(found, Found::File(..)));
        let written = written.filter(|_| matches!(edit, Edit::Write(..) | Edit::Enlarge(_)));
        self.persons_files
            .extend(written.map(|(path, found)| (path.clone(), found.clone())));
        self.excused.extend(changed);
        // As with any folder that the person removes, nothing is put back into it.
        self.excused.extend(
            (matches!(edit, Edit::RemoveRoot) && is_root_empty(now)).then(RelPath::default),
        );
    }

    /// Follows the person's edit of the `changed` paths through the renames that await a recovery.
    /// Call this after [`Expected::note_edit`].
    pub fn note_renames(&mut self, sim: &Sim, changed: &BTreeSet<RelPath>, now: &Files) {
        let last_seq = self.before.events.last().map(|event| event.seq);
        let renames = moves::pending(sim, last_seq);
        for path in self.persons_files.keys() {
            let returned = moves::path_after_rollback(sim, &renames, path);
            self.paths_after_rollback.insert(path.clone(), returned);
        }
        let counterparts = moves::counterparts(&renames, changed);
        if counterparts.is_empty() {
            return;
        }
        let is_in = |view: &View, found| view.files.values().any(|other| other == found);
        let lasting = now
            .values()
            .filter(|found| is_in(&self.before, *found) && is_in(&self.after, *found));
        let lasting = lasting.filter(|found| matches!(found, Found::File(..)));
        self.lasting = lasting.cloned().collect();
        self.excused.extend(counterparts);
    }

    pub fn note_cut(&mut self, unflushed: Unflushed) {
        self.lost_to_cuts.push(unflushed);
    }
}

fn check_acknowledged(sim: &Sim, acknowledged: &[u8]) -> Checked {
    ensure(log_bytes(sim).starts_with(acknowledged), || {
        "an acknowledged operation is missing from the log".into()
    })
}

fn check_files(found: &Files, wanted: &Files, is_excused: impl Fn(&RelPath) -> bool) -> Checked {
    let is_temporary = |path: &RelPath| path.name().starts_with(b".turnback-");
    match differing(found, wanted)
        .iter()
        .find(|path| !is_excused(path) || is_temporary(path))
    {
        Some(path) => Err(format!(
            "{path} is {:?}, where the log implies {:?}",
            found.get(path),
            wanted.get(path)
        )),
        None => Ok(()),
    }
}

/// The file of which `path` is a rescued save, going by its folder and its name.
fn rescued_from(path: &RelPath) -> Option<RelPath> {
    let name = str::from_utf8(path.name()).ok()?.strip_suffix(".saved")?;
    let (original, _) = name.split_once(".turnback-")?;
    Some(path.parent().join(original.as_bytes()))
}

/// The things that a recovery has given another name, and has told of.
fn displaced(view: &View) -> Vec<RelPath> {
    let paths = view.files.keys();
    let renamed = paths.filter(|path| path.name().ends_with(DISPLACED.as_bytes()));
    let told = renamed.filter(|path| view.warns_of(path));
    told.cloned().collect()
}

/// What the person wrote is at its exact path, and nothing that was only moved is lost.
fn check_persons_work(expected: &Expected, now: &View, is_committed: bool) -> Checked {
    let displaced = displaced(now);
    for (path, file) in &expected.persons_files {
        let returned = expected.paths_after_rollback.get(path);
        let path = returned.filter(|_| !is_committed).unwrap_or(path);
        ensure(
            moves::has_returned(file, path, &displaced, &now.files),
            || format!("what the person wrote is not at {path}"),
        )?;
    }
    let mut lasting = expected.lasting.iter();
    let lost = lasting.find(|file| now.files.values().all(|found| found != *file));
    ensure(lost.is_none(), || format!("{lost:?} is nowhere"))
}

/// Whether `path` held an ignored file, which is not stored, and which the operation has moved.
fn is_moved_secret(path: &RelPath, before: &Files, now: &Files) -> bool {
    let has_arrived = |file| {
        now.iter()
            .any(|(place, found)| found == file && before.get(place) != Some(file))
    };
    path.name().ends_with(b".secret") && before.get(path).is_some_and(has_arrived)
}

fn check_version(session: &Session, path: &RelPath, seq: u64, found: Option<&Found>) -> Checked {
    let (Some(Found::File(_, wanted) | Found::Link(wanted)), mut stored) = (found, Vec::new())
    else {
        return Ok(());
    };
    let read = session.read_before(path.to_string(), seq, &mut stored);
    ensure(read.is_ok() && stored == *wanted, || {
        format!("the bytes of {path} before {seq} are lost: {read:?}")
    })
}

/// Git's files and those outside the root have no versions by path, but their bytes are stored all
/// the same.
fn check_stored(sim: &Sim, path: &RelPath, found: Option<&Found>) -> Checked {
    // A reflog is listed without its times, also in a table, so its bytes are not at hand.
    let has_times = path.names().any(|name| name == b"logs") || path.name().ends_with(b".ref");
    // Git's configuration may hold a secret, so the log has its changed keys instead.
    let is_config = matches!(path.name(), b"config" | b"config.worktree");
    let Some(Found::File(_, bytes)) = found.filter(|_| !has_times && !is_config) else {
        return Ok(());
    };
    let home = home(&sim.bystander());
    let folder = home.session_folder(Path::new(ROOT), MAIN);
    let packs = home
        .peek(&folder)
        .map(|log| log.into_state().store.packs)
        .unwrap_or_default();
    let is_intact = Store::open(home.shared_disk(), &folder, &packs).is_intact(Content::of(bytes));
    ensure(matches!(is_intact, Ok(true)), || {
        format!("the bytes of {path} are lost")
    })
}

fn check_store(session: &Session) -> Checked {
    let report = session.doctor(Doctor::new()).map_err(objection)?;
    ensure(report.problems.is_empty() && report.lost.is_empty(), || {
        format!("the store is damaged: {report:?}")
    })
}

/// The files once the second workspace has been opened, if there is one.
pub fn recovered_by_second(sim: &Sim) -> Checked<Option<Files>> {
    if !matches!(sim.bystander().stat(Path::new(SECOND)), Ok(Some(_))) {
        return Ok(None);
    }
    let sim = sim.fork();
    let second = open_second(&sim.spawn()).map_err(objection)?;
    let status = second.map(|second| second.status()).transpose();
    Ok(status.map_err(objection)?.map(|_| files(&sim)))
}

/// The log of the second workspace holds the same undos and redos as the main one. Returns the seq
/// of the last of them.
fn check_second(second: &Session, main: &View) -> Checked<Option<u64>> {
    let joint_ones = |events: &[Event]| -> Vec<_> {
        let id_of =
            |event: &Event| Some((event.data.0["joint"]["id"].as_str()?.to_owned(), event.seq));
        events.iter().filter_map(id_of).collect()
    };
    let there = joint_ones(&second.events().map_err(objection)?);
    let here = joint_ones(&main.events);
    let agree = there
        .iter()
        .map(|(id, _)| id)
        .eq(here.iter().map(|(id, _)| id));
    ensure(agree, || format!("the logs hold {here:?} and {there:?}"))?;
    Ok(there.last().map(|(_, seq)| *seq))
}

/// The operation happened wholly or not at all. Returns the paths that it wrote.
pub fn check(
    sim: &Sim,
    views: &Views,
    expected: &Expected,
    acknowledged: &[u8],
) -> Checked<BTreeSet<RelPath>> {
    let Expected { before, after, .. } = expected;
    let now = views.of(sim)?;
    check_acknowledged(sim, acknowledged)?;
    // What the power cut took from the log's end may have made way for a recovery's event.
    let agreeing = now
        .events
        .iter()
        .zip(&before.events)
        .take_while(|(now, before)| now == before)
        .count();
    let strays = agreeing < before.events.len()
        && (agreeing < now.events.len() || expected.lost_to_cuts.is_empty());
    ensure(!strays, || {
        format!("the log departs from what it was at event {agreeing}")
    })?;

    let commit = now.events[agreeing..]
        .iter()
        .find(|event| COMMITS.contains(&&*event.kind));
    let wanted = if commit.is_some() { after } else { before };
    if agreeing == before.events.len() && !expected.plan_differs {
        let shape = |view: &View| (view.status.surface.len(), view.status.active_rewinds.len());
        // A call's changes empty the redo stack, even if the operation that found them goes no
        // further.
        let fits = shape(&now) == shape(wanted)
            || (commit.is_none() && shape(&now) == (shape(before).0, 0));
        ensure(fits, || {
            format!(
                "the messages and undos number {:?}, not {:?}",
                shape(&now),
                shape(wanted)
            )
        })?;
    }
    let displaced = displaced(&now);
    let is_excused = |path: &RelPath| {
        let mut excused = expected.excused.iter();
        excused.any(|excused| related(excused, path))
            || (!expected.excused.is_empty() && path.is_in_any(&displaced))
    };
    let written = differing(&before.files, &wanted.files);
    let written = written
        .into_iter()
        .filter(|path| !is_excused(path))
        .collect::<BTreeSet<_>>();
    let is_lost = |path: &RelPath| {
        !written.contains(path)
            && expected
                .lost_to_cuts
                .iter()
                .any(|unflushed| unflushed.holds(path))
    };
    // A file that a tool never flushed, and that a power cut tore while it was set aside, cannot be
    // told from a save.
    let is_torn_copy = |path: &RelPath| {
        rescued_from(path).is_some_and(|original| is_lost(&original)) && now.warns_of(path)
    };
    let recovered = files(sim);
    check_files(&recovered, &wanted.files, |path| {
        is_excused(path) || is_lost(path) || is_torn_copy(path)
    })?;
    check_persons_work(expected, &now, commit.is_some())?;
    ensure(now.files == recovered, || {
        "a second recovery changes the files".into()
    })?;

    let sim = sim.fork();
    let Some(session) = reopen(&sim, MAIN)? else {
        return Ok(written);
    };
    let second = open_second(&sim.spawn()).map_err(objection)?;
    let last_in_second = second.as_ref().map(|second| check_second(second, &now));
    let in_second = second.as_ref().zip(last_in_second.transpose()?.flatten());
    let sibling = reopen(&sim, SIBLING)?;
    let mut sessions = sibling.iter().chain(&second).chain([&session]);
    sessions.try_for_each(check_store)?;
    ensure(
        session.status().map_err(objection)?.event_count <= now.status.event_count,
        || "a second recovery logs more".into(),
    )?;
    for (path, commit) in written.iter().filter_map(|path| Some((path, commit?))) {
        let below_second = path.as_bytes().strip_prefix(b"second/");
        if let Some((below, (second, seq))) = below_second.and_then(RelPath::new).zip(in_second) {
            check_version(second, &below, seq, before.files.get(path))?;
        } else if path
            .names()
            .any(|name| name == b".git" || name == b"beyond")
        {
            check_stored(&sim, path, before.files.get(path))?;
        } else if !is_moved_secret(path, &before.files, &now.files) {
            check_version(&session, path, commit.seq, before.files.get(path))?;
        }
    }
    let turn = session.begin_turn("and then").map_err(objection)?.seq;
    for (path, found) in now
        .files
        .iter()
        .filter(|(path, _)| path.names().all(|name| name.len() == 1))
    {
        check_version(&session, path, turn, Some(found))?;
    }
    check_acknowledged(&sim, acknowledged).map(|()| written)
}

/// What a recovery has settled stays so through another power cut.
pub fn check_settled(
    sim: &Sim,
    views: &Views,
    unflushed: &Unflushed,
    acknowledged: &[u8],
) -> Checked {
    let settled = views.of(sim)?;
    for survival in [Survival::Nothing, Survival::NamesOnly, Survival::DataOnly] {
        let sim = sim.fork();
        sim.cut_power(survival);
        let then = views.of(&sim)?;
        let kept = check_acknowledged(&sim, acknowledged)
            .and_then(|()| check_files(&then.files, &settled.files, |path| unflushed.holds(path)))
            .and_then(|()| {
                match settled
                    .status
                    .warnings
                    .iter()
                    .find(|told| !then.status.warnings.contains(told))
                {
                    Some(told) => Err(format!("the report \"{told}\" is forgotten")),
                    None => Ok(()),
                }
            });
        kept.map_err(|objection| {
            format!("after a further power cut that keeps {survival:?}, {objection}")
        })?;
    }
    Ok(())
}
