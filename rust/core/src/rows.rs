//! Borrowed arrays in any layout and type, seen as a batch of rows.

use std::ops::Range;

use crate::error::{Error, Result, filled};
use crate::simd::Float;

/// The memory under an array.
#[derive(Debug, Clone, Copy)]
pub enum Data<'a> {
    /// float64.
    F64(&'a [f64]),
    /// float32.
    F32(&'a [f32]),
    /// The bits of float16.
    F16(&'a [u16]),
    /// The bits of bfloat16.
    Bf16(&'a [u16]),
    /// Booleans: any byte but 0 is true.
    Bool(&'a [u8]),
    /// Integers.
    I64(&'a [i64]),
}

/// A destination in either precision.
#[derive(Debug)]
pub enum FloatsMut<'a> {
    /// float64.
    F64(&'a mut [f64]),
    /// float32.
    F32(&'a mut [f32]),
}

impl FloatsMut<'_> {
    /// Copies `values` to `start` and on.
    pub fn write<F: Float>(&mut self, start: usize, values: &[F]) {
        let range = start..start + values.len();
        if let Some(slots) = F::slice_mut(self) {
            return slots[range].copy_from_slice(values);
        }
        match self {
            Self::F64(slots) => {
                convert(F::data(values), 0, line(values.len(), 1), &mut slots[range])
            }
            Self::F32(slots) => {
                convert(F::data(values), 0, line(values.len(), 1), &mut slots[range])
            }
        }
    }
}

/// One axis of an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Axis {
    /// Its size.
    pub len: usize,
    /// The elements from one entry to the next; 0 repeats.
    pub stride: isize,
}

impl Axis {
    const SINGLE: Self = Self { len: 1, stride: 0 };

    /// The one axis that steps through `self` and then `inner`, if there is one.
    fn joined(self, inner: Self) -> Option<Self> {
        let stride = if inner.len == 1 { self.stride } else { inner.stride };
        let joins = self.len == 1 || self.stride == stride.wrapping_mul(inner.len as isize);
        joins.then_some(Self { len: self.len.saturating_mul(inner.len), stride })
    }
}

/// A strided array.
#[derive(Debug, Clone)]
pub struct Array<'a> {
    /// All of the memory that it touches.
    pub data: Data<'a>,
    /// Where in `data` its first entry is.
    pub offset: usize,
    /// Its axes, outermost first.
    pub axes: Vec<Axis>,
}

impl<'a> Array<'a> {
    /// An array in row-major order.
    pub fn new(data: Data<'a>, shape: &[usize]) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
        let axes = shape.iter().enumerate().map(|(axis, &len)| Axis { len, stride: stride(axis) });
        Self { data, offset: 0, axes: axes.collect() }
    }

    /// The sizes of all axes but the last `inner`.
    pub fn leading(&self, inner: usize) -> Vec<usize> {
        self.axes[..self.axes.len().saturating_sub(inner)].iter().map(|axis| axis.len).collect()
    }
}

/// Which rows to read.
#[derive(Debug, Clone)]
pub enum RowIds<'a> {
    /// Consecutive ones.
    Range(Range<usize>),
    /// Any.
    List(&'a [usize]),
}

impl<'a> RowIds<'a> {
    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::List(list) => list.len(),
        }
    }

    /// The one at `index`.
    pub fn at(&self, index: usize) -> usize {
        match self {
            Self::Range(range) => range.start + index,
            Self::List(list) => list[index],
        }
    }

    /// Those at `part`.
    pub fn part(&self, part: Range<usize>) -> RowIds<'a> {
        match self {
            Self::Range(range) => Self::Range(range.start + part.start..range.start + part.end),
            Self::List(list) => Self::List(&list[part]),
        }
    }

    /// The consecutive rows from the one at `index`.
    fn run(&self, index: usize) -> Range<usize> {
        match self {
            Self::Range(range) => range.start + index..range.end,
            Self::List(list) => {
                let first = list[index];
                first
                    ..first + list[index..].iter().zip(first..).take_while(|(a, b)| *a == b).count()
            }
        }
    }
}

/// Rows that are evenly spaced in memory.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    /// The memory.
    pub data: Data<'a>,
    /// Where the first row starts.
    pub offset: usize,
    /// From row to row.
    pub rows: Axis,
    /// Within a row: its outer and inner axis, joined into the inner one where possible.
    pub columns: [Axis; 2],
}

#[derive(Debug, Clone)]
struct Piece<'a> {
    first_row: usize,
    /// The leading axes, broadcast, and whether each is the array's own.
    leading: Vec<(Axis, bool)>,
    /// How many of them lie outside `run`.
    outer: usize,
    run: Run<'a>,
}

