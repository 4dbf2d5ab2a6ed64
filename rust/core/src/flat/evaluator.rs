//! Picks the kernel for a loss, and sends the rows that it doubts to the exact one.

use super::Feasible;
use super::across::Tiles;
use super::along::SingleRows;
use super::pruned::{Prunable, Pruner};
use super::stream::Stream;
use crate::error::Result;
use crate::kind::Kind;
use crate::loss::{Loss, SharedTables, register_block};
use crate::parallel::Ticker;
use crate::rows::{RowIds, Rows};
use crate::runtime::{Guard, Kernel, Runtime};
use crate::simd::{self, Float, Vector, WithVector};

/// Rows to evaluate.
pub struct Batch<'a> {
    pub probs: &'a Rows<'a>,
    pub kind: Kind,
    /// Their places in `probs`.
    pub ids: RowIds<'a>,
    /// Their places in the loss and in the feasible set.
    pub loss_ids: RowIds<'a>,
}

impl Batch<'_> {
    fn part(&self, first: usize, count: usize) -> Self {
        let part = first..first + count;
        Self { ids: self.ids.part(part.clone()), loss_ids: self.loss_ids.part(part), ..*self }
    }
}

/// One thread's kernels and scratch space. An error is that of the first failing row.
pub trait Evaluator<F> {
    /// Writes all risks, row by row.
    fn risks(&mut self, batch: &Batch, risks: &mut [F], ticker: &mut Ticker) -> Result<()>;

    /// Writes each row's best action and its risk.
    fn decide(
        &mut self,
        batch: &Batch,
        feasible: &Feasible,
        out: (&mut [i64], &mut [F]),
        ticker: &mut Ticker,
    ) -> Result<()>;
}

/// What the threads of a call share.
pub struct Plan<'a, F: Float> {
    loss: &'a Loss<'a>,
    rows: usize,
    kernel: Kernel,
    rows_per_tile: usize,
    shared: Option<SharedTables<'a, F>>,
    prunable: Option<Prunable<'a, F>>,
}

/// The size of a tile where rows are narrow: well within the first-level cache.
const TILE_BYTES: usize = 12 << 10;
/// Beyond this many vectors per group, tiles would take too much memory.
const WIDEST_GROUP: usize = 16 << 10;
/// Beyond this many entries, a row's own table is long enough to read along.
const LARGEST_TABLE_ACROSS: usize = 1 << 10;
const FEWEST_ROWS_ACROSS: usize = 6;
/// Enough to fill tiles with the rows that pruning gives up on, and to hide the cost of trying.
const FEWEST_PRUNED_PER_TASK: usize = 384;
/// Once pruning has given up on this many more rows than it finished, a task stops trying.
const PATIENCE: usize = 4;
const WORK_PER_TASK: usize = 1 << 20;

impl<'a, F: Float> Plan<'a, F> {
    /// The plan for `rows` rows.
    pub fn new(loss: &'a Loss<'a>, rows: usize, runtime: &Runtime) -> Result<Self> {
        let table = loss.largest_table_per_row();
        let width = loss.actions().saturating_add(loss.truths()).saturating_add(table);
        let fits = width <= WIDEST_GROUP && rows > 0;
        let pays = rows >= FEWEST_ROWS_ACROSS && table <= LARGEST_TABLE_ACROSS;
        let kernel = match runtime.kernel {
            Some(Kernel::Across) | None if fits && (pays || runtime.kernel.is_some()) => {
                Kernel::Across
            }
            Some(Kernel::Exact) => Kernel::Exact,
            _ => Kernel::Along,
        };
        if kernel != Kernel::Across {
            return Ok(Self { loss, rows, kernel, rows_per_tile: 1, shared: None, prunable: None });
        }
        let lanes = simd::lanes::<F>(runtime.level);
        let groups = (TILE_BYTES / (width * lanes * size_of::<F>())).max(1);
        let rows_per_tile =
            groups.next_multiple_of(register_block(lanes * size_of::<F>()).0) * lanes;
        Ok(Self {
            loss,
            rows,
            kernel,
            rows_per_tile,
            shared: Some(SharedTables::new(loss, runtime.level)?),
            prunable: None,
        })
    }

