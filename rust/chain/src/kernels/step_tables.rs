//! Transitions that differ from step to step, in a trellis with a context for each state.
//!
//! A step's *table* is the caller's `[from label][to label]`, and a *line* is one `from` of it.
//! [`super`] defines cells, across and along.
//!
//! ```text
//! for each block of steps:
//!     load its tables like emissions, with a row of cells for each line
//!     check and scale them like emissions: probabilities line by line, the others table by table
//!     if the states are the labels, multiply in the trellis's own edges
//! ```
//!
//! If the states are the labels, a step is then a dense product. Otherwise it goes through
//! [`StepEdges`]. The trellis's *own* edges hold all that does not vary, such as a constraint.
//!
//! A forward pass loads the tables again, since keeping them would take as much memory as the
//! input. Only the best path is spared that: its backward pass notes each context's best state.

use std::ops::Range;

use minrisk_base::error::Result;
use minrisk_base::kind::Kind;
use minrisk_base::memory::{try_grow, try_vec};
use minrisk_base::numeric::semiring::Semiring;
use minrisk_base::simd::{Float, Layout, Vector, flatten, flatten_mut, vectorized};

use super::loader::{BlockLoader, EmissionBlock, Prefetcher};
use super::normaliser::LogNormaliser;
use super::rounding::run_of_tables;
use super::setup::Setup;
use super::states::set;
use super::step_edges::StepEdges;
use crate::source::RawTables;

pub struct StepTables<V: Vector, const ALONG: bool> {
    labels: usize,
    /// Whether the states are the labels.
    is_square: bool,
    /// If square, these serve only [`Self::push_weights`], and `fixed` has their weights.
    edges: StepEdges<V::Float>,
    /// The cells of a line.
    cells: usize,
    /// The terms that a sum takes at a time, which limits its [rounding](super::rounding).
    run: usize,
    /// The trellis's own edges as a table; empty if they are all there, and neutral.
    fixed: Vec<V>,
    /// The tables of a block, from `first_step` on.
    block: Vec<V>,
    first_step: usize,
    /// The step whose table to apply.
    pub step: usize,
    /// Whether [`Self::choose`] leaves the states' values as they are, for a follower to read.
    pub keeps_values: bool,
    /// A row of scratch.
    choices: Vec<V>,
}

impl<V: Vector, const ALONG: bool> StepTables<V, ALONG> {
    pub fn new<S: Semiring>(Setup { trellis, shifts, .. }: &Setup) -> Result<Self> {
        let labels = trellis.labels;
        let cells = Layout::<ALONG>::cells::<V>(labels);
        let weights = &trellis.edges.weights[..trellis.edge_count()];
        let mut fixed = Vec::new();
        let is_square = trellis.is_square();
        let is_neutral =
            weights.len() == labels * labels && weights.iter().all(|&own| own == shifts.edges);
        if is_square && !is_neutral {
            fixed = try_vec(V::zero(), labels * cells)?;
            flatten_mut(&mut fixed).fill(V::Float::rounded(S::ZERO));
            for (context, line) in fixed.chunks_exact_mut(cells).enumerate() {
                for (state, weight) in trellis.edges.list(context) {
                    set::<V, ALONG>(line, state, S::weight(weight - shifts.edges));
                }
            }
        }
        let choices = try_vec(V::zero(), Layout::<ALONG>::cells::<V>(trellis.contexts))?;
        let pitch = if ALONG { cells * V::LANES } else { cells };
        let weight = |log: f64| S::weight(if is_square { 0.0 } else { log - shifts.edges });
        Ok(Self {
            labels,
            is_square,
            edges: StepEdges::new(trellis, pitch, weight)?,
            keeps_values: false,
            cells,
            run: run_of_tables(labels),
            fixed,
            block: Vec::new(),
            first_step: 0,
            step: 0,
            choices,
        })
    }

