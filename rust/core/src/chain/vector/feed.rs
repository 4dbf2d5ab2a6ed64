//! Moves blocks of steps between a group's sequences and cells.

use std::marker::PhantomData;
use std::ops::Range;

use crate::chain::exact::Score;
use crate::chain::solver::{Member, per_sequence};
use crate::chain::source::Source;
use crate::error::{Result, grown};
use crate::kind::Kind;
use crate::parallel::Ticker;
use crate::rows::Rows;
use crate::runtime::{Guard, Runtime};
use crate::simd::{Float, Layout, MAX_LANES, Vector, prefetch, transpose, vectorized};

/// The size of a block in cells: within the first-level cache, unless the source computes its
/// rows, and would do so less well for few at a time.
const BLOCK_BYTES: usize = 16 << 10;
const COMPUTED_BLOCK_BYTES: usize = 96 << 10;
/// An interruption is noticed between blocks.
const WORK_PER_BLOCK: usize = 50_000_000;
/// A total is added up in float64. A term of more than this many units could wipe out the others.
const LARGEST_TERM: f64 = 1e6;

/// Scratch space that outlives a group.
pub struct Buffers<V: Vector> {
    staged: Vec<V::Float>,
    tile: Vec<V>,
    allowed: Vec<V>,
}

impl<V: Vector> Buffers<V> {
    pub fn new() -> Self {
        Self { staged: Vec::new(), tile: Vec::new(), allowed: Vec::new() }
    }
}

/// A group of sequences, longest first, aligned at their first steps. Past a sequence's end, and
/// in a lane with no sequence, cells hold anything.
pub struct Feed<'a, 'b, 'm, V: Vector, const ALONG: bool> {
    source: &'a mut dyn Source,
    pub members: &'a mut [&'b mut Member<'m>],
    labels: usize,
    buffers: &'a mut Buffers<V>,
    /// The members whose rows could not be read.
    unread: u64,
    pub runtime: Runtime<'a>,
}

/// The rows of a block of steps.
pub struct Block<'a, V, const ALONG: bool> {
    pub rows: &'a mut [V],
    /// 1 where a label is allowed and 0 where not; empty if all are.
    pub allowed: &'a [V],
    pub ahead: Ahead<V, ALONG>,
}

/// Where each sequence's next block probably lies, to be fetched while this one is worked on.
#[derive(Clone, Copy)]
pub struct Ahead<V, const ALONG: bool> {
    addresses: [usize; MAX_LANES],
    bytes_per_step: usize,
    vector: PhantomData<V>,
}

impl<V: Vector, const ALONG: bool> Ahead<V, ALONG> {
    /// `shift` floats on from `addresses`, for steps of `width`.
    fn new(addresses: [usize; MAX_LANES], shift: isize, width: usize) -> Self {
        let size = size_of::<V::Float>();
        let addresses =
            addresses.map(|at| at.wrapping_add_signed(shift.wrapping_mul(size as isize)));
        Self { addresses, bytes_per_step: width * size, vector: PhantomData }
    }

    /// Fetches the share of the block's step `index`.
    #[inline(always)]
    pub fn fetch(&self, index: usize) {
        let bytes = index * self.bytes_per_step..(index + 1) * self.bytes_per_step;
        for line in bytes.start.div_ceil(64)..bytes.end.div_ceil(64) {
            for address in &self.addresses[..Layout::<ALONG>::rows::<V>()] {
                prefetch(address.wrapping_add(64 * line), 64);
            }
        }
    }
}

impl<'a, 'b, 'm, V: Vector, const ALONG: bool> Feed<'a, 'b, 'm, V, ALONG> {
    pub fn new(
        source: &'a mut dyn Source,
        members: &'a mut [&'b mut Member<'m>],
        labels: usize,
        buffers: &'a mut Buffers<V>,
        runtime: Runtime<'a>,
    ) -> Self {
        Self { source, members, labels, buffers, unread: 0, runtime }
    }

    pub fn kind(&self) -> Kind {
        self.source.kind()
    }

    /// The cells of one step.
    pub fn cells(&self) -> usize {
        Layout::<ALONG>::cells::<V>(self.labels)
    }

    /// The steps to take at a time, where one is this much `work`.
    pub fn block(&self, work: usize) -> usize {
        let bytes = if self.source.rows().is_some() { BLOCK_BYTES } else { COMPUTED_BLOCK_BYTES };
        (bytes / (self.cells() * size_of::<V>())).min(WORK_PER_BLOCK / work).max(1)
    }

    pub fn lengths(&self) -> Lengths<ALONG> {
        let mut lengths = [0; MAX_LANES];
        lengths.iter_mut().zip(&*self.members).for_each(|(len, member)| *len = member.sequence.len);
        Lengths { lengths, shortest: lengths[self.members.len() - 1], count: self.members.len() }
    }

