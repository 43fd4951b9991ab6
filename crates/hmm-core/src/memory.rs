//! Memory for large results, and for scratch.

use std::ops::{Deref, DerefMut};

use crate::error::{Result, require};

/// Before a call takes more memory than this, it asks whether it can have it.
const MODEST_BYTES: usize = 1 << 28;

/// Refuses at once if the system will not give `bytes`, which work on so many `states` and `steps` is about to
/// allocate. Otherwise the process would abort on the way.
pub fn require_memory(bytes: usize, states: usize, steps: usize) -> Result<()> {
    require!(
        bytes < MODEST_BYTES || std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok(),
        "{steps} steps of {states} states need about {} MiB, which is more memory than there is; \
         use fewer threads or shorter sequences",
        bytes >> 20
    );
    Ok(())
}

/// `length` zeros.
///
/// Faulting in a large result 4 KiB at a time takes longer than computing it, so Linux is asked
/// for huge pages.
pub fn zeros<T: Clone + Default>(length: usize) -> Vec<T> {
    let values = vec![T::default(); length];
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let first = values.as_ptr().cast::<u8>();
        let skipped = first.align_offset(HUGE_PAGE);
        let bytes = size_of_val(&values[..]).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies within `values`, and this advice changes neither contents nor access.
            #[allow(unsafe_code)]
            unsafe {
                libc::madvise(first.wrapping_add(skipped).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE);
            }
        }
    }
    values
}

/// A row that is written at every step, with unused memory on both sides.
///
/// Beside a matrix that other threads read, it would share their cache lines, or be caught by their prefetching. That
/// can take away all that a second thread gains.
pub(crate) struct Padded<T>(Box<[T]>);

impl<T: Clone> Padded<T> {
    const MARGIN: usize = 256usize.div_ceil(size_of::<T>());

    pub fn new(length: usize, blank: T) -> Self {
        Self(vec![blank; length + 2 * Self::MARGIN].into())
    }
}

impl<T: Clone> Deref for Padded<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0[Self::MARGIN..self.0.len() - Self::MARGIN]
    }
}

impl<T: Clone> DerefMut for Padded<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        let end = self.0.len() - Self::MARGIN;
        &mut self.0[Self::MARGIN..end]
    }
}

/// The first `length` elements of a vector that only grows, so that reusing it costs nothing.
#[inline]
pub(crate) fn grown<T: Clone>(vector: &mut Vec<T>, length: usize, blank: T) -> &mut [T] {
    if vector.len() < length {
        vector.resize(length, blank);
    }
    &mut vector[..length]
}
