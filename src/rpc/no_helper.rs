//! Only Linux has a watcher, and without one a helper would save a hook little.

use serde_json::Value;

use crate::requests::{Desk, Request, Result};

pub fn ask(_desk: &Desk, _request: &Request) -> Option<Result<Value>> {
    None
}

pub fn start(_desk: &Desk) {}

pub fn stop(_store: &std::path::Path) {}

pub fn run(_desk: &Desk) -> Result<()> {
    Ok(())
}
