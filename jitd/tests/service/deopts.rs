//! `jitd deopts`

use crate::harness::*;
use serde_json::json;

#[test]
fn a_site_has_its_line_reason_and_types() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut lua = Lua::start(&folder, "shop");
    let pid = lua.pid();
    lua.deopt();
    daemon.wait_for_total("jitd_agents", 1);
    assert!(lua.exit()("deopts") > 0);
    daemon.wait_for_total("jitd_agents", 0);

    let report = folder.jitd(&["deopts", &pid.to_string(), "--json"]).json();
    let mut sites = report["sites"].as_array().unwrap().iter();
    let site = sites.find(|site| site["reason"] == "type").unwrap();
    let fields = ["file", "line", "expected", "seen", "service", "pids"];
    assert_eq!(
        json!(fields.map(|field| &site[field])),
        json!(["sum.lua", 3, "integer", "float", "shop", [pid]])
    );
    let table = folder.jitd(&["deopts"]).text();
    wait_for_line(|| table.clone(), &["sum.lua:3", "type", "integer", "float", "shop"]);
}

#[test]
fn sites_are_summed_over_a_service_ranked_and_filtered() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "top_deopt_sites = 9");
    let [first, second, mail] =
        ["shop", "shop", "mail"].map(|service| FakeAgent::attached(&folder, service).1);
    first.send(&[site("rare", 1), site("shared", 4)]);
    second.send(&[site("shared", 4)]);
    mail.send(&[site("send", 5)]);
    daemon.wait_for_total("jitd_site_deopts_total", 14);
    drop(second);
    daemon.wait_for_total("jitd_agents", 2);

    let counts = |options: &[&str]| {
        column(&folder.jitd(&[&["deopts", "--json"], options].concat()).json()["sites"], "count")
    };
    assert_eq!(counts(&[]), [8, 5, 1]);
    assert_eq!(counts(&["-n", "1"]), [8]);
    assert_eq!(counts(&["--service", "shop"]), [8, 1]);
    assert_eq!(counts(&["--running"]), [5, 4, 1]);
}

#[test]
fn no_deopts_is_an_answer_and_an_unknown_pid_is_an_error() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "");
    assert_has(&folder.jitd(&["deopts"]).text(), &["No deopts"]);
    assert_eq!(folder.jitd(&["deopts", "--json"]).json(), json!({ "advice": [], "sites": [] }));
    folder.jitd(&["deopts", "12345"]).assert_fails_with(&["PID 12345"]);
}
