//! Where a row lives: in registers if its length is known at compile time, and else on the heap.

pub(crate) trait Shape: Copy + Send + Sync + 'static {
    type Row<T: Copy + Send>: Clone + Send + AsRef<[T]> + AsMut<[T]>;

    fn cells(self) -> usize;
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

    fn row<T: Copy + Send>(self, cell: T) -> Vec<T> {
        vec![cell; self.0]
    }
}
