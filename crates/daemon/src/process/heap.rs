//! The C library's heap.

/// glibc keeps freed memory for the thread that had it, and ever larger blocks as it sees them freed. Our threads take
/// turns with large buffers, so the peak is a fifth lower if those go back to the kernel.
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    // SAFETY: the call takes no pointer.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 64 << 10);
    }
}
