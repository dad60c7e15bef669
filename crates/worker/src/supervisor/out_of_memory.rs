//! Tells a kill for lack of memory from any other SIGKILL.

/// Where a container sees its own cgroup, in version 2 and in version 1.
const FILES: [&str; 2] = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

/// How many processes of this container the kernel has killed for lack of memory.
pub fn kills() -> Option<u64> {
    FILES.into_iter().find_map(|file| {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
    })
}
