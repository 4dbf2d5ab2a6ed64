//! The kernel for many rows: one in each lane.

use super::Feasible;
use super::argmin::{least_of_group, push_lanes, store_indices, store_values};
use super::evaluator::{Batch, Guard};
use crate::error::{OnInfeasible, Result, grown};
use crate::kind::Kind;
use crate::loss::{Loss, Packed, TileLoss};
use crate::simd::{Float, Vector, vectorized};
use crate::tile::{Loader, unrolled};

pub struct Tiles<'a, V: Vector> {
    actions: usize,
    truths: usize,
    loss: TileLoss<'a, V>,
    loader: Loader<V>,
    cells: Vec<V>,
}

/// A tile's risks, and for each group the inverse of its total weight (NaN for an unsound row)
/// and the bound on its loss.
struct Evaluated<'a, V> {
    risks: &'a mut [V],
    inverses: &'a [V],
    bounds: &'a [V],
}

impl<'a, V: Vector> Tiles<'a, V> {
    pub fn new(loss: &'a Loss<'a>, packed: &'a Packed<V::Float>) -> Self {
        Self {
            actions: loss.actions(),
            truths: loss.truths(),
            loss: TileLoss::new(loss, packed),
            loader: Loader::new(),
            cells: Vec::new(),
        }
    }

    fn evaluate(&mut self, batch: &Batch) -> Result<(Evaluated<'_, V>, &mut Loader<V>)> {
        let groups = batch.ids.count().div_ceil(V::LANES);
        let cells = grown(&mut self.cells, V::zero(), groups * (self.truths + self.actions + 2))?;
        let (weights, cells) = cells.split_at_mut(groups * self.truths);
        let (risks, cells) = cells.split_at_mut(groups * self.actions);
        let (inverses, bounds) = cells.split_at_mut(groups);
        self.loader.load(batch.probs, &batch.ids, weights)?;
        normalise(batch.kind, self.truths, weights, inverses);
        self.loss.risks(&batch.loss_ids, (weights, inverses), risks, bounds)?;
        Ok((Evaluated { risks, inverses, bounds }, &mut self.loader))
    }

    /// Writes the risks of one tile, and lists the rows for which they cannot be trusted.
    pub fn risks(
        &mut self,
        batch: &Batch,
        out: &mut [V::Float],
        doubtful: &mut Vec<usize>,
    ) -> Result<()> {
        let (actions, truths) = (self.actions, self.truths);
        let (Evaluated { risks, inverses, bounds }, loader) = self.evaluate(batch)?;
        vectorized!(V, {
            let guard = Guard::new(truths);
            for (group, (&inverse, &bound)) in inverses.iter().zip(bounds).enumerate() {
                let sound = inverse.equals(inverse) & guard.cannot_overflow(bound);
                push_lanes::<V>(!sound, group, batch.ids.count(), doubtful);
            }
        });
        loader.store(risks, actions, out)
    }

    /// Writes the decisions of one tile, and lists the rows for which they cannot be trusted.
    pub fn decide(
        &mut self,
        batch: &Batch,
        feasible: &Feasible,
        (chosen, least): (&mut [i64], &mut [V::Float]),
        doubtful: &mut Vec<usize>,
    ) -> Result<()> {
        let (actions, truths) = (self.actions, self.truths);
        let (Evaluated { risks, inverses, bounds }, loader) = self.evaluate(batch)?;
        if let Some(allowed) = feasible.allowed {
            loader.forbid(allowed, &batch.loss_ids, risks)?;
        }
        // Infeasible rows come out as -1 and +inf, which is just what marking them means.
        let marks = feasible.on_infeasible == OnInfeasible::Mark;
        vectorized!(V, {
            let guard = Guard::new(truths);
            let acceptable = V::of(if marks { f64::INFINITY } else { V::Float::LARGEST });
            unrolled!(actions, {
                let groups = risks.chunks_exact(actions).zip(inverses).zip(bounds);
                for (group, ((risks, &inverse), &bound)) in groups.enumerate() {
                    let (index, risk) = least_of_group(risks);
                    store_indices(index, &mut chosen[group * V::LANES..]);
                    store_values(risk, &mut least[group * V::LANES..]);
                    let sound = inverse.equals(inverse)
                        & guard.cannot_overflow(bound)
                        & risk.at_most(acceptable);
                    let noise = guard.noise(bound);
                    if V::bitmask(!sound | risk.abs().less(noise)) != 0 {
                        let unsure = !sound | has_rival_in_noise(risks, risk, noise);
                        push_lanes::<V>(unsure, group, chosen.len(), doubtful);
                    }
                }
            })
        });
        Ok(())
    }
}

fn normalise<V: Vector>(kind: Kind, truths: usize, tile: &mut [V], inverses: &mut [V]) {
    #[inline(always)]
    fn each_group<V: Vector>(kind: Kind, truths: usize, tile: &mut [V], inverses: &mut [V]) {
        unrolled!(truths, {
            for (row, inverse) in tile.chunks_exact_mut(truths).zip(inverses) {
                let weights = kind.to_weights::<V, false>(row);
                *inverse = V::select(weights.sound, V::of(1.0) / weights.total, V::of(f64::NAN));
            }
        })
    }
    vectorized!(V, {
        match kind {
            Kind::Probs => each_group(Kind::Probs, truths, tile, inverses),
            _ => each_group(kind, truths, tile, inverses),
        }
    })
}

/// Where both the least risk and another are smaller than `noise`.
#[inline(always)]
fn has_rival_in_noise<V: Vector>(risks: &[V], least: V, noise: V) -> V::Mask {
    let (mut one, mut two) = (V::first_lanes(0), V::first_lanes(0));
    for risk in risks {
        let small = risk.abs().less(noise);
        (one, two) = (one | small, two | (one & small));
    }
    two & least.abs().less(noise)
}
