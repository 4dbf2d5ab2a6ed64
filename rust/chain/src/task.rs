//! What a kernel is asked to compute of one sequence, and where the answer goes.

use std::ops::Range;

use minrisk_base::array::{Data, FloatsMut};
use minrisk_base::batch::Item;
use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;

/// What to compute of a sequence, besides its total score. A group's tasks all want the same.
pub enum Output<'a> {
    /// The best path's labels; the total is its score.
    Path(&'a mut [i64]),
    /// The marginals; the total is the log partition.
    Marginals(FloatsMut<'a>),
    /// Some steps in detail, which only the vector kernels give; the total is the log partition.
    States(NotableSteps<'a>),
    /// The log partition alone.
    Total,
    /// A walk of the caller's own over Viterbi's values; the total is the best score. Only the
    /// vector kernels give this and the next.
    Values(&'a mut dyn Follower),
    /// The same over the backward algorithm's weights; the total is the log partition.
    Weights(&'a mut dyn Follower),
}

/// Goes forward through a sequence whose backward pass has passed the guards.
pub trait Follower {
    /// Takes the next block of steps.
    fn follow(&mut self, block: BackwardRows, interrupt: &mut InterruptCheck) -> Result<()>;
}

/// What the backward pass found at some steps of one sequence, up to a factor per step.
pub struct BackwardRows<'a> {
    pub steps: Range<usize>,
    /// A row every `pitch`, which starts with each state's value or weight, its emission included.
    /// A vector can be read from any state on.
    pub rows: Data<'a>,
    pub pitch: usize,
    /// Where in a row of weights those of the contexts before the step start.
    pub contexts: usize,
    /// If the trellis varies: a row for each step, with each edge's shifted value or weight.
    pub edges: &'a [f64],
}

impl<'a> BackwardRows<'a> {
    /// The row of `edges` into `step`, unless the trellis's own weights hold there.
    #[inline]
    pub fn edges_into(&self, step: usize) -> Option<&'a [f64]> {
        (step > 0 && !self.edges.is_empty()).then(|| {
            let count = self.edges.len() / self.steps.len();
            &self.edges[(step - self.steps.start) * count..][..count]
        })
    }
}

/// Two steps, and what the backward pass found for each context before them. Step 0 is not probed.
#[derive(Default)]
pub struct Probe {
    pub steps: [usize; 2],
    pub rows: [Vec<f64>; 2],
}

impl<'a> Output<'a> {
    /// Whether it needs the best of the paths, and not their sum.
    pub fn is_best(&self) -> bool {
        matches!(self, Self::Path(_) | Self::Values(_))
    }

    /// Whether it is a [`Follower`].
    pub fn is_followed(&self) -> bool {
        matches!(self, Self::Values(_) | Self::Weights(_))
    }

    /// Where a row of numbers per step goes, if anywhere.
    pub fn floats(&mut self) -> Option<&mut FloatsMut<'a>> {
        if let Self::Marginals(out) = self { Some(out) } else { None }
    }
}

/// The steps at which some state is notable, and those right after them.
pub struct NotableSteps<'a> {
    /// For each state, the probability from which it is notable.
    pub notable: &'a [f64],
    pub steps: &'a mut Vec<usize>,
    /// Two rows over the states for each. The first has each state's probability. The second has
    /// the weight of all paths on from it, its emission included, up to a factor per step: a
    /// context leads to a state in proportion to this times the edge's weight. If the trellis
    /// varies, a row of those weights follows.
    pub rows: &'a mut Vec<f64>,
    /// What each state is worth, if anything.
    pub values: &'a [f64],
    pub summary: &'a mut Summary,
}

/// What [`NotableSteps`] says of a whole sequence.
#[derive(Debug, Default, Clone, Copy)]
pub struct Summary {
    /// The mean total value of the states at the steps that are not kept.
    pub skipped: f64,
    /// The total would grow by at most this factor if any label could come anywhere, by the best
    /// edge.
    pub unconstrained: f64,
}

/// A sequence being solved. Its output is undefined if it fails or has no path.
pub struct Task<'a> {
    pub sequence: &'a Item,
    pub output: Output<'a>,
    /// Set once a kernel has finished it; -inf if it has no path.
    pub total: Option<Result<f64>>,
    /// A bound on the probability that underflow took from its marginals.
    pub missing: f64,
    pub probe: Option<&'a mut Probe>,
}

impl<'a> Task<'a> {
    #[inline]
    pub fn new(sequence: &'a Item, output: Output<'a>) -> Self {
        Self { sequence, output, total: None, missing: 0.0, probe: None }
    }

    /// Those of `steps` that its sequence has.
    #[inline]
    pub fn within(&self, steps: &Range<usize>) -> Range<usize> {
        steps.start.min(self.sequence.len)..steps.end.min(self.sequence.len)
    }
}
