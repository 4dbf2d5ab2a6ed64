//! A posterior as a Markov chain that runs forward, whichever kernel has solved it.

use std::ops::Range;

use super::Model;
use super::batch::Job;
use super::exact::{self, Combine, Flow, Reader, Score, Step};
use super::sequences::Sequence;
use super::solver::{Member, Output, Solver};
use super::sweep::TABLE_BYTES;
use crate::error::{Result, filled, grown};
use crate::parallel::Ticker;
use crate::rows::FloatsMut;
use crate::runtime::{Kernel, Runtime};
use crate::simd::MAX_LANES;

/// States or contexts, each with a probability.
pub type Shares = Vec<(usize, f64)>;

/// Follows a sequence step by step.
pub trait Visitor {
    /// `states` has each state's probability at `step`. `choices(context, shares)` sets `shares` to
    /// the states that can follow `context` into it, with their probabilities of doing so.
    fn visit(
        &mut self,
        step: usize,
        states: &[f64],
        choices: impl Fn(usize, &mut Shares),
        ticker: &mut Ticker,
    ) -> Result<()>;
}

/// One thread's walks through the sequences of a group.
pub struct Walker<'a> {
    model: &'a Model<'a>,
    runtime: Runtime<'a>,
    solver: Solver<'a>,
    /// The weights of the trellis's edges, divided by the largest.
    edge_weights: Vec<f64>,
    /// What [`Output::States`] gave. Float64 even for float32 input: the kernel that vouches for a
    /// sequence may be the float64 one, whose weights would underflow.
    tables: Vec<f64>,
    /// For each member that a vector kernel solved, its part of `tables` and its total.
    solved: [Option<(Range<usize>, Score)>; MAX_LANES],
}

impl<'a> Walker<'a> {
    pub fn new(model: &'a Model<'a>, solver: Solver<'a>, runtime: &Runtime<'a>) -> Self {
        let (edge_weights, tables, solved) = Default::default();
        Self { model, runtime: *runtime, solver, edge_weights, tables, solved }
    }

    /// Takes on a group.
    pub fn prepare<T, U>(&mut self, jobs: &[Job<T, U>], ticker: &mut Ticker) -> Result<()> {
        self.solved.fill(None);
        let trellis = self.solver.trellis();
        let size = |job: &Job<T, U>| job.sequence.len.saturating_mul(2 * trellis.states.len());
        let cells = jobs.iter().map(size).fold(0, usize::saturating_add);
        // The exact engine is slower, but keeps no whole table.
        if trellis.varies || cells > 4 * TABLE_BYTES / size_of::<f64>() {
            return Ok(());
        }
        if self.edge_weights.is_empty() {
            let logs = &trellis.edges.weights[..trellis.edge_count()];
            let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            for (weight, log) in
                grown(&mut self.edge_weights, 0.0, logs.len())?.iter_mut().zip(logs)
            {
                *weight = (log - top).exp();
            }
        }
        let mut space = grown(&mut self.tables, 0.0, cells)?;
        let members = jobs.iter().map(|job| {
            let own = space.split_off_mut(..size(job)).unwrap_or_default();
            Member::new(&job.sequence, Output::States(FloatsMut::F64(own)))
        });
        let mut members: Vec<_> = members.collect();
        self.solver.solve_with_vectors(&mut self.model, &mut members, ticker)?;
        let mut end = 0;
        for ((solved, member), job) in self.solved.iter_mut().zip(members).zip(jobs) {
            end += size(job);
            *solved = member.total.and_then(Result::ok).map(|total| (end - size(job)..end, total));
        }
        Ok(())
    }

    /// Shows `visitor` each step of a sequence of the group, if it has any path. Returns the log
    /// partition.
    pub fn walk(
        &mut self,
        sequence: &Sequence,
        visitor: &mut impl Visitor,
        ticker: &mut Ticker,
    ) -> Result<Score> {
        let Some((cells, total)) = self.solved[sequence.member].clone() else {
            return self.walk_exactly(sequence, visitor, ticker);
        };
        let (trellis, count) = (self.solver.trellis(), self.solver.trellis().states.len());
        let (states, weights) = self.tables[cells].split_at(sequence.len * count);
        for (step, states) in states.chunks_exact(count).enumerate() {
            let choices = |context: usize, shares: &mut Shares| {
                let (range, weights) = (trellis.edges.range(context), &weights[step * count..]);
                let edges =
                    trellis.edges.targets[range.clone()].iter().map(|&state| state as usize);
                shares.clear();
                shares.extend(
                    edges
                        .zip(&self.edge_weights[range])
                        .map(|(state, edge)| (state, edge * weights[state]))
                        .filter(|&(_, weight)| weight > 0.0),
                );
                let total: f64 = shares.iter().map(|(_, share)| share).sum();
                shares.iter_mut().for_each(|(_, share)| *share /= total);
            };
            visitor.visit(step, states, choices, ticker)?;
        }
        Ok(total)
    }

    fn walk_exactly(
        &mut self,
        sequence: &Sequence,
        visitor: &mut impl Visitor,
        ticker: &mut Ticker,
    ) -> Result<Score> {
        self.runtime.count(Kernel::Exact, usize::from(sequence.len > 0));
        let trellis = self.solver.trellis();
        let mut reader = Reader::new(trellis, &mut self.model, sequence);
        let (mut flow, mut states) = (Flow::new(trellis)?, filled(0.0, trellis.states.len())?);
        let work = reader.work();
        let mut walk = |step: &Step, ticker: &mut Ticker| {
            states.fill(0.0);
            flow.advance(step, |_, choices, mass| {
                choices.iter().for_each(|&(state, share)| states[state] += mass * share);
            });
            let choices = |context, shares: &mut Shares| step.choices(context, shares);
            visitor.visit(step.index, &states, choices, ticker)?;
            ticker.tick(work)
        };
        exact::solve(&mut reader, Combine::Sum, Some(&mut walk), ticker)
    }
}

/// The choices of the contexts that one step has asked about, so that each is worked out once.
#[derive(Default)]
pub struct Memo {
    /// For each context, the round in which it was last asked about, and its shares then.
    known: Vec<(u64, Shares)>,
    round: u64,
}

impl Memo {
    /// Forgets everything, and makes room for `contexts` of them. Each step starts with this.
    pub fn reset(&mut self, contexts: usize) -> Result<()> {
        self.round += 1;
        grown(&mut self.known, Default::default(), contexts).map(drop)
    }

    /// The shares of `context`, which `set` works out if need be.
    #[inline]
    pub fn get(&mut self, context: usize, set: impl FnOnce(usize, &mut Shares)) -> &Shares {
        let (round, shares) = &mut self.known[context];
        if std::mem::replace(round, self.round) != self.round {
            set(context, shares);
        }
        shares
    }
}
