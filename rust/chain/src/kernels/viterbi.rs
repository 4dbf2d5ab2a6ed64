//! The Viterbi algorithm, run from the last step to the first.
//!
//! A state's or context's *value* is the score of the best way from it to the end:
//!
//! ```text
//! for t from the last step down to 0:
//!     state[t][s] = emission[t][label(s)] + (context[context(s)] - shift), or + end[s] at the last
//!     context[c]  = max over edges c -> s of edge(c, s) + state[t][s]; at t = 0, c is the start
//!     shift       = max over c of context[c]
//! score = the sum of the shifts, in float64
//! ```
//!
//! [`Traceback`] then goes forward through `state`, taking the first best edge at each step. That
//! gives the lexicographically smallest best path, and needs no back-pointers.
//!
//! Each factor is shifted so that its best is 0, as the contexts are. Then all terms have one sign,
//! and a sum's rounding error is in proportion to the sum. But a shift that the best path cannot
//! attain would wipe out the digits that decide it. [`Depths`] guards against that.

use std::ops::Range;

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::try_grow;
use minrisk_base::numeric::semiring::MaxPlus;
use minrisk_base::runtime::Guard;
use minrisk_base::simd::{Layout, Vector, vectorized};

use super::costs::Pruning;
use super::depth::Depths;
use super::followers::show;
use super::guess::Guesses;
use super::loader::{BlockLoader, EmissionBlock};
use super::matrix::{Direction, EdgeMatrix};
use super::narrow::{known, with_narrow};
use super::normaliser::LogNormaliser;
use super::pruning::Pruner;
use super::setup::Setup;
use super::states::StateMap;
use super::traceback::Traceback;
use crate::sweep::{Extent, Sweep, TABLE_BYTES, sweep};

/// The steps on which a group tries pruning, before it chooses a layout.
pub const TRIAL_STEPS: usize = 4;
/// Along, a table of up to this many cells a row keeps only an eighth of [`TABLE_BYTES`]. New pages
/// for it would cost as much as filling them again, which [`Guesses`] mostly spare.
const MOST_CHEAP_CELLS: usize = 4;

pub struct Viterbi<'a, V: Vector, const ALONG: bool> {
    states: StateMap<'a, V, ALONG>,
    matrix: EdgeMatrix<V, MaxPlus, ALONG>,
    pruner: Option<Pruner<V>>,
    traceback: Traceback<'a, V, ALONG>,
}

impl<'a, V: Vector, const ALONG: bool> Viterbi<'a, V, ALONG> {
    pub fn new(setup: &Setup<'a>, interrupt: &mut InterruptCheck) -> Result<Self> {
        let prunes = ALONG && setup.costs.pruning != Pruning::Never;
        Ok(Self {
            states: StateMap::new::<MaxPlus>(setup)?,
            pruner: if prunes { Some(Pruner::new(setup, interrupt)?) } else { None },
            matrix: EdgeMatrix::new(setup, Direction::Backward, interrupt)?,
            traceback: Traceback::new(setup, interrupt)?,
        })
    }

    pub fn solve(
        &mut self,
        loader: BlockLoader<V, ALONG>,
        table: &mut Vec<V>,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let is_cheap = ALONG && self.states.state_cells <= MOST_CHEAP_CELLS;
        let extent = Extent {
            bytes: if is_cheap { TABLE_BYTES / 8 } else { TABLE_BYTES },
            len: loader.longest(),
            row: self.states.state_cells,
            carry: self.states.context_cells + 1,
            block: loader.block_len(),
            returns: true,
        };
        sweep(&mut Run::new(self, loader), extent, table, V::zero(), interrupt)
    }

    /// Whether pruning skips enough of a sequence's last steps to beat the dense kernel across.
    pub fn prunes_well(
        &mut self,
        loader: BlockLoader<V, ALONG>,
        table: &mut Vec<V>,
        interrupt: &mut InterruptCheck,
    ) -> Result<bool> {
        let Some(pruner) = &mut self.pruner else { return Ok(false) };
        // The verdict must not depend on what this thread did before.
        pruner.reset();
        let steps = loader.longest() - TRIAL_STEPS..loader.longest();
        let carried = self.states.context_cells + 1;
        let cells = try_grow(table, V::zero(), carried + steps.len() * self.states.state_cells)?;
        let (carry, table) = cells.split_at_mut(carried);
        carry.fill(V::zero());
        Run::new(self, loader).backward(steps, carry, table, interrupt)?;
        Ok(self.pruner.as_ref().is_some_and(Pruner::beats_across))
    }

