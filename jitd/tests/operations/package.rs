//! The Debian package, under the real dpkg, with a folder for its root.

use crate::programs::{jitd_lua, repository, succeed};
use std::fs;
use std::process::Command;

#[test]
#[ignore = "needs dpkg and systemd; run `make test`"]
fn systemd_gets_its_units_and_an_upgrade_keeps_the_config_and_the_store() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = folder.path().join("root");
    fs::create_dir_all(root.join("var/lib/dpkg")).unwrap();
    let dpkg = |action: &str, package: &str| {
        let mut dpkg = Command::new("dpkg");
        dpkg.args([
            "--force-depends,not-root,bad-path,script-chrootless",
            "--log=/dev/null",
            "--root",
        ]);
        succeed(dpkg.arg(&root).args([action, package]));
    };
    let install = |version: &str| {
        let mut build = Command::new(repository().join("packaging/debian/build.sh"));
        build.arg(jitd_lua().parent().unwrap()).arg(version).arg(folder.path());
        succeed(build.env("COMPRESSION", "none").env_remove("MAKEFLAGS"));
        dpkg("--install", &format!("{}/jitd_{version}_amd64.deb", folder.path().display()));
    };
    let [config, profile, enabled] = [
        "etc/jitd/jitd.toml",
        "var/lib/jitd/profile",
        "etc/systemd/system/sockets.target.wants/jitd.socket",
    ]
    .map(|it| root.join(it));

    install("1.0");
    let mut lua = Command::new(root.join("usr/bin/jitd-lua"));
    lua.env("JITD", "sync,socket=none")
        .args(["-e", "for _ = 1, 1e6 do end print(require 'jitd'.stats().compiles)"]);
    assert_eq!(succeed(&mut lua), "1\n");
    assert!(
        enabled.is_symlink()
            && fs::read_to_string(root.join("etc/passwd")).unwrap().contains("jitd:")
    );

    fs::create_dir(profile.parent().unwrap()).unwrap();
    [&config, &profile].iter().for_each(|file| fs::write(file, "ours").unwrap());
    install("1.1");
    dpkg("--remove", "jitd");
    assert_eq!([&config, &profile].map(|file| fs::read_to_string(file).unwrap()), ["ours"; 2]);

    dpkg("--purge", "jitd");
    assert!(!enabled.is_symlink());
    for gone in ["etc/jitd", "var/lib/jitd", "usr"] {
        assert!(!root.join(gone).exists(), "{gone}");
    }
}
