//! What the store keeps, and for how long.

use super::*;

fn days_ago(days: u64) -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - days * 24 * 60 * 60
}

#[test]
fn what_workers_learn_is_merged() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    teach(&folder, "shop", [profile(8, 1), profile(16, 1)]);
    assert_eq!(teach(&folder, "shop", [profile(8, 2)]), [(8, vec![1, 2]), (16, vec![1])].into());
}

#[test]
fn old_profiles_fade_and_are_learned_anew() {
    let folder = Folder::new();
    let aged = |key, days| Profile { learned_at: days_ago(days), ..profile(key, 1) };
    let daemon = Daemon::start(&folder, "");
    assert!(teach(&folder, "shop", [aged(8, 1), aged(16, 20), aged(24, 31)]).keys().eq(&[8, 16]));
    stop(daemon);

    let daemon = Daemon::start(&folder, "store_days = 10");
    assert_eq!(teach(&folder, "shop", [profile(16, 2)]), [(8, vec![1]), (16, vec![2])].into());
    assert_eq!(daemon.metrics().of("jitd_store_removed_total", "cause", "faded"), 1);
}

#[test]
fn the_store_stays_under_its_limit() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "store_limit = '8K'");
    let kept = teach(&folder, "shop", (0..1000).map(|key| profile(key * 8, 1))).len() as u64;
    let metrics = daemon.metrics();
    assert!((6 << 10..=8 << 10).contains(&metrics.total("jitd_store_bytes")));
    assert_eq!(
        [
            metrics.total("jitd_store_profiles"),
            metrics.of("jitd_store_removed_total", "cause", "full")
        ],
        [kept, 1000 - kept]
    );
}

#[test]
fn the_user_who_has_most_makes_room() {
    let folder = Folder::new();
    for (user, count) in [("modest", 20), ("greedy", 1000)] {
        folder.write(
            "file",
            [profile::file_header(), records_of((0..count).map(|key| profile(key * 8, 1)))]
                .concat(),
        );
        offline(&folder, &["import", "shop", "file", "--user", user]).text();
    }
    stop(Daemon::start(&folder, "store_limit = '8K'"));
    let functions = column(&offline(&folder, &["list", "--json"]).json()["services"], "functions");
    assert!(functions[0].as_u64().unwrap() < 200 && functions[1] == 20, "{functions:?}");
}

#[test]
fn a_daemon_whose_store_is_off_keeps_nothing() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "store = 'off'");
    assert!(teach(&folder, "shop", [profile(8, 1)]).is_empty() && !folder.path("state").exists());
    folder.jitd(&["store", "list"]).assert_fails_with(&["keeps no profiles"]);
}
