//! Scratch memory that is reused between calls.

/// The first `length` elements of a buffer that only grows, so that reusing it costs nothing.
#[inline]
pub(crate) fn grown<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}
