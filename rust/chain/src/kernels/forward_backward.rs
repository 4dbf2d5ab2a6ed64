//! The scaled forward-backward algorithm, backward first: marginals and the log partition.
//!
//! A path alternates between the *contexts* and *states* of a [`Trellis`](crate::trellis::Trellis).
//! The *weight* of either is that of all ways from it to the end:
//!
//! ```text
//! for t from the last step down to 0:
//!     state[t][s]   = emission[t][label(s)] * context[t + 1][context(s)] * scale
//!                     (at the last step, emission[t][label(s)] * end[s])
//!     context[t][c] = sum over edges c -> s of edge(c, s) * state[t][s]; at t = 0, c is the start
//!     scale         = 1 / (the largest power of two up to max over c of context[t][c]), if t > 0
//! partition = context[0][start] / (the product of the scales)
//!
//! for t from 0 up, with all mass on the start:
//!     share[s] = sum over edges c -> s of mass[c] * edge(c, s) * state[t][s] / context[t][c]
//!     mass[c]  = sum of share[s] over the states whose context is c
//!     marginal[t][l] = sum of share[s] over the states whose label is l
//! ```
//!
//! Weights need no exponential per edge, as logarithms would, and scaling by a power of two rounds
//! nothing. The forward pass multiplies by the posterior's own transition probabilities, so it
//! needs no emissions and no scale. [`Underflow`] bounds what the backward pass flushes to zero,
//! and the contexts too light for the forward pass to divide by. [`super::rounding`] guards against
//! errors that add up. Each step's marginals are divided by their sum, which rounding moves from 1.

use std::f64::consts::LN_2;
use std::ops::Range;

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::kind::Kind;
use minrisk_base::memory::try_vec;
use minrisk_base::numeric::semiring::SumProduct;
use minrisk_base::runtime::Guard;
use minrisk_base::simd::math::{dot, exponent, extremes, power_of_two};
use minrisk_base::simd::{Float, Layout, Vector, vectorized};

use super::followers::show;
use super::get_or_make;
use super::loader::{BlockLoader, EmissionBlock, OutputBlock};
use super::matrix::{Direction, EdgeMatrix};
use super::narrow::{known, with_narrow};
use super::normaliser::LogNormaliser;
use super::recorder::StepRecorder;
use super::rounding::largest_shortfall;
use super::scaled::Scaled;
use super::setup::Setup;
use super::states::{StateMap, unpadded};
use super::underflow::{Monitor, Underflow, smallest_divisor};
use crate::sweep::{Extent, Sweep, TABLE_BYTES, sweep};
use crate::task::Output;

pub struct ForwardBackward<'a, V: Vector, const ALONG: bool> {
    contexts: usize,
    states: StateMap<'a, V, ALONG>,
    backward: EdgeMatrix<V, SumProduct, ALONG>,
    /// These two are made when first needed: a log partition needs neither.
    forward: Option<EdgeMatrix<V, SumProduct, ALONG>>,
    recorder: Option<StepRecorder<V, ALONG>>,
    /// The forward pass's rows: `share`, which lasts from block to block, and two of contexts.
    forward_rows: Vec<V>,
}

impl<'a, V: Vector, const ALONG: bool> ForwardBackward<'a, V, ALONG> {
    pub fn new(setup: &Setup<'a>, interrupt: &mut InterruptCheck) -> Result<Self> {
        let contexts = setup.trellis.contexts;
        let states = StateMap::new::<SumProduct>(setup)?;
        let backward = EdgeMatrix::new(setup, Direction::Backward, interrupt)?;
        let forward_rows = try_vec(V::zero(), states.state_cells + 2 * states.context_cells)?;
        Ok(Self { contexts, states, backward, forward: None, recorder: None, forward_rows })
    }

    pub fn solve(
        &mut self,
        loader: BlockLoader<V, ALONG>,
        table: &mut Vec<V>,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let output = &loader.tasks[0].output;
        let extent = Extent {
            bytes: TABLE_BYTES,
            len: loader.longest(),
            row: self.states.state_cells + self.states.context_cells,
            carry: self.states.context_cells + 1,
            block: loader.block_len(),
            returns: !matches!(output, Output::Total),
        };
        let mut run = Run {
            normaliser: LogNormaliser::new(),
            partition: Scaled::one(),
            underflow: Some(Underflow::new(loader.setup.trellis)),
            unconstrained: matches!(output, Output::States(_)).then(Scaled::one),
            kernel: self,
            loader,
        };
        sweep(&mut run, extent, table, V::zero(), interrupt)
    }

