//! One running test as other threads see it: its log so far, and the means to stop it.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use rac_support::{children, lock};
use rustix::process::{Pid, Signal};

const LOWEST_PRIORITY: i32 = 19;

thread_local! {
    static CURRENT: RefCell<Option<Arc<Job>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub struct Job {
    /// Each child leads a process group of its own. If not, nothing cancels the job, and the
    /// children get the terminal's signals.
    supervised: bool,
    /// The worker, where the system gives threads ids.
    thread: Option<Pid>,
    /// Once set, no child starts.
    cancelled: AtomicBool,
    /// Not reaped until the job ends, so that their ids cannot pass to strangers.
    children: Mutex<Vec<Child>>,
    log: Mutex<String>,
}

impl Job {
    /// Starts a job that another thread may cancel, and makes it this thread's current one.
    pub fn begin() -> Arc<Self> {
        let mut job = Self::default();
        job.supervised = true;
        #[cfg(target_os = "linux")]
        {
            job.thread = Some(rustix::thread::gettid());
        }
        let job = Arc::new(job);
        CURRENT.set(Some(job.clone()));
        job
    }

    /// The test that this thread is running, if any.
    pub fn current() -> Option<Arc<Self>> {
        CURRENT.with_borrow(Clone::clone)
    }

    pub fn log(&self) -> MutexGuard<'_, String> {
        lock(&self.log)
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn spawn(&self, mut command: Command) -> io::Result<Pid> {
        let mut children = lock(&self.children);
        if self.is_cancelled() {
            return Err(io::Error::other("the test was stopped"));
        }
        let child = children::spawn(&mut command, self.supervised)?;
        let pid = Pid::from_child(&child);
        children.push(child);
        Ok(pid)
    }

    /// Kills every process that the test started. The worker must still be on this job.
    pub fn cancel(&self) {
        let children = lock(&self.children);
        self.cancelled.store(true, Ordering::Relaxed);
        // The family tree has those that left their group, or that an in-process tool started.
        let mut family = Vec::new();
        if let Some(thread) = self.thread {
            let folder = format!("/proc/self/task/{}", thread.as_raw_nonzero());
            freeze_descendants(folder.into(), &mut family);
        }
        for pid in family.into_iter().chain(children.iter().map(Pid::from_child)) {
            children::kill(pid);
        }
    }

    /// Leaves a worker that is stuck in this job only the time that no other thread wants.
    pub fn abandon(&self) {
        self.cancel();
        if self.thread.is_some() {
            let _ = rustix::process::setpriority_process(self.thread, LOWEST_PRIORITY);
        }
    }

    /// Reaps the children, of which only those of a pipeline that broke off still run.
    pub fn end(&self) {
        for mut child in lock(&self.children).drain(..) {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.end();
    }
}

/// Lists the descendants of a thread, stopping each first so that it can start no more.
fn freeze_descendants(thread: PathBuf, found: &mut Vec<Pid>) {
    let children = std::fs::read_to_string(thread.join("children")).unwrap_or_default();
    for child in children.split_whitespace() {
        let Some(pid) = child.parse().ok().and_then(Pid::from_raw) else {
            continue;
        };
        let _ = rustix::process::kill_process(pid, Signal::STOP);
        found.push(pid);
        let threads = std::fs::read_dir(format!("/proc/{child}/task"));
        for thread in threads.into_iter().flatten().flatten() {
            freeze_descendants(thread.path(), found);
        }
    }
}
