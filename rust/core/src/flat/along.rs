//! The kernel for few or very wide rows: one at a time, its classes in the lanes. With a single
//! float64 lane and its input checked entry by entry, it is also the exact kernel.

use super::Feasible;
use super::argmin::{Least, least_of_row};
use super::evaluator::{Batch, Guard};
use crate::error::{Result, grown};
use crate::loss::{Loss, RowLoss};
use crate::rows::RowIds;
use crate::simd::{Float, Layout, Vector, flatten_mut, vectorized};

pub struct SingleRows<'a, V: Vector> {
    loss: &'a Loss<'a>,
    row_loss: RowLoss<'a, V>,
    weights: Vec<V>,
    risks: Vec<V::Float>,
    allowed: Vec<u8>,
    bound: V::Float,
}

impl<'a, V: Vector> SingleRows<'a, V> {
    pub fn new(loss: &'a Loss<'a>) -> Self {
        Self {
            loss,
            row_loss: RowLoss::new(loss),
            weights: Vec::new(),
            risks: Vec::new(),
            allowed: Vec::new(),
            bound: V::Float::zero(),
        }
    }

    fn read(&mut self, batch: &Batch, index: usize) -> Result<&mut [V]> {
        let truths = self.loss.truths();
        let weights = grown(&mut self.weights, V::zero(), Layout::<true>::cells::<V>(truths))?;
        let (row, padding) = flatten_mut(weights).split_at_mut(truths);
        batch.probs.read(&batch.ids.part(index..index + 1), row);
        padding.fill(V::Float::of(batch.kind.impossible()));
        Ok(weights)
    }

    /// Computes the risks of the batch's row `index`, and tells whether they can be trusted.
    pub fn evaluate(&mut self, batch: &Batch, index: usize) -> Result<bool> {
        self.read(batch, index)?;
        self.evaluate_read(batch, index)
    }

    fn evaluate_read(&mut self, batch: &Batch, index: usize) -> Result<bool> {
        let (total, sound) = vectorized!(V, {
            let weights = batch.kind.to_weights::<V, true>(&mut self.weights);
            (weights.total.lanes()[0], Layout::<true>::all::<V>(weights.sound) != 0)
        });
        let risks = grown(&mut self.risks, total, self.loss.actions())?;
        let posterior = (&self.weights[..], V::Float::of(1.0) / total);
        self.bound = self.row_loss.risks(batch.loss_ids.at(index), posterior, risks)?;
        Ok(sound && Guard::new(self.loss.truths()).cannot_overflow(self.bound))
    }

    /// The risks last computed.
    pub fn risks(&self) -> &[V::Float] {
        &self.risks
    }

    /// The least of them among the actions that `row` allows.
    pub fn least(&mut self, feasible: &Feasible, row: usize) -> Result<(i64, V::Float)> {
        if let Some(allowed) = feasible.allowed {
            let bytes = grown(&mut self.allowed, 0, self.risks.len())?;
            allowed.read_bytes(&RowIds::Range(row..row + 1), bytes);
        }
        match least_of_row::<V>(&self.risks, feasible.allowed.map(|_| &self.allowed[..])) {
            Least::At(action) => Ok((action as i64, self.risks[action])),
            _ => Ok((feasible.none(row)?, V::Float::of(f64::INFINITY))),
        }
    }

    /// The same, unless underflow may have decided it.
    pub fn decide(&mut self, feasible: &Feasible, row: usize) -> Result<Option<(i64, V::Float)>> {
        let (action, risk) = self.least(feasible, row)?;
        let noise = Guard::new(self.loss.truths()).noise(self.bound);
        let in_noise = |risk: &&V::Float| risk.abs() < noise;
        let unsure = in_noise(&&risk) && self.risks.iter().filter(in_noise).count() > 1;
        Ok((!unsure).then_some((action, risk)))
    }
}

impl SingleRows<'_, f64> {
    /// Computes the risks of the batch's row `index`, or finds why the precision `F` has none.
    pub fn evaluate_checked<F: Float>(&mut self, batch: &Batch, index: usize) -> Result<()> {
        let (id, row) = (batch.ids.at(index), batch.loss_ids.at(index));
        let checked = batch.kind.check_distribution(self.read(batch, index)?);
        checked.map_err(|fault| batch.probs.error(id, fault.column, fault.problem))?;
        if self.evaluate_read(batch, index)? && self.bound <= F::LARGEST {
            return Ok(());
        }
        self.loss.check_row::<F>(row)?;
        let fit = |risks: &[f64]| risks.iter().all(|risk| risk.abs() <= F::LARGEST);
        if !fit(&self.risks) {
            // A sum over weights may overflow where the same sum over probabilities does not.
            let total: f64 = self.weights.iter().sum();
            self.weights.iter_mut().for_each(|weight| *weight /= total);
            self.row_loss.risks(row, (&self.weights, 1.0), &mut self.risks)?;
        }
        if fit(&self.risks) { Ok(()) } else { Err(self.loss.overflow::<F>(row)) }
    }
}
