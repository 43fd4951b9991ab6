//! Memory for large results.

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
