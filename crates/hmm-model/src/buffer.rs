//! Scratch memory that is reused between calls.

/// The first `length` elements of a buffer that only grows, so that reusing it costs nothing.
#[inline]
pub(crate) fn grown<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}

/// The numbers in a cache line.
pub(crate) const LINE: usize = 8;

/// `memory` from its first cache line on, so that no vector lies across two. That skips fewer than [`LINE`] numbers.
#[inline]
pub(crate) fn aligned(memory: &mut [f64]) -> &mut [f64] {
    let skipped = memory.as_ptr().align_offset(LINE * size_of::<f64>()) % LINE;
    &mut memory[skipped..]
}

/// So many rows of a buffer that only grows, from the start of a cache line.
#[inline]
pub(crate) fn grown_rows<const LENGTH: usize>(buffer: &mut Vec<f64>, rows: usize) -> &mut [[f64; LENGTH]] {
    &mut aligned(grown(buffer, rows * LENGTH + LINE)).as_chunks_mut().0[..rows]
}
