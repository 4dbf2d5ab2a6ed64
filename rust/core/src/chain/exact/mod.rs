//! The general engine: scalar, in log space, for every trellis and option. It is the fallback of
//! the vector kernels, it names the faults in the input, and only it declares a sequence
//! infeasible.

mod reader;
mod score;

use std::ops::Range;

pub use reader::Reader;
pub use score::Score;

use super::sweep::{Extent, Sweep, sweep};
use super::trellis::Trellis;
use crate::error::{Result, filled, reserve};
use crate::parallel::Ticker;
use crate::rows::FloatsMut;

/// How the paths on from a context combine.
#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    Best,
    Sum,
}

/// What a forward walk sees of one step.
pub struct Step<'a> {
    pub index: usize,
    trellis: &'a Trellis,
    weights: &'a [f64],
    /// The score of all that follows from each state on, its own emission included.
    states: &'a [Score],
}

impl Step<'_> {
    /// The state, weight and score of each edge from `context` that a path can go on by.
    #[inline]
    fn edges(&self, context: usize) -> impl Iterator<Item = (usize, f64, Score)> {
        let range = self.trellis.edges.range(context);
        let edges = self.trellis.edges.targets[range.clone()].iter().zip(&self.weights[range]);
        let edges =
            edges.map(|(&state, &weight)| (state as usize, weight, self.states[state as usize]));
        edges.filter(|&(_, weight, score)| score.is_possible() && weight > f64::NEG_INFINITY)
    }

    /// The first best edge from `context`.
    #[inline]
    fn best(&self, context: usize) -> Option<(usize, f64, Score)> {
        self.edges(context).reduce(|best, edge| {
            if edge.2.lead(edge.1, best.2, best.1) > 0.0 { edge } else { best }
        })
    }

    /// Each state that can follow `context`, and its weight beside the likeliest one's.
    #[inline]
    fn shares(
        &self,
        context: usize,
        best: (usize, f64, Score),
    ) -> impl Iterator<Item = (usize, f64)> {
        self.edges(context)
            .map(move |(state, weight, score)| (state, score.lead(weight, best.2, best.1).exp()))
    }

    /// Each state that can follow `context`, and `lead` less what it falls short of the best one
    /// by. It keeps all digits, so that paths with the same factors in another order still tie.
    pub fn leads(&self, context: usize, lead: Score) -> impl Iterator<Item = (usize, Score)> {
        self.best(context).into_iter().flat_map(move |(first, best_weight, best)| {
            let best = best.plus(best_weight);
            self.edges(context).map(move |(state, weight, score)| {
                let shortfall = best.minus(score.plus(weight));
                (state, if state == first { lead } else { lead.minus(shortfall) })
            })
        })
    }

    /// Sets `choices` to each state that can follow `context`, and its probability of doing so.
    pub fn choices(&self, context: usize, choices: &mut Vec<(usize, f64)>) {
        choices.clear();
        choices.extend(self.best(context).into_iter().flat_map(|best| self.shares(context, best)));
        let total: f64 = choices.iter().map(|(_, share)| share).sum();
        choices.iter_mut().for_each(|(_, share)| *share /= total);
    }

    #[inline]
    fn value(&self, context: usize, combine: Combine) -> Score {
        let Some(best) = self.best(context) else { return Score::IMPOSSIBLE };
        let value = best.2.plus(best.1);
        if combine == Combine::Best {
            return value;
        }
        value.plus(self.shares(context, best).map(|(_, share)| share).sum::<f64>().ln())
    }
}

/// Called with each step in order, if the sequence has any path.
pub type Walk<'w> = &'w mut dyn FnMut(&Step, &mut Ticker) -> Result<()>;

/// The score of the best path, or of all paths together.
pub fn solve(
    reader: &mut Reader,
    combine: Combine,
    walk: Option<Walk>,
    ticker: &mut Ticker,
) -> Result<Score> {
    if reader.sequence.len == 0 {
        return Ok(reader.empty_score());
    }
    reader.check(ticker)?;
    let extent = Extent {
        len: reader.sequence.len,
        row: reader.trellis.states.len(),
        carry: reader.trellis.contexts,
        block: reader.block(),
        returns: walk.is_some(),
    };
    let mut program = Program { reader, combine, walk, total: Score::IMPOSSIBLE };
    sweep(&mut program, extent, (&mut Vec::new(), Score::IMPOSSIBLE), ticker)?;
    Ok(program.total)
}

