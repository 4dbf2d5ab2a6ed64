//! The risks of a tile of rows.

use super::{Base, Block, Loss};
use crate::error::{Result, filled, grown};
use crate::rows::{RowIds, Rows};
use crate::simd::product::{Panels, SumProduct, panel_product, with_width};
use crate::simd::{Float, Vector, vectorized};
use crate::tile::{Loader, unrolled};

/// The groups that the dense product holds in registers at once.
const GROUPS: usize = 3;
/// The truths in one pass of the dense product: its inputs then stay in the first-level cache.
const DEPTH: usize = 128;

/// The shared dense tables of a loss, laid out for the product. Threads share one.
pub struct Packed<F> {
    tables: Vec<Option<PackedTable<F>>>,
}

struct PackedTable<F> {
    passes: Vec<Panels<F>>,
    bound: f64,
}

impl<F: Float> Packed<F> {
    /// Packs for vectors of `lanes` lanes.
    pub fn new(loss: &Loss, lanes: usize) -> Result<Self> {
        // The widest vectors come with twice the registers.
        let widest = if lanes * size_of::<F>() == 64 { 8 } else { 4 };
        let pack = |block: &Block| match &block.base {
            Base::Dense(table) if table.is_shared() => PackedTable::new(table, widest).map(Some),
            _ => Ok(None),
        };
        Ok(Self { tables: loss.blocks.iter().map(pack).collect::<Result<_>>()? })
    }
}

impl<F: Float> PackedTable<F> {
    fn new(table: &Rows, widest: usize) -> Result<Self> {
        let [actions, truths] = table.shape();
        let mut slab = filled(F::zero(), actions.saturating_mul(DEPTH.min(truths)))?;
        let mut scratch = [F::zero(); DEPTH];
        let (mut passes, mut bound, mut finite) = (Vec::new(), F::zero(), true);
        for first in (0..truths).step_by(DEPTH) {
            let depth = DEPTH.min(truths - first);
            for (action, line) in slab.chunks_exact_mut(depth).take(actions).enumerate() {
                let start = action * truths + first;
                line.copy_from_slice(table.line(0, start..start + depth, &mut scratch));
                for value in line {
                    finite &= value.abs() < F::of(f64::INFINITY);
                    bound = bound.max(value.abs());
                }
            }
            passes.push(Panels::new((actions, depth), widest, |a, k| slab[a * depth + k])?);
        }
        Ok(Self { passes, bound: if finite { bound.widen() } else { f64::INFINITY } })
    }
}

/// Evaluates a loss on tiles.
pub struct TileLoss<'a, V: Vector> {
    loss: &'a Loss<'a>,
    packed: &'a Packed<V::Float>,
    loader: Loader<V>,
    tables: Vec<V>,
    per_group: Vec<V>,
}

/// A tile's posteriors, and the place of one block's risks in its tile of risks.
struct Product<'a, V> {
    weights: &'a [V],
    inverses: &'a [V],
    truths: usize,
    /// From the block's first action on; a group starts every `pitch`.
    risks: &'a mut [V],
    pitch: usize,
}

impl<'a, V: Vector> TileLoss<'a, V> {
    /// A tile of a multiple of this many groups is the fastest.
    pub const GROUPS: usize = GROUPS;

    pub fn new(loss: &'a Loss<'a>, packed: &'a Packed<V::Float>) -> Self {
        Self { loss, packed, loader: Loader::new(), tables: Vec::new(), per_group: Vec::new() }
    }

