//! The C library's heap.

/// Makes glibc return large freed blocks to the kernel. By default it keeps them for the thread that freed them. Our
/// threads take turns with large buffers, so this lowers the peak by a fifth.
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    // SAFETY: the call takes no pointer.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 64 << 10);
    }
}
