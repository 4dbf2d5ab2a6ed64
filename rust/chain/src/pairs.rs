//! The probability of each pair of neighbouring labels.
//!
//! ```text
//! pair[t][from][to] = P(from at t - 1) * P(to at t, given from)
//! ```
//!
//! Both factors are at most 1, so no product overflows, and a table needs no normaliser. Where
//! the states are the labels, a table is one outer product, whose columns sum to the next step's
//! first factor. Otherwise the pairs of states are added up one by one.

use std::sync::OnceLock;

use minrisk_base::array::{Data, FloatsMut};
use minrisk_base::error::{OnInfeasible, Result};
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::{try_grow, try_vec};
use minrisk_base::runtime::Runtime;
use minrisk_base::simd::{self, Float, Level, MAX_LANES, Vector, WithVector, vectorized};

use super::batch::{self, Job, Outputs};
use super::forward::{ChoiceCache, Shares, Visitor, Walker};
use super::kernels::{RUN, Shifts, smallest_divisor};
use super::model::Model;
use super::solver::ChainSolver;
use super::task::{BackwardRows, Follower, Output, Task};
use super::trellis::Trellis;

/// Writes a table `[from, to]` for the step into each row, with zeros at a sequence's first
/// position and at padding.
pub fn pair_marginals(
    model: &Model,
    on_infeasible: OnInfeasible,
    tables: FloatsMut,
    runtime: &Runtime,
) -> Result<()> {
    match tables {
        FloatsMut::F32(tables) => pair_marginals_in(model, on_infeasible, tables, runtime),
        FloatsMut::F64(tables) => pair_marginals_in(model, on_infeasible, tables, runtime),
    }
}

fn pair_marginals_in<F: Float>(
    model: &Model,
    on_infeasible: OnInfeasible,
    tables: &mut [F],
    runtime: &Runtime,
) -> Result<()> {
    let plan = &model.plan(runtime)?;
    let width = model.emissions.width().saturating_pow(2);
    let every_step = &try_vec(0.0, plan.trellis.states.len())?;
    let totals = &mut [] as &mut [()];
    let outputs = Outputs { cells: tables, width, padding: F::zero(), totals, totals_width: 0 };
    let is_product = plan.trellis.states_are_labels();
    let edges = &DenseEdges::default();
    batch::run(&model.sequences, plan, width.saturating_mul(5), outputs, runtime, || {
        let mut solver = ChainSolver::new(plan, runtime);
        let mut walker = Walker::new(model, ChainSolver::new(plan, runtime), every_step, runtime);
        walker.is_exact = is_product;
        let mut scratch = Scratch::default();
        Box::new(move |jobs, interrupt| {
            let mut totals = vec![None; jobs.len()];
            if is_product {
                let trellis = &plan.trellis;
                let mut products = Vec::new();
                for Job { item, cells, .. } in &mut *jobs {
                    let tables = F::destination(cells);
                    let level = runtime.level;
                    let masses = try_vec(0.0, trellis.labels)?;
                    products
                        .push((&*item, OuterProducts { trellis, edges, level, tables, masses }));
                }
                let tasks =
                    products.iter_mut().map(|(item, own)| Task::new(item, Output::Weights(own)));
                totals = solver.solve_if_precise(&mut { model }, tasks.collect(), interrupt)?;
            }
            let open = jobs.iter_mut().zip(totals).filter(|(_, total)| total.is_none());
            let jobs: Vec<_> = open.map(|(job, _)| job).collect();
            walker.prepare(&jobs.iter().map(|job| &job.item).collect::<Vec<_>>(), interrupt)?;
            for job in jobs {
                let trellis = &plan.trellis;
                let scratch = &mut scratch;
                let mut pairs = Pairs { trellis, tables: job.cells, scratch };
                let outcome = walker.walk(&job.item, &mut pairs, interrupt).and_then(|total| {
                    if total.is_finite() {
                        return Ok(());
                    }
                    job.cells.fill(F::zero());
                    model.no_path(&job.item, on_infeasible, interrupt)
                });
                job.record(outcome)?;
            }
            Ok(())
        })
    })
}

/// A trellis's edges as the kernels weigh them, in each precision that is needed. There is a line
/// for each context, the start last, and zeros pad it to whole vectors.
#[derive(Default)]
struct DenseEdges {
    single: OnceLock<Result<Vec<f32>>>,
    double: OnceLock<Result<Vec<f64>>>,
}

fn dense_edges<F: Float>(trellis: &Trellis) -> Result<Vec<F>> {
    let shifts = Shifts::of(trellis);
    let pitch = trellis.labels.next_multiple_of(MAX_LANES);
    let mut lines = try_vec(F::zero(), pitch.saturating_mul(trellis.contexts + 1))?;
    for (context, line) in lines.chunks_exact_mut(pitch).enumerate() {
        let shift = if context < trellis.contexts { shifts.edges } else { shifts.start };
        for (state, weight) in trellis.edges.list(context) {
            line[state] = F::rounded((weight - shift).exp());
        }
    }
    Ok(lines)
}

/// One sequence's tables, from a vector kernel's weights.
struct OuterProducts<'a> {
    trellis: &'a Trellis,
    edges: &'a DenseEdges,
    level: Level,
    tables: FloatsMut<'a>,
    /// Each label's probability at the latest step, up to rounding in their sum.
    masses: Vec<f64>,
}

