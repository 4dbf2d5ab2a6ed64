//! Allocation that fails with [`Error::Memory`], where the standard library's would abort the
//! process. Whatever grows with the input is allocated here.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use super::{Error, Result};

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

/// `items.push(item)`.
#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T) -> Result<()> {
    reserve(items, 1)?;
    items.push(item);
    Ok(())
}

/// `items.collect()`.
pub fn collected<T>(mut items: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut all = Vec::new();
    reserve(&mut all, items.size_hint().0)?;
    items.try_for_each(|item| push(&mut all, item))?;
    Ok(all)
}

/// `items.to_vec()`.
pub fn copied<T: Copy>(items: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, items.len())?;
    copy.extend_from_slice(items);
    Ok(copy)
}

/// Makes room for one more entry.
#[inline]
pub fn reserve_entry<K: Eq + Hash, V>(map: &mut HashMap<K, V, impl BuildHasher>) -> Result<()> {
    let bytes = map.len().saturating_mul(2 * size_of::<(K, V)>());
    map.try_reserve(1).map_err(|_| Error::Memory { bytes })
}

/// Fails unless `bytes` could be allocated now. It goes before many small allocations that cannot
/// be checked one by one.
pub fn check_room(bytes: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(bytes).map_err(|_| Error::Memory { bytes })?;
    // The compiler may leave out an allocation that nothing uses.
    std::hint::black_box(probe);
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
