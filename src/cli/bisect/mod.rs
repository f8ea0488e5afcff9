//! `rac bisect`: which functions, or which decisions, make a command fail.

mod decisions;
mod functions;
mod trials;

use clap::{Parser, Subcommand};
use rac_lit::Process;

use super::{Failure, arguments};

/// Find the functions or the decisions that make a command fail
///
/// COMMAND exits with 0 for good, 125 for "cannot tell", and anything else for bad. The culprits go to stdout, one a
/// line. The status is 0 if there are some, 1 if COMMAND's answers allow none, and 2 on bad input.
#[derive(Parser)]
#[command(after_help = format!("Examples:\n  {}\n  {}", functions::EXAMPLE, decisions::EXAMPLE))]
pub struct Flags {
    #[command(subcommand)]
    what: What,
}

#[derive(Subcommand)]
enum What {
    Functions(Box<functions::Flags>),
    Decisions(Box<decisions::Flags>),
}

const NO_ANSWER: u8 = 1;
const BAD_INPUT: u8 = 2;

/// How a bisection ends without an answer.
struct Exit {
    status: u8,
    message: Failure,
}

impl Exit {
    fn error(process: &Process, status: u8, message: impl std::fmt::Display) -> Exit {
        Exit { status, message: format!("{}: error: {}\n", process.name, message.to_string().trim_end()) }
    }
}

impl From<Failure> for Exit {
    fn from(message: Failure) -> Exit {
        Exit { status: BAD_INPUT, message }
    }
}

pub fn run(process: &mut Process) -> u8 {
    let result = match arguments::parse::<Flags>(process, process.args, BAD_INPUT) {
        Ok(Flags { what: What::Functions(flags) }) => functions::bisect(process, &flags),
        Ok(Flags { what: What::Decisions(flags) }) => decisions::bisect(process, *flags),
        Err(status) => return status,
    };
    result.err().map_or(0, |exit| {
        let _ = process.stderr.write_all(exit.message.as_bytes());
        exit.status
    })
}