impl Follower for OuterProducts<'_> {
    fn follow(&mut self, block: BackwardRows, interrupt: &mut InterruptCheck) -> Result<()> {
        let Self { trellis, edges, level, .. } = *self;
        let work = block.steps.len().saturating_mul(5 * trellis.labels * trellis.labels);
        if let Data::F32(_) = block.rows {
            let edges = edges.single.get_or_init(|| dense_edges(trellis)).as_ref();
            simd::dispatch(level, Block { own: self, block, edges: edges.map_err(Clone::clone)? })?;
        } else {
            let edges = edges.double.get_or_init(|| dense_edges(trellis)).as_ref();
            simd::dispatch(level, Block { own: self, block, edges: edges.map_err(Clone::clone)? })?;
        }
        interrupt.check(work)
    }
}

struct Block<'b, 'a, F> {
    own: &'b mut OuterProducts<'a>,
    block: BackwardRows<'b>,
    edges: &'b Vec<F>,
}

impl<F: Float> WithVector<F> for Block<'_, '_, F> {
    type Output = Result<()>;

    fn run<V: Vector<Float = F>>(self) -> Result<()> {
        let Self { own: OuterProducts { trellis, tables, masses: kept, .. }, block, edges } = self;
        let labels = trellis.labels;
        let size = labels * labels;
        let pitch = labels.next_multiple_of(MAX_LANES);
        let rows = F::slice(block.rows).expect("the caller has looked");
        let mut scratch = try_vec(F::zero(), 2 * pitch + size + V::LANES)?;
        let (masses, scratch) = scratch.split_at_mut(pitch);
        let (ratios, table) = scratch.split_at_mut(pitch);
        masses.iter_mut().zip(&*kept).for_each(|(mass, &kept)| *mass = F::rounded(kept));
        let mut varying = try_vec(F::zero(), if trellis.varies { labels * pitch } else { 0 })?;
        let smallest = F::rounded(smallest_divisor::<F>());
        vectorized!(V, || {
            for (index, step) in block.steps.clone().enumerate() {
                let row = &rows[index * block.pitch..];
                if step == 0 {
                    let start = edges[trellis.contexts * pitch..].iter().zip(&row[..labels]);
                    masses.iter_mut().zip(start).for_each(|(mass, (&a, &b))| *mass = a * b);
                    tables.write(0, &table[..size]);
                    continue;
                }
                let mut edges = &edges[..];
                if let Some(listed) = block.edges_into(step) {
                    for (context, line) in varying.chunks_exact_mut(pitch).enumerate() {
                        for (state, weight) in trellis.edges.list_with(context, listed) {
                            line[state] = F::rounded(weight);
                        }
                    }
                    edges = &varying;
                }
                let mut total = V::zero();
                for mass in masses.chunks_exact(V::LANES) {
                    total = total + V::load(mass);
                }
                let inverse = F::of(1.0) / total.reduce_sum();
                for ((ratio, &mass), state) in ratios.iter_mut().zip(&*masses).zip(&trellis.states)
                {
                    let weight = row[block.contexts + state.context as usize];
                    *ratio = mass * inverse * (F::of(1.0) / weight.max(smallest));
                }
                // Last first, so that what a line's last vector spills is then overwritten.
                for first in (0..labels.div_ceil(V::LANES)).rev().map(|cell| cell * V::LANES) {
                    let is_real = V::first_lanes(labels - first);
                    let weights = V::select(is_real, V::load(&row[first..]), V::zero());
                    let mut column = V::zero();
                    for (run, states) in trellis.states.chunks(RUN).enumerate() {
                        let mut partial = V::zero();
                        for (from, state) in (run * RUN..).zip(states) {
                            let line = V::load(&edges[state.context as usize * pitch + first..]);
                            let pairs = line * weights * V::splat(ratios[from]);
                            pairs.min(V::of(1.0)).store(&mut table[from * labels + first..]);
                            partial = partial + pairs;
                        }
                        column = column + partial;
                    }
                    column.store(&mut masses[first..]);
                }
                tables.write(step * size, &table[..size]);
            }
        });
        kept.iter_mut().zip(&*masses).for_each(|(kept, mass)| *kept = mass.widen());
        Ok(())
    }
}

#[derive(Default)]
struct Scratch {
    /// Each state's probability at the step before.
    before: Vec<f64>,
    /// One line of a table.
    line: Vec<f64>,
    cache: ChoiceCache,
}

struct Pairs<'a, F> {
    trellis: &'a Trellis,
    tables: &'a mut [F],
    scratch: &'a mut Scratch,
}

impl<F: Float> Visitor for Pairs<'_, F> {
    fn visit(
        &mut self,
        step: usize,
        states: &[f64],
        choices: impl Fn(usize, &mut Shares),
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let trellis = self.trellis;
        let labels = self.trellis.labels;
        let Scratch { before, line, cache } = self.scratch;
        let before = try_grow(before, 0.0, states.len())?;
        let line = try_grow(line, 0.0, labels)?;
        if step == 0 {
            before.fill(0.0);
        }
        cache.reset(trellis.contexts)?;
        let mut sources = trellis.states.iter().zip(&*before).peekable();
        let table = &mut self.tables[step * labels * labels..][..labels * labels];
        for (from, out) in table.chunks_exact_mut(labels).enumerate() {
            line.fill(0.0);
            while let Some((source, &mass)) = sources.next_if(|(s, _)| s.label as usize == from) {
                if mass > 0.0 {
                    for &(state, share) in cache.get(trellis, source.context as usize, &choices)? {
                        line[trellis.states[state].label as usize] += mass * share;
                    }
                }
                interrupt.check(20 * labels)?;
            }
            out.iter_mut().zip(&*line).for_each(|(out, pair)| *out = F::rounded(pair.min(1.0)));
        }
        before.copy_from_slice(states);
        Ok(())
    }
}
