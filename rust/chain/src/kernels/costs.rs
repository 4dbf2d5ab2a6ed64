//! What a step costs in each layout, and the format of the edges that makes it least.
//!
//! The costs are estimates in cycles. They only choose between kernels, and never depend on the
//! number of threads, so neither do results.

use std::sync::OnceLock;

use minrisk_base::error::Result;
use minrisk_base::memory::{try_collect, try_vec};
use minrisk_base::runtime::Kernel;

use super::narrow::MOST_STATES;
use super::rounding::RoundingBudget;
use crate::trellis::Trellis;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EdgeFormat {
    /// A weight for each pair of a context and a state.
    Dense,
    /// Along: only the diagonals that have an edge, as in a left-to-right model.
    Banded,
    /// Only the edges.
    Listed,
    /// Along: the one context's weight for each state.
    Row,
    /// Another table at each step.
    PerStep,
}

/// Whether the best path skips states, in the layout along.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pruning {
    Never,
    WhereItPays,
    Always,
}

/// The cycles of a dense step from which finding the states to skip is worth its own.
const LEAST_COST_TO_PRUNE: usize = 800;
/// Across, one step's tables of more labels do not fit the first-level cache.
const MOST_LABELS_OF_TABLES_ACROSS: usize = 24;
/// Threads and interruptions count work in units of about 0.1 ns.
pub const WORK_PER_CYCLE: usize = 4;

/// The best format of a trellis's edges for each layout, and the cycles that a step then takes.
pub struct KernelCosts {
    pub(super) across: EdgeFormat,
    pub(super) along: EdgeFormat,
    /// For a whole group.
    pub across_cost: usize,
    /// For one sequence.
    pub along_cost: usize,
    pub pruning: Pruning,
    /// See [`super::narrow`].
    pub narrow: usize,
    /// The values of state minus context that some edge has, if banding may pay.
    pub(super) diagonals: Vec<isize>,
    rounding_budget: OnceLock<Result<RoundingBudget>>,
}

impl KernelCosts {
    pub fn of(trellis: &Trellis, lanes: usize, forced: Option<Kernel>) -> Result<Self> {
        if trellis.varies {
            return Ok(Self::per_step(trellis, lanes));
        }
        let states = trellis.states.len();
        let contexts = trellis.contexts;
        let edges = trellis.edge_count();
        let pairs = states.saturating_mul(contexts);
        let diagonals = if edges < pairs / 2 { diagonals(trellis)? } else { Vec::new() };

        // The matrix product, in the cheapest format.
        let cells = contexts.div_ceil(lanes);
        let banded =
            if diagonals.is_empty() { usize::MAX } else { 20 + diagonals.len() * cells * 3 / 2 };
        let (across_cost, across) = (pairs / 5 * 3, EdgeFormat::Dense)
            .min((edges * 4 / 3 + 3 * contexts, EdgeFormat::Listed));
        let (along_cost, along) = (states.saturating_mul(cells), EdgeFormat::Dense)
            .min((banded, EdgeFormat::Banded))
            .min((2 * edges + 3 * contexts, EdgeFormat::Listed));
        let (along_cost, along) = match contexts {
            1 => (states.div_ceil(lanes), EdgeFormat::Row),
            _ => (along_cost, along),
        };
        let is_worth_pruning = along == EdgeFormat::Dense && along_cost >= LEAST_COST_TO_PRUNE;
        let pruning = match forced {
            Some(Kernel::Pruned) => Pruning::Always,
            None if is_worth_pruning => Pruning::WhereItPays,
            _ => Pruning::Never,
        };

        // The rest of a step: passes over its rows, and gathers where states are not one to one.
        let passes = 3 * (states + contexts + trellis.labels);
        let is_direct = states == trellis.labels && (states == contexts || contexts == 1);
        let gathers = if is_direct { 0 } else { 3 * states };
        let is_narrow = (2..=MOST_STATES).contains(&states) && trellis.is_square();
        let narrow = if is_narrow { states } else { 0 };
        let across_cost = if narrow > 0 { pairs / 2 + passes } else { across_cost + 2 * passes };
        Ok(Self {
            narrow,
            across,
            along: if pruning == Pruning::Always { EdgeFormat::Dense } else { along },
            across_cost: across_cost + 6 * lanes,
            along_cost: along_cost + passes / lanes + gathers + 100,
            pruning,
            diagonals,
            rounding_budget: OnceLock::new(),
        })
    }

    fn per_step(trellis: &Trellis, lanes: usize) -> Self {
        let labels = trellis.labels;
        let listed =
            if trellis.is_square() { 0 } else { 3 * trellis.edge_count() + 10 * trellis.contexts };
        let along_cost = labels.saturating_mul(8 * labels.div_ceil(lanes) + 25) + listed + 100;
        let across_cost = if labels <= MOST_LABELS_OF_TABLES_ACROSS {
            10 * labels * (labels + 1) + listed + 6 * lanes
        } else {
            along_cost.saturating_mul(2 * lanes)
        };
        Self {
            narrow: 0,
            across: EdgeFormat::PerStep,
            along: EdgeFormat::PerStep,
            across_cost,
            along_cost,
            pruning: Pruning::Never,
            diagonals: Vec::new(),
            rounding_budget: OnceLock::new(),
        }
    }

    /// The work of one step, for a group across or for a sequence along.
    pub(super) fn work(&self, is_along: bool) -> usize {
        WORK_PER_CYCLE * if is_along { self.along_cost } else { self.across_cost }
    }

    /// Found on first use, since only float32 sums over paths need it.
    pub fn rounding_budget(&self, trellis: &Trellis) -> Result<RoundingBudget> {
        let in_runs = |format| {
            format == EdgeFormat::Dense || (format == EdgeFormat::PerStep && trellis.is_square())
        };
        let is_dense = in_runs(self.across) && in_runs(self.along);
        self.rounding_budget.get_or_init(|| RoundingBudget::new(trellis, is_dense)).clone()
    }
}

/// The values of state minus context that some edge has, ascending.
fn diagonals(trellis: &Trellis) -> Result<Vec<isize>> {
    let contexts = trellis.contexts;
    let mut used = try_vec(false, trellis.states.len() + contexts)?;
    for context in 0..contexts {
        trellis.edges.list(context).for_each(|(state, _)| used[contexts + state - context] = true);
    }
    let offsets = (-(contexts as isize)..).zip(used);
    try_collect(offsets.filter_map(|(offset, is_used)| is_used.then_some(offset)))
}