    /// Fills the tile `risks` for the rows `ids`, whose probabilities are the tile `weights` times
    /// each group's inverse. `bounds` gets at least the magnitude of every loss entry of each row;
    /// it is not finite if one of them is not.
    pub fn risks(
        &mut self,
        ids: &RowIds,
        (weights, inverses): (&[V], &[V]),
        risks: &mut [V],
        bounds: &mut [V],
    ) -> Result<()> {
        let (groups, pitch, truths) = (inverses.len(), self.loss.actions, self.loss.truths);
        let mut first = 0;
        for (block, packed) in self.loss.blocks.iter().zip(&self.packed.tables) {
            let actions = block.shape()[0];
            let per_group = grown(&mut self.per_group, V::zero(), 3 * groups)?;
            let (own_bounds, per_group) = per_group.split_at_mut(groups);
            let own_bounds = if first == 0 { &mut *bounds } else { own_bounds };
            let mut product =
                Product { weights, inverses, truths, risks: &mut risks[first..], pitch };
            match (&block.base, packed) {
                (_, Some(table)) => {
                    product.shared(table);
                    fill(own_bounds, table.bound);
                }
                (Base::Dense(table), None) => {
                    let tables = grown(&mut self.tables, V::zero(), groups * table.width())?;
                    self.loader.load(table, ids, tables)?;
                    product.per_row(tables, actions, own_bounds);
                }
                (Base::Structured(structured), None) => {
                    for (group, weights) in weights.chunks_exact(truths).enumerate() {
                        let risks = &mut product.risks[group * pitch..][..actions];
                        structured.risks(weights, inverses[group], risks, &mut self.tables)?;
                    }
                    fill(own_bounds, structured.bound());
                }
            }
            if block.scale.is_some() || block.offset.is_some() {
                let (scales, offsets) = per_group.split_at_mut(groups);
                for (rows, tile, absent) in
                    [(&block.scale, &mut *scales, 1.0), (&block.offset, &mut *offsets, 0.0)]
                {
                    match rows {
                        Some(rows) if !rows.is_shared() => self.loader.load(rows, ids, tile)?,
                        _ => fill(tile, rows.as_ref().map_or(absent, |rows| rows.get(0, 0))),
                    }
                }
                product.rescale(actions, scales, offsets, own_bounds);
            }
            if first > 0 {
                vectorized!(V, {
                    for (bound, &own) in bounds.iter_mut().zip(&self.per_group) {
                        *bound = *bound + own;
                    }
                });
            }
            first += actions;
        }
        Ok(())
    }
}

fn fill<V: Vector>(cells: &mut [V], value: f64) {
    vectorized!(V, { cells.fill(V::of(value)) })
}

impl<V: Vector> Product<'_, V> {
    fn shared(&mut self, table: &PackedTable<V::Float>) {
        for (pass, panels) in table.passes.iter().enumerate() {
            for (actions, weights) in panels.iter() {
                with_width!(actions.len(), [1 2 3 4 5 6 7 8], WIDTH => {
                    self.panel::<WIDTH>(weights, actions.start, pass * DEPTH);
                });
            }
        }
    }

    fn panel<const WIDTH: usize>(&mut self, panel: &[V::Float], action: usize, truth: usize) {
        vectorized!(V, {
            let groups = self.inverses.len();
            let blocked = groups - groups % GROUPS;
            for group in (0..blocked).step_by(GROUPS) {
                self.block::<GROUPS, WIDTH>(panel, group, action, truth);
            }
            for group in blocked..groups {
                self.block::<1, WIDTH>(panel, group, action, truth);
            }
        })
    }

    #[inline(always)]
    fn block<const COUNT: usize, const WIDTH: usize>(
        &mut self,
        panel: &[V::Float],
        first_group: usize,
        action: usize,
        truth: usize,
    ) {
        let mut inputs = [self.weights; COUNT];
        for (index, input) in inputs.iter_mut().enumerate() {
            *input = &input[(first_group + index) * self.truths + truth..];
        }
        let totals = panel_product::<V, SumProduct, COUNT, WIDTH>(panel, inputs);
        for (index, totals) in totals.iter().enumerate() {
            let group = first_group + index;
            let inverse = self.inverses[group];
            let risks = &mut self.risks[group * self.pitch + action..][..WIDTH];
            for (risk, &total) in risks.iter_mut().zip(totals) {
                *risk = if truth == 0 { total * inverse } else { total.mul_add(inverse, *risk) };
            }
        }
    }

    fn per_row(&mut self, tables: &[V], actions: usize, bounds: &mut [V]) {
        let truths = self.truths;
        vectorized!(V, {
            unrolled!(truths, {
                for (group, table) in tables.chunks_exact(actions * truths).enumerate() {
                    let weights = &self.weights[group * truths..][..truths];
                    let risks = &mut self.risks[group * self.pitch..][..actions];
                    let mut bound = V::zero();
                    for (risk, costs) in risks.iter_mut().zip(table.chunks_exact(truths)) {
                        let mut total = V::zero();
                        for (&cost, &weight) in costs.iter().zip(weights) {
                            (total, bound) = (cost.mul_add(weight, total), bound + cost.abs());
                        }
                        *risk = total * self.inverses[group];
                    }
                    bounds[group] = bound;
                }
            })
        })
    }

    fn rescale(&mut self, actions: usize, scales: &[V], offsets: &[V], bounds: &mut [V]) {
        vectorized!(V, {
            for (group, ((&scale, &offset), bound)) in
                scales.iter().zip(offsets).zip(bounds).enumerate()
            {
                for risk in &mut self.risks[group * self.pitch..][..actions] {
                    *risk = risk.mul_add(scale, offset);
                }
                *bound = super::along::scaled_bound(*bound, scale, offset);
            }
        })
    }
}
