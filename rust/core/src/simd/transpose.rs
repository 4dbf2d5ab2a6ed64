//! Between rows in memory and columns in vectors, a row to each lane.

use super::{Float, Vector};

/// Transposes each 16-byte block of the first `BLOCK` vectors.
#[inline(always)]
fn transpose_blocks<V: Vector>([a, b, c, d]: [V; 4]) -> [V; 4] {
    if V::Float::DOUBLE {
        let (first, second) = a.zip_blocks(b);
        return [first, second, c, d];
    }
    let ((low_ac, high_ac), (low_bd, high_bd)) = (a.zip_blocks(c), b.zip_blocks(d));
    let ((first, second), (third, fourth)) =
        (low_ac.zip_blocks(low_bd), high_ac.zip_blocks(high_bd));
    [first, second, third, fourth]
}

/// The `BLOCK` columns made by reading 16 bytes for each lane, at `row(lane)`.
///
/// # Safety
///
/// `V` is at least a block, and 16 bytes can be read at each address.
#[inline(always)]
unsafe fn block_of_columns<V: Vector>(row: impl Fn(usize) -> *const u8) -> [V; 4] {
    let block = V::Float::BLOCK;
    let mut vectors = [V::zero(); 4];
    for (first, vector) in vectors[..block].iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *vector = unsafe { V::load_blocks(|index| row(index * block + first)) };
    }
    transpose_blocks(vectors)
}

/// Fills `columns` from rows that start at `data[start(lane)]`.
///
/// # Safety
///
/// No start is above `last_start`.
#[inline(always)]
unsafe fn load_from<V: Vector>(
    data: &[V::Float],
    start: impl Fn(usize) -> usize,
    last_start: usize,
    columns: &mut [V],
) {
    let (block, width) = (V::Float::BLOCK, columns.len());
    if V::LANES < block || last_start.saturating_add(width.max(block)) > data.len() {
        for (column, vector) in columns.iter_mut().enumerate() {
            for (lane, value) in vector.lanes_mut().iter_mut().enumerate() {
                *value = data[start(lane) + column];
            }
        }
        return;
    }
    // The last block overlaps the one before it, or, if it is the only one, overshoots the row.
    let last = width.saturating_sub(block);
    let mut column = 0;
    loop {
        // SAFETY: `start + column + block` is within `data`, by the check above.
        let vectors = unsafe {
            block_of_columns::<V>(|lane| data.as_ptr().wrapping_add(start(lane) + column).cast())
        };
        if width >= block {
            columns[column..column + block].copy_from_slice(&vectors[..block]);
        } else {
            for (index, &vector) in vectors.iter().enumerate() {
                if let Some(slot) = columns.get_mut(index) {
                    *slot = vector;
                }
            }
        }
        if column == last {
            return;
        }
        column = (column + block).min(last);
    }
}

/// Lane `i` of `columns[j]` becomes `data[i * pitch + j]`.
#[inline(always)]
pub fn load<V: Vector>(data: &[V::Float], pitch: usize, columns: &mut [V]) {
    match columns {
        [only] if pitch == 1 => *only = V::load(data),
        [first, second] if pitch == 2 => {
            (*first, *second) = V::load(data).deinterleave(V::load(&data[V::LANES..]));
        }
        // SAFETY: the last lane starts last.
        _ => unsafe {
            load_from(data, |lane| lane * pitch, pitch.saturating_mul(V::LANES - 1), columns);
        },
    }
}

/// Lane `i` of `columns[j]` becomes `data[starts[i] + j]`.
#[inline(always)]
pub fn gather<V: Vector>(data: &[V::Float], starts: &[u32], columns: &mut [V]) {
    let starts = &starts[..V::LANES];
    let mut last_start = 0;
    for &start in starts {
        last_start = last_start.max(start);
    }
    // SAFETY: just computed.
    unsafe { load_from(data, |lane| starts[lane] as usize, last_start as usize, columns) }
}

/// The inverse of [`load`].
#[inline(always)]
pub fn store<V: Vector>(columns: &[V], pitch: usize, data: &mut [V::Float]) {
    let (block, width) = (V::Float::BLOCK, columns.len());
    if let ([first, second], 2) = (columns, pitch) {
        let (low, high) = first.interleave(*second);
        low.store(data);
        return high.store(&mut data[V::LANES..]);
    }
    if V::LANES < block || width < block {
        for (column, vector) in columns.iter().enumerate() {
            for (lane, &value) in vector.lanes().iter().enumerate() {
                data[lane * pitch + column] = value;
            }
        }
        return;
    }
    assert!(pitch.saturating_mul(V::LANES - 1).saturating_add(width) <= data.len());
    let mut column = 0;
    loop {
        let mut vectors = [V::zero(); 4];
        vectors[..block].copy_from_slice(&columns[column..column + block]);
        for (first, vector) in transpose_blocks(vectors)[..block].iter().enumerate() {
            for (index, values) in vector.lanes().chunks_exact(block).enumerate() {
                let start = (index * block + first) * pitch + column;
                // SAFETY: the row is below `LANES` and `column + block <= width`: see the assert.
                unsafe { data.get_unchecked_mut(start..start + block) }.copy_from_slice(values);
            }
        }
        if column + block == width {
            return;
        }
        column = (column + block).min(width - block);
    }
}

/// The bytes that [`mask`] may read past the last row.
pub const MASK_SLACK: usize = 16;

/// Lane `i` of `columns[j]` becomes `forbidden` where `allowed[i * columns.len() + j]` is zero.
#[inline(always)]
pub fn mask<V: Vector>(allowed: &[u8], forbidden: V, columns: &mut [V]) {
    let (pitch, size) = (columns.len(), size_of::<V::Float>());
    assert!(V::LANES >= V::Float::BLOCK && V::LANES * pitch + MASK_SLACK <= allowed.len());
    for (index, columns) in columns.chunks_mut(16).enumerate() {
        let first = allowed.as_ptr().wrapping_add(16 * index);
        // The bytes are transposed as if they were floats, so each lane holds several.
        // SAFETY: see the assert.
        let packed = unsafe { block_of_columns::<V>(|lane| first.wrapping_add(lane * pitch)) };
        for byte in 0..16 {
            let Some(column) = columns.get_mut(byte) else { break };
            let place = byte % size;
            let place = if cfg!(target_endian = "little") { place } else { size - 1 - place };
            let is_zero = packed[byte / size].lacks_bits(0xff << (8 * place));
            *column = V::select(is_zero, forbidden, *column);
        }
    }
}
