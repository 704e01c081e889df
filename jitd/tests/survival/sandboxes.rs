//! Seccomp filters that refuse a call, or that kill for it.

use crate::harness::*;
use crate::host::*;
use crate::lua::Lua;
use libc::{PROT_EXEC, PROT_WRITE, c_int, c_long};
use seccompiler::*;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;

macro_rules! calls {
    ($($call:ident)*) => { &[$((stringify!($call), libc::$call)),*] };
}

/// The part of systemd's `@system-service` that the agent, Lua and these tests have a use for.
const SYSTEM_SERVICE: &[(&str, c_long)] = calls![
    SYS_brk SYS_clock_gettime SYS_clock_nanosleep SYS_clone SYS_clone3 SYS_close SYS_connect
    SYS_exit SYS_exit_group SYS_fcntl SYS_fstat SYS_ftruncate SYS_futex SYS_getcwd SYS_geteuid
    SYS_getpid SYS_getrandom SYS_getrlimit SYS_gettid SYS_gettimeofday SYS_lseek SYS_madvise
    SYS_membarrier SYS_memfd_create SYS_mkdir SYS_mkdirat SYS_mmap SYS_mprotect SYS_mremap
    SYS_munmap SYS_nanosleep SYS_newfstatat SYS_open SYS_openat SYS_ppoll SYS_prctl SYS_prlimit64
    SYS_pread64 SYS_pwrite64 SYS_read SYS_recvfrom SYS_restart_syscall SYS_rseq SYS_rt_sigaction
    SYS_rt_sigprocmask SYS_rt_sigtimedwait SYS_sched_getaffinity SYS_sched_yield SYS_sendmsg
    SYS_sendto SYS_set_robust_list SYS_sigaltstack SYS_socket SYS_stat SYS_statx SYS_time SYS_wait4
    SYS_rename SYS_renameat SYS_renameat2 SYS_socketpair SYS_tgkill SYS_write SYS_writev
    SYS_getcpu SYS_clock_getres SYS_timer_create SYS_timer_delete SYS_timer_settime
];

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

fn install(rules: Rules, on_match: SeccompAction, otherwise: SeccompAction) {
    let filter = SeccompFilter::new(rules, otherwise, on_match, TargetArch::x86_64).unwrap();
    apply_filter_all_threads(&BpfProgram::try_from(filter).unwrap()).unwrap();
}

fn refuse(calls: &[c_long]) {
    let rules = calls.iter().map(|&call| (call, Vec::new())).collect();
    install(rules, SeccompAction::Errno(libc::EPERM as u32), SeccompAction::Allow);
}

/// Refuses a call if one of its arguments has all of `bits`.
fn refuse_with(call: c_long, argument: u8, bits: c_int) {
    let has_bits = SeccompCmpOp::MaskedEq(bits as u64);
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, has_bits, bits as u64);
    let rules = [(call, vec![SeccompRule::new(vec![condition.unwrap()]).unwrap()])].into();
    install(rules, SeccompAction::Errno(libc::EPERM as u32), SeccompAction::Allow);
}

fn work_refusing<const CALL: c_long>() {
    refuse(&[CALL]);
    Lua::new().work();
}

#[test]
fn without_code_memory_the_program_is_interpreted() {
    let no_executable_mapping = || {
        refuse_with(libc::SYS_mmap, 2, PROT_EXEC);
        Lua::new().work();
    };
    let scenarios: [fn(); 3] = [
        no_executable_mapping,
        work_refusing::<{ libc::SYS_mremap }>,
        work_refusing::<{ libc::SYS_mprotect }>,
    ];
    for scenario in scenarios {
        let run = survive("", scenario);
        assert!(run.stat("compiles") == 0 && run.stat("compile_failures") > 0, "{}", run.log);
        assert_has(
            &run.log,
            &["no memory for code: Operation not permitted", "(executable-memory)"],
        );
    }
}

#[test]
fn without_a_shared_mapping_the_counters_are_private_and_the_program_is_interpreted() {
    let run = survive("", || {
        refuse_with(libc::SYS_mmap, 3, libc::MAP_SHARED);
        Lua::new().work();
    });
    assert!(run.stat("compile_failures") > 0);
    assert_has(&run.log, &["no counter page", "no memory for code"]);
}

