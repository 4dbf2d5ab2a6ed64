//! Random paths, by backward filtering and forward sampling.
//!
//! ```text
//! backward: the weight of all paths on from each state, at each step
//! forward: each path takes an edge in proportion to its weight times that
//! ```
//!
//! Where many paths share few contexts, a step adds up every context's edges once, in vectors, and
//! each path searches those bounds. Otherwise each path adds up its own context's edges.
//!
//! A seed must give the same paths whichever kernel runs. So the weights are float64, and if a
//! random number falls so near to a boundary that rounding could decide, the exact engine draws
//! that sequence's paths again.

use std::hint::select_unpredictable;

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use minrisk_base::batch::Item;
use minrisk_base::error::{OnInfeasible, Result};
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::{try_collect, try_grow, try_to_vec, try_vec};
use minrisk_base::runtime::{Guard, Runtime};
use minrisk_base::simd::{self, Float, Level, MAX_LANES, Vector, WithVector, vectorized};

use super::batch::{Job, Outputs, PathAxis};
use super::exact::{self, Combine, Reader, Step, WORK_PER_EDGE};
use super::forward::{ChoiceCache, Shares};
use super::kernels::Shifts;
use super::model::Model;
use super::posterior::each_followed;
use super::task::{BackwardRows, Follower, Output, Task};
use super::trellis::{State, Trellis};

/// A random number this near to a boundary, as a share of the total, is left to the exact engine.
const NEAR: f64 = 1e-12;
/// So is any draw among weights this small, which underflow has made coarse.
const LEAST_WEIGHT: f64 = 1e-290;
/// A path passes this many neighbouring edges at a time.
const RUN: usize = 16;
/// The contexts whose bounds lie side by side, in one cache line.
const STRIP: usize = 8;
/// The paths that search together, so that none waits for its own last step.
const ABREAST: usize = 64;
/// A table of bounds with more entries leaves the second-level cache.
const MOST_BOUNDS: usize = 1 << 16;

/// Writes the labels of `count` independent paths, with -1 at padding. Sequence `i`
/// takes its numbers from stream `i` of ChaCha8 under `seed`.
pub fn sample(
    model: &Model,
    count: usize,
    seed: u64,
    on_infeasible: OnInfeasible,
    paths: &mut [i64],
    axis: PathAxis,
    runtime: &Runtime,
) -> Result<()> {
    let totals = &mut [];
    let outputs = Outputs { cells: paths, width: count, padding: -1, totals, totals_width: 0 };
    let plan = &model.double_plan(runtime)?;
    let trellis = &plan.trellis;
    let weights = &Weights::of(trellis, count, &mut InterruptCheck::new(runtime))?;
    each_followed(
        model,
        plan,
        outputs,
        axis,
        runtime,
        |solver, jobs, interrupt| {
            let mut samplers = Vec::new();
            for Job { item, cells, .. } in jobs {
                let sampler = Sampler {
                    trellis,
                    weights,
                    generator: generator(seed, item),
                    paths: cells,
                    contexts: try_vec(trellis.contexts as u32, count)?,
                    level: runtime.level,
                    bounds: Vec::new(),
                    is_certain: true,
                };
                samplers.push((&*item, sampler));
            }
            let tasks =
                samplers.iter_mut().map(|(item, own)| Task::new(item, Output::Weights(own)));
            let totals = solver.solve_if_precise(&mut { model }, tasks.collect(), interrupt)?;
            let stands = |(total, (_, own)): (Option<f64>, (_, Sampler))| {
                total.is_some() && !runtime.guard(Guard::ChainDrift, !own.is_certain)
            };
            Ok(totals.into_iter().zip(samplers).map(stands).collect())
        },
        |reader, paths, _, interrupt| {
            if sample_exactly(reader, count, seed, paths, interrupt)?.is_finite() {
                return Ok(());
            }
            paths.fill(-1);
            model.no_path(reader.sequence, on_infeasible, interrupt)
        },
    )
}

fn generator(seed: u64, sequence: &Item) -> ChaCha8Rng {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    generator.set_stream(sequence.index as u64);
    generator
}