    /// The same, for a call that needs only each row's least risk.
    pub fn with_pruning(self, runtime: &Runtime) -> Self {
        let forced = runtime.kernel == Some(Kernel::Pruned);
        let table = self.loss.leading_table().filter(|_| forced || runtime.kernel.is_none());
        let lanes = simd::lanes::<F>(runtime.level);
        Self {
            prunable: table.and_then(|table| Prunable::new(table, self.rows, lanes, forced)),
            ..self
        }
    }

    /// The work of the whole call.
    pub fn work(&self) -> usize {
        self.loss.work().saturating_mul(self.rows)
    }

    /// How many rows a thread takes at a time.
    pub fn rows_per_task(&self) -> usize {
        let least = if self.prunable.is_some() { FEWEST_PRUNED_PER_TASK } else { 1 };
        (WORK_PER_TASK / self.loss.work()).max(least).next_multiple_of(self.rows_per_tile)
    }

    /// An evaluator for one thread.
    pub fn evaluator<'s>(&'s self, runtime: &Runtime<'s>) -> Box<dyn Evaluator<F> + 's> {
        struct Build<'s, F: Float>(&'s Plan<'s, F>, Runtime<'s>);
        impl<'s, F: Float> WithVector<F> for Build<'s, F> {
            type Output = Box<dyn Evaluator<F> + 's>;
            fn run<V: Vector<Float = F>>(self) -> Self::Output {
                let Self(plan, runtime) = self;
                Box::new(Kernels::<V> {
                    plan,
                    runtime,
                    across: plan
                        .shared
                        .as_ref()
                        .map(|shared| Tiles::new(plan.loss, shared, runtime)),
                    stream: Stream::new(plan.loss, plan.rows)
                        .filter(|_| plan.kernel == Kernel::Across),
                    along: SingleRows::new(plan.loss, runtime),
                    pruner: plan.prunable.as_ref().map(Pruner::new),
                    exact: SingleRows::new(plan.loss, Runtime { counts: None, ..runtime }),
                    doubtful: Vec::new(),
                })
            }
        }
        simd::dispatch(runtime.level, Build(self, *runtime))
    }
}

struct Kernels<'a, V: Vector> {
    plan: &'a Plan<'a, V::Float>,
    runtime: Runtime<'a>,
    across: Option<Tiles<'a, V>>,
    stream: Option<Stream<'a, V>>,
    along: SingleRows<'a, V>,
    pruner: Option<Pruner<'a, V>>,
    exact: SingleRows<'a, f64>,
    /// The rows of the current tile that the exact kernel must redo, in order.
    doubtful: Vec<usize>,
}

impl<V: Vector> Kernels<'_, V> {
    fn decide_densely(
        &mut self,
        batch: &Batch,
        feasible: &Feasible,
        out: (&mut [i64], &mut [V::Float]),
        ticker: &mut Ticker,
    ) -> Result<()> {
        let stream = |stream: &mut Stream<V>,
                      batch: &Batch,
                      first,
                      (actions, risks): &mut (&mut [i64], &mut [V::Float])| {
            if feasible.allowed.is_some() {
                0
            } else {
                stream.decide(batch, (&mut actions[first..], &mut risks[first..]))
            }
        };
        self.each_tile((batch, out), ticker, stream, |this, batch, first, (actions, risks)| {
            let rows = first..first + batch.ids.count();
            let (actions, risks) = (&mut actions[rows.clone()], &mut risks[rows]);
            if let Some(tiles) = &mut this.across {
                tiles.decide(batch, feasible, (actions, risks), &mut this.doubtful)?;
            } else if this.plan.kernel == Kernel::Along
                && this.along.evaluate(batch, 0)?
                && let Some(decision) = this.along.decide(feasible, batch.loss_ids.at(0))?
            {
                (actions[0], risks[0]) = decision;
            } else {
                this.doubtful.push(0);
            }
            for &row in &this.doubtful {
                this.exact.evaluate_checked::<V::Float>(batch, row)?;
                let (action, risk) = this.exact.least(feasible, batch.loss_ids.at(row))?;
                (actions[row], risks[row]) = (action, V::Float::rounded(risk));
            }
            Ok(())
        })
    }

    /// Lets `stream` finish as many rows of `batch` as it can, and calls `tile` with each tile that
    /// it leaves. Both get the place of their first row in `out`.
    fn each_tile<Out>(
        &mut self,
        (batch, mut out): (&Batch, Out),
        ticker: &mut Ticker,
        stream: impl Fn(&mut Stream<V>, &Batch, usize, &mut Out) -> usize,
        tile: impl Fn(&mut Self, &Batch, usize, &mut Out) -> Result<()>,
    ) -> Result<()> {
        let (count, size, work) =
            (batch.ids.count(), self.plan.rows_per_tile, self.plan.loss.work());
        let (mut first, mut redone) = (0, 0);
        while first < count {
            let rest = batch.part(first, count - first);
            let streamed =
                self.stream.as_mut().map_or(0, |own| stream(own, &rest, first, &mut out));
            first += streamed;
            self.doubtful.clear();
            if first < count {
                tile(self, &batch.part(first, size.min(count - first)), first, &mut out)?;
            }
            (first, redone) = (first + size, redone + self.doubtful.len());
            ticker.tick(work.saturating_mul(streamed + size + 16 * self.doubtful.len()))?;
        }
        self.runtime.count(self.plan.kernel, count - redone);
        self.runtime.count(Kernel::Exact, redone);
        Ok(())
    }
}