    /// Fills `table` with a row of `state` and one of `context` for each step of `block`. `carry`
    /// holds `context` and then `scale`, from one block to the next. Returns `partition` with the
    /// block's scales divided out; it gets its fraction at step 0.
    #[inline(never)]
    fn backward_pass<const NARROW: usize>(
        &mut self,
        block: EmissionBlock<V, ALONG>,
        carry: &mut [V],
        table: &mut [V],
        partition: Scaled<V>,
        underflow: Option<&mut Underflow<V, ALONG>>,
    ) -> Result<Scaled<V>> {
        let matrix = &mut self.backward;
        let contexts = self.contexts;
        let mut states = self.states.view();
        vectorized!(V, move || {
            let mut states = states.known::<NARROW>();
            let (carried, carried_scale) = carry.split_at_mut(states.context_cells);
            let mut later = &*carried;
            let mut scale = carried_scale[0];
            let mut partition = partition;
            let mut monitor = Monitor::new(underflow);
            let is_real = unpadded::<V, ALONG>(contexts);
            let emissions = block.rows.chunks_exact(known::<NARROW>(block.cells));
            let mut goes_on = block.remaining.having(emissions.len());
            let rows = table.chunks_exact_mut(states.state_cells + states.context_cells);
            for (index, (emissions, row)) in emissions.zip(rows).enumerate().rev() {
                let (by_state, by_context) = row.split_at_mut(states.state_cells);
                block.prefetcher.fetch::<NARROW>(index);
                states.step_back::<SumProduct>(
                    emissions,
                    later,
                    goes_on,
                    by_state,
                    #[inline(always)]
                    |weight| weight * scale,
                );
                monitor.after_states::<NARROW>(&mut states, emissions, scale, goes_on);
                if block.first_step + index == 0 {
                    partition.fraction = dot::<V, ALONG>(states.start, by_state);
                    break;
                }
                matrix.seek::<NARROW>(block.first_step + index);
                matrix.apply::<NARROW>(by_state, by_context);
                goes_on = block.remaining.having(index);
                let (largest, least) = largest_and_least::<V, ALONG>(by_context, is_real);
                let unit = V::select(goes_on, power_of_two(largest), V::of(1.0));
                scale = V::of(1.0) / unit;
                partition.exponent = partition.exponent + exponent(unit);
                monitor.after_contexts(matrix, by_context, least, goes_on)?;
                later = by_context;
            }
            carried.copy_from_slice(&table[states.state_cells..][..states.context_cells]);
            carried_scale[0] = scale;
            monitor.finish();
            Ok(partition)
        })
    }

    /// Carries `share` through the rows of `table`, and writes each step's to `out`: by state if
    /// `keeps_states`, and otherwise by label, as `marginal`.
    #[inline(never)]
    fn forward_pass<const NARROW: usize>(
        &mut self,
        table: &[V],
        out: OutputBlock<V, ALONG>,
        keeps_states: bool,
    ) {
        let matrix = self.forward.as_mut().expect("the caller has made it");
        let forward_rows = &mut self.forward_rows[..];
        let mut states = self.states.view();
        vectorized!(V, move || {
            let states = states.known::<NARROW>();
            let (shares, scratch) = forward_rows.split_at_mut(states.state_cells);
            let (masses, ratios) =
                scratch[..2 * states.context_cells].split_at_mut(states.context_cells);
            let one = V::of(1.0);
            let smallest = V::of(smallest_divisor::<V::Float>());
            let rows = table.chunks_exact(states.state_cells + states.context_cells);
            let outputs = out.rows.chunks_exact_mut(known::<NARROW>(out.cells));
            for (index, (row, output)) in rows.zip(outputs).enumerate() {
                out.prefetcher.fetch::<NARROW>(index);
                let (by_state, by_context) = row.split_at(states.state_cells);
                if out.first_step + index == 0 {
                    let ratio = one / dot::<V, ALONG>(states.start, by_state);
                    for (share, &start) in shares.iter_mut().zip(states.start) {
                        *share = start * ratio;
                    }
                } else {
                    let masses = states.sum_by_context(shares, masses);
                    for ((ratio, &mass), &weight) in ratios.iter_mut().zip(masses).zip(by_context) {
                        // Written so that the division need not wait for the step before.
                        *ratio = mass * (one / weight.max(smallest));
                    }
                    matrix.seek::<NARROW>(out.first_step + index);
                    matrix.apply::<NARROW>(ratios, shares);
                }
                for (share, &weight) in shares.iter_mut().zip(by_state) {
                    *share = *share * weight;
                }
                states.normalise(shares, keeps_states, output);
            }
        })
    }
}

/// The largest of a row of `weights`, and each lane's least. `is_real` is the last cell's lanes.
#[inline(always)]
fn largest_and_least<V: Vector, const ALONG: bool>(weights: &[V], is_real: V::Mask) -> (V, V) {
    if !ALONG {
        return extremes(weights);
    }
    let (&last, rest) = weights.split_last().expect("a trellis has contexts");
    let mut largest = last;
    let mut least = V::select(is_real, last, V::of(1.0));
    for &weight in rest {
        largest = largest.max(weight);
        least = least.min(weight);
    }
    (Layout::<ALONG>::max(largest), least)
}

/// The kernel at work on one group.
struct Run<'k, 'a, 'l, 'g, 't, V: Vector, const ALONG: bool> {
    kernel: &'k mut ForwardBackward<'a, V, ALONG>,
    loader: BlockLoader<'l, 'g, 't, V, ALONG>,
    normaliser: LogNormaliser<V, ALONG>,
    /// Without what the normaliser and the shifts took out.
    partition: Scaled<V>,
    /// Taken by [`Sweep::turn`]: a backward pass after that only recomputes rows.
    underflow: Option<Underflow<V, ALONG>>,
    /// Likewise, and only for [`Output::States`]: a bound on the weight of all sequences of labels.
    unconstrained: Option<Scaled<V>>,
}

