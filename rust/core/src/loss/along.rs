//! The risks of one row.

use super::scaling::{is_cancelled, scaled_bound};
use super::{Base, Loss};
use crate::error::{Result, grown};
use crate::parallel::Ticker;
use crate::rows::RowIds;
use crate::simd::math::SUM_RUN;
use crate::simd::{Float, Vector, flatten, vectorized};

/// From this many truths, one row can take long enough that it must notice an interruption.
const LONG_LINE: usize = 256;

/// Evaluates a loss a row at a time, straight from the caller's arrays.
pub struct RowLoss<'a, V: Vector> {
    loss: &'a Loss<'a>,
    line: Vec<V::Float>,
}

impl<'a, V: Vector> RowLoss<'a, V> {
    pub fn new(loss: &'a Loss<'a>) -> Self {
        Self { loss, line: Vec::new() }
    }

    /// Fills `risks` for `row`, whose probabilities are `weights` times `inverse`. Returns at
    /// least the magnitude of every loss entry; that is not finite if one of them is not, or
    /// if a scale or an offset may have spoiled the risks.
    ///
    /// With `known`, the first block's risks are there already, unscaled, and that is its bound.
    pub fn risks(
        &mut self,
        row: usize,
        (weights, inverse): (&[V], V::Float),
        mut risks: &mut [V::Float],
        mut known: Option<V::Float>,
        ticker: &mut Ticker,
    ) -> Result<V::Float> {
        let truths = self.loss.truths;
        let mut bound = V::Float::zero();
        for (index, block) in self.loss.blocks.iter().enumerate() {
            let own;
            (own, risks) = risks.split_at_mut(block.shape()[0]);
            let own_bound = match (&block.base, known.take()) {
                (_, Some(bound)) => bound,
                (Base::Dense(table), None) => {
                    let scratch = grown(&mut self.line, V::Float::zero(), truths)?;
                    let (own_risks, ticker) = (&mut *own, &mut *ticker);
                    let whole = table.in_place(&RowIds::Range(row..row + 1));
                    vectorized!(V, move {
                        let mut sizes = V::zero();
                        for (action, risk) in own_risks.iter_mut().enumerate() {
                            let entries = action * truths..(action + 1) * truths;
                            let costs = match whole {
                                Some(whole) => &whole[entries],
                                None => table.line(row, entries, scratch),
                            };
                            let (total, size) = dot(costs, weights);
                            (*risk, sizes) = (total * inverse, sizes + size);
                            if truths >= LONG_LINE {
                                ticker.tick(truths)?;
                            }
                        }
                        Ok(sizes.reduce_sum())
                    })?
                }
                (Base::Structured(structured), None) => {
                    structured.risks(&flatten(weights)[..truths], inverse, own, &mut self.line)?;
                    V::Float::rounded(structured.bound())
                }
            };
            if block.scale.is_none() && block.offset.is_none() {
                bound = bound + own_bound;
                continue;
            }
            let (scale, offset) = block.scale_and_offset(row);
            let sizes = (own_bound.widen(), scale.abs());
            if self.loss.is_spoiled::<V::Float>(index, &RowIds::Range(row..row + 1), sizes) {
                bound = V::Float::of(f64::INFINITY);
            }
            let (scale, offset) = (V::Float::rounded(scale), V::Float::rounded(offset));
            own.iter_mut().for_each(|risk| *risk = *risk * scale + offset);
            let cancels = |&risk: &V::Float| V::Float::bitmask(is_cancelled(risk, offset)) != 0;
            if block.offset.is_some() && own.iter().any(cancels) {
                bound = V::Float::of(f64::INFINITY);
            }
            bound = bound + scaled_bound(own_bound, scale, offset);
        }
        Ok(bound)
    }
}

/// The dot product, and a vector whose lanes add up to the magnitudes of `costs`.
#[inline(always)]
pub fn dot<V: Vector>(costs: &[V::Float], weights: &[V]) -> (V::Float, V) {
    // Independent sums, to keep the multipliers busy.
    const WAYS: usize = 4;
    let (zero, len) = (V::zero(), costs.len());
    if len < V::LANES {
        let (mut total, mut size) = (V::Float::zero(), V::Float::zero());
        for (&cost, &weight) in costs.iter().zip(flatten(weights)) {
            (total, size) = (total + cost * weight, size + cost.abs());
        }
        return (total, V::select(V::first_lanes(1), V::splat(size), zero));
    }
    // The last vector overlaps the one before it, so only its end counts.
    let (whole, is_new) = (len / V::LANES, !V::first_lanes(V::LANES - len % V::LANES));
    let last = V::select(is_new, V::load(&costs[len - V::LANES..]), zero);
    let (mut total, mut size) = (last * V::load(&flatten(weights)[len - V::LANES..]), last.abs());
    let (blocks, rest) = weights[..whole].as_chunks::<WAYS>();
    for (&weight, costs) in
        rest.iter().zip(costs[(whole - rest.len()) * V::LANES..].chunks_exact(V::LANES))
    {
        (total, size) = (V::load(costs).mul_add(weight, total), size + V::load(costs).abs());
    }
    let mut costs = costs.chunks_exact(WAYS * V::LANES);
    for run in blocks.chunks(SUM_RUN) {
        let mut partial = [zero; WAYS];
        for (weights, costs) in run.iter().zip(&mut costs) {
            let mut sizes = zero;
            for way in 0..WAYS {
                let cost = V::load(&costs[way * V::LANES..]);
                partial[way] = cost.mul_add(weights[way], partial[way]);
                sizes = if way == 0 { cost.abs() } else { sizes + cost.abs() };
            }
            size = size + sizes;
        }
        total = total + ((partial[0] + partial[1]) + (partial[2] + partial[3]));
    }
    (total.reduce_sum(), size)
}
