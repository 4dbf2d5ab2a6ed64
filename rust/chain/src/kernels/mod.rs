//! The vector kernels: [`viterbi`] for best paths, and [`forward_backward`] for marginals.
//!
//! Each is written once, over *cells*, which are vectors in one of two layouts. *Across*, each lane
//! holds another sequence of a group, and a row of `n` numbers takes `n` cells. *Along*, the lanes
//! hold the numbers of one sequence's row. [`crate::trellis`] defines *states* and *contexts*.
//!
//! Both take a block of steps at a time, in the order that [`crate::sweep`] sets:
//!
//! ```text
//! loader       copies the block's emissions into cells
//! normaliser   checks them, and scales each row to a known range
//! states       joins each state's emission with its context's value      } at each step,
//! matrix       takes the states' values back along the edges to contexts } from the last
//! ```
//!
//! Across, a group's sequences end at different steps. The mask `goes_on` tells the lanes whose
//! sequence has a later step; the others take the end weights, and so begin their backward pass.
//! A constant `NARROW` unrolls the loops for few states: see [`narrow`].
//!
//! Fast recurrences go wrong without any sign, so each kernel has *guards*: tests that its
//! result must pass. A sequence that fails one, has a fault or has no path is left unfinished, and
//! [`crate::solver`] gives it to a more precise kernel.

mod costs;
mod depth;
mod followers;
mod forward_backward;
mod guess;
mod loader;
mod matrix;
mod narrow;
mod normaliser;
mod pruning;
mod recorder;
mod rounding;
mod scaled;
mod setup;
mod states;
mod step_edges;
mod step_tables;
mod traceback;
mod underflow;
mod viterbi;

pub use costs::{KernelCosts, Pruning, WORK_PER_CYCLE};
pub use loader::Group;
pub use narrow::MOST_STATES;
pub use rounding::RUN;
pub use setup::{Setup, Shifts};
pub use underflow::smallest_divisor;
pub use viterbi::TRIAL_STEPS;

use minrisk_base::error::Result;
use minrisk_base::interrupt::InterruptCheck;

use minrisk_base::simd::{self, Float, Layout, Vector, WithVector};

use crate::sweep::TABLE_BYTES;
use forward_backward::ForwardBackward;
use loader::{BlockLoader, Buffers};
use viterbi::Viterbi;

/// Both algorithms for one trellis, precision and layout, with their scratch space.
pub trait VectorKernel {
    /// Finishes those of the tasks that pass the guards, as many at a time as its layout holds.
    fn solve(&mut self, group: Group, interrupt: &mut InterruptCheck) -> Result<()>;

    /// Along: whether best paths like that of the one task, which has more than [`TRIAL_STEPS`]
    /// steps, are found sooner one by one with pruning than in groups across.
    fn prunes_well(&mut self, group: Group, interrupt: &mut InterruptCheck) -> Result<bool>;

    /// Frees its table, unless that is small enough to keep while another kernel works.
    fn free_large_table(&mut self);
}

/// A kernel in the widest vectors that the runtime allows.
pub fn new<'a>(setup: Setup<'a>, is_double: bool, is_along: bool) -> Box<dyn VectorKernel + 'a> {
    struct Build<'a> {
        setup: Setup<'a>,
        is_along: bool,
    }
    impl<'a, F: Float> WithVector<F> for Build<'a> {
        type Output = Box<dyn VectorKernel + 'a>;
        fn run<V: Vector<Float = F>>(self) -> Self::Output {
            if self.is_along {
                Box::new(Algorithms::<V, true>::new(self.setup))
            } else {
                Box::new(Algorithms::<V, false>::new(self.setup))
            }
        }
    }
    let dispatch = if is_double { simd::dispatch::<f64, _> } else { simd::dispatch::<f32, _> };
    dispatch(setup.runtime.level, Build { setup, is_along })
}

/// Each algorithm is made when it is first needed.
struct Algorithms<'a, V: Vector, const ALONG: bool> {
    setup: Setup<'a>,
    buffers: Buffers<V>,
    table: Vec<V>,
    viterbi: Option<Viterbi<'a, V, ALONG>>,
    forward_backward: Option<ForwardBackward<'a, V, ALONG>>,
}

impl<'a, V: Vector, const ALONG: bool> Algorithms<'a, V, ALONG> {
    fn new(setup: Setup<'a>) -> Self {
        let buffers = Buffers::new();
        Self { setup, buffers, table: Vec::new(), viterbi: None, forward_backward: None }
    }
}

impl<V: Vector, const ALONG: bool> VectorKernel for Algorithms<'_, V, ALONG> {
    fn solve(&mut self, group: Group, interrupt: &mut InterruptCheck) -> Result<()> {
        let Self { setup, buffers, table, viterbi, forward_backward } = self;
        for tasks in group.tasks.chunks_mut(Layout::<ALONG>::rows::<V>()) {
            let loader = BlockLoader::new(setup, Group { source: group.source, tasks }, buffers);
            if loader.tasks[0].output.is_best() {
                let kernel = get_or_make(viterbi, || Viterbi::new(setup, interrupt))?;
                kernel.solve(loader, table, interrupt)?;
            } else {
                let make = || ForwardBackward::new(setup, interrupt);
                get_or_make(forward_backward, make)?.solve(loader, table, interrupt)?;
            }
        }
        Ok(())
    }

    fn prunes_well(&mut self, group: Group, interrupt: &mut InterruptCheck) -> Result<bool> {
        let Self { setup, buffers, table, viterbi, .. } = self;
        let loader = BlockLoader::new(setup, Group { source: group.source, ..group }, buffers);
        get_or_make(viterbi, || Viterbi::new(setup, interrupt))?
            .prunes_well(loader, table, interrupt)
    }

    fn free_large_table(&mut self) {
        if size_of_val(&self.table[..]) > TABLE_BYTES / 16 {
            self.table = Vec::new();
        }
    }
}

fn get_or_make<T>(slot: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    match slot {
        Some(value) => Ok(value),
        None => Ok(slot.insert(make()?)),
    }
}
