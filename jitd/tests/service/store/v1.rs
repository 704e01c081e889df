//! A store and an export of format 1, which every later version must open. Never edit `v1/`.
//!
//! Both have the profiles of `job.lua`, and of `job.py` on CPython 3.14 and 3.15.

use super::job::{BOTH, Guest, for_each_guest};
use super::*;

const EXPORT: &[u8] = include_bytes!("v1/shop.profile");

for_each_guest!(the_export_warms_its_program);

fn the_export_warms_its_program(guest: Guest) {
    let folder = Folder::new();
    folder.write("shop.profile", EXPORT);
    guest.run(&folder, "profile=shop.profile").assert_warm(BOTH);
}

fn profiles_in(file: &[u8]) -> BTreeMap<u64, Profile> {
    let records = profile::records(profile::open_file(file).unwrap());
    records.map(|record| record.unwrap().decode().unwrap()).map(|it| (it.key, it)).collect()
}

#[test]
fn the_store_opens_whole() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("state")).unwrap();
    folder.write("state/format", include_bytes!("v1/state/format"));
    folder.write(DATABASE, include_bytes!("v1/state/profiles.redb"));
    // It would fade otherwise.
    let daemon = Daemon::start(&folder, "store_days = 65535");
    wait_until_up(&daemon, "local", true);
    assert_eq!(daemon.metrics().total("jitd_store_profiles"), 6);
    stop(daemon);
    offline(&folder, &["export", "shop", "file", "--user", "www"]).text();
    assert_eq!(profiles_in(&std::fs::read(folder.path("file")).unwrap()), profiles_in(EXPORT));
}

#[test]
fn the_export_is_imported_whole_however_old_it_is() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "store_days = 1");
    folder.write("shop.profile", EXPORT);
    folder.jitd(&["store", "import", "shop", "shop.profile"]).text();
    assert_eq!(recall(&folder, "shop").len(), 6);
}
