//! What SIGINT, SIGTERM and SIGHUP do: end the work that watches for them, or else remove the temporary files and end
//! the process.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::remove_temporaries;
use crate::lock;

/// A signal that follows another as closely as this is the same request: `timeout` sends each one twice.
const ECHO: Duration = Duration::from_secs(1);

struct State {
    is_listening: bool,
    /// How many [`Interrupt`]s exist.
    watchers: usize,
    /// The first signal that came while one did.
    received: Option<(i32, Instant)>,
}

static STATE: Mutex<State> = Mutex::new(State { is_listening: false, watchers: 0, received: None });

/// Starts the thread that takes the signals, unless it runs already.
pub(super) fn listen() -> io::Result<()> {
    let mut state = lock(&STATE);
    if state.is_listening {
        return Ok(());
    }
    let ignored = ignored_signals();
    let is_ignored = move |signal: i32| ignored >> (signal - 1) & 1 != 0;
    // `nohup` means it. A shell ignores SIGINT for any command in the background, which may still be asked to stop.
    let mut signals =
        Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&it| it != SIGHUP || !is_ignored(it)))?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            if !is_noted(signal) && !is_ignored(signal) {
                remove_temporaries();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    })?;
    state.is_listening = true;
    Ok(())
}

/// A bit for each signal that the parent process has chosen to ignore. Only Linux tells.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

/// Leaves a signal to those who watch, unless there are none or the user has lost patience with them.
fn is_noted(signal: i32) -> bool {
    let mut state = lock(&STATE);
    state.watchers > 0 && state.received.get_or_insert((signal, Instant::now())).1.elapsed() < ECHO
}

/// While one exists, a signal is only noted, so that the work can stop in good order. A later one ends the process.
pub struct Interrupt(());

impl Interrupt {
    pub fn watch() -> io::Result<Interrupt> {
        lock(&STATE).watchers += 1;
        let interrupt = Interrupt(());
        listen().map(|()| interrupt)
    }

    /// The exit status that a shell would report, once a signal has come.
    pub fn status(&self) -> Option<u8> {
        lock(&STATE).received.map(|(signal, _)| 128 + signal as u8)
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        lock(&STATE).watchers -= 1;
    }
}
