//! Losses whose risks take less work than their matrix has entries.

use crate::error::{Error, Result, grown};
use crate::simd::math::SUM_RUN;
use crate::simd::{Float, Vector, vectorized};

/// A loss with a shortcut to its risks.
#[derive(Debug)]
pub struct Structured {
    form: Form,
    /// The largest magnitude of an entry.
    bound: f64,
}

#[derive(Debug)]
enum Form {
    ZeroOne { weights: Vec<f64> },
    Indicators { outputs: Vec<usize>, count: usize, positions: usize, labels: usize },
}

impl Structured {
    /// No cost for the truth, and `weights[truth]` for any other action.
    pub fn zero_one(weights: Vec<f64>) -> Result<Self> {
        if !weights.iter().all(|weight| weight.is_finite()) {
            return Err(Error::input("weights", "must be finite"));
        }
        let bound = weights.iter().fold(0.0, |bound: f64, weight| bound.max(weight.abs()));
        Ok(Self { form: Form::ZeroOne { weights }, bound })
    }

    /// An action for each position and label, which costs 1 if the true output has that label
    /// there. Its risks are the marginals. `outputs` holds `count` rows of labels.
    pub fn indicators(outputs: Vec<usize>, count: usize, labels: usize) -> Result<Self> {
        let positions = outputs.len().checked_div(count).unwrap_or(0);
        if positions * count != outputs.len() || outputs.iter().any(|&label| label >= labels) {
            return Err(Error::input("outputs", format!("needs rows of labels below {labels}")));
        }
        Ok(Self { form: Form::Indicators { outputs, count, positions, labels }, bound: 1.0 })
    }

    pub(super) fn shape(&self) -> [usize; 2] {
        match self.form {
            Form::ZeroOne { ref weights } => [weights.len(); 2],
            Form::Indicators { count, positions, labels, .. } => {
                [positions.saturating_mul(labels), count]
            }
        }
    }

    pub(super) fn bound(&self) -> f64 {
        self.bound
    }

    pub(super) fn work(&self) -> usize {
        match &self.form {
            Form::ZeroOne { weights } => weights.len(),
            Form::Indicators { outputs, .. } => outputs.len(),
        }
    }

    /// The first entry that `fits` refuses: its place in the row-major matrix, and its value.
    pub(super) fn first_unfit(&self, fits: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
        match &self.form {
            Form::ZeroOne { weights } => {
                // The first two actions have every value between them.
                let count = weights.len();
                let value =
                    |at: usize| if at / count == at % count { 0.0 } else { weights[at % count] };
                (0..count * count.min(2)).map(|at| (at, value(at))).find(|&(_, value)| !fits(value))
            }
            Form::Indicators { .. } => None,
        }
    }

    /// The risks of one group of rows, whose probabilities are `weights` times `inverse`.
    pub(super) fn risks<V: Vector>(
        &self,
        weights: &[V],
        inverse: V,
        risks: &mut [V],
        scratch: &mut Vec<V>,
    ) -> Result<()> {
        vectorized!(V, {
            match &self.form {
                Form::ZeroOne { weights: costs } => zero_one(costs, weights, inverse, risks),
                Form::Indicators { outputs, positions, labels, .. } => {
                    let lost = grown(scratch, V::zero(), risks.len())?;
                    indicators(outputs, (*positions, *labels), weights, inverse, risks, lost);
                }
            }
            Ok(())
        })
    }
}

#[inline(always)]
fn zero_one<V: Vector>(costs: &[f64], weights: &[V], inverse: V, risks: &mut [V]) {
    for ((miss, &weight), &cost) in risks.iter_mut().zip(weights).zip(costs) {
        *miss = weight * V::of(cost);
    }
    // The sum of all but the largest. Subtracting it from the total would lose a small risk.
    let (mut top, mut rest) = (risks[0], V::zero());
    for run in risks[1..].chunks(SUM_RUN) {
        let mut partial = V::zero();
        for &miss in run {
            (partial, top) = (partial + top.min(miss), top.max(miss));
        }
        rest = rest + partial;
    }
    // Rounding must not let a class that is only nearly the likeliest tie with it.
    let least = rest * inverse;
    let above_least = least.abs().mul_add(V::of(V::Float::GAP), least);
    for risk in risks {
        let value = ((rest + (top - *risk)) * inverse).max(above_least);
        *risk = V::select(risk.less(top), value, least);
    }
}

#[inline(always)]
fn indicators<V: Vector>(
    outputs: &[usize],
    (positions, labels): (usize, usize),
    weights: &[V],
    inverse: V,
    risks: &mut [V],
    lost: &mut [V],
) {
    // Compensated sums, since very many outputs may share a label.
    lost.fill(V::zero());
    risks.fill(V::zero());
    for (output, &weight) in outputs.chunks_exact(positions).zip(weights) {
        for (position, &label) in output.iter().enumerate() {
            let at = position * labels + label;
            let addend = weight + lost[at];
            let total = risks[at] + addend;
            (lost[at], risks[at]) = (addend - (total - risks[at]), total);
        }
    }
    for risk in risks {
        *risk = (*risk * inverse).min(V::of(1.0));
    }
}
