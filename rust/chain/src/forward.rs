//! A posterior as a Markov chain that runs forward, whichever kernel has solved it.
//!
//! After the backward pass, a context leads to a state with a probability in proportion to the
//! edge's weight times the weight of all paths on from that state. Pair marginals and spans need
//! only those probabilities, and each state's own.

use minrisk_base::batch::{Item, per_item};
use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::{try_collect, try_grow, try_reserve, try_vec};
use minrisk_base::runtime::Runtime;
use minrisk_base::simd::MAX_LANES;

use super::exact::{self, Combine, Flow, Lossless, Reader, Step};
use super::model::Model;
use super::solver::{ChainSolver, Precision};
use super::sweep::TABLE_BYTES;
use super::task::{NotableSteps, Output, Summary, Task};
use super::trellis::Trellis;

/// The most that a group's records may take. The exact engine is slower, but keeps no whole table.
const MOST_RECORD_BYTES: usize = 4 * TABLE_BYTES;

/// States or contexts, each with a probability.
pub type Shares = Vec<(usize, f64)>;

/// Follows a sequence step by step.
pub trait Visitor {
    /// `states` has each state's probability at `step`. `choices(context, shares)` sets `shares` to
    /// states with their probabilities of following `context` into it. Those left out have none.
    fn visit(
        &mut self,
        step: usize,
        states: &[f64],
        choices: impl Fn(usize, &mut Shares),
        interrupt: &mut InterruptCheck,
    ) -> Result<()>;
}

/// One thread's walks through the sequences of a group.
pub struct Walker<'a> {
    model: &'a Model<'a>,
    runtime: Runtime<'a>,
    solver: ChainSolver<'a>,
    /// For each state, the probability from which a visitor must see its step, and the next.
    notable: &'a [f64],
    /// What [`Summary::skipped`] counts each state for.
    pub values: &'a [f64],
    /// Whether to use no vector kernel.
    pub is_exact: bool,
    /// The weights of the trellis's edges, divided by the largest.
    edge_weights: Vec<f64>,
    records: [Record; MAX_LANES],
}

/// What [`NotableSteps`] gave for a sequence. Float64 even for float32 input: the float64 kernel
/// may have finished it, and its weights would underflow.
#[derive(Default)]
struct Record {
    steps: Vec<usize>,
    rows: Vec<f64>,
    /// The log partition, if a vector kernel found it.
    total: Option<f64>,
    summary: Summary,
    missing: f64,
    is_refined: bool,
}

impl Record {
    #[inline]
    fn clear(&mut self) {
        self.steps.clear();
        self.rows.clear();
        self.total = None;
        self.summary = Summary::default();
        self.missing = 0.0;
    }
}

impl<'a> Walker<'a> {
    pub fn new(
        model: &'a Model<'a>,
        solver: ChainSolver<'a>,
        notable: &'a [f64],
        runtime: &Runtime<'a>,
    ) -> Self {
        Self {
            model,
            runtime: *runtime,
            solver,
            notable,
            values: &[],
            is_exact: false,
            edge_weights: Vec::new(),
            records: Default::default(),
        }
    }

    /// Takes on some sequences of a group, longest first.
    pub fn prepare(&mut self, group: &[&Item], interrupt: &mut InterruptCheck) -> Result<()> {
        self.solve(group, false, interrupt)
    }

    /// Solves a sequence again, with less underflow: in float64, and after that in log space.
    pub fn refine(&mut self, sequence: &Item, interrupt: &mut InterruptCheck) -> Result<()> {
        let record = &mut self.records[sequence.member];
        if record.is_refined || self.model.emissions.is_double() {
            record.clear();
            return Ok(());
        }
        self.solve(&[sequence], true, interrupt)
    }

    fn solve(
        &mut self,
        group: &[&Item],
        is_refined: bool,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        for sequence in group {
            self.records[sequence.member].clear();
            self.records[sequence.member].is_refined = is_refined;
        }
        let trellis = self.solver.trellis();
        let size = |sequence: &&Item| sequence.len.saturating_mul(step_size(trellis));
        let cells = group.iter().map(size).fold(0, usize::saturating_add);
        // With every edge recorded, the vectors gain too little to be worth as much memory.
        let most_bytes = if trellis.varies { TABLE_BYTES } else { MOST_RECORD_BYTES };
        if self.is_exact || cells > most_bytes / size_of::<f64>() {
            return Ok(());
        }
        if self.edge_weights.is_empty() {
            let logs = &trellis.edges.weights[..trellis.edge_count()];
            let top = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            self.edge_weights = try_collect(logs.iter().map(|log| (log - top).exp()))?;
        }
        let mut records = self.records.each_mut().map(Some);
        let tasks = group.iter().map(|sequence| {
            let Record { steps, rows, summary, .. } =
                records[sequence.member].take().expect("a group has each sequence once");
            let wanted =
                NotableSteps { notable: self.notable, steps, rows, values: self.values, summary };
            Task::new(sequence, Output::States(wanted))
        });
        let tasks = tasks.collect();
        self.solver.least = if is_refined { Precision::Double } else { Precision::Single };
        let totals = self.solver.solve_if_precise(&mut self.model, tasks, interrupt)?;
        self.solver.least = Precision::Single;
        for (sequence, total) in group.iter().zip(totals) {
            let record = &mut self.records[sequence.member];
            record.total = total;
            record.missing = self.solver.missing(sequence);
        }
        Ok(())
    }

