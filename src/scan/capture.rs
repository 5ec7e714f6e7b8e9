//! Looking at one entry of a folder: whether to record it, and what it holds.

use std::sync::atomic::Ordering::Relaxed;

use xxhash_rust::xxh3::xxh3_64;

use super::policy::Policy;
use super::request::Reach;
use super::shortcut;
use super::sweep::{Class, Finding, Item, OpenFolder, Sweep};
use super::wide::is_in_wider_scope;
use crate::disk::{is_absent, locked};
use crate::error::Result;
use crate::model::hash::{combine, fit_json};
use crate::model::{Entry, Kind, SkipReason, Stat, charge, is_file_managers};
use crate::store::{PutError, is_one_piece};

/// A disk delivers this many small files far sooner if it is asked for them at once.
const FETCHED_TOGETHER: usize = 64;

/// A larger file is not read if it is nearly all holes. One command can make a terabyte of those.
const HUGE: u64 = 4 << 30;

#[derive(Clone, Copy, PartialEq)]
enum Decision {
    Record,
    /// Record it for now, although the rules say otherwise.
    Provisional,
    /// Record it, since the wider scope takes it in. The default one skips it for this reason.
    Wider(SkipReason),
    Skip(SkipReason),
}

/// Compares one item with what is known of it, and reports any difference to the sweep.
pub fn capture(sweep: &Sweep, folder: &OpenFolder, item: &Item) -> Result<Finding> {
    let same_rules = folder.same_rules && !item.is_forced();
    let as_known = Finding {
        class: Class::of(item.known),
        ..Finding::default()
    };
    if same_rules && item.known.is_unfollowed() && item.is_listed == Some(true) {
        return Ok(Finding {
            shortcut_part: Some(shortcut::ANY_STAT),
            ..as_known
        });
    }
    let report = |after, stat: Option<&Stat>, changed_at| Finding {
        class: sweep.report(folder.path, item, after, stat, changed_at),
        ..Finding::default()
    };
    let stat = if item.is_listed == Some(false) {
        Ok(None)
    } else {
        let stat = || Ok(folder.handle.stat(item.name));
        sweep.disk.read_patiently(sweep.root, stat)?
    };
    let stat = match stat {
        Ok(Some(stat)) => stat,
        Ok(None) => return Ok(report(Entry::Absent, None, folder.stat.ctime)),
        Err(_) => {
            return Ok(report(
                Entry::unknown(SkipReason::Unreadable),
                None,
                sweep.now,
            ));
        }
    };

    // A match means that the file or link still holds what the log says.
    let cached = fingerprint(&stat, item.known).filter(|&print| sweep.cache.matches(&stat, print));
    let earlier = if same_rules && !stat.is_placeholder {
        earlier_decision(item.known, &stat, cached.is_some())
    } else {
        None
    };
    let decision = earlier.unwrap_or_else(|| decide(sweep, folder, item, &stat, cached.is_some()));
    let (decision, is_provisional) = note_decision(sweep, folder, item, &stat, decision);
    let is_unwatched = raises_no_events(folder, &stat, decision);
    if is_unwatched && sweep.watcher.is_some() {
        locked(&sweep.found)
            .unwatched
            .push(folder.path.join(item.name));
    }
    let allows_shortcut = !is_provisional && !is_unwatched && !item.known.is_unfollowed();
    let shortcut_part = allows_shortcut.then(|| shortcut::part(item.known, &stat));
    let unchanged = Finding {
        is_provisional,
        shortcut_part,
        ..as_known
    };

    let after = if let Decision::Skip(why) = decision {
        let after = Entry::skipped(why, &stat, follows_changes(folder, item, why));
        if after == *item.known {
            return Ok(unchanged);
        }
        after
    } else if stat.is_folder() {
        let shortcut_part = shortcut_part.filter(|_| item.known.is_folder());
        return Ok(Finding {
            to_enter: Some(stat),
            shortcut_part,
            ..unchanged
        });
    } else if let Some(print) = cached
        && !item.is_forced()
    {
        if sweep.rewrites_cache {
            sweep.cache_inode(&stat, print);
        }
        return Ok(unchanged);
    } else {
        read(sweep, folder, item, &stat)?
    };
    Ok(Finding {
        is_provisional,
        ..report(after, Some(&stat), stat.ctime)
    })
}

