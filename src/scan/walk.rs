//! The walk that compares the disk with the known tree, folder by folder and on all cores.
//!
//! A folder is visited whole, or only for the entries in focus. A whole visit gets a stat of every
//! entry that is followed. The stat cache can spare it three other costs:
//!
//! - all further work on the entries, if their stats are the same as last time ([`shortcut`]);
//! - the listing, if the folder's own stat is;
//! - asking the ignore rules, if they and each entry's [`Class`] are.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::capture::{capture, capture_new};
use super::focus::Focus;
use super::ignore_rules::IgnoreRules;
use super::repository::{MAX_IGNORE_FILE, Repository};
use super::request::MAX_DEPTH;
use super::shortcut;
use super::stat_cache::{attributes_key, scope_key};
use super::sweep::{Class, Finding, Item, OpenFolder, Sweep};
use crate::disk::{Folder, is_absent, may_pass};
use crate::error::{Error, IoContext, Result};
use crate::model::hash::combine;
use crate::model::listing::{Child, find_child};
use crate::model::{Entry, RelPath, SkipReason, Stat, is_staging_name};

/// Past this many entries in a folder, changes to its new ignored ones are not followed.
const CROWDED: usize = 1000;

/// A cached scope that no rules match.
const NO_SCOPE: u64 = 0;

/// Why a folder could not be walked.
enum Stop {
    /// This folder cannot be read. The sweep goes on without it.
    Unreadable(io::Error),
    /// The whole sweep has failed.
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// One folder that is to be walked.
struct Visit<'a> {
    path: &'a RelPath,
    item: &'a Item<'a>,
    outer_rules: Option<&'a IgnoreRules<'a>>,
    /// Every entry is looked at, and not only those in focus.
    whole: bool,
}

/// Which of the two names that change the ignore rules a folder holds.
#[derive(Clone, Copy, PartialEq)]
struct RuleSources {
    has_git: bool,
    has_ignore_file: bool,
}

impl RuleSources {
    fn among(holds: impl Fn(&[u8]) -> bool) -> Self {
        Self {
            has_git: holds(b".git"),
            has_ignore_file: holds(b".gitignore"),
        }
    }
}

/// Walks the workspace, whose root has the given stat or is gone.
pub fn walk_root(sweep: &Sweep, root: Option<Stat>, focus: &Focus) -> Result<()> {
    let path = RelPath::ROOT;
    let Some(stat) = root else {
        sweep.report_all_below(path, &Entry::Absent, sweep.now);
        return Ok(());
    };
    // The root is always walked as a known folder, since its children may be known without it.
    let any_folder = Entry::folder(stat.mode, stat.owner());
    let item = Item {
        name: b"",
        known: &any_folder,
        is_listed: None,
        focus: Some(focus),
    };
    let visit = Visit {
        path,
        item: &item,
        outer_rules: None,
        whole: focus.whole,
    };
    let entry = match walk(sweep, &visit, stat) {
        Ok(entry) => entry,
        Err(Stop::Unreadable(cause)) => Err(cause).context("read the workspace", sweep.root)?,
        Err(Stop::Failed(error)) => return Err(error),
    };
    let known = sweep.tree.get(path);
    sweep.report(
        path,
        &Item {
            known: &known,
            ..item
        },
        entry,
        Some(&stat),
        stat.ctime,
    );
    Ok(())
}

/// Walks the subfolder `item` of `parent`, and reports the folder itself.
fn enter(
    sweep: &Sweep,
    parent: &Visit,
    rules: &IgnoreRules,
    item: &Item,
    stat: Stat,
) -> Result<Class> {
    let path = parent.path.join(item.name);
    let is_unseen = item.known.why_skipped() == Some(SkipReason::Unseen) || sweep.tree.is_blank();
    if is_unseen && (sweep.request.may_put_off)(&path) {
        let unseen = Entry::skipped(SkipReason::Unseen, &stat, false);
        return Ok(sweep.report(parent.path, item, unseen, Some(&stat), stat.ctime));
    }
    let whole =
        parent.whole || !item.known.is_folder() || item.focus.is_some_and(|focus| focus.whole);
    let visit = Visit {
        path: &path,
        item,
        outer_rules: Some(rules),
        whole,
    };
    let attempt = || match walk(sweep, &visit, stat) {
        Ok(entry) => Ok(Ok(entry)),
        Err(Stop::Unreadable(error)) => Ok(Err(error)),
        Err(Stop::Failed(error)) => Err(error),
    };
    let unreadable = || Entry::skipped(SkipReason::Unreadable, &stat, true);
    let entry = if path.names().count() > MAX_DEPTH {
        unreadable()
    } else {
        match sweep.disk.read_patiently(sweep.root, attempt)? {
            Ok(entry) => entry,
            Err(error) if is_absent(&error) => Entry::Absent,
            Err(_) => unreadable(),
        }
    };
    Ok(sweep.report(parent.path, item, entry, Some(&stat), stat.ctime))
}

