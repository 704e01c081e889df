//! A user sees and changes their own processes, and root all. Only root can test this.

use crate::harness::*;
use serde_json::json;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::Command;

const ANN: u32 = 61_001;
const BOB: u32 = 61_002;

/// Copies of the programs, since other users may not be able to reach the build.
fn folder_for_users() -> Option<Folder> {
    if !rustix::process::geteuid().is_root() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI must run this test as root");
        // Unlike `eprintln!`, this is not captured.
        let _ = writeln!(std::io::stderr(), "skipped: a test with several users needs root");
        return None;
    }
    let folder = Folder::new();
    // A copy written by this process could be open in another test's child, and so not runnable.
    finish(folder.command("install").args(["-m", "755", JITD]).arg(lua_binary()).arg(".")).text();
    Some(folder)
}

fn as_user(folder: &Folder, uid: u32, program: &str) -> Command {
    let mut command = folder.command(folder.path(program));
    command.uid(uid).gid(uid);
    command
}

fn lua_of(folder: &Folder, uid: u32) -> Lua {
    Lua::spawn(as_user(folder, uid, "jitd-lua"), folder, "shop")
}

fn jitd_as(folder: &Folder, uid: u32, arguments: &[&str]) -> Finished {
    finish(as_user(folder, uid, "jitd").args(arguments).arg("--socket").arg(folder.socket()))
}

#[test]
fn a_user_sees_and_changes_only_their_own_processes() {
    let Some(folder) = folder_for_users() else { return };
    let daemon = Daemon::start(&folder, "");
    let [mut anns, mut bobs] = [ANN, BOB].map(|uid| lua_of(&folder, uid));
    anns.evaluate("deopt('ann.lua')");
    bobs.evaluate("deopt('bob.lua')");
    eventually("root sees the sites of both", || {
        let sites = folder.jitd(&["deopts"]).text();
        sites.contains("ann.lua") && sites.contains("bob.lua")
    });
    let metrics = daemon.metrics();
    for uid in [ANN, BOB] {
        assert_eq!(metrics.of("jitd_agents", "user", &jitd_proto::user_name(uid)), 1);
    }

    let seen =
        |uid, field| column(&jitd_as(&folder, uid, &["top", "--json"]).json()["processes"], field);
    assert_eq!(seen(ANN, "pid"), [anns.pid()]);
    let sites = jitd_as(&folder, ANN, &["deopts"]).text();
    assert!(sites.contains("ann.lua") && !sites.contains("bob.lua"), "{sites}");

    let pid = bobs.pid().to_string();
    jitd_as(&folder, ANN, &["deopts", &pid]).assert_fails_with(&["no process of yours"]);
    jitd_as(&folder, ANN, &["set", &pid, "off"]).assert_fails_with(&["no process of yours"]);
    jitd_as(&folder, BOB, &["set", &pid, "log"]).text();
    assert_eq!(seen(BOB, "switches"), [json!(["log"])]);
    folder.jitd(&["set", &pid, "off"]).text();
    assert_eq!(seen(BOB, "switches"), [json!(["off", "log"])]);
    assert_eq!(seen(ANN, "switches"), [json!([])]);
}

#[test]
fn one_user_at_their_limits_takes_nothing_from_another() {
    let Some(folder) = folder_for_users() else { return };
    let config = "top_deopt_sites = 2\nlimits = { connections = 1, services = 1, names = 20 }";
    let daemon = Daemon::start(&folder, config);
    let (_agent, greedy) = FakeAgent::attached(&folder, "greedy");
    greedy.send(&(0..30).map(|index| site(&format!("f{index}"), 1000)).collect::<Vec<_>>());
    eventually("root is out of names", || daemon.metrics().refusals("names") == 10);

    let mut anns = lua_of(&folder, ANN);
    anns.deopt();
    eventually("each user has a site series", || {
        daemon.metrics().values("jitd_site_deopts_total", "service") == ["greedy", "shop"]
    });
}

#[test]
fn a_user_reaches_only_their_own_profiles() {
    let Some(folder) = folder_for_users() else { return };
    let _daemon = Daemon::start(&folder, "");
    let file = folder.write("shop.profile", include_bytes!("store/v1/shop.profile"));
    jitd_as(&folder, ANN, &["store", "import", "shop", file.to_str().unwrap()]).text();
    let users = |listed: Finished| column(&listed.json()["services"], "user");
    let (ann, list) = (jitd_proto::user_name(ANN), ["store", "list", "--json"]);

    assert!(users(jitd_as(&folder, BOB, &list)).is_empty());
    jitd_as(&folder, BOB, &["store", "export", "shop", "file"]).assert_fails_with(&["no profiles"]);
    jitd_as(&folder, BOB, &["store", "clear", "shop", "--user", &ann])
        .assert_fails_with(&["only root"]);
    jitd_as(&folder, BOB, &["store", "clear", "--all"]).text();
    jitd_as(&folder, BOB, &["store", "list", "--user", &ann]).assert_fails_with(&["only root"]);
    assert!(
        !finish(as_user(&folder, BOB, "jitd").args(["store", "list", "--state-dir", "state"]))
            .status
            .success()
    );
    assert_eq!([users(jitd_as(&folder, ANN, &list)), users(folder.jitd(&list))], [[&*ann]; 2]);

    let log_of = |uid| {
        let options = format!("log,service=shop,socket={}", folder.socket().display());
        let script = "for _ = 1, 20 do os.execute('sleep 0.02') end";
        finish(as_user(&folder, uid, "jitd-lua").env("JITD", options).args(["-e", script])).stderr
    };
    eventually("Ann's process gets her profiles", || {
        log_of(ANN).contains("the daemon has the profiles")
    });
    assert!(!log_of(BOB).contains("the daemon has the profiles"));
}
