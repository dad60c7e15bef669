//! Makes the process's size follow what it has allocated, once state has filled its memory.
//!
//! glibc keeps freed buffers of up to 32 MiB in a heap for each thread. That is fast, but maps and file buffers that
//! come and go on many threads then leave the process at twice its budget.

/// From now on a large buffer goes back to the system when it is freed.
pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::libc::{M_MMAP_THRESHOLD, M_TRIM_THRESHOLD, malloc_trim, mallopt};
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: these take no pointers, and the allocator does its own locking.
        ONCE.call_once(|| unsafe {
            mallopt(M_MMAP_THRESHOLD, 192 << 10);
            mallopt(M_TRIM_THRESHOLD, 1 << 20);
            malloc_trim(0);
        });
    }
}
