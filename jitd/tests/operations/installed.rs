//! What `make install` installs.

use crate::programs::{jitd_lua, repository, succeed};
use crate::systemd::{SERVICE, SOCKET, setting};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// Installs the programs under test. The umask is one that root may have.
fn make_install(variables: &[(&str, &Path)]) {
    let mut command = Command::new("sh");
    command.args(["-c", "umask 077 && exec make install \"$@\"", "sh"]).current_dir(repository());
    for inherited in ["MAKEFLAGS", "DESTDIR", "PREFIX", "SYSCONFDIR"] {
        command.env_remove(inherited);
    }
    for (name, path) in [("BUILT", jitd_lua().parent().unwrap())].iter().chain(variables) {
        command.arg(format!("{name}={}", path.display()));
    }
    succeed(&mut command);
}

/// A prefix of its own, in which the units name programs that exist.
pub struct Installed(TempDir);

impl Installed {
    pub fn new() -> Installed {
        let prefix = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        make_install(&[("PREFIX", prefix.path()), ("SYSCONFDIR", &prefix.path().join("etc"))]);
        Installed(prefix)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

#[test]
#[ignore = "needs make; run `make test`"]
fn a_staged_install_names_the_final_paths_and_keeps_a_config() {
    let folder = tempfile::tempdir().unwrap();
    let [stage, root] = ["stage", "root"].map(|name| folder.path().join(name));
    let etc = root.join("etc");
    let install = || make_install(&[("DESTDIR", &stage), ("PREFIX", &root), ("SYSCONFDIR", &etc)]);
    let staged = stage.join(root.strip_prefix("/").unwrap());
    let config = staged.join("etc/jitd/jitd.toml");
    install();
    fs::write(&config, "top_deopt_sites = 7").unwrap();
    install();

    assert!(!root.exists());
    assert_eq!(fs::read_to_string(&config).unwrap(), "top_deopt_sites = 7");
    assert_eq!(
        setting(&staged.join(SERVICE), "ExecStart"),
        format!("{0}/bin/jitd serve --config {0}/etc/jitd/jitd.toml", root.display())
    );
    for (name, mode) in [
        ("bin/jitd", 0o755),
        ("bin/jitd-lua", 0o755),
        (SERVICE, 0o644),
        (SOCKET, 0o644),
        ("lib/sysusers.d/jitd.conf", 0o644),
        ("share/doc/jitd/operations.md", 0o644),
        ("include/jitd.h", 0o644),
        ("lib/libjitd.a", 0o644),
        ("lib/libjitd.so", 0o644),
        ("lib/jitd/liblua5.4.so", 0o644),
        ("lib/pkgconfig", 0o755),
        ("lib/pkgconfig/jitd.pc", 0o644),
        ("share/doc/jitd/LICENSE-LUA", 0o644),
        ("share/fish/vendor_completions.d/jitd.fish", 0o644),
        ("share/man/man1/jitd-lua.1", 0o644),
        ("share/man/man1/jitd-store-export.1", 0o644),
        ("share/zsh/site-functions/_jitd", 0o644),
        ("share/jitd/alerts.yml", 0o644),
        ("share/jitd/fleet.json", 0o644),
        ("share/jitd/service.json", 0o644),
        ("etc/jitd", 0o755),
        ("etc/jitd/jitd.toml", 0o644),
    ] {
        let permissions = fs::metadata(staged.join(name)).expect(name).permissions();
        assert_eq!(permissions.mode() & 0o777, mode, "{name}");
    }
}

fn bash(installed: &Installed, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.env("PKG_CONFIG_PATH", installed.path("lib/pkgconfig")).env("JITD", "sync,socket=none");
    succeed(bash.args(["-ec", script]).current_dir(installed.path("")))
}

#[test]
#[ignore = "needs make; run `make test`"]
fn bash_completes_a_subcommand() {
    let script = "source share/bash-completion/completions/jitd
        COMP_WORDS=(jitd bi) COMP_CWORD=1; _jitd jitd bi jitd; echo ${COMPREPLY[*]}";
    assert_eq!(bash(&Installed::new(), script), "bisect\n");
}

#[test]
#[ignore = "needs pkg-config; run `make test`"]
fn pkg_config_gives_the_flags_for_a_vm_in_c() {
    let script = "cc share/doc/jitd/fiber_vm/*.c $(pkgconf --cflags --libs jitd) -o shared
        LD_LIBRARY_PATH=lib ./shared 5000
        rm lib/libjitd.so*
        cc share/doc/jitd/fiber_vm/*.c $(pkgconf --static --cflags --libs jitd) -Wl,-S -o static
        ./static 5000";
    let printed = bash(&Installed::new(), script);
    assert!(
        printed.matches("fibers 33750\n").count() == 2 && !printed.contains(" 0\n"),
        "{printed}"
    );
}

#[test]
#[ignore = "needs luarocks and busted; run `make test`"]
fn luarocks_builds_a_c_module_for_jitd_lua_and_busted_tests_it() {
    let script = format!(
        r#"export HOME=$PWD PATH=$PWD/bin:$PATH
        cp -r '{}/jitd/tests/operations/rock' . && cd rock
        lua5.4 "$(command -v luarocks)" --lua-dir="$HOME/lib/jitd" --tree=tree make
        tree/bin/twice
        lua5.4 "$(command -v busted)" --lua=jitd-lua twice_spec.lua"#,
        repository().display()
    );
    let printed = bash(&Installed::new(), &script);
    assert!(
        printed.contains("10000100000\ttrue\n") && printed.contains("1 success / 0 failures"),
        "{printed}"
    );
}
