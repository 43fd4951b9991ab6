//! Memory for large results, and for scratch.

use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};

use crate::error::{Result, require};

/// Each thread keeps up to this many bytes of scratch memory for its next plan.
const MOST_SPARE_BYTES: usize = 8 << 20;
/// The allocator reuses smaller blocks by itself, and filling them takes no time.
const LEAST_SPARE_BYTES: usize = 2 << 10;
/// More would take long to search.
const MOST_SPARES: usize = 32;
pub(crate) const CACHE_LINE: usize = 64;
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

/// `length` zeros, in huge pages if they are many.
pub fn zeros<T: Clone + Default>(length: usize) -> Vec<T> {
    in_huge_pages(vec![T::default(); length])
}

/// An empty vector with room for `length` values, in huge pages if they are many.
pub fn with_room<T>(length: usize) -> Vec<T> {
    in_huge_pages(Vec::with_capacity(length))
}

/// Asks Linux for huge pages. Faulting in a large result 4 KiB at a time takes longer than computing it.
fn in_huge_pages<T>(values: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let first = values.as_ptr().cast::<u8>();
        let skipped = first.align_offset(HUGE_PAGE);
        let bytes = (values.capacity() * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if bytes > 0 {
            // SAFETY: the range lies within the memory of `values`, and this advice changes neither contents nor access.
            #[allow(unsafe_code)]
            unsafe {
                libc::madvise(first.wrapping_add(skipped).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE);
            }
        }
    }
    values
}

/// A value that starts a cache line. A vector across two lines is slow to load, and far slower just after it was stored.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Aligned<T>(pub T);

/// A row that is written at every step, with unused memory on both sides.
///
/// Beside a matrix that other threads read, it would share their cache lines, or be caught by their prefetching. That
/// can take away all that a second thread gains.
pub(crate) struct Padded<T> {
    memory: Box<[T]>,
    /// Where the row lies. It starts on a cache line, so that no vector of it lies across two.
    row: Range<usize>,
}

impl<T: Clone> Padded<T> {
    const MARGIN: usize = 256usize.div_ceil(size_of::<T>());

    pub fn new(length: usize, blank: T) -> Self {
        let memory: Box<[T]> = vec![blank; length + 3 * Self::MARGIN].into();
        let first = Self::MARGIN + memory[Self::MARGIN..].as_ptr().align_offset(CACHE_LINE).min(Self::MARGIN);
        Self { memory, row: first..first + length }
    }
}

impl<T> Deref for Padded<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.memory[self.row.clone()]
    }
}

impl<T> DerefMut for Padded<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.memory[self.row.clone()]
    }
}

thread_local! {
    /// Vectors of any type with stale contents, each with the bytes that it has room for, the oldest first.
    static SPARES: RefCell<Vec<(usize, Box<dyn Any>)>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the memory of `vector` for a later call of [`grown`] on this thread.
///
/// Each iteration of a fit makes a new plan. The allocator would give the last plan's lattices back to the system, and
/// faulting them in again can take longer than computing them.
pub(crate) fn recycle<T: 'static>(vector: &mut Vec<T>) {
    let bytes = vector.capacity() * size_of::<T>();
    if !(LEAST_SPARE_BYTES..=MOST_SPARE_BYTES).contains(&bytes) {
        return;
    }
    // A thread that is ending has no spares any more, and needs none.
    let _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        spares.push((bytes, Box::new(std::mem::take(vector))));
        while spares.len() > MOST_SPARES || spares.iter().map(|(bytes, _)| bytes).sum::<usize>() > MOST_SPARE_BYTES {
            spares.remove(0);
        }
    });
}

/// Frees the scratch memory that this thread has kept from earlier plans, which is at most 8 MiB.
pub fn release_spare_memory() {
    SPARES.take();
}

/// The smallest spare vector that has room for `length` elements.
fn take_spare<T: 'static>(length: usize) -> Option<Vec<T>> {
    let take = |spares: &RefCell<Vec<(usize, Box<dyn Any>)>>| {
        let mut spares = spares.borrow_mut();
        let fits = |&at: &usize| spares[at].1.is::<Vec<T>>() && spares[at].0 >= length * size_of::<T>();
        let smallest = (0..spares.len()).filter(fits).min_by_key(|&at| spares[at].0)?;
        spares.remove(smallest).1.downcast().ok()
    };
    SPARES.try_with(take).ok()?.map(|spare| *spare)
}

/// The first `length` elements of a vector that only grows, so that reusing it costs nothing. New elements are `blank`,
/// or else what an earlier plan left in them.
#[inline]
pub(crate) fn grown<T: Clone + 'static>(vector: &mut Vec<T>, length: usize, blank: T) -> &mut [T] {
    if vector.len() < length {
        grow(vector, length, blank);
    }
    &mut vector[..length]
}

#[cold]
fn grow<T: Clone + 'static>(vector: &mut Vec<T>, length: usize, blank: T) {
    let needs_much = vector.capacity() < length && length * size_of::<T>() >= LEAST_SPARE_BYTES;
    if needs_much && let Some(mut spare) = take_spare(length) {
        spare.splice(..vector.len().min(spare.len()), vector.drain(..));
        *vector = spare;
    }
    vector.resize(length.max(vector.len()), blank);
}
