//! Verifying a session, and mending what can be mended.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::log_repair::{back_up, cut_log, find_damage};
use crate::error::Result;
use crate::git;
use crate::log::event::{Body, Explanation, Repair};
use crate::log::{self, OpenCall, Place};
use crate::model::{Content, ObjectId, RelPath, TurnSeq, path_to_text};
use crate::protocol::upkeep::{Problem, Report};
use crate::record::call;
use crate::record::capture::observe;
use crate::scan::{Reach, stat_cache};
use crate::store::{PutError, Store};
use crate::transaction::Shared;
use crate::transaction::{Reader, Transaction};

/// An object from a sibling session has to pass through memory.
const MAX_COPIED: u64 = 1 << 30;

pub fn doctor(session: &Shared, fix: bool) -> Result<Report> {
    let location = session.location();
    let mut report = Report {
        session: location.id.clone(),
        root: path_to_text(&location.root),
        store: path_to_text(&location.folder),
        ..Report::default()
    };
    if !location.is_stored()? {
        return Ok(report);
    }

    let mut lock = session.lock()?;
    lock.resident.forget();
    let damage = find_damage(location)?;
    if let Some(damage) = &damage {
        if !fix {
            report.problems.push(problem(damage.error.to_string()));
            return Ok(report);
        }
        report.backup = Some(path_to_text(back_up(location, true)?));
        cut_log(location, damage.offset)?;
        let message = format!(
            "the log was cut at offset {}; the events after that are only in the backup",
            damage.offset
        );
        report.repaired.push(problem(message));
    }
    if fix {
        location.disk().discard(&location.folder.join(log::CACHE))?;
        location
            .disk()
            .discard(&location.folder.join(stat_cache::FILE))?;
    }

    session.write_holding(lock, |transaction| {
        if damage.is_some() {
            log_the_loss(transaction)?;
        }
        let mut survey = Survey::of(transaction.reader())?;
        if fix {
            if report.backup.is_none() && survey.has_news() {
                report.backup = Some(path_to_text(back_up(location, false)?));
            }
            report.repaired.extend(heal(transaction, &survey)?);
            survey = Survey::of(transaction.reader())?;
        } else {
            transaction.skip_flush();
        }
        survey.add_to(&mut report);
        Ok(())
    })?;
    Ok(report)
}

fn problem(message: impl Into<String>) -> Problem {
    Problem {
        message: message.into(),
        ..Problem::default()
    }
}

/// Nobody can tell any more what the open calls changed, so all that follows is the person's.
fn log_the_loss(transaction: &mut Transaction) -> Result<()> {
    let open: Vec<_> = transaction
        .state()
        .calls
        .open
        .iter()
        .map(OpenCall::seq)
        .collect();
    call::abandon(transaction, &open, false)?;
    transaction.append(Body::Failed(Explanation {
        reason: "part of the log was lost".into(),
    }))?;
    // The log is cut already, so this must not depend on the repairs that follow.
    transaction.commit_so_far()
}

/// A version of some files, and where it is needed.
struct Needed {
    content: Content,
    turns: BTreeSet<TurnSeq>,
    paths: BTreeSet<RelPath>,
}

impl Needed {
    fn problem(&self, what: &str) -> Problem {
        Problem {
            message: format!("object {:?} {what}", self.content.id),
            turns: self.turns.iter().map(|turn| turn.0).collect(),
            paths: self.paths.iter().map(RelPath::to_string).collect(),
        }
    }
}

/// The result of reading back every object that the log names.
#[derive(Default)]
struct Survey {
    objects: u64,
    baseline_lost: bool,
    broken: BTreeMap<ObjectId, Needed>,
    /// The log already says that these are gone for good.
    written_off: HashSet<ObjectId>,
}