/// An argument with a row for each row of a batch. A row has up to two axes of its own.
#[derive(Debug, Clone)]
pub struct Rows<'a> {
    argument: &'static str,
    shape: [usize; 2],
    inner: usize,
    is_list: bool,
    pieces: Vec<Piece<'a>>,
}

impl<'a> Rows<'a> {
    /// `array`, whose last `inner` axes make a row. It has no other axes, or those of `batch`,
    /// where a size of 1 broadcasts.
    pub fn new(
        argument: &'static str,
        array: Array<'a>,
        inner: usize,
        batch: &[usize],
    ) -> Result<Self> {
        let (shape, piece) = Piece::new(argument, array, inner, batch, 0)?;
        Ok(Self { argument, shape, inner, is_list: false, pieces: vec![piece] })
    }

    /// The rows of `arrays`, one after another. Each has one leading axis, of its entry in
    /// `lengths`, and then the axes `shape`.
    pub fn list(
        argument: &'static str,
        arrays: Vec<Array<'a>>,
        shape: &[usize],
        lengths: &[usize],
    ) -> Result<Self> {
        let mismatch = || Error::input(argument, "does not match the list of sequences");
        let mut padded = [1; 2];
        padded[2 - shape.len()..].copy_from_slice(shape);
        if arrays.len() != lengths.len() {
            return Err(mismatch());
        }
        let (mut pieces, mut first_row) = (Vec::with_capacity(arrays.len()), 0);
        for (array, &len) in arrays.into_iter().zip(lengths) {
            let (own, piece) = Piece::new(argument, array, shape.len(), &[len], first_row)?;
            if own != padded || piece.leading.is_empty() {
                return Err(mismatch());
            }
            pieces.push(piece);
            first_row += len;
        }
        Ok(Self { argument, shape: padded, inner: shape.len(), is_list: true, pieces })
    }

