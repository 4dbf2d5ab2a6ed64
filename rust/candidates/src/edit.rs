//! Levenshtein distances by Myers's bit-parallel algorithm of 1999, with a truth in each lane.
//!
//! The table of distances has a row for each of the truth's symbols and a column for each of the
//! action's. Neighbouring cells differ by at most 1, so two bits hold a cell, and a few operations
//! on words advance 32 rows.
//!
//! ```text
//! for each 32 truths, and each stripe of 32 of their rows:
//!     matches[symbol] = the rows that hold it
//!     for each action:
//!         for each of its symbols: advance the column, by matches[symbol] and the border above
//!         distance += the steps down the last column
//! ```
//!
//! Only the border, the steps along a stripe's last row, passes to the next stripe. So memory is
//! linear in the lengths whatever the alphabet, and one table of matches serves many actions.
//! Long texts that are much alike, or too few to fill the lanes, go to [`long_pairs`] first.

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::{try_collect, try_grow, try_to_vec, try_vec};
use minrisk_base::numeric::sum::Sum;
use minrisk_base::simd::{Vector, vectorized};

use super::long_pairs;
use super::roles::Roles;
use super::texts::Tokens;

/// Several vectors' worth, since each step waits for the one before.
pub const LANES: usize = 32;
/// A stripe that only this many truths reach runs in one vector.
const FEW_LANES: usize = 8;
pub const BITS: usize = u32::BITS as usize;
pub const WORK_PER_COLUMN: usize = 60;
/// Two shorter texts take a few microseconds in the lanes, whatever they hold.
const SHORTEST_LONG: usize = 512;
/// Up to this many truths, and from this length, a pair's own stripes fill the lanes better.
const MOST_TRUTHS_IN_PAIRS: usize = 10;
const SHORTEST_IN_PAIRS: usize = 2048;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([u32; LANES]);

const NONE: Lanes = Lanes([0; LANES]);

/// Where each of 32 cells is one more than the cell before it, and where one less.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Steps<const N: usize> {
    pub up: [u32; N],
    pub down: [u32; N],
}

/// As along the table's first row and first column.
pub const RISING: Steps<LANES> = Steps { up: [u32::MAX; LANES], down: [0; LANES] };

pub struct Edit {
    tokens: Tokens,
    /// Outputs by length, so that those which share a vector need about as many stripes.
    truths: Vec<usize>,
    /// These follow `truths`, and are padded to whole vectors.
    weights: Vec<f64>,
}

#[derive(Default)]
pub struct Scratch {
    /// Each symbol's place in `matches`; 0, which matches nothing, if the stripe lacks it.
    places: Vec<u16>,
    /// The rows of the stripe that hold a symbol.
    matches: Vec<Lanes>,
    /// The last row of the stripe above, for each action in turn.
    borders: Vec<Steps<LANES>>,
    distances: Vec<Lanes>,
    sums: Vec<Sum>,
}

impl Edit {
    pub fn new(tokens: Tokens, roles: &Roles) -> Result<Self> {
        let mut truths = try_to_vec(&roles.truths)?;
        truths
            .sort_unstable_by_key(|&output| (usize::MAX - tokens.texts.get(output).len(), output));
        let padded = truths.len().next_multiple_of(LANES);
        let mut weights = try_vec(0.0, padded)?;
        for (place, &output) in truths.iter().enumerate() {
            weights[place] = roles.weights[roles.truth_of[output].unwrap_or_default() as usize];
        }
        Ok(Self { tokens, truths, weights })
    }

    pub fn length(&self, output: usize) -> usize {
        self.tokens.texts.get(output).len()
    }

    /// Writes the weighted sum of the losses of each of the outputs `actions`.
    pub fn score<V: Vector>(
        &self,
        actions: &[usize],
        out: &mut [f64],
        scratch: &mut Scratch,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        try_grow(&mut scratch.sums, Sum::default(), actions.len())?.fill(Sum::default());
        for (truths, weights) in self.truths.chunks(LANES).zip(self.weights.as_chunks().0) {
            self.distances::<V>(actions, truths, scratch, interrupt)?;
            let sums = &mut scratch.sums[..actions.len()];
            add_losses::<V>(&scratch.distances, weights, sums);
            interrupt.check(actions.len() * WORK_PER_COLUMN)?;
        }
        out.iter_mut().zip(&scratch.sums).for_each(|(out, sum)| *out = sum.total());
        Ok(())
    }