    /// If a vector kernel has solved a prepared sequence: its log partition, its summary, and a
    /// bound on the probability that underflow took.
    #[inline]
    pub fn known(&self, sequence: &Item) -> Option<(f64, Summary, f64)> {
        let record = &self.records[sequence.member];
        Some((record.total?, record.summary, record.missing))
    }

    /// The log partitions of any sequences of a group, where a vector kernel finds them.
    pub fn totals(
        &mut self,
        group: &[&Item],
        interrupt: &mut InterruptCheck,
    ) -> Result<Vec<Option<f64>>> {
        let tasks = group.iter().map(|sequence| Task::new(sequence, Output::Total));
        self.solver.solve_if_precise(&mut self.model, tasks.collect(), interrupt)
    }

    /// The log partition of any sequence, by the exact engine; none if it has a fault or overflows.
    pub fn total(
        &mut self,
        sequence: &Item,
        interrupt: &mut InterruptCheck,
    ) -> Result<Option<f64>> {
        let trellis = self.solver.trellis();
        let mut reader = Reader::new(trellis, &mut self.model, sequence, &self.runtime);
        Ok(per_item(exact::solve(&mut reader, Combine::Sum, None, interrupt))?.ok())
    }

    /// A log partition with all its digits, even if it overflows.
    pub fn exact_total(
        &mut self,
        sequence: &Item,
        interrupt: &mut InterruptCheck,
    ) -> Result<Lossless> {
        let trellis = self.solver.trellis();
        let mut reader = Reader::new(trellis, &mut self.model, sequence, &self.runtime);
        reader.check(interrupt)?;
        exact::solve_in(&mut reader, Combine::Sum, None, interrupt)
    }

    /// Shows `visitor` the steps of a sequence of the group, if it has any path. It may leave out
    /// those that no notable state calls for. Returns the log partition, or -inf.
    #[inline]
    pub fn walk(
        &mut self,
        sequence: &Item,
        visitor: &mut impl Visitor,
        interrupt: &mut InterruptCheck,
    ) -> Result<f64> {
        let Record { steps, rows, total: Some(total), .. } = &self.records[sequence.member] else {
            return self.walk_exactly(sequence, visitor, interrupt);
        };
        let trellis = self.solver.trellis();
        let count = self.notable.len();
        let size = step_size(trellis);
        for (index, &step) in steps.iter().enumerate() {
            let (states, weights) = rows[index * size..].split_at(count);
            let edge_weights = if trellis.varies { &weights[count..] } else { &self.edge_weights };
            let choices = |context: usize, shares: &mut Shares| {
                let range = trellis.edges.range(context);
                let edges = trellis.edges.targets[range.clone()].iter();
                shares.resize(range.len(), (0, 0.0));
                let mut total = 0.0;
                for ((share, &state), edge) in
                    shares.iter_mut().zip(edges).zip(&edge_weights[range])
                {
                    *share = (state as usize, edge * weights[state as usize]);
                    total += share.1;
                }
                // The total may be subnormal, and then has no finite inverse.
                if total > 0.0 {
                    shares.iter_mut().for_each(|(_, share)| *share /= total);
                }
            };
            visitor.visit(step, states, choices, interrupt)?;
        }
        Ok(*total)
    }

    #[inline(never)]
    fn walk_exactly(
        &mut self,
        sequence: &Item,
        visitor: &mut impl Visitor,
        interrupt: &mut InterruptCheck,
    ) -> Result<f64> {
        let trellis = self.solver.trellis();
        let mut reader = Reader::new(trellis, &mut self.model, sequence, &self.runtime);
        let mut flow = Flow::new(trellis)?;
        let mut states = try_vec(0.0, trellis.states.len())?;
        let work = reader.work();
        let mut walk = |step: &dyn Step, interrupt: &mut InterruptCheck| {
            states.fill(0.0);
            flow.advance(step, interrupt, |choices, mass| {
                choices.iter().for_each(|&(state, share)| states[state] += mass * share);
            })?;
            let choices = |context, shares: &mut Shares| step.choices(context, shares);
            visitor.visit(step.index(), &states, choices, interrupt)?;
            interrupt.check(work)
        };
        exact::solve(&mut reader, Combine::Sum, Some(&mut walk), interrupt)
    }
}

/// The numbers that [`NotableSteps::rows`] has for a step.
#[inline]
fn step_size(trellis: &Trellis) -> usize {
    2 * trellis.states.len() + if trellis.varies { trellis.edge_count() } else { 0 }
}

/// The choices of the contexts that one step has asked about, so that each is worked out once.
#[derive(Default)]
pub struct ChoiceCache {
    /// For each context, the round in which it was last asked about, and its shares then.
    known: Vec<(u64, Shares)>,
    round: u64,
}

impl ChoiceCache {
    /// Forgets everything, and makes room for `contexts` of them. Each step starts with this.
    pub fn reset(&mut self, contexts: usize) -> Result<()> {
        self.round += 1;
        try_grow(&mut self.known, Default::default(), contexts).map(drop)
    }

    /// The shares of `context`, which `set` works out if need be.
    #[inline]
    pub fn get(
        &mut self,
        trellis: &Trellis,
        context: usize,
        set: impl FnOnce(usize, &mut Shares),
    ) -> Result<&Shares> {
        let (round, shares) = &mut self.known[context];
        if std::mem::replace(round, self.round) != self.round {
            try_reserve(shares, trellis.edges.range(context).len().saturating_sub(shares.len()))?;
            set(context, shares);
        }
        Ok(shares)
    }
}
