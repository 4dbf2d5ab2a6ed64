//! The extension module `minrisk._core`: borrow arrays, release the GIL, call the core, and map
//! its errors. No decoding arithmetic belongs here.

mod allocate;
mod arrays;
mod automaton;
mod candidates;
mod chain;
mod chain_model;
mod flat;
mod loss;
mod runtime;
mod sets;
mod spans;
mod trees;

use pyo3::prelude::*;

// Borrowed arrays are read without numpy's locks, which is untested on free-threaded builds.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    allocate::register(module)?;
    automaton::register(module)?;
    candidates::register(module)?;
    chain::register(module)?;
    flat::register(module)?;
    sets::register(module)?;
    spans::register(module)?;
    trees::register(module)?;
    runtime::register(module)
}