    /// Leaves each action's distances to `truths` in `scratch`.
    fn distances<V: Vector>(
        &self,
        actions: &[usize],
        truths: &[usize],
        scratch: &mut Scratch,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        if self.length(truths[0]) < SHORTEST_LONG {
            return self.in_lanes::<V>(actions, truths, scratch, interrupt);
        }
        let by_pairs = |&action: &usize| self.by_pairs::<V>(action, truths, interrupt);
        let known = actions.iter().map(by_pairs).collect::<Result<Vec<_>>>()?;
        let others = actions.iter().zip(&known).filter(|(_, known)| known.is_none());
        let others = try_collect(others.map(|(&action, _)| action))?;
        if !others.is_empty() {
            self.in_lanes::<V>(&others, truths, scratch, interrupt)?;
        }
        let mut rest = scratch.distances.iter().copied();
        scratch.distances = try_collect(known.iter().flat_map(|own| own.or_else(|| rest.next())))?;
        Ok(())
    }

    /// An action's distances, if they are found sooner one by one.
    fn by_pairs<V: Vector>(
        &self,
        action: usize,
        truths: &[usize],
        interrupt: &mut InterruptCheck,
    ) -> Result<Option<Lanes>> {
        let Tokens { texts, alphabet } = &self.tokens;
        let action = texts.get(action);
        let is_few = truths.len() <= MOST_TRUTHS_IN_PAIRS
            && action.len().min(self.length(truths[0])) >= SHORTEST_IN_PAIRS;
        let mut distances = NONE;
        for (distance, &truth) in distances.0.iter_mut().zip(truths) {
            let truth = texts.get(truth);
            *distance = match long_pairs::by_diagonals(action, truth, interrupt)? {
                Some(distance) => distance,
                None if is_few => {
                    long_pairs::by_wavefront::<V>(action, truth, *alphabet, interrupt)?
                }
                None => return Ok(None),
            };
        }
        Ok(Some(distances))
    }

    /// Like [`Self::distances`], with a truth in each lane.
    fn in_lanes<V: Vector>(
        &self,
        actions: &[usize],
        truths: &[usize],
        scratch: &mut Scratch,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let Tokens { texts, alphabet } = &self.tokens;
        let stripes = self.length(truths[0]).div_ceil(BITS);
        let places = try_grow(&mut scratch.places, 0, *alphabet)?;
        let matches = try_grow(&mut scratch.matches, NONE, 1 + (LANES * BITS).min(*alphabet))?;
        // The last column starts at the action's length, and each stripe adds its steps.
        let distances = try_grow(&mut scratch.distances, NONE, actions.len())?;
        let mut blocks = 0;
        for (distances, &action) in distances.iter_mut().zip(actions) {
            *distances = Lanes([self.length(action) as u32; LANES]);
            blocks += self.length(action).div_ceil(BITS);
        }
        let borders = try_grow(&mut scratch.borders, RISING, if stripes > 1 { blocks } else { 0 })?;
        borders.fill(RISING);

        for stripe in 0..stripes {
            let rows_of = |truth: usize| texts.get(truth).chunks(BITS).nth(stripe).unwrap_or(&[]);
            let mut real = NONE;
            let mut used = 0;
            for (lane, &truth) in truths.iter().enumerate() {
                for (row, &symbol) in rows_of(truth).iter().enumerate() {
                    let place = &mut places[symbol as usize];
                    if *place == 0 {
                        used += 1;
                        *place = used;
                    }
                    matches[usize::from(*place)].0[lane] |= 1 << row;
                }
                real.0[lane] = ((1u64 << rows_of(truth).len()) - 1) as u32;
            }
            // The longest truths come first.
            let few = real.0[FEW_LANES] == 0;
            let stripe = Stripe { places, matches, real };
            let mut borders = &mut *borders;
            for (distances, &action) in distances.iter_mut().zip(actions) {
                let action = texts.get(action);
                match borders.split_off_mut(..action.len().div_ceil(BITS)) {
                    Some(border) if few => {
                        stripe.run_between::<V, FEW_LANES>(action, border, distances)
                    }
                    Some(border) => stripe.run_between::<V, LANES>(action, border, distances),
                    None => stripe.run_alone::<V>(action, distances),
                }
                interrupt.check((1 + action.len()).saturating_mul(WORK_PER_COLUMN))?;
            }
            for &symbol in truths.iter().flat_map(|&truth| rows_of(truth)) {
                places[symbol as usize] = 0;
            }
            matches[..=usize::from(used)].fill(NONE);
            interrupt.check(20 * LANES * BITS)?;
        }
        Ok(())
    }
}

