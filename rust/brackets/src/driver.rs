//! Offers each sentence to one solver after another, until one vouches for it.
//!
//! ```text
//! float32 vectors   for float32 logits, if the question needs no more digits
//! float64 vectors
//! one float64       and within that, fixed point
//! ```

use std::mem::take;

use minrisk_base::batch::{self, Job, Outputs, Schedule, per_item};
use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::kind::Kind;
use minrisk_base::memory::{try_collect, try_reserve};
use minrisk_base::runtime::Kernel;
use minrisk_base::simd::{Float, Level, MAX_LANES, Vector, WithVector, dispatch};

use crate::model::{Cells, Group, Model, Sentence};
use crate::solver::{Call, Question, Solver, Tables};

/// The first sentences that a thread takes at once are not prefetched, so it takes this much work.
const WORK_PER_GROUP: usize = 1 << 23;
/// Each word can add 4e-7 to the error of float32 marginals.
const MOST_WORDS_IN_FLOAT32: usize = 128;
/// Tables grow with the lanes, so a sentence with more words or scores goes alone. That also
/// keeps every label a whole number in float32.
const MOST_WORDS_ACROSS: usize = 512;
const MOST_SCORES_ACROSS: usize = 1 << 23;

/// Fills `outputs`. An empty sentence has the total 0.
pub fn run<T: Send>(
    call: &Call,
    outputs: Outputs<T, f64>,
    as_cells: fn(&mut [T]) -> Cells,
) -> Result<()> {
    let model = call.model;
    let group_size = |lengths: &mut dyn Iterator<Item = usize>| {
        let longest = lengths.next().unwrap_or(0);
        let count = (WORK_PER_GROUP / model.work_of(longest)).max(1);
        if fits_lanes(model, longest) { count.next_multiple_of(MAX_LANES) } else { count }
    };
    let schedule = Schedule { work: model.work(), group_size: &group_size };
    batch::run(&model.sentences, schedule, outputs, call.runtime, &|| {
        let mut stages = stages(call);
        Ok(Box::new(move |jobs, interrupt| {
            let (filled, empty) = jobs.split_at_mut(jobs.partition_point(|job| job.item.len > 0));
            for job in empty {
                as_cells(job.cells).pad(0);
                job.totals.fill(0.0);
                interrupt.check(job.cells.len())?;
            }
            let mut sentences = Vec::new();
            try_reserve(&mut sentences, filled.len())?;
            for Job { item, cells, .. } in &mut *filled {
                sentences.push(Sentence::new(model, item, as_cells(cells))?);
            }
            solve(call, &mut stages, &mut sentences, interrupt)?;
            let answers = try_collect(sentences.into_iter().map(|own| own.answer))?;
            for (job, answer) in filled.iter_mut().zip(answers) {
                match answer.expect("the last stage answers all") {
                    Ok(total) => job.totals.fill(total),
                    Err(error) => job.record(Err(*error))?,
                }
            }
            Ok(())
        }))
    })
}

fn fits_lanes(model: &Model, words: usize) -> bool {
    words <= MOST_WORDS_ACROSS && model.table_size(words) <= MOST_SCORES_ACROSS
}

struct Stage {
    solver: Box<dyn Solver>,
    /// Whether it works in float32.
    is_single: bool,
}

impl Stage {
    /// Whether it is worth taking `group`, every lane of which costs as much as the longest.
    fn takes(&self, call: &Call, group: &Group) -> bool {
        let longest = group[0].words();
        let work: usize = group.iter().map(|own| call.model.work_of(own.words())).sum();
        let pays = 2 * work >= 3 * call.model.work_of(longest);
        (!self.is_single || longest <= MOST_WORDS_IN_FLOAT32)
            && fits_lanes(call.model, longest)
            && (pays || call.runtime.kernel == Some(Kernel::Across))
    }
}

fn stages(call: &Call) -> Vec<Stage> {
    struct NewSolver(Level);
    impl<F: Float> WithVector<F> for NewSolver {
        type Output = Box<dyn Solver>;

        fn run<V: Vector<Float = F>>(self) -> Box<dyn Solver> {
            Box::new(Tables::<V>::new(self.0))
        }
    }

    let level = call.runtime.level;
    let mut stages = Vec::new();
    if !matches!(call.runtime.kernel, Some(Kernel::Along | Kernel::Exact)) {
        // Float32 would round the logarithms of weights, and lose small terms of a sum.
        let needs_double = call.model.scores.is_double()
            || call.model.kind != Kind::Logits
            || matches!(call.question, Question::Entropy | Question::Decode(_));
        if !needs_double {
            let solver = dispatch::<f32, _>(level, NewSolver(level));
            stages.push(Stage { solver, is_single: true });
        }
        let solver = dispatch::<f64, _>(level, NewSolver(level));
        stages.push(Stage { solver, is_single: false });
    }
    stages.push(Stage { solver: Box::new(Tables::<f64>::new(level)), is_single: false });
    stages
}

/// Gives an `answer` to each of `sentences`, which come longest first.
fn solve(
    call: &Call,
    stages: &mut [Stage],
    sentences: &mut [Sentence],
    interrupt: &mut InterruptCheck,
) -> Result<()> {
    for stage in stages {
        let mut is_first = true;
        let lanes = stage.solver.lanes();
        let mut waiting = try_collect(sentences.iter_mut().filter(|own| own.answer.is_none()))?;
        let mut waiting = &mut waiting[..];
        while !waiting.is_empty() {
            let count = waiting.len().min(lanes);
            if lanes > 1 && !stage.takes(call, &waiting[..count]) {
                waiting = &mut waiting[1..];
                continue;
            }
            let group;
            (group, waiting) = waiting.split_at_mut(count);
            let next = &waiting[..waiting.len().min(lanes)];
            if let Err(error) = per_item(stage.solver.solve(call, group, next, interrupt))? {
                group[0].answer = Some(Err(Box::new(error)));
            }
            interrupt.check(call.model.table_size(group[0].item.span))?;
            // A model's scores are alike, so where float32 is too coarse it is seldom worth a try.
            let solved = group.iter().filter(|own| own.answer.is_some()).count();
            if take(&mut is_first) && stage.is_single && 2 * solved < group.len() {
                break;
            }
        }
    }
    Ok(())
}
