//! Rectangular arrays of numbers, made from nested arrays, slices, vectors or nalgebra matrices.

use nalgebra::{DMatrix, Dim, Matrix, RawStorage};

/// Numbers with a shape. The last index varies fastest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Vec<f64>,
    /// The first outermost entry whose rows differ in length or depth from those before.
    pub(crate) ragged: Option<usize>,
    /// Whether the numbers hold for all states, so that the first index is not the state.
    pub(crate) is_common: bool,
}

impl Array {
    /// From anything nested.
    pub fn new(numbers: impl Numbers) -> Self {
        let mut array = Self::default();
        if !numbers.append_to(&mut array, 0) {
            array.ragged.get_or_insert(0);
        }
        array
    }

    /// From values whose last index varies fastest. A model refuses it if they do not fill the shape.
    pub fn from_shape(shape: &[usize], values: Vec<f64>) -> Self {
        let size = shape.iter().try_fold(1usize, |size, &length| size.checked_mul(length));
        Self { shape: shape.to_vec(), ragged: (size != Some(values.len())).then_some(0), values, is_common: false }
    }

    /// The length along each index.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the first index is the state.
    pub fn is_per_state(&self) -> bool {
        !self.shape.is_empty() && !self.is_common
    }

    /// All the numbers.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The numbers whose first index is `state`. Panics if there is no such state.
    pub fn row(&self, state: usize) -> &[f64] {
        &self.values[state * self.row_length()..][..self.row_length()]
    }

    pub(crate) fn row_mut(&mut self, state: usize) -> &mut [f64] {
        let length = self.row_length();
        &mut self.values[state * length..][..length]
    }

    pub(crate) fn row_length(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// A matrix with one [`row`](Self::row) per state.
    pub fn to_matrix(&self) -> DMatrix<f64> {
        DMatrix::from_row_slice(self.shape.first().copied().unwrap_or(1), self.row_length(), &self.values)
    }

    /// Appends a list at `depth`, for implementing [`Numbers`]. Returns whether it fits the shape so far.
    pub fn append_list<T: Numbers>(&mut self, depth: usize, items: impl ExactSizeIterator<Item = T>) -> bool {
        if !self.open_list(depth, items.len()) {
            return false;
        }
        let count = items.len();
        for (at, item) in items.enumerate() {
            if depth == 0 && at == 1 {
                // The other rows may turn out to be shorter, so failing to get their memory is no error yet.
                let _ = self.values.try_reserve_exact(self.values.len().saturating_mul(count - 1));
            }
            if !item.append_to(self, depth + 1) {
                self.ragged = Some(at);
                return false;
            }
        }
        true
    }

    /// Whether a list of this `length` fits at `depth`. The first one there sets the shape.
    fn open_list(&mut self, depth: usize, length: usize) -> bool {
        if self.shape.len() == depth && self.values.is_empty() {
            self.shape.push(length);
        }
        self.shape.get(depth) == Some(&length)
    }

    /// Takes on `shape` if that only adds or drops indices of length 1.
    pub(crate) fn reshape(&mut self, shape: &[usize]) -> bool {
        let long = |length: &&usize| **length != 1;
        let fits = self.ragged.is_none() && self.shape.iter().filter(long).eq(shape.iter().filter(long));
        if fits {
            shape.clone_into(&mut self.shape);
        }
        fits
    }
}

/// A number, or arrays, slices and vectors of them to any depth, or a nalgebra matrix with a row per state.
pub trait Numbers {
    /// Appends these numbers, which lie inside `depth` lists. Returns whether they fit the shape so far.
    fn append_to(&self, array: &mut Array, depth: usize) -> bool;

    /// Appends a list of these. A type may have a quicker way than one at a time.
    fn append_all(items: &[Self], array: &mut Array, depth: usize) -> bool
    where
        Self: Sized,
    {
        array.append_list(depth, items.iter())
    }
}

impl Numbers for f64 {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        array.values.push(*self);
        array.shape.len() == depth
    }

    fn append_all(items: &[Self], array: &mut Array, depth: usize) -> bool {
        if !array.open_list(depth, items.len()) {
            return false;
        }
        array.values.extend_from_slice(items);
        let is_too_shallow = !items.is_empty() && array.shape.len() != depth + 1;
        if is_too_shallow {
            array.ragged = Some(0);
        }
        !is_too_shallow
    }
}

impl Numbers for i32 {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        f64::from(*self).append_to(array, depth)
    }
}

impl<T: Numbers> Numbers for [T] {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        T::append_all(self, array, depth)
    }
}

impl<T: Numbers, const N: usize> Numbers for [T; N] {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        self.as_slice().append_to(array, depth)
    }
}

impl<T: Numbers> Numbers for Vec<T> {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        self.as_slice().append_to(array, depth)
    }
}

impl<T: Numbers + ?Sized> Numbers for &T {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        T::append_to(self, array, depth)
    }
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C>> Numbers for Matrix<f64, R, C, S> {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        let row = |row| (0..self.ncols()).map(|column| self[(row, column)]).collect::<Vec<_>>();
        array.append_list(depth, (0..self.nrows()).map(row))
    }
}

impl Numbers for Array {
    fn append_to(&self, array: &mut Array, depth: usize) -> bool {
        if array.shape.len() == depth && array.values.is_empty() {
            array.shape.extend(&self.shape);
        }
        array.values.extend(&self.values);
        array.ragged = self.ragged;
        self.ragged.is_none() && array.shape.get(depth..) == Some(&self.shape)
    }
}
