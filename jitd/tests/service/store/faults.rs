//! Whatever happens to the store, programs give their results, and it opens afterwards.

use super::job::{BOTH, Guest, for_each_guest, wait_until_stored};
use super::programs::taught_daemon;
use super::*;
use redb::{ReadableTable, TableDefinition};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use std::fs;

for_each_guest! {
    a_daemon_that_is_killed_in_mid_write_loses_nothing_that_it_had_stored,
    writes_that_fail_change_no_result_and_the_store_recovers,
    a_wrong_profile_changes_no_result,
    a_damaged_entry_is_dropped_and_the_others_are_used,
}

/// For a daemon that is stopped by a signal, which shows the call that each thread was in.
fn is_writing(daemon: &Daemon) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", daemon.process.0.id())).unwrap();
    threads.flatten().any(|thread| {
        let call = fs::read_to_string(thread.path().join("syscall")).unwrap_or_default();
        let number = call.split(' ').next().and_then(|it| it.parse().ok());
        matches!(number, Some(libc::SYS_pwrite64 | libc::SYS_fdatasync))
    })
}

fn a_daemon_that_is_killed_in_mid_write_loses_nothing_that_it_had_stored(guest: Guest) {
    let folder = Folder::new();
    let (mut daemon, mut key) = (taught_daemon(guest, &folder), 0);
    for _ in 0..3 {
        let job = guest.start(&folder, "");
        job.wait_for_log("the daemon has the profiles");
        let (_agent, busy) = FakeAgent::attached(&folder, "busy");
        eventually("the daemon is caught in a write", || {
            key += 8;
            busy.send(&pieces_of([profile(key, 1)]));
            daemon.process.signal(Signal::CONT);
            std::thread::sleep(std::time::Duration::from_micros(fastrand::u64(..5000)));
            daemon.process.freeze();
            is_writing(&daemon)
        });
        daemon.process.kill();
        job.finish().assert_warm(BOTH);
        daemon = Daemon::start(&folder, "");
        wait_until_up(&daemon, "local", true);
        assert_eq!(daemon.metrics().total("jitd_store_errors_total"), 0, "{}", daemon.log());
    }
    guest.run_warm(&folder).assert_warm(BOTH);
}

fn limit_files(daemon: &Daemon, current: Option<u64>) {
    let pid = Pid::from_child(&daemon.process.0);
    prlimit(Some(pid), Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
}

#[test]
fn a_store_that_opens_but_cannot_grow_is_down_until_it_can() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    wait_until_up(&daemon, "local", true);
    limit_files(&daemon, Some(fs::metadata(folder.path(DATABASE)).unwrap().len()));
    let mut keys = (0..).step_by(8);
    let large = |key| Profile { entries: (0..2000).collect(), ..profile(key, 1) };
    eventually("the file is full", || {
        teach(&folder, "shop", keys.by_ref().take(50).map(large));
        daemon.metrics().of("jitd_store_errors_total", "store", "local") > 0
    });
    assert_stays_down(&daemon, "local", || {});
    limit_files(&daemon, None);
    wait_until_up(&daemon, "local", true);
}

fn writes_that_fail_change_no_result_and_the_store_recovers(guest: Guest) {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    teach(&folder, "earlier", [profile(8, 1)]);
    limit_files(&daemon, Some(4096));
    for _ in 0..2 {
        guest.run(&folder, "").assert_warm(&[]);
    }
    daemon.wait_for_log(&["WARN", "going on without this store", "too large"]);
    assert!(daemon.wait_for_total("jitd_agents", 0).total("jitd_store_errors_total") > 0);

    limit_files(&daemon, None);
    wait_until_up(&daemon, "local", true);
    guest.run(&folder, "");
    wait_until_stored(&daemon, &folder);
    guest.run_warm(&folder).assert_warm(BOTH);
    assert_eq!(recall(&folder, "earlier").len(), 1);
}

fn a_wrong_profile_changes_no_result(guest: Guest) {
    let folder = Folder::new();
    let _daemon = taught_daemon(guest, &folder);
    folder.jitd(&["store", "export", "shop", "right"]).text();
    let right = fs::read(folder.path("right")).unwrap();
    for seed in 0..8 {
        let wrong = jitd_fuzz_programs::distort(&right, seed).unwrap();
        folder.write("wrong", wrong);
        folder.jitd(&["store", "clear", "shop"]).text();
        folder.jitd(&["store", "import", "shop", "wrong"]).text();
        assert_eq!(guest.run_warm(&folder).with("inherit"), BOTH);
    }
}

