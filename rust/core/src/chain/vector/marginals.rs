//! Marginals and the log partition, on rescaled weights.
//!
//! The backward pass gives each state and context the weight of all that can follow it. Their
//! ratios are transition probabilities, by which the forward pass carries a distribution, so only
//! the backward pass can lose anything to underflow.
//!
//! It loses at most `lost` per context and step. While every context's weight is far above that,
//! the loss is negligible in proportion, and stays so. From a step where one is not, a bound on
//! the missing weight is carried beside the weights, until it is negligible again. The result is
//! trusted if the bound ends far below the total.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::edges::{Direction, Forms, Product};
use super::feed::{Block, Feed, Lengths, Totals};
use super::graph::Graph;
use super::made;
use crate::chain::solver::Output;
use crate::chain::sweep::{Extent, Sweep, sweep};
use crate::chain::trellis::Trellis;
use crate::error::{Result, filled};
use crate::kind::Kind;
use crate::parallel::Ticker;
use crate::simd::math::{exponent, power_of_two, sum};
use crate::simd::product::SumProduct;
use crate::simd::{Float, Layout, Vector, vectorized};

/// The thresholds of the guard.
#[derive(Clone, Copy)]
struct Limits {
    /// The forward pass does not divide by a weight below this, and drops that context.
    smallest_divisor: f64,
    /// The most weight that a context can lose in one step.
    lost: f64,
    /// A share of a weight that may go missing at every step.
    negligible: f64,
    /// The share of the total that may be missing.
    tolerated: f64,
    /// The bound is stored times this, to stay clear of subnormals.
    lift: f64,
}

impl Limits {
    fn new<F: Float>(states: usize) -> Self {
        let smallest_divisor = 1e4 * F::TINY;
        let lost = smallest_divisor + 32.0 * (states + 2) as f64 * F::TINY;
        let (negligible, tolerated, lift) =
            if F::DOUBLE { (1e-20, 1e-11, 1e150) } else { (1e-9, 1e-6, 1e19) };
        Self { smallest_divisor, lost, negligible, tolerated, lift }
    }
}

pub struct Marginals<'a, V: Vector, const ALONG: bool> {
    trellis: &'a Trellis,
    forms: &'a Forms,
    graph: Graph<'a, V, ALONG>,
    backward: Product<V, SumProduct, ALONG>,
    forward: Option<Product<V, SumProduct, ALONG>>,
    /// A row of states, then a row of contexts: the forward pass's probabilities.
    scratch: Vec<V>,
    limits: Limits,
    work: usize,
}

impl<'a, V: Vector, const ALONG: bool> Marginals<'a, V, ALONG> {
    pub fn new(trellis: &'a Trellis, forms: &'a Forms) -> Result<Self> {
        let graph = Graph::new::<SumProduct>(trellis)?;
        Ok(Self {
            trellis,
            forms,
            backward: Product::new(trellis, forms, Direction::Backward, graph.shifts.edges)?,
            forward: None,
            scratch: filled(V::zero(), graph.state_cells + graph.context_cells)?,
            limits: Limits::new::<V::Float>(trellis.states.len()),
            work: 4 * if ALONG { forms.along_cost } else { forms.across_cost },
            graph,
        })
    }

    pub fn solve(
        &mut self,
        feed: Feed<V, ALONG>,
        table: &mut Vec<V>,
        ticker: &mut Ticker,
    ) -> Result<()> {
        let lengths = feed.lengths();
        let extent = Extent {
            len: lengths.longest(),
            row: self.graph.state_cells + self.graph.context_cells,
            carry: 2 * self.graph.context_cells + 1,
            block: feed.block(),
            returns: !matches!(feed.members[0].output, Output::Total),
        };
        let zero = V::zero();
        let tally = Tally {
            offsets: Totals::default(),
            exponents: zero,
            largest_term: zero,
            total: zero,
            unsound: 0,
        };
        let mut pass =
            Pass { kernel: self, feed, lengths, tally, is_guarded: true, is_bounding: false };
        sweep(&mut pass, extent, (table, zero), ticker)
    }
}

/// What the backward pass adds up for each sequence.
#[derive(Clone, Copy)]
struct Tally<V, const ALONG: bool> {
    /// The logarithms of what the emissions were divided by.
    offsets: Totals<ALONG>,
    /// The binary logarithms of what the contexts' weights were divided by.
    exponents: V,
    largest_term: V,
    /// The total weight that remains.
    total: V,
    /// A bit for each lane that has met a fault, or lost too much.
    unsound: u64,
}

