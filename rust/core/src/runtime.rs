//! How a call runs: threads, vector level, interruption, and the choice of kernel.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::simd::Level;

/// A way to compute a result. All agree within rounding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kernel {
    /// One row or sequence in each vector lane.
    Across,
    /// One row or sequence at a time, its classes or states in the lanes.
    Along,
    /// Like [`Self::Along`], but skipping the arithmetic that cannot change the answer.
    Pruned,
    /// Float64 with no shortcuts: what the others fall back to when a guard fires.
    Exact,
}

impl Kernel {
    /// Every kernel.
    pub const ALL: [Self; 4] = [Self::Across, Self::Along, Self::Pruned, Self::Exact];

    /// The kernel's name in diagnostics.
    pub fn name(self) -> &'static str {
        ["across", "along", "pruned", "exact"][self as usize]
    }
}

/// How many rows or sequences each kernel has finished.
#[derive(Debug, Default)]
pub struct Counts([AtomicU64; Kernel::ALL.len()]);

impl Counts {
    /// All zero.
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; Kernel::ALL.len()])
    }

    /// The count for `kernel`.
    pub fn get(&self, kernel: Kernel) -> u64 {
        self.0[kernel as usize].load(Relaxed)
    }
}

/// The settings of one call. The crate itself has no global state.
#[derive(Clone, Copy)]
pub struct Runtime<'a> {
    /// The most threads to use. Results do not depend on it.
    pub threads: usize,
    /// The widest vectors to use; capped at what the CPU has.
    pub level: Level,
    /// Forces a kernel wherever it applies, for tests. Its guards still fall back.
    pub kernel: Option<Kernel>,
    /// Polled on the calling thread about every 50 ms; `true` stops the call.
    pub interrupt: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// Where to count the work of each kernel.
    pub counts: Option<&'a Counts>,
}

impl Default for Runtime<'_> {
    fn default() -> Self {
        Self { threads: 1, level: Level::widest(), kernel: None, interrupt: None, counts: None }
    }
}

impl Runtime<'_> {
    /// Records that `kernel` finished `rows` rows or sequences.
    pub fn count(&self, kernel: Kernel, rows: usize) {
        if let Some(counts) = self.counts {
            counts.0[kernel as usize].fetch_add(rows as u64, Relaxed);
        }
    }
}
