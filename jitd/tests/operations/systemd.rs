//! The installed units, under systemd's own tools. No systemd has to be running.

use crate::installed::Installed;
use crate::programs::{ANY_PORT, Lua, Server, eventually, get, succeed};
use std::fs;
use std::path::Path;
use std::process::Command;

pub const SERVICE: &str = "lib/systemd/system/jitd.service";
pub const SOCKET: &str = "lib/systemd/system/jitd.socket";

/// The first value of a key in a unit.
pub fn setting(unit: &Path, key: &str) -> String {
    let text = fs::read_to_string(unit).unwrap();
    text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).expect(key).into()
}

#[test]
#[ignore = "needs systemd and make; run `make test`"]
fn the_installed_units_verify() {
    let installed = Installed::new();
    let mut verify = Command::new("systemd-analyze");
    verify.args(["verify", "--recursive-errors=no"]);
    succeed(verify.args([SERVICE, SOCKET].map(|unit| installed.path(unit))));
    let default = jitd_proto::default_sockets().pop().unwrap();
    assert_eq!(default, Path::new(&setting(&installed.path(SOCKET), "ListenStream")));
}

#[test]
#[ignore = "needs systemd and make; run `make test`"]
fn the_service_has_an_exposure_of_two_at_most() {
    let installed = Installed::new();
    let mut security = Command::new("systemd-analyze");
    // The threshold is in tenths.
    security.args(["security", "--offline=true", "--threshold=20"]);
    succeed(security.arg(installed.path(SERVICE)));
}

#[test]
#[ignore = "needs systemd and make; run `make test`"]
fn an_agent_starts_the_daemon_through_its_socket_and_is_counted() {
    let (installed, folder) = (Installed::new(), tempfile::tempdir().unwrap());
    let socket = folder.path().join("agent.sock");
    let mut command = Command::new("systemd-socket-activate");
    command.env("SYSTEMD_LOG_TARGET", "console").env("SYSTEMD_LOG_LEVEL", "info");
    command.arg("--listen").arg(&socket);
    command.args(setting(&installed.path(SERVICE), "ExecStart").split(' '));
    // A daemon that ignored the passed socket would bind this one, and not the host's.
    let unused = folder.path().join("unused.sock");
    let mut server = Server::start(command.args(["--listen", ANY_PORT, "--socket"]).arg(&unused));
    server.line_with("Listening on");
    assert!(!server.log().contains("serving"), "it started with no connection");

    let mut lua = Lua::start(&socket, "sync,service=first");
    lua.do_round();
    let compiles = lua.finish()["compiles"].as_u64().unwrap();
    assert!(compiles > 0);
    let address = server.address_in("serving");
    let user = jitd_proto::user_name(rustix::process::geteuid().as_raw());
    let sample =
        format!("jitd_compiles_total{{service=\"first\",user=\"{user}\",vm=\"lua\"}} {compiles}\n");
    eventually(|| {
        let metrics = get(&address, "/metrics")?;
        if metrics.contains(&sample) { Ok(()) } else { Err(format!("no {sample}in\n{metrics}")) }
    });
    assert!(!unused.exists());
}

#[test]
#[ignore = "needs make; run `make test`"]
fn every_setting_of_the_example_config_is_accepted() {
    let installed = Installed::new();
    let config = installed.path("etc/jitd/jitd.toml");
    let example = fs::read_to_string(&config).unwrap();
    let uncommented = example.lines().map(|line| match line.strip_prefix('#') {
        Some(setting) if setting.starts_with(char::is_alphabetic) => setting,
        _ => line,
    });
    fs::write(&config, uncommented.collect::<Vec<_>>().join("\n")).unwrap();
    fs::write(config.with_file_name("token"), "secret").unwrap();
    let check = setting(&installed.path(SERVICE), "ExecReload");
    let (program, arguments) = check.split_once(' ').unwrap();
    assert!(arguments.ends_with("--check"));
    succeed(Command::new(program).args(arguments.split(' ')));
}
