//! Exact minimum-risk decoding: given a posterior, a loss and a feasible set, the action of
//! least expected loss.

pub mod automaton;
pub mod error;
pub mod parallel;
pub mod runtime;
mod simd;

pub use error::{Error, OnInfeasible, Result};
pub use runtime::{Counts, Kernel, Runtime};
pub use simd::Level;
