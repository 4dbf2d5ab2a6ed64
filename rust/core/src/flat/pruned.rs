//! The least risk under a large dense loss, without most of the arithmetic.
//!
//! With each truth's column shifted to a minimum of 0, the likely classes alone give a lower bound
//! on every action's risk. Only actions whose bound is under the best finished risk are finished.

use std::sync::OnceLock;

use super::argmin::{Least, least_of_row};
use super::guard::Guard;
use crate::error::{Result, filled, grown};
use crate::loss::dot;
use crate::rows::Rows;
use crate::simd::{Float, Vector, flatten, prefetch, vectorized};

/// A class is likely from this many times the uniform probability on.
const LIKELY: f64 = 2.0;
/// With more than this probability outside the likely classes, the bounds would rule out little.
const LARGEST_TAIL: f64 = 0.2;
/// The columns read at once.
const STREAMS: usize = 4;

/// A shared dense table that decisions may be pruned under. Threads share one.
pub struct Prunable<'a, F> {
    table: &'a Rows<'a>,
    /// The most likely classes, and the most finished actions, for which pruning still pays.
    budget: Option<usize>,
    columns: OnceLock<Result<Columns<F>>>,
}

impl<'a, F: Float> Prunable<'a, F> {
    /// None if pruning cannot pay for `rows` rows, unless it is `forced` at any cost.
    pub fn new(table: &'a Rows<'a>, rows: usize, lanes: usize, forced: bool) -> Option<Self> {
        // In cycles: a row in the dense kernel, what pruning always takes, and a column or action.
        let [actions, truths] = table.shape().map(|len| len.div_ceil(lanes));
        let (dense, fixed) = (actions * truths * lanes / 2, 800 + 12 * (actions + truths));
        let budget = dense.saturating_sub(fixed) / (8 * actions.max(truths));
        let pays = budget >= 8 && rows >= 256;
        (forced || pays).then(|| Self {
            table,
            budget: (!forced).then_some(budget),
            columns: OnceLock::new(),
        })
    }
}

/// The table by truth, shifted, and rounded down to half precision, since reading it is most of
/// the work. A float holds two entries: one in its high bits, and one a vector on in its low bits.
struct Columns<F> {
    packed: Vec<F>,
    /// Where the first column starts, on a cache line, and how long one is.
    start: usize,
    pitch: usize,
    minima: Vec<F>,
    minima_sizes: Vec<F>,
    /// The largest magnitude in the table; infinite if an entry is not finite.
    bound: F,
}

const fn half_bits<F>() -> u32 {
    4 * size_of::<F>() as u32
}

impl<F: Float> Columns<F> {
    fn new(table: &Rows, lanes: usize) -> Result<Self> {
        let [actions, truths] = table.shape();
        let (mut minima, mut lines) =
            (filled(F::of(f64::INFINITY), truths)?, filled(F::zero(), 2 * truths)?);
        let (mut maxima, mut sums) =
            (filled(F::of(f64::NEG_INFINITY), truths)?, filled(F::zero(), truths)?);
        let columns_of = |action: usize| action * truths..(action + 1) * truths;
        for action in 0..actions {
            let line = table.line(0, columns_of(action), &mut lines);
            for (((least, most), sum), &value) in
                minima.iter_mut().zip(&mut maxima).zip(&mut sums).zip(line)
            {
                (*least, *most, *sum) =
                    (least.min(value), most.max(value), *sum + value * F::zero());
            }
        }
        let size =
            minima.iter().chain(&maxima).fold(F::zero(), |size, value| size.max(value.abs()));
        let bound =
            if sums.iter().all(|&sum| sum == F::zero()) { size } else { F::of(f64::INFINITY) };

        let pitch = actions.div_ceil(2 * lanes) * lanes;
        let mut packed = filled(F::zero(), pitch.saturating_mul(truths).saturating_add(64))?;
        let start = packed.as_ptr().align_offset(64).min(64);
        let (high_scratch, low_scratch) = lines.split_at_mut(truths);
        for slot in 0..pitch {
            let last = actions - 1;
            let action = slot / lanes * 2 * lanes + slot % lanes;
            let high = table.line(0, columns_of(action.min(last)), high_scratch);
            let low = table.line(0, columns_of((action + lanes).min(last)), low_scratch);
            let slots = packed[start + slot..].iter_mut().step_by(pitch);
            for (slot, ((&high, &low), &least)) in slots.zip(high.iter().zip(low).zip(&minima)) {
                let low = (low - least).abs().shift_right(half_bits::<F>()).index() as u64;
                *slot = (high - least).and_bits(u64::MAX << half_bits::<F>()).or_bits(low);
            }
        }
        maxima.iter_mut().zip(&minima).for_each(|(size, least)| *size = least.abs());
        Ok(Self { packed, start, pitch, minima, minima_sizes: maxima, bound })
    }
}

/// One thread's scratch space for pruning.
pub struct Pruner<'a, V: Vector> {
    prunable: &'a Prunable<'a, V::Float>,
    likely: Vec<(usize, V::Float)>,
    bounds: Vec<V>,
    line: Vec<V::Float>,
}

impl<'a, V: Vector> Pruner<'a, V> {
    pub fn new(prunable: &'a Prunable<'a, V::Float>) -> Self {
        Self { prunable, likely: Vec::new(), bounds: Vec::new(), line: Vec::new() }
    }