/// A number from 0 to below 1.
#[inline]
fn uniform(generator: &mut ChaCha8Rng) -> f64 {
    (generator.next_u64() >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// The weights of the edges, shifted as the kernels shift them.
struct Weights {
    listed: Vec<f64>,
    /// If a table of bounds pays: for each strip of contexts and each state, their edges to it.
    by_state: Vec<f64>,
}

impl Weights {
    fn of(trellis: &Trellis, paths: usize, interrupt: &mut InterruptCheck) -> Result<Self> {
        let Trellis { states, contexts, edges, .. } = trellis;
        let shifts = Shifts::of(trellis);
        let size = (contexts + 1).next_multiple_of(STRIP).saturating_mul(states.len());
        // In the time of one bound: what a path saves by them, and the fixed cost of a step.
        let saved = 130 + trellis.edge_count() / contexts.max(&1);
        let pays = size <= MOST_BOUNDS && size + 180 <= paths.saturating_mul(saved);
        let mut by_state = try_vec(0.0, if pays { size } else { 0 })?;
        let mut listed = try_collect(edges.weights.iter().copied())?;
        for context in 0..=*contexts {
            let shift = if context < *contexts { shifts.edges } else { shifts.start };
            for edge in edges.range(context) {
                listed[edge] = (listed[edge] - shift).exp();
            }
            interrupt.check(WORK_PER_EDGE * edges.range(context).len())?;
        }
        if pays {
            arrange_by_state(trellis, contexts + 1, &listed, &mut by_state);
        }
        Ok(Self { listed, by_state })
    }
}

/// Puts the `listed` weights of the first `contexts` in their places in [`Weights::by_state`].
fn arrange_by_state(trellis: &Trellis, contexts: usize, listed: &[f64], by_state: &mut [f64]) {
    for context in 0..contexts {
        let strip = &mut by_state[context / STRIP * STRIP * trellis.states.len()..];
        for (state, weight) in trellis.edges.list_with(context, listed) {
            strip[state * STRIP + context % STRIP] = weight;
        }
    }
}

/// Draws one sequence's paths from a vector kernel's weights.
struct Sampler<'a> {
    trellis: &'a Trellis,
    weights: &'a Weights,
    level: Level,
    generator: ChaCha8Rng,
    paths: &'a mut [i64],
    /// Where each path is.
    contexts: Vec<u32>,
    /// Laid out like [`Weights::by_state`], with zeros before each strip: the weight up to each state.
    bounds: Vec<f64>,
    is_certain: bool,
}

/// Whether `drawn` lies well within `interval`, which is a part of `total`.
#[inline(always)]
fn is_well_within(drawn: f64, interval: [f64; 2], total: f64) -> bool {
    let margin = NEAR * total + LEAST_WEIGHT;
    is_less(interval[0] + margin, drawn) & is_less(drawn + margin, interval[1])
}

/// For weights, which have no sign. Integers are quicker to compare and choose by.
#[inline(always)]
fn is_less(one: f64, other: f64) -> bool {
    one.to_bits() < other.to_bits()
}

impl Follower for Sampler<'_> {
    fn follow(&mut self, block: BackwardRows, interrupt: &mut InterruptCheck) -> Result<()> {
        simd::dispatch(self.level, Draws { sampler: self, block, interrupt })
    }
}

impl Sampler<'_> {
    #[inline(always)]
    fn draw_from_lists(
        &mut self,
        block: BackwardRows,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let Self { trellis, weights, generator, paths, contexts, is_certain, .. } = self;
        let rows = f64::slice(block.rows).expect("the plan is in float64");
        let count = contexts.len();
        for (step, row) in block.steps.clone().zip(rows.chunks(block.pitch)) {
            let listed = block.edges_into(step).unwrap_or(&weights.listed);
            let start = trellis.edges.range(trellis.contexts);
            let term =
                |edge: usize| weights.listed[edge] * row[trellis.edges.targets[edge] as usize];
            let start_total = (step == 0).then(|| start.map(term).sum());
            for (context, label) in contexts.iter_mut().zip(&mut paths[step * count..]) {
                let edges = trellis.edges.range(*context as usize);
                let total = start_total.unwrap_or_else(|| row[block.contexts + *context as usize]);
                let drawn = uniform(generator) * total;
                let targets = &trellis.edges.targets[edges.clone()];
                let (state, interval) = pass_edges(targets, &listed[edges], row, drawn);
                *is_certain &= is_well_within(drawn, interval, total);
                *label = trellis.states[state].label.into();
                *context = trellis.states[state].context;
                interrupt.check(100 + 4 * targets.len())?;
            }
        }
        Ok(())
    }
}

