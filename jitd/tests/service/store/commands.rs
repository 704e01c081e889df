//! `jitd store`

use super::*;

#[test]
fn a_service_is_listed_exported_imported_and_cleared() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    assert_eq!(folder.jitd(&["store", "list"]).text(), "No profiles are stored.\n");
    let taught = teach(&folder, "shop", (0..2000).map(|key| profile(key * 8, 1)));
    teach(&folder, "bell\x07", [profile(8, 1)]);
    let list = folder.jitd(&["store", "list"]).text();
    assert!(list.contains("2000") && list.contains("bell") && !list.contains('\x07'), "{list}");

    assert_has(&folder.jitd(&["store", "export", "shop", "file"]).text(), &["2000 functions"]);
    folder.jitd(&["store", "import", "copy", "file"]).text();
    assert_has(&folder.jitd(&["store", "clear", "shop"]).text(), &["2000 functions"]);
    assert_eq!([recall(&folder, "shop"), recall(&folder, "copy")], [[].into(), taught]);

    stop(daemon);
    assert_eq!(
        column(&offline(&folder, &["list", "--json"]).json()["services"], "service"),
        ["bell\x07", "copy"]
    );
    assert_has(&offline(&folder, &["clear", "--all"]).text(), &["2001 functions"]);
}

#[test]
fn a_mistake_gets_a_message_and_loses_nothing() {
    let folder = Folder::new();
    offline(&folder, &["list"]).assert_fails_with(&["state", "there is none"]);
    let _daemon = Daemon::start(&folder, "");
    teach(&folder, "shop", [profile(8, 1)]);
    folder.write("notes", "precious");
    folder.write("newer", b"jitdprof\x09\x00");
    let cases: [(&[&str], &[&str]); 6] = [
        (&["export", "shpo", "notes"], &["no profiles", "shpo"]),
        (&["export", "shop", "absent/file"], &["cannot write", "absent/file"]),
        (&["import", "shop", "notes"], &["notes", "not a file of jitd's profiles"]),
        (&["import", "shop", "newer"], &["newer", "has format 9"]),
        (&["import", "shop", "/dev/zero"], &["not a file of jitd's profiles"]),
        (&["clear"], &["SERVICE"]),
    ];
    for (arguments, words) in cases {
        folder.jitd(&[&["store"], arguments].concat()).assert_fails_with(words);
    }
    assert_eq!(std::fs::read(folder.path("notes")).unwrap(), b"precious");
    assert_eq!(recall(&folder, "shop").len(), 1);
}
