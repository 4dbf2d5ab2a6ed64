//! Moves blocks of steps between a group's sequences and cells.
//!
//! Rows are read where they lie if they are contiguous and of the kernel's precision. Otherwise
//! they are *staged*: written to a buffer first. The hardware does not overlap such a burst of
//! reading with arithmetic, so the kernels prefetch the next block while they work on this one.

use std::marker::PhantomData;
use std::ops::Range;

use minrisk_base::array::{RowIds, Rows};
use minrisk_base::batch::per_item;
use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::kind::Kind;
use minrisk_base::memory::try_grow;
use minrisk_base::simd::{
    Float, Layout, MAX_LANES, Vector, flatten, prefetch, transpose, vectorized,
};

use super::narrow::known;
use super::setup::Setup;
use super::states::unpadded;
use crate::source::{RawTables, Source};
use crate::task::Task;

/// The size of a block in cells: within the first-level cache, unless it has a table for
/// each step, or the source computes its rows and would do so less well for few at a time.
const BLOCK_BYTES: usize = 16 << 10;
const COMPUTED_BLOCK_BYTES: usize = 96 << 10;
/// About 5 ms. An interruption is noticed only between blocks.
const WORK_PER_BLOCK: usize = 50_000_000;
const CACHE_LINE: usize = 64;

/// Scratch space that outlives a group.
pub struct Buffers<V: Vector> {
    staged: Vec<V::Float>,
    /// The current block's emissions, or its output.
    rows: Vec<V>,
    allowed: Vec<V>,
    /// For each lane, where to prefetch.
    addresses: [usize; MAX_LANES],
}

impl<V: Vector> Buffers<V> {
    pub fn new() -> Self {
        let addresses = [0; MAX_LANES];
        Self { staged: Vec::new(), rows: Vec::new(), allowed: Vec::new(), addresses }
    }
}

/// Tasks, longest first and none empty, and where their emissions come from.
pub struct Group<'a, 'g, 't> {
    pub source: &'a mut dyn Source,
    pub tasks: &'a mut [&'g mut Task<'t>],
}

/// A group that fits the lanes, aligned at its first steps. Past a sequence's end, and in a lane
/// with no sequence, cells hold anything.
pub struct BlockLoader<'a, 'g, 't, V: Vector, const ALONG: bool> {
    pub setup: &'a Setup<'a>,
    pub source: &'a mut dyn Source,
    pub tasks: &'a mut [&'g mut Task<'t>],
    buffers: &'a mut Buffers<V>,
    /// A bit for each task whose rows the source could not compute.
    pub unread: u64,
}

/// The emissions of a block of steps, in `cells` cells each.
pub struct EmissionBlock<'a, V, const ALONG: bool> {
    pub first_step: usize,
    pub kind: Kind,
    pub cells: usize,
    pub rows: &'a mut [V],
    /// 1 where a label is allowed and 0 where not; empty if all are.
    pub allowed: &'a [V],
    pub remaining: Remaining<V>,
    pub prefetcher: Prefetcher<'a, V, ALONG>,
}

/// Room for the results of a block of steps, in `cells` cells each.
pub struct OutputBlock<'a, V, const ALONG: bool> {
    pub first_step: usize,
    pub cells: usize,
    pub rows: &'a mut [V],
    pub prefetcher: Prefetcher<'a, V, ALONG>,
}

impl<'a, 'g, 't, V: Vector, const ALONG: bool> BlockLoader<'a, 'g, 't, V, ALONG> {
    pub fn new(setup: &'a Setup, group: Group<'a, 'g, 't>, buffers: &'a mut Buffers<V>) -> Self {
        Self { setup, source: group.source, tasks: group.tasks, buffers, unread: 0 }
    }