/// The state at which the edges' weights, times their `states`', add up to more than `drawn`; and
/// their sum before and after it.
#[inline(always)]
fn pass_edges(targets: &[u32], weights: &[f64], states: &[f64], drawn: f64) -> (usize, [f64; 2]) {
    let mut sum = 0.0;
    let mut passed = 0;
    for (targets, weights) in targets.as_chunks::<RUN>().0.iter().zip(weights.as_chunks::<RUN>().0)
    {
        let first = targets[0] as usize;
        let mut sums = [0.0; 4];
        if targets[RUN - 1] as usize == first + RUN - 1 {
            let terms = weights.iter().zip(&states[first..][..RUN]).enumerate();
            terms.for_each(|(place, (weight, state))| sums[place % 4] += weight * state);
        } else {
            let terms = weights.iter().zip(targets).enumerate();
            terms
                .for_each(|(place, (weight, &to))| sums[place % 4] += weight * states[to as usize]);
        }
        let next = sum + ((sums[0] + sums[2]) + (sums[1] + sums[3]));
        if next > drawn {
            break;
        }
        sum = next;
        passed += RUN;
    }
    // With no branch, since where it stops is anyone's guess.
    let mut bounds = [sum; RUN + 2];
    let mut below = 0;
    let edges = targets[passed..].iter().zip(&weights[passed..]);
    for (bound, (&state, weight)) in bounds[1..=RUN].iter_mut().zip(edges) {
        sum += weight * states[state as usize];
        *bound = sum;
        below += usize::from(sum <= drawn);
    }
    let state = targets.get(passed + below).map_or(0, |&state| state as usize);
    (state, [bounds[below], bounds[below + 1]])
}

struct Draws<'b, 'a, 'i> {
    sampler: &'b mut Sampler<'a>,
    block: BackwardRows<'b>,
    interrupt: &'b mut InterruptCheck<'i>,
}

impl WithVector<f64> for Draws<'_, '_, '_> {
    type Output = Result<()>;

    fn run<V: Vector<Float = f64>>(self) -> Result<()> {
        let Self { sampler, block, interrupt } = self;
        let by_state = &sampler.weights.by_state[..];
        if by_state.is_empty() {
            return vectorized!(V, move || sampler.draw_from_lists(block, interrupt));
        }
        let Sampler { trellis, generator, paths, contexts, bounds, .. } = sampler;
        let states = &trellis.states[..];
        let rows = f64::slice(block.rows).expect("the plan is in float64");
        // A number is read back sooner from a vector that was stored within one cache line.
        let bounds = try_grow(bounds, 0.0, by_state.len() + trellis.contexts + 2 * MAX_LANES)?;
        let unaligned = bounds.as_ptr().align_offset(64) % MAX_LANES;
        let bounds = &mut bounds[unaligned..];
        let contexts = &mut contexts[..];
        let paths = &mut paths[block.steps.start * contexts.len()..];
        let trellis = *trellis;
        let mut varying = try_to_vec(if trellis.varies { by_state } else { &[] })?;
        sampler.is_certain &= vectorized!(V, move || {
            let mut is_certain = true;
            let mut room = ([0; ABREAST], [0.0; ABREAST]);
            let rows = block.steps.clone().zip(rows.chunks(block.pitch));
            for ((step, row), labels) in rows.zip(paths.chunks_exact_mut(contexts.len())) {
                let mut by_state = by_state;
                if let Some(listed) = block.edges_into(step) {
                    arrange_by_state(trellis, trellis.contexts, listed, &mut varying);
                    by_state = &varying;
                }
                add_up::<V>(by_state, &row[..states.len()], bounds);
                for (own, labels) in contexts.chunks_mut(ABREAST).zip(labels.chunks_mut(ABREAST)) {
                    let room = (&mut room.0[..own.len()], &mut room.1[..own.len()]);
                    is_certain &= search(bounds, states, generator, own, labels, room);
                }
                interrupt.check(50 * contexts.len() + by_state.len())?;
            }
            Ok(is_certain)
        })?;
        Ok(())
    }
}

