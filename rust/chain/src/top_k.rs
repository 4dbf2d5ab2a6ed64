//! The best few paths, by a beam search with an exact look-ahead.
//!
//! ```text
//! backward: the best score on from each state, at each step
//! forward: extend each kept prefix by each label, and keep the k that can end best
//! ```
//!
//! The `k` best paths begin with the `k` prefixes that can end best, so the beam loses none. Once
//! it is full, few prefixes can afford any edge but their best, and each then costs one comparison.
//!
//! Float64 vectors come first. The exact engine takes over where two paths are so close that
//! rounding may have parted them, since equal ones must come in lexicographic order.

use std::cmp::Ordering;

use minrisk_base::error::{OnInfeasible, Result};
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::try_vec;
use minrisk_base::runtime::{Guard, Runtime};
use minrisk_base::simd::Float;

use super::batch::{Job, PathAxis, Paths};
use super::beam::{Beam, Lead};
use super::exact::{self, Combine, Reader, Score, Scores, with_score};
use super::kernels::Shifts;
use super::model::Model;
use super::posterior::{best, each_followed};
use super::solver::ChainSolver;
use super::task::{BackwardRows, Follower, Output, Task};
use super::trellis::{State, Trellis};

/// Leads that differ by less may be equal but for rounding.
const NEAR: f64 = 1e-11;
/// Viterbi's guard vouches for the values of paths that are within this of the best.
const DEEPEST_LEAD: f64 = -1e5;

/// Writes the labels of the `k` best paths, and their `k` scores for each sequence:
/// best first, and equal ones in lexicographic order. Padding and spare slots get -1 and -inf.
pub fn top_k(
    model: &Model,
    k: usize,
    on_infeasible: OnInfeasible,
    out: Paths,
    axis: PathAxis,
    runtime: &Runtime,
) -> Result<()> {
    if k == 1 {
        return best(model, on_infeasible, out, runtime);
    }
    let plan = &model.double_plan(runtime)?;
    let shifts = Shifts::of(&plan.trellis);
    each_followed(
        model,
        plan,
        out.outputs(k),
        axis,
        runtime,
        |solver, jobs, interrupt| search_quickly(model, shifts, solver, jobs, runtime, interrupt),
        |reader, paths, scores, interrupt| {
            let paths = &mut paths[..reader.sequence.len * k];
            paths.fill(-1);
            scores.fill(f64::NEG_INFINITY);
            if with_score!(reader, interrupt, search_exactly(reader, paths, scores, interrupt))? {
                return Ok(());
            }
            model.no_path(reader.sequence, on_infeasible, interrupt)
        },
    )
}

/// Tells for each job whether it has `k` paths, whose order is certain.
fn search_quickly(
    mut model: &Model,
    shifts: Shifts,
    solver: &mut ChainSolver,
    jobs: &mut [Job<i64, f64>],
    runtime: &Runtime,
    interrupt: &mut InterruptCheck,
) -> Result<Vec<bool>> {
    let trellis = solver.trellis();
    let k = jobs[0].totals.len();
    let mut searches = Vec::new();
    for Job { item, cells, totals, .. } in jobs {
        let beam = Beam::new(trellis, k, &mut cells[..item.len * k], 0.0);
        let choices = try_vec(Choice::UNKNOWN, trellis.contexts + 1)?;
        searches.push((&*item, &mut **totals, Search { trellis, shifts, beam, choices }));
    }
    let tasks = searches.iter_mut().map(|(item, _, own)| Task::new(item, Output::Values(own)));
    let totals = solver.solve_if_precise(&mut model, tasks.collect(), interrupt)?;

    let finish = |((_, scores, search), total): ((_, &mut [f64], Search), Option<f64>)| {
        let Some(total) = total.filter(|_| k > 0) else { return Ok(total.is_some()) };
        let best_dropped = search.beam.best_dropped;
        let (_, leads) = search.beam.trace(interrupt)?;
        scores.iter_mut().zip(&leads).for_each(|(score, lead)| *score = total + lead);
        let lower = leads[1..].iter().chain(&best_dropped);
        let is_near = leads.iter().zip(lower).any(|(a, b)| a != b && a - b < NEAR);
        // A missing path may be one whose score has overflowed.
        let is_deep = leads.get(k - 1).is_none_or(|&lead| lead < DEEPEST_LEAD);
        Ok(!runtime.guard(Guard::PathDepth, is_near || is_deep))
    };
    searches.into_iter().zip(totals).map(finish).collect()
}

impl Lead for f64 {
    #[inline]
    fn order(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }
}