    /// The steps to take at a time.
    pub fn block_len(&self) -> usize {
        let trellis = self.setup.trellis;
        let is_small = self.source.rows().is_some() && !trellis.varies;
        let bytes = if is_small { BLOCK_BYTES } else { COMPUTED_BLOCK_BYTES };
        let rows = if trellis.varies { trellis.labels + 1 } else { 1 };
        let step_bytes = rows * Layout::<ALONG>::cells::<V>(trellis.labels) * size_of::<V>();
        // A source may compute its rows a vector of them at a time.
        let fewest = if ALONG && self.source.rows().is_none() { MAX_LANES } else { 1 };
        let steps =
            (bytes / step_bytes).max(fewest).min(WORK_PER_BLOCK / self.setup.costs.work(ALONG));
        if steps > 2 * V::LANES { steps - steps % V::LANES } else { steps.max(1) }
    }

    pub fn longest(&self) -> usize {
        self.tasks[0].sequence.len
    }

    pub fn remaining(&self, steps: &Range<usize>) -> Remaining<V> {
        let mut remaining = V::zero();
        for (lane, count) in remaining.lanes_mut().iter_mut().enumerate() {
            let task = self.tasks.get(if ALONG { 0 } else { lane });
            let len = task.map_or(0, |task| task.sequence.len).min(steps.end + 1);
            *count = V::Float::whole(len.saturating_sub(steps.start) as i32);
        }
        Remaining(remaining)
    }

    /// The emissions of `steps` as the source has them, and the labels that they allow.
    pub fn load(
        &mut self,
        steps: &Range<usize>,
        interrupt: &mut InterruptCheck,
    ) -> Result<EmissionBlock<'_, V, ALONG>> {
        let labels = self.setup.trellis.labels;
        let kind = self.source.kind();
        let cells = Layout::<ALONG>::cells::<V>(labels);
        let remaining = self.remaining(steps);
        let lanes = Layout::<ALONG>::rows::<V>();
        let count = self.tasks.iter().filter(|task| task.sequence.len > steps.start).count();
        let tasks = &self.tasks[..count];
        let window = Window { tasks, steps, pitch: pitch(steps.len() * labels), lanes };
        let Buffers { staged, rows, allowed, addresses } = &mut *self.buffers;

        let staged = try_grow(staged, V::Float::zero(), window.pitch * lanes)?;
        if self.source.rows().is_none() {
            self.unread |= window.compute(self.source, staged, interrupt)?;
        }
        let starts = window.locate(self.source.rows(), staged);
        let rows = try_grow(rows, V::zero(), steps.len() * cells)?;
        to_cells::<V, ALONG>(&starts, labels, kind.impossible(), rows);

        // Tables per step are the larger by far, and have set the addresses.
        let mut width = labels * labels;
        if !self.setup.trellis.varies {
            width = labels;
            window.aim(self.source.rows(), &starts, addresses);
        }
        let prefetcher = Prefetcher { addresses, width, vector: PhantomData };