/// Fills [`Sampler::bounds`] for a step whose states have `weights`.
#[inline(always)]
fn add_up<V: Vector<Float = f64>>(by_state: &[f64], weights: &[f64], bounds: &mut [f64]) {
    let strips = by_state.as_chunks::<STRIP>().0.chunks_exact(weights.len());
    let bounds = bounds.as_chunks_mut::<STRIP>().0.chunks_exact_mut(weights.len() + 1);
    for (edges, bounds) in strips.zip(bounds) {
        let mut sums = [V::zero(); STRIP];
        for ((edges, bounds), &weight) in edges.iter().zip(&mut bounds[1..]).zip(weights) {
            for (cell, sum) in sums[..STRIP / V::LANES].iter_mut().enumerate() {
                *sum = V::load(&edges[cell * V::LANES..]).mul_add(V::splat(weight), *sum);
                sum.store(&mut bounds[cell * V::LANES..]);
            }
        }
    }
}

/// Takes some paths one step on from their `contexts`, each by a binary search of its own bounds.
/// Tells whether all are certain.
#[inline(always)]
fn search(
    bounds: &[f64],
    states: &[State],
    generator: &mut ChaCha8Rng,
    contexts: &mut [u32],
    labels: &mut [i64],
    (places, draws): (&mut [usize], &mut [f64]),
) -> bool {
    let last = states.len() * STRIP;
    let first_of =
        |context: u32| context as usize / STRIP * (last + STRIP) + context as usize % STRIP;
    for ((place, drawn), &context) in places.iter_mut().zip(&mut *draws).zip(&*contexts) {
        *place = first_of(context);
        *drawn = uniform(generator) * bounds[*place + last];
    }
    let mut left = states.len();
    while left > 1 {
        let half = left / 2 * STRIP;
        for (place, &drawn) in places.iter_mut().zip(&*draws) {
            *place =
                select_unpredictable(!is_less(drawn, bounds[*place + half]), *place + half, *place);
        }
        left -= left / 2;
    }
    let mut is_certain = true;
    for ((context, label), (&place, &drawn)) in
        contexts.iter_mut().zip(labels).zip(places.iter().zip(&*draws))
    {
        let first = first_of(*context);
        is_certain &=
            is_well_within(drawn, [bounds[place], bounds[place + STRIP]], bounds[first + last]);
        let state = states[(place - first) / STRIP];
        (*label, *context) = (state.label.into(), state.context);
    }
    is_certain
}

/// Gives the log partition.
fn sample_exactly(
    reader: &mut Reader,
    count: usize,
    seed: u64,
    paths: &mut [i64],
    interrupt: &mut InterruptCheck,
) -> Result<f64> {
    let trellis = reader.trellis;
    let mut generator = generator(seed, reader.sequence);
    let mut contexts = try_vec(trellis.contexts, count)?;
    let mut cache = ChoiceCache::default();
    let mut walk = |step: &dyn Step, interrupt: &mut InterruptCheck| {
        cache.reset(trellis.contexts + 1)?;
        for (context, label) in contexts.iter_mut().zip(&mut paths[step.index() * count..]) {
            let mut work = 0;
            let bounds = cache.get(trellis, *context, |context, shares| {
                step.choices(context, shares);
                work = WORK_PER_EDGE * shares.len();
                accumulate(shares);
            })?;
            interrupt.check(200 + work)?;
            let state = trellis.states[pick(bounds, uniform(&mut generator))];
            *label = state.label.into();
            *context = state.context as usize;
        }
        Ok(())
    };
    exact::solve(reader, Combine::Sum, Some(&mut walk), interrupt)
}

/// Replaces each share by the sum up to it, and leaves out those that are zero.
fn accumulate(shares: &mut Shares) {
    let mut sum = 0.0;
    shares.retain_mut(|(_, share)| {
        sum += *share;
        std::mem::replace(share, sum) > 0.0
    });
}

/// The state in whose interval `uniform` falls. The last takes what rounding leaves over.
fn pick(bounds: &Shares, uniform: f64) -> usize {
    let passed = bounds[..bounds.len() - 1].partition_point(|&(_, bound)| bound <= uniform);
    bounds[passed].0
}
