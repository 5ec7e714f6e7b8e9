//! Plans from a few changes, with no disk and no session.

use std::collections::{BTreeMap, HashSet};

use super::{OnConflict, Plan, PlanRequest, Reversal, Workspace, plan};
use crate::model::samples::{file, folder, path};
use crate::model::{
    Change, Content, Doubt, Entry, EventSeq, Micros, ObjectId, PathNoteKind, Reason, RelPath,
    SkipReason, Tree,
};

#[derive(Default)]
struct Case {
    reversals: Vec<Reversal>,
    tree: Tree,
    texts: Vec<String>,
    on_conflict: OnConflict,
    keep: Vec<RelPath>,
    lost: HashSet<ObjectId>,
    barred: BTreeMap<RelPath, Reason>,
    folds_names: bool,
}

impl Case {
    /// The agent changes a path from whatever is there.
    fn agent(mut self, name: &str, after: Entry) -> Self {
        let before = self.tree.get(&path(name)).into_owned();
        self.reversals.push(Reversal::certain(
            Change::new(path(name), before, after.clone()),
            EventSeq(0),
        ));
        self.person(name, after)
    }

    fn person(mut self, name: &str, entry: Entry) -> Self {
        let change = Change::new(path(name), Entry::Absent, entry);
        self.tree.set_all([(&change.path, &change.after)]);
        self
    }

    /// The file `a` as it was, as the agent left it, and as the person then left it.
    fn edited(texts: [&str; 3]) -> Self {
        let case = Self {
            texts: texts.map(String::from).into(),
            ..Self::default()
        };
        case.person("a", file(texts[0]))
            .agent("a", file(texts[1]))
            .person("a", file(texts[2]))
    }

    fn overwriting(self) -> Self {
        Self {
            on_conflict: OnConflict::Overwrite,
            ..self
        }
    }

    fn plan(&self) -> Plan {
        let read = |content| {
            let mut stored = self.texts.iter().map(|text| text.clone().into_bytes());
            Ok(stored.find(|bytes| Content::of(bytes) == content))
        };
        let protected = HashSet::new();
        let request = PlanRequest {
            reversals: &self.reversals,
            tree: &self.tree,
            units: &[],
            read: &read,
            on_conflict: self.on_conflict,
            keep: &self.keep,
            workspace: Some(Workspace {
                lost: &self.lost,
                barred: &self.barred,
                protected: &protected,
                leaving: &[],
                folds_names: self.folds_names,
                folds_case: self.folds_names,
            }),
        };
        plan(&request).unwrap()
    }

    fn writes(&self) -> Vec<(String, Entry)> {
        let steps = self.plan().steps.into_iter();
        steps
            .map(|step| (step.path.to_string(), step.new))
            .collect()
    }

    fn conflict(&self, name: &str) -> Option<PathNoteKind> {
        self.plan()
            .conflicts
            .get(&path(name))
            .map(|reason| reason.kind)
    }
}

fn write(name: &str, entry: Entry) -> (String, Entry) {
    (name.into(), entry)
}

#[test]
fn a_run_of_changes_goes_back_to_its_start() {
    let case = Case::default()
        .person("a", file("1"))
        .agent("a", file("2"))
        .agent("a", file("3"));
    assert_eq!(case.writes(), [write("a", file("1"))]);
}

#[test]
fn the_persons_other_lines_stay() {
    let case = Case::edited(["1\n2\n3\n", "x\n2\n3\n", "x\n2\ny\n"]);
    assert_eq!(case.writes(), [write("a", file("1\n2\ny\n"))]);
    assert_eq!(
        case.plan().merged.into_values().collect::<Vec<_>>(),
        [b"1\n2\ny\n"]
    );
}

#[test]
fn the_same_line_is_a_conflict_that_overwriting_settles() {
    let case = Case::edited(["1\n", "2\n", "3\n"]);
    assert_eq!(case.conflict("a"), Some(PathNoteKind::ChangedSince));
    assert!(case.writes().is_empty());
    assert_eq!(case.overwriting().writes(), [write("a", file("1\n"))]);
}

#[test]
fn doubt_is_a_conflict_only_if_something_would_be_written() {
    let mut case = Case::default().agent("a", file("1"));
    case.reversals[0].doubt = Some(Reason::new(PathNoteKind::Doubt, "who knows"));
    assert_eq!(case.conflict("a"), Some(PathNoteKind::Doubt));
    assert_eq!(case.person("a", Entry::Absent).conflict("a"), None);
}

#[test]
fn keeping_a_save_in_doubt_takes_back_what_the_agent_wrote_over_it() {
    for (save, millis_later, wanted) in [
        ("mine", 900, vec![write("a", file("mine"))]),
        ("half", 10, vec![]),
        ("", 900, vec![]),
    ] {
        let case = Case::default().person("a", file("old"));
        let mut case = case.agent("a", file(save)).agent("a", file("new"));
        case.on_conflict = OnConflict::Keep;
        case.reversals[0].doubt = Some(Doubt::Early.reason());
        case.reversals[0].change.at = Some(Micros(0));
        case.reversals[1].change.at = Some(Micros(millis_later * 1000));
        assert_eq!(case.conflict("a"), Some(PathNoteKind::Doubt));
        assert_eq!(case.writes(), wanted, "{save}");
    }
}

