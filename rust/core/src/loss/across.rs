//! The risks of a tile of rows.

use std::ops::Range;

use super::{Base, Block, Loss};
use crate::error::{Result, filled, grown};
use crate::rows::{RowIds, Rows};
use crate::simd::product::{Panels, SumProduct, panel_product, with_width};
use crate::simd::{Float, Upcoming, Vector, vectorized};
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
    tables: Vec<V>,
}

/// A tile's posteriors, and the place of one block's risks in its tile of risks.
struct Product<'a, V> {
    weights: &'a [V],
    inverses: &'a [V],
    truths: usize,
    risks: &'a mut [V],
    /// The actions of the whole loss, and those of the block.
    pitch: usize,
    actions: Range<usize>,
}

impl<'a, V: Vector> TileLoss<'a, V> {
    /// A tile of a multiple of this many groups is the fastest.
    pub const GROUPS: usize = GROUPS;

    pub fn new(loss: &'a Loss<'a>, packed: &'a Packed<V::Float>) -> Self {
        Self { loss, packed, tables: Vec::new() }
    }

    /// Fills the tile `risks` for the rows `ids`, whose probabilities are the tile `weights` times
    /// each group's inverse. Returns at least the magnitude of every loss entry in each lane; that
    /// is not finite if one of them is not.
    pub fn risks(
        &mut self,
        ids: &RowIds,
        (weights, inverses): (&[V], &[V]),
        risks: &mut [V],
        loader: &mut Loader<V>,
    ) -> Result<V> {
        let (groups, pitch, truths) = (inverses.len(), self.loss.actions, self.loss.truths);
        let (mut first, mut bound) = (0, V::zero());
        for (block, packed) in self.loss.blocks.iter().zip(&self.packed.tables) {
            let actions = first..first + block.shape()[0];
            first = actions.end;
            let mut product =
                Product { weights, inverses, truths, risks: &mut *risks, pitch, actions };
            let mut own_bound = match (&block.base, packed) {
                (_, Some(table)) => {
                    product.shared(table, &mut loader.upcoming);
                    vectorized!(V, { V::of(table.bound) })
                }
                (Base::Dense(table), None) => {
                    let tables = grown(&mut self.tables, V::zero(), groups * table.width())?;
                    loader.load(table, ids, tables)?;
                    loader.upcoming.fetch();
                    product.per_row(tables)
                }
                (Base::Structured(structured), None) => {
                    for (weights, inverse, risks) in product.groups() {
                        loader.upcoming.fetch();
                        structured.risks(weights, inverse, risks, &mut self.tables)?;
                    }
                    vectorized!(V, { V::of(structured.bound()) })
                }
            };
            if block.scale.is_some() || block.offset.is_some() {
                let (scales, offsets) =
                    grown(&mut self.tables, V::zero(), 2 * groups)?.split_at_mut(groups);
                for (rows, tile, absent) in
                    [(&block.scale, &mut *scales, 1.0), (&block.offset, &mut *offsets, 0.0)]
                {
                    match rows {
                        Some(rows) if !rows.is_shared() => loader.load(rows, ids, tile)?,
                        _ => {
                            let value = rows.as_ref().map_or(absent, |rows| rows.get(0, 0));
                            vectorized!(V, move { tile.fill(V::of(value)) });
                        }
                    }
                }
                own_bound = product.rescale(scales, offsets, own_bound);
            }
            bound = vectorized!(V, { bound + own_bound });
        }
        Ok(bound)
    }
}