#[test]
fn without_membarrier_the_vms_thread_compiles() {
    let only_after_registering = || {
        Lua::new().work();
        refuse(&[libc::SYS_membarrier]);
        Lua::new().work();
    };
    for scenario in [work_refusing::<{ libc::SYS_membarrier }>, only_after_registering] {
        let run = survive("", scenario);
        run.assert_ran_compiled();
        assert_has(&run.log, &["compiling on the VM's thread: membarrier was refused"]);
    }
}

#[test]
fn without_threads_the_vms_thread_compiles() {
    let run = survive("", || {
        refuse(&[libc::SYS_clone, libc::SYS_clone3]);
        Lua::new().work();
    });
    run.assert_ran_compiled();
    assert_has(&run.log, &["compiling on the VM's thread: ", "no thread for the link"]);
}

#[test]
fn without_timers_time_is_still_counted() {
    let scenarios: [fn(); 2] = [
        work_refusing::<{ libc::SYS_timer_create }>,
        work_refusing::<{ libc::SYS_rt_sigtimedwait }>,
    ];
    for scenario in scenarios {
        let run = survive("", scenario);
        run.assert_ran_compiled();
        assert!(run.stat("cpu_interpreted_us") > 0 && run.stat("cpu_jit_us") > 0);
    }
}

#[test]
fn a_fork_that_cannot_copy_the_code_leaves_both_processes_right() {
    let run = survive("sync", || {
        let lua = Lua::new();
        println!("{}", lua.warm());
        refuse_with(libc::SYS_mmap, 2, PROT_EXEC);
        in_child(|| println!("{}", lua.change()));
        println!("{} {}", lua.total(), lua.change());
    });
    // The child's patches show in the parent, where they cost only an exit.
    assert_has(&run.log, &["'scale' changed", ": invalidated", "no memory for code"]);
}

/// What systemd's `SystemCallFilter=@system-service` and `MemoryDenyWriteExecute` do.
fn become_a_hardened_service() {
    refuse_with(libc::SYS_mmap, 2, PROT_WRITE | PROT_EXEC);
    refuse_with(libc::SYS_mprotect, 2, PROT_EXEC);
    // SAFETY: the call takes only numbers. A kernel that lacks it leaves the job to the filters.
    unsafe { libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN as c_long, 0, 0, 0) };
    let allowed = SYSTEM_SERVICE.iter().map(|&(_, call)| (call, Vec::new())).collect();
    install(allowed, SeccompAction::Allow, SeccompAction::KillProcess);
}

#[test]
fn a_hardened_service_compiles_invalidates_forks_and_reports_to_its_daemon() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let run = survive_in(&folder, "threads=2,dump=units", || {
        become_a_hardened_service();
        let lua = Lua::new();
        lua.work();
        in_child(|| Lua::new().work());
        // Enough dead code for it to be swept.
        (0..20).for_each(|_| _ = lua.run("for i = 1, 500 do end collectgarbage()"));
        Lua::new().work();
    });
    run.assert_ran_compiled();
    assert_eq!(run.stat("compile_failures"), 0);
    assert!(!run.log.contains("on the VM's thread"), "{}", run.log);
    let reported = || daemon.metrics().total("jitd_invalidations_total");
    eventually("the daemon has the counts", || reported() >= run.stat("invalidations"));
}

#[test]
fn the_hardened_service_is_killed_for_any_other_call() {
    let run = play(&Folder::new(), "", || {
        become_a_hardened_service();
        println!("{:?}", rustix::process::getppid());
    });
    assert_eq!(run.finished.status.signal(), Some(libc::SIGSYS));
}

#[test]
#[ignore = "needs systemd-analyze"]
fn each_allowed_call_is_in_system_service() {
    let (mut sets, mut calls) = (vec!["@system-service".to_string()], BTreeSet::new());
    while let Some(set) = sets.pop() {
        let mut command = Folder::new().command("systemd-analyze");
        let listing = finish(command.current_dir("/").args(["syscall-filter", &set])).text();
        let members = listing.lines().skip(1).map(|line| line.trim().to_string());
        let (inner, named): (Vec<_>, Vec<_>) = members.partition(|name| name.starts_with('@'));
        sets.extend(inner);
        calls.extend(named.iter().map(|name| format!("SYS_{name}")));
    }
    SYSTEM_SERVICE.iter().for_each(|(name, _)| assert!(calls.contains(*name), "{name}"));
}
