//! The best path.
//!
//! Every factor is shifted so that its best is 0, and the contexts' values are shifted likewise at
//! each step. Then all terms have one sign, and a sum's rounding error is in proportion to the
//! value that it gives. So the result is precise if no context's finite value is ever far below 0.

use std::ops::Range;

use super::edges::{Direction, Forms, Product, Pruning};
use super::feed::{Block, Feed, Lengths, Totals};
use super::graph::Graph;
use super::pruned::Pruner;
use super::trace::Trace;
use crate::chain::sweep::{Extent, Sweep, sweep};
use crate::chain::trellis::Trellis;
use crate::error::Result;
use crate::kind::{Kind, for_kind};
use crate::parallel::Ticker;
use crate::runtime::Guard;
use crate::simd::math::largest;
use crate::simd::product::MaxPlus;
use crate::simd::{Float, Layout, Vector, vectorized};

/// How far below the best a value may be, in the source's units, to be rounded finely enough.
fn deepest_trusted<F: Float>() -> f64 {
    if F::DOUBLE { 4e6 } else { 1024.0 }
}

pub struct BestPath<'a, V: Vector, const ALONG: bool> {
    graph: Graph<'a, V, ALONG>,
    product: Product<V, MaxPlus, ALONG>,
    pruner: Option<Pruner<V>>,
    trace: Trace<'a, V, ALONG>,
    work: usize,
}

impl<'a, V: Vector, const ALONG: bool> BestPath<'a, V, ALONG> {
    pub fn new(trellis: &'a Trellis, forms: &Forms) -> Result<Self> {
        let graph = Graph::new::<MaxPlus>(trellis)?;
        let pruner = (ALONG && forms.pruning != Pruning::Never)
            .then(|| Pruner::new(trellis, graph.shifts.edges, forms.pruning == Pruning::Always));
        Ok(Self {
            pruner: pruner.transpose()?,
            product: Product::new(trellis, forms, Direction::Backward, graph.shifts.edges)?,
            trace: Trace::new(trellis, forms, graph.shifts)?,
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
            row: self.graph.state_cells,
            carry: self.graph.context_cells + 1,
            block: feed.block(self.work),
            returns: true,
        };
        self.trace.restart();
        let tally = Tally {
            totals: Totals::default(),
            deepest: V::zero(),
            largest_term: V::zero(),
            unsound: 0,
        };
        sweep(&mut Pass { kernel: self, feed, lengths, tally }, extent, (table, V::zero()), ticker)
    }
}

/// What the backward pass adds up for each sequence.
#[derive(Clone, Copy)]
struct Tally<V, const ALONG: bool> {
    /// All that was subtracted.
    totals: Totals<ALONG>,
    deepest: V,
    largest_term: V,
    /// A bit for each lane that has met a fault.
    unsound: u64,
}

struct Pass<'k, 'a, 'f, 'b, 'm, V: Vector, const ALONG: bool> {
    kernel: &'k mut BestPath<'a, V, ALONG>,
    feed: Feed<'f, 'b, 'm, V, ALONG>,
    lengths: Lengths<ALONG>,
    tally: Tally<V, ALONG>,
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
            to_shifted_scores(kind, (&mut *rows, allowed, cells), (first, lengths), self.tally);
        let BestPath { graph, product, pruner, work, .. } = &mut *self.kernel;
        let (values, carried_shift) = carry.split_at_mut(graph.context_cells);
        let (mut shift, mut graph) = (carried_shift[0], graph.view());
        (self.tally, carried_shift[0]) = vectorized!(V, move {
            let (zero, impossible) = (V::zero(), V::of(f64::NEG_INFINITY));
            let rows = rows.chunks_exact(cells).zip(table.chunks_exact_mut(graph.start.len()));
            for (index, (scores, states)) in rows.enumerate().rev() {
                let step = first + index;
                ahead.fetch(index);
                if lengths.all_have(step + 1) {
                    graph.combine(scores, values, states, #[inline(always)] |score, value, _| score + (value - shift));
                } else {
                    let goes_on = lengths.having::<V>(step + 1);
                    graph.combine(scores, values, states, #[inline(always)] |score, value, end| {
                        score + V::select(goes_on, value - shift, end)
                    });
                }
                let (mut best, mut deepest) = (impossible, zero);
                if step > 0 {
                    match pruner {
                        Some(pruner) if ALONG => pruner.apply(product, states, values),
                        _ => product.apply(states, values),
                    }
                    for &value in &*values {
                        best = best.max(value);
                        deepest = deepest.min(V::select(impossible.less(value), value, zero));
                    }
                    shift = Layout::<ALONG>::max(best);
                } else {
                    for (&start, &state) in graph.start.iter().zip(&*states) {
                        best = best.max(start + state);
                    }
                    shift = Layout::<ALONG>::max(best);
                    deepest = shift;
                }
                let present = lengths.having::<V>(step);
                tally.totals.add(V::select(present, shift, zero));
                tally.deepest = tally.deepest.min(V::select(present, deepest, zero));
            }
            (tally, shift)
        });
        ticker.tick(work.saturating_mul(steps.len()))
    }

    fn turn(&mut self, _: &[V], _: &[V]) -> Result<bool> {
        let (Tally { totals, deepest, largest_term, unsound }, shifts) =
            (self.tally, self.kernel.graph.shifts);
        let (sound, deepest, largest_term) = vectorized!(V, {
            let sound = Layout::<ALONG>::all::<V>(!V::from_bitmask(unsound));
            (sound, Layout::<ALONG>::min(deepest), largest_term.max(V::of(shifts.largest())))
        });
        let runtime = self.feed.runtime;
        Ok(self.feed.finish(sound, largest_term, |lane, unit| {
            let is_precise = -deepest.lanes()[lane].widen() <= deepest_trusted::<V::Float>() * unit;
            runtime.guard(Guard::PathDepth, !is_precise);
            if is_precise { totals.0[lane] + shifts.total(self.lengths.of(lane)) } else { f64::NAN }
        }))
    }

    fn forward(&mut self, steps: Range<usize>, table: &[V], _: &mut Ticker) -> Result<()> {
        self.kernel.trace.follow(steps, table, self.feed.members)
    }
}

/// Turns rows of `cells` cells, from step `first` on, into log weights whose largest is 0.
fn to_shifted_scores<V: Vector, const ALONG: bool>(
    kind: Kind,
    (rows, allowed, cells): (&mut [V], &[V], usize),
    (first, lengths): (usize, Lengths<ALONG>),
    mut tally: Tally<V, ALONG>,
) -> Tally<V, ALONG> {
    vectorized!(V, move {
        let mut unsound = V::first_lanes(0);
        for_kind!(kind, {
            for (index, scores) in rows.chunks_exact_mut(cells).enumerate() {
                let (mut top, sound) = kind.to_scores::<V, ALONG>(scores);
                if !allowed.is_empty() {
                    for (score, &allowed) in scores.iter_mut().zip(&allowed[index * cells..]) {
                        *score = V::select(V::zero().less(allowed), *score, V::of(f64::NEG_INFINITY));
                    }
                    top = largest(scores);
                }
                let present = lengths.having::<V>(first + index);
                let top = V::select(present, Layout::<ALONG>::max(top), V::zero());
                for score in scores {
                    *score = *score - top;
                }
                tally.totals.add(top);
                tally.largest_term = tally.largest_term.max(top.abs());
                unsound = unsound | (present & !sound);
            }
        });
        Tally { unsound: tally.unsound | V::bitmask(unsound), ..tally }
    })
}