/// The beam of one sequence, over a vector kernel's values.
struct Search<'a> {
    trellis: &'a Trellis,
    shifts: Shifts,
    beam: Beam<'a, f64>,
    /// By context.
    choices: Vec<Choice>,
}

/// A context's best edge at `step`.
#[derive(Clone, Copy)]
struct Choice {
    step: usize,
    state: State,
    value: f64,
    /// The next best edge's value less that.
    runner_up: f64,
}

impl Choice {
    const UNKNOWN: Self = Self {
        step: usize::MAX,
        state: State { label: 0, context: 0 },
        value: 0.0,
        runner_up: 0.0,
    };

    /// `edges` are states with the values of going to them.
    #[inline]
    fn among(edges: impl Iterator<Item = (usize, f64)>, step: usize, states: &[State]) -> Self {
        let mut best = 0;
        let mut top = f64::NEG_INFINITY;
        let mut second = f64::NEG_INFINITY;
        for (state, value) in edges {
            let lesser = if value < top { value } else { top };
            second = if second > lesser { second } else { lesser };
            best = std::hint::select_unpredictable(value > top, state, best);
            top = if top > value { top } else { value };
        }
        Self { step, state: states[best], value: top, runner_up: second - top }
    }
}

impl Follower for Search<'_> {
    fn follow(&mut self, block: BackwardRows, interrupt: &mut InterruptCheck) -> Result<()> {
        let Self { trellis, shifts, beam, choices } = self;
        if beam.is_empty() {
            return Ok(());
        }
        let rows = f64::slice(block.rows).expect("the plan is in float64");
        for (step, values) in block.steps.clone().zip(rows.chunks(block.pitch)) {
            let (weights, shift) = match block.edges_into(step) {
                Some(weights) => (weights, 0.0),
                None if step == 0 => (&trellis.edges.weights[..], shifts.start),
                None => (&trellis.edges.weights[..], shifts.edges),
            };
            let edges = |context: usize| {
                let own = trellis.edges.list_with(context, weights);
                own.map(move |(state, weight)| (state, (weight - shift) + values[state]))
            };
            beam.advance(step, interrupt, |parent, children, interrupt| {
                let context = parent.context as usize;
                let choice = &mut choices[context];
                if choice.step != step {
                    *choice = Choice::among(edges(context), step, &trellis.states);
                    interrupt.check_pass(edges(context).len())?;
                }
                let floor = children.floor.map_or(f64::MIN, |floor| floor - NEAR);
                if parent.lead + choice.runner_up < floor {
                    children.push(choice.state, parent.lead);
                    return Ok(());
                }
                for (state, value) in edges(context) {
                    let lead = parent.lead + (value - choice.value);
                    if lead >= floor {
                        children.push(trellis.states[state], lead);
                    }
                }
                interrupt.check_pass(edges(context).len())
            })?;
        }
        Ok(())
    }
}

/// A lead with all its digits.
#[derive(Clone, Copy)]
struct Exact<S>(S);

impl<S: Score> Lead for Exact<S> {
    fn order(&self, other: &Self) -> Ordering {
        self.0.compare(&other.0)
    }
}

/// Writes as many of the best paths as there are, and `scores` has room for. Tells whether the
/// sequence has any.
fn search_exactly<S: Score>(
    reader: &mut Reader,
    paths: &mut [i64],
    scores: &mut [f64],
    interrupt: &mut InterruptCheck,
) -> Result<bool> {
    let k = scores.len();
    let trellis = reader.trellis;
    let mut beam = Beam::new(trellis, k, paths, Exact(S::new(0.0)));
    let mut walk = |step: &Scores<S>, interrupt: &mut InterruptCheck| {
        beam.advance(step.index, interrupt, |parent, children, interrupt| {
            let context = parent.context as usize;
            for (state, lead) in step.leads(context, parent.lead.0) {
                if children.floor.is_none_or(|floor| lead.compare(&floor.0).is_ge()) {
                    children.push(trellis.states[state], Exact(lead));
                }
            }
            interrupt.check(300 * trellis.edges.range(context).len())
        })
    };
    let total = exact::solve_in(reader, Combine::Best, (k > 0).then_some(&mut walk), interrupt)?;
    // With no walk, nothing has refused a total that overflows.
    reader.as_float(total)?;
    if k > 0 && total.is_possible() && reader.stands::<S>() {
        let (paths, leads) = beam.trace(interrupt)?;
        // From their own factors: the best score less a path's regret could cancel.
        let label = |step: usize, path: usize| Some(paths[step * k + path] as usize);
        let own = reader.path_scores::<S>(leads.len(), label, interrupt)?;
        for (slot, score) in scores.iter_mut().zip(own) {
            *slot = reader.as_float(score)?;
        }
    }
    Ok(total.is_possible())
}
