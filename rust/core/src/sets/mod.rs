//! Sets of labels: the set of least risk, from a probability per label or from sampled sets.
//!
//! A set is a byte per label, 1 for a member. All arithmetic is float64, whatever the input: a
//! product over thousands of labels drifts too far in float32.

mod feasible;
mod hamming;
mod independent;
mod marginals;
mod overlap;
mod prefix;
mod sample_search;
mod samples;
mod shortlist;

pub use feasible::Feasible;
pub use independent::{decode, risk};
pub use samples::{Samples, decode_samples};
pub use shortlist::shortlist;

use crate::error::{Error, Result};
use crate::kind::show;
use crate::parallel::{self, Ticker};
use crate::rows::Rows;
use crate::runtime::{Kernel, Runtime};
use crate::simd::{self, Vector, WithVector};

/// The cost of a predicted set, given the true one.
#[derive(Debug)]
pub enum Loss<'a> {
    /// A cost for each wrong label. A row of either has one entry, or one per label.
    Hamming {
        /// For a member that is not true.
        false_positive: Rows<'a>,
        /// For a true label that is left out.
        false_negative: Rows<'a>,
    },
    /// One minus a score of how well the two sets overlap.
    Overlap(Overlap),
}

/// F-beta or Jaccard.
#[derive(Debug, Clone, Copy)]
pub struct Overlap {
    /// The beta of F-beta; Jaccard has none.
    pub beta: Option<f64>,
    /// The score where both sets are empty.
    pub empty: f64,
}

impl Overlap {
    /// What a missed label and a false member add to the numerator of the loss.
    fn error_weights(&self) -> (f64, f64) {
        // Further out, beta moves no loss by more than 1e-100 per label.
        let square = self.beta.map(|beta| beta.clamp(1e-50, 1e50).powi(2));
        square.map_or((1.0, 1.0), |square| (square / (1.0 + square), 1.0 / (1.0 + square)))
    }

    /// The risk of the empty set, given the probability that some label is true.
    fn risk_of_nothing(&self, something: f64) -> f64 {
        (1.0 - self.empty) + self.empty * something
    }
}

impl Loss<'_> {
    fn check(&self, labels: usize) -> Result<()> {
        match self {
            Self::Hamming { false_positive, false_negative } => [false_positive, false_negative]
                .into_iter()
                .filter(|costs| costs.width() != 1)
                .try_for_each(|costs| costs.check_width(labels)),
            Self::Overlap(Overlap { beta: Some(beta), .. }) if beta.is_nan() || *beta <= 0.0 => {
                Err(Error::input("beta", format!("is {}; it must be positive", show(*beta))))
            }
            Self::Overlap(Overlap { empty, .. }) if !(0.0..=1.0).contains(empty) => {
                Err(Error::input("empty", format!("is {}; use a score from 0 to 1", show(*empty))))
            }
            Self::Overlap(_) => Ok(()),
        }
    }
}

/// The work per entry of the input, in the units of [`parallel`].
pub const WORK_PER_ENTRY: usize = 32;
const WORK_PER_TASK: usize = 1 << 20;

/// Risks that differ by less than this share are equal but for rounding.
const TIE: f64 = 1e-13;

/// The place of the first risk that ties with the least.
fn first_least(risks: &[f64]) -> usize {
    let least = risks.iter().copied().fold(f64::INFINITY, f64::min);
    risks.iter().position(|&risk| risk <= least * (1.0 + TIE)).unwrap_or(0)
}

fn finite(risk: f64) -> Result<f64> {
    let overflow =
        || Error::input("loss", "gives a risk that overflows float64; use smaller units");
    if risk.is_finite() { Ok(risk) } else { Err(overflow()) }
}

/// Vectors of float64.
trait Doubles: Vector<Float = f64> {}
impl<V: Vector<Float = f64>> Doubles for V {}

/// The places of the bits that are set, lowest first.
#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        place
    })
}