/// Looks at a folder's entries, and then walks its subfolders. Returns the folder's own entry.
///
/// The folder is closed before its subfolders are opened, so a deep tree needs few descriptors.
fn walk(sweep: &Sweep, visit: &Visit, stat: Stat) -> Result<Entry, Stop> {
    let children = &*known_children(sweep, visit);
    let (handle, stat) = open(sweep, visit.path, stat).map_err(Stop::Unreadable)?;
    let entry = folder_entry(sweep, visit, &*handle, &stat).map_err(Stop::Unreadable)?;
    let known_sources = RuleSources::among(|name| find_child(children, name).is_some());
    let mut rules = ignore_rules(sweep, visit, &*handle, known_sources)?;

    let has_focus_below = visit
        .item
        .focus
        .is_some_and(|focus| !focus.children.is_empty());
    if visit.whole
        && !has_focus_below
        && !sweep.rewrites_cache
        && let Some(subfolders) =
            shortcut::try_take(sweep, visit.path, &*handle, &stat, &rules, children)
    {
        drop(handle);
        let enter_known = |((name, known), stat): &(&Child, Stat)| {
            let item = Item {
                name,
                known,
                is_listed: Some(true),
                focus: None,
            };
            enter(sweep, visit, &rules, &item, *stat)
        };
        for entered in sweep.disk.map(&subfolders, 1, enter_known) {
            entered?;
        }
        return Ok(entry);
    }

    let known_classes = visit.whole.then(|| {
        classes_fingerprint(
            children
                .iter()
                .map(|(name, entry)| (&**name, Class::of(entry))),
        )
    });
    let names = list(sweep, &*handle, &stat, known_classes).map_err(Stop::Unreadable)?;
    if let Some(names) = &names {
        let sources = RuleSources::among(|name| holds(names, name));
        if sources != known_sources {
            rules = ignore_rules(sweep, visit, &*handle, sources)?;
        }
    }
    let not_known = visit.item.known.unlisted_child();
    let items = if visit.whole {
        all_items(visit, children, names.as_deref(), &not_known)
    } else {
        items_in_focus(visit, children, names.as_deref(), &not_known)
    };
    let folder = OpenFolder {
        path: visit.path,
        handle: &*handle,
        stat,
        ignore_rules: &rules,
        same_rules: known_classes.is_some_and(|classes| {
            sweep.cache.get(scope_key(&stat)) == Some(combine([rules.fingerprint, classes]))
        }),
        is_crowded: items.len().max(children.len()) > CROWDED,
    };
    let findings = if children.is_empty() {
        capture_new(sweep, &folder, &items)
    } else {
        sweep
            .disk
            .map(&items, 64, |item| capture(sweep, &folder, item))
    };
    let mut findings = findings.into_iter().collect::<Result<Vec<_>>>()?;
    if visit.whole {
        shortcut::update(sweep, &folder, &findings);
    }
    drop(handle);

    enter_subfolders(sweep, visit, &rules, &items, &mut findings)?;
    if visit.whole {
        cache_folder(sweep, &stat, &rules, &items, &findings);
    }
    Ok(entry)
}

/// A folder's own entry. Its attributes are read only if its stat has changed since they were last.
fn folder_entry(
    sweep: &Sweep,
    visit: &Visit,
    handle: &dyn Folder,
    stat: &Stat,
) -> io::Result<Entry> {
    let fingerprint =
        |entry: &Entry| combine([stat.fingerprint(), xxh3_64(&entry.attributes().to_json())]);
    let key = attributes_key(stat);
    let mut entry = Entry::found_folder(stat, visit.item.known.attributes());
    if sweep.cache.get(key) != Some(fingerprint(&entry)) {
        entry = Entry::found_folder(stat, &handle.attributes()?);
    }
    if !stat.is_recent(sweep.now) {
        sweep.cache_value(key, fingerprint(&entry));
    }
    Ok(entry)
}