    /// Sets the start of `risks`: for each `allowed` action of the table that may have the least
    /// risk, that risk; and +inf for the others. Returns the largest magnitude in the table, or
    /// None if it gave up.
    pub fn risks(
        &mut self,
        (weights, total): (&[V], V::Float),
        allowed: Option<&[u8]>,
        risks: &mut [V::Float],
    ) -> Result<Option<V::Float>> {
        let Prunable { table, budget, columns } = self.prunable;
        let [actions, truths] = table.shape();
        let likely_weight =
            self.find_likely(weights, total * V::Float::rounded(LIKELY / truths as f64));
        let is_peaked = likely_weight.widen() >= (1.0 - LARGEST_TAIL) * total.widen();
        if budget.is_some_and(|budget| !is_peaked || self.likely.len() > 2 * budget) {
            return Ok(None);
        }
        let columns =
            columns.get_or_init(|| Columns::new(table, V::LANES)).as_ref().map_err(Clone::clone)?;
        let guard = Guard::<V::Float>::new(truths);
        if !guard.cannot_overflow(columns.bound + columns.bound) {
            return Ok(None);
        }
        let bounds = grown(&mut self.bounds, V::zero(), 2 * columns.pitch / V::LANES)?;
        lower_bounds(columns, &self.likely, bounds);
        let (bounds, risks) = (&*bounds, &mut risks[..actions]);
        risks.fill(V::Float::of(f64::INFINITY));
        let allowed = allowed.map(|allowed| &allowed[..actions]);
        let Least::At(first) = least_of_row::<V>(&flatten(bounds)[..actions], allowed) else {
            return Ok(Some(columns.bound));
        };

        let (line, mut budget) = (grown(&mut self.line, total, truths)?, budget.unwrap_or(actions));
        Ok(vectorized!(V, move {
            // A finished risk and a bound each differ from the truth by a share of the magnitudes
            // that they add up. The margin covers both, so an action that ties is never pruned.
            let share = V::Float::of(if V::Float::DOUBLE { 1e-11 } else { 1e-4 });
            let (shift, shift_size) = (dot(&columns.minima, weights).0, dot(&columns.minima_sizes, weights).0);
            let fixed_margin = shift_size * share * V::Float::of(4.0) + guard.noise(columns.bound) + V::Float::of(V::Float::TINY);
            let inverse = V::Float::of(1.0) / total;
            let mut limit = V::Float::of(f64::INFINITY);
            // The action of the least bound goes first; then the others, as far as they are open.
            for cell in 0..=bounds.len() {
                let (start, mut lanes) = match cell.checked_sub(1) {
                    None => (first, 1),
                    Some(cell) => (cell * V::LANES, V::bitmask(bounds[cell].at_most(V::splat(limit)))),
                };
                while lanes != 0 {
                    let action = start + lanes.trailing_zeros() as usize;
                    lanes &= lanes - 1;
                    let is_open = action < actions
                        && (cell == 0 || action != first)
                        && allowed.is_none_or(|allowed| allowed[action] != 0);
                    if is_open && flatten(bounds)[action] <= limit {
                        budget = budget.checked_sub(1)?;
                        let costs = table.line(0, action * truths..(action + 1) * truths, line);
                        let risk = dot(costs, weights).0;
                        risks[action] = risk * inverse;
                        limit = limit.min((risk - shift) + (risk - shift).abs() * share + fixed_margin);
                    }
                }
            }
            Some(columns.bound)
        }))
    }

    /// Lists the classes above `threshold`, and returns their weight.
    fn find_likely(&mut self, weights: &[V], threshold: V::Float) -> V::Float {
        let likely = &mut self.likely;
        likely.clear();
        vectorized!(V, move {
            let mut weight = V::Float::zero();
            V::each_lane_where(weights, #[inline(always)] |cell| V::splat(threshold).less(cell), |class| {
                likely.push((class, flatten(weights)[class]));
                weight = weight + flatten(weights)[class];
            });
            likely.resize(likely.len().next_multiple_of(STREAMS), (0, V::Float::zero()));
            weight
        })
    }
}

fn lower_bounds<V: Vector>(
    columns: &Columns<V::Float>,
    likely: &[(usize, V::Float)],
    bounds: &mut [V],
) {
    let (packed, pitch) = (&columns.packed[columns.start..], columns.pitch);
    let (groups, _) = likely.as_chunks::<STREAMS>();
    vectorized!(V, move {
        bounds.fill(V::zero());
        let (pairs, _) = bounds.as_chunks_mut::<2>();
        for (index, group) in groups.iter().enumerate() {
            let column = |&(class, _): &(usize, _)| &packed[class * pitch..][..pitch];
            let (own, next) = (group.each_ref().map(column), groups.get(index + 1).unwrap_or(group).each_ref().map(column));
            for (cell, pair) in pairs.iter_mut().enumerate() {
                let [mut high, mut low] = *pair;
                for stream in 0..STREAMS {
                    prefetch(next[stream].as_ptr().addr() + cell * size_of::<V>(), 1);
                    let (both, weight) = (V::load(&own[stream][cell * V::LANES..]), V::splat(group[stream].1));
                    high = both.and_bits(u64::MAX << half_bits::<V::Float>()).mul_add(weight, high);
                    low = both.shift_left(half_bits::<V::Float>()).mul_add(weight, low);
                }
                *pair = [high, low];
            }
        }
    })
}
