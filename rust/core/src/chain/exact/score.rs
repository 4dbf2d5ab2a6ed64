//! Log weights with twice the digits of a float64.

/// A log weight, as the unrounded sum of two floats.
///
/// A plain float64 would have to be shifted at each step to stay precise over a million of them,
/// and a shift by one huge score wipes out all the others. This needs no shift.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Score {
    high: f64,
    low: f64,
}

impl Score {
    pub const IMPOSSIBLE: Self = Self::new(f64::NEG_INFINITY);

    pub const fn new(value: f64) -> Self {
        Self { high: value, low: 0.0 }
    }

    /// The nearest float64.
    pub fn value(self) -> f64 {
        self.high
    }

    #[inline]
    pub fn is_possible(self) -> bool {
        self.high > f64::NEG_INFINITY
    }

    /// The sum. `overflowed` is set if it is infinite though both terms are finite.
    #[inline]
    pub fn plus(self, term: f64, overflowed: &mut bool) -> Self {
        let (sum, error) = two_sum(self.high, term);
        if !sum.is_finite() {
            *overflowed |= self.high.is_finite() && term.is_finite();
            return Self::new(if sum > 0.0 { sum } else { f64::NEG_INFINITY });
        }
        let (high, low) = two_sum(sum, error + self.low);
        Self { high, low }
    }

    /// `self + weight - other`, for a possible `other`.
    #[inline]
    pub fn above(self, weight: f64, other: Self) -> f64 {
        let (gap, error) = two_sum(self.high, -other.high);
        if gap.is_finite() { (gap + weight) + (error + (self.low - other.low)) } else { gap }
    }
}

/// The rounded sum, and what the rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}