    /// Loads the rows of `steps`.
    pub fn load(
        &mut self,
        steps: Range<usize>,
        ticker: &mut Ticker,
    ) -> Result<Block<'_, V, ALONG>> {
        let (labels, len) = (self.labels, steps.len() * self.cells());
        let (pitch, lanes) = (pitch(steps.len() * labels), Layout::<ALONG>::rows::<V>());
        let Buffers { staged, tile, allowed } = &mut *self.buffers;
        let staged = grown(staged, V::Float::zero(), pitch * lanes)?;
        let present = self.members.partition_point(|member| member.sequence.len > steps.start);
        let members = &self.members[..present];
        if self.source.rows().is_none() {
            for (lane, (member, out)) in
                members.iter().zip(staged.chunks_exact_mut(pitch)).enumerate()
            {
                let own = steps.start..steps.end.min(member.sequence.len);
                let read =
                    self.source.read(member.sequence, own, &mut Float::destination(out), ticker);
                self.unread |= u64::from(per_sequence(read)?.is_err()) << lane;
            }
        }
        let (rows, padding) = (grown(tile, V::zero(), len)?, self.source.kind().impossible());
        let starts = row_starts(self.source.rows(), members, &steps, staged, pitch);
        to_cells::<V, ALONG>(&starts, labels, padding, rows);

        // After a group's first steps come the last ones of the sequences that lie beyond it.
        let (longest, block) = (&members[0].sequence, steps.len() as isize);
        let shift = if steps.start > 0 { 0 } else { lanes * longest.span + longest.len };
        let shift = (shift as isize - block).wrapping_mul(labels as isize);
        let ahead = Ahead::new(starts.map(|start| start.as_ptr().addr()), shift, labels);

        let Some(mask) = self.source.allowed() else {
            return Ok(Block { rows, allowed: &[], ahead });
        };
        let allowed = grown(allowed, V::zero(), len)?;
        let starts = row_starts(Some(mask), members, &steps, staged, pitch);
        to_cells::<V, ALONG>(&starts, labels, 0.0, allowed);
        Ok(Block { rows, allowed, ahead })
    }

    /// Space for the rows of `steps`, of `width` numbers, which [`Self::store`] then hands out;
    /// and the place that it will write to.
    pub fn output(
        &mut self,
        steps: &Range<usize>,
        width: usize,
    ) -> Result<(&mut [V], Ahead<V, ALONG>)> {
        let mut addresses = [self.buffers.staged.as_ptr().addr(); MAX_LANES];
        for (address, member) in addresses.iter_mut().zip(self.members.iter_mut()) {
            if let Some(out) = member.output.floats().and_then(V::Float::slice_mut) {
                *address = out.as_ptr().wrapping_add(steps.start * width).addr();
            }
        }
        let len = steps.len() * Layout::<ALONG>::cells::<V>(width);
        Ok((grown(&mut self.buffers.tile, V::zero(), len)?, Ahead::new(addresses, 0, width)))
    }

    /// Writes the rows of `steps` to the members' outputs, after `table` whole tables.
    pub fn store(&mut self, table: usize, steps: Range<usize>, width: usize) -> Result<()> {
        let (pitch, cells) = (pitch(steps.len() * width), Layout::<ALONG>::cells::<V>(width));
        let tile = &self.buffers.tile[..steps.len() * cells];
        let staged = grown(
            &mut self.buffers.staged,
            V::Float::zero(),
            pitch * Layout::<ALONG>::rows::<V>(),
        )?;
        let start = |member: &Member| (table * member.sequence.len + steps.start) * width;
        let (mut rows, mut in_place): ([&mut [V::Float]; MAX_LANES], _) = (Default::default(), 0);
        rows.iter_mut().zip(staged.chunks_exact_mut(pitch)).for_each(|(row, own)| *row = own);
        for (row, member) in rows.iter_mut().zip(self.members.iter_mut()) {
            let (has_all, start) = (!ALONG && member.sequence.len >= steps.end, start(member));
            match member.output.floats().and_then(V::Float::slice_mut) {
                Some(out) if has_all => (*row, in_place) = (&mut out[start..], in_place + 1),
                _ => break,
            }
        }
        vectorized!(V, {
            if !ALONG {
                return transpose::store_rows(tile, &mut rows);
            }
            // Each row's padding is overwritten by the next row.
            for (step, row) in tile.chunks_exact(cells).enumerate() {
                for (index, cell) in row.iter().enumerate() {
                    cell.store(&mut rows[0][step * width + index * V::LANES..]);
                }
            }
        });
        for (member, values) in
            self.members.iter_mut().zip(staged.chunks_exact(pitch)).skip(in_place)
        {
            let count = steps.end.min(member.sequence.len).saturating_sub(steps.start);
            let start = start(member);
            if let (Some(out), 1..) = (member.output.floats(), count) {
                out.write(start, &values[..count * width]);
            }
        }
        Ok(())
    }

    /// Finishes each member in `sound` for which `total(lane, unit)` gives a finite score, none of
    /// whose terms exceeded `largest_term`. Tells whether there was any.
    pub fn finish(
        &mut self,
        sound: u64,
        largest_term: V,
        total: impl Fn(usize, f64) -> f64,
    ) -> bool {
        for (lane, member) in self.members.iter_mut().enumerate() {
            let unit = self.source.unit(member.sequence);
            let total = total(lane, unit);
            let is_precise = largest_term.lanes()[lane].widen() <= LARGEST_TERM * unit;
            self.runtime.guard(Guard::LargeTerm, !is_precise);
            if (sound & !self.unread) >> lane & 1 == 1 && is_precise && total.is_finite() {
                member.total = Some(Ok(Score::new(total)));
            }
        }
        self.members.iter().any(|member| member.total.is_some())
    }
}

