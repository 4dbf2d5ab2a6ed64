//! The one error type, and allocation that fails with it instead of aborting.

/// Why a call has no result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An argument, or the entry of it at `index`, is not valid.
    #[error("{argument}{index:?} {problem}")]
    Input {
        /// The argument's public name.
        argument: &'static str,
        /// Where in the argument; empty if the fault is in all of it.
        index: Vec<usize>,
        /// The rest of a sentence that starts with the argument: the value, then the remedy.
        problem: String,
    },
    /// The row or sequence at `index` has no feasible output.
    #[error("{unit} {index:?} {problem}")]
    Infeasible {
        /// What the batch is made of, such as "row".
        unit: &'static str,
        /// Its place in the batch; empty if there is no batch axis.
        index: Vec<usize>,
        /// The rest of a sentence that starts with the unit.
        problem: String,
    },
    /// A working table does not fit in memory.
    #[error("cannot allocate a working table of {bytes} bytes; use a smaller input or constraint")]
    Memory {
        /// The size asked for, saturated.
        bytes: usize,
    },
    /// The caller's interrupt callback asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A fault in a whole argument.
    pub fn input(argument: &'static str, problem: impl Into<String>) -> Self {
        Self::input_at(argument, Vec::new(), problem)
    }

    /// A fault in one entry or row of an argument.
    pub fn input_at(argument: &'static str, index: Vec<usize>, problem: impl Into<String>) -> Self {
        Self::Input { argument, index, problem: problem.into() }
    }
}

/// What to do with a row that has no feasible output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnInfeasible {
    /// Fail with [`Error::Infeasible`], naming the first such row.
    Raise,
    /// Give it action -1 and an infinite risk or score, and decode the others.
    Mark,
}

/// Makes room for `additional` more items.
#[inline(always)]
pub fn reserve<T>(items: &mut Vec<T>, additional: usize) -> Result<()> {
    if items.capacity() - items.len() >= additional { Ok(()) } else { enlarge(items, additional) }
}

#[inline(never)]
fn enlarge<T>(items: &mut Vec<T>, additional: usize) -> Result<()> {
    items.try_reserve(additional).map_err(|_| Error::Memory {
        bytes: items.len().saturating_add(additional).saturating_mul(size_of::<T>()),
    })?;
    prefer_huge_pages(items.as_mut_ptr().cast(), items.capacity() * size_of::<T>());
    Ok(())
}

/// Touching a large table for the first time, in small pages, can take longer than filling it.
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    if bytes >= 4 << 20 {
        let into_page = start.addr() % 4096;
        // SAFETY: this advice changes no contents, and a refusal is harmless.
        unsafe {
            libc::madvise(
                start.wrapping_sub(into_page).cast(),
                bytes + into_page,
                libc::MADV_HUGEPAGE,
            )
        };
    }
    let _ = (start, bytes);
}

/// `vec![value; len]`. Compute `len` with saturating arithmetic, so that overflow fails here.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    grown(&mut items, value, len)?;
    Ok(items)
}

/// The first `len` items of a reused buffer, which is extended with `value` if it is shorter.
#[inline]
pub fn grown<T: Clone>(items: &mut Vec<T>, value: T, len: usize) -> Result<&mut [T]> {
    if items.len() < len {
        reserve(items, len - items.len())?;
        items.resize(len, value);
    }
    Ok(&mut items[..len])
}