/// Tells the sweep of a decision that departs from the default scope. Returns the decision, unless
/// there is no room for it, and whether the next scan must decide again.
fn note_decision(
    sweep: &Sweep,
    folder: &OpenFolder,
    item: &Item,
    stat: &Stat,
    decision: Decision,
) -> (Decision, bool) {
    let path = || folder.path.join(item.name);
    match decision {
        Decision::Provisional => {
            locked(&sweep.found).provisional.push(path());
            (decision, true)
        }
        Decision::Wider(why) => {
            locked(&sweep.found)
                .wider
                .push((path(), (!stat.is_folder()).then_some(stat.size)));
            let is_free = stat.is_folder()
                || item.known.is_recorded()
                || item.is_forced()
                || sweep.moved_out.includes(stat);
            let take_room = |room: u64| room.checked_sub(charge(stat.size));
            let is_measured = sweep.request.only_measures && !stat.is_folder();
            if !is_measured
                && (is_free || sweep.room.fetch_update(Relaxed, Relaxed, take_room).is_ok())
            {
                (decision, false)
            } else {
                (Decision::Skip(why), true)
            }
        }
        Decision::Record | Decision::Skip(_) => (decision, false),
    }
}

/// [`capture`] for all entries of a new folder. Each must be read, so the disk is told ahead.
pub fn capture_new(sweep: &Sweep, folder: &OpenFolder, items: &[Item]) -> Vec<Result<Finding>> {
    let will_read = |item: &&Item| {
        if sweep.request.only_measures {
            return false;
        }
        let Ok(Some(stat)) = folder.handle.stat(item.name) else {
            return false;
        };
        stat.is_file()
            && stat.size > 0
            && !matches!(decide(sweep, folder, item, &stat, false), Decision::Skip(_))
    };
    let groups: Vec<&[Item]> = items.chunks(FETCHED_TOGETHER).collect();
    let findings = sweep.disk.map(&groups, 1, |group| {
        let mut names = group.iter().filter(will_read).map(|item| item.name);
        folder.handle.start_reading(&mut names);
        sweep
            .disk
            .map(group, 4, |item| capture(sweep, folder, item))
    });
    findings.into_iter().flatten().collect()
}

/// What the stat cache holds for a file or link with this stat and this content.
fn fingerprint(stat: &Stat, entry: &Entry) -> Option<u64> {
    let content = match entry {
        Entry::File { id, .. } => id.prefix(),
        Entry::Link { target, .. } => xxh3_64(target.as_bytes()),
        _ => return None,
    };
    let mode = entry.mode().unwrap_or(0);
    let (user, group) = entry.owner()?;
    let owner = u64::from(user) << 32 | u64::from(group);
    let attributes = xxh3_64(&entry.attributes().to_json());
    let parts = [stat.fingerprint(), content, mode.into(), owner, attributes];
    (!entry.has_outdated_clues(stat)).then(|| combine(parts))
}

/// The decision that the known entry stands for, if unchanged rules would lead to it again.
fn earlier_decision(known: &Entry, stat: &Stat, is_unchanged: bool) -> Option<Decision> {
    match *known {
        Entry::File { .. } | Entry::Link { .. } if is_unchanged => Some(Decision::Record),
        Entry::Folder { .. } if stat.is_folder() => Some(Decision::Record),
        Entry::Skipped {
            why, folder, stamp, ..
        } => {
            let still_applies = match why {
                SkipReason::Ignored | SkipReason::Excluded => folder == stat.is_folder(),
                SkipReason::TooLarge => stamp == fit_json(stat.fingerprint()),
                _ => false,
            };
            still_applies.then_some(Decision::Skip(why))
        }
        _ => None,
    }
}

/// What to do with an entry. Whatever the rules say, nothing is downloaded to be recorded.
fn decide(
    sweep: &Sweep,
    folder: &OpenFolder,
    item: &Item,
    stat: &Stat,
    is_unchanged: bool,
) -> Decision {
    match decide_by_rules(sweep, folder, item, stat, is_unchanged) {
        skip @ Decision::Skip(_) => skip,
        _ if stat.is_placeholder => Decision::Skip(SkipReason::Placeholder),
        decision => decision,
    }
}

