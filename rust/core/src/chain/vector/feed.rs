//! Moves blocks of steps between a group's sequences and cells.

use std::ops::Range;

use crate::chain::exact::Score;
use crate::chain::solver::{Member, Output, per_sequence};
use crate::chain::source::Source;
use crate::error::{Result, grown};
use crate::kind::Kind;
use crate::parallel::Ticker;
use crate::simd::{Float, Layout, MAX_LANES, Vector, transpose, vectorized};

/// The size of a block in cells: long enough to stream from memory, and within the second-level
/// cache beside its staging copy.
const BLOCK_BYTES: usize = 96 << 10;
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
}

/// The rows of a block of steps.
pub struct Block<'a, V> {
    pub rows: &'a mut [V],
    /// 1 where a label is allowed and 0 where not; empty if all are.
    pub allowed: &'a [V],
}

impl<'a, 'b, 'm, V: Vector, const ALONG: bool> Feed<'a, 'b, 'm, V, ALONG> {
    pub fn new(
        source: &'a mut dyn Source,
        members: &'a mut [&'b mut Member<'m>],
        labels: usize,
        buffers: &'a mut Buffers<V>,
    ) -> Self {
        Self { source, members, labels, buffers, unread: 0 }
    }

    pub fn kind(&self) -> Kind {
        self.source.kind()
    }

    /// The cells of one step.
    pub fn cells(&self) -> usize {
        Layout::<ALONG>::cells::<V>(self.labels)
    }

    /// The steps to load at a time.
    pub fn block(&self) -> usize {
        (BLOCK_BYTES / (self.cells() * size_of::<V>())).max(1)
    }

    pub fn lengths(&self) -> Lengths<ALONG> {
        let mut lengths = [0; MAX_LANES];
        lengths.iter_mut().zip(&*self.members).for_each(|(len, member)| *len = member.sequence.len);
        Lengths { lengths, shortest: lengths[self.members.len() - 1] }
    }

    /// Loads the rows of `steps`.
    pub fn load(&mut self, steps: Range<usize>, ticker: &mut Ticker) -> Result<Block<'_, V>> {
        let (pitch, len, labels) =
            (pitch(steps.len() * self.labels), steps.len() * self.cells(), self.labels);
        let Buffers { staged, tile, allowed } = &mut *self.buffers;
        let staged = grown(staged, V::Float::zero(), pitch * Layout::<ALONG>::rows::<V>())?;
        let own = |member: &Member| steps.start..steps.end.min(member.sequence.len);
        let present = || self.members.iter().take_while(|member| member.sequence.len > steps.start);
        for (lane, (member, out)) in present().zip(staged.chunks_exact_mut(pitch)).enumerate() {
            let read = self.source.read(
                member.sequence,
                own(member),
                &mut Float::destination(out),
                ticker,
            );
            self.unread |= u64::from(per_sequence(read)?.is_err()) << lane;
        }
        let rows = grown(tile, V::zero(), len)?;
        to_cells::<V, ALONG>(staged, pitch, labels, self.source.kind().impossible(), rows);
        let Some(mask) = self.source.allowed() else { return Ok(Block { rows, allowed: &[] }) };
        for (member, out) in present().zip(staged.chunks_exact_mut(pitch)) {
            mask.read(&member.sequence.rows(own(member)), out);
        }
        let allowed = grown(allowed, V::zero(), len)?;
        to_cells::<V, ALONG>(staged, pitch, labels, 0.0, allowed);
        Ok(Block { rows, allowed })
    }

    /// Space for `steps` rows of `width` numbers, which [`Self::store`] then hands out.
    pub fn output(&mut self, steps: usize, width: usize) -> Result<&mut [V]> {
        grown(&mut self.buffers.tile, V::zero(), steps * Layout::<ALONG>::cells::<V>(width))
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
        vectorized!(V, {
            if !ALONG {
                return transpose::store(tile, pitch, staged);
            }
            // Each row's padding is overwritten by the next row.
            for (step, row) in tile.chunks_exact(cells).enumerate() {
                for (index, cell) in row.iter().enumerate() {
                    cell.store(&mut staged[step * width + index * V::LANES..]);
                }
            }
        });
        for (member, values) in self.members.iter_mut().zip(staged.chunks_exact(pitch)) {
            let count = steps.end.min(member.sequence.len).saturating_sub(steps.start);
            if let (Output::Marginals(out) | Output::States(out), 1..) = (&mut member.output, count)
            {
                let first = table * member.sequence.len + steps.start;
                out.write(first * width, &values[..count * width]);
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

fn to_cells<V: Vector, const ALONG: bool>(
    staged: &[V::Float],
    pitch: usize,
    labels: usize,
    padding: f64,
    tile: &mut [V],
) {
    vectorized!(V, {
        if !ALONG {
            return transpose::load(staged, pitch, tile);
        }
        let cells = labels.div_ceil(V::LANES);
        let real = V::first_lanes(labels - (cells - 1) * V::LANES);
        for (step, row) in tile.chunks_exact_mut(cells).enumerate() {
            for (index, cell) in row.iter_mut().enumerate() {
                *cell = V::load(&staged[step * labels + index * V::LANES..]);
            }
            row[cells - 1] = V::select(real, row[cells - 1], V::of(padding));
        }
    })
}

/// The lengths of a group's sequences, by lane.
#[derive(Clone, Copy)]
pub struct Lengths<const ALONG: bool> {
    lengths: [usize; MAX_LANES],
    shortest: usize,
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
        self.lengths.partition_point(|&len| len > step)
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