fn known_children<'a>(sweep: &'a Sweep, visit: &Visit) -> Cow<'a, [Child<'a>]> {
    if !visit.item.known.is_folder() {
        Cow::default()
    } else if visit.whole {
        sweep.tree.children_once(visit.path)
    } else {
        sweep.tree.children(visit.path).into()
    }
}

/// Watches a folder before it is listed, so that no change falls between the two. Returns the
/// folder with its stat as of that moment.
fn open(sweep: &Sweep, path: &RelPath, stat: Stat) -> io::Result<(Box<dyn Folder>, Stat)> {
    sweep.note_folder(path, stat);
    let is_newly_watched = sweep
        .watcher
        .is_some_and(|watcher| watcher.watch(path, stat.device));
    let handle = sweep.disk.folder(&path.under(sweep.root))?;
    let fresh_stat = if is_newly_watched {
        handle.stat(b"")?
    } else {
        None
    };
    Ok((handle, fresh_stat.unwrap_or(stat)))
}

/// A folder's names, sorted. Returns `None` if no listing is needed: the stat cache shows that
/// the names are the known ones, or the visit is not whole.
fn list(
    sweep: &Sweep,
    handle: &dyn Folder,
    stat: &Stat,
    known_classes: Option<u64>,
) -> io::Result<Option<Vec<Vec<u8>>>> {
    let is_needed = match known_classes {
        Some(classes) => !sweep
            .cache
            .matches(stat, combine([stat.fingerprint(), classes])),
        // Where names fold, only a listing tells `a` from `A`.
        None => sweep.policy.folds_names,
    };
    if !is_needed {
        return Ok(None);
    }
    let mut names = handle.names()?;
    names.retain(|name| RelPath::is_name(name) && !is_staging_name(name));
    names.sort_unstable();
    names.dedup();
    Ok(Some(names))
}

fn holds(sorted_names: &[Vec<u8>], name: &[u8]) -> bool {
    sorted_names
        .binary_search_by(|other| other[..].cmp(name))
        .is_ok()
}

/// An item for each name that is known or listed, in order. Without a listing, the known names
/// are all there are.
fn all_items<'a>(
    visit: &Visit<'a>,
    children: &'a [Child],
    names: Option<&'a [Vec<u8>]>,
    not_known: &'a Entry,
) -> Vec<Item<'a>> {
    let item = |name: &'a [u8], known, is_listed| Item {
        name,
        known,
        is_listed: Some(is_listed),
        focus: visit.item.focus.and_then(|focus| focus.children.get(name)),
    };
    let mut items = Vec::with_capacity(names.map_or(children.len(), <[_]>::len));
    let mut listed = names.unwrap_or_default().iter().peekable();
    for (name, known) in children {
        while let Some(new_name) = listed.next_if(|next| next[..] < **name) {
            items.push(item(new_name, not_known, true));
        }
        let is_listed = names.is_none() || listed.next_if(|next| next[..] == **name).is_some();
        items.push(item(name, known, is_listed));
    }
    items.extend(listed.map(|new_name| item(new_name, not_known, true)));
    items
}

fn items_in_focus<'a>(
    visit: &Visit<'a>,
    children: &'a [Child],
    names: Option<&[Vec<u8>]>,
    not_known: &'a Entry,
) -> Vec<Item<'a>> {
    let in_focus = visit.item.focus.iter().flat_map(|focus| &focus.children);
    in_focus
        .filter(|(name, _)| !is_staging_name(name))
        .map(|(name, focus)| Item {
            name,
            known: find_child(children, name).unwrap_or(not_known),
            is_listed: names.map(|names| holds(names, name)),
            focus: Some(focus),
        })
        .collect()
}

