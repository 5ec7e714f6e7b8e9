//! Random histories on the real disk, against a model that is a few maps.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::sample::select;
use turnback::{
    Call, ErrorKind, OnConflict, Options, Outcome, OutcomeStatus, Redo, Restore, Revert, Session,
    Undo,
};

use crate::support::{Listing, Sandbox, assert_same, done, seeded};

const NAMES: [&str; 8] = ["a", "b", "d", "d/a", "d/b", "d/e", "d/e/a", "n/a"];

/// A file's first three parts change independently: its first line, its last line, and whether it is
/// executable. The fourth is its body, which no other file has. So a renamed file can be told.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Node {
    File([u32; 4]),
    Link(u32),
    Folder,
}

type Files = BTreeMap<String, Node>;
type Change = (String, Option<Node>, Option<Node>);

#[derive(Clone, Copy, Debug)]
enum Edit {
    Write(&'static str, usize),
    Link(&'static str),
    Folder(&'static str),
    Remove(&'static str),
    Move(&'static str, &'static str),
}

#[derive(Clone, Debug)]
enum Step {
    Turn(Vec<Edit>),
    /// Two calls that overlap, in the newest turn.
    Overlap([Edit; 3]),
    Person(Edit),
    Undo(usize),
    /// Completes the last undo with all that it has left.
    Complete,
    Redo,
    Revert(usize),
    Restore(usize, &'static str),
    Reopen,
}

fn edit() -> impl Strategy<Value = Edit> {
    let name = || select(&NAMES);
    prop_oneof![
        6 => (name(), 0..3usize).prop_map(|(name, part)| Edit::Write(name, part)),
        1 => name().prop_map(Edit::Link),
        1 => name().prop_map(Edit::Folder),
        2 => name().prop_map(Edit::Remove),
        2 => (name(), name()).prop_map(|(from, to)| Edit::Move(from, to)),
    ]
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => prop::collection::vec(edit(), 1..4).prop_map(Step::Turn),
        2 => [edit(), edit(), edit()].prop_map(Step::Overlap),
        4 => edit().prop_map(Step::Person),
        4 => (0..3usize).prop_map(Step::Undo),
        2 => Just(Step::Complete),
        3 => Just(Step::Redo),
        1 => (0..3usize).prop_map(Step::Revert),
        1 => (0..3usize, select(&["a", "d"])).prop_map(|(back, name)| Step::Restore(back, name)),
        1 => Just(Step::Reopen),
    ]
}

fn covers(folder: &str, path: &str) -> bool {
    path.strip_prefix(folder)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn ancestors(path: &str) -> Vec<String> {
    path.match_indices('/')
        .map(|(end, _)| path[..end].into())
        .collect()
}

fn changes(before: &Files, after: &Files) -> Vec<Change> {
    let paths = before.keys().chain(after.keys()).collect::<BTreeSet<_>>();
    let all = paths.into_iter().map(|path| {
        (
            path.clone(),
            before.get(path).copied(),
            after.get(path).copied(),
        )
    });
    all.filter(|(_, before, after)| before != after).collect()
}

fn three_way<T: Copy + PartialEq>(base: T, current: T, target: T) -> Option<T> {
    if current == base {
        Some(target)
    } else {
        (target == base || target == current).then_some(current)
    }
}

/// `files` without the `changes` to one path; `None` for a conflict.
fn reversed_at(path: &str, files: &Files, changes: &[Change]) -> Option<Files> {
    let own: Vec<_> = changes.iter().filter(|change| change.0 == path).collect();
    let mut files = files.clone();
    for run in own.chunk_by(|earlier, later| earlier.2 == later.1).rev() {
        let merged = match (run[run.len() - 1].2, files.remove(path), run[0].1) {
            (Some(Node::File(base)), Some(Node::File(now)), Some(Node::File(target))) => {
                let part = |index: usize| three_way(base[index], now[index], target[index]);
                Some(Node::File([part(0)?, part(1)?, part(2)?, part(3)?]))
            }
            (base, now, target) => three_way(base, now, target)?,
        };
        files.extend(merged.map(|node| (path.into(), node)));
    }
    Some(files)
}

/// `files` without `changes`; `None` for a conflict.
fn reversed(files: &Files, changes: &[Change]) -> Option<Files> {
    let mut files = files.clone();
    let paths: BTreeSet<_> = changes.iter().map(|change| &change.0).collect();
    for path in paths {
        files = reversed_at(path, &files, changes)?;
    }
    let folders = files
        .keys()
        .flat_map(|path| ancestors(path))
        .collect::<Vec<_>>();
    folders
        .into_iter()
        .all(|folder| *files.entry(folder).or_insert(Node::Folder) == Node::Folder)
        .then_some(files)
}

fn rendered(node: Node) -> (String, Vec<u8>) {
    match node {
        Node::File([first, last, runs, body]) => {
            let lines: Vec<_> = (0..16).map(|line| format!("{body}.{line}")).collect();
            let body = lines.join("\n");
            (
                format!("file {}", ["644", "755"][runs as usize]),
                format!("top {first}\n1\n2\n{body}\n3\n4\nend {last}\n").into(),
            )
        }
        Node::Link(target) => ("link".into(), format!("nowhere-{target}").into()),
        Node::Folder => ("folder 755".into(), Vec::new()),
    }
}

#[derive(Clone)]
struct Turn {
    seq: u64,
    began_with: Files,
    changes: Vec<Change>,
}

struct World {
    sandbox: Sandbox,
    session: Session,
    files: Files,
    stamp: u32,
    turns: Vec<Turn>,
    /// What each active undo hid and wrote.
    undos: Vec<(Vec<Turn>, Vec<Change>)>,
}

impl World {
    fn remove(&mut self, name: &str) {
        match self.files.get(name) {
            Some(Node::Folder) => fs::remove_dir_all(self.sandbox.root.join(name)).unwrap(),
            Some(_) => fs::remove_file(self.sandbox.root.join(name)).unwrap(),
            None => {}
        }
        self.files.retain(|path, _| !covers(name, path));
    }

    fn put(&mut self, name: &str, node: Node) {
        for folder in &ancestors(name) {
            self.put(folder, Node::Folder);
        }
        if !matches!(
            (self.files.get(name), node),
            (Some(Node::Folder), Node::Folder) | (Some(Node::File(_)), Node::File(_))
        ) {
            self.remove(name);
        }
        let path = self.sandbox.root.join(name);
        let bytes = rendered(node).1;
        let set_mode = |mode| fs::set_permissions(&path, Permissions::from_mode(mode));
        match node {
            Node::File([.., runs, _]) => {
                fs::write(&path, bytes).and_then(|()| set_mode([0o644, 0o755][runs as usize]))
            }
            Node::Link(_) => symlink(String::from_utf8(bytes).unwrap(), &path),
            Node::Folder => fs::create_dir_all(&path).and_then(|()| set_mode(0o755)),
        }
        .unwrap();
        self.files.insert(name.into(), node);
    }

    fn edit(&mut self, edit: Edit) {
        self.stamp += 1;
        match edit {
            Edit::Write(name, part) => {
                let mut parts = if let Some(Node::File(parts)) = self.files.get(name) {
                    *parts
                } else {
                    [0, 0, 0, self.stamp]
                };
                parts[part] = if part == 2 { 1 - parts[2] } else { self.stamp };
                self.put(name, Node::File(parts));
            }
            Edit::Link(name) => self.put(name, Node::Link(self.stamp)),
            Edit::Folder(name) => self.put(name, Node::Folder),
            Edit::Remove(name) => self.remove(name),
            Edit::Move(from, to)
                if !self.files.contains_key(from) || covers(from, to) || covers(to, from) => {}
            Edit::Move(from, to) => {
                self.put(to, Node::Folder);
                self.remove(to);
                fs::rename(self.sandbox.root.join(from), self.sandbox.root.join(to)).unwrap();
                let moved = self
                    .files
                    .extract_if(.., |path, _| covers(from, path))
                    .collect::<Vec<_>>();
                self.files.extend(
                    moved
                        .into_iter()
                        .map(|(path, node)| (path.replacen(from, to, 1), node)),
                );
            }
        }
    }

    /// The step with only those of the agent's edits that change or remove a file.
    fn without_new_paths(&self, step: Step) -> Step {
        let mut files = self.files.clone();
        // A file that a revert has brought back is new in that turn, too.
        let is_new = |name: &str| {
            let mut changes = self.turns.iter().flat_map(|turn| &turn.changes);
            changes.any(|(path, before, _)| path == name && before.is_none())
        };
        let mut keeps = |edit: &Edit| match *edit {
            Edit::Write(name, _) | Edit::Link(name) => {
                matches!(files.get(name), Some(Node::File(_))) && !is_new(name)
            }
            Edit::Remove(name) => {
                files.retain(|path, _| !covers(name, path));
                true
            }
            Edit::Folder(_) | Edit::Move(..) => false,
        };
        match step {
            Step::Turn(edits) => Step::Turn(edits.into_iter().filter(|edit| keeps(edit)).collect()),
            Step::Overlap(edits) if !edits.iter().all(keeps) => Step::Reopen,
            other => other,
        }
    }

    fn agent_edits(&mut self, edits: &[Edit]) {
        let before = self.files.clone();
        for edit in edits {
            self.edit(*edit);
        }
        if before != self.files {
            self.undos.clear();
        }
        self.turns
            .last_mut()
            .unwrap()
            .changes
            .extend(changes(&before, &self.files));
    }

    /// Checks `outcome` against the model's own reversal. Returns what it wrote, unless it was
    /// refused.
    fn take_back(&mut self, outcome: &Outcome, taken: &[Change]) -> Option<Vec<Change>> {
        let is_refused = outcome.status == OutcomeStatus::Conflict;
        let files = reversed(&self.files, taken);
        assert_eq!(is_refused, files.is_none(), "{outcome:?}");
        let before = std::mem::replace(&mut self.files, files?);
        Some(changes(&before, &self.files))
    }

    /// Checks that an undo names just those paths that differ from before its first turn.
    fn assert_accounted_for(&self, outcome: &Outcome, began_with: &Files) {
        let differing = changes(began_with, &self.files).into_iter();
        let differing: Vec<_> = differing.map(|(path, ..)| path).collect();
        let mut left: Vec<_> = outcome.left.iter().map(|left| left.path.clone()).collect();
        left.sort();
        assert_eq!(left, differing, "{outcome:?}");
    }

    fn undo(&mut self, first: usize) {
        let session = self.session.clone();
        let undo = Undo::turn(self.turns[first].seq);
        let turns = self.turns[first..].iter();
        let taken: Vec<_> = turns.flat_map(|turn| turn.changes.clone()).collect();
        let outcome = session.undo(undo.clone()).unwrap();
        if let Some(written) = self.take_back(&outcome, &taken) {
            self.assert_accounted_for(&outcome, &self.turns[first].began_with);
            self.undos.push((self.turns.split_off(first), written));
        } else {
            // Whatever overwriting does, redo takes it back.
            done(session.undo(undo.on_conflict(OnConflict::Overwrite)));
            done(session.redo(Redo::new()));
        }
    }

    fn complete(&mut self) {
        let Some((turns, written)) = self.undos.last_mut() else {
            return;
        };
        let began_with = turns[0].began_with.clone();
        let outcome = self.session.undo(Undo::last_turn().also("."));
        if began_with == self.files {
            return assert_eq!(outcome.unwrap_err().kind(), ErrorKind::InvalidInput);
        }
        written.extend(changes(&self.files, &began_with));
        self.files.clone_from(&began_with);
        self.assert_accounted_for(&done(outcome), &began_with);
    }

    /// A revert or a restore, which is a turn if it changes anything.
    fn put_back(&mut self, outcome: &Outcome, taken: &[Change]) {
        let began_with = self.files.clone();
        let changes = self.take_back(outcome, taken).unwrap_or_default();
        assert_eq!(outcome.seq.is_none(), changes.is_empty(), "{outcome:?}");
        if let Some(seq) = outcome.seq {
            self.turns.push(Turn {
                seq,
                began_with,
                changes,
            });
            self.undos.clear();
        }
    }

    fn step(&mut self, step: &Step, options: &Options) {
        let session = self.session.clone();
        // No process is watched. A busy machine can stall this one in the middle of a write.
        let begin = |id| drop(session.begin_call(Call::new(id, "bash").agent(0)).unwrap());
        let end = |id| drop(session.end_call(id).unwrap());
        let turn = |back: &usize| self.turns.len().saturating_sub(1 + back);
        match step {
            Step::Turn(edits) => {
                let seq = session.begin_turn("go on").unwrap().seq;
                self.turns.push(Turn {
                    seq,
                    began_with: self.files.clone(),
                    changes: Vec::new(),
                });
                self.undos.clear();
                begin("one");
                self.agent_edits(edits);
                end("one");
            }
            Step::Person(edit) => self.edit(*edit),
            Step::Reopen => {
                self.session = options.clone().open(&self.sandbox.root, "chat").unwrap();
            }
            Step::Redo => {
                let outcome = session.redo(Redo::new()).unwrap();
                let undone = self.undos.last().cloned();
                assert_eq!(outcome.status == OutcomeStatus::Nothing, undone.is_none());
                if let Some((turns, _)) =
                    undone.filter(|(_, written)| self.take_back(&outcome, written).is_some())
                {
                    self.turns.extend(turns);
                    self.undos.pop();
                }
            }
            Step::Complete => self.complete(),
            _ if self.turns.is_empty() => {}
            Step::Overlap(edits) => {
                begin("one");
                self.agent_edits(&edits[..1]);
                begin("two");
                self.agent_edits(&edits[1..2]);
                end("one");
                self.agent_edits(&edits[2..]);
                end("two");
            }
            Step::Undo(back) => self.undo(turn(back)),
            Step::Revert(back) => {
                let Turn { seq, changes, .. } = self.turns[turn(back)].clone();
                self.put_back(&session.revert(Revert::of(seq)).unwrap(), &changes);
            }
            Step::Restore(back, name) => {
                let Turn {
                    seq, began_with, ..
                } = &self.turns[turn(back)];
                let since = changes(began_with, &self.files)
                    .into_iter()
                    .filter(|change| covers(name, &change.0))
                    .collect::<Vec<_>>();
                match session.restore(Restore::before(*seq).path(name)) {
                    Ok(outcome) => self.put_back(&outcome, &since),
                    Err(error) => assert!(
                        error.kind() == ErrorKind::NotRecorded && since.is_empty(),
                        "{error}"
                    ),
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn files_and_surface_follow_the_model(steps in prop::collection::vec(step(), 5..40), watch: bool, protect: bool) {
        let sandbox = Sandbox::empty();
        let options = sandbox.options().watch(watch).protect(protect);
        let session = options.clone().open(&sandbox.root, "chat").unwrap();
        let mut world = World { sandbox, session, files: Files::new(), stamp: 0, turns: Vec::new(), undos: Vec::new() };
        for name in ["a", "d/a", "d/e/a"] { world.edit(Edit::Write(name, 0)); }
        for step in &steps {
            world.step(step, &options);
            let wanted = world.files.iter().map(|(path, node)| (path.clone(), rendered(*node))).collect::<Listing>();
            let below_root = world.sandbox.listing().into_iter().filter(|(path, _)| path != ".");
            assert_same(&below_root.collect(), &wanted);
            let status = world.session.status().unwrap();
            prop_assert_eq!(status.surface, world.turns.iter().map(|turn| turn.seq).collect::<Vec<_>>());
            prop_assert_eq!(status.active_rewinds.len(), world.undos.len());
        }
    }

    /// Undo leaves new files in the wider scope, so here every file is there from the start.
    #[test]
    fn ignored_files_follow_the_model_under_protection(steps in prop::collection::vec(step(), 5..40), watch: bool) {
        let sandbox = Sandbox::empty();
        sandbox.sh("init; echo '*' >.git/info/exclude");
        let options = sandbox.options().watch(watch).protect(true);
        let session = options.clone().open(&sandbox.root, "chat").unwrap();
        let mut world = World { sandbox, session, files: Files::new(), stamp: 0, turns: Vec::new(), undos: Vec::new() };
        for name in ["a", "b", "d/a", "d/b", "d/e/a", "n/a"] { world.edit(Edit::Write(name, 0)); }
        for step in steps {
            let step = world.without_new_paths(step);
            world.step(&step, &options);
            let wanted = world.files.iter().map(|(path, node)| (path.clone(), rendered(*node))).collect::<Listing>();
            let below_root = world.sandbox.listing().into_iter().filter(|(path, _)| path != ".");
            assert_same(&below_root.collect(), &wanted);
        }
    }
}