fn decide_by_rules(
    sweep: &Sweep,
    folder: &OpenFolder,
    item: &Item,
    stat: &Stat,
    is_unchanged: bool,
) -> Decision {
    let path = folder.path.join(item.name);
    let Some(why) = sweep.policy.why_skip(folder.ignore_rules, &path, stat) else {
        return Decision::Record;
    };
    if is_in_wider_scope(sweep, folder, &path, stat, why) {
        return Decision::Wider(why);
    }
    let can_record = matches!(
        why,
        SkipReason::Ignored | SkipReason::Excluded | SkipReason::TooLarge
    ) && (stat.size <= sweep.policy.rules.max_provisional_bytes || is_unchanged);
    if can_record && (item.is_forced() || stays_recorded(sweep, folder, item, stat)) {
        Decision::Provisional
    } else {
        Decision::Skip(why)
    }
}

/// Whether an entry that has left the scope is still recorded, so that undo can bring it back.
fn stays_recorded(sweep: &Sweep, folder: &OpenFolder, item: &Item, stat: &Stat) -> bool {
    if sweep.request.calls_since.is_none() {
        return item.known.is_recorded() && sweep.request.reach != Reach::EverywhereWithNewScope;
    }
    let was_in_scope = |policy: Policy| {
        let path = folder.path.join(item.name);
        policy.why_skip(folder.ignore_rules, &path, stat).is_none()
    };
    item.known.is_recorded()
        || sweep.moved_out.includes(stat)
        || (item.known.is_absent() && sweep.earlier_policy.is_some_and(was_in_scope))
}

/// No event comes for a change inside an ignored folder, or through a hard link from outside.
/// Only the ignored folders near the root are worth checking for that.
fn raises_no_events(folder: &OpenFolder, stat: &Stat, decision: Decision) -> bool {
    match decision {
        Decision::Skip(why) => {
            stat.is_folder() && why == SkipReason::Ignored && folder.path.names().count() < 2
        }
        Decision::Record | Decision::Provisional | Decision::Wider(_) => {
            stat.is_file() && stat.links > 1
        }
    }
}

/// Whether a change to a skipped entry is worth logging.
fn follows_changes(folder: &OpenFolder, item: &Item, why: SkipReason) -> bool {
    match why {
        SkipReason::Store | SkipReason::Special => false,
        SkipReason::Ignored if is_file_managers(item.name) => false,
        SkipReason::Ignored if item.known.is_skipped() => !item.known.is_unfollowed(),
        SkipReason::Ignored => !folder.is_crowded,
        _ => true,
    }
}

/// Reads a file or link, and stores the file's bytes.
fn read(sweep: &Sweep, folder: &OpenFolder, item: &Item, stat: &Stat) -> Result<Entry> {
    let read = if stat.kind == Kind::Link {
        let read_link = || Ok(folder.handle.read_link(item.name));
        let target = sweep.disk.read_patiently(sweep.root, read_link)?;
        target.map(|target| Entry::found_link(&target, stat))
    } else {
        (sweep.request.on_read)(stat.size)?;
        if sweep.request.only_measures {
            return Ok(Entry::Absent);
        }

        let store = || PutError::split(store_file(sweep, folder, item, stat));
        sweep.disk.read_patiently(sweep.root, store)?
    };
    let entry = match read {
        Ok(entry) => entry,
        Err(error) if is_absent(&error) => Entry::Absent,
        Err(_) => Entry::skipped(SkipReason::Unreadable, stat, true),
    };
    if let Some(print) = fingerprint(stat, &entry) {
        sweep.cache_inode(stat, print);
    }
    Ok(entry)
}

fn store_file(
    sweep: &Sweep,
    folder: &OpenFolder,
    item: &Item,
    stat: &Stat,
) -> Result<Entry, PutError> {
    // A forced file is stored even if its bytes are known, since that checks the stored copy.
    let known = item.known.content().filter(|_| !item.is_forced());
    if is_one_piece(stat.size) {
        let read = folder.handle.read(item.name, stat);
        let (bytes, attributes) = read.map_err(PutError::Source)?;
        let content = sweep.store.put_short_file(&bytes, known)?;
        return Ok(Entry::found_file(content, stat, &attributes));
    }
    let file = folder.handle.open(item.name).map_err(PutError::Source)?;
    if stat.size > HUGE && file.allocated().is_some_and(|used| used < stat.size / 16) {
        return Ok(Entry::skipped(SkipReason::TooLarge, stat, true));
    }
    let content = sweep.store.put_file(&*file, stat.size, known)?;
    let attributes = file.attributes().map_err(PutError::Source)?;
    Ok(Entry::found_file(content, stat, &attributes))
}
