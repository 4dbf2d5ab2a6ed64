//! Log weights that keep their small terms beside huge ones.

/// A term from this size on is kept apart: it is a stand-in for a rule, not evidence.
const HUGE: f64 = 1e9;

/// A log weight, as the unrounded sum of its ordinary terms and of its huge ones.
///
/// A plain float64 would have to be shifted at each step to stay precise over a million of them,
/// and a shift by one huge score wipes out all the others. This needs no shift.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Score {
    ordinary: Sum,
    huge: Sum,
}

impl Score {
    pub const IMPOSSIBLE: Self = Self::new(f64::NEG_INFINITY);

    pub const fn new(value: f64) -> Self {
        let (ordinary, huge) = if value.abs() < HUGE { (value, 0.0) } else { (0.0, value) };
        Self { ordinary: Sum { high: ordinary, low: 0.0 }, huge: Sum { high: huge, low: 0.0 } }
    }

    /// The nearest float64.
    pub fn value(self) -> f64 {
        self.huge.high + (self.huge.low + self.ordinary.high)
    }

    #[inline]
    pub fn is_possible(self) -> bool {
        self.huge.high > f64::NEG_INFINITY
    }

    /// The sum. `overflowed` is set if it is infinite though both terms are finite.
    #[inline]
    pub fn plus(self, term: f64, overflowed: &mut bool) -> Self {
        if term.abs() < HUGE {
            return Self { ordinary: self.ordinary.plus(term), ..self };
        }
        let rounded = self.huge.high + term;
        if rounded.is_finite() {
            return Self { huge: self.huge.plus(term), ..self };
        }
        *overflowed |= self.huge.high.is_finite() && term.is_finite();
        Self::new(if rounded > 0.0 { rounded } else { f64::NEG_INFINITY })
    }

    /// `self - other`, which is infinite if it overflows, and impossible if it has no value.
    #[inline]
    pub fn minus(self, other: Self) -> Self {
        let ordinary = self.ordinary.plus(-other.ordinary.high).plus(-other.ordinary.low);
        let rounded = self.huge.high - other.huge.high;
        if !rounded.is_finite() {
            return if rounded > 0.0 { Self::new(rounded) } else { Self::IMPOSSIBLE };
        }
        Self { ordinary, huge: self.huge.plus(-other.huge.high).plus(-other.huge.low) }
    }

    /// Three floats that add up to it, each beyond the digits of the one before, so that scores
    /// compare as these do.
    #[inline]
    pub fn digits(self) -> [f64; 3] {
        let Self { ordinary, huge } = self;
        if huge.high == 0.0 {
            return [ordinary.high, ordinary.low, 0.0];
        }
        if !huge.high.is_finite() {
            return [huge.high, 0.0, 0.0];
        }
        let with_ordinary = |sum: Sum| sum.plus(ordinary.high).plus(ordinary.low);
        let Sum { high, low } = with_ordinary(huge);
        [high, low, with_ordinary(huge.plus(-high).plus(-low)).high]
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
        let rounded = (self.huge.high - other.huge.high) + (weight - other_weight);
        if !rounded.is_finite() {
            return rounded;
        }
        let gap = [-other.huge.high, -other.huge.low, weight, -other_weight];
        let gap = gap.into_iter().chain([own.high, -theirs.high, own.low, -theirs.low]);
        let gap = gap.fold(self.huge, Sum::plus).high;
        if gap.is_finite() { gap } else { rounded }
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
}

/// The rounded sum, and what the rounding lost.
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}