        let allowed: &[V] = if let Some(mask) = self.source.allowed() {
            let allowed = try_grow(allowed, V::zero(), rows.len())?;
            to_cells::<V, ALONG>(&window.locate(Some(mask), staged), labels, 0.0, allowed);
            allowed
        } else {
            &[]
        };
        let first_step = steps.start;
        Ok(EmissionBlock { first_step, kind, cells, rows, allowed, remaining, prefetcher })
    }

    /// Fills `lines` with the tables into `steps`: a row of cells for each step and label.
    pub fn load_tables(
        &mut self,
        steps: &Range<usize>,
        lines: &mut [V],
    ) -> Result<Prefetcher<'_, V, ALONG>> {
        let RawTables { tables, kind, .. } = self.source.raw_tables().expect("the solver checks");
        let width = tables.width();
        let lanes = Layout::<ALONG>::rows::<V>();
        let count = self.tasks.iter().filter(|task| task.sequence.len > steps.start).count();
        let tasks = &self.tasks[..count];
        let window = Window { tasks, steps, pitch: pitch(steps.len() * width), lanes };
        let Buffers { staged, addresses, .. } = &mut *self.buffers;
        let staged = try_grow(staged, V::Float::zero(), window.pitch * lanes)?;
        let starts = window.locate(Some(tables), staged);
        to_cells::<V, ALONG>(&starts, self.setup.trellis.labels, kind.impossible(), lines);
        window.aim(Some(tables), &starts, addresses);
        Ok(Prefetcher { addresses, width, vector: PhantomData })
    }

    /// The last of `steps` that a task probes, or else their first.
    pub fn next_probe(&self, steps: &Range<usize>) -> usize {
        let probes = self.tasks.iter().map_while(|task| task.probe.as_ref());
        let within = probes.flat_map(|probe| probe.steps).filter(|step| steps.contains(step));
        within.max().unwrap_or(steps.start)
    }

    /// Copies the row `by_context` for the tasks that probe `step`.
    pub fn probe(&mut self, step: usize, by_context: &[V]) -> Result<()> {
        let lanes = Layout::<ALONG>::rows::<V>();
        let probes = self.tasks.iter_mut().map_while(|task| task.probe.as_mut());
        for (lane, probe) in probes.enumerate() {
            if let Some(place) = probe.steps.iter().position(|&own| own == step && step > 0) {
                let row = try_grow(&mut probe.rows[place], 0.0, self.setup.trellis.contexts)?;
                let values = flatten(by_context)[lane..].iter().step_by(lanes);
                row.iter_mut().zip(values).for_each(|(copy, value)| *copy = value.widen());
            }
        }
        Ok(())
    }

    /// Each task, and its part of `table`. A vector can be read from any number on.
    pub fn by_task<'s>(
        &'s mut self,
        table: &'s [V],
    ) -> Result<impl Iterator<Item = (&'s mut &'g mut Task<'t>, &'s [V::Float])>> {
        let per_task = if ALONG { table.len() * V::LANES } else { pitch(table.len()) };
        let mut all = flatten(table);
        if !ALONG {
            let staged = try_grow(&mut self.buffers.staged, V::Float::zero(), per_task * V::LANES)?;
            let mut targets: [&mut [V::Float]; MAX_LANES] = Default::default();
            targets.iter_mut().zip(staged.chunks_mut(per_task)).for_each(|(to, own)| *to = own);
            from_cells::<V, ALONG>(table, 1, &mut targets);
            all = staged;
        }
        Ok(self.tasks.iter_mut().zip(all.chunks(per_task)))
    }

    /// Room for `width` numbers at each of `steps`, which [`Self::store`] then hands out.
    pub fn output(
        &mut self,
        steps: &Range<usize>,
        width: usize,
    ) -> Result<OutputBlock<'_, V, ALONG>> {
        let Buffers { staged, rows, addresses, .. } = &mut *self.buffers;
        addresses.fill(staged.as_ptr().addr());
        for (address, task) in addresses.iter_mut().zip(self.tasks.iter_mut()) {
            if let Some(out) = task.output.floats().and_then(V::Float::slice_mut) {
                *address = out.as_ptr().wrapping_add(steps.start * width).addr();
            }
        }
        let cells = Layout::<ALONG>::cells::<V>(width);
        let rows = try_grow(rows, V::zero(), steps.len() * cells)?;
        let prefetcher = Prefetcher { addresses, width, vector: PhantomData };
        Ok(OutputBlock { first_step: steps.start, cells, rows, prefetcher })
    }

    /// The rows that [`Self::output`] gave, and the tasks.
    pub fn results(&mut self) -> (&[V], &mut [&'g mut Task<'t>]) {
        (&self.buffers.rows, self.tasks)
    }

    /// Writes those rows to the tasks' outputs: directly for the first tasks, which have every step
    /// and the kernel's precision, and staged for the rest.
    pub fn store(&mut self, steps: Range<usize>, width: usize) -> Result<()> {
        let Buffers { staged, rows, .. } = &mut *self.buffers;
        let pitch = pitch(steps.len() * width);
        let staged = try_grow(staged, V::Float::zero(), pitch * Layout::<ALONG>::rows::<V>())?;
        let mut targets: [&mut [V::Float]; MAX_LANES] = Default::default();
        targets.iter_mut().zip(staged.chunks_exact_mut(pitch)).for_each(|(to, own)| *to = own);
        let mut direct = 0;
        for (target, task) in targets.iter_mut().zip(self.tasks.iter_mut()) {
            let has_all = !ALONG && task.sequence.len >= steps.end;
            match task.output.floats().and_then(V::Float::slice_mut) {
                Some(out) if has_all => *target = &mut out[steps.start * width..],
                _ => break,
            }
            direct += 1;
        }
        let rows = &rows[..steps.len() * Layout::<ALONG>::cells::<V>(width)];
        from_cells::<V, ALONG>(rows, width, &mut targets);
        for (task, values) in self.tasks.iter_mut().zip(staged.chunks_exact(pitch)).skip(direct) {
            let count = task.within(&steps).len();
            if let (Some(out), 1..) = (task.output.floats(), count) {
                out.write(steps.start * width, &values[..count * width]);
            }
        }
        Ok(())
    }
}

