//! Exact minimum-risk decoding: given a posterior, a loss and a feasible set, the action of
//! least expected loss.

pub mod allocate;
pub mod automaton;
pub mod candidates;
pub mod chain;
pub mod error;
mod fixed;
pub mod flat;
mod kind;
pub mod loss;
pub mod parallel;
pub mod rows;
pub mod runtime;
pub mod sets;
mod simd;
mod sort;
pub mod spans;
mod sum;
#[cfg(test)]
mod testing;
mod tile;
pub mod trees;

pub use error::{Error, OnInfeasible, Result};
pub use kind::Kind;
pub use runtime::{Counts, Guard, Kernel, Runtime};
pub use simd::{Float, Level};
