//! The backward step of the best path over many dense states, without most of the arithmetic.
//!
//! A state cannot improve any context if its value plus its best edge is no more than the least
//! value that a context already has. So the likeliest states go first, and then only those that
//! pass this test. The values are exactly those of the dense product.

use super::edges::Product;
use crate::chain::trellis::Trellis;
use crate::error::{Result, filled};
use crate::simd::product::MaxPlus;
use crate::simd::{Float, Vector, flatten, flatten_mut, vectorized};

/// The steps to take densely after one that kept too many states.
const REST: usize = 32;

pub struct Pruner<V: Vector> {
    /// Each state's best edge, and that plus its value at the current step.
    best_edges: Vec<V>,
    reach: Vec<V>,
    contexts: usize,
    kept: Vec<u32>,
    /// The most states for which skipping the others pays.
    budget: usize,
    /// How far below the best reach the least context lay at the last step.
    depth: V::Float,
    resting: usize,
}

impl<V: Vector> Pruner<V> {
    /// For the edges of `trellis`, less `shift`. If `forced`, it never gives way.
    pub fn new(trellis: &Trellis, shift: f64, forced: bool) -> Result<Self> {
        let states = trellis.states.len();
        let mut best_edges = filled(V::zero(), states.div_ceil(V::LANES))?;
        let best = flatten_mut(&mut best_edges);
        best.fill(V::Float::rounded(f64::NEG_INFINITY));
        for (state, weight) in (0..trellis.contexts).flat_map(|context| trellis.edges.list(context))
        {
            best[state] = best[state].max(V::Float::rounded(weight - shift));
        }
        let (reach, budget) =
            (filled(V::zero(), best_edges.len())?, if forced { states } else { states * 2 / 3 });
        Ok(Self {
            best_edges,
            reach,
            contexts: trellis.contexts,
            kept: Vec::new(),
            budget,
            depth: V::Float::zero(),
            resting: 0,
        })
    }

    /// Does what `product.apply` does.
    #[inline(never)]
    pub fn apply<const ALONG: bool>(
        &mut self,
        product: &mut Product<V, MaxPlus, ALONG>,
        states: &[V],
        values: &mut [V],
    ) {
        vectorized!(V, move {
            let impossible = V::of(f64::NEG_INFINITY);
            if self.resting > 0 {
                self.resting -= 1;
                return product.apply::<0>(states, values);
            }
            let mut top = impossible;
            for ((reach, &state), &edge) in self.reach.iter_mut().zip(states).zip(&self.best_edges) {
                *reach = state + edge;
                top = top.max(*reach);
            }
            values.fill(impossible);
            // Steps are alike, so the last one tells how many states are likely to be needed.
            let top = top.reduce_max();
            let guess = V::splat(top - self.depth * V::Float::of(0.8));
            let kept = self.relax(product, states, values, #[inline(always)] |reach| guess.at_most(reach));
            let floor = V::splat(self.least(values));
            let more = self.relax(product, states, values, #[inline(always)] |reach| reach.less(guess) & floor.less(reach));
            let depth = top - self.least(values);
            self.depth = if depth < V::Float::of(f64::INFINITY) { depth } else { V::Float::zero() };
            // Without a guess to start from, much is kept once.
            if kept + more > self.budget && (kept > 1 || self.depth == V::Float::zero()) {
                self.resting = REST;
            }
        })
    }

    /// Raises `values` by the states whose reach passes `test`, and counts them.
    #[inline(always)]
    fn relax<const ALONG: bool>(
        &mut self,
        product: &Product<V, MaxPlus, ALONG>,
        states: &[V],
        values: &mut [V],
        test: impl Fn(V) -> V::Mask,
    ) -> usize {
        let (kept, possible) = (&mut self.kept, V::of(f64::NEG_INFINITY));
        kept.clear();
        V::each_lane_where(
            &self.reach,
            #[inline(always)]
            |reach| test(reach) & possible.less(reach),
            |state| kept.push(state as u32),
        );
        product.accumulate(kept, flatten(states), values);
        kept.len()
    }

    #[inline(always)]
    fn least(&self, values: &[V]) -> V::Float {
        let (&last, rest) = values.split_last().expect("a trellis has contexts");
        let mut least = V::select(
            V::first_lanes(self.contexts - rest.len() * V::LANES),
            last,
            V::of(f64::INFINITY),
        );
        for &value in rest {
            least = least.min(value);
        }
        least.reduce_min()
    }
}
