//! Worker threads, and the supervision that enforces time-outs and stops a run.
//!
//! A thread cannot be killed. If an in-process tool outlasts its time-out, its worker is
//! abandoned: the supervisor reports the test, starts another worker, and leaves the old one to
//! end with the program.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rac_support::lock;

use crate::discovery::Test;
use crate::error::Result;
use crate::execution::{self, Executor};
use crate::job::Job;
use crate::panics;
use crate::verdict::{Outcome, Verdict};

/// How often the supervisor looks at the clock.
const TICK: Duration = Duration::from_millis(20);
/// How long a worker has to return once its test's processes are killed.
const GRACE: Duration = Duration::from_millis(200);
/// Well above a main thread's, since an overflow would end the whole run.
const STACK_SIZE: usize = 256 << 20;

/// A test's index, and how it ended.
type Finished = (usize, Outcome);

struct Running {
    job: Arc<Job>,
    started: Instant,
    cancelled: Option<Instant>,
}

#[derive(Default)]
struct State {
    /// Indices of tests, in the order in which they are to start.
    waiting: VecDeque<usize>,
    /// By index. Whoever removes a test reports it; a worker that finds its test gone has been
    /// abandoned.
    running: HashMap<usize, Running>,
}

struct Shared {
    executor: Executor,
    tests: Arc<[Test]>,
    state: Mutex<State>,
    finished: Sender<Finished>,
}

pub struct Pool {
    shared: Arc<Shared>,
    finished: Receiver<Finished>,
    /// The jobs of abandoned workers, whose tools may yet start processes.
    abandoned: Vec<Arc<Job>>,
}

impl Pool {
    /// Starts to run the tests with the indices `order`.
    pub fn start(executor: Executor, tests: Arc<[Test]>, order: &[usize], workers: usize) -> Result<Self> {
        let (sender, finished) = mpsc::channel();
        let state = Mutex::new(State { waiting: order.iter().copied().collect(), ..State::default() });
        let shared = Arc::new(Shared { executor, tests, state, finished: sender });
        let pool = Self { shared, finished, abandoned: Vec::new() };
        for _ in 0..workers {
            pool.add_worker()?;
        }
        Ok(pool)
    }

    /// Waits a moment for a test to end.
    pub fn poll(&mut self) -> Result<Option<Finished>> {
        self.enforce_timeouts()?;
        Ok(self.finished.recv_timeout(TICK).ok())
    }

    fn add_worker(&self) -> Result<()> {
        let shared = self.shared.clone();
        let builder = std::thread::Builder::new().name("lit worker".to_owned()).stack_size(STACK_SIZE);
        let started = builder.spawn(move || shared.work());
        started.map(drop).map_err(|error| format!("cannot start a worker: {error}").into())
    }

    fn enforce_timeouts(&mut self) -> Result<()> {
        let mut state = lock(&self.shared.state);
        let mut stuck = Vec::new();
        for (&index, running) in &mut state.running {
            let is_late = || self.shared.timeout(index).is_some_and(|limit| running.started.elapsed() > limit);
            match running.cancelled {
                Some(since) if since.elapsed() > GRACE => stuck.push(index),
                None if is_late() => {
                    running.job.cancel();
                    running.cancelled = Some(Instant::now());
                }
                _ => {}
            }
        }
        for (index, running) in stuck.iter().filter_map(|index| state.running.remove_entry(index)) {
            running.job.abandon();
            let outcome = execution::conclude(Verdict::Timeout, -9, &running.job);
            self.shared.report(index, &running, outcome);
            self.abandoned.push(running.job);
            self.add_worker()?;
        }
        Ok(())
    }
}

/// Stops whatever still runs.
impl Drop for Pool {
    fn drop(&mut self) {
        let state = std::mem::take(&mut *lock(&self.shared.state));
        let running = state.running.values().map(|running| &running.job);
        for job in running.chain(&self.abandoned) {
            job.cancel();
        }
    }
}

impl Shared {
    fn work(&self) {
        // With a pool of its own, a tool that hangs in parallel work holds up no other test.
        let _rayon = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
        while let Some((index, job)) = self.take() {
            let outcome = panics::catch(|| self.executor.execute(&self.tests[index], &job));
            let outcome = outcome.unwrap_or_else(|panic| Outcome::new(Verdict::Unresolved, panic));
            let Some(running) = lock(&self.state).running.remove(&index) else {
                return;
            };
            job.end();
            self.report(index, &running, outcome);
        }
    }

    /// The next test whose parallelism group has room. If there is none, the workers that fill
    /// the groups are enough for the rest.
    fn take(&self) -> Option<(usize, Arc<Job>)> {
        let mut state = lock(&self.state);
        let group = |index: &usize| self.tests[*index].config.parallelism_group.as_ref();
        let has_room = |index| {
            group(index).is_none_or(|own| state.running.keys().filter(|it| group(it) == Some(own)).count() < own.1)
        };
        let position = state.waiting.iter().position(has_room)?;
        let index = state.waiting.remove(position)?;
        let job = Job::begin();
        state.running.insert(index, Running { job: job.clone(), started: Instant::now(), cancelled: None });
        Some((index, job))
    }

    fn timeout(&self, index: usize) -> Option<Duration> {
        let limit = self.executor.options.timeout.or(self.tests[index].config.timeout);
        limit.filter(|limit| !limit.is_zero())
    }

    fn report(&self, index: usize, running: &Running, mut outcome: Outcome) {
        outcome.elapsed = running.started.elapsed();
        if running.cancelled.is_some() {
            let seconds = self.timeout(index).unwrap_or_default().as_secs_f64();
            outcome.verdict = Verdict::Timeout;
            outcome.log += &format!("Reached timeout of {seconds} seconds\n");
        }
        // Nobody listens once the run is stopped.
        let _ = self.finished.send((index, outcome));
    }
}
