//! Deals a batch's items to threads, each with its own part of the outputs.
//!
//! ```text
//! for each window of 1,024 items:
//!     sort it by length, longest first
//!     cut it into groups of the sizes that the schedule asks for
//!     hand each group to the next free thread
//! ```
//!
//! Sorting lets a kernel put items of like length side by side in a vector's lanes, and starts the
//! slowest items first. Windows keep the sort in the cache. Groups never depend on the number of
//! threads, so neither do results.

use std::cmp::Reverse;

use super::layout::{Batch, Item};
use crate::error::{Error, Result};
use crate::interrupt::InterruptCheck;
use crate::memory::try_reserve;
use crate::parallel;
use crate::runtime::Runtime;

const WINDOW: usize = 1024;
/// Taking a group costs a lock, which this much work makes negligible.
const WORK_PER_GROUP: usize = 1 << 19;

/// One array of results. The items' parts lie in it end to end.
pub struct Output<'a, T> {
    /// All of it.
    pub values: &'a mut [T],
    /// The size of an item's part, given its [`Item::span`].
    pub size: &'a (dyn Fn(usize) -> usize + Sync),
}

impl<'a, T> Output<'a, T> {
    /// One value for each item.
    pub fn one_each(values: &'a mut [T]) -> Self {
        Self { values, size: &|_| 1 }
    }

    /// No results of this sort.
    pub fn none() -> Self {
        Self { values: &mut [], size: &|_| 0 }
    }

    fn take(&mut self, span: usize) -> &'a mut [T] {
        self.values.split_off_mut(..(self.size)(span)).expect("an output is too small")
    }
}

/// Where a call's results go.
pub struct Outputs<'a, T, U> {
    /// What is laid out like the input, such as paths or marginals.
    pub cells: Output<'a, T>,
    /// What sums an item up, such as a score or a risk.
    pub totals: Output<'a, U>,
}

/// One item and its part of the outputs.
pub struct Job<'a, T, U> {
    /// The item.
    pub item: Item,
    /// Its part of [`Outputs::cells`].
    pub cells: &'a mut [T],
    /// Its part of [`Outputs::totals`].
    pub totals: &'a mut [U],
    /// Boxed, since jobs are moved about and seldom fail.
    error: Option<Box<Error>>,
}

impl<T, U> Job<'_, T, U> {
    /// Keeps the item's own error, and passes on one that ends the whole call.
    #[inline(always)]
    pub fn record(&mut self, outcome: Result<()>) -> Result<()> {
        if outcome.is_err() {
            self.error = per_item(outcome)?.err().map(Box::new);
        }
        Ok(())
    }
}

/// Tells an error that ends the whole call, which is the outer one, from one item's own.
pub fn per_item<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error @ (Error::Interrupted | Error::Memory { .. })) => Err(error),
        result => Ok(result),
    }
}

/// The lengths of a window's remaining items, longest first.
type Lengths<'a> = &'a mut dyn Iterator<Item = usize>;

/// How a batch is cut up.
pub struct Schedule<'a> {
    /// About what the whole batch takes, in the units of [`parallel`].
    pub work: usize,
    /// How many items the next group has.
    pub group_size: &'a (dyn Fn(Lengths) -> usize + Sync),
}

/// Handles a group of jobs, longest first. It fails only for what concerns them all.
pub type Worker<'w, T, U> =
    Box<dyn FnMut(&mut [Job<T, U>], &mut InterruptCheck) -> Result<()> + 'w>;

