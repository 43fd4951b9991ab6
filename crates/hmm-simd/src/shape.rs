//! Where a row lives: in registers if its length is known at compile time, and else on the heap.

pub(crate) trait Shape: Copy + Send + Sync + 'static {
    type Row<T: Copy + Send>: Clone + Send + AsRef<[T]> + AsMut<[T]>;

    fn cells(self) -> usize;
    /// Row `at` of a matrix whose rows have this length.
    fn line(self, matrix: &[f64], at: usize) -> &[f64];
    fn row<T: Copy + Send>(self, cell: T) -> Self::Row<T>;
}

#[derive(Clone, Copy)]
pub(crate) struct Fixed<const N: usize>;

impl<const N: usize> Shape for Fixed<N> {
    type Row<T: Copy + Send> = [T; N];

    #[inline(always)]
    fn cells(self) -> usize {
        N
    }

    #[inline(always)]
    fn line(self, matrix: &[f64], at: usize) -> &[f64] {
        &matrix.as_chunks::<N>().0[at]
    }

    fn row<T: Copy + Send>(self, cell: T) -> [T; N] {
        [cell; N]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Any(pub usize);

impl Shape for Any {
    type Row<T: Copy + Send> = Vec<T>;

    #[inline(always)]
    fn cells(self) -> usize {
        self.0
    }

    #[inline(always)]
    fn line(self, matrix: &[f64], at: usize) -> &[f64] {
        &matrix[at * self.0..][..self.0]
    }

    fn row<T: Copy + Send>(self, cell: T) -> Vec<T> {
        vec![cell; self.0]
    }
}