struct Pass<'k, 'a, 'f, 'b, 'm, V: Vector, const ALONG: bool> {
    kernel: &'k mut Marginals<'a, V, ALONG>,
    feed: Feed<'f, 'b, 'm, V, ALONG>,
    lengths: Lengths<ALONG>,
    tally: Tally<V, ALONG>,
    /// False once the verdict is in, and blocks are only refilled.
    is_guarded: bool,
    /// Whether the carry holds a bound on each context's missing weight.
    is_bounding: bool,
}

impl<V: Vector, const ALONG: bool> Sweep for Pass<'_, '_, '_, '_, '_, V, ALONG> {
    type Cell = V;

    fn backward(
        &mut self,
        steps: Range<usize>,
        carry: &mut [V],
        table: &mut [V],
        ticker: &mut Ticker,
    ) -> Result<()> {
        let (kind, cells, lengths) = (self.feed.kind(), self.feed.cells(), &self.lengths);
        let Block { rows, allowed } = self.feed.load(steps.clone(), ticker)?;
        let Marginals { trellis, graph, backward: product, scratch, limits, work, .. } =
            &mut *self.kernel;
        let (state_cells, context_cells) = (graph.state_cells, graph.context_cells);
        let (carried, carry) = carry.split_at_mut(context_cells);
        let (missing, carried_scale) = carry.split_at_mut(context_cells);
        let missing_by_state = &mut scratch[..state_cells];
        let real_contexts =
            if ALONG { trellis.contexts - (context_cells - 1) * V::LANES } else { V::LANES };
        vectorized!(V, {
            let (zero, one) = (V::zero(), V::of(1.0));
            let (mut tally, mut scale, mut later) = (self.tally, carried_scale[0], &*carried);
            let is_real = V::first_lanes(real_contexts);
            let rows = rows
                .chunks_exact_mut(cells)
                .zip(table.chunks_exact_mut(state_cells + context_cells));
            for (index, (weights, row)) in rows.enumerate().rev() {
                let step = steps.start + index;
                let (states, contexts) = row.split_at_mut(state_cells);
                let read = kind.to_weights::<V, ALONG>(weights);
                if !allowed.is_empty() {
                    for (weight, &allowed) in weights.iter_mut().zip(&allowed[index * cells..]) {
                        *weight = *weight * allowed;
                    }
                }
                let norm = if kind == Kind::Probs { one / read.total } else { one };
                let factor = scale * norm;
                let (mut present, mut goes_on) =
                    (V::first_lanes(V::LANES), V::first_lanes(V::LANES));
                if lengths.all_have(step + 1) {
                    graph.combine(
                        weights,
                        later,
                        states,
                        #[inline(always)]
                        |weight, value, _| weight * (value * factor),
                    );
                } else {
                    (present, goes_on) = (lengths.having::<V>(step), lengths.having::<V>(step + 1));
                    graph.combine(
                        weights,
                        later,
                        states,
                        #[inline(always)]
                        |weight, value, end| {
                            weight * V::select(goes_on, value * factor, end * norm)
                        },
                    );
                }
                // What this step loses: of the weights, and of the bound itself.
                let mut lost = V::of(limits.lost * limits.lift);
                if self.is_bounding {
                    graph.combine(
                        weights,
                        missing,
                        missing_by_state,
                        #[inline(always)]
                        |weight, missing, _| V::select(goes_on, weight * (missing * factor), zero),
                    );
                    let carried =
                        V::select(goes_on, Layout::<ALONG>::sum(sum(missing)) * factor, zero);
                    lost = carried.mul_add(V::of(limits.lost), lost);
                }
                let offset = V::select(present, read.offset, zero);
                tally.offsets.add(offset);
                tally.largest_term = tally.largest_term.max(offset.abs());
                tally.unsound |= V::bitmask(present & !read.sound);
                if step == 0 {
                    tally.total = dot::<V, ALONG>(graph.start(), states);
                    if self.is_bounding {
                        lost = lost + dot::<V, ALONG>(graph.start(), missing_by_state);
                    }
                    let tolerated = tally.total * V::of(limits.tolerated * limits.lift);
                    tally.unsound |= V::bitmask(!lost.at_most(tolerated));
                    break;
                }

                product.apply(states, contexts);
                let (&last, rest) = contexts.split_last().expect("a trellis has contexts");
                let (mut top, mut least) = (last, V::select(is_real, last, one));
                for &value in rest {
                    (top, least) = (top.max(value), least.min(value));
                }
                let unit = V::select(present, power_of_two(Layout::<ALONG>::max(top)), one);
                scale = one / unit;
                tally.exponents = tally.exponents + exponent(unit);
                let is_small = present & least.less(V::of(limits.lost / limits.negligible));
                if self.is_bounding || (self.is_guarded && V::bitmask(is_small) != 0) {
                    if self.is_bounding {
                        product.apply(missing_by_state, missing);
                    } else {
                        missing.fill(zero);
                    }
                    let mut matters = is_small;
                    for (cell, (missing, &value)) in missing.iter_mut().zip(&*contexts).enumerate()
                    {
                        let counts =
                            if cell + 1 == context_cells { present & is_real } else { present };
                        *missing = V::select(counts, *missing + lost, zero);
                        matters = matters
                            | (counts
                                & !missing.at_most(value * V::of(limits.negligible * limits.lift)));
                    }
                    self.is_bounding = V::bitmask(matters & lengths.having::<V>(step)) != 0;
                }
                later = contexts;
                ticker.tick(*work)?;
            }
            (self.tally, carried_scale[0]) = (tally, scale);
            Ok(())
        })?;
        carried.copy_from_slice(&table[state_cells..][..context_cells]);
        Ok(())
    }

    fn turn(&mut self, _: &[V], _: &[V]) -> Result<bool> {
        (self.is_guarded, self.is_bounding) = (false, false);
        let Tally { offsets, exponents, largest_term, total, unsound } = self.tally;
        let (shifts, offset_unit) = (self.kernel.graph.shifts, self.feed.kind().offset_unit());
        let (sound, largest_term) = vectorized!(V, {
            (
                Layout::<ALONG>::all::<V>(!V::from_bitmask(unsound)),
                largest_term.max(V::of(shifts.largest())),
            )
        });
        Ok(self.feed.finish(sound, largest_term, |lane, _| {
            let rescaled =
                exponents.lanes()[lane].widen() * LN_2 + total.lanes()[lane].widen().ln();
            rescaled + offsets.0[lane] * offset_unit + shifts.total(self.lengths.of(lane))
        }))
    }

    fn forward(&mut self, steps: Range<usize>, table: &[V], ticker: &mut Ticker) -> Result<()> {
        let Marginals { trellis, forms, graph, forward, scratch, limits, work, .. } =
            &mut *self.kernel;
        let product =
            made(forward, || Product::new(trellis, forms, Direction::Forward, graph.shifts.edges))?;
        let (flow, mass) = scratch.split_at_mut(graph.state_cells);
        let by_state = matches!(self.feed.members[0].output, Output::States(_));
        let width = if by_state { trellis.states.len() } else { trellis.labels };
        let cells = Layout::<ALONG>::cells::<V>(width);
        let rows = || table.chunks_exact(graph.state_cells + graph.context_cells);
        let out = self.feed.output(steps.len(), width)?;
        vectorized!(V, {
            for ((step, row), out) in steps.clone().zip(rows()).zip(out.chunks_exact_mut(cells)) {
                let (states, contexts) = row.split_at(graph.state_cells);
                if step == 0 {
                    flow.copy_from_slice(graph.start());
                } else {
                    for (mass, &value) in mass.iter_mut().zip(contexts) {
                        *mass = V::select(
                            value.less(V::of(limits.smallest_divisor)),
                            V::zero(),
                            *mass / value,
                        );
                    }
                    product.apply(mass, flow);
                }
                for (flow, &state) in flow.iter_mut().zip(states) {
                    *flow = *flow * state;
                }
                let scale = V::of(1.0) / Layout::<ALONG>::sum(sum(flow));
                if by_state {
                    graph.normalise(flow, scale, out, mass);
                } else {
                    graph.distribute(flow, scale, out, mass);
                }
                ticker.tick(*work)?;
            }
            Ok(())
        })?;
        self.feed.store(0, steps.clone(), width)?;
        if !by_state {
            return Ok(());
        }
        for (out, row) in self.feed.output(steps.len(), width)?.chunks_exact_mut(cells).zip(rows())
        {
            out.copy_from_slice(&row[..cells]);
        }
        self.feed.store(1, steps, width)
    }
}

#[inline(always)]
fn dot<V: Vector, const ALONG: bool>(a: &[V], b: &[V]) -> V {
    let mut total = V::zero();
    for (&a, &b) in a.iter().zip(b) {
        total = a.mul_add(b, total);
    }
    Layout::<ALONG>::sum(total)
}