struct Stripe<'a> {
    places: &'a [u16],
    matches: &'a [Lanes],
    /// The rows that lie within each truth.
    real: Lanes,
}

impl Stripe<'_> {
    /// The only stripe.
    fn run_alone<V: Vector>(&self, action: &[u32], distances: &mut Lanes) {
        vectorized!(V, || {
            let mut column = RISING;
            for &symbol in action {
                advance(self.matches_of(symbol), &mut column, &mut { RISING });
            }
            add_steps(&column, &self.real.0, &mut distances.0);
        })
    }

    /// One of several, which replaces the `border` above it with its own last row, in the first `N`
    /// lanes.
    fn run_between<V: Vector, const N: usize>(
        &self,
        action: &[u32],
        border: &mut [Steps<LANES>],
        distances: &mut Lanes,
    ) {
        vectorized!(V, || {
            let mut column = Steps { up: [u32::MAX; N], down: [0; N] };
            for (symbols, border) in action.chunks(BITS).zip(border) {
                let mut row = Steps::<N> { up: *first(&border.up), down: *first(&border.down) };
                for &symbol in symbols {
                    advance(first(self.matches_of(symbol)), &mut column, &mut row);
                }
                for lane in 0..N {
                    border.up[lane] = row.up[lane] << (BITS - symbols.len());
                    border.down[lane] = row.down[lane] << (BITS - symbols.len());
                }
            }
            add_steps(&column, first(&self.real.0), &mut distances.0.as_chunks_mut().0[0]);
        })
    }

    #[inline(always)]
    fn matches_of(&self, symbol: u32) -> &[u32; LANES] {
        &self.matches[usize::from(self.places[symbol as usize])].0
    }
}

#[inline(always)]
fn first<const N: usize>(lanes: &[u32; LANES]) -> &[u32; N] {
    &lanes.as_chunks().0[0]
}

/// Moves `column` right by one. `row` is a queue: the step along the row above leaves by its top
/// bit, and the step along this stripe's last row enters at the bottom.
#[inline(always)]
pub fn advance<const N: usize>(matches: &[u32; N], column: &mut Steps<N>, row: &mut Steps<N>) {
    let shifted = |bits: u32, entering: u32| bits << 1 | entering >> (BITS - 1);
    for (lane, matches) in matches.iter().enumerate() {
        let up = column.up[lane];
        let down = column.down[lane];
        let above_up = row.up[lane];
        let above_down = row.down[lane];
        let free = matches | above_down >> (BITS - 1);
        // The cells that equal their upper left neighbour. The carry takes a match down the column.
        let as_diagonal = ((free & up).wrapping_add(up) ^ up) | free | down;
        let right_up = down | !(as_diagonal | up);
        let right_down = as_diagonal & up;
        row.up[lane] = shifted(above_up, right_up);
        row.down[lane] = shifted(above_down, right_down);
        let right_up = shifted(right_up, above_up);
        let right_down = shifted(right_down, above_down);
        column.up[lane] = right_down | !(as_diagonal | right_up);
        column.down[lane] = as_diagonal & right_up;
    }
}

#[inline(always)]
fn add_steps<const N: usize>(column: &Steps<N>, real: &[u32; N], distances: &mut [u32; N]) {
    let real = *real;
    let mut sums = *distances;
    for lane in 0..N {
        sums[lane] += (column.up[lane] & real[lane]).count_ones();
        sums[lane] -= (column.down[lane] & real[lane]).count_ones();
    }
    *distances = sums;
}

fn add_losses<V: Vector>(distances: &[Lanes], weights: &[f64; LANES], sums: &mut [Sum]) {
    vectorized!(V, || {
        for (sum, distances) in sums.iter_mut().zip(distances) {
            let mut losses = [0.0; LANES];
            for (loss, &distance) in losses.iter_mut().zip(&distances.0) {
                *loss = f64::from(distance as i32);
            }
            sum.add(weights, &losses);
        }
    })
}
