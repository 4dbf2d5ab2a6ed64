//! Entities: the spans that a chain's tags mark, their probabilities, and the cheapest set of them.

mod choose;
mod graph;
mod track;

use crate::chain::Model;
use crate::chain::batch::{self, Job, Outputs};
use crate::chain::forward::Walker;
use crate::chain::sequences::Sequence;
use crate::chain::solver::{Plan, Solver};
use crate::error::{Error, OnInfeasible, Result, reserve};
use crate::parallel::Ticker;
use crate::runtime::Runtime;
use choose::Chooser;
use graph::Graph;
use track::{Tracker, Wanted};

/// A label's part in a span.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tag {
    /// The index of its type; none for the label outside all spans.
    pub kind: Option<usize>,
    /// Whether it continues a span of its type that the label before it leaves open.
    pub continues: bool,
    /// Whether it leaves its span open.
    pub leaves_open: bool,
}

/// The labels that spell a span of one type.
#[derive(Debug, Clone, Copy)]
pub struct Spelling {
    /// The only label of a span of one step, and the first of a longer one.
    pub opening: [Option<usize>; 2],
    /// The same two, right after another span of this type.
    pub reopening: [Option<usize>; 2],
    /// Between the ends.
    pub inner: Option<usize>,
    /// The last of several.
    pub last: Option<usize>,
}

/// What a type's mistakes cost. Both are finite, and neither is negative.
#[derive(Debug, Clone, Copy)]
pub struct Costs {
    /// For each predicted span that is not true.
    pub false_positive: f64,
    /// For each true span that is not predicted.
    pub false_negative: f64,
}

impl Costs {
    /// By how much predicting a span of this probability lowers the risk.
    #[inline]
    fn gain(self, probability: f64) -> f64 {
        probability * self.false_negative - (1.0 - probability) * self.false_positive
    }
}

/// A span of one sequence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Span {
    /// Its first position.
    pub start: usize,
    /// One past its last.
    pub stop: usize,
    /// The index of its type.
    pub kind: usize,
    /// The probability that the truth has exactly this span.
    pub probability: f64,
}

/// What is found in one sequence.
#[derive(Debug, Clone, Default)]
pub struct Found {
    /// In order of start, stop and type.
    pub spans: Vec<Span>,
    /// The risk of predicting them, if they are a decision.
    pub risk: f64,
}

/// Finds each sequence's possible spans of probability at least `least`. `model` must be given
/// that its tags are well formed.
pub fn probabilities(
    model: &Model,
    tags: &[Tag],
    least: f64,
    on_infeasible: OnInfeasible,
    found: &mut [Found],
    runtime: &Runtime,
) -> Result<()> {
    each_tracked(model, tags, Wanted::Likely(least), Outputs::totals(found), runtime, || {
        move |job: &mut Job<(), Found>, tracker: Option<&Tracker>, _: &mut Ticker| match tracker {
            Some(tracker) => place(&tracker.spans, &job.sequence, &mut job.totals[0]),
            None => model.no_path(&job.sequence, on_infeasible),
        }
    })
}

/// How spans are written and paid for.
#[derive(Debug, Clone, Copy)]
pub struct Prediction<'a> {
    /// The label outside all spans.
    pub outside: usize,
    /// By type. It must be able to spell each span that the model can produce.
    pub spellings: &'a [Spelling],
    /// By type.
    pub costs: &'a [Costs],
}

/// Finds each sequence's non-overlapping spans of least risk, and writes their tags, with -1 at
/// padding. Each chosen span lowers the risk; remaining ties go to the lexicographically smallest
/// tags. `model` must be given that its tags are well formed.
pub fn decode(
    model: &Model,
    tags: &[Tag],
    prediction: Prediction,
    on_infeasible: OnInfeasible,
    (actions, found): (&mut [i64], &mut [Found]),
    runtime: &Runtime,
) -> Result<()> {
    let Prediction { spellings, costs, .. } = prediction;
    if spellings.len() != costs.len() || tags.iter().any(|tag| tag.kind >= Some(costs.len())) {
        return Err(Error::input("labels", "needs a spelling and costs for each type"));
    }
    let outputs = Outputs { cells: actions, width: 1, padding: -1, totals: found, totals_width: 1 };
    each_tracked(model, tags, Wanted::Gainful(costs), outputs, runtime, || {
        let mut chooser = Chooser::new(prediction);
        move |job: &mut Job<i64, Found>, tracker: Option<&Tracker>, ticker: &mut Ticker| {
            let (sequence, found) = (&job.sequence, &mut job.totals[0]);
            let Some(tracker) = tracker else {
                job.cells.fill(-1);
                found.risk = f64::INFINITY;
                return model.no_path(sequence, on_infeasible);
            };
            let chosen = chooser.choose(&tracker.spans, &mut job.cells[..sequence.len], ticker)?;
            found.risk = risk(chosen, &tracker.expected, costs)?;
            place(chosen, sequence, found)
        }
    })
}

/// `expected` is the mean number of true spans of each type.
fn risk(chosen: &[Span], expected: &[f64], costs: &[Costs]) -> Result<f64> {
    let of_none: f64 = expected.iter().zip(costs).map(|(n, costs)| n * costs.false_negative).sum();
    let gained: f64 = chosen.iter().map(|span| costs[span.kind].gain(span.probability)).sum();
    if of_none.is_finite() && gained.is_finite() {
        return Ok((of_none - gained).max(0.0));
    }
    Err(Error::input("false_negative", "adds up to a risk that overflows; use smaller units"))
}

/// Keeps `spans`, with their steps turned into positions.
fn place(spans: &[Span], sequence: &Sequence, found: &mut Found) -> Result<()> {
    reserve(&mut found.spans, spans.len())?;
    found.spans.extend(spans.iter().map(|span| Span {
        start: sequence.position(span.start),
        stop: sequence.position(span.stop - 1) + 1,
        ..*span
    }));
    Ok(())
}

/// Tracks the `wanted` spans of every sequence, and passes them, or none if it has no path, to a
/// function that `finisher` makes for each thread.
fn each_tracked<T: Copy + Send + Sync, F>(
    model: &Model,
    tags: &[Tag],
    wanted: Wanted,
    outputs: Outputs<T, Found>,
    runtime: &Runtime,
    finisher: impl Fn() -> F + Sync,
) -> Result<()>
where
    F: FnMut(&mut Job<T, Found>, Option<&Tracker>, &mut Ticker) -> Result<()>,
{
    model.emissions.check_width(tags.len())?;
    let trellis = model.trellis(runtime)?;
    let (trellis, graph) = Graph::new(trellis, tags, &mut Ticker::new(runtime))?;
    let (plan, graph) = (&Plan::new(trellis, model.emissions.is_double(), runtime)?, &graph);
    batch::run(&model.sequences, plan, 20 * tags.len(), outputs, runtime, || {
        let mut walker = Walker::new(model, Solver::new(plan, runtime), runtime);
        let (mut tracker, mut finish) = (Tracker::new(&plan.trellis, graph, wanted), finisher());
        Box::new(move |jobs, ticker| {
            walker.prepare(jobs, ticker)?;
            for job in jobs {
                tracker.begin()?;
                let outcome = walker.walk(&job.sequence, &mut tracker, ticker).and_then(|total| {
                    tracker.end(job.sequence.len)?;
                    finish(job, total.is_possible().then_some(&tracker), ticker)
                });
                job.record(outcome)?;
            }
            Ok(())
        })
    })
}
