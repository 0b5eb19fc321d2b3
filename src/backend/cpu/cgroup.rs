//! The memory that Linux lets this process use. A container, Slurm or systemd sets that on the
//! process's control group, or on any group above it.

use std::fs;
use std::path::Path;

pub fn memory_limit() -> Option<u64> {
    least_limit(&fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// Each line of `memberships` is `number:controllers:path`. Version 2 names no controllers.
fn least_limit(memberships: &str, mount: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            _ if controllers.split(',').any(|own| own == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        // A group without a limit says `max`, and a container sees only some of these folders.
        let read = |group: &Path| {
            fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok()
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    memberships.lines().filter_map(limit_of).min()
}

#[test]
fn the_limit_is_the_least_of_the_group_and_those_above_it() {
    let mount = tempfile::tempdir().unwrap();
    for (file, limit) in [
        ("slurm/memory.max", "9000\n"),
        ("slurm/job_7/memory.max", "4000\n"),
        ("slurm/job_7/step_0/memory.max", "max\n"),
        ("slurm/job_8/memory.max", "1000\n"),
        ("memory/memory.limit_in_bytes", "7000\n"),
        ("memory/batch/memory.limit_in_bytes", "3000\n"),
    ] {
        let path = mount.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, limit).unwrap();
    }
    let limit = |memberships| least_limit(memberships, mount.path());
    assert_eq!(limit("0::/slurm/job_7/step_0\n"), Some(4000));
    assert_eq!(limit("5:cpu,cpuacct:/slurm/job_8\n4:memory:/batch/task\n0::/\n"), Some(3000));
    assert_eq!(limit("4:memory:/docker/hidden\n"), Some(7000));
    assert_eq!(limit("0::/\n"), None);
}
