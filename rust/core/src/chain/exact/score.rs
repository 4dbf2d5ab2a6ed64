//! Log weights that keep their small terms beside huge ones.

use crate::sum::two_sum;

/// A term from this size on is kept apart: it is a stand-in for a rule, not evidence.
const HUGE: f64 = 1e9;
/// Huge terms are counted in this unit, so that no partial sum overflows where the total does not.
const UNIT: f64 = (1u64 << 48) as f64;

/// A log weight, as the unrounded sum of its ordinary terms and of its huge ones.
///
/// A plain float64 would have to be shifted at each step to stay precise over a million of them,
/// and a shift by one huge score wipes out all the others. This needs no shift.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Score {
    ordinary: Sum,
    /// In [`UNIT`]s.
    huge: Sum,
}

impl Score {
    pub const IMPOSSIBLE: Self = Self::new(f64::NEG_INFINITY);

    pub const fn new(value: f64) -> Self {
        let (ordinary, huge) = if value.abs() < HUGE { (value, 0.0) } else { (0.0, value / UNIT) };
        Self { ordinary: Sum { high: ordinary, low: 0.0 }, huge: Sum { high: huge, low: 0.0 } }
    }

    /// The nearest float64, which may be infinite though the score is possible.
    pub fn value(self) -> f64 {
        self.huge.high * UNIT + (self.huge.low * UNIT + self.ordinary.high)
    }

    #[inline]
    pub fn is_possible(self) -> bool {
        self.huge.high > f64::NEG_INFINITY
    }

    #[inline]
    pub fn plus(self, term: f64) -> Self {
        if term.abs() < HUGE {
            Self { ordinary: self.ordinary.plus(term), ..self }
        } else if self.is_possible() && term > f64::NEG_INFINITY {
            Self { huge: self.huge.plus(term / UNIT), ..self }
        } else {
            Self::IMPOSSIBLE
        }
    }

    /// `self - other`, where both are possible.
    #[inline]
    pub fn minus(self, other: Self) -> Self {
        Self { ordinary: self.ordinary.minus(other.ordinary), huge: self.huge.minus(other.huge) }
    }

    /// Three floats that add up to a possible score in [`UNIT`]s, each beyond the digits of the one
    /// before, so that scores compare as these do.
    #[inline]
    pub fn digits(self) -> [f64; 3] {
        let (ordinary, huge) = (self.ordinary.times(1.0 / UNIT), self.huge);
        if huge.high == 0.0 {
            return [ordinary.high, ordinary.low, 0.0];
        }
        let with_ordinary = |sum: Sum| sum.plus(ordinary.high).plus(ordinary.low);
        let rounded = with_ordinary(huge);
        [rounded.high, rounded.low, with_ordinary(huge.minus(rounded)).high]
    }

    /// `self + weight - other`, for a possible `other`.
    #[inline]
    pub fn above(self, weight: f64, other: Self) -> f64 {
        self.lead(weight, other, 0.0)
    }

    /// `(self + weight) - (other + other_weight)`, where the latter is possible.
    #[inline]
    pub fn lead(self, weight: f64, other: Self, other_weight: f64) -> f64 {
        let (own, theirs) = (self.ordinary, other.ordinary);
        // Rounding the differences costs nothing unless large ones cancel.
        if self.huge == other.huge && (weight - other_weight).abs() < 1e3 {
            return (own.high - theirs.high) + (weight - other_weight) + (own.low - theirs.low);
        }
        if !self.is_possible() {
            return f64::NEG_INFINITY;
        }
        let gap = self.huge.minus(other.huge).plus(weight / UNIT).plus(-other_weight / UNIT);
        let gap = gap.times(UNIT);
        if !gap.high.is_finite() {
            return gap.high;
        }
        [own.high, -theirs.high, own.low, -theirs.low].into_iter().fold(gap, Sum::plus).high
    }
}

/// A finite sum, with twice the digits of a float64.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Sum {
    high: f64,
    low: f64,
}

impl Sum {
    #[inline]
    fn plus(self, term: f64) -> Self {
        let (sum, error) = two_sum(self.high, term);
        let (high, low) = two_sum(sum, error + self.low);
        Self { high, low }
    }

    #[inline]
    fn minus(self, other: Self) -> Self {
        self.plus(-other.high).plus(-other.low)
    }

    #[inline]
    fn times(self, power_of_two: f64) -> Self {
        Self { high: self.high * power_of_two, low: self.low * power_of_two }
    }
}
