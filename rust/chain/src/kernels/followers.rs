//! Hands the backward pass's rows to each task's [`Follower`](crate::task::Follower).

use std::ops::Range;

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::numeric::semiring::Semiring;
use minrisk_base::simd::{Float, Layout, Vector};

use super::loader::BlockLoader;
use super::normaliser::LogNormaliser;
use super::step_tables::StepTables;
use crate::task::{BackwardRows, Output};

/// Shows each finished task its part of `table`, which has a row for each of `steps`.
pub fn show<V: Vector, S: Semiring, const ALONG: bool>(
    loader: &mut BlockLoader<V, ALONG>,
    steps: Range<usize>,
    table: &[V],
    mut tables: Option<&mut StepTables<V, ALONG>>,
    interrupt: &mut InterruptCheck,
) -> Result<()> {
    if let Some(tables) = &mut tables {
        tables.load::<S>(loader, &steps, &mut LogNormaliser::new())?;
    }
    let per_cell = if ALONG { V::LANES } else { 1 };
    let contexts = Layout::<ALONG>::cells::<V>(loader.setup.trellis.states.len()) * per_cell;
    let pitch = table.len() / steps.len() * per_cell;
    let mut edges = Vec::new();
    for (lane, (task, rows)) in loader.by_task(table)?.enumerate() {
        let steps = task.within(&steps);
        if let (Output::Values(follower) | Output::Weights(follower), Some(_), 1..) =
            (&mut task.output, &task.total, steps.len())
        {
            edges.clear();
            if let Some(tables) = &tables {
                steps
                    .clone()
                    .try_for_each(|step| tables.push_weights::<S>(step, lane, &mut edges))?;
            }
            let rows = V::Float::data(rows);
            follower
                .follow(BackwardRows { steps, rows, pitch, contexts, edges: &edges }, interrupt)?;
        }
    }
    Ok(())
}
