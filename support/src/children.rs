//! Child processes that can be stopped together with all that they start.
//!
//! A child is reaped only when its owner is done with it. Until then its id cannot pass to a stranger, so it is safe to
//! signal from any thread.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

pub use rustix::process::Pid;
use rustix::process::{Signal, WaitId, WaitIdOptions};

const BUSY_RETRIES: u32 = 200;
const BUSY_PAUSE: Duration = Duration::from_millis(5);

/// Starts `command`. One that `leads_group` has a process group of its own, and so gets no signal from the terminal.
pub fn spawn(command: &mut Command, leads_group: bool) -> io::Result<Child> {
    if leads_group {
        command.process_group(0);
    }
    // A script that has just been written is busy for as long as another thread's new child holds a copy of its
    // descriptor, which is until that child has started.
    for _ in 0..BUSY_RETRIES {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => std::thread::sleep(BUSY_PAUSE),
            spawned => return spawned,
        }
    }
    command.spawn()
}

/// Waits for a child without reaping it. The result is its exit status, or minus the signal that ended it.
pub fn wait(child: Pid) -> io::Result<i32> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(child), options))?;
    let signal = status.and_then(|status| status.terminating_signal());
    let code = status.and_then(|status| status.exit_status());
    Ok(signal.map_or(code.unwrap_or(1), |signal| -signal))
}

/// Kills a process that has not been reaped, and the group that it leads.
pub fn kill(process: Pid) {
    // An error means that they have gone already.
    let _ = rustix::process::kill_process_group(process, Signal::KILL);
    let _ = rustix::process::kill_process(process, Signal::KILL);
}
