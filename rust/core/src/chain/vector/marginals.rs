//! Marginals and the log partition, on rescaled weights.
//!
//! The backward pass gives each state and context the weight of all that can follow it. Their
//! ratios are transition probabilities, by which the forward pass carries a distribution, so only
//! the backward pass can lose anything to underflow.
//! [`Underflow`] keeps count of that.

use std::f64::consts::LN_2;
use std::ops::Range;

use super::edges::{Direction, Forms, Product};
use super::feed::{Block, Feed, Lengths, Totals};
use super::graph::Graph;
use super::made;
use super::underflow::{Underflow, smallest_divisor};
use crate::chain::solver::Output;
use crate::chain::sweep::{Extent, Sweep, sweep};
use crate::chain::trellis::Trellis;
use crate::error::{Result, filled};
use crate::kind::{Kind, for_kind};
use crate::parallel::Ticker;
use crate::runtime::Guard;
use crate::simd::math::{dot, exponent, power_of_two};
use crate::simd::product::SumProduct;
use crate::simd::{Float, Layout, Vector, vectorized};

pub struct Marginals<'a, V: Vector, const ALONG: bool> {
    trellis: &'a Trellis,
    forms: &'a Forms,
    graph: Graph<'a, V, ALONG>,
    backward: Product<V, SumProduct, ALONG>,
    forward: Option<Product<V, SumProduct, ALONG>>,
    /// The forward pass's rows: one of states, and two of contexts.
    scratch: Vec<V>,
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
            scratch: filled(V::zero(), graph.state_cells + 2 * graph.context_cells)?,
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
            carry: self.graph.context_cells + 1,
            block: feed.block(self.work),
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
        let underflow = Some(Underflow::new(self.trellis));
        sweep(
            &mut Pass { kernel: self, feed, lengths, tally, underflow },
            extent,
            (table, zero),
            ticker,
        )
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
    /// Gone once the verdict is in, and blocks are only refilled.
    underflow: Option<Underflow<V, ALONG>>,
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
        let (kind, cells, lengths) = (self.feed.kind(), self.feed.cells(), self.lengths);
        let Block { rows, allowed, ahead } = self.feed.load(steps.clone(), ticker)?;
        let first = steps.start;
        let mut tally =
            to_weights(kind, (&mut *rows, allowed, cells), (first, lengths), self.tally);
        let Marginals { trellis, graph, backward: product, work, .. } = &mut *self.kernel;
        let (state_cells, context_cells) = (graph.state_cells, graph.context_cells);
        let (carried, carried_scale) = carry.split_at_mut(context_cells);
        let real_contexts =
            if ALONG { trellis.contexts - (context_cells - 1) * V::LANES } else { V::LANES };
        let (mut scale, mut graph, mut underflow) =
            (carried_scale[0], graph.view(), self.underflow.as_mut());
        let (mut later, table_rows) =
            (&*carried, table.chunks_exact_mut(state_cells + context_cells));
        (self.tally, carried_scale[0]) = vectorized!(V, move {
            let (one, is_real) = (V::of(1.0), V::first_lanes(real_contexts));
            let floor = V::of(underflow.as_ref().map_or(0.0, |underflow| underflow.floor()));
            let mut is_bounding = underflow.as_ref().is_some_and(|underflow| underflow.is_bounding());
            for (index, (weights, row)) in rows.chunks_exact(cells).zip(table_rows).enumerate().rev() {
                let (step, (states, contexts)) = (first + index, row.split_at_mut(state_cells));
                ahead.fetch(index);
                let (present, goes_on) = (lengths.having::<V>(step), lengths.having::<V>(step + 1));
                if lengths.all_have(step + 1) {
                    graph.combine(weights, later, states, #[inline(always)] |weight, value, _| weight * (value * scale));
                } else {
                    graph.combine(weights, later, states, #[inline(always)] |weight, value, end| {
                        weight * V::select(goes_on, value * scale, end)
                    });
                }
                if let (true, Some(underflow)) = (is_bounding, &mut underflow) {
                    underflow.carry_to_states(&mut graph, weights, scale, goes_on);
                }
                if step == 0 {
                    tally.total = dot::<V, ALONG>(graph.start, states);
                    break;
                }
                product.apply(states, contexts);
                let (&last, rest) = contexts.split_last().expect("a trellis has contexts");
                let (mut top, mut least) = (last, V::select(is_real, last, one));
                for &value in rest {
                    (top, least) = (top.max(value), least.min(value));
                }
                let unit = V::select(present, power_of_two(Layout::<ALONG>::max(top)), one);
                (scale, tally.exponents) = (one / unit, tally.exponents + exponent(unit));
                if (is_bounding || V::bitmask(present & least.less(floor)) != 0)
                    && let Some(underflow) = &mut underflow
                {
                    is_bounding = underflow.carry_to_contexts(product, contexts, (present, is_real))?;
                }
                later = contexts;
            }
            Ok((tally, scale))
        })?;
        carried.copy_from_slice(&table[state_cells..][..context_cells]);
        ticker.tick(work.saturating_mul(steps.len()))
    }

    fn turn(&mut self, _: &[V], _: &[V]) -> Result<bool> {
        if let Some(underflow) = self.underflow.take() {
            let lost = underflow.lost_too_much(self.kernel.graph.view().start, self.tally.total);
            let in_use = (1 << self.feed.members.len()) - 1;
            self.feed
                .runtime
                .guard(Guard::ChainUnderflow, lost & in_use & !self.tally.unsound != 0);
            self.tally.unsound |= lost;
        }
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
        let Marginals { trellis, forms, graph, forward, scratch, work, .. } = &mut *self.kernel;
        let product =
            made(forward, || Product::new(trellis, forms, Direction::Forward, graph.shifts.edges))?;
        let (flow, scratch) = scratch.split_at_mut(graph.state_cells);
        let (sums, ratios) = scratch.split_at_mut(graph.context_cells);
        let by_state = matches!(self.feed.members[0].output, Output::States(_));
        let width = if by_state { trellis.states.len() } else { trellis.labels };
        let rows = table.chunks_exact(graph.state_cells + graph.context_cells);
        let (cells, first, graph) = (Layout::<ALONG>::cells::<V>(width), steps.start, graph.view());
        let ((out, ahead), weights) = (self.feed.output(&steps, width)?, rows.clone());
        vectorized!(V, move {
            let (one, smallest) = (V::of(1.0), V::of(smallest_divisor::<V::Float>()));
            for (index, (row, out)) in rows.zip(out.chunks_exact_mut(cells)).enumerate() {
                ahead.fetch(index);
                let (states, contexts) = row.split_at(flow.len());
                if first + index == 0 {
                    let scale = one / dot::<V, ALONG>(graph.start, states);
                    for (flow, &start) in flow.iter_mut().zip(graph.start) {
                        *flow = start * scale;
                    }
                } else {
                    let masses = graph.by_context(flow, sums);
                    for ((ratio, &mass), &value) in ratios.iter_mut().zip(masses).zip(contexts) {
                        *ratio = mass / value.max(smallest);
                    }
                    product.apply(ratios, flow);
                }
                for (flow, &state) in flow.iter_mut().zip(states) {
                    *flow = *flow * state;
                }
                graph.normalise(flow, by_state, out);
            }
        });
        ticker.tick(work.saturating_mul(steps.len()))?;
        self.feed.store(0, steps.clone(), width)?;
        if !by_state {
            return Ok(());
        }
        for (out, row) in self.feed.output(&steps, width)?.0.chunks_exact_mut(cells).zip(weights) {
            out.copy_from_slice(&row[..cells]);
        }
        self.feed.store(1, steps, width)
    }
}

/// Turns rows of `cells` cells, from step `first` on, into weights below 2.
fn to_weights<V: Vector, const ALONG: bool>(
    kind: Kind,
    (rows, allowed, cells): (&mut [V], &[V], usize),
    (first, lengths): (usize, Lengths<ALONG>),
    mut tally: Tally<V, ALONG>,
) -> Tally<V, ALONG> {
    vectorized!(V, move {
        let mut unsound = V::first_lanes(0);
        for_kind!(kind, {
            for (index, weights) in rows.chunks_exact_mut(cells).enumerate() {
                let (read, present) = (kind.to_weights::<V, ALONG>(weights), lengths.having::<V>(first + index));
                if kind == Kind::Probs {
                    let inverse = V::of(1.0) / read.total;
                    for weight in weights {
                        *weight = *weight * inverse;
                    }
                }
                let offset = V::select(present, read.offset, V::zero());
                tally.offsets.add(offset);
                tally.largest_term = tally.largest_term.max(offset.abs());
                unsound = unsound | (present & !read.sound);
            }
        });
        for (weight, &allowed) in rows.iter_mut().zip(allowed) {
            *weight = *weight * allowed;
        }
        Tally { unsound: tally.unsound | V::bitmask(unsound), ..tally }
    })
}
