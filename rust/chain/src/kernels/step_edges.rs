//! A trellis's edges, each with its place in a step's table of transitions.
//!
//! Under an automaton, many states emit one label, so a table is no matrix of the trellis:
//!
//! ```text
//! weight(c -> s) = the edge's own * table[label of c's state][label of s]
//! ```
//!
//! These are the steps of [`super::step_tables`], taken edge by edge. Across, `T` is a whole cell.
//! Along, neighbouring edges need not have neighbouring places, so `T` is a single number.

use minrisk_base::error::Result;
use minrisk_base::memory::{try_collect, try_reserve};
use minrisk_base::numeric::semiring::Semiring;
use minrisk_base::simd::{Float, Vector, vectorized};

use crate::trellis::Trellis;

#[derive(Clone, Copy)]
struct Edge<F> {
    /// The index of its entry in a table.
    place: u32,
    /// Where it leads.
    state: u32,
    /// Its own, which is the same at every step.
    weight: F,
}

pub struct StepEdges<F> {
    /// How many of `edges` each context has.
    counts: Vec<u32>,
    edges: Vec<Edge<F>>,
}

impl<F: Float> StepEdges<F> {
    /// A table has a line every `pitch`. `weight` gives an edge's own from its log weight.
    pub fn new(trellis: &Trellis, pitch: usize, weight: impl Fn(f64) -> f64) -> Result<Self> {
        let Trellis { states, edges: lists, contexts, .. } = trellis;
        let counts = try_collect((0..*contexts).map(|own| lists.range(own).len() as u32))?;
        let mut edges = Vec::new();
        try_reserve(&mut edges, trellis.edge_count())?;
        for (context, from) in states.iter().enumerate() {
            edges.extend(lists.list(context).map(|(state, log)| Edge {
                place: from.label * pitch as u32 + states[state].label,
                state: state as u32,
                weight: F::rounded(weight(log)),
            }));
        }
        Ok(Self { counts, edges })
    }

    #[inline(always)]
    fn lists(&self) -> impl Iterator<Item = &[Edge<F>]> {
        let mut rest = &self.edges[..];
        self.counts.iter().map(move |&count| rest.split_off(..count as usize).unwrap_or_default())
    }

    /// Appends each edge's weight under a `table` with an entry every `stride`, or else zeros.
    pub fn push_weights<S: Semiring>(
        &self,
        table: Option<&[F]>,
        stride: usize,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        try_reserve(out, self.edges.len())?;
        match table {
            Some(table) => out.extend(self.edges.iter().map(|edge| {
                S::multiply(edge.weight.widen(), table[edge.place as usize * stride].widen())
            })),
            None => out.resize(out.len() + self.edges.len(), 0.0),
        }
        Ok(())
    }

    /// Sets `out`, which is by context.
    pub fn sum_backward<T: Vector<Float = F>>(&self, table: &[T], by_state: &[T], out: &mut [T]) {
        vectorized!(T, move || {
            for (out, edges) in out.iter_mut().zip(self.lists()) {
                let mut total = T::zero();
                for edge in edges {
                    let weight = T::splat(edge.weight) * table[edge.place as usize];
                    total = weight.mul_add(by_state[edge.state as usize], total);
                }
                *out = total;
            }
        })
    }

    /// Adds to `out`, which is by state.
    pub fn sum_forward<T: Vector<Float = F>>(&self, table: &[T], by_context: &[T], out: &mut [T]) {
        vectorized!(T, move || {
            for (&mass, edges) in by_context.iter().zip(self.lists()) {
                for edge in edges {
                    let weight = T::splat(edge.weight) * table[edge.place as usize];
                    let total = &mut out[edge.state as usize];
                    *total = weight.mul_add(mass, *total);
                }
            }
        })
    }

    /// Gives each context its best value, and in `chosen` the first state that has it.
    pub fn choose<T: Vector<Float = F>>(
        &self,
        table: &[T],
        by_state: &[T],
        by_context: &mut [T],
        chosen: &mut [T],
    ) {
        vectorized!(T, move || {
            for ((out, choice), edges) in by_context.iter_mut().zip(chosen).zip(self.lists()) {
                let mut top = T::of(f64::NEG_INFINITY);
                let mut best = T::zero();
                for edge in edges {
                    let weight = T::splat(edge.weight) + table[edge.place as usize];
                    let value = weight + by_state[edge.state as usize];
                    best = T::select(top.less(value), T::splat(F::whole(edge.state as i32)), best);
                    top = top.max(value);
                }
                *out = top;
                *choice = best;
            }
        })
    }
}
