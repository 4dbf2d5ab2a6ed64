//! The Levenshtein distance between two long texts.
//!
//! Texts that are much alike take time in the square of their distance, by diagonal transition:
//!
//! ```text
//! for each number of edits, and each diagonal that it reaches:
//!     furthest[diagonal] = one edit on from its own and its neighbours', then along all matches
//! ```
//!
//! Others take the bit-parallel steps of [`super::edit`], with a stripe of the one truth in each
//! lane. A stripe needs the border of the one above, so each runs a block of columns behind it.
//! The lanes are then at different symbols, and matches come from comparing their bits, not from a
//! table. Two corners are left out, since a path through them costs more than the longer text's
//! length (Ukkonen's bound).

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::{try_collect, try_grow, try_vec};
use minrisk_base::simd::{Vector, vectorized};

use super::edit::{BITS, LANES, RISING, Steps, WORK_PER_COLUMN, advance};

/// One step on a diagonal takes about as long as this many cells of the bit-parallel table.
const CELLS_PER_STEP: usize = 256;
/// And as long as comparing this many symbols.
const SYMBOLS_PER_STEP: usize = 8;
/// Once this share of its budget is spent, a search stops if its pace would not do.
const TRIAL_SHARE: usize = 32;

/// The distance, unless the whole table would give it sooner.
pub fn by_diagonals(
    first: &[u32],
    second: &[u32],
    interrupt: &mut InterruptCheck,
) -> Result<Option<u32>> {
    let budget = first.len().saturating_mul(second.len()) / CELLS_PER_STEP;
    if first.len().abs_diff(second.len()).saturating_pow(2) > budget {
        return Ok(None);
    }
    // The rows reached with one edit fewer, by diagonal from `1 - edits` on.
    let mut before = Vec::<isize>::new();
    let mut furthest = Vec::new();
    let mut spent = 0;
    for edits in 0usize.. {
        let rows = try_grow(&mut furthest, 0, 2 * edits + 1)?;
        let earlier = |place: usize| before.get(place).copied().unwrap_or(isize::MIN);
        let mut work = rows.len();
        let mut progress = 0;
        for (place, reached) in rows.iter_mut().enumerate() {
            let diagonal = place as isize - edits as isize;
            let [inserted, replaced, deleted] = [2, 1, 0].map(|by| earlier(place.wrapping_sub(by)));
            let row = if edits == 0 { 0 } else { inserted.max(replaced + 1).max(deleted + 1) };
            let row = row.min(first.len() as isize).min(second.len() as isize - diagonal);
            *reached = isize::MIN;
            if row < 0 || row + diagonal < 0 {
                continue;
            }
            let [row, column] = [row, row + diagonal].map(|at| at as usize);
            let matches = common_prefix(&first[row..], &second[column..]);
            if row + matches == first.len() && column + matches == second.len() {
                return Ok(Some(edits as u32));
            }
            *reached = (row + matches) as isize;
            progress = progress.max(row + matches);
            work += matches / SYMBOLS_PER_STEP;
        }
        std::mem::swap(&mut before, &mut furthest);
        interrupt.check(20 * work)?;
        spent += work;
        let projected = (edits as f64 * first.len() as f64 / progress as f64).powi(2);
        if spent > budget || (spent > budget / TRIAL_SHARE && projected > budget as f64) {
            break;
        }
    }
    Ok(None)
}

#[inline]
fn common_prefix(first: &[u32], second: &[u32]) -> usize {
    if first.first() != second.first() {
        return 0;
    }
    let runs = first.as_chunks::<8>().0.iter().zip(second.as_chunks::<8>().0);
    let whole = 8 * runs.take_while(|(a, b)| a == b).count();
    whole + first[whole..].iter().zip(&second[whole..]).take_while(|(a, b)| a == b).count()
}

