//! From `scratch` and `scratch_size` to the disk for what does not fit in memory.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::options::File;

const DEFAULT_SIZE: u64 = 8 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Scratch {
    pub(crate) folder: PathBuf,
    /// Absent unless the user has set it.
    pub(crate) limit: Option<usize>,
}

impl Scratch {
    pub(super) fn of<Source, Sink>(file: &File<Source, Sink>) -> Self {
        let folder = file.scratch.clone().unwrap_or_else(default_folder);
        Self { folder, limit: file.scratch_size.as_ref().map(|size| size.0) }
    }

    pub(crate) fn size(&self) -> u64 {
        self.limit.map_or(DEFAULT_SIZE, |limit| limit as u64)
    }
}

/// Many systems keep `/tmp` in memory, where gigabytes of scratch would break the budget.
fn default_folder() -> PathBuf {
    let on_disk = Path::new("/var/tmp");
    let is_better = env::var_os("TMPDIR").is_none()
        && fs::read_to_string("/proc/self/mounts").is_ok_and(|mounts| has_tmp_in_memory(&mounts))
        && on_disk.is_dir()
        && sluicebox_record::scratch_file(on_disk).is_ok();
    if is_better { on_disk.into() } else { env::temp_dir() }
}

/// Each line of `mounts` has a device, a folder and a type. A later one covers an earlier one.
fn has_tmp_in_memory(mounts: &str) -> bool {
    let mut mounts = mounts.lines().rev().filter_map(|line| Some(line.split_once(' ')?.1));
    mounts.find_map(|mount| mount.strip_prefix("/tmp ")).is_some_and(|kind| kind.starts_with("tmpfs "))
}

#[cfg(test)]
mod tests {
    use super::has_tmp_in_memory;

    #[test]
    fn only_the_last_mount_on_tmp_itself_counts() {
        let (memory, disk) = ("tmpfs /tmp tmpfs rw 0 0\n", "/dev/sdb /tmp ext4 rw 0 0\n");
        assert!(has_tmp_in_memory(&[disk, memory].concat()));
        assert!(!has_tmp_in_memory(&[memory, disk].concat()));
        assert!(!has_tmp_in_memory("tmpfs /tmp/a tmpfs rw 0 0\ntmpfs /run tmpfs rw 0 0\n"));
    }
}