/// Writes the labels of the best path.
pub fn best_path(reader: &mut Reader, path: &mut [i64], ticker: &mut Ticker) -> Result<Score> {
    let trellis = reader.trellis;
    let mut context = trellis.contexts;
    let mut walk = |step: &Step, _: &mut Ticker| {
        let state = trellis.states[step.best(context).map_or(0, |(state, ..)| state)];
        (path[step.index], context) = (state.label.into(), state.context as usize);
        Ok(())
    };
    solve(reader, Combine::Best, Some(&mut walk), ticker)
}

/// Writes the probability of each label at each step.
pub fn marginals(reader: &mut Reader, out: &mut FloatsMut, ticker: &mut Ticker) -> Result<Score> {
    let (trellis, work) = (reader.trellis, reader.work());
    let (mut flow, mut row) = (Flow::new(trellis)?, filled(0.0, trellis.labels)?);
    let mut walk = |step: &Step, ticker: &mut Ticker| {
        row.fill(0.0);
        flow.advance(step, |_, choices, mass| {
            for &(state, share) in choices {
                let probability = &mut row[trellis.states[state].label as usize];
                *probability = (*probability + mass * share).min(1.0);
            }
        });
        out.write(step.index * row.len(), &row);
        ticker.tick(work)
    };
    solve(reader, Combine::Sum, Some(&mut walk), ticker)
}

/// The probability of each context, carried forward step by step.
pub struct Flow {
    mass: Vec<f64>,
    next: Vec<f64>,
    choices: Vec<(usize, f64)>,
}

impl Flow {
    pub fn new(trellis: &Trellis) -> Result<Self> {
        let (mut mass, next) =
            (filled(0.0, trellis.contexts + 1)?, filled(0.0, trellis.contexts + 1)?);
        mass[trellis.contexts] = 1.0;
        let mut choices = Vec::new();
        reserve(&mut choices, trellis.labels)?;
        Ok(Self { mass, next, choices })
    }

    /// Takes `step`, calling `visit(context, choices, probability)` for each context that can
    /// come before it.
    pub fn advance(&mut self, step: &Step, mut visit: impl FnMut(usize, &[(usize, f64)], f64)) {
        // Rounding would otherwise let the total drift over a long sequence.
        let total: f64 = self.mass.iter().sum();
        self.next.fill(0.0);
        for (context, &mass) in self.mass.iter().enumerate().filter(|(_, mass)| **mass > 0.0) {
            step.choices(context, &mut self.choices);
            for &(state, share) in &self.choices {
                self.next[step.trellis.states[state].context as usize] += mass / total * share;
            }
            visit(context, &self.choices, mass / total);
        }
        std::mem::swap(&mut self.mass, &mut self.next);
    }
}

struct Program<'r, 'a, 'w> {
    reader: &'r mut Reader<'a>,
    combine: Combine,
    walk: Option<Walk<'w>>,
    total: Score,
}

impl Sweep for Program<'_, '_, '_> {
    type Cell = Score;

    fn backward(
        &mut self,
        steps: Range<usize>,
        values: &mut [Score],
        table: &mut [Score],
        ticker: &mut Ticker,
    ) -> Result<()> {
        let (trellis, last) = (self.reader.trellis, self.reader.sequence.len - 1);
        let count = trellis.states.len();
        for index in steps.clone().rev() {
            let states = &mut table[(index - steps.start) * count..][..count];
            let scores = self.reader.scores(index, ticker)?;
            for ((score, state), &end) in states.iter_mut().zip(&trellis.states).zip(&trellis.end) {
                let rest =
                    if index == last { Score::new(end) } else { values[state.context as usize] };
                *score = rest.plus(scores[state.label as usize]);
            }
            self.reader.load_weights(index)?;
            let step = Step { index, trellis, weights: self.reader.weights(), states };
            if index == 0 {
                self.total = step.value(trellis.contexts, self.combine);
            } else {
                for (context, value) in values.iter_mut().enumerate() {
                    *value = step.value(context, self.combine);
                }
            }
            ticker.tick(self.reader.work())?;
        }
        Ok(())
    }

    fn turn(&mut self, _: &[Score], _: &[Score]) -> Result<bool> {
        self.reader.as_float(self.total, Score::value).map(f64::is_finite)
    }

    fn forward(&mut self, steps: Range<usize>, table: &[Score], ticker: &mut Ticker) -> Result<()> {
        let (trellis, Some(walk)) = (self.reader.trellis, &mut self.walk) else { return Ok(()) };
        for (index, states) in steps.zip(table.chunks_exact(trellis.states.len())) {
            self.reader.load_weights(index)?;
            walk(&Step { index, trellis, weights: self.reader.weights(), states }, ticker)?;
            ticker.tick(100 + if trellis.varies { self.reader.work() } else { 0 })?;
        }
        Ok(())
    }
}
