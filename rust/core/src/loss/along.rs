//! The risks of one row.

use super::{Base, Loss};
use crate::error::{Result, grown};
use crate::simd::math::SUM_RUN;
use crate::simd::{Float, Vector, flatten, vectorized};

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
    /// least the magnitude of every loss entry; that is not finite if one of them is not.
    ///
    /// With `known`, the first block's risks are there already, unscaled, and that is its bound.
    pub fn risks(
        &mut self,
        row: usize,
        (weights, inverse): (&[V], V::Float),
        mut risks: &mut [V::Float],
        mut known: Option<V::Float>,
    ) -> Result<V::Float> {
        let truths = self.loss.truths;
        let mut bound = V::Float::zero();
        for block in &self.loss.blocks {
            let own;
            (own, risks) = risks.split_at_mut(block.shape()[0]);
            let own_bound = match (&block.base, known.take()) {
                (_, Some(bound)) => bound,
                (Base::Dense(table), None) => {
                    let scratch = grown(&mut self.line, V::Float::zero(), truths)?;
                    vectorized!(V, {
                        let mut magnitude = V::Float::zero();
                        for (action, risk) in own.iter_mut().enumerate() {
                            let costs = action * truths..(action + 1) * truths;
                            let (total, size) = dot(table.line(row, costs, scratch), weights);
                            (*risk, magnitude) = (total * inverse, magnitude + size);
                        }
                        magnitude
                    })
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
            let (scale, offset) = (V::Float::rounded(scale), V::Float::rounded(offset));
            own.iter_mut().for_each(|risk| *risk = *risk * scale + offset);
            bound = bound + scaled_bound(own_bound, scale, offset);
        }
        Ok(bound)
    }
}

/// A bound on a block's entries, and on the factors that they are computed from, any of which may
/// overflow or underflow where the entry itself would not.
#[inline(always)]
pub(super) fn scaled_bound<V: Vector>(bound: V, scale: V, offset: V) -> V {
    let one = V::of(1.0);
    (bound + one).mul_add(scale.abs() + one, offset.abs())
}

/// The dot product, and the sum of the magnitudes of `costs`.
#[inline(always)]
pub fn dot<V: Vector>(costs: &[V::Float], weights: &[V]) -> (V::Float, V::Float) {
    // Independent sums, to keep the multipliers busy.
    const WAYS: usize = 4;
    let zero = V::zero();
    let (whole, tail) = costs.split_at(costs.len() - costs.len() % V::LANES);
    let (mut total, mut sizes) = (zero, [zero; WAYS]);
    for (costs, weights) in
        whole.chunks(WAYS * SUM_RUN * V::LANES).zip(weights.chunks(WAYS * SUM_RUN))
    {
        let mut partial = [zero; WAYS];
        let blocks = costs.chunks_exact(WAYS * V::LANES);
        let rest = blocks.remainder().chunks_exact(V::LANES).zip(&weights[WAYS * blocks.len()..]);
        for (costs, weights) in blocks.zip(weights.chunks_exact(WAYS)) {
            for way in 0..WAYS {
                let cost = V::load(&costs[way * V::LANES..]);
                partial[way] = cost.mul_add(weights[way], partial[way]);
                sizes[way] = sizes[way] + cost.abs();
            }
        }
        for (costs, &weight) in rest {
            let cost = V::load(costs);
            (partial[0], sizes[0]) = (cost.mul_add(weight, partial[0]), sizes[0] + cost.abs());
        }
        total = total + ((partial[0] + partial[1]) + (partial[2] + partial[3]));
    }
    let mut total = total.reduce_sum();
    let mut size = ((sizes[0] + sizes[1]) + (sizes[2] + sizes[3])).reduce_sum();
    for (&cost, &weight) in tail.iter().zip(&flatten(weights)[whole.len()..]) {
        (total, size) = (total + cost * weight, size + cost.abs());
    }
    (total, size)
}
