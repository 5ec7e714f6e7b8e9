//! turnback through its library, on the real disk.
#![cfg(unix)]

mod calls;
mod damage;
mod exact;
mod formats;
mod model;
mod own_edits;
mod review;
mod scope;
#[path = "../support/mod.rs"]
mod support;
mod surface;
mod upkeep;
