//! Deterministic finite automata over labels: the constraints of a chain.

use crate::error::{Error, Result};

/// Marks a missing transition in a table.
pub const NO_STATE: i32 = -1;

/// A deterministic automaton. State 0 is the start, and there is always at least that state.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Automaton {
    labels: usize,
    table: Vec<i32>,
    accepting: Vec<bool>,
}

impl Automaton {
    /// `table[state * labels + label]` is the next state, or [`NO_STATE`].
    pub fn new(labels: usize, table: Vec<i32>, accepting: Vec<bool>) -> Result<Self> {
        let states = accepting.len();
        if states == 0 || labels == 0 || states.checked_mul(labels) != Some(table.len()) {
            return Err(Error::input("table", "needs a row per state and a column per label"));
        }
        let valid = |&next: &i32| next == NO_STATE || (next as usize) < states;
        if let Some(cell) = table.iter().position(|next| !valid(next)) {
            let problem = format!("is {}; use a state below {states}, or -1", table[cell]);
            return Err(Error::input_at("table", vec![cell / labels, cell % labels], problem));
        }
        Ok(Self { labels, table, accepting })
    }

    /// The number of labels.
    pub fn labels(&self) -> usize {
        self.labels
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.accepting.len()
    }

    /// The state after reading `label` in `state`.
    #[inline]
    pub fn next(&self, state: usize, label: usize) -> Option<usize> {
        usize::try_from(self.table[state * self.labels + label]).ok()
    }

    /// Whether a sequence may end in `state`.
    #[inline]
    pub fn is_accepting(&self, state: usize) -> bool {
        self.accepting[state]
    }
}
