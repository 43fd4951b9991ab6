//! Asking the processor for memory before it is needed.

const CACHE_LINE: usize = 64;

/// Starts loading `count` items into the cache, from place `first` of `values` on. They may lie past its end.
///
/// A line that they share with the items before them is taken to be there already.
#[inline(always)]
pub fn prefetch<T>(values: &[T], first: usize, count: usize) {
    let start = values.as_ptr().wrapping_add(first).cast::<u8>();
    for line in 0..(count * size_of::<T>()).div_ceil(CACHE_LINE) {
        prefetch_line(start.wrapping_add((line + 1) * CACHE_LINE - 1));
    }
}

cfg_if::cfg_if! {
    if #[cfg(target_arch = "x86_64")] {
        use crate::x86::prefetch as prefetch_line;
    } else {
        fn prefetch_line(_address: *const u8) {}
    }
}
