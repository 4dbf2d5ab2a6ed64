//! The choice of kernel, and the fallback from one to the next.
//!
//! ```text
//! float32 vectors, if the input is float32 and short enough for the rounding budget
//! float64 vectors, for the sequences that a guard declined
//! the exact engine, for the rest; it alone names a fault, or finds that there is no path
//! ```
//!
//! Vectors go across a group or along each sequence, whichever [`KernelCosts`] finds cheaper.
//! A long sequence that would leave lanes empty is first tried in [`windows`].

use minrisk_base::batch::{Item, per_item};
use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::runtime::{Guard, Kernel, Runtime};
use minrisk_base::simd::{self, MAX_LANES};

use super::durations::RunSolver;
use super::exact::{self, Combine, Reader};
use super::factors::Factors;
use super::kernels::{self, Group, KernelCosts, Pruning, Setup, Shifts, VectorKernel};
use super::model::Model;
use super::source::Source;
use super::sweep::TABLE_BYTES;
use super::switching;
use super::task::{Output, Task};
use super::trellis::Trellis;
use super::windows;

/// From this length on, a trial of pruning costs a group a few percent at most.
const SHORTEST_TRIED: usize = 4 * kernels::TRIAL_STEPS;

/// Setting a group up takes about as long as a few steps. So sequences of up to this many come in
/// the largest groups, which may fill the lanes several times.
const LONGEST_SHORT: usize = 32;

/// From these lengths on, windows pay for their margins: if lanes across are far cheaper, and else
/// by the threads that they can use. A forced kernel takes them early, so that tests reach them.
const SHORTEST_WINDOWED: usize = 2048;
const SHORTEST_WINDOWED_FOR_THREADS: usize = 1 << 16;
const SHORTEST_WINDOWED_IF_FORCED: usize = 520;

/// Weights up to this size lack under 1e-12 for being rounded sums. Those far below the largest
/// may lack more, but the vector kernels decline a sequence that needs them.
const LARGEST_ROUNDED: f64 = 1e4;

/// With a table per step, float32 lanes note the states, and a table's places have 32 bits.
const MOST_WITH_TABLES: usize = 1 << 24;

/// A trellis and what each kernel would cost on it. Threads share one.
pub struct Plan {
    pub trellis: Trellis,
    pub is_double: bool,
    /// Charged wherever the label changes, in a trellis of one context: see [`switching`].
    pub switch_cost: Option<f64>,
    pub lanes: usize,
    costs: KernelCosts,
    forced: Option<Kernel>,
    /// Whether what the weights lack could matter, which only the exact engine adds back.
    needs_residues: bool,
}

impl Plan {
    pub fn new(mut trellis: Trellis, is_double: bool, runtime: &Runtime) -> Result<Self> {
        // A narrow trellis gives up shared contexts, to be unrolled: up to four times the edges
        // cost less than looking contexts up.
        let states = trellis.states.len();
        let has_few_shared = (trellis.contexts + 1..=4 * trellis.contexts).contains(&states);
        if states <= kernels::MOST_STATES && has_few_shared && trellis.states_are_labels() {
            trellis = trellis.unshared()?;
        }
        let lanes = simd::lanes::<f32>(runtime.level) >> usize::from(is_double);
        let fits_tables = trellis.states_are_contexts()
            && states.max(trellis.labels.saturating_pow(2)) <= MOST_WITH_TABLES;
        let only_exact = (trellis.varies && !fits_tables) || trellis.states.is_empty();
        let forced = if only_exact { Some(Kernel::Exact) } else { runtime.kernel };
        let costs = KernelCosts::of(&trellis, lanes, forced)?;
        let needs_residues = !trellis.residues.end.is_empty() && {
            let Shifts { edges, end, .. } = Shifts::of(&trellis);
            edges.abs().max(end.abs()) > LARGEST_ROUNDED
        };
        Ok(Self { trellis, is_double, switch_cost: None, lanes, costs, forced, needs_residues })
    }

