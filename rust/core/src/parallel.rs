//! Threads and interruption.
//!
//! Workers are scoped threads that live for one call. With no pool there is nothing for a forked
//! child to inherit, and one caller never queues behind another.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use crate::error::{Error, Result, reserve};
use crate::runtime::Runtime;

/// Work is counted in units of about one vectorised multiply-add: very roughly 0.1 ns each.
/// This much pays for starting a thread.
pub const WORK_PER_THREAD: usize = 2_000_000;
const WORK_PER_CHECK: usize = 2_000_000;
const OVERDUE_WORK: usize = 500_000_000;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Lets a long loop notice an interruption.
pub struct Ticker<'a> {
    work: usize,
    stop: Option<&'a AtomicBool>,
    /// Only the calling thread has the callback: Python delivers signals to no other.
    interrupt: Option<&'a (dyn Fn() -> bool + Sync)>,
    last_poll: Option<Instant>,
}

impl<'a> Ticker<'a> {
    /// A ticker for work on the calling thread alone.
    pub fn new(runtime: &Runtime<'a>) -> Self {
        Self { work: 0, stop: None, interrupt: runtime.interrupt, last_poll: None }
    }

    /// Counts `work` done, and fails with [`Error::Interrupted`] if the call should stop.
    #[inline(always)]
    pub fn tick(&mut self, work: usize) -> Result<()> {
        self.work = self.work.saturating_add(work);
        if self.work < WORK_PER_CHECK { Ok(()) } else { self.check() }
    }

    /// [`grown`](crate::error::grown), for a buffer that one item can make so large that the system
    /// takes seconds to supply it.
    #[inline]
    pub fn grown<'v, T: Clone>(
        &mut self,
        items: &'v mut Vec<T>,
        value: T,
        len: usize,
    ) -> Result<&'v mut [T]> {
        while items.len() < len {
            reserve(items, len - items.len())?;
            let more = (len - items.len()).min(WORK_PER_CHECK / size_of::<T>());
            items.resize(items.len() + more, value.clone());
            self.tick(more * size_of::<T>())?;
        }
        Ok(&mut items[..len])
    }

    /// Counts a scalar pass over `len` numbers.
    #[inline(always)]
    pub fn pass(&mut self, len: usize) -> Result<()> {
        self.tick(len.saturating_mul(10))
    }

    #[cold]
    fn check(&mut self) -> Result<()> {
        // The clock starts at the first check, which may come after one long step.
        let is_overdue = std::mem::take(&mut self.work) >= OVERDUE_WORK;
        if self.stop.is_some_and(|stop| stop.load(Relaxed)) {
            return Err(Error::Interrupted);
        }
        let Some(interrupt) = self.interrupt else { return Ok(()) };
        if is_overdue || self.last_poll.get_or_insert_with(Instant::now).elapsed() >= POLL_INTERVAL
        {
            if interrupt() {
                self.stop.inspect(|stop| stop.store(true, Relaxed));
                return Err(Error::Interrupted);
            }
            self.last_poll = Some(Instant::now());
        }
        Ok(())
    }
}

/// An error, with the row or sequence that it belongs to.
pub type Failure = (usize, Error);

/// The tasks of one call, which its workers take in turn.
pub struct Queue<I> {
    state: Mutex<(I, Option<Failure>)>,
}

impl<T, I: Iterator<Item = (usize, T)>> Queue<I> {
    /// Runs `task` on tasks until none is left, or none that could fail at a lower row than one
    /// that already has.
    #[inline(always)]
    pub fn drain(&self, mut task: impl FnMut(T) -> Result<(), Failure>) {
        while let Some(next) = self.next() {
            if let Err(failure) = task(next) {
                self.fail(failure);
            }
        }
    }

    fn next(&self) -> Option<T> {
        let (tasks, failure) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let (lowest_row, task) = tasks.next()?;
        failure.as_ref().is_none_or(|(row, _)| lowest_row < *row).then_some(task)
    }

    fn fail(&self, (row, error): Failure) {
        let (_, failure) = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let interrupted = error == Error::Interrupted;
        if interrupted || failure.as_ref().is_none_or(|(lowest, _)| row < *lowest) {
            *failure = Some((if interrupted { 0 } else { row }, error));
        }
    }
}

/// Runs `worker` on as many threads as `work` pays for, the calling thread among them. Each
/// worker sets up its scratch space and then drains the queue.
///
/// A task comes with a lower bound on its own rows and those of all later tasks. The error
/// returned is that of the lowest failing row, whatever the number of threads.
pub fn run<T, I>(
    runtime: &Runtime,
    work: usize,
    tasks: I,
    worker: impl Fn(&Queue<I>, &mut Ticker) -> Result<()> + Sync,
) -> Result<()>
where
    I: Iterator<Item = (usize, T)> + Send,
{
    let most_tasks = tasks.size_hint().1.unwrap_or(usize::MAX);
    let threads = runtime.threads.min(work / WORK_PER_THREAD).min(most_tasks);
    let queue = Queue { state: Mutex::new((tasks, None)) };
    spread(runtime, threads, &|ticker| {
        if let Err(error) = worker(&queue, ticker) {
            queue.fail((0, error));
        }
    })?;
    let (_, failure) = queue.state.into_inner().unwrap_or_else(PoisonError::into_inner);
    failure.map_or(Ok(()), |(_, error)| Err(error))
}

fn spread(runtime: &Runtime, threads: usize, worker: &(dyn Fn(&mut Ticker) + Sync)) -> Result<()> {
    if threads <= 1 {
        worker(&mut Ticker::new(runtime));
        return Ok(());
    }
    let stop = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        let (running, all_done) = mpsc::channel::<()>();
        for _ in 1..threads {
            let running = running.clone();
            let started = std::thread::Builder::new().spawn_scoped(scope, move || {
                worker(&mut Ticker { work: 0, stop: Some(stop), interrupt: None, last_poll: None });
                drop(running);
            });
            // If the system refuses a thread, the others take its share.
            if started.is_err() {
                break;
            }
        }
        drop(running);
        let mut ticker = Ticker { stop: Some(stop), ..Ticker::new(runtime) };
        worker(&mut ticker);
        while all_done.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            if ticker.check().is_err() {
                break;
            }
        }
    });
    if stop.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
}