impl<V: Vector> Product<'_, V> {
    /// Each group's weights, inverse and risks of this block.
    #[inline(always)]
    fn groups(&mut self) -> impl Iterator<Item = (&[V], V, &mut [V])> {
        let actions = self.actions.clone();
        let risks = self.risks.chunks_exact_mut(self.pitch);
        let groups = self.weights.chunks_exact(self.truths).zip(self.inverses).zip(risks);
        groups.map(move |((weights, &inverse), risks)| {
            (weights, inverse, &mut risks[actions.clone()])
        })
    }

    fn shared(&mut self, table: &PackedTable<V::Float>, upcoming: &mut Upcoming) {
        for (pass, panels) in table.passes.iter().enumerate() {
            for (actions, weights) in panels.iter() {
                upcoming.fetch();
                with_width!(actions.len(), [1 2 3 4 5 6 7 8], WIDTH => {
                    self.panel::<WIDTH>(weights, self.actions.start + actions.start, pass * DEPTH);
                });
            }
        }
    }

    fn panel<const WIDTH: usize>(&mut self, panel: &[V::Float], action: usize, truth: usize) {
        let Self { weights, inverses, truths, pitch, .. } = *self;
        let (weights, risks) = (&weights[truth..], &mut self.risks[action..]);
        vectorized!(V, move {
            let (blocks, rest) = inverses.as_chunks::<GROUPS>();
            let mut group = 0;
            for inverses in blocks {
                let tiles = (&weights[group * truths..], &mut risks[group * pitch..]);
                panel_risks::<V, GROUPS, WIDTH>(panel, inverses, tiles, (truths, pitch), truth > 0);
                group += GROUPS;
            }
            for &inverse in rest {
                let tiles = (&weights[group * truths..], &mut risks[group * pitch..]);
                panel_risks::<V, 1, WIDTH>(panel, &[inverse], tiles, (truths, pitch), truth > 0);
                group += 1;
            }
        })
    }

    fn per_row(&mut self, tables: &[V]) -> V {
        let (truths, actions) = (self.truths, self.actions.len());
        let groups = self.groups();
        vectorized!(V, move {
            let mut bound = V::zero();
            unrolled!(truths, {
                for ((weights, inverse, risks), table) in groups.zip(tables.chunks_exact(actions * truths)) {
                    let (weights, mut size) = (&weights[..truths], V::zero());
                    for (risk, costs) in risks.iter_mut().zip(table.chunks_exact(truths)) {
                        let mut total = V::zero();
                        for (&cost, &weight) in costs.iter().zip(weights) {
                            (total, size) = (cost.mul_add(weight, total), size + cost.abs());
                        }
                        *risk = total * inverse;
                    }
                    bound = bound + size;
                }
            });
            bound
        })
    }

    /// Applies each group's scale and offset, and returns `bound` with them applied.
    fn rescale(&mut self, scales: &[V], offsets: &[V], bound: V) -> V {
        let groups = self.groups().zip(scales.iter().zip(offsets));
        vectorized!(V, move {
            let (mut scale_sizes, mut offset_sizes) = (V::zero(), V::zero());
            for ((_, _, risks), (&scale, &offset)) in groups {
                for risk in risks {
                    *risk = risk.mul_add(scale, offset);
                }
                (scale_sizes, offset_sizes) = (scale_sizes + scale.abs(), offset_sizes + offset.abs());
            }
            super::along::scaled_bound(bound, scale_sizes, offset_sizes)
        })
    }
}

/// Sets, or `adds` to, the risks of one panel for `COUNT` groups, which lie `pitches` apart.
#[inline(always)]
fn panel_risks<V: Vector, const COUNT: usize, const WIDTH: usize>(
    panel: &[V::Float],
    inverses: &[V; COUNT],
    (weights, risks): (&[V], &mut [V]),
    pitches: (usize, usize),
    adds: bool,
) {
    let mut inputs = [weights; COUNT];
    for (group, input) in inputs.iter_mut().enumerate() {
        *input = &weights[group * pitches.0..];
    }
    let totals = panel_product::<V, SumProduct, COUNT, WIDTH>(panel, inputs);
    for (group, (totals, &inverse)) in totals.iter().zip(inverses).enumerate() {
        for (risk, &total) in risks[group * pitches.1..][..WIDTH].iter_mut().zip(totals) {
            *risk = if adds { total.mul_add(inverse, *risk) } else { total * inverse };
        }
    }
}