    /// The work of one step of one sequence.
    pub fn work_per_step(&self) -> usize {
        if let (Some(runs), None) = (&self.trellis.runs, self.forced) {
            return runs.work_per_step();
        }
        let KernelCosts { along_cost, across_cost, .. } = self.costs;
        match self.forced {
            Some(Kernel::Exact) => 50 * (self.trellis.edge_count() + self.trellis.labels),
            _ => kernels::WORK_PER_CYCLE * along_cost.min(across_cost.div_ceil(self.lanes)),
        }
    }

    /// How many of the sequences with these lengths, longest first, to solve together.
    pub fn group_size(&self, lengths: &mut dyn Iterator<Item = usize>) -> usize {
        if let Some(runs) = &self.trellis.runs {
            let lanes = self.lanes >> usize::from(!self.is_double);
            return runs.group_size(lengths.next().unwrap_or(0), lanes);
        }
        let mut lengths = lengths.peekable();
        let is_short = lengths.peek().is_some_and(|&longest| longest <= LONGEST_SHORT);
        match self.kernel(&mut lengths) {
            Kernel::Across if is_short => MAX_LANES,
            Kernel::Across => self.lanes,
            _ => 1,
        }
    }

    /// Whether a sequence of `len` steps, which would go along, is better cut into windows.
    fn suits_windows(&self, len: usize) -> bool {
        let KernelCosts { along_cost, across_cost, pruning, .. } = self.costs;
        let per_lane = across_cost / self.lanes;
        let shortest = match self.forced {
            Some(Kernel::Across) => SHORTEST_WINDOWED_IF_FORCED,
            None if pruning == Pruning::Never && 2 * per_lane <= along_cost => SHORTEST_WINDOWED,
            None if pruning == Pruning::Never => SHORTEST_WINDOWED_FOR_THREADS,
            _ => return false,
        };
        len >= shortest && self.trellis.states_are_labels() && self.trellis.runs.is_none()
    }

    /// A group across takes as long as its longest sequence, and its whole table must be kept.
    fn kernel(&self, lengths: &mut dyn Iterator<Item = usize>) -> Kernel {
        let longest = lengths.next().unwrap_or(0);
        let steps = longest + lengths.take(self.lanes - 1).sum::<usize>();
        let Trellis { labels, states, contexts, .. } = &self.trellis;
        let row_bytes = MAX_LANES * size_of::<f32>() * (states.len() + contexts).max(*labels);
        let table = longest.saturating_mul(row_bytes);
        let across = longest.saturating_mul(self.costs.across_cost);
        let pays = table <= TABLE_BYTES && across <= steps.saturating_mul(self.costs.along_cost);
        self.forced.unwrap_or(if pays { Kernel::Across } else { Kernel::Along })
    }
}

impl Model<'_> {
    pub(crate) fn plan_with(&self, factors: Factors, runtime: &Runtime) -> Result<Plan> {
        let trellis = Trellis::new(factors, self.given, &mut InterruptCheck::new(runtime))?;
        Plan::new(trellis, self.emissions.is_double(), runtime)
    }

    pub(crate) fn plan(&self, runtime: &Runtime) -> Result<Plan> {
        self.plan_with(self.factors(runtime)?, runtime)
    }

    /// A plan in float64, whatever the input.
    pub(crate) fn double_plan(&self, runtime: &Runtime) -> Result<Plan> {
        let interrupt = &mut InterruptCheck::new(runtime);
        Plan::new(Trellis::new(self.factors(runtime)?, self.given, interrupt)?, true, runtime)
    }
}

/// The arithmetic of a kernel, from the coarsest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
    Exact,
}

/// One thread's kernels, each made when it is first needed.
pub struct ChainSolver<'a> {
    plan: &'a Plan,
    runtime: Runtime<'a>,
    /// By [`slot`].
    kernels: [Option<Box<dyn VectorKernel + 'a>>; 4],
    by_runs: RunSolver<'a>,
    /// The coarsest to try, even if the plan allows a coarser one.
    pub least: Precision,
    /// By place in the group: [`Task::missing`] of the latest solution.
    missing: [f64; MAX_LANES],
}

