//! What this process may use of its machine.

use serde::Serialize;

/// Taken as the memory of a machine that won't say.
const UNKNOWN_MEMORY: u64 = 4 << 30;

/// The cores and memory open to this process, within any container or batch job.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Machine {
    /// Cores.
    pub cores: usize,
    /// Bytes.
    pub memory: u64,
}

impl Machine {
    /// Asks the system.
    pub fn detect() -> Self {
        let total = physical_memory().filter(|&bytes| bytes > 0);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (job_cores, job_memory) = slurm_limits(|name| std::env::var(name).ok());
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let limits = [total, group_limit(&groups, "/sys/fs/cgroup"), job_memory];
        Self {
            cores: job_cores.map_or(cores, |given| cores.min(given as usize)),
            memory: limits.into_iter().flatten().min().unwrap_or(UNKNOWN_MEMORY),
        }
    }
}

/// The cores and bytes that Slurm gave this task. Unless it is set up to, it doesn't enforce them.
fn slurm_limits(variable: impl Fn(&str) -> Option<String>) -> (Option<u64>, Option<u64>) {
    // Zero stands for no limit. A count may go on to other nodes, as in `4(x2),3`.
    let number = |name: &str| {
        let text = variable(&format!("SLURM_{name}"))?;
        text.trim().split(['(', ',']).next()?.parse::<u64>().ok().filter(|&number| number > 0)
    };
    let on_node = number("CPUS_ON_NODE").or_else(|| number("JOB_CPUS_PER_NODE"));
    // A batch script has all that its job has on the node, but the tasks of a step share that.
    let tasks = number("STEP_TASKS_PER_NODE").unwrap_or(1);
    let cores = number("CPUS_PER_TASK").or(on_node.map(|cores| (cores / tasks).max(1)));
    let by_core = number("MEM_PER_CPU").map(|each| each.saturating_mul(cores.unwrap_or(1)));
    let megabytes = number("MEM_PER_NODE").map(|all| all.div_ceil(tasks)).or(by_core);
    (cores, megabytes.map(|megabytes| megabytes.saturating_mul(1 << 20)))
}

// The sysinfo crate would answer this too, but doubles the size of the bundled source.
#[cfg(unix)]
fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointer, and returns -1 for a name that it doesn't know.
    let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    ask(libc::_SC_PHYS_PAGES)?.checked_mul(ask(libc::_SC_PAGESIZE)?)
}

#[cfg(windows)]
fn physical_memory() -> Option<u64> {
    use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: `status` is writable, and states its own size.
    let succeeded = unsafe { GlobalMemoryStatusEx(&mut status) } != 0;
    succeeded.then_some(status.ullTotalPhys)
}

/// The least memory limit of the Linux control `groups` and those above them, as `mount` shows
/// them. Past `memory.high` a process is not killed, but it is slowed almost to a stop.
fn group_limit(groups: &str, mount: &str) -> Option<u64> {
    let limits = |line: &str| {
        let (root, files, group): (_, &[&str], _) = match line.splitn(3, ':').collect::<Vec<_>>()[..]
        {
            [_, "", group] => ("", &["memory.max", "memory.high"], group),
            [_, "memory", group] => ("/memory", &["memory.limit_in_bytes"], group),
            _ => return None,
        };
        let limit = |group: &std::path::Path, file: &str| {
            let path = format!("{mount}{root}{}/{file}", group.display());
            std::fs::read_to_string(path).ok()?.trim().parse::<u64>().ok()
        };
        let above = std::path::Path::new(group).ancestors();
        above.flat_map(|group| files.iter().filter_map(move |file| limit(group, file))).min()
    };
    groups.lines().filter_map(limits).min()
}

/// This machine's name on its network, or nothing if it won't say.
#[cfg(unix)]
pub(super) fn host_name() -> Vec<u8> {
    let mut name = [0_u8; 256];
    // SAFETY: the system writes at most as many bytes as it is told that the buffer has.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    name.into_iter().take_while(|&byte| byte != 0).collect()
}

#[cfg(windows)]
pub(super) fn host_name() -> Vec<u8> {
    std::env::var_os("COMPUTERNAME").unwrap_or_default().into_encoded_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_system_tells_its_memory_and_its_name() {
        assert!(physical_memory().is_some_and(|bytes| bytes > 64 << 20));
        assert!(!host_name().is_empty());
    }

    #[test]
    fn a_slurm_task_has_its_share() {
        let cases = [
            ("", None, None),
            ("CPUS_ON_NODE=1 MEM_PER_NODE=1024", Some(1), Some(1024)),
            ("CPUS_ON_NODE=8 CPUS_PER_TASK=2 MEM_PER_CPU=500", Some(2), Some(1000)),
            ("JOB_CPUS_PER_NODE=4(x2),3 MEM_PER_NODE=0", Some(4), None),
            ("CPUS_ON_NODE=8 STEP_TASKS_PER_NODE=4(x2) MEM_PER_NODE=800", Some(2), Some(200)),
            ("CPUS_PER_TASK=many MEM_PER_CPU=100", None, Some(100)),
        ];
        for (variables, cores, megabytes) in cases {
            let variable = |name: &str| {
                let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.rev().find(|pair| name == format!("SLURM_{}", pair.0)).map(|it| it.1.into())
            };
            let bytes = megabytes.map(|megabytes: u64| megabytes << 20);
            assert_eq!(slurm_limits(variable), (cores, bytes), "{variables}");
        }
    }

    #[test]
    fn the_least_limit_of_any_group_above_counts() {
        let mount = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(mount.path().join("job/step")).unwrap();
        let limit = || group_limit("0::/job/step\n", mount.path().to_str().unwrap());
        let files = [
            ("job/step/memory.max", "max\n", None),
            ("job/memory.max", "900\n", Some(900)),
            ("job/memory.high", "700\n", Some(700)),
            ("job/step/memory.high", "800\n", Some(700)),
        ];
        for (file, text, least) in files {
            std::fs::write(mount.path().join(file), text).unwrap();
            assert_eq!(limit(), least, "{file}");
        }
    }
}