/// The distance between texts whose symbols are below `alphabet`.
pub fn by_wavefront<V: Vector>(
    action: &[u32],
    truth: &[u32],
    alphabet: usize,
    interrupt: &mut InterruptCheck,
) -> Result<u32> {
    // A suffix that both share changes no distance, and makes the truth whole stripes.
    let rows = truth.len().next_multiple_of(BITS);
    let columns = action.len() + rows - truth.len();
    let blocks = columns.div_ceil(BITS);
    let bits = (usize::BITS - (alphabet - 1).leading_zeros()).max(1) as usize;

    // For each column of a block, the symbols of all blocks, last first: lanes read neighbours.
    let pitch = blocks + 2 * LANES;
    let mut symbols = try_vec(0, BITS * pitch)?;
    for (column, &symbol) in action.iter().enumerate() {
        symbols[column % BITS * pitch + LANES + blocks - 1 - column / BITS] =
            symbol << (BITS - bits);
    }
    let mut border = try_collect((0..blocks).map(|_| [u32::MAX, 0]))?;
    // A path that strays further from the diagonal takes over `most` edits to get there and back.
    let most = rows.max(columns);
    let behind = (most + rows - columns).div_ceil(2);
    let ahead = (most + columns - rows).div_ceil(2);
    for (first_row, band) in (0usize..).step_by(LANES * BITS).zip(truth.chunks(LANES * BITS)) {
        let stripes = band.len().div_ceil(BITS);
        // The borders outside stay as they are, which stands for insertions and deletions there.
        let first = first_row.saturating_sub(behind + 1) / BITS;
        let border =
            &mut border[first..blocks.min((first_row + stripes * BITS + ahead) / BITS + 1)];
        // For each bit of a symbol, from the highest: the rows that lack it.
        let mut planes = [[u32::MAX; LANES]; BITS];
        for (row, symbol) in band.iter().enumerate() {
            for (bit, plane) in planes[..bits].iter_mut().rev().enumerate() {
                plane[row / BITS] ^= (symbol >> bit & 1) << (row % BITS);
            }
        }
        let mut column = RISING;
        let mut row = RISING;
        for block in 0..border.len() + stripes - 1 {
            let above = border.get(block).unwrap_or(&[0; 2]);
            for (steps, &entering) in [&mut row.up, &mut row.down].into_iter().zip(above) {
                steps.copy_within(..LANES - 1, 1);
                steps[0] = entering;
            }
            // This lane begins here. What it did before meant nothing.
            if block < LANES {
                column.up[block] = u32::MAX;
                column.down[block] = 0;
            }
            let own = &symbols[LANES + blocks - 1 - first - block..];
            run_block::<V>(own, pitch, &planes[..bits], &mut column, &mut row);
            if let Some(done) = block.checked_sub(stripes - 1) {
                border[done] = [row.up[stripes - 1], row.down[stripes - 1]];
            }
            interrupt.check(2 * BITS * WORK_PER_COLUMN)?;
        }
    }
    let mut distance = rows as u32;
    for (block, [up, down]) in border.into_iter().enumerate() {
        let unreal = BITS.saturating_sub(columns - block * BITS);
        distance = distance + (up >> unreal).count_ones() - (down >> unreal).count_ones();
    }
    Ok(distance)
}

fn run_block<V: Vector>(
    symbols: &[u32],
    pitch: usize,
    planes: &[[u32; LANES]],
    column: &mut Steps<LANES>,
    row: &mut Steps<LANES>,
) {
    vectorized!(V, move || {
        let mut own_column = *column;
        let mut own_row = *row;
        for place in 0..BITS {
            let mut rest = symbols[place * pitch..].as_chunks::<LANES>().0[0];
            let mut matches = [u32::MAX; LANES];
            for plane in planes {
                for lane in 0..LANES {
                    matches[lane] &= plane[lane] ^ (rest[lane] as i32 >> (BITS - 1)) as u32;
                    rest[lane] <<= 1;
                }
            }
            advance(&matches, &mut own_column, &mut own_row);
        }
        *column = own_column;
        *row = own_row;
    })
}
