//! The file of `-decisions=`: JSON Lines, a header and then one decision a line.
//!
//! Every later release must read it. Fields may be added, since readers ignore those that they do not know; any other
//! change needs a new version, and a reader for the old one.

use serde::{Deserialize, Serialize};

use crate::passes::Record;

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
    records.into_iter().for_each(|record| write_line(record, &mut text));
    text
}

fn write_line(value: &impl Serialize, text: &mut Vec<u8>) {
    serde_json::to_writer(&mut *text, value).expect("plain fields are written to memory");
    text.push(b'\n');
}
