//! A weighted graph in compressed sparse rows.

use minrisk_base::error::Result;
use minrisk_base::memory::try_reserve;

/// Lists of weighted edges, one list per source, each in the order of its targets.
#[derive(Debug, Clone)]
pub struct Edges {
    starts: Vec<usize>,
    /// The lists, end to end.
    pub targets: Vec<u32>,
    /// Finite log weights.
    pub weights: Vec<f64>,
}

impl Edges {
    /// No lists yet, and room for `lists` of them.
    pub fn with_capacity(lists: usize) -> Result<Self> {
        let mut starts = Vec::new();
        try_reserve(&mut starts, lists.saturating_add(2))?;
        starts.push(0);
        Ok(Self { starts, targets: Vec::new(), weights: Vec::new() })
    }

    /// Makes room for `count` more edges.
    pub fn reserve(&mut self, count: usize) -> Result<()> {
        try_reserve(&mut self.targets, count)?;
        try_reserve(&mut self.weights, count)
    }

    /// Appends a list of at most `most` edges, leaving out those of weight -inf.
    pub fn push(&mut self, most: usize, edges: impl Iterator<Item = (usize, f64)>) -> Result<()> {
        self.reserve(most)?;
        for (target, weight) in edges.filter(|&(_, weight)| weight > f64::NEG_INFINITY) {
            self.targets.push(target as u32);
            self.weights.push(weight);
        }
        try_reserve(&mut self.starts, 1)?;
        self.starts.push(self.targets.len());
        Ok(())
    }

    /// Appends the list of each target's weight in `line`.
    pub fn push_line(&mut self, line: &[f64]) -> Result<()> {
        if line.contains(&f64::NEG_INFINITY) {
            return self.push(line.len(), line.iter().copied().enumerate());
        }
        self.reserve(line.len())?;
        self.targets.extend(0..line.len() as u32);
        self.weights.extend_from_slice(line);
        self.push(0, std::iter::empty())
    }

    /// Where the list of `source` lies in `targets` and `weights`.
    #[inline]
    pub fn range(&self, source: usize) -> std::ops::Range<usize> {
        self.starts[source]..self.starts[source + 1]
    }

    /// The targets and weights in the list of `source`.
    #[inline]
    pub fn list(&self, source: usize) -> impl ExactSizeIterator<Item = (usize, f64)> {
        self.list_with(source, &self.weights)
    }

    /// The same, with other `weights` for the edges.
    #[inline]
    pub fn list_with(
        &self,
        source: usize,
        weights: &[f64],
    ) -> impl ExactSizeIterator<Item = (usize, f64)> {
        let range = self.range(source);
        let targets = self.targets[range.clone()].iter().map(|&target| target as usize);
        targets.zip(weights[range].iter().copied())
    }
}
