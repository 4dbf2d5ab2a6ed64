//! Bindings for one choice per row under a budget.

use minrisk_core::allocate::{self as core, Budget, Limit};
use pyo3::prelude::*;

use crate::arrays::{Numpy, Output, in_precision};
use crate::flat::{Blocks, allowed_rows, posterior};
use crate::loss;
use crate::runtime::call;

/// The limit at fault, its actions and their rows. Python knows the names to report it by.
type Shortfall = (&'static str, Vec<usize>, usize);

/// The actions and their risks, unless there is a shortfall.
#[derive(IntoPyObject)]
enum Outcome<'py> {
    Met((Bound<'py, PyAny>, Bound<'py, PyAny>)),
    Unmet(Shortfall),
}

#[pyfunction]
fn allocate<'py>(
    probs: Numpy<'py>,
    kind: &str,
    loss: Blocks<'py>,
    allowed: Option<Numpy<'py>>,
    minimum: Vec<usize>,
    capacity: Vec<usize>,
) -> PyResult<Outcome<'py>> {
    let (py, posterior) = (probs.py(), posterior(&probs, kind)?);
    let shape = &posterior.shape[..];
    let (loss, allowed) = (loss::read(&loss, shape, shape)?, allowed_rows(&allowed, shape)?);
    let limits = (&Budget { minimum, capacity }, allowed.as_ref());
    // A row may take a search through every pair of actions.
    let per_row = loss.actions().saturating_mul(loss.actions() + 100).saturating_add(loss.work());
    let work = per_row.saturating_mul(posterior.count());
    in_precision!(posterior.rows.is_double(), F => {
        let (mut actions, mut risks) = (Output::new(py, shape)?, Output::<F>::new(py, shape)?);
        let out = (actions.slice(), risks.slice());
        match call(py, work, |runtime| core::allocate(&posterior, &loss, limits, out, runtime))? {
            None => Ok(Outcome::Met((actions.finish()?, risks.finish()?))),
            Some(shortfall) => {
                let limit = if shortfall.limit == Limit::Capacity { "capacity" } else { "minimum" };
                Ok(Outcome::Unmet((limit, shortfall.actions, shortfall.rows)))
            }
        }
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(allocate, module)?)
}
