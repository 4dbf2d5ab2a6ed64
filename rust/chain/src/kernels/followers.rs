//! Hands the backward pass's rows to each task's [`Follower`](crate::task::Follower).
//!
//! A follower, such as that of `top_k` or `sample`, is a forward pass written for one sequence. So
//! it gets its rows as plain numbers, whatever the layout. With a table per step, it also gets each
//! edge's weight at each step, scaled as the backward pass had it.

use std::ops::Range;

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::numeric::semiring::Semiring;
use minrisk_base::simd::{Float, Layout, Vector};

use super::loader::BlockLoader;
use super::normaliser::LogNormaliser;
use super::step_tables::StepTables;
use crate::task::{BackwardRows, Output};

/// Shows each task that passed the guards its part of `table`, which has the backward pass's row
/// for each of `steps`. `tables` are the transitions, if they vary.
pub fn show<V: Vector, S: Semiring, const ALONG: bool>(
    loader: &mut BlockLoader<V, ALONG>,
    steps: Range<usize>,
    table: &[V],
    mut tables: Option<&mut StepTables<V, ALONG>>,
    interrupt: &mut InterruptCheck,
) -> Result<()> {
    if let Some(tables) = &mut tables {
        // The backward pass has already counted what scaling takes out.
        tables.load::<S>(loader, &steps, &mut LogNormaliser::new())?;
    }
    let per_cell = if ALONG { V::LANES } else { 1 };
    // A row of weights has the states first, so this is where its contexts start.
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
