//! How long a sequence may be for float32 sums over its paths.
//!
//! A running sum can round the same way at each addition, as when it drops many tiny terms after a
//! large one. Where rows repeat and paths seldom change their label, each step does so again. Each
//! such addition then moves a marginal by up to 3e-8, and a step's total by twice that share.

use super::edges::Forms;
use crate::chain::trellis::Trellis;
use crate::error::{Result, filled};

/// Whatever the additions, each step also rounds a few products and an exponential.
const MOST_STEPS: usize = 512;
const MOST_ADDITIONS: usize = 3072;
/// For one sum, whose error need not add up over the steps to matter.
const MOST_TERMS: usize = 1024;

/// The most steps.
pub fn longest_in_single(trellis: &Trellis, forms: &Forms) -> Result<usize> {
    let Trellis { labels, states, contexts, edges, .. } = trellis;
    let by_label = most_alike(states.iter().map(|state| state.label), *labels)?;
    let leaving = (0..*contexts).map(|context| edges.range(context).len()).max().unwrap_or(0);
    if by_label.max(leaving).max(edges.range(*contexts).len()) > MOST_TERMS {
        return Ok(0);
    } else if *contexts == 1 {
        // All paths share each step's error.
        return Ok(MOST_STEPS);
    }
    let by_context = most_alike(states.iter().map(|state| state.context), *contexts)?;
    let entering = most_alike(edges.targets[..trellis.edge_count()].iter().copied(), states.len())?;
    let backward = forms.additions(leaving, states.len());
    let forward = by_context.saturating_sub(1) + forms.additions(entering, *contexts);
    Ok(MOST_STEPS.min(MOST_ADDITIONS / backward.max(forward).max(1)))
}

/// How often the commonest of `indices` occurs. They are below `bound`.
fn most_alike(indices: impl Iterator<Item = u32>, bound: usize) -> Result<usize> {
    let mut counts = filled(0, bound)?;
    indices.for_each(|index| counts[index as usize] += 1);
    Ok(counts.into_iter().max().unwrap_or(0))
}
