//! Bindings for automata.

use pyo3::prelude::*;

/// An immutable automaton held on the Rust side, so that a call does not copy its table.
#[pyclass(frozen, module = "minrisk._core")]
pub struct Automaton(pub minrisk_core::automaton::Automaton);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Automaton>()
}