/// From one task's `len` staged numbers to the next's: an odd number of cache lines, so that they
/// do not evict each other, with room for a vector to overshoot.
fn pitch(len: usize) -> usize {
    ((len.div_ceil(MAX_LANES) + 1) | 1) * MAX_LANES
}

/// A block of `steps`, and the tasks that have any of them.
struct Window<'a, 'g, 't> {
    tasks: &'a [&'g mut Task<'t>],
    steps: &'a Range<usize>,
    pitch: usize,
    lanes: usize,
}

impl Window<'_, '_, '_> {
    /// Stages the rows of a source that computes them. Returns a bit for each task that fails.
    fn compute<F: Float>(
        &self,
        source: &mut dyn Source,
        staged: &mut [F],
        interrupt: &mut InterruptCheck,
    ) -> Result<u64> {
        let mut failed = 0;
        let places = staged.chunks_exact_mut(self.pitch);
        for (lane, (task, place)) in self.tasks.iter().zip(places).enumerate() {
            let steps = task.within(self.steps);
            let read = source.read(task.sequence, steps, &mut F::destination(place), interrupt);
            failed |= u64::from(per_item(read)?.is_err()) << lane;
        }
        Ok(failed)
    }

    /// For each lane, at least `pitch` floats that start with its task's part of `rows`. If there
    /// are no `rows`, that is staged already.
    fn locate<'r, F: Float>(
        &self,
        rows: Option<&'r Rows>,
        mut staged: &'r mut [F],
    ) -> [&'r [F]; MAX_LANES] {
        let mut starts = [&[][..]; MAX_LANES];
        let whole = rows.and_then(Rows::whole::<F>);
        for (lane, start) in starts[..self.lanes].iter_mut().enumerate() {
            let place = staged.split_off_mut(..self.pitch).unwrap_or_default();
            if let (Some(rows), Some(task)) = (rows, self.tasks.get(lane)) {
                let ids = task.sequence.rows(task.within(self.steps));
                let in_place = match (whole, &ids) {
                    (Some(whole), RowIds::Range(range)) => whole.get(range.start * rows.width()..),
                    _ => rows.in_place(&ids),
                };
                if let Some(in_place) = in_place.filter(|memory| memory.len() >= self.pitch) {
                    *start = in_place;
                    continue;
                }
                rows.read(&ids, place);
            }
            *start = place;
        }
        starts
    }

    /// Sets `addresses` to where each lane's next block probably lies in `rows`, which are at
    /// `starts` for this one.
    fn aim<F: Float>(&self, rows: Option<&Rows>, starts: &[&[F]], addresses: &mut [usize]) {
        let distance =
            self.steps_to_next_block().wrapping_mul(rows.map_or(0, Rows::width) as isize);
        for (address, start) in addresses.iter_mut().zip(&starts[..self.lanes]) {
            *address = start.as_ptr().wrapping_offset(distance).addr();
        }
        // Float32 that a float64 kernel reads is staged.
        let Some(rows) = rows.filter(|rows| F::DOUBLE && !rows.is_double()) else { return };
        for (address, task) in addresses.iter_mut().zip(self.tasks) {
            if let Some(own) = rows.in_place::<f32>(&task.sequence.rows(task.within(self.steps))) {
                *address = own.as_ptr().wrapping_offset(distance).addr();
            }
        }
    }

    /// How many rows further on the next block to load probably lies. Blocks go backward, and after
    /// a group's first steps come the last ones of the sequences that lie beyond it.
    #[inline]
    fn steps_to_next_block(&self) -> isize {
        let longest = self.tasks[0].sequence;
        let end = if self.steps.start > 0 { 0 } else { self.lanes * longest.span + longest.len };
        end as isize - self.steps.len() as isize
    }
}

