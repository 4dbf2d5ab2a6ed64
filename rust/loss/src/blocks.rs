//! A loss as a list of blocks, and the checks of its costs.

use std::sync::OnceLock;

use minrisk_base::array::Rows;
use minrisk_base::error::{Error, Result};
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::kind::show;

use super::sizes::{LEAST_COST, MOST_COST, Scaling};
use super::structured::Structured;

/// A block's loss before its scale and offset.
#[derive(Debug)]
pub enum Base<'a> {
    /// An `[action, truth]` table, shared or per row.
    Dense(Rows<'a>),
    /// A shared table with a shortcut to its risks.
    Structured(Structured),
}

/// Consecutive actions, whose loss is `scale * base[action, truth] + offset`.
#[derive(Debug)]
pub struct LossBlock<'a> {
    /// The table.
    pub base: Base<'a>,
    /// One factor per row; 1 if absent.
    pub scale: Option<Rows<'a>>,
    /// One addend per row; 0 if absent.
    pub offset: Option<Rows<'a>>,
}

impl LossBlock<'_> {
    /// The numbers of actions and of truths.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        match &self.base {
            Base::Dense(table) => table.shape(),
            Base::Structured(structured) => structured.shape(),
        }
    }

    /// Whether it has a scale or an offset.
    #[inline]
    pub fn is_scaled(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }

    /// `row`'s scale and offset.
    #[inline]
    pub fn scaling(&self, row: usize) -> Scaling {
        let get = |rows: &Option<Rows>, absent| rows.as_ref().map_or(absent, |r| r.get(row, 0));
        Scaling { scale: get(&self.scale, 1.0), offset: get(&self.offset, 0.0) }
    }

    /// Applies `row`'s scale and offset to some of the table's `costs`.
    pub(super) fn rescale(&self, row: usize, costs: &mut [f64]) {
        if self.is_scaled() {
            let scaling = self.scaling(row);
            costs.iter_mut().for_each(|cost| *cost = scaling.apply(*cost));
        }
    }

    /// The arguments that may differ by row.
    pub(super) fn per_row(&self) -> impl Iterator<Item = &Rows<'_>> {
        let table = if let Base::Dense(table) = &self.base { Some(table) } else { None };
        table.into_iter().chain(&self.scale).chain(&self.offset)
    }
}

/// The cost of each action under each truth, for each row of a batch.
#[derive(Debug)]
pub struct Loss<'a> {
    pub(super) blocks: Vec<LossBlock<'a>>,
    pub(super) actions: usize,
    pub(super) truths: usize,
    /// What [`super::unavoidable`] has found out: whether each truth has a cost of 0; and whether
    /// the costs are spaced widely enough for float32, and for float64.
    pub(super) zero_per_truth: OnceLock<bool>,
    pub(super) well_spaced: [OnceLock<bool>; 2],
}

impl<'a> Loss<'a> {
    /// The actions of `blocks`, in order. All must have the same truths.
    pub fn new(blocks: Vec<LossBlock<'a>>) -> Result<Self> {
        let truths = blocks.first().map_or(0, |block| block.shape()[1]);
        if truths == 0 || blocks.iter().any(|b| b.shape()[0] == 0 || b.shape()[1] != truths) {
            return Err(Error::input("loss", "needs blocks of actions over the same truths"));
        }
        let actions = blocks.iter().map(|block| block.shape()[0]).fold(0, usize::saturating_add);
        Ok(Self {
            blocks,
            actions,
            truths,
            zero_per_truth: OnceLock::new(),
            well_spaced: Default::default(),
        })
    }

    /// A loss of one block, neither scaled nor offset.
    pub fn of(base: Base<'a>) -> Result<Self> {
        Self::new(vec![LossBlock { base, scale: None, offset: None }])
    }

    /// Its blocks, in order.
    pub fn blocks(&self) -> &[LossBlock<'a>] {
        &self.blocks
    }

    /// The number of actions.
    pub fn actions(&self) -> usize {
        self.actions
    }

    /// The number of truths.
    pub fn truths(&self) -> usize {
        self.truths
    }

    /// The work of evaluating one row.
    #[inline]
    pub fn work(&self) -> usize {
        let block_work = |block: &LossBlock| match &block.base {
            Base::Dense(table) if table.is_shared() => table.width() / 4,
            Base::Dense(table) => table.width().saturating_mul(2),
            Base::Structured(structured) => structured.work(),
        };
        let overhead = self.actions.saturating_add(self.truths).saturating_mul(3);
        self.blocks.iter().map(block_work).fold(overhead, usize::saturating_add)
    }

