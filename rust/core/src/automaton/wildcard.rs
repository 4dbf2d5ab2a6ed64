//! One more symbol, which stands for any label.

use super::classes::Classes;
use super::explore::{Rule, Seen, explore};
use super::incoming::Incoming;
use super::{Automaton, Limits};
use crate::error::{Result, filled, reserve};
use crate::parallel::Ticker;

/// States are compared if their number squared, times the classes of labels, is at most this.
const MAX_COMPARISONS: usize = 1 << 27;

impl Automaton {
    /// Adds a last symbol. A sequence is accepted if it is for some choice of a label in place
    /// of each of those.
    pub fn with_wildcard(&self, ticker: &mut Ticker) -> Result<Self> {
        let remedy = "a wildcard has to track every label it could stand for, so use smaller \
                      bounds, or build the constraint over the actions directly";
        let limits = Limits { argument: "constraint", labels: self.labels + 1, remedy };
        limits.check(self.states())?;
        let Classes { mut of_label, first_label } = Classes::shared_by(&[self], ticker)?;
        reserve(&mut of_label, 1)?;
        of_label.push(first_label.len());
        let automaton = &self.with_columns(&first_label, ticker)?;
        let comparisons = self.states().saturating_mul(automaton.table.len());
        let exceeds = (comparisons <= MAX_COMPARISONS).then(|| automaton.exceeds(ticker));
        let rule =
            Wildcard { automaton, exceeds: exceeds.transpose()?, seen: Seen::new(self.states()) };
        explore(rule, &[0], &of_label, limits, ticker)
    }

    /// Entry `p * states + q` is false only if `q` accepts all that `p` accepts.
    fn exceeds(&self, ticker: &mut Ticker) -> Result<Vec<bool>> {
        let states = self.states();
        let incoming = Incoming::new(self, ticker)?;
        let sources: Vec<Vec<(usize, u32)>> = (0..states as u32)
            .map(|state| {
                let mut edges: Vec<_> =
                    incoming.edges(state).map(|(s, label)| (label, s)).collect();
                edges.sort_unstable();
                edges
            })
            .collect();
        let mut exceeds = filled(false, states * states)?;
        let mut pending = Vec::new();
        for (p, q) in (0..states).flat_map(|p| (0..states).map(move |q| (p, q))) {
            ticker.tick(20 * self.labels)?;
            let at_once = (self.accepting[p] && !self.accepting[q])
                || self.row(p).iter().zip(self.row(q)).any(|(&p, &q)| p >= 0 && q < 0);
            if at_once && !std::mem::replace(&mut exceeds[p * states + q], true) {
                pending.push((p as u32, q as u32));
            }
            while let Some((p, q)) = pending.pop() {
                let mut into_q = &sources[q as usize][..];
                for &(label, p) in &sources[p as usize] {
                    into_q = &into_q[into_q.partition_point(|edge| edge.0 < label)..];
                    ticker.tick(50)?;
                    for &(_, q) in into_q.iter().take_while(|edge| edge.0 == label) {
                        ticker.tick(50)?;
                        if !std::mem::replace(&mut exceeds[p as usize * states + q as usize], true)
                        {
                            reserve(&mut pending, 1)?;
                            pending.push((p, q));
                        }
                    }
                }
            }
        }
        Ok(exceeds)
    }
}

/// A state is the sorted set of states that the labels behind the wildcards could have led to.
struct Wildcard<'a> {
    automaton: &'a Automaton,
    /// Lets a set drop each state that accepts no more than another member. That leaves one
    /// state of an upper bound on a count, where there would be a set for every interval.
    exceeds: Option<Vec<bool>>,
    seen: Seen,
}

impl Rule for Wildcard<'_> {
    fn step(&mut self, state: &[u32], symbol: usize, next: &mut Vec<u32>) -> usize {
        let (states, labels) = (self.automaton.states(), self.automaton.labels);
        let columns = if symbol < labels { symbol..symbol + 1 } else { 0..labels };
        let mut comparisons = 0;
        self.seen.clear();
        for &member in state {
            for &target in &self.automaton.row(member as usize)[columns.clone()] {
                let Ok(target) = u32::try_from(target) else { continue };
                if !self.seen.insert(target) {
                    continue;
                }
                if let Some(table) = &self.exceeds {
                    let exceeds = |p: u32, q: u32| table[p as usize * states + q as usize];
                    comparisons += next.len();
                    if !next.iter().all(|&kept| exceeds(target, kept)) {
                        continue;
                    }
                    next.retain(|&kept| exceeds(kept, target));
                }
                next.push(target);
            }
        }
        next.sort_unstable();
        state.len() * columns.len() + next.len() + comparisons / 2
    }

    fn is_accepting(&self, state: &[u32]) -> bool {
        state.iter().any(|&member| self.automaton.accepting[member as usize])
    }
}