    /// Makes the block that of `steps`, and tells `normaliser` what it took out of them.
    pub fn load<S: Semiring>(
        &mut self,
        loader: &mut BlockLoader<V, ALONG>,
        steps: &Range<usize>,
        normaliser: &mut LogNormaliser<V, ALONG>,
    ) -> Result<()> {
        // A first position's table is ignored, and may hold anything.
        let steps = steps.start.max(1)..steps.end;
        if steps.is_empty() {
            return Ok(());
        }
        let RawTables { kind, only_forbid, .. } =
            loader.source.raw_tables().expect("the solver checks");
        let size = self.labels * self.cells;
        let ratio = kind.offset_unit() / loader.source.kind().offset_unit();
        let remaining = loader.remaining(&steps);
        let rows = try_grow(&mut self.block, V::zero(), steps.len() * size)?;
        let prefetcher = loader.load_tables(&steps, rows)?;
        let first_step = steps.start;
        self.first_step = first_step;
        let mut block = EmissionBlock {
            first_step,
            kind,
            cells: size,
            rows,
            allowed: &[],
            remaining,
            prefetcher,
        };

        // Sums, whose semiring `ROUNDS`, need weights; a best path needs their logarithms.
        let mut own = LogNormaliser::new();
        if only_forbid {
            keep_zeros::<V>(block.rows, kind);
        } else if kind == Kind::Probs && !S::ROUNDS {
            lines_to_logits::<V, ALONG>(block.rows, self.cells);
            block.kind = Kind::Logits;
        } else if kind == Kind::Probs {
            // Each line is a distribution, so it passes for a step of its own.
            let remaining = remaining.times(self.labels);
            let rows = &mut *block.rows;
            own.take_weights(&mut EmissionBlock { cells: self.cells, rows, remaining, ..block }, 0);
            block.kind = Kind::Weights;
        } else if S::ROUNDS {
            own.take_weights(&mut block, 0);
        }
        if !S::ROUNDS && !only_forbid {
            own.take_scores(&mut block, 0);
        }
        normaliser.absorb(&own, if S::ROUNDS { ratio } else { 1.0 });

        let fixed = &self.fixed[..];
        vectorized!(V, move || {
            for table in block.rows.chunks_exact_mut(size) {
                for (weight, &fixed) in table.iter_mut().zip(fixed) {
                    *weight = S::multiply(*weight, fixed);
                }
            }
        });
        Ok(())
    }

    #[inline(always)]
    fn table(&self, step: usize) -> &[V] {
        let size = self.labels * self.cells;
        &self.block[(step - self.first_step) * size..][..size]
    }

    /// Appends the weight of each edge into `step`, for the sequence in `lane`; zeros at step 0.
    pub fn push_weights<S: Semiring>(
        &self,
        step: usize,
        lane: usize,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        let table = (step > 0).then(|| &flatten(self.table(step))[lane..]);
        self.edges.push_weights::<S>(table, Layout::<ALONG>::rows::<V>(), out)
    }

    /// Takes weights from the states to the contexts before them.
    #[inline(never)]
    pub fn sum_backward(&self, by_state: &[V], by_context: &mut [V]) {
        let table = self.table(self.step);
        // Along, the last cell has lanes that no context sets.
        by_context[self.choices.len() - 1] = V::zero();
        if !self.is_square {
            return match ALONG {
                true => self.edges.sum_backward(
                    flatten(table),
                    flatten(by_state),
                    flatten_mut(by_context),
                ),
                false => self.edges.sum_backward(table, by_state, by_context),
            };
        }
        let lines = table.chunks_exact(self.cells);
        let run = self.run;
        vectorized!(V, move || {
            for (context, line) in lines.enumerate() {
                let mut total = V::zero();
                for (weights, values) in line.chunks(run).zip(by_state.chunks(run)) {
                    let mut partial = V::zero();
                    for (&weight, &value) in weights.iter().zip(values) {
                        partial = weight.mul_add(value, partial);
                    }
                    total = total + partial;
                }
                put::<V, ALONG>(by_context, context, Layout::<ALONG>::sum(total));
            }
        })
    }

    /// Takes weights from the contexts to the states after them.
    #[inline(never)]
    pub fn sum_forward(&self, by_context: &[V], by_state: &mut [V]) {
        let table = self.table(self.step);
        by_state.fill(V::zero());
        if !self.is_square {
            return match ALONG {
                true => self.edges.sum_forward(
                    flatten(table),
                    flatten(by_context),
                    flatten_mut(by_state),
                ),
                false => self.edges.sum_forward(table, by_context, by_state),
            };
        }
        let Self { cells, run, .. } = *self;
        vectorized!(V, move || {
            for (index, lines) in table.chunks(run * cells).enumerate() {
                for (cell, total) in by_state.iter_mut().enumerate() {
                    let mut partial = V::zero();
                    for (from, line) in (index * run..).zip(lines.chunks_exact(cells)) {
                        let mass = if ALONG {
                            V::splat(flatten(by_context)[from])
                        } else {
                            by_context[from]
                        };
                        partial = line[cell].mul_add(mass, partial);
                    }
                    *total = *total + partial;
                }
            }
        })
    }

