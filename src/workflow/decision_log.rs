//! The file of `-decisions=`: JSON Lines, a header and then one decision a line.
//!
//! Every later release must read it. Fields may be added, since readers ignore those that they do not know; any other
//! change needs a new version, and a reader for the old one.

use serde::{Deserialize, Serialize};

use crate::mir::Source;
use crate::pass::Record;

const FORMAT: &str = "rac-decisions";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
}

pub fn write<'r>(records: impl IntoIterator<Item = &'r Record>) -> Vec<u8> {
    let mut text = Vec::new();
    write_line(&Header { format: FORMAT.to_string(), version: VERSION }, &mut text);
    for record in records {
        write_line(record, &mut text);
    }
    text
}

fn write_line(value: &impl Serialize, text: &mut Vec<u8>) {
    serde_json::to_writer(&mut *text, value).expect("plain fields are written to memory");
    text.push(b'\n');
}

/// Whether `text` is meant for a log, and not for MIR.
pub fn is_log(text: &str) -> bool {
    text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
}

/// The error is ready to print.
pub fn read(source: &Source) -> Result<Vec<Record>, String> {
    let mut lines = (1..).zip(source.text().lines()).filter(|(_, line)| !line.trim().is_empty());
    let (number, first) = lines.next().unwrap_or((1, ""));
    let header = serde_json::from_str::<Header>(first).ok().filter(|header| header.format == FORMAT);
    let fault = match header {
        Some(Header { version: VERSION, .. }) => return lines.map(|line| read_line(source.name, line)).collect(),
        Some(Header { version, .. }) => {
            format!("this log is of version {version}, and this rac reads version {VERSION}")
        }
        None => format!("a decision log starts with {{\"format\":\"{FORMAT}\",\"version\":{VERSION}}}"),
    };
    Err(format!("{}:{number}:1: error: {fault}\n", source.name))
}

fn read_line(file: &str, (number, line): (usize, &str)) -> Result<Record, String> {
    serde_json::from_str(line).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
        format!("{file}:{number}:{}: error: this is not a decision: {cause}\n", error.column().max(1))
    })
}