fn a_damaged_entry_is_dropped_and_the_others_are_used(guest: Guest) {
    let folder = Folder::new();
    stop(taught_daemon(guest, &folder));
    let database = redb::Database::open(folder.path(DATABASE)).unwrap();
    let transaction = database.begin_write().unwrap();
    let mut table = transaction
        .open_table(TableDefinition::<(&str, &str, u64), (u64, &[u8])>::new("profiles"))
        .unwrap();
    let mut entries = table.iter().unwrap().map(Result::unwrap).map(|(key, value)| {
        (key.value().0.to_string(), key.value().2, value.value().0, value.value().1.to_vec())
    });
    let (user, key, time, mut record) =
        entries.find(|it| Profile::decode(&it.3).unwrap().name == "negate").unwrap();
    drop(entries);
    *record.last_mut().unwrap() ^= 1;
    table.insert((&*user, "shop", key), (time, &*record)).unwrap();
    drop(table);
    transaction.commit().unwrap();
    drop(database);

    let daemon = Daemon::start(&folder, "");
    guest.run_warm(&folder).assert_warm(&["triple"]);
    daemon.wait_for_log(&["WARN", "removed damaged profiles"]);
    assert_eq!(daemon.metrics().of("jitd_store_removed_total", "cause", "damaged"), 1);
}

fn folder_with_store() -> Folder {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    teach(&folder, "shop", (0..300).map(|key| profile(key * 8, 1)));
    stop(daemon);
    folder
}

#[test]
fn a_damaged_store_is_set_aside_and_the_daemon_starts_an_empty_one() {
    let good = fs::read(folder_with_store().path(DATABASE)).unwrap();
    let scribbled =
        good.iter().enumerate().map(|(at, &byte)| if at > 4096 { byte ^ at as u8 } else { byte });
    for damaged in [b"no database".to_vec(), good[..5000].to_vec(), scribbled.collect()] {
        let folder = Folder::new();
        fs::create_dir(folder.path("state")).unwrap();
        folder.write(DATABASE, &damaged);
        offline(&folder, &["list"]).assert_fails_with(&["state", "damaged"]);
        let daemon = Daemon::start(&folder, "");
        daemon.wait_for_log(&["ERROR", "set the store aside", "profiles.redb.damaged"]);
        assert_eq!(teach(&folder, "shop", [profile(8, 2)]), [(8, vec![2])].into());
        assert_eq!(
            fs::metadata(folder.path("state/profiles.redb.damaged")).unwrap().len(),
            damaged.len() as u64
        );
        assert!(daemon.log().lines().all(|line| line.starts_with("20")), "{}", daemon.log());
    }
}

#[test]
fn a_newer_store_is_left_untouched() {
    let folder = folder_with_store();
    let before = fs::read(folder.path(DATABASE)).unwrap();
    folder.write("state/format", "99\n");
    let daemon = Daemon::start(&folder, "");
    daemon.wait_for_log(&["WARN", "has format 99", "left untouched"]);
    assert!(teach(&folder, "shop", [profile(8, 2)]).is_empty());
    folder
        .jitd(&["store", "clear", "--all"])
        .assert_fails_with(&["has format 99", "left untouched"]);
    stop(daemon);
    offline(&folder, &["clear", "--all"]).assert_fails_with(&["has format 99", "left untouched"]);
    assert!(fs::read(folder.path(DATABASE)).unwrap() == before);
    assert_eq!(fs::read(folder.path("state/format")).unwrap(), b"99\n");
}

#[test]
fn a_locked_store_is_left_untouched_until_it_is_free() {
    let folder = folder_with_store();
    let holder = redb::Database::open(folder.path(DATABASE)).unwrap();
    let before = fs::read(folder.path(DATABASE)).unwrap();
    let daemon = Daemon::start(&folder, "");
    daemon.wait_for_log(&["WARN", "locked by another process", "left untouched"]);
    offline(&folder, &["list"]).assert_fails_with(&["locked by another process"]);
    assert!(teach(&folder, "shop", [profile(8, 2)]).is_empty());
    stop(daemon);
    folder.write("state/format", "garbled");
    offline(&folder, &["list"]).assert_fails_with(&["locked by another process"]);
    folder.write("state/format", "1");
    let daemon = Daemon::start(&folder, "");
    daemon.wait_for_log(&["locked by another process"]);
    assert!(fs::read(folder.path(DATABASE)).unwrap() == before);
    drop(holder);
    wait_until_up(&daemon, "local", true);
    assert_eq!(recall(&folder, "shop").len(), 300);
}

#[test]
fn an_agents_damaged_record_is_dropped_and_an_endless_one_is_refused() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let (_agent, mut peer) = FakeAgent::attached(&folder, "shop");
    let mut records = records_of([profile(8, 1), profile(16, 1)]);
    records[14] ^= 1;
    peer.send(&[Message::Profiles(records), Message::Profiles(vec![0xFF; 8])]);
    assert_has(&peer.refusal(), &["over the limit"]);
    assert_eq!(recall(&folder, "shop"), [(16, vec![1])].into());
    assert_eq!(daemon.metrics().of("jitd_store_removed_total", "cause", "damaged"), 1);
}
