//! What saved profiles do for a program.

use super::job::{BOTH, Guest, for_each_guest, wait_until_stored};
use super::{recall, stop};
use crate::harness::*;
use std::os::unix::fs::PermissionsExt;

for_each_guest! {
    a_second_run_repeats_no_deopt_after_a_restart_of_the_daemon,
    edited_code_starts_fresh_and_the_rest_stays_warm,
    an_export_has_code_compiled_early_with_no_daemon,
    a_daemon_that_does_not_answer_holds_up_no_start_and_a_late_answer_counts,
    a_bad_file_gets_a_warning_and_the_program_runs,
    a_process_that_then_idles_has_sent_what_it_compiled,
    a_saved_file_keeps_the_profiles_that_the_run_did_not_use,
    other_services_and_cold_runs_are_kept_apart,
    warm_starts_take_their_code_from_a_cache_that_is_whole_and_private,
}

pub fn taught_daemon(guest: Guest, folder: &Folder) -> Daemon {
    let daemon = Daemon::start(folder, "");
    guest.run(folder, "").assert_warm(&[]);
    wait_until_stored(&daemon, folder);
    daemon
}

fn a_second_run_repeats_no_deopt_after_a_restart_of_the_daemon(guest: Guest) {
    let folder = Folder::new();
    stop(taught_daemon(guest, &folder));
    let daemon = Daemon::start(&folder, "");
    guest.run_warm(&folder).assert_warm(BOTH);
    let metrics = daemon.wait_for_total("jitd_agents", 0);
    assert_eq!(metrics.of("jitd_store_recalls_total", "result", "hit"), 1);
    assert!(
        metrics.total("jitd_warm_functions_total") >= 2
            && metrics.total("jitd_warm_compiles_total") >= 2
    );
}

fn edited_code_starts_fresh_and_the_rest_stays_warm(guest: Guest) {
    let (folder, (name, source)) = (Folder::new(), guest.file());
    let _daemon = taught_daemon(guest, &folder);
    folder.write(name, format!("\n\n{}", source.replace("return -value", "return 0 - value")));
    guest.run_warm(&folder).assert_warm(&["triple"]);
}

fn an_export_has_code_compiled_early_with_no_daemon(guest: Guest) {
    let (folder, image) = (Folder::new(), Folder::new());
    let _daemon = taught_daemon(guest, &folder);
    folder.jitd(&["store", "export", "shop", image.path("shop.profile").to_str().unwrap()]).text();
    let run =
        |options| guest.start(&image, &format!("sync,threshold=5000,{options}")).finish_at_once();
    assert_eq!(run("").with("compile"), [""; 0]);
    let log = run("profile=shop.profile");
    log.assert_warm(BOTH);
    assert_eq!(log.with("compile"), BOTH);
}

fn a_daemon_that_does_not_answer_holds_up_no_start_and_a_late_answer_counts(guest: Guest) {
    let folder = Folder::new();
    let daemon = taught_daemon(guest, &folder);
    daemon.process.freeze();
    guest.run(&folder, "").assert_warm(&[]);
    let job = guest.start(&folder, "");
    daemon.process.signal(Signal::CONT);
    job.wait_for_log("the daemon has the profiles");
    job.finish().assert_warm(BOTH);
}

fn a_bad_file_gets_a_warning_and_the_program_runs(guest: Guest) {
    let folder = Folder::new();
    guest.run(&folder, "save-profile=good").assert_warm(&[]);
    guest.run(&folder, "profile=good").assert_warm(BOTH);
    let good = std::fs::read(folder.path("good")).unwrap();
    folder.write("cut", [&good[..], &good[10..20]].concat());
    folder.write("newer", [&good[..8], &[9, 0], &good[10..]].concat());
    for (file, words, warm) in [
        ("absent", "No such file", &[][..]),
        (guest.file().0, "not a file of jitd's profiles", &[]),
        ("newer", "has format 9", &[]),
        ("cut", "cut short", BOTH),
    ] {
        let log = guest.run(&folder, &format!("profile={file}"));
        assert_has(&log.0, &[file, words]);
        log.assert_warm(warm);
    }
}

fn other_services_and_cold_runs_are_kept_apart(guest: Guest) {
    let folder = Folder::new();
    let daemon = taught_daemon(guest, &folder);
    for options in ["service=other", "cold", "cold,service=private"] {
        guest.run(&folder, options).assert_warm(&[]);
    }
    daemon.wait_for_total("jitd_agents", 0);
    assert!(recall(&folder, "private").is_empty() && !recall(&folder, "other").is_empty());
}

fn a_process_that_then_idles_has_sent_what_it_compiled(guest: Guest) {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    let job = guest.start(&folder, "");
    job.heat();
    eventually("its profiles are stored", || recall(&folder, "shop").len() >= BOTH.len());
}

fn a_saved_file_keeps_the_profiles_that_the_run_did_not_use(guest: Guest) {
    let (folder, (name, source)) = (Folder::new(), guest.file());
    std::os::unix::fs::symlink("file", folder.path("link")).unwrap();
    guest.run(&folder, "save-profile=link");
    guest.start(&folder, "off,save-profile=file").finish_at_once();
    folder.write(name, source.replace("return -value", "return 0 - value"));
    guest.run(&folder, "profile=file,save-profile=file").assert_warm(&["triple"]);
    folder.write(name, source);
    guest.run(&folder, "profile=file").assert_warm(BOTH);
}

fn warm_starts_take_their_code_from_a_cache_that_is_whole_and_private(guest: Guest) {
    let folder = Folder::new();
    guest.run(&folder, "sync,save-profile=saved");
    let run = |options: &str| {
        let options = format!("sync,stats=stats,profile=saved,code-cache=code,{options}");
        let log = guest.run(&folder, &options);
        let stats = std::fs::read(folder.path("stats")).unwrap();
        let stats: serde_json::Value = serde_json::from_slice(&stats).unwrap();
        assert!(stats["call_entries"].as_u64() > Some(0));
        (stats["cached_compiles"].as_u64().unwrap(), log)
    };
    assert_eq!(run("").0, 0);
    let (cached, log) = run("");
    assert!(cached >= 2);
    log.assert_warm(BOTH);
    for options in ["cold", "code-cache=off", "no=avx"] {
        assert_eq!(run(options).0, 0, "{options}");
    }

    for file in std::fs::read_dir(folder.path("code")).unwrap() {
        std::fs::write(file.unwrap().path(), [0xCC; 100]).unwrap();
    }
    let (damaged, log) = run("");
    assert_has(&log.0, &["code cache", "damaged"]);
    assert_eq!((damaged, run("").0), (0, cached));

    std::fs::set_permissions(folder.path("code"), PermissionsExt::from_mode(0o777)).unwrap();
    let (exposed, log) = run("");
    assert_has(&log.0, &["code cache", "another user could write"]);
    assert_eq!(exposed, 0);
}