    /// The argument's public name.
    pub fn argument(&self) -> &'static str {
        self.argument
    }

    /// A row's two axes; the first is 1 if it has only one.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The entries in a row.
    pub fn width(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// Fails unless a row has `width` entries.
    pub fn check_width(&self, width: usize) -> Result<()> {
        let problem = || format!("has {} entries per row; it needs {width}", self.width());
        if self.width() == width { Ok(()) } else { Err(Error::input(self.argument, problem())) }
    }

    /// Whether these are float64, and so set the working precision to it.
    pub fn is_double(&self) -> bool {
        self.pieces.is_empty() || self.pieces.iter().any(|p| matches!(p.run.data, Data::F64(_)))
    }

    /// Whether all rows are the same row.
    pub fn is_shared(&self) -> bool {
        let repeats =
            |(axis, _): &(Axis, bool)| axis.len == 1 || (axis.len > 0 && axis.stride == 0);
        !self.is_list && self.pieces[0].leading.iter().all(repeats)
    }

    fn piece(&self, row: usize) -> usize {
        self.pieces.partition_point(|piece| piece.first_row <= row) - 1
    }

    /// The longest run that starts at `row`.
    #[inline]
    pub fn run(&self, row: usize) -> Run<'a> {
        let piece = &self.pieces[self.piece(row)];
        let (mut run, mut within) = (piece.run, row - piece.first_row);
        if piece.outer > 0 {
            let mut rest = within / run.rows.len;
            within %= run.rows.len;
            for (axis, _) in piece.leading[..piece.outer].iter().rev() {
                run.offset = step(run.offset, rest % axis.len, axis.stride);
                rest /= axis.len;
            }
        }
        run.offset = step(run.offset, within, run.rows.stride);
        run.rows.len -= within;
        run
    }

    /// Calls `copy(data, offset, axes, destination)` for tables that cover the rows `ids`.
    #[inline(always)]
    fn read_with<T>(
        &self,
        ids: &RowIds,
        out: &mut [T],
        copy: impl Fn(Data, usize, [Axis; 2], &mut [T]),
    ) {
        let (width, mut done) = (self.width(), 0);
        while done < ids.count() && width > 0 {
            let wanted = ids.run(done);
            let Run { data, offset, rows, columns: [outer, inner] } = self.run(wanted.start);
            let rows = Axis { len: rows.len.min(wanted.len()), ..rows };
            let out = &mut out[done * width..(done + rows.len) * width];
            done += rows.len;
            if outer.len == 1 {
                copy(
                    data,
                    offset,
                    rows.joined(inner).map_or([rows, inner], |all| [Axis::SINGLE, all]),
                    out,
                );
                continue;
            }
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                copy(data, step(offset, row, rows.stride), [outer, inner], out);
            }
        }
    }

    /// Converts the rows `ids` into the start of `out`, one after another.
    pub fn read<F: Float>(&self, ids: &RowIds, out: &mut [F]) {
        self.read_with(ids, out, convert);
    }

    /// A copy of one row.
    pub fn to_vec(&self, row: usize) -> Result<Vec<f64>> {
        let mut values = filled(0.0, self.width())?;
        self.read(&RowIds::Range(row..row + 1), &mut values);
        Ok(values)
    }

    /// [`Self::read`], into either precision.
    pub fn read_into(&self, ids: &RowIds, out: &mut FloatsMut) {
        match out {
            FloatsMut::F64(out) => self.read(ids, out),
            FloatsMut::F32(out) => self.read(ids, out),
        }
    }

    /// [`Self::read`] for booleans, as bytes.
    pub fn read_bytes(&self, ids: &RowIds, out: &mut [u8]) {
        self.read_with(ids, out, |data, offset, axes, out| match data {
            Data::Bool(bytes) => map(bytes, offset, axes, out, |byte| byte),
            _ => {
                let mut values = vec![0.0; out.len()];
                convert::<f64>(data, offset, axes, &mut values);
                out.iter_mut().zip(values).for_each(|(byte, value)| *byte = (value != 0.0).into());
            }
        });
    }

    /// The entries `columns` of one row, which must lie in one line of it: in place if they are
    /// contiguous and of this type, or else copied to `scratch`.
    #[inline]
    pub fn line<'s, F: Float>(
        &self,
        row: usize,
        columns: Range<usize>,
        scratch: &'s mut [F],
    ) -> &'s [F]
    where
        'a: 's,
    {
        let run = self.run(row);
        let (offset, stride) = (run.place(columns.start), run.columns[1].stride);
        if let (Some(values), 1) = (F::slice(run.data), stride) {
            return &values[offset..offset + columns.len()];
        }
        let scratch = &mut scratch[..columns.len()];
        convert(run.data, offset, line(scratch.len(), stride), scratch);
        scratch
    }

    /// The memory from the rows `ids` on, if they lie there end to end and have this type.
    #[inline]
    pub fn in_place<F: Float>(&self, ids: &RowIds) -> Option<&'a [F]> {
        self.packed(ids).and_then(|(data, offset)| Some(&F::slice(data)?[offset..]))
    }

    /// Where the rows `ids` start, if they lie end to end.
    #[inline]
    pub fn packed(&self, ids: &RowIds) -> Option<(Data<'a>, usize)> {
        let RowIds::Range(range) = ids else { return None };
        let Run { data, offset, rows, columns: [outer, inner] } = self.run(range.start);
        let is_packed = outer.len == 1 && rows.joined(inner).is_some_and(|all| all.stride == 1);
        (is_packed && rows.len >= range.len()).then_some((data, offset))
    }

    /// One entry.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let run = self.run(row);
        entry(run.data, run.place(column))
    }

    /// The index of `row` in the argument as it was passed.
    pub fn index(&self, row: usize) -> Vec<usize> {
        let number = self.piece(row);
        let piece = &self.pieces[number];
        let shape: Vec<_> = piece.leading.iter().map(|(axis, _)| axis.len).collect();
        let within = unravel(row - piece.first_row, &shape);
        let own =
            within.into_iter().zip(&piece.leading).map(|(at, (_, own))| at * usize::from(*own));
        self.is_list.then_some(number).into_iter().chain(own).collect()
    }

    /// The error for a row, or for one entry of it.
    pub fn error(&self, row: usize, column: Option<usize>, problem: String) -> Error {
        let mut index = self.index(row);
        index.extend(column.into_iter().flat_map(|at| unravel(at, &self.shape[2 - self.inner..])));
        Error::input_at(self.argument, index, problem)
    }
}

