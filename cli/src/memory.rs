//! The allocator, and what the container allows.

use std::fs;
use std::path::Path;

/// It replaces `malloc` too: librdkafka allocates for each record on one thread and frees on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Decides how much memory the process may use, and prepares the allocator for that.
pub(crate) fn settle(process: &sluicebox_graphs::Process) -> usize {
    let memory = process.memory_within(container_limit());
    fit_allocator_to(memory);
    memory
}

/// Has the allocator return blocks that are large for this much `memory` as soon as they are freed.
/// The budget hands their bytes out again at once, so keeping them would count them twice.
fn fit_allocator_to(memory: usize) {
    let kibibytes = (memory / 128 / 1024).try_into().unwrap_or(0);
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, kibibytes);
    // Smaller blocks are kept for a second by default, which a small budget has no room for. Even a tenth
    // of that holds on to 10 MiB, and the smallest budgets cannot spare them.
    if memory <= 128 << 20 {
        let milliseconds = if memory < 96 << 20 { 0 } else { 100 };
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, milliseconds);
    }
}

/// The tightest memory limit on this process's cgroup and those above it.
fn container_limit() -> Option<usize> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let limits = groups.lines().filter_map(|line| {
        let (root, file, group) = match line.split_once(':')?.1.split_once(':')? {
            ("", group) => ("/sys/fs/cgroup", "memory.max", group),
            ("memory", group) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => return None,
        };
        let limit =
            |group| fs::read_to_string(Path::new(root).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    });
    limits.min()
}
