//! Copies out of the forward pass the steps that [`Output::States`] asks for.
//!
//! Most steps of a tagged text are in no likely span. Vectors pick out the others, so that the
//! scalar code which follows spans sees only those.

use std::ops::Range;

use minrisk_base::error::Result;
use minrisk_base::memory::{try_grow, try_reserve, try_vec};
use minrisk_base::numeric::semiring::SumProduct;
use minrisk_base::simd::{Float, Layout, Vector, flatten, flatten_mut, vectorized};

use super::loader::{BlockLoader, Remaining};
use super::narrow::known;
use super::states::set;
use super::step_tables::StepTables;
use crate::task::{Output, Task};

pub struct StepRecorder<V: Vector, const ALONG: bool> {
    states: usize,
    /// A row of states: the probability from which each is notable.
    notable: Vec<V>,
    /// A row of states: each one's probability, summed over the block's steps that are not kept.
    skipped: Vec<V>,
    /// For each step of the block, a bit for each sequence that keeps it.
    kept: Vec<u16>,
    /// 1 for the sequences whose latest step was notable, and else 0.
    were_notable: V,
}

impl<V: Vector, const ALONG: bool> StepRecorder<V, ALONG> {
    pub fn new(thresholds: &[f64]) -> Result<Self> {
        let states = thresholds.len();
        let skipped = try_vec(V::zero(), Layout::<ALONG>::cells::<V>(states))?;
        let mut notable = try_vec(V::zero(), skipped.len())?;
        flatten_mut(&mut notable).fill(V::Float::rounded(f64::INFINITY));
        for (state, &threshold) in thresholds.iter().enumerate() {
            set::<V, ALONG>(&mut notable, state, threshold);
        }
        Ok(Self { states, notable, skipped, kept: Vec::new(), were_notable: V::zero() })
    }

    /// Gives the finished tasks their notable ones of `steps`. The loader's results are the states'
    /// probabilities at each, and each row of `table` starts with their weights.
    #[inline(never)]
    pub fn record<const NARROW: usize>(
        &mut self,
        steps: Range<usize>,
        table: &[V],
        tables: Option<&StepTables<V, ALONG>>,
        loader: &mut BlockLoader<V, ALONG>,
    ) -> Result<()> {
        let remaining = loader.remaining(&steps);
        let (shares, tasks) = loader.results();
        self.choose::<NARROW>(&steps, shares, remaining)?;

        let pitch = table.len() / steps.len();
        let lanes = Layout::<ALONG>::rows::<V>();
        let states = known::<NARROW>(self.states);
        let of_lane = |row, lane: usize| {
            let row: &[V::Float] = &flatten(row)[..states * lanes];
            (0..states).map(move |state| row[state * lanes + lane % lanes].widen())
        };
        for (lane, task) in tasks.iter_mut().enumerate() {
            if let Task { output: Output::States(out), total: Some(_), .. } = task {
                let sums = out.values.iter().zip(of_lane(&self.skipped, lane));
                out.summary.skipped += sums.map(|(value, sum)| value * sum).sum::<f64>();
            }
        }
        for (index, mut kept) in self.kept[..steps.len()].iter().copied().enumerate() {
            while kept != 0 {
                let lane = kept.trailing_zeros() as usize;
                kept &= kept - 1;
                if let Task { output: Output::States(out), total: Some(_), .. } = tasks[lane] {
                    try_reserve(out.steps, 1)?;
                    try_reserve(out.rows, 2 * states)?;
                    out.steps.push(steps.start + index);
                    out.rows.extend(of_lane(&shares[index * self.notable.len()..], lane));
                    out.rows.extend(of_lane(&table[index * pitch..], lane));
                    if let (0, Some(tables)) = (NARROW, tables) {
                        tables.push_weights::<SumProduct>(steps.start + index, lane, out.rows)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Sets `kept` and `skipped`. A step is kept if it is notable, or the one before it was.
    #[inline(always)]
    fn choose<const NARROW: usize>(
        &mut self,
        steps: &Range<usize>,
        shares: &[V],
        remaining: Remaining<V>,
    ) -> Result<()> {
        let notable = &self.notable[..];
        let skipped = &mut self.skipped[..];
        let kept = try_grow(&mut self.kept, 0, steps.len())?;
        let before = if steps.start == 0 { V::zero() } else { self.were_notable };
        self.were_notable = vectorized!(V, move || {
            let cells = known::<NARROW>(notable.len());
            let skipped = &mut skipped[..cells];
            let mut before = before;
            skipped.fill(V::zero());
            for (index, (row, kept)) in shares.chunks_exact(cells).zip(kept).enumerate() {
                let mut is_notable = V::first_lanes(0);
                for (&share, &threshold) in row.iter().zip(&notable[..cells]) {
                    is_notable = is_notable | threshold.at_most(share);
                }
                let now = Layout::<ALONG>::max(V::select(is_notable, V::of(1.0), V::zero()));
                let is_kept = V::zero().less(now + before);
                let present = remaining.having(index);
                for (sum, &share) in skipped.iter_mut().zip(row) {
                    *sum = *sum + V::select(present & !is_kept, share, V::zero());
                }
                *kept = Layout::<ALONG>::all::<V>(present & is_kept) as u16;
                before = now;
            }
            before
        });
        Ok(())
    }
}