#[test]
fn a_file_that_has_come_and_gone_raises_no_question() {
    let case = Case::default().agent("a", file("")).person("a", file("1"));
    let mut case = case.agent("a", Entry::Absent);
    case.reversals[1].doubt = Some(Doubt::NoEvidence.reason());
    assert_eq!((case.conflict("a"), case.writes()), (None, vec![]));

    // One that has outlived its call is asked about.
    case.reversals[1].change.call = Some(EventSeq(7).as_call());
    assert!(case.conflict("a").is_some());
}

#[test]
fn an_edit_is_not_carried_into_a_file_that_only_has_the_same_header() {
    let texts = ["1\n2\n3\nold\n", "1\n2\n3\nnew\n", "0\n1\n2\n3\nnew\n"];
    let case = Case {
        texts: texts.map(String::from).into(),
        ..Case::default()
    };
    let case = case
        .person("old", file(texts[0]))
        .agent("old", Entry::Absent)
        .agent("new", file(texts[1]))
        .person("new", file(texts[2]));
    assert!(case.conflict("new").is_some());
}

#[test]
fn a_new_folder_stays_for_the_persons_file() {
    let case = Case::default()
        .agent("d", folder(0o755))
        .agent("d/a", file("1"))
        .person("d/b", file("2"));
    assert_eq!(case.writes(), [write("d/a", Entry::Absent)]);
}

#[test]
fn a_file_comes_back_with_the_folder_that_the_person_removed() {
    let start = Case::default()
        .person("d", folder(0o755))
        .person("d/a", file("1"));
    let case = start.agent("d/a", Entry::Absent).person("d", Entry::Absent);
    assert_eq!(
        case.writes(),
        [write("d", folder(0o755)), write("d/a", file("1"))]
    );
}

#[test]
fn a_kept_path_is_left() {
    let mut case = Case::default().agent("a", file("1")).agent("b", file("2"));
    case.keep.push(path("a"));
    assert_eq!(case.writes(), [write("b", Entry::Absent)]);
}

#[test]
fn what_was_not_recorded_is_listed_and_left() {
    let case = Case::default()
        .person("a", Entry::unknown(SkipReason::Ignored))
        .agent("a", file("1"));
    assert!(case.writes().is_empty());
    assert_eq!(
        case.plan().unprotected[&path("a")].kind,
        PathNoteKind::Ignored
    );
}

#[test]
fn a_lost_version_blocks_even_overwriting() {
    let mut case = Case::default()
        .person("a", file("1"))
        .agent("a", file("2"))
        .overwriting();
    case.lost.insert(ObjectId::of(b"1"));
    assert!(
        case.conflict("a")
            .is_some_and(|kind| !kind.can_be_overwritten())
    );
}

#[test]
fn names_clash_only_where_they_fold() {
    let case = Case::default()
        .person("a", file("1"))
        .agent("a", Entry::Absent)
        .person("A", file("2"));
    assert_eq!(case.conflict("a"), None);
    let folding = Case {
        folds_names: true,
        ..case
    };
    assert_eq!(folding.conflict("a"), Some(PathNoteKind::Obstructed));
    assert_eq!(
        folding.overwriting().writes(),
        [write("A", Entry::Absent), write("a", file("1"))]
    );
}

#[test]
fn a_long_file_is_merged_unless_it_differs_everywhere() {
    let lines = |step: usize| {
        (0..150_000)
            .map(|line| (line * step).to_string() + "\n")
            .collect::<String>()
    };
    let start = lines(2);
    let agents = format!("agent\n{start}");
    let case = Case::edited([&start, &agents, &format!("{agents}mine\n")]);
    assert_eq!(case.writes(), [write("a", file(&format!("{start}mine\n")))]);

    let case = Case::edited([&start, &agents, &lines(3)]);
    assert!(
        case.plan().conflicts[&path("a")]
            .text
            .contains("too many places")
    );
}

#[test]
fn nothing_is_restored_into_a_folder_that_cannot_be_made() {
    let start = Case::default()
        .person("d", folder(0o755))
        .person("d/a", file("1"));
    let case = start.agent("d/a", Entry::Absent).agent("d", Entry::Absent);
    let mut case = case.agent("b", file("2")).overwriting();
    let reason = Reason::new(PathNoteKind::NotPermitted, "no");
    case.barred.insert(path("d"), reason);
    assert_eq!(case.conflict("d/a"), Some(PathNoteKind::NotPermitted));
    assert_eq!(case.writes(), [write("b", Entry::Absent)]);
    assert!(
        case.conflict("d/a")
            .is_some_and(|kind| !kind.can_be_overwritten())
    );
}
