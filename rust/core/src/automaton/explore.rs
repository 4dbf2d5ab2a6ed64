//! Builds the reachable part of an automaton whose states are lists of numbers: pairs for a
//! product, sets for a subset construction.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasherDefault, Hasher};

use super::{Automaton, Limits, MAX_CELLS, NO_STATE};
use crate::error::{Result, reserve};
use crate::parallel::Ticker;

/// Few states can still be huge sets, so the steps spent on their members are limited as well:
/// to a few seconds' worth, counted so that the outcome is the same on every machine.
const MAX_STEPS: usize = 1 << 28;

/// An automaton given by a rule instead of a table.
pub(super) trait Rule {
    /// Writes the state after `symbol` to the empty `next`, which stays empty if there is none.
    /// Returns the steps that took, at about one for each member handled.
    fn step(&mut self, state: &[u32], symbol: usize, next: &mut Vec<u32>) -> usize;

    fn is_accepting(&self, state: &[u32]) -> bool;
}

/// The canonical automaton of `rule`, whose label `i` is the rule's symbol `symbol_of[i]`.
/// Symbols must be numbered by their first label.
pub(super) fn explore(
    mut rule: impl Rule,
    start: &[u32],
    symbol_of: &[usize],
    limits: Limits,
    ticker: &mut Ticker,
) -> Result<Automaton> {
    let symbols = symbol_of.iter().max().map_or(0, |last| last + 1);
    let mut states = Lists::default();
    states.number(start, limits)?;
    let (mut table, mut accepting, mut next) = (Vec::new(), Vec::new(), Vec::new());
    let mut steps = 0;
    while accepting.len() < states.len() {
        let state = accepting.len();
        accepting.push(rule.is_accepting(states.get(state)));
        reserve(&mut table, symbols)?;
        for symbol in 0..symbols {
            next.clear();
            let taken = rule.step(states.get(state), symbol, &mut next);
            steps += taken;
            if steps > MAX_STEPS {
                return Err(limits.passed("to track too many alternatives at once"));
            }
            ticker.tick(100 * (taken + 1))?;
            let known = if next.is_empty() { None } else { Some(states.number(&next, limits)?) };
            table.push(known.map_or(NO_STATE, |state| state as i32));
        }
    }
    drop(states);
    let minimal = Automaton { labels: symbols, table, accepting }.merge_equivalent(0, ticker)?;
    minimal.with_columns(symbol_of, ticker)
}

/// Distinct lists, numbered in the order they were first seen.
#[derive(Default)]
pub(super) struct Lists {
    members: Vec<u32>,
    ends: Vec<u32>,
    by_hash: HashMap<u64, u32, BuildHasherDefault<AlreadyHashed>>,
}

impl Lists {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, number: usize) -> &[u32] {
        list(&self.members, &self.ends, number)
    }

    /// The number of `items`. Each new list counts as a state against `limits`.
    pub fn number(&mut self, items: &[u32], limits: Limits) -> Result<u32> {
        let mut hash = items.iter().fold(0, |hash, &item| mix(hash, item));
        let vacant = loop {
            match self.by_hash.entry(hash) {
                Entry::Vacant(vacant) => break vacant,
                Entry::Occupied(known) => {
                    if list(&self.members, &self.ends, *known.get() as usize) == items {
                        return Ok(*known.get());
                    }
                    hash = hash.wrapping_add(1);
                }
            }
        };
        limits.check(self.ends.len() + 1)?;
        if self.members.len() + items.len() > MAX_CELLS {
            return Err(limits.passed("more than 2**26 cells to tell its states apart"));
        }
        reserve(&mut self.members, items.len())?;
        self.members.extend_from_slice(items);
        self.ends.push(self.members.len() as u32);
        Ok(*vacant.insert(self.ends.len() as u32 - 1))
    }
}

fn list<'a>(members: &'a [u32], ends: &[u32], number: usize) -> &'a [u32] {
    let start = number.checked_sub(1).map_or(0, |before| ends[before]);
    &members[start as usize..ends[number] as usize]
}

/// Folds one more number into a hash.
#[inline]
pub(super) fn mix(hash: u64, item: u32) -> u64 {
    let product = hash.wrapping_add(u64::from(item) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

#[derive(Default)]
struct AlreadyHashed(u64);

impl Hasher for AlreadyHashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| mix(hash, byte.into()));
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }
}

/// Remembers which states have been met since it was last cleared, which takes constant time.
pub(super) struct Seen {
    round_of: Vec<u32>,
    /// Cannot wrap: a round is one cell of a table.
    round: u32,
}

impl Seen {
    pub fn new(states: usize) -> Self {
        Self { round_of: vec![0; states], round: 1 }
    }

    pub fn clear(&mut self) {
        self.round += 1;
    }

    /// Whether `state` is new.
    pub fn insert(&mut self, state: u32) -> bool {
        std::mem::replace(&mut self.round_of[state as usize], self.round) != self.round
    }
}
