//! Reading an agent's own record of a conversation, which has one JSON value on each line.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::error::Result;

/// Reads the lines that have the shape of a `Row`, and leaves out the others.
pub fn rows<Row: DeserializeOwned>(transcript: &Path) -> Result<impl Iterator<Item = Row>> {
    let lines = BufReader::new(fs_err::File::open(transcript)?).split(b'\n');
    Ok(lines
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok()))
}
