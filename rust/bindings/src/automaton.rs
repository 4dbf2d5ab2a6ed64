//! Bindings for automata.

use minrisk_core::automaton::{self, MAX_CELLS, MAX_STATES, Node};
use minrisk_core::error::reserve;
use minrisk_core::parallel::Ticker;
use minrisk_core::{Error, Result};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::runtime::{call, python_error};

/// An immutable automaton held on the Rust side, so that a call does not copy its table.
#[pyclass(frozen, eq, hash, module = "minrisk._core")]
#[derive(PartialEq, Hash)]
pub struct Automaton(pub automaton::Automaton);

#[pymethods]
impl Automaton {
    #[staticmethod]
    fn from_table(
        labels: usize,
        table: &Bound<'_, PyArray1<i32>>,
        start: usize,
        accepting: &Bound<'_, PyArray1<u8>>,
    ) -> PyResult<Self> {
        let (py, table) = (table.py(), copied(table)?);
        let accepting = copied(accepting)?.into_iter().map(|flag| flag != 0).collect();
        build(py, |ticker| {
            automaton::Automaton::new(labels, table, accepting)?.minimized(start, ticker)
        })
    }

    #[staticmethod]
    fn from_pattern(
        py: Python<'_>,
        labels: usize,
        nodes: Vec<(String, Vec<usize>)>,
    ) -> PyResult<Self> {
        build(py, |ticker| {
            let nodes = nodes.into_iter().map(node).collect::<Result<Vec<_>>>()?;
            automaton::Automaton::from_pattern(labels, &nodes, ticker)
        })
    }

    #[staticmethod]
    fn one_of(
        labels: usize,
        packed: &Bound<'_, PyArray1<u32>>,
        lengths: Vec<usize>,
    ) -> PyResult<Self> {
        let (py, packed) = (packed.py(), copied(packed)?);
        build(py, |ticker| {
            let mut rest = &packed[..];
            let sequences: Option<Vec<_>> =
                lengths.into_iter().map(|length| rest.split_off(..length)).collect();
            let mut sequences =
                sequences.ok_or_else(|| Error::input("lengths", "add up to too many labels"))?;
            automaton::Automaton::one_of(labels, &mut sequences, ticker)
        })
    }

    #[getter]
    fn labels(&self) -> usize {
        self.0.labels()
    }

    #[getter]
    fn states(&self) -> usize {
        self.0.states()
    }

    fn table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<i32>>> {
        Ok(PyArray1::from_vec(py, owned(self.0.table())?))
    }

    fn accepting<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<bool>> {
        PyArray1::from_iter(py, (0..self.0.states()).map(|state| self.0.is_accepting(state)))
    }

    fn accepts(&self, sequence: &Bound<'_, PyArray1<u32>>) -> PyResult<bool> {
        Ok(self.0.accepts(sequence.try_readonly()?.as_slice()?.iter().map(|&label| label as usize)))
    }

    fn intersection(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        build(py, |ticker| self.0.intersection(&other.0, ticker))
    }

    fn union(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        build(py, |ticker| self.0.union(&other.0, ticker))
    }

    fn complement(&self, py: Python<'_>) -> PyResult<Self> {
        build(py, |ticker| self.0.complement(ticker))
    }

    fn with_wildcard(&self, py: Python<'_>) -> PyResult<Self> {
        build(py, |ticker| self.0.with_wildcard(ticker))
    }
}

/// A small input can make a huge automaton, so every construction counts as a long job.
fn build(
    py: Python<'_>,
    job: impl FnOnce(&mut Ticker) -> Result<automaton::Automaton> + Send,
) -> PyResult<Automaton> {
    call(py, usize::MAX, |runtime| job(&mut Ticker::new(runtime))).map(Automaton)
}

fn node((kind, numbers): (String, Vec<usize>)) -> Result<Node> {
    Ok(match (kind.as_str(), &numbers[..]) {
        ("label", &[label]) => Node::Label(label),
        ("any", []) => Node::Any,
        ("sequence", _) => Node::Sequence(numbers),
        ("either", _) => Node::Either(numbers),
        ("repeat", &[part, min]) => Node::Repeat { part, min, max: None },
        ("repeat", &[part, min, max]) => Node::Repeat { part, min, max: Some(max) },
        _ => return Err(Error::input("pattern", format!("has a malformed {kind:?} node"))),
    })
}

/// A copy, which no other thread can change after it is checked.
fn copied<T: Element + Copy>(array: &Bound<'_, PyArray1<T>>) -> PyResult<Vec<T>> {
    owned(array.try_readonly()?.as_slice()?)
}

fn owned<T: Copy>(items: &[T]) -> PyResult<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, items.len()).map_err(python_error)?;
    copy.extend_from_slice(items);
    Ok(copy)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MAX_STATES", MAX_STATES)?;
    module.add("MAX_CELLS", MAX_CELLS)?;
    module.add_class::<Automaton>()
}