impl Survey {
    fn of(reader: Reader) -> Result<Self> {
        let mut survey = Self::default();
        let mut needed = BTreeMap::new();
        let mut need = |path: &RelPath, content: Option<Content>, turn: Option<TurnSeq>| {
            let Some(content) = content else {
                return;
            };
            let unused = || Needed {
                content,
                turns: BTreeSet::new(),
                paths: BTreeSet::new(),
            };
            let version = needed.entry(content.id).or_insert_with(unused);
            version.turns.extend(turn);
            version.paths.insert(path.clone());
        };
        let mut tables = HashSet::new();
        let expired_before = reader.state.store.expired_before;
        reader.log.each_event(Place::START, |event| {
            if event.seq < expired_before && !matches!(event.body, Body::Repair(_)) {
                return;
            }
            for change in event.changes() {
                need(&change.path, change.before.content(), change.turn);
                need(&change.path, change.after.content(), change.turn);
            }
            match event.body {
                Body::Repair(repair) => survey.written_off.extend(repair.lost),
                Body::Git(seen) => {
                    let of_state = seen
                        .state
                        .into_iter()
                        .flat_map(|state| state.tables)
                        .flatten();
                    tables.extend(of_state.map(|table| (seen.repository.join(b".git"), table)));
                }
                Body::Outside(logged) => logged
                    .contents()
                    .for_each(|content| need(RelPath::ROOT, Some(content), logged.turn)),
                Body::CallBegin(begin) => need(
                    RelPath::ROOT,
                    begin.saved.map(|saved| saved.listing),
                    Some(begin.turn),
                ),
                Body::Applied(applied) => {
                    applied
                        .contents()
                        .for_each(|content| need(RelPath::ROOT, Some(content), applied.turn));
                }
                _ => {}
            }
        })?;
        for (path, table) in tables {
            let pages = git::table::pages(reader.store, table)?.unwrap_or_default();
            for content in pages.into_iter().chain([table]) {
                need(&path, Some(content), None);
            }
        }
        match reader.stored_tree()? {
            Some(tree) => tree
                .below(RelPath::ROOT)
                .for_each(|(path, entry)| need(&path, entry.content(), None)),
            None => survey.baseline_lost = reader.state.files.baseline.is_some(),
        }

        let mut needed: Vec<Needed> = needed.into_values().collect();
        // Neighbours share a bundle, which is then unpacked only once.
        needed.sort_by(|one, other| one.paths.first().cmp(&other.paths.first()));
        let store = reader.store;
        let checks = reader
            .location
            .disk()
            .map(&needed, 16, |version| store.is_intact(version.content));
        survey.objects = needed.len() as u64;
        for (version, is_intact) in needed.into_iter().zip(checks) {
            if !is_intact? {
                survey.broken.insert(version.content.id, version);
            }
        }
        Ok(survey)
    }

    /// Whether it has found damage that the log does not know of.
    fn has_news(&self) -> bool {
        self.baseline_lost || self.broken.keys().any(|id| !self.written_off.contains(id))
    }

    fn add_to(&self, report: &mut Report) {
        report.objects = self.objects;
        if self.baseline_lost {
            report.problems.push(problem(
                "the baseline is missing or damaged; the next turn takes a new one",
            ));
        }
        for (id, version) in &self.broken {
            if self.written_off.contains(id) {
                report.lost.push(version.problem("is gone for good"));
            } else {
                report
                    .problems
                    .push(version.problem("is missing or damaged"));
            }
        }
    }
}

/// Stores the broken objects again where it can, and logs the rest as lost. Returns what it mended.
fn heal(transaction: &mut Transaction, survey: &Survey) -> Result<Vec<Problem>> {
    // This takes a new baseline if the old one is lost.
    observe(transaction, Reach::Everywhere)?;
    let mut repaired = Vec::new();
    if survey.baseline_lost {
        repaired.push(problem("a new baseline was taken"));
    }
    if !survey.broken.is_empty() {
        copy_from_workspace(transaction.reader(), survey)?;
        crate::git::store_again(
            transaction.location(),
            transaction.log(),
            transaction.store(),
        )?;
        transaction.store_mut().finish_batch(false)?;
        copy_from_siblings(transaction.reader(), survey)?;
        transaction.store_mut().finish_batch(false)?;
    }

    let mut lost = Vec::new();
    for (id, version) in &survey.broken {
        if transaction.store().is_intact(version.content)? {
            repaired.push(version.problem("was healed from an identical file"));
        } else if !survey.written_off.contains(id) {
            lost.push(*id);
        }
    }
    let packs = transaction.store().extents();
    if !lost.is_empty() || packs != transaction.state().store.packs {
        transaction.append(Body::Repair(Repair { lost, packs }))?;
    }
    Ok(repaired)
}

fn copy_from_workspace(reader: Reader, survey: &Survey) -> Result<()> {
    let location = reader.location;
    let Some(tree) = reader.tree() else {
        return Ok(());
    };
    for (path, entry) in tree.below(RelPath::ROOT) {
        if let Some(content) = entry.content()
            && survey.broken.contains_key(&content.id)
            && let Ok(folder) = location.disk().folder(&path.parent().under(&location.root))
            && let Ok(file) = folder.open(path.name())
            && let Err(PutError::Store(error)) = reader.store.put_file(&*file, content.size, None)
        {
            return Err(error);
        }
    }
    Ok(())
}

fn copy_from_siblings(reader: Reader, survey: &Survey) -> Result<()> {
    let home = &reader.location.home;
    for sibling in reader.location.siblings()? {
        let Some(log) = home.peek(&sibling.folder) else {
            continue;
        };
        let theirs = Store::open(
            home.shared_disk(),
            &sibling.folder,
            &log.state().store.packs,
        );
        for (id, version) in &survey.broken {
            if let Ok(Some(bytes)) = theirs.read(id, version.content.size.min(MAX_COPIED)) {
                reader.store.put(&bytes)?;
            }
        }
    }
    Ok(())
}