/// Visits, in order, the labels of those of `cells` cells where `test` holds. Gathering a word of
/// answers first saves a mispredicted branch for each cell.
#[inline(always)]
fn visit_where<V: Doubles>(
    cells: usize,
    test: impl Fn(usize) -> V::Mask,
    mut visit: impl FnMut(usize),
) {
    let per_word = 64 / V::LANES;
    for word in 0..cells.div_ceil(per_word) {
        let (first, mut bits) = (word * per_word, 0);
        for cell in first..cells.min(first + per_word) {
            bits |= V::bitmask(test(cell)) << ((cell - first) * V::LANES);
        }
        for bit in set_bits(bits) {
            visit(64 * word + bit);
        }
    }
}

/// An integer that sorts by falling `value`, and then by `index`, which is its low half.
#[inline(always)]
fn rank_key(value: f64, index: usize) -> u128 {
    // Adding zero turns -0 into 0, which would otherwise rank apart.
    let bits = (value + 0.0).to_bits();
    let falling = if value < 0.0 { bits } else { bits ^ (u64::MAX >> 1) };
    u128::from(falling) << 64 | index as u128
}

/// Something to compute for each row of a batch.
trait Job: Sync {
    /// One thread's function from a row to its risk, which also marks the members in a set that
    /// starts out empty. Without `shortcuts` it uses no bound and no series.
    fn worker<V: Doubles>(
        &self,
        shortcuts: bool,
    ) -> Result<impl FnMut(usize, &mut [u8], &mut Ticker) -> Result<f64>>;
}

/// Runs `job` on rows of `entries` numbers each. `members` may be empty.
fn run(
    job: &impl Job,
    entries: usize,
    out: (&mut [u8], &mut [f64]),
    runtime: &Runtime,
) -> Result<()> {
    struct Run<'a, J>(&'a J, usize, (&'a mut [u8], &'a mut [f64]), &'a Runtime<'a>);
    impl<J: Job> WithVector<f64> for Run<'_, J> {
        type Output = Result<()>;
        fn run<V: Vector<Float = f64>>(self) -> Result<()> {
            run_with::<V>(self.0, self.1, self.2, self.3)
        }
    }
    if out.1.is_empty() {
        return Ok(());
    }
    simd::dispatch(runtime.level, Run(job, entries, out, runtime))
}

fn run_with<V: Doubles>(
    job: &impl Job,
    entries: usize,
    (mut members, risks): (&mut [u8], &mut [f64]),
    runtime: &Runtime,
) -> Result<()> {
    let kernel = runtime.kernel.filter(|&kernel| kernel == Kernel::Exact).unwrap_or(Kernel::Along);
    let (count, width) = (risks.len(), members.len() / risks.len());
    let work = entries.saturating_add(16).saturating_mul(WORK_PER_ENTRY);
    let rows = (WORK_PER_TASK / work).max(1);
    let tasks = risks.chunks_mut(rows).enumerate().map(|(task, risks)| {
        let members = members.split_off_mut(..risks.len() * width).unwrap_or_default();
        (task * rows, (task * rows, members, risks))
    });
    parallel::run(runtime, work.saturating_mul(count), tasks, |queue, ticker| {
        let mut solve = job.worker::<V>(kernel != Kernel::Exact)?;
        queue.drain(|(first, members, risks)| {
            members.fill(0);
            for (place, risk) in risks.iter_mut().enumerate() {
                let (row, members) = (first + place, &mut members[place * width..][..width]);
                *risk = solve(row, members, ticker).map_err(|error| (row, error))?;
                ticker.tick(work).map_err(|error| (row, error))?;
            }
            runtime.count(kernel, risks.len());
            Ok(())
        });
        Ok(())
    })
}

fn check_some_labels(rows: &Rows) -> Result<usize> {
    match rows.width() {
        0 => Err(Error::input(rows.argument(), "has no labels; give it a column for each")),
        labels => Ok(labels),
    }
}