    /// The first block's table, if it is dense, shared and not offset.
    #[inline]
    pub fn leading_table(&self) -> Option<&Rows<'a>> {
        match &self.blocks[0] {
            LossBlock { base: Base::Dense(table), offset: None, .. } if table.is_shared() => {
                Some(table)
            }
            _ => None,
        }
    }

    /// The whole loss, if it is one dense table, neither scaled nor offset.
    #[inline]
    pub fn plain_table(&self) -> Option<&Rows<'a>> {
        match &self.blocks[..] {
            [LossBlock { base: Base::Dense(table), scale: None, offset: None }] => Some(table),
            _ => None,
        }
    }

    /// Whether `row` keeps the order of the first block's risks.
    #[inline]
    pub fn scales_up(&self, row: usize) -> bool {
        self.blocks[0].scaling(row).scale as f32 >= f32::MIN_POSITIVE
    }

    /// The entries of the largest table that differs by row.
    pub fn largest_table_per_row(&self) -> usize {
        let tables = self.blocks.iter().flat_map(LossBlock::per_row);
        tables.filter(|rows| !rows.is_shared()).map(Rows::width).max().unwrap_or(0)
    }

    /// Whether every row has the same loss.
    pub fn is_shared(&self) -> bool {
        self.largest_table_per_row() == 0
    }

    /// Writes the cost of `action` under each truth, in `row`.
    pub fn costs(&self, row: usize, action: usize, out: &mut [f64]) {
        let (block, action) = self.block_of(action);
        match &block.base {
            Base::Dense(table) => table.read_line(row, action * self.truths, out),
            Base::Structured(structured) => structured.costs(action, out),
        }
        block.rescale(row, out);
    }

    /// The block that holds `action`, and its place there.
    #[inline]
    pub fn block_of(&self, mut action: usize) -> (&LossBlock<'a>, usize) {
        for block in &self.blocks {
            match action.checked_sub(block.shape()[0]) {
                Some(later) => action = later,
                None => return (block, action),
            }
        }
        unreachable!("an action lies beyond the loss");
    }

    /// Fails at the first entry of `row`'s loss that is NaN, or larger than [`MOST_COST`].
    pub fn check_row(&self, row: usize, interrupt: &mut InterruptCheck) -> Result<()> {
        let Some((place, value)) = self.first_beyond(row, MOST_COST, interrupt)? else {
            return Ok(());
        };
        let mut index = self.index(row);
        index.extend(place);
        let remedy = if value.is_finite() {
            "a cost may be at most 1e30 in size, so use smaller units, or"
        } else {
            "a loss must be finite, so"
        };
        let problem =
            format!("is {}; {remedy} forbid an action with allowed= or a constraint", show(value));
        Err(Error::input_at("loss", index, problem))
    }

    /// Fails unless some cost in `rows` reaches [`LEAST_COST`], or all are 0.
    pub fn check_not_faint(
        &self,
        rows: impl Iterator<Item = usize>,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let mut has_cost = false;
        for row in rows.take(if self.is_shared() { 1 } else { usize::MAX }) {
            if self.first_beyond(row, LEAST_COST.next_down(), interrupt)?.is_some() {
                return Ok(());
            }
            has_cost = has_cost || self.first_beyond(row, 0.0, interrupt)?.is_some();
        }
        let problem = "has no cost of 1e-20 or more in size; use larger units";
        if has_cost { Err(Error::input("loss", problem)) } else { Ok(()) }
    }

    /// The action, the truth and the value of `row`'s first entry that is NaN or larger in
    /// magnitude than `limit`.
    pub fn first_beyond(
        &self,
        row: usize,
        limit: f64,
        interrupt: &mut InterruptCheck,
    ) -> Result<Option<([usize; 2], f64)>> {
        let mut first_action = 0;
        for block in &self.blocks {
            let [actions, truths] = block.shape();
            let scaling = block.scaling(row);
            let fits = |base: f64| scaling.apply(base).abs() <= limit;
            let unfit = match &block.base {
                Base::Dense(table) => first_unfit(table, row, fits, interrupt)?,
                Base::Structured(structured) => structured.first_unfit(fits),
            };
            interrupt.check_pass(actions + truths)?;
            if let Some((entry, base)) = unfit {
                let place = [first_action + entry / truths, entry % truths];
                return Ok(Some((place, scaling.apply(base))));
            }
            first_action += actions;
        }
        Ok(None)
    }

    /// The index of `row` in the loss as a whole, whose parts broadcast against each other.
    fn index(&self, row: usize) -> Vec<usize> {
        let indices = self.blocks.iter().flat_map(LossBlock::per_row).map(|rows| rows.index(row));
        indices.fold(Vec::new(), |mut whole, part| {
            whole.resize(whole.len().max(part.len()), 0);
            whole.iter_mut().zip(part).for_each(|(at, own)| *at = own.max(*at));
            whole
        })
    }
}

/// The place and value of the first entry of `row` that does not fit. It reads runs of entries,
/// since a large table would take seconds entry by entry.
fn first_unfit(
    table: &Rows,
    row: usize,
    fits: impl Fn(f64) -> bool,
    interrupt: &mut InterruptCheck,
) -> Result<Option<(usize, f64)>> {
    const RUN: usize = 64;
    let truths = table.shape()[1];
    let mut scratch = [0.0; RUN];
    for end in (truths..=table.width()).step_by(truths) {
        for first in (end - truths..end).step_by(RUN) {
            let run = table.line(row, first..end.min(first + RUN), &mut scratch);
            if let Some(at) = run.iter().position(|&base| !fits(base)) {
                return Ok(Some((first + at, run[at])));
            }
            interrupt.check_pass(run.len())?;
        }
    }
    Ok(None)
}
