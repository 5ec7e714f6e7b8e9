//! Turnback's row in `cordis.patch.yml`, which is one YAML list.
//!
//! The file is edited as lines, so that the person's comments and layout stay. The YAML parser only
//! checks the result.

use serde_json::Value;
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

const ROW_START: &str = "- insert: ";
const ROW_END: &str = " # turnback";
const EMPTY_LIST: &str = "[]";

/// The file with a row that inserts these plugins, in place of any earlier one of turnback's.
pub fn with_row(text: &str, inserted: &Value) -> Result<String, String> {
    let rows = count_rows(text)?.unwrap_or_default();
    refuse_if_reformatted(text)?;
    let newline = newline_of(text);
    let mut lines = lines_of(text);
    let first_row = lines.iter().position(|line| starts_row(line));
    let indent = first_row.map_or(0, |at| lines[at].len() - lines[at].trim_start().len());
    // JSON is YAML too, and quotes any path.
    let row = format!(
        "{}{ROW_START}{inserted}{ROW_END}{newline}",
        " ".repeat(indent)
    );

    if let Some(at) = own_row(&lines) {
        lines[at] = row;
        return join_and_check(&lines, rows);
    }
    let empty_list = lines
        .iter()
        .position(|line| line.trim_start().starts_with(EMPTY_LIST));
    if rows == 0
        && let Some(at) = empty_list
    {
        let comment = lines[at].trim_start()[EMPTY_LIST.len()..].trim();
        lines[at] = if comment.is_empty() {
            row
        } else {
            format!("{comment}{newline}{row}")
        };
    } else if let Some(at) = first_row {
        // It goes before the person's rows, so that they can patch it, and above their comments.
        let comments = lines[..at]
            .iter()
            .rev()
            .take_while(|line| line.trim_start().starts_with('#'))
            .count();
        lines.insert(at - comments, row);
    } else {
        if !text.is_empty() && !text.ends_with('\n') {
            lines.push(newline.into());
        }
        lines.push(row);
    }
    join_and_check(&lines, rows + 1)
}

pub fn without_row(text: &str) -> Result<String, String> {
    let rows = count_rows(text)?.unwrap_or_default();
    refuse_if_reformatted(text)?;
    let mut lines = lines_of(text);
    let Some(at) = own_row(&lines) else {
        return Ok(text.into());
    };
    if rows == 1 {
        // The harness does not start on a file that holds no list.
        lines[at] = format!("{EMPTY_LIST}{}", newline_of(text));
    } else {
        lines.remove(at);
    }
    join_and_check(&lines, rows.saturating_sub(1))
}

fn lines_of(text: &str) -> Vec<String> {
    text.split_inclusive('\n').map(String::from).collect()
}

fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

fn starts_row(line: &str) -> bool {
    line.split_whitespace().next() == Some("-")
}

fn own_row(lines: &[String]) -> Option<usize> {
    lines
        .iter()
        .position(|line| line.trim().starts_with(ROW_START) && line.trim().ends_with(ROW_END))
}

/// Fails if turnback's row can no longer be found as a line. A second row, or one whose plugin is
/// gone, would keep the harness from starting.
fn refuse_if_reformatted(text: &str) -> Result<(), String> {
    let documents = YamlLoader::load_from_str(text).unwrap_or_default();
    let rows = documents.iter().filter_map(Yaml::as_vec).flatten();
    let mut inserted = rows.filter_map(|row| row["insert"].as_vec()).flatten();
    if inserted.any(|plugin| plugin["id"].as_str() == Some("turnback"))
        && own_row(&lines_of(text)).is_none()
    {
        return Err(
            "the row that inserts turnback is no longer on one line, so delete that row by hand"
                .into(),
        );
    }
    Ok(())
}

fn join_and_check(lines: &[String], expected_rows: usize) -> Result<String, String> {
    let text = lines.concat();
    if count_rows(&text) == Ok(Some(expected_rows)) {
        return Ok(text);
    }
    Err("its list is not written with a `- ` before each row".into())
}

/// How many rows the list has. Returns `None` if the file holds no value at all.
fn count_rows(text: &str) -> Result<Option<usize>, String> {
    let mut parser = Parser::new_from_str(text);
    let mut depth = 0usize;
    let mut rows = None;
    loop {
        let (event, _) = parser
            .next_token()
            .map_err(|why| format!("it is not valid YAML ({why})"))?;
        let starts_value = matches!(
            event,
            Event::SequenceStart(..)
                | Event::MappingStart(..)
                | Event::Scalar(..)
                | Event::Alias(_)
        );
        match (&event, depth) {
            (Event::StreamEnd, _) => return Ok(rows),
            (Event::SequenceStart(..), 0) if rows.is_none() => rows = Some(0),
            // This is what an empty document holds.
            (Event::Scalar(text, ..), 0) if text.is_empty() => {}
            (_, 0) if starts_value => return Err("it does not hold one YAML list".into()),
            (_, 1) if starts_value => rows = rows.map(|rows| rows + 1),
            _ => {}
        }
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
    }
}
