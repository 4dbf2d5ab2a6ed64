//! Follows the best path forward through the states' values. No back-pointers are stored: each
//! step finds its first best edge again, by the same sums as the backward pass.

use std::ops::Range;

use super::edges::Forms;
use super::feed::Lengths;
use super::graph::Shifts;
use crate::chain::solver::{Member, Output};
use crate::chain::trellis::Trellis;
use crate::error::{Result, filled, grown};
use crate::simd::{Float, Layout, MAX_LANES, Vector, flatten, transpose, vectorized};

pub struct Trace<'a, V: Vector, const ALONG: bool> {
    trellis: &'a Trellis,
    /// A row of `pitch` weights per context, by state; or, if `pitch` is 0, a weight per edge.
    weights: Vec<V::Float>,
    pitch: usize,
    /// Where each sequence is.
    contexts: [u32; MAX_LANES],
    /// Each step's state, by lane.
    chosen: Vec<u32>,
    gathered: Vec<V>,
}

impl<'a, V: Vector, const ALONG: bool> Trace<'a, V, ALONG> {
    pub fn new(trellis: &'a Trellis, forms: &Forms, shifts: Shifts) -> Result<Self> {
        let (states, contexts) = (trellis.states.len(), trellis.contexts);
        let degree = trellis.edge_count() / contexts;
        let pays =
            if ALONG { forms.is_dense_along() } else { 2 * states <= V::LANES * (degree + 3) };
        let pitch = states.next_multiple_of(V::LANES.max(V::Float::BLOCK));
        let pitch =
            if pays && pitch.saturating_mul(contexts + 1) < u32::MAX as usize { pitch } else { 0 };
        let len = if pitch > 0 { pitch * (contexts + 1) } else { trellis.edges.weights.len() };
        let mut weights = filled(V::Float::rounded(f64::NEG_INFINITY), len)?;
        for context in 0..=contexts {
            let shift = if context < contexts { shifts.edges } else { shifts.start };
            for (edge, (state, weight)) in
                trellis.edges.range(context).zip(trellis.edges.list(context))
            {
                let place = if pitch > 0 { context * pitch + state } else { edge };
                weights[place] = V::Float::rounded(weight - shift);
            }
        }
        let gathered = filled(V::zero(), if pitch > 0 && !ALONG { states } else { 0 })?;
        Ok(Self { trellis, weights, pitch, contexts: [0; MAX_LANES], chosen: Vec::new(), gathered })
    }

    pub fn restart(&mut self) {
        self.contexts.fill(self.trellis.contexts as u32);
    }

    /// Writes the labels of `steps`, whose states' values are `table`.
    pub fn follow(
        &mut self,
        steps: Range<usize>,
        table: &[V],
        lengths: &Lengths<ALONG>,
        members: &mut [&mut Member],
    ) -> Result<()> {
        let Self { trellis, weights, pitch, contexts, chosen, gathered } = self;
        let (lanes, states) = (Layout::<ALONG>::rows::<V>(), &trellis.states[..]);
        let chosen = grown(chosen, 0, steps.len() * lanes)?;
        let rows = table.chunks_exact(Layout::<ALONG>::cells::<V>(states.len()));
        vectorized!(V, {
            for ((step, row), chosen) in steps.clone().zip(rows).zip(chosen.chunks_exact_mut(lanes))
            {
                if *pitch == 0 {
                    for (lane, state) in chosen[..lengths.count(step)].iter_mut().enumerate() {
                        *state = best_listed::<V>(
                            trellis,
                            weights,
                            contexts[lane],
                            &flatten(row)[lane..],
                            lanes,
                        );
                    }
                } else if ALONG {
                    chosen[0] = best_along(&weights[contexts[0] as usize * *pitch..], row);
                } else {
                    let mut starts = *contexts;
                    starts.iter_mut().for_each(|start| *start *= *pitch as u32);
                    transpose::gather(weights, &starts, gathered);
                    for (state, index) in chosen.iter_mut().zip(best_across(gathered, row).lanes())
                    {
                        *state = index.index() as u32;
                    }
                }
                for (context, &state) in contexts.iter_mut().zip(&*chosen) {
                    *context = states[state as usize].context;
                }
            }
        });
        for (lane, member) in members.iter_mut().enumerate() {
            let own = steps.start.min(member.sequence.len)..steps.end.min(member.sequence.len);
            if let Output::Path(path) = &mut member.output {
                for (label, chosen) in path[own].iter_mut().zip(chosen.chunks_exact(lanes)) {
                    *label = states[chosen[lane] as usize].label.into();
                }
            }
        }
        Ok(())
    }
}

// Each of these gives state 0 if no edge is possible. The guard has then declined the sequence.

#[inline(always)]
fn best_listed<V: Vector>(
    trellis: &Trellis,
    weights: &[V::Float],
    context: u32,
    values: &[V::Float],
    stride: usize,
) -> u32 {
    let edges = trellis.edges.range(context as usize);
    let (mut best, mut top) = (0, V::Float::rounded(f64::NEG_INFINITY));
    for (&state, &weight) in trellis.edges.targets[edges.clone()].iter().zip(&weights[edges]) {
        let value = weight + values[state as usize * stride];
        best = std::hint::select_unpredictable(value > top, state, best);
        top = value.max(top);
    }
    best
}

#[inline(always)]
fn best_along<V: Vector>(weights: &[V::Float], values: &[V]) -> u32 {
    let mut top = V::of(f64::NEG_INFINITY);
    for (weights, &value) in weights.chunks_exact(V::LANES).zip(values) {
        top = top.max(V::load(weights) + value);
    }
    let top = V::splat(top.reduce_max());
    // Branch-free within 64 states, since where the best lies is anyone's guess.
    for (run, values) in values.chunks(64 / V::LANES).enumerate() {
        let mut hits = 0;
        for (cell, (weights, &value)) in
            weights[64 * run..].chunks_exact(V::LANES).zip(values).enumerate()
        {
            let sum = V::load(weights) + value;
            hits |= V::bitmask(sum.equals(top) & V::of(f64::NEG_INFINITY).less(sum))
                << (cell * V::LANES);
        }
        if hits != 0 {
            return 64 * run as u32 + hits.trailing_zeros();
        }
    }
    0
}

#[inline(always)]
fn best_across<V: Vector>(weights: &[V], values: &[V]) -> V {
    let (mut best, mut top) = (V::zero(), V::of(f64::NEG_INFINITY));
    for (state, (&weight, &value)) in weights.iter().zip(values).enumerate() {
        let sum = weight + value;
        best = V::select(top.less(sum), V::splat(V::Float::from_index(state as i64)), best);
        top = top.max(sum);
    }
    best
}