impl<'a> ChainSolver<'a> {
    pub fn new(plan: &'a Plan, runtime: &Runtime<'a>) -> Self {
        Self {
            plan,
            runtime: *runtime,
            kernels: Default::default(),
            by_runs: RunSolver::default(),
            least: Precision::Single,
            missing: [0.0; MAX_LANES],
        }
    }

    /// [`Task::missing`] of a sequence that has been solved.
    pub fn missing(&self, sequence: &Item) -> f64 {
        self.missing[sequence.member]
    }

    pub fn switch_cost(&self) -> Option<f64> {
        self.plan.switch_cost
    }

    pub fn trellis(&self) -> &'a Trellis {
        &self.plan.trellis
    }

    /// The total of each of `tasks`, which are longest first, if a vector kernel finishes it.
    pub fn solve_if_precise(
        &mut self,
        source: &mut dyn Source,
        mut tasks: Vec<Task>,
        interrupt: &mut InterruptCheck,
    ) -> Result<Vec<Option<f64>>> {
        self.solve_quickly(source, &mut tasks, interrupt)?;
        tasks.iter().for_each(|task| self.missing[task.sequence.member] = task.missing);
        Ok(tasks.into_iter().map(|task| task.total?.ok()).collect())
    }

    /// Whether rounding in float32 could add up to more than the sums over `tasks` may err by.
    fn drifts(&self, tasks: &[Task]) -> Result<bool> {
        let is_sum = |task: &&Task| !task.output.is_best();
        let Some(longest) = tasks.first().filter(is_sum) else { return Ok(false) };
        Ok(longest.sequence.len > self.plan.costs.rounding_budget(&self.plan.trellis)?.most_steps)
    }

    /// Finishes what it can without the exact engine.
    fn solve_quickly(
        &mut self,
        source: &mut dyn Source,
        tasks: &mut [Task],
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let plan = self.plan;
        let Some(first) = tasks.first().filter(|_| self.least != Precision::Exact) else {
            return Ok(());
        };
        let is_plain =
            matches!(first.output, Output::Path(_) | Output::Marginals(_) | Output::Total);
        if plan.trellis.varies && source.raw_tables().is_none() {
            return Ok(());
        }
        if let Some(cost) = plan.switch_cost {
            return tasks.iter_mut().filter(|task| is_open(task)).try_for_each(|task| {
                let is_double = plan.is_double || self.least != Precision::Single;
                switching::solve(
                    &plan.trellis,
                    cost,
                    is_double,
                    source,
                    task,
                    &self.runtime,
                    interrupt,
                )
            });
        }
        if is_plain && plan.suits_windows(first.sequence.len) {
            let lengths = tasks.iter().map(|task| task.sequence.len);
            let fills_lanes = 2 * lengths.clone().sum::<usize>() > plan.lanes * first.sequence.len;
            let is_alone = !fills_lanes || plan.kernel(&mut lengths.clone()) == Kernel::Along;
            for task in tasks.iter_mut().filter(|task| is_alone && is_open(task)) {
                if plan.suits_windows(task.sequence.len) {
                    windows::solve(plan, self.least, source, task, &self.runtime, interrupt)?;
                }
            }
        }
        self.solve_with_vectors(source, tasks, interrupt)
    }

    /// Finishes those of `tasks` that pass a vector kernel's guards, each in one piece.
    pub fn solve_with_vectors(
        &mut self,
        source: &mut dyn Source,
        tasks: &mut [Task],
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        if let Some(runs) = &self.plan.trellis.runs {
            self.by_runs.solve(runs, source, tasks, &self.runtime, interrupt)?;
            if tasks.iter().all(|task| task.total.is_some() || task.sequence.len == 0) {
                return Ok(());
            }
        }
        if self.plan.needs_residues {
            return Ok(());
        }
        let tries_single = self.least == Precision::Single && !self.plan.is_double;
        if tries_single && !self.runtime.guard(Guard::ChainDrift, self.drifts(tasks)?) {
            self.try_vectors(Precision::Single, source, tasks, interrupt)?;
        }
        self.try_vectors(Precision::Double, source, tasks, interrupt)
    }

    /// The total of each of `tasks`, which are longest first.
    pub fn solve(
        &mut self,
        source: &mut dyn Source,
        mut tasks: Vec<Task>,
        interrupt: &mut InterruptCheck,
    ) -> Result<Vec<Result<f64>>> {
        self.solve_quickly(source, &mut tasks, interrupt)?;
        let mut totals = Vec::with_capacity(tasks.len());
        for Task { sequence, output, total, missing, .. } in tasks {
            self.missing[sequence.member] = if total.is_some() { missing } else { 0.0 };
            totals.push(match total {
                Some(total) => total,
                None => per_item(self.solve_exactly(source, sequence, output, interrupt))?,
            });
        }
        Ok(totals)
    }

    fn solve_exactly(
        &mut self,
        source: &mut dyn Source,
        sequence: &Item,
        output: Output,
        interrupt: &mut InterruptCheck,
    ) -> Result<f64> {
        self.free_tables_except(None);
        let mut reader = Reader::new(&self.plan.trellis, source, sequence, &self.runtime);
        match output {
            Output::Path(path) => exact::best_path(&mut reader, path, interrupt),
            Output::Marginals(mut out) => exact::marginals(&mut reader, &mut out, interrupt),
            Output::Total => exact::solve(&mut reader, Combine::Sum, None, interrupt),
            _ => unreachable!("only the vector kernels give the others"),
        }
    }

    /// So that a thread has one large table at a time: that of the kernel in the slot `working`.
    fn free_tables_except(&mut self, working: Option<usize>) {
        let others = self.kernels.iter_mut().enumerate().filter(|(slot, _)| Some(*slot) != working);
        others.flat_map(|(_, kernel)| kernel).for_each(|kernel| kernel.free_large_table());
    }

    fn kernel(&mut self, is_double: bool, is_along: bool) -> &mut (dyn VectorKernel + 'a) {
        let Plan { trellis, costs, .. } = self.plan;
        &mut **self.kernels[slot(is_double, is_along)].get_or_insert_with(|| {
            let setup =
                Setup { trellis, costs, shifts: Shifts::of(trellis), runtime: self.runtime };
            kernels::new(setup, is_double, is_along)
        })
    }

    /// Gives the unfinished `tasks` to the cheapest vector kernel of that `precision`.
    fn try_vectors(
        &mut self,
        precision: Precision,
        source: &mut dyn Source,
        tasks: &mut [Task],
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        if !tasks.iter().any(is_open) {
            return Ok(());
        }
        let mut open = Vec::with_capacity(tasks.len());
        open.extend(tasks.iter_mut().filter(|task| is_open(task)));
        let planned = self.plan.kernel(&mut open.iter().map(|task| task.sequence.len));
        if planned == Kernel::Exact {
            return Ok(());
        }

        // Pruning works only along, so a group that would go across tries it on a few steps first.
        // A source that computes its rows would count those of the trial twice.
        let prunes = self.plan.costs.pruning != Pruning::Never && open[0].output.is_best();
        let tries_pruning = prunes
            && self.plan.forced.is_none()
            && source.rows().is_some()
            && open[0].sequence.len >= SHORTEST_TRIED;
        let is_double = precision == Precision::Double;
        let mut is_along = planned != Kernel::Across;
        if !is_along && tries_pruning {
            let trial = Group { source, tasks: &mut open[..1] };
            is_along = self.kernel(is_double, true).prunes_well(trial, interrupt)?;
        }

        self.free_tables_except(Some(slot(is_double, is_along)));
        self.kernel(is_double, is_along).solve(Group { source, tasks: &mut open }, interrupt)?;
        let used = match (is_along, prunes) {
            (false, _) => Kernel::Across,
            (true, false) => Kernel::Along,
            (true, true) => Kernel::Pruned,
        };
        self.runtime.count(used, open.iter().filter(|task| task.total.is_some()).count());
        Ok(())
    }
}

fn is_open(task: &Task) -> bool {
    task.total.is_none() && task.sequence.len > 0
}

fn slot(is_double: bool, is_along: bool) -> usize {
    2 * usize::from(is_double) + usize::from(is_along)
}