/// Fills `rows` from each lane's numbers, `width` to a step.
fn to_cells<V: Vector, const ALONG: bool>(
    starts: &[&[V::Float]; MAX_LANES],
    width: usize,
    padding: f64,
    rows: &mut [V],
) {
    vectorized!(V, move || {
        if !ALONG {
            return transpose::load_rows(starts, rows);
        }
        let cells = width.div_ceil(V::LANES);
        let is_real = unpadded::<V, ALONG>(width);
        for (step, row) in rows.chunks_exact_mut(cells).enumerate() {
            let values = starts[0][step * width..][..cells * V::LANES].chunks_exact(V::LANES);
            for (index, (cell, values)) in row.iter_mut().zip(values).enumerate() {
                let loaded = V::load(values);
                let is_full = index + 1 < cells;
                *cell = if is_full { loaded } else { V::select(is_real, loaded, V::of(padding)) };
            }
        }
    })
}

/// The reverse. Along, it may write up to a cell past the last step.
fn from_cells<V: Vector, const ALONG: bool>(
    rows: &[V],
    width: usize,
    targets: &mut [&mut [V::Float]; MAX_LANES],
) {
    vectorized!(V, move || {
        if !ALONG {
            return transpose::store_rows(rows, targets);
        }
        // Each row's padding is overwritten by the next row.
        for (step, row) in rows.chunks_exact(width.div_ceil(V::LANES)).enumerate() {
            for (index, cell) in row.iter().enumerate() {
                cell.store(&mut targets[0][step * width + index * V::LANES..]);
            }
        }
    })
}

/// For each lane, how many steps its sequence has from the start of a block.
#[derive(Clone, Copy)]
pub struct Remaining<V>(V);

impl<V: Vector> Remaining<V> {
    /// The same, for `rows` rows to each step.
    pub fn times(mut self, rows: usize) -> Self {
        let factor = V::Float::whole(rows as i32);
        self.0.lanes_mut().iter_mut().for_each(|count| *count = *count * factor);
        self
    }

    /// The lanes whose sequence has the block's step `index`, which is at most one past its end.
    #[inline(always)]
    pub fn having(self, index: usize) -> V::Mask {
        V::splat(V::Float::whole(index as i32)).less(self.0)
    }
}

/// The memory that each lane will need next, `width` numbers to a step.
#[derive(Clone, Copy)]
pub struct Prefetcher<'a, V, const ALONG: bool> {
    addresses: &'a [usize; MAX_LANES],
    width: usize,
    vector: PhantomData<V>,
}

impl<V: Vector, const ALONG: bool> Prefetcher<'_, V, ALONG> {
    /// The same memory, in `parts` shares to each step.
    pub fn in_parts(self, parts: usize) -> Self {
        Self { width: self.width / parts, ..self }
    }

    /// Fetches the share of the block's step `index`.
    #[inline(always)]
    pub fn fetch<const NARROW: usize>(self, index: usize) {
        let size = known::<NARROW>(self.width) * size_of::<V::Float>();
        if NARROW > 0 {
            // A block has many steps, so the lanes can take turns, with no loop to mispredict.
            let turn = V::LANES * size;
            let address = self.addresses[index % V::LANES].wrapping_add(index / V::LANES * turn);
            return prefetch(address, turn);
        }
        for line in (index * size).div_ceil(CACHE_LINE)..((index + 1) * size).div_ceil(CACHE_LINE) {
            for address in &self.addresses[..Layout::<ALONG>::rows::<V>()] {
                prefetch(address.wrapping_add(CACHE_LINE * line), CACHE_LINE);
            }
        }
    }
}
