//! The first least entry among the allowed ones.

use super::Feasible;
use crate::error::{Error, Result, grown};
use crate::parallel::{self, Ticker};
use crate::rows::{Data, RowIds, Rows, Run};
use crate::runtime::{Kernel, Runtime};
use crate::simd::{self, Float, Vector, WithVector, vectorized};
use crate::tile::Loader;

/// Writes the index of each row's least allowed value, the first of equal ones. Infinities are
/// ordinary values, and a forbidden entry may hold anything.
pub fn masked_argmin<F: Float>(
    values: &Rows,
    feasible: &Feasible,
    indices: &mut [i64],
    runtime: &Runtime,
) -> Result<()> {
    feasible.check_width(values.width())?;
    if values.width() == 0 {
        return Err(Error::input(values.argument(), "has no entries to choose from"));
    }
    simd::dispatch::<F, _>(runtime.level, Call { values, feasible, indices, runtime })
}

struct Call<'a> {
    values: &'a Rows<'a>,
    feasible: &'a Feasible<'a>,
    indices: &'a mut [i64],
    runtime: &'a Runtime<'a>,
}

const ENTRIES_PER_TASK: usize = 1 << 18;
const ENTRIES_PER_TILE: usize = 1 << 11;
/// From this many vectors per row, reading along the row beats transposing it.
const SHORTEST_ROW_ALONG: usize = 8;

impl<F: Float> WithVector<F> for Call<'_> {
    type Output = Result<()>;

    fn run<V: Vector<Float = F>>(self) -> Result<()> {
        let Self { values, feasible, indices, runtime } = self;
        let width = values.width();
        let is_column_major = !indices.is_empty() && values.run(0).rows.stride == 1;
        let pays = width < SHORTEST_ROW_ALONG * V::LANES || is_column_major;
        let kernel = match runtime.kernel {
            Some(Kernel::Across) | None if width > 1 << 14 => Kernel::Along,
            Some(Kernel::Pruned) => Kernel::Along,
            Some(forced) => forced,
            None if pays && indices.len() > 1 => Kernel::Across,
            None => Kernel::Along,
        };
        runtime.count(kernel, indices.len());
        let lanes = if kernel == Kernel::Across { V::LANES } else { 1 };
        let rows = (ENTRIES_PER_TASK / width).max(1).next_multiple_of(lanes);
        let work = indices.len().saturating_mul(width).saturating_mul(2);
        let tasks = indices.chunks_mut(rows).enumerate();
        let tasks = tasks.map(|(task, indices)| (task * rows, (task * rows, indices)));
        parallel::run(runtime, work, tasks, |queue, ticker| {
            let mut worker = Worker::<V> {
                values,
                feasible,
                loader: Loader::new(),
                tile: Vec::new(),
                line: Vec::new(),
                bytes: Vec::new(),
            };
            queue.drain(|(first, indices)| {
                worker.task(kernel, first, indices, ticker).map_err(|error| (first, error))
            });
            Ok(())
        })
    }
}

struct Worker<'a, V: Vector> {
    values: &'a Rows<'a>,
    feasible: &'a Feasible<'a>,
    loader: Loader<V>,
    tile: Vec<V>,
    line: Vec<V::Float>,
    bytes: Vec<u8>,
}

impl<V: Vector> Worker<'_, V> {
    fn task(
        &mut self,
        kernel: Kernel,
        first: usize,
        out: &mut [i64],
        ticker: &mut Ticker,
    ) -> Result<()> {
        let width = self.values.width();
        if kernel == Kernel::Across {
            let rows = (ENTRIES_PER_TILE / width).max(1).next_multiple_of(V::LANES);
            for (tile, out) in out.chunks_mut(rows).enumerate() {
                self.tile(first + tile * rows, out)?;
            }
        } else {
            for (row, index) in (first..).zip(&mut *out) {
                *index = self.row(row, kernel)?;
            }
        }
        ticker.tick(2 * out.len() * width)
    }

    fn tile(&mut self, first: usize, out: &mut [i64]) -> Result<()> {
        let (ids, width) = (RowIds::Range(first..first + out.len()), self.values.width());
        let tile = grown(&mut self.tile, V::zero(), out.len().div_ceil(V::LANES) * width)?;
        self.loader.upcoming.end_tile();
        self.loader.upcoming.follows(out);
        self.loader.load(self.values, &ids, tile)?;
        if let Some(allowed) = self.feasible.allowed {
            self.loader.forbid(allowed, &ids, tile)?;
        }
        self.loader.upcoming.fetch();
        let mut doubtful = Vec::new();
        let (tile, count, indices, unsure) = (&*tile, out.len(), &mut *out, &mut doubtful);
        vectorized!(V, move {
            let groups = tile.chunks_exact(width).zip(indices.chunks_mut(V::LANES));
            for (group, (values, indices)) in groups.enumerate() {
                let (index, least) = least_of_group(values);
                store_indices(index, indices);
                // +inf may be a value or a forbidden entry: only the row itself can tell.
                let mut sure = least.less(V::of(f64::INFINITY));
                // NaN shows in the sum. So does -inf beside a forbidden entry, which is rare.
                let (mut even, mut odd) = (values[width - 1], V::zero());
                for &[first, second] in values.as_chunks().0 {
                    (even, odd) = (even + first, odd + second);
                }
                sure = sure & (even + odd).equals(even + odd);
                push_lanes::<V>(!sure, group, count, unsure);
            }
        });
        for row in doubtful {
            out[row] = self.row(first + row, Kernel::Along)?;
        }
        Ok(())
    }

    fn row(&mut self, row: usize, kernel: Kernel) -> Result<i64> {
        let width = self.values.width();
        let run = self.values.run(row);
        let in_place = V::Float::slice(run.data).is_some() && run.columns[1].stride == 1;
        let line = grown(&mut self.line, V::Float::zero(), if in_place { 0 } else { width })?;
        let values = self.values.line(row, 0..width, line);
        let allowed = match self.feasible.allowed.map(|allowed| (allowed, allowed.run(row))) {
            None => None,
            Some((_, Run { data: Data::Bool(bytes), offset, columns, .. }))
                if columns[1].stride == 1 =>
            {
                Some(&bytes[offset..offset + width])
            }
            Some((allowed, _)) => {
                let bytes = grown(&mut self.bytes, 0, width)?;
                allowed.read_bytes(&RowIds::Range(row..row + 1), bytes);
                Some(&*bytes)
            }
        };
        let least = match kernel {
            Kernel::Exact => least_one_by_one(values, allowed),
            _ => least_of_row::<V>(values, allowed),
        };
        match least {
            Least::At(index) => Ok(index as i64),
            Least::NothingAllowed => self.feasible.none(row),
            Least::NanAt(column) => {
                let problem = "is nan; replace it, or forbid it with allowed=".into();
                Err(self.values.error(row, Some(column), problem))
            }
        }
    }
}

