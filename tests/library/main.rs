//! turnback through its library, on the real disk.

#[cfg(target_os = "linux")]
mod access;
mod account;
mod calls;
mod clashes;
mod commands;
mod costs;
mod damage;
mod databases;
mod embedding;
mod exact;
mod first_snapshot;
mod formats;
mod gaps;
mod git;
#[cfg(unix)]
mod git_model;
mod git_state;
#[cfg(target_os = "linux")]
mod guest;
#[cfg(target_os = "linux")]
mod hard_links;
mod history;
#[cfg(target_os = "linux")]
mod jobs;
mod layers;
mod linked_views;
mod own_edits;
mod previews;
mod protect;
mod reftable;
mod remains;
mod renames;
mod requests;
mod review;
mod scope;
#[cfg(unix)]
mod slow;
#[path = "../support/mod.rs"]
mod support;
mod surface;
mod units;
mod upkeep;
mod whose;
#[cfg(windows)]
mod windows;
mod workspaces;
mod worktrees;
mod wrapping;
