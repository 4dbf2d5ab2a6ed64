//! Bindings for one choice per row, under limits that the rows share.

use std::borrow::Cow;

use minrisk_allocate::budgets::{Bounds, Budget, Knapsack};
use minrisk_allocate::{self as core, CountLimits, Limit, Problem};
use minrisk_base::memory::try_collect;
use minrisk_base::simd::Float;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::arrays::{self, Any, Numpy, Output, array_of, in_precision};
use crate::flat::{Blocks, allowed_rows, posterior};
use crate::lists::extracted;
use crate::loss;
use crate::runtime::{call, python_error};

#[pymodule(submodule, name = "allocate")]
pub mod module {
    #[pymodule_export]
    use super::{regrets, within_budgets, within_counts};
}

/// `minrisk._allocate._problem.Problem`.
#[derive(FromPyObject)]
struct PyProblem<'py> {
    probs: Numpy<'py>,
    kind: PyBackedStr,
    loss: Blocks<'py>,
    allowed: Option<Numpy<'py>>,
    // Lists. A field's failure becomes a TypeError, which would hide a lack of memory.
    minimum: Any<'py>,
    capacity: Any<'py>,
}

impl<'py> PyProblem<'py> {
    fn read<T>(self, with: impl FnOnce(Python<'py>, &Problem) -> PyResult<T>) -> PyResult<T> {
        let posterior = &posterior(&self.probs, &self.kind)?;
        let shape = &posterior.shape[..];
        let loss = &loss::read(&self.loss, shape, shape)?;
        let allowed = allowed_rows(&self.allowed, shape)?;
        let limits = &CountLimits {
            minimum: extracted(&self.minimum)?,
            capacity: extracted(&self.capacity)?,
        };
        let kernels = &minrisk_flat::KERNELS;
        with(
            self.probs.py(),
            &Problem { posterior, loss, kernels, allowed: allowed.as_ref(), limits },
        )
    }
}

#[derive(IntoPyObject)]
enum Outcome<'py> {
    /// The actions, their risks, and each action's price.
    Met(Any<'py>, Any<'py>, Any<'py>),
    /// The limit at fault, its actions and their rows. Python knows the names to report it by.
    Unmet(&'static str, Any<'py>, usize),
}

#[pyfunction]
fn within_counts(problem: PyProblem<'_>, in_float64: bool) -> PyResult<Outcome<'_>> {
    problem.read(|py, problem| {
        let shape = &problem.posterior.shape[..];
        in_precision!(in_float64 || problem.posterior.rows.is_double(), |F| {
            let mut actions = Output::new(py, shape)?;
            let mut risks = Output::<F>::new(py, shape)?;
            let action_slots = actions.slice();
            let risk_slots = F::destination(risks.slice());
            let outcome = call(py, problem.work(), |runtime| {
                core::allocate(problem, action_slots, risk_slots, runtime)
            })?;
            match outcome {
                Ok(prices) => Ok(Outcome::Met(
                    actions.finish()?,
                    risks.finish()?,
                    array_of(py, prices.into_iter())?,
                )),
                Err(shortfall) => {
                    let limit =
                        if shortfall.limit == Limit::Capacity { "capacity" } else { "minimum" };
                    let actions =
                        array_of(py, shortfall.actions.iter().map(|&action| action as i64))?;
                    Ok(Outcome::Unmet(limit, actions.call_method0("tolist")?, shortfall.rows))
                }
            }
        })
    })
}

/// All rows' regrets, one after another.
#[pyfunction]
fn regrets(problem: PyProblem<'_>) -> PyResult<Any<'_>> {
    problem.read(|py, problem| {
        let regrets = call(py, problem.work(), |runtime| core::regrets(problem, runtime))?;
        array_of(py, regrets.into_iter())
    })
}

/// `minrisk._allocate._api.Spending`.
#[derive(FromPyObject)]
struct PyBudget<'py> {
    usage: Numpy<'py>,
    first: usize,
    groups: Numpy<'py>,
}

#[derive(IntoPyObject)]
enum Plan<'py> {
    Found { actions: Any<'py>, prices: Any<'py>, spent: Any<'py>, gap: f64 },
    Failed { limits: Any<'py>, is_proved: bool },
}

/// All entries of a flat array, in place if they are contiguous float64.
fn floats<'a>(name: &'static str, array: &'a Numpy) -> PyResult<Cow<'a, [f64]>> {
    match arrays::rows(name, array, 1, &[])?.whole() {
        Some(entries) => Ok(entries.into()),
        None => Ok(arrays::values(name, array)?.into()),
    }
}

#[pyfunction]
#[pyo3(signature = (*, costs, width, budgets, least, most, relaxed))]
fn within_budgets<'py>(
    costs: Numpy<'py>,
    width: usize,
    #[pyo3(from_py_with = extracted)] budgets: Vec<PyBudget<'py>>,
    least: Numpy<'py>,
    most: Numpy<'py>,
    relaxed: Option<Numpy<'py>>,
) -> PyResult<Plan<'py>> {
    let py = costs.py();
    let bounds =
        arrays::values("minimum", &least)?.into_iter().zip(arrays::values("limit", &most)?);
    let limits =
        try_collect(bounds.map(|(least, most)| Bounds { least, most })).map_err(python_error)?;
    let mut knapsack =
        Knapsack { costs: floats("loss", &costs)?, width, budgets: Vec::new(), limits };
    for PyBudget { usage, first, groups } in &budgets {
        let groups = arrays::indices("groups", groups)?;
        knapsack.budgets.push(Budget { usage: floats("usage", usage)?, first: *first, groups });
    }
    let relaxed = relaxed.map(|actions| arrays::indices("action", &actions)).transpose()?;
    // Even a few rows may take a long search.
    let work = knapsack.row_work().saturating_mul(100 * knapsack.rows() + 100_000);
    let indices = |items: Vec<usize>| array_of(py, items.into_iter().map(|item| item as i64));
    Ok(match call(py, work, |runtime| knapsack.solve(relaxed, runtime))? {
        Ok(solution) => Plan::Found {
            actions: indices(solution.actions)?,
            prices: array_of(py, solution.prices.into_iter())?,
            spent: array_of(py, solution.spent.into_iter())?,
            gap: solution.gap,
        },
        Err(failure) => {
            Plan::Failed { limits: indices(failure.limits)?, is_proved: failure.is_proved }
        }
    })
}