impl<'a> Piece<'a> {
    fn new(
        argument: &'static str,
        Array { data, offset, axes }: Array<'a>,
        inner: usize,
        batch: &[usize],
        first_row: usize,
    ) -> Result<([usize; 2], Self)> {
        let fits = |(axis, &len): (&Axis, &usize)| axis.len == len || axis.len == 1;
        let count = axes.len().checked_sub(inner);
        let count =
            count.filter(|&n| n == 0 || (n == batch.len() && axes.iter().zip(batch).all(fits)));
        let (own, row) = axes.split_at(count.ok_or_else(|| {
            Error::input(argument, format!("needs {inner} axes, after none or all of {batch:?}"))
        })?);
        let mut columns = [Axis::SINGLE; 2];
        columns[2 - inner..].copy_from_slice(row);
        let shape = columns.map(|axis| axis.len);
        if let Some(joined) = columns[0].joined(columns[1]) {
            columns = [Axis::SINGLE, joined];
        }
        let broadcast = |(axis, &len): (&Axis, &usize)| {
            (Axis { len, stride: if axis.len == 1 { 0 } else { axis.stride } }, axis.len != 1)
        };
        let leading: Vec<_> = own.iter().zip(batch).map(broadcast).collect();
        let (mut rows, mut outer) = (Axis::SINGLE, leading.len());
        while let Some(joined) = leading[..outer].last().and_then(|(axis, _)| axis.joined(rows)) {
            (rows, outer) = (joined, outer - 1);
        }
        if leading.is_empty() {
            rows.len = usize::MAX;
        }
        Ok((shape, Self { first_row, leading, outer, run: Run { data, offset, rows, columns } }))
    }
}

impl Run<'_> {
    /// Where `column` of the first row is.
    #[inline]
    fn place(&self, column: usize) -> usize {
        let [outer, inner] = self.columns;
        if outer.len == 1 {
            return step(self.offset, column, inner.stride);
        }
        step(step(self.offset, column / inner.len, outer.stride), column % inner.len, inner.stride)
    }
}

/// The place of the `flat`-th entry of a row-major array of this shape.
pub fn unravel(mut flat: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (place, &len) in index.iter_mut().zip(shape).rev() {
        (*place, flat) = (flat % len.max(1), flat / len.max(1));
    }
    index
}

/// The offset `count` strides on.
#[inline(always)]
pub fn step(offset: usize, count: usize, stride: isize) -> usize {
    offset.wrapping_add_signed((count as isize).wrapping_mul(stride))
}

fn entry(data: Data, offset: usize) -> f64 {
    let mut value = [0.0];
    convert(data, offset, line(1, 0), &mut value);
    value[0]
}

#[inline]
fn convert<F: Float>(data: Data, offset: usize, axes: [Axis; 2], out: &mut [F]) {
    let single = |value: f32| F::rounded(value.into());
    match data {
        Data::F64(values) => map(values, offset, axes, out, F::rounded),
        Data::F32(values) => map(values, offset, axes, out, single),
        Data::F16(bits) if axes[1].stride == 1 && axes[1].len >= SHORTEST_LINE => {
            for (index, out) in out.chunks_exact_mut(axes[1].len).enumerate() {
                F::from_halves(&bits[step(offset, index, axes[0].stride)..][..out.len()], out);
            }
        }
        Data::F16(bits) => map(bits, offset, axes, out, |b| single(half::f16::from_bits(b).into())),
        Data::Bf16(bits) => {
            map(bits, offset, axes, out, |bits| single(f32::from_bits(u32::from(bits) << 16)));
        }
        Data::Bool(bytes) => map(bytes, offset, axes, out, |b| single(u8::from(b != 0).into())),
        Data::I64(values) => map(values, offset, axes, out, |value| F::rounded(value as f64)),
    }
}

/// Along a shorter line, setting up the loop costs more than running it.
const SHORTEST_LINE: usize = 8;

/// Fills `out` row by row from the table with these `axes`.
#[inline(always)]
fn map<T: Copy, U>(
    data: &[T],
    offset: usize,
    [outer, inner]: [Axis; 2],
    out: &mut [U],
    f: impl Fn(T) -> U,
) {
    if inner.len < SHORTEST_LINE && outer.len > inner.len {
        for column in 0..inner.len {
            let first = step(offset, column, inner.stride);
            for (row, out) in out.chunks_exact_mut(inner.len).enumerate() {
                out[column] = f(data[step(first, row, outer.stride)]);
            }
        }
        return;
    }
    for row in 0..outer.len {
        let (first, out) =
            (step(offset, row, outer.stride), &mut out[row * inner.len..][..inner.len]);
        if inner.stride == 1 {
            out.iter_mut()
                .zip(&data[first..first + inner.len])
                .for_each(|(slot, &value)| *slot = f(value));
        } else {
            for (index, slot) in out.iter_mut().enumerate() {
                *slot = f(data[step(first, index, inner.stride)]);
            }
        }
    }
}

/// The axes of a table of one line.
fn line(len: usize, stride: isize) -> [Axis; 2] {
    [Axis::SINGLE, Axis { len, stride }]
}