/// The outcome for one row.
pub enum Least {
    At(usize),
    NothingAllowed,
    NanAt(usize),
}

/// The first least of the allowed `values`.
pub fn least_of_row<V: Vector>(values: &[V::Float], allowed: Option<&[u8]>) -> Least {
    if values.len() < V::LANES || values.len() > i32::MAX as usize {
        return least_one_by_one(values, allowed);
    }
    let found = vectorized!(V, move {
        let infinity = V::of(f64::INFINITY);
        let (mut least, mut starts, mut numbers) = (infinity, infinity, V::first_lanes(V::LANES));
        // The last vector overlaps the one before it, which changes no first minimum.
        let last = values.len() - V::LANES;
        let mut start = 0;
        loop {
            let mut value = V::load(&values[start..]);
            if let Some(allowed) = allowed {
                value = V::select(V::nonzero(&allowed[start..]), value, infinity);
            }
            numbers = numbers & value.equals(value);
            starts =
                V::select(value.less(least), V::splat(V::Float::from_index(start as i64)), starts);
            least = least.min(value);
            if start == last {
                break;
            }
            start = (start + V::LANES).min(last);
        }
        let overall = V::splat(least.reduce_min());
        let sure = V::bitmask(!(numbers & overall.less(infinity))) == 0;
        let (mut lanes, mut first) = (V::bitmask(least.equals(overall)), usize::MAX);
        while sure && lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            first = first.min(starts.lanes()[lane].index() as usize + lane);
            lanes &= lanes - 1;
        }
        sure.then_some(first)
    });
    found.map_or_else(|| least_one_by_one(values, allowed), Least::At)
}

fn least_one_by_one<F: Float>(values: &[F], allowed: Option<&[u8]>) -> Least {
    let mut least: Option<(usize, F)> = None;
    for (index, &value) in values.iter().enumerate() {
        if allowed.is_some_and(|allowed| allowed[index] == 0) {
            continue;
        } else if value.widen().is_nan() {
            return Least::NanAt(index);
        } else if least.is_none_or(|(_, least)| value < least) {
            least = Some((index, value));
        }
    }
    least.map_or(Least::NothingAllowed, |(index, _)| Least::At(index))
}

/// For each lane, the index of the first least of `values` (-1 if none is below +inf), and its
/// value. If all are NaN, that is NaN or +inf.
#[inline(always)]
pub fn least_of_group<V: Vector>(values: &[V]) -> (V, V) {
    let (mut index, mut least, mut at) = (V::of(-1.0), V::of(f64::INFINITY), V::zero());
    for &value in values {
        (index, least) = (V::select(value.less(least), at, index), value.min(least));
        at = at + V::of(1.0);
    }
    (index, least)
}

/// Writes as many lanes of `indices`, whole numbers from -1 on, as fit in `out`.
#[inline(always)]
pub fn store_indices<V: Vector>(indices: V, out: &mut [i64]) {
    // Adding this leaves the number in the low bits.
    let origin = (1u64 << V::Float::MANTISSA_BITS) as f64 + 1.0;
    let (shifted, origin) = (indices + V::of(origin), V::Float::rounded(origin).index());
    // The usual case has a loop of its own, whose constant length lets it vectorise.
    if out.len() >= V::LANES {
        for (slot, index) in out[..V::LANES].iter_mut().zip(shifted.lanes()) {
            *slot = index.index() - origin;
        }
    } else {
        for (slot, index) in out.iter_mut().zip(shifted.lanes()) {
            *slot = index.index() - origin;
        }
    }
}

/// Writes as many lanes of `values` as fit in `out`.
#[inline(always)]
pub fn store_values<V: Vector>(values: V, out: &mut [V::Float]) {
    if out.len() >= V::LANES {
        values.store(out);
    } else {
        out.copy_from_slice(&values.lanes()[..out.len()]);
    }
}

/// Appends the rows of `group` for which `mask` holds, of a tile with `count` rows.
#[inline(always)]
pub fn push_lanes<V: Vector>(mask: V::Mask, group: usize, count: usize, rows: &mut Vec<usize>) {
    #[cold]
    fn push(lanes: u64, first: usize, end: usize, rows: &mut Vec<usize>) {
        rows.extend((first..end).filter(|row| lanes >> (row - first) & 1 == 1));
    }
    let (lanes, first) = (V::bitmask(mask), group * V::LANES);
    if lanes != 0 {
        push(lanes, first, count.min(first + V::LANES), rows);
    }
}