/// Walks each item that turned out to be a folder, and completes its finding.
fn enter_subfolders(
    sweep: &Sweep,
    visit: &Visit,
    rules: &IgnoreRules,
    items: &[Item],
    findings: &mut [Finding],
) -> Result<()> {
    let subfolders: Vec<(usize, Stat)> = findings
        .iter()
        .enumerate()
        .filter_map(|(index, finding)| Some((index, finding.to_enter?)))
        .collect();
    // A thread is only worth waking for more than a path or two.
    let batch = if visit.whole { 1 } else { 4 };
    let classes = sweep.disk.map(&subfolders, batch, |&(index, stat)| {
        enter(sweep, visit, rules, &items[index], stat)
    });
    for ((index, _), class) in subfolders.iter().zip(classes) {
        findings[*index].class = class?;
    }
    Ok(())
}

/// Caches a folder's names and their scope, so that the next sweep need not find them out again.
fn cache_folder(
    sweep: &Sweep,
    stat: &Stat,
    rules: &IgnoreRules,
    items: &[Item],
    findings: &[Finding],
) {
    let names = items.iter().map(|item| item.name);
    let classes = classes_fingerprint(names.zip(findings.iter().map(|finding| finding.class)));
    sweep.cache_inode(stat, combine([stat.fingerprint(), classes]));
    let must_decide_again = findings.iter().any(|finding| finding.is_provisional);
    let scope = if must_decide_again {
        NO_SCOPE
    } else {
        combine([rules.fingerprint, classes])
    };
    sweep.cache_value(scope_key(stat), scope);
}

/// A fingerprint of which names a folder holds, and of the class of each.
fn classes_fingerprint<'a>(entries: impl Iterator<Item = (&'a [u8], Class)>) -> u64 {
    let mut fingerprint: u64 = 0;
    for (name, class) in entries.filter(|(_, class)| *class != Class::ABSENT) {
        fingerprint = xxh3_64_with_seed(name, fingerprint.wrapping_add(class.0.into()));
    }
    fingerprint
}

fn ignore_rules<'a>(
    sweep: &'a Sweep,
    visit: &Visit<'a>,
    handle: &dyn Folder,
    sources: RuleSources,
) -> Result<IgnoreRules<'a>, Stop> {
    let may_be_repository =
        sources.has_git || (visit.path.is_root() && sweep.repositories.root_is_subfolder());
    let repository = if may_be_repository {
        repository_at(sweep, visit)
    } else {
        None
    };
    let ignore_file = if sources.has_ignore_file {
        let path = || visit.path.join(b".gitignore").under(sweep.root);
        match read_ignore_file(handle) {
            // Without its rules, what it ignores would be recorded.
            Err(error) if may_pass(&error) => Err(error)
                .context("read", &path())
                .map_err(Stop::Unreadable)?,
            // As in git, one that may not be read counts as empty.
            read => read.unwrap_or_default(),
        }
    } else {
        None
    };
    Ok(IgnoreRules::new(
        visit.outer_rules,
        visit.path,
        sweep.policy.rules,
        repository,
        ignore_file,
    ))
}

/// The repository that starts in this folder, with a fingerprint of what it tracks and ignores.
fn repository_at(sweep: &Sweep, visit: &Visit) -> Option<(Arc<Repository>, u64)> {
    let known = if visit.whole {
        None
    } else {
        sweep.repositories.get(visit.path)
    };
    let repository = known.or_else(|| sweep.repositories.read(sweep.disk, visit.path))?;
    // The fingerprint of the tracked paths is cached, since a large index is slow to read.
    let key = repository.index_key();
    let cached = key.and_then(|key| sweep.cache.get(key));
    let tracked = cached.unwrap_or_else(|| repository.tracked_fingerprint());
    if let Some(key) = key {
        sweep.cache_value(key, tracked);
    }
    let top = xxh3_64(visit.path.as_bytes());
    let fingerprint = combine([tracked, repository.excludes_fingerprint(), top]);
    Some((repository, fingerprint))
}

/// The text of a folder's `.gitignore`, unless that is huge or no regular file.
fn read_ignore_file(handle: &dyn Folder) -> io::Result<Option<Vec<u8>>> {
    let file = handle.open(b".gitignore")?;
    let stat = file.stat()?;
    if !stat.is_file() || stat.size > MAX_IGNORE_FILE {
        return Ok(None);
    }
    file.bytes(0, stat.size).map(Some)
}