/// Runs a `worker` per thread over all items. The error is that of the first failing item.
pub fn run<'w, T: Send, U: Send>(
    batch: &Batch,
    schedule: Schedule,
    outputs: Outputs<T, U>,
    runtime: &Runtime,
    worker: &(dyn Fn() -> Result<Worker<'w, T, U>> + Sync),
) -> Result<()> {
    let work = schedule.work;
    let groups = Groups {
        batch,
        schedule,
        outputs,
        next_index: 0,
        next_row: 0,
        window: Vec::new(),
        order: Vec::new(),
    };
    parallel::run(runtime, work, groups, |queue, interrupt| {
        let mut worker = worker()?;
        let mut bytes = Vec::new();
        queue.drain(|group| {
            let of_call = |error| (0, error);
            let mut jobs = group.map_err(of_call)?;
            if batch.is_masked() {
                for job in &mut jobs {
                    batch.resolve(&mut job.item, &mut bytes).map_err(of_call)?;
                }
                // This sorts the keys, so one compiled sort serves every type of job.
                jobs.sort_by_cached_key(|job| Reverse(job.item.len));
            }
            jobs.iter_mut().enumerate().for_each(|(member, job)| job.item.member = member);
            worker(&mut jobs, interrupt).map_err(of_call)?;
            interrupt.check(jobs.iter().map(|job| 100 + job.item.span).sum()).map_err(of_call)?;
            let failures = jobs.into_iter().filter_map(|job| Some((job.item.index, *job.error?)));
            failures.min_by_key(|(index, _)| *index).map_or(Ok(()), Err)
        });
        Ok(())
    })
}

/// [`run`], for a worker that takes one item at a time. `work` is that of an item of some length.
pub fn run_each<'w, T: Send, U: Send, W>(
    batch: &Batch,
    work: &(dyn Fn(usize) -> usize + Sync),
    outputs: Outputs<T, U>,
    runtime: &Runtime,
    worker: impl Fn() -> Result<W> + Sync,
) -> Result<()>
where
    W: FnMut(&mut Job<T, U>, &mut InterruptCheck) -> Result<()> + 'w,
{
    let group_size =
        |lengths: Lengths| (WORK_PER_GROUP / work(lengths.next().unwrap_or(0)).max(1)).max(1);
    let schedule = Schedule { work: batch.sum(work), group_size: &group_size };
    run(batch, schedule, outputs, runtime, &|| {
        let mut worker = worker()?;
        Ok(Box::new(move |jobs, interrupt| {
            jobs.iter_mut().try_for_each(|job| {
                let outcome = worker(job, interrupt);
                job.record(outcome)
            })
        }))
    })
}

struct Groups<'a, 'o, T, U> {
    batch: &'a Batch<'a>,
    schedule: Schedule<'a>,
    /// What has not been dealt yet.
    outputs: Outputs<'o, T, U>,
    /// The first item after the window, and its first row.
    next_index: usize,
    next_row: usize,
    window: Vec<Option<Job<'o, T, U>>>,
    /// The jobs left in the window, as `length * WINDOW + places from its end`; the next is last.
    order: Vec<usize>,
}

impl<T, U> Groups<'_, '_, T, U> {
    fn refill(&mut self) -> Result<()> {
        let indices = self.next_index..self.batch.count().min(self.next_index + WINDOW);
        let mut bytes = Vec::new();
        self.window.clear();
        try_reserve(&mut self.window, indices.len())?;
        try_reserve(&mut self.order, indices.len())?;
        for (index, from_end) in indices.clone().zip((0..indices.len()).rev()) {
            let item = self.batch.outline(index, self.next_row, &mut bytes)?;
            let cells = self.outputs.cells.take(item.span);
            let totals = self.outputs.totals.take(item.span);
            self.next_index += 1;
            self.next_row += item.span;
            self.order.push(item.len.min(usize::MAX / WINDOW) * WINDOW + from_end);
            self.window.push(Some(Job { item, cells, totals, error: None }));
        }
        self.order.sort_unstable();
        Ok(())
    }
}

impl<'o, T, U> Iterator for Groups<'_, 'o, T, U> {
    /// The window's first item, which no later group comes before, and a group.
    type Item = (usize, Result<Vec<Job<'o, T, U>>>);

    fn next(&mut self) -> Option<Self::Item> {
        if self.order.is_empty()
            && let Err(error) = self.refill()
        {
            return Some((0, Err(error)));
        }
        let last = self.window.len().checked_sub(1)?;
        let mut lengths = self.order.iter().rev().map(|key| key / WINDOW);
        let size = (self.schedule.group_size)(&mut lengths);
        let keys = self.order.drain(self.order.len().saturating_sub(size)..).rev();
        let take = |key: usize| self.window[last - key % WINDOW].take().expect("one key per job");
        let mut group = Vec::new();
        let room = try_reserve(&mut group, keys.len()).map(|()| group.extend(keys.map(take)));
        Some((self.next_index - self.window.len(), room.map(|()| group)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.order.len() + self.batch.count() - self.next_index))
    }
}
