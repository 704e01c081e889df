//! Seccomp filters for the processes that a test starts.

pub use seccompiler::SeccompAction;
use seccompiler::{BpfProgram, SeccompFilter, TargetArch};

/// Runs `work` on a thread whose children meet `action` when they make this system call.
pub fn forbidding<T: Send>(
    call: libc::c_long,
    action: SeccompAction,
    work: impl FnOnce() -> T + Send,
) -> T {
    let rules = [(call, Vec::new())].into();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, TargetArch::x86_64);
    let sandboxed = || {
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        work()
    };
    std::thread::scope(|scope| scope.spawn(sandboxed).join().unwrap())
}
