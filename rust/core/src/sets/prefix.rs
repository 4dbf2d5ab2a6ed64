//! Which labels the best set can hold, for independent labels under F-beta or Jaccard.
//!
//! The best set of each size holds the likeliest allowed labels. Its score is not unimodal in the
//! size, but there is a size past which it only falls. Let k labels have probabilities that sum to
//! M, let all labels' sum to μ, and let the next label have probability p. Chebyshev's association
//! inequality and Jensen's show that adding it cannot help if `p ≤ M / (k + slack)`, where the
//! slack is `β²(1 + μ)` under F-beta and μ under Jaccard. That then holds for every later label.

use super::feasible::Limits;
use super::marginals::Marginals;
use super::{Doubles, Overlap, set_bits};
use crate::error::{Result, reserve};
use crate::simd::{flatten, vectorized};

/// Lowers the threshold by more than its rounding error.
const MARGIN: f64 = 1.0 - 1e-7;
/// Each round raises the threshold to the bound that the labels above it give. Any round's is
/// valid, and a few come close to the best.
const ROUNDS: usize = 6;

/// Lists the likeliest allowed labels, in order: enough to hold the best feasible set.
pub fn likeliest<V: Doubles>(
    marginals: &Marginals<V>,
    loss: &Overlap,
    limits: &Limits,
    use_bound: bool,
    chain: &mut Vec<usize>,
) -> Result<()> {
    chain.clear();
    reserve(chain, marginals.labels)?;
    let mut size = limits.max_size;
    if use_bound {
        above_threshold(marginals, loss, limits, chain);
        size = chain.len().clamp(limits.min_size, limits.max_size);
    }
    if chain.len() < size {
        chain.clear();
        chain.extend(limits.labels());
    }
    let values = flatten(&marginals.values);
    // Adding zero turns -0 into 0, which would otherwise rank apart.
    let order =
        |a: &usize, b: &usize| (values[*b] + 0.0).total_cmp(&(values[*a] + 0.0)).then(a.cmp(b));
    if size < chain.len() {
        chain.select_nth_unstable_by(size, order);
        chain.truncate(size);
    }
    chain.sort_unstable_by(order);
    Ok(())
}

fn above_threshold<V: Doubles>(
    marginals: &Marginals<V>,
    loss: &Overlap,
    limits: &Limits,
    chain: &mut Vec<usize>,
) {
    let slack = vectorized!(V, {
        let cells = marginals.present.iter().zip(limits.allowed.chunks_exact(V::LANES));
        let (mut sum, mut top) = (V::zero(), V::zero());
        for (&present, allowed) in cells.clone() {
            sum = sum + present;
            top = top.max(V::select(V::nonzero(allowed), present, V::zero()));
        }
        let mean = sum.reduce_sum();
        let slack = loss.beta.map_or(mean, |beta| beta * beta * (1.0 + mean));
        let threshold = V::splat(MARGIN * top.reduce_max() / (1.0 + slack));
        for (cell, (&present, allowed)) in cells.enumerate() {
            for lane in set_bits(V::bitmask(threshold.less(present) & V::nonzero(allowed))) {
                chain.push(cell * V::LANES + lane);
            }
        }
        slack
    });
    let present = flatten(&marginals.present);
    for _ in 0..ROUNDS {
        let (size, mass) = (chain.len(), chain.iter().map(|&label| present[label]).sum::<f64>());
        let threshold = MARGIN * mass / (size as f64 + slack);
        let mut kept = 0;
        for place in 0..size {
            chain[kept] = chain[place];
            kept += usize::from(present[chain[place]] >= threshold);
        }
        chain.truncate(kept);
        if kept == size {
            break;
        }
    }
}