    /// Fills `table` with a row of `state` for each step of `block`, and adds the shifts to
    /// `normaliser`. `carry` holds `context` and then `shift`, from one block to the next.
    #[inline(never)]
    fn backward_pass<const NARROW: usize>(
        &mut self,
        block: EmissionBlock<V, ALONG>,
        carry: &mut [V],
        table: &mut [V],
        normaliser: &mut LogNormaliser<V, ALONG>,
        depths: &mut Depths<V, ALONG>,
    ) {
        let Self { states, matrix, pruner, .. } = self;
        let mut states = states.view();
        vectorized!(V, move || {
            let mut states = states.known::<NARROW>();
            let (by_context, carried_shift) = carry.split_at_mut(states.context_cells);
            let mut shift = carried_shift[0];
            let mut in_registers = normaliser.copy();
            let mut seen = depths.start_block();
            let emissions = block.rows.chunks_exact(known::<NARROW>(block.cells));
            let mut goes_on = block.remaining.having(emissions.len());
            let rows = emissions.zip(table.chunks_exact_mut(states.state_cells));
            for (index, (emissions, by_state)) in rows.enumerate().rev() {
                if NARROW > 0 || matrix.tables().is_none() {
                    block.prefetcher.fetch::<NARROW>(index);
                }
                states.step_back::<MaxPlus>(
                    emissions,
                    by_context,
                    goes_on,
                    by_state,
                    #[inline(always)]
                    |value| value - shift,
                );
                goes_on = block.remaining.having(index);
                if block.first_step + index > 0 {
                    matrix.seek::<NARROW>(block.first_step + index);
                    match (&mut *pruner, matrix.tables()) {
                        (_, Some(tables)) if NARROW == 0 => {
                            tables.choose(by_state, by_context, block.prefetcher, index)
                        }
                        (Some(pruner), _) if ALONG => pruner.apply(matrix, by_state, by_context),
                        _ => matrix.apply::<NARROW>(by_state, by_context),
                    }
                    shift = seen.best_of(by_context, goes_on);
                } else {
                    shift = seen.best_of(&[best_sum::<V, ALONG>(states.start, by_state)], goes_on);
                }
                in_registers.add(V::select(goes_on, shift, V::zero()));
            }
            carried_shift[0] = shift;
            normaliser.set(&in_registers);
            depths.end_block(seen);
        })
    }
}

#[inline(always)]
fn best_sum<V: Vector, const ALONG: bool>(weights: &[V], values: &[V]) -> V {
    let mut best = V::of(f64::NEG_INFINITY);
    for (&weight, &value) in weights.iter().zip(values) {
        best = best.max(weight + value);
    }
    Layout::<ALONG>::max(best)
}

/// The kernel at work on one group.
struct Run<'k, 'a, 'l, 'g, 't, V: Vector, const ALONG: bool> {
    kernel: &'k mut Viterbi<'a, V, ALONG>,
    loader: BlockLoader<'l, 'g, 't, V, ALONG>,
    normaliser: LogNormaliser<V, ALONG>,
    depths: Depths<V, ALONG>,
    guesses: Guesses<V>,
}

impl<'k, 'a, 'l, 'g, 't, V: Vector, const ALONG: bool> Run<'k, 'a, 'l, 'g, 't, V, ALONG> {
    fn new(
        kernel: &'k mut Viterbi<'a, V, ALONG>,
        loader: BlockLoader<'l, 'g, 't, V, ALONG>,
    ) -> Self {
        let normaliser = LogNormaliser::new();
        let depths = Depths::new(&loader);
        Self { kernel, loader, normaliser, depths, guesses: Guesses::new() }
    }
}

impl<V: Vector, const ALONG: bool> Sweep for Run<'_, '_, '_, '_, '_, V, ALONG> {
    type Cell = V;

    fn backward(
        &mut self,
        steps: Range<usize>,
        carry: &mut [V],
        table: &mut [V],
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let costs = self.loader.setup.costs;
        if let Some(tables) = self.kernel.matrix.tables() {
            tables.keeps_values = self.loader.tasks[0].output.is_followed();
            tables.load::<MaxPlus>(&mut self.loader, &steps, &mut self.normaliser)?;
        }
        let mut block = self.loader.load(&steps, interrupt)?;
        self.normaliser.take_scores(&mut block, costs.narrow);
        with_narrow!(V, ALONG, costs.narrow, |NARROW| {
            let normaliser = &mut self.normaliser;
            self.kernel.backward_pass::<NARROW>(block, carry, table, normaliser, &mut self.depths)
        });
        interrupt.check(costs.work(ALONG).saturating_mul(steps.len()))
    }

    fn next_pause(&self, steps: &Range<usize>) -> usize {
        self.loader.next_probe(steps)
    }

    fn pause(&mut self, step: usize, carry: &[V]) -> Result<()> {
        self.loader.probe(step, carry)
    }

    fn turn(&mut self) -> Result<bool> {
        self.kernel.traceback.restart();
        let runtime = self.loader.setup.runtime;
        let is_relative = self.loader.source.is_relative();
        let score = |lane: usize, len: usize, unit: f64| {
            let total = self.normaliser.totals[lane];
            let is_precise = self.depths.is_precise(lane, len, unit, is_relative.then_some(total));
            (!runtime.guard(Guard::PathDepth, !is_precise)).then_some(total)
        };
        Ok(self.normaliser.finish(&mut self.loader, score))
    }

    fn forward(
        &mut self,
        steps: Range<usize>,
        table: &[V],
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        if self.loader.tasks[0].output.is_followed() {
            let tables = self.kernel.matrix.tables();
            return show::<V, MaxPlus, ALONG>(&mut self.loader, steps, table, tables, interrupt);
        }
        self.kernel.traceback.follow(steps, table, self.loader.tasks);
        Ok(())
    }

    fn preview(&mut self, steps: Range<usize>, table: &[V]) -> Result<()> {
        if !ALONG || self.loader.tasks[0].output.is_followed() {
            return Ok(());
        }
        self.guesses.make(&mut self.kernel.traceback, steps, table, self.loader.tasks)
    }

    fn skip(&mut self, steps: Range<usize>) -> bool {
        ALONG && self.guesses.confirm(&mut self.kernel.traceback, steps, self.loader.tasks)
    }
}