    /// Gives each context its best value. Unless `keeps_values`, it then overwrites `by_state`
    /// with the index of each context's first best state, as a float, for the traceback.
    #[inline(never)]
    pub fn choose(
        &mut self,
        by_state: &mut [V],
        by_context: &mut [V],
        prefetcher: Prefetcher<V, ALONG>,
        index: usize,
    ) {
        let mut chosen = std::mem::take(&mut self.choices);
        let table = self.table(self.step);
        by_context[chosen.len() - 1].lanes_mut().fill(V::Float::rounded(f64::NEG_INFINITY));
        if self.is_square {
            self.choose_densely(by_state, by_context, &mut chosen, prefetcher, index);
        } else if ALONG {
            let (table, by_state) = (flatten(table), flatten(by_state));
            self.edges.choose(table, by_state, flatten_mut(by_context), flatten_mut(&mut chosen));
        } else {
            self.edges.choose(table, by_state, by_context, &mut chosen);
        }
        if !self.keeps_values {
            by_state.copy_from_slice(&chosen);
        }
        self.choices = chosen;
    }

    /// [`Self::choose`] on a square table. As the block's step `index`, it prefetches a part of the
    /// next block: a little at each line, since the CPU would drop a burst.
    #[inline(always)]
    fn choose_densely(
        &self,
        by_state: &[V],
        by_context: &mut [V],
        chosen: &mut [V],
        prefetcher: Prefetcher<V, ALONG>,
        index: usize,
    ) {
        let prefetcher = prefetcher.in_parts(self.labels);
        let first_line = index * self.labels;
        let lines = self.table(self.step).chunks_exact(self.cells);
        vectorized!(V, move || {
            let mut first_states = V::zero();
            if ALONG {
                let lanes = first_states.lanes_mut().iter_mut().zip(0..);
                lanes.for_each(|(state, lane)| *state = V::Float::whole(lane));
            }
            let stride = V::of(if ALONG { V::LANES as f64 } else { 1.0 });
            for (context, line) in lines.enumerate() {
                prefetcher.fetch::<0>(first_line + context);
                let mut top = V::of(f64::NEG_INFINITY);
                let mut best = first_states;
                let mut states = first_states;
                for (&weight, &value) in line.iter().zip(by_state) {
                    best = V::select(top.less(weight + value), states, best);
                    top = top.max(weight + value);
                    states = states + stride;
                }
                let overall = Layout::<ALONG>::max(top);
                if ALONG {
                    best = Layout::<ALONG>::min(V::select(top.equals(overall), best, states));
                }
                put::<V, ALONG>(by_context, context, overall);
                put::<V, ALONG>(chosen, context, best);
            }
        })
    }
}

/// Sets number `index` of a row. Along, `cell` has it in every lane.
#[inline(always)]
fn put<V: Vector, const ALONG: bool>(row: &mut [V], index: usize, cell: V) {
    if ALONG {
        flatten_mut(row)[index] = cell.lanes()[0];
    } else {
        row[index] = cell;
    }
}

/// Takes logarithms before it normalises, since a subnormal quotient would lose digits. A line
/// that is no distribution gets a NaN.
fn lines_to_logits<V: Vector, const ALONG: bool>(lines: &mut [V], cells: usize) {
    vectorized!(V, move || {
        for line in lines.chunks_exact_mut(cells) {
            let (_, sound) = Kind::Probs.to_scores::<V, ALONG>(line);
            line[0] = V::select(sound, line[0], V::of(f64::NAN));
        }
    })
}

/// Turns entries of `kind` into log weights of 0, or of -inf where they are impossible.
fn keep_zeros<V: Vector>(cells: &mut [V], kind: Kind) {
    vectorized!(V, move || {
        for cell in cells {
            let is_possible = V::of(kind.impossible()).less(*cell);
            *cell = V::select(is_possible, V::zero(), V::of(f64::NEG_INFINITY));
        }
    })
}