impl<V: Vector> Evaluator<V::Float> for Kernels<'_, V> {
    fn risks(&mut self, batch: &Batch, risks: &mut [V::Float], ticker: &mut Ticker) -> Result<()> {
        let width = self.plan.loss.actions();
        let stream = |stream: &mut Stream<V>, batch: &Batch, first, risks: &mut &mut [V::Float]| {
            stream.risks(batch, &mut risks[first * width..])
        };
        self.each_tile((batch, risks), ticker, stream, |this, batch, first, risks| {
            let risks = &mut risks[first * width..][..batch.ids.count() * width];
            if let Some(tiles) = &mut this.across {
                tiles.risks(batch, risks, &mut this.doubtful)?;
            } else if this.plan.kernel == Kernel::Along && this.along.evaluate(batch, 0)? {
                risks.copy_from_slice(this.along.risks());
            } else {
                this.doubtful.push(0);
            }
            for &row in &this.doubtful {
                this.exact.evaluate_checked::<V::Float>(batch, row)?;
                V::Float::destination(risks).write(row * width, this.exact.risks());
            }
            Ok(())
        })
    }

    fn decide(
        &mut self,
        batch: &Batch,
        feasible: &Feasible,
        (actions, risks): (&mut [i64], &mut [V::Float]),
        ticker: &mut Ticker,
    ) -> Result<()> {
        let Some(pruner) = &mut self.pruner else {
            return self.decide_densely(batch, feasible, (actions, risks), ticker);
        };
        let (count, mut rest, mut finished) = (batch.ids.count(), Vec::new(), 0);
        let patience = if self.runtime.kernel.is_some() { count } else { PATIENCE };
        while finished + rest.len() < count && rest.len() < finished + patience {
            let index = finished + rest.len();
            match self.along.decide_pruned(pruner, batch, index, feasible)? {
                Some(decision) => {
                    ((actions[index], risks[index]), finished) = (decision, finished + 1)
                }
                None => rest.push(index),
            }
            ticker.tick(self.plan.loss.work() / 8)?;
        }
        self.runtime.guard(Guard::ActionsKept, !rest.is_empty());
        if finished == 0 {
            return self.decide_densely(batch, feasible, (actions, risks), ticker);
        }
        self.runtime.count(Kernel::Pruned, finished);
        rest.extend(finished + rest.len()..count);
        let [ids, loss_ids] = [&batch.ids, &batch.loss_ids]
            .map(|ids| rest.iter().map(|&index| ids.at(index)).collect::<Vec<_>>());
        let left = Batch { ids: RowIds::List(&ids), loss_ids: RowIds::List(&loss_ids), ..*batch };
        let (mut chosen, mut least) = (vec![0; rest.len()], vec![V::Float::zero(); rest.len()]);
        self.decide_densely(&left, feasible, (&mut chosen, &mut least), ticker)?;
        for (&index, decision) in rest.iter().zip(chosen.into_iter().zip(least)) {
            (actions[index], risks[index]) = decision;
        }
        Ok(())
    }
}
