//! A trellis's states in cells: their weights, and the ways between labels, states and contexts.

use crate::chain::trellis::{State, Trellis};
use crate::error::{Result, filled};
use crate::simd::product::Semiring;
use crate::simd::{Float, Layout, Vector, flatten, flatten_mut};

/// What is subtracted from each factor's log weights, so that the largest is 0.
#[derive(Clone, Copy)]
pub struct Shifts {
    pub start: f64,
    pub edges: f64,
    pub end: f64,
}

impl Shifts {
    fn of(trellis: &Trellis) -> Self {
        let top = |weights: &[f64]| {
            let top =
                weights.iter().fold(f64::NEG_INFINITY, |top, &weight| Vector::max(top, weight));
            if top.is_finite() { top } else { 0.0 }
        };
        let (edges, start) = trellis.edges.weights.split_at(trellis.edge_count());
        Self { start: top(start), edges: top(edges), end: top(&trellis.end) }
    }

    /// What they took from a path of `len` steps.
    pub fn total(&self, len: usize) -> f64 {
        self.start + self.edges * (len - 1) as f64 + self.end
    }

    pub fn largest(&self) -> f64 {
        self.start.abs().max(self.edges.abs()).max(self.end.abs())
    }
}

pub struct Graph<'a, V: Vector, const ALONG: bool> {
    states: &'a [State],
    /// The cells of a row of states, and of a row of contexts.
    pub state_cells: usize,
    pub context_cells: usize,
    pub shifts: Shifts,
    /// Rows of states: the start's weights, the end's, and two of scratch.
    rows: Vec<V>,
    /// Whether state `i` is label `i`, and whether it is context `i`, for all of either.
    states_are_labels: bool,
    states_are_contexts: bool,
}

impl<'a, V: Vector, const ALONG: bool> Graph<'a, V, ALONG> {
    pub fn new<S: Semiring>(trellis: &'a Trellis) -> Result<Self> {
        let (states, shifts) = (&trellis.states[..], Shifts::of(trellis));
        let state_cells = Layout::<ALONG>::cells::<V>(states.len());
        let mut rows = filled(V::zero(), 4 * state_cells)?;
        flatten_mut(&mut rows).fill(V::Float::rounded(S::ZERO));
        let (start, end) = rows.split_at_mut(state_cells);
        for (state, weight) in trellis.edges.list(trellis.contexts) {
            set::<V, ALONG>(start, state, S::weight(weight - shifts.start));
        }
        for (state, weight) in trellis.end.iter().enumerate() {
            set::<V, ALONG>(end, state, S::weight(weight - shifts.end));
        }
        let are = |count: usize, field: fn(&State) -> u32| {
            count == states.len() && states.iter().map(field).eq(0..count as u32)
        };
        Ok(Self {
            states,
            state_cells,
            context_cells: Layout::<ALONG>::cells::<V>(trellis.contexts),
            shifts,
            rows,
            states_are_labels: are(trellis.labels, |state| state.label),
            states_are_contexts: are(trellis.contexts, |state| state.context),
        })
    }

    #[inline(always)]
    pub fn start(&self) -> &[V] {
        &self.rows[..self.state_cells]
    }

    /// Sets each state of `out` to `f(its label's value, its context's value, its end weight)`.
    #[inline(always)]
    pub fn combine(
        &mut self,
        by_label: &[V],
        by_context: &[V],
        out: &mut [V],
        f: impl Fn(V, V, V) -> V,
    ) {
        let (end, scratch) = self.rows[self.state_cells..].split_at_mut(self.state_cells);
        if !(ALONG || self.states_are_labels && self.states_are_contexts) {
            for ((out, state), &end) in out.iter_mut().zip(self.states).zip(&*end) {
                *out = f(by_label[state.label as usize], by_context[state.context as usize], end);
            }
            return;
        }
        let (labels, contexts) = scratch.split_at_mut(self.state_cells);
        let by_label = if self.states_are_labels {
            by_label
        } else {
            gather(self.states, |s| s.label, by_label, labels)
        };
        let by_context = if self.states_are_contexts {
            by_context
        } else {
            gather(self.states, |s| s.context, by_context, contexts)
        };
        for (((out, &label), &context), &end) in
            out.iter_mut().zip(by_label).zip(by_context).zip(&*end)
        {
            *out = f(label, context, end);
        }
    }

    /// Sets `out` to `by_state` times `scale`, and adds that up for each context.
    #[inline(always)]
    pub fn normalise(&self, by_state: &[V], scale: V, out: &mut [V], by_context: &mut [V]) {
        #[inline(always)]
        fn add_up<T: Vector>(states: &[State], by_state: &[T], by_context: &mut [T]) {
            for (state, &value) in states.iter().zip(by_state) {
                by_context[state.context as usize] = by_context[state.context as usize] + value;
            }
        }
        for (out, &value) in out.iter_mut().zip(by_state) {
            *out = value * scale;
        }
        by_context.fill(V::zero());
        if ALONG {
            add_up(self.states, flatten(out), flatten_mut(by_context));
        } else {
            add_up(self.states, out, by_context);
        }
    }

    /// Adds up `by_state` times `scale` for each label, and for each context.
    #[inline(always)]
    pub fn distribute(&self, by_state: &[V], scale: V, by_label: &mut [V], by_context: &mut [V]) {
        if self.states_are_labels && self.states_are_contexts {
            for ((state, label), context) in by_state.iter().zip(by_label).zip(by_context) {
                (*label, *context) = (*state * scale, *state * scale);
            }
            return;
        }
        by_label.fill(V::zero());
        by_context.fill(V::zero());
        if ALONG {
            let scale = scale.lanes()[0];
            scatter(
                self.states,
                flatten(by_state),
                scale,
                flatten_mut(by_label),
                flatten_mut(by_context),
            );
        } else {
            scatter(self.states, by_state, scale, by_label, by_context);
        }
    }
}

/// Sets number `index` of a row, in every sequence.
fn set<V: Vector, const ALONG: bool>(row: &mut [V], index: usize, value: f64) {
    let width = Layout::<ALONG>::rows::<V>();
    flatten_mut(row)[index * width..][..width].fill(V::Float::rounded(value));
}

#[inline(always)]
fn gather<'o, V: Vector>(
    states: &[State],
    index: impl Fn(&State) -> u32,
    values: &[V],
    out: &'o mut [V],
) -> &'o [V] {
    let values = flatten(values);
    for (slot, state) in flatten_mut(out).iter_mut().zip(states) {
        *slot = values[index(state) as usize];
    }
    out
}

#[inline(always)]
fn scatter<T: Vector>(
    states: &[State],
    by_state: &[T],
    scale: T,
    by_label: &mut [T],
    by_context: &mut [T],
) {
    for (state, &value) in states.iter().zip(by_state) {
        let (label, context) =
            (&mut by_label[state.label as usize], &mut by_context[state.context as usize]);
        (*label, *context) = ((*label + value * scale).min(T::of(1.0)), *context + value * scale);
    }
}