/// From one member's `len` staged numbers to the next's: an odd number of cache lines, so that
/// they do not evict each other, with room for a vector to overshoot.
fn pitch(len: usize) -> usize {
    ((len.div_ceil(MAX_LANES) + 1) | 1) * MAX_LANES
}

/// For each lane, at least `pitch` floats that start with its member's `steps` of `rows`: in place
/// if they can be, and else in `staged`, which holds them already if there are no `rows`.
fn row_starts<'a, F: Float>(
    rows: Option<&'a Rows>,
    members: &[&mut Member],
    steps: &Range<usize>,
    staged: &'a mut [F],
    pitch: usize,
) -> [&'a [F]; MAX_LANES] {
    let mut starts = [&[][..]; MAX_LANES];
    for (lane, (start, own)) in starts.iter_mut().zip(staged.chunks_exact_mut(pitch)).enumerate() {
        if let (Some(rows), Some(Member { sequence, .. })) = (rows, members.get(lane).map(|m| &**m))
        {
            let ids = sequence.rows(steps.start..steps.end.min(sequence.len));
            if let Some(in_place) = rows.in_place(&ids).filter(|memory| memory.len() >= pitch) {
                *start = in_place;
                continue;
            }
            rows.read(&ids, own);
        }
        *start = own;
    }
    starts
}

fn to_cells<V: Vector, const ALONG: bool>(
    starts: &[&[V::Float]; MAX_LANES],
    labels: usize,
    padding: f64,
    tile: &mut [V],
) {
    vectorized!(V, move {
        if !ALONG {
            return transpose::load_rows(starts, tile);
        }
        let cells = labels.div_ceil(V::LANES);
        let real = V::first_lanes(labels - (cells - 1) * V::LANES);
        for (step, row) in tile.chunks_exact_mut(cells).enumerate() {
            let values = &starts[0][step * labels..];
            for (index, cell) in row.iter_mut().enumerate() {
                let loaded = V::load(&values[index * V::LANES..]);
                *cell = if index + 1 < cells { loaded } else { V::select(real, loaded, V::of(padding)) };
            }
        }
    })
}

/// The lengths of a group's sequences, by lane.
#[derive(Clone, Copy)]
pub struct Lengths<const ALONG: bool> {
    lengths: [usize; MAX_LANES],
    shortest: usize,
    count: usize,
}

impl<const ALONG: bool> Lengths<ALONG> {
    pub fn longest(&self) -> usize {
        self.lengths[0]
    }

    pub fn of(&self, lane: usize) -> usize {
        self.lengths[lane]
    }

    /// Whether every sequence has `step`.
    #[inline(always)]
    pub fn all_have(&self, step: usize) -> bool {
        step < self.shortest
    }

    /// How many sequences have `step`. They are the first.
    #[inline(always)]
    pub fn count(&self, step: usize) -> usize {
        if self.all_have(step) {
            self.count
        } else {
            self.lengths.partition_point(|&len| len > step)
        }
    }

    /// The lanes whose sequence has `step`.
    #[inline(always)]
    pub fn having<V: Vector>(&self, step: usize) -> V::Mask {
        V::first_lanes(if ALONG {
            V::LANES * usize::from(self.all_have(step))
        } else {
            self.count(step)
        })
    }
}

/// A float64 sum for each sequence of a group.
#[derive(Clone, Copy, Default)]
pub struct Totals<const ALONG: bool>(pub [f64; MAX_LANES]);

impl<const ALONG: bool> Totals<ALONG> {
    #[inline(always)]
    pub fn add<V: Vector>(&mut self, terms: V) {
        for (total, term) in self.0[..Layout::<ALONG>::rows::<V>()].iter_mut().zip(terms.lanes()) {
            *total += term.widen();
        }
    }
}