impl<V: Vector, const ALONG: bool> Run<'_, '_, '_, '_, '_, V, ALONG> {
    /// Marks the lanes that underflow has cost too much, and tells each task what it may lack.
    fn judge_underflow(&mut self) {
        let Some(mut underflow) = self.underflow.take() else { return };
        let lost =
            underflow.lost_too_much(self.kernel.states.view().start, self.partition.fraction);
        let sound = ((1 << self.loader.tasks.len()) - 1) & !self.normaliser.unsound;
        self.loader.setup.runtime.guard(Guard::ChainUnderflow, lost & sound != 0);
        self.normaliser.unsound |= lost;
        let unconstrained = self.unconstrained.take();
        for (lane, task) in self.loader.tasks.iter_mut().enumerate() {
            task.missing = underflow.missing(lane, task.sequence.len);
            if let (Output::States(wanted), Some(all)) = (&mut task.output, &unconstrained) {
                wanted.summary.unconstrained = all.ratio(&self.partition, lane);
            }
        }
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
        if let Some(tables) = self.kernel.backward.tables() {
            tables.load::<SumProduct>(&mut self.loader, &steps, &mut self.normaliser)?;
        }
        let mut block = self.loader.load(&steps, interrupt)?;
        self.normaliser.take_weights(&mut block, costs.narrow);
        let underflow = self.underflow.as_mut();
        self.partition = with_narrow!(V, ALONG, costs.narrow, |NARROW| {
            if let Some(unconstrained) = &mut self.unconstrained {
                unconstrained.multiply_by_sums::<NARROW, ALONG>(&block);
            }
            self.kernel.backward_pass::<NARROW>(block, carry, table, self.partition, underflow)
        })?;
        interrupt.check(costs.work(ALONG).saturating_mul(steps.len()))
    }

    fn next_pause(&self, steps: &Range<usize>) -> usize {
        self.loader.next_probe(steps)
    }

    fn pause(&mut self, step: usize, carry: &[V]) -> Result<()> {
        self.loader.probe(step, carry)
    }

    fn turn(&mut self) -> Result<bool> {
        self.judge_underflow();
        let kind = self.loader.source.kind();
        let Setup { trellis, costs, runtime, .. } = self.loader.setup;
        let tables = self.loader.source.raw_tables().filter(|_| trellis.varies);
        let has_logits = kind == Kind::Logits || tables.is_some_and(|raw| raw.kind == Kind::Logits);
        let budget = if V::Float::DOUBLE { None } else { Some(costs.rounding_budget(trellis)?) };
        let log_partition = |lane: usize, len: usize, _| {
            // With each factor's largest entry at about 1, this is minus `rounding`'s shortfall.
            let log = self.partition.exponent.lanes()[lane].widen() * LN_2
                + self.partition.fraction.lanes()[lane].widen().ln();
            let drifts = log.is_finite() && -log > largest_shortfall(budget, has_logits, len);
            let total = log + self.normaliser.totals[lane] * kind.offset_unit();
            (!runtime.guard(Guard::ChainDrift, drifts)).then_some(total)
        };
        Ok(self.normaliser.finish(&mut self.loader, log_partition))
    }

    fn forward(
        &mut self,
        steps: Range<usize>,
        table: &[V],
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let Self { kernel, loader, .. } = self;
        let Setup { trellis, costs, .. } = loader.setup;
        if loader.tasks[0].output.is_followed() {
            let tables = kernel.backward.tables();
            return show::<V, SumProduct, ALONG>(loader, steps, table, tables, interrupt);
        }
        let make = || EdgeMatrix::new(loader.setup, Direction::Forward, interrupt);
        if let Some(tables) = get_or_make(&mut kernel.forward, make)?.tables() {
            tables.load::<SumProduct>(loader, &steps, &mut LogNormaliser::new())?;
        }
        let notable = match &loader.tasks[0].output {
            Output::States(wanted) => Some(wanted.notable),
            _ => None,
        };
        let width = if notable.is_some() { trellis.states.len() } else { trellis.labels };
        let out = loader.output(&steps, width)?;
        with_narrow!(V, ALONG, costs.narrow, |NARROW| {
            kernel.forward_pass::<NARROW>(table, out, notable.is_some())
        });
        interrupt.check(costs.work(ALONG).saturating_mul(steps.len()))?;
        let Some(notable) = notable else { return loader.store(steps, width) };
        let recorder = get_or_make(&mut kernel.recorder, || StepRecorder::new(notable))?;
        let tables = kernel.forward.as_mut().and_then(EdgeMatrix::tables).map(|own| &*own);
        with_narrow!(V, ALONG, costs.narrow, |NARROW| {
            recorder.record::<NARROW>(steps, table, tables, loader)
        })
    }
}
