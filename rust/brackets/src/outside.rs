//! The outside pass of inside-outside, on probabilities: each span hands its own to its children.
//!
//! A *node* is a span of the tree with its split, and `p` is a node's probability. `as_left` and
//! `as_right` are the probabilities that a span is a left or a right child. [`crate::inside`]
//! defines `inside` and `sum`. Each lane holds one sentence.
//!
//! ```text
//! for each span, after the wider ones that start no later:
//!     present[span] = as_left[span] + as_right[span], or 1 for the root
//!     for each split:
//!         p = present[span] * inside[left child] * inside[right child] / sum[span]
//!         as_left[left child] += p;  as_right[right child] += p
//! ```
//!
//! A risk also needs the probability that a span is *absent*, and `1 - present` has no digits left
//! when the model is confident. A span is absent just if the narrowest node around it is another
//! span, which then splits inside it. That is a sum of the `p` of nodes that came earlier:
//!
//! ```text
//!         absent[span] += as_left[left child] + from_before[right child]   # before adding p
//!         from_before[right child] += as_left[left child]                  # after adding p
//! ```
//!
//! Both lines run for each split. The first term has the nodes with this split, the same start and
//! a later stop. `from_before` has those with this split, an earlier start and no earlier stop.
//!
//! The entropy is the sum of `-p ln(p / present[span])`, by the chain rule. Unlike the log partition
//! less the expected score, that cannot cancel.

use std::iter::zip;

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;
use minrisk_base::memory::try_vec;
use minrisk_base::simd::math::ln;
use minrisk_base::simd::{Float, Vector, vectorized};

use crate::inside::{Chart, Weight};
use crate::model::Group;
use crate::table::{BAND, Band, Span, Table};

/// What the pass finds besides `present`. Only float64 has the digits for either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extra {
    None,
    Absent,
    Entropy,
}

/// The probability that each span is in the tree, and that it is not.
pub struct Marginals<V> {
    /// Until the pass reaches a span, its `as_right`.
    pub present: Table<V>,
    /// Until the pass reaches a span, its `from_before`.
    pub absent: Table<V>,
    /// That of the tree without its labels.
    pub entropy: V,
}

impl<V: Vector> Marginals<V> {
    pub fn new() -> Self {
        Self { present: Table::default(), absent: Table::default(), entropy: V::zero() }
    }

    pub fn fill<W: Weight<V>>(
        &mut self,
        Chart { inside, sums }: &Chart<W>,
        group: &Group,
        extra: Extra,
        interrupt: &mut InterruptCheck,
    ) -> Result<()> {
        let Self { present, absent, entropy } = self;
        let words = inside.words();
        present.reset(words, V::zero(), interrupt)?;
        // A shorter sentence has a root of its own, and the spans past its end stay at 0.
        for (lane, sentence) in group.iter().enumerate() {
            present[Span::root(sentence.words())].lanes_mut()[lane] = V::Float::of(1.0);
        }
        if extra == Extra::Absent {
            absent.reset(words, V::zero(), interrupt)?;
        }
        *entropy = V::zero();
        // Left children share a start, and lie apart in a `Table`. So each start of a band has a
        // row of their `inside`, and one of their `as_left`, by width.
        let mut rows = try_vec(inside[Span::root(words)], BAND * words)?;
        let mut as_lefts = try_vec(V::zero(), BAND * words)?;
        let inside = inside.view();
        let sums = sums.view();
        let mut present = present.view_mut();
        vectorized!(V, move || {
            for first in Band::firsts(words) {
                for (start, row) in (first..words).zip(rows.chunks_exact_mut(words)) {
                    for (stop, cell) in (start + 1..words + 1).zip(row) {
                        *cell = inside[Span { start, stop }];
                    }
                }
                as_lefts.fill(V::zero());
                for width in (2..words - first + 1).rev() {
                    for member in 0..BAND {
                        let Some(span) = Band { first, width, words }.span(member) else { break };
                        let row = &rows[member * words..][..width - 1];
                        let as_left = &mut as_lefts[member * words..][..width];
                        let marginal = present[span] + as_left[span.width() - 1];
                        present[span] = marginal;
                        let part = sums[span].divide(marginal);
                        let children = zip(row, inside.right_children(span));
                        if V::Float::DOUBLE && extra == Extra::Entropy {
                            let tiny = V::of(V::Float::TINY);
                            let inverse = V::of(1.0) / marginal.max(tiny);
                            for (&left, &right) in children.clone() {
                                let probability = part(left, right);
                                let given_span = (probability * inverse).max(tiny).min(V::of(1.0));
                                *entropy = *entropy - probability * ln(given_span);
                            }
                        }
                        let finds_absent = V::Float::DOUBLE && extra == Extra::Absent;
                        if finds_absent {
                            let mut crossed = V::zero();
                            for (&as_left, &from_before) in
                                zip(&*as_left, absent.right_children(span))
                            {
                                crossed = crossed + (as_left + from_before);
                            }
                            absent[span] = crossed;
                        }
                        let received = zip(&mut *as_left, present.right_children_mut(span));
                        for ((&left, &right), (as_left, as_right)) in zip(children, received) {
                            let probability = part(left, right);
                            *as_left = *as_left + probability;
                            *as_right = *as_right + probability;
                        }
                        if finds_absent {
                            for (&as_left, from_before) in
                                zip(&*as_left, absent.right_children_mut(span))
                            {
                                *from_before = *from_before + as_left;
                            }
                        }
                    }
                    interrupt.check(2 * W::WORK * BAND * width)?;
                }
            }
            for start in 0..words {
                let word = Span { start, stop: start + 1 };
                present[word] = V::of(1.0);
                if extra == Extra::Absent {
                    absent[word] = V::zero();
                }
            }
            Ok(())
        })
    }
}
