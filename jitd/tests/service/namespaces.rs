//! A command takes and shows the PIDs of its own namespace, whichever the daemon is in.

use crate::harness::*;
use serde_json::json;
use std::ffi::OsStr;
use std::fs;
use std::process::Command;

const SPIN: &str = "load('local x = 1 while true do x = x * 31 % 1009 end', '@spin.lua')()";

/// A PID namespace, which ends with all of its processes when this is dropped.
struct Container<'a> {
    folder: &'a Folder,
    _unshare: Running,
    first_process: u32,
}

fn only_child_of(pid: u32) -> u32 {
    wait_for(|| {
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        children.trim().parse().map_err(|_| format!("{pid} has the children {children:?}"))
    })
}

/// The PID outside and the PID inside, of what [`Container::command`] has started.
fn pids_of(entered: &Running) -> [String; 2] {
    let outside = only_child_of(entered.0.id());
    let status = fs::read_to_string(format!("/proc/{outside}/status")).unwrap();
    let numbers = status.lines().find(|line| line.starts_with("NSpid:")).unwrap();
    [outside.to_string(), numbers.split_whitespace().last().unwrap().into()]
}

impl Container<'_> {
    const UNSHARE: [&'static str; 3] = ["--map-root-user", "--pid", "--kill-child"];

    fn new<'a>(folder: &'a Folder, options: &[&str]) -> Container<'a> {
        let mut command = folder.command("unshare");
        command.args(Container::UNSHARE).arg("--mount").args(options).args(["sleep", "infinity"]);
        let unshare = Running::start(&mut command);
        let first_process = only_child_of(unshare.0.id());
        let name = format!("/proc/{first_process}/comm");
        wait_for_line(|| fs::read_to_string(&name).unwrap(), &["sleep"]);
        Container { folder, _unshare: unshare, first_process }
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.folder.command("nsenter");
        command.args(["--user", "--preserve-credentials", "--pid", "--mount", "--wd", "--target"]);
        command.arg(self.first_process.to_string()).arg(program);
        command
    }

    fn jitd(&self, arguments: &[&str]) -> Finished {
        finish(self.command(JITD).args(arguments).arg("--socket").arg(self.folder.socket()))
    }

    fn lua(&self, service: &str) -> Lua {
        Lua::spawn(self.command(lua_binary()), self.folder, service)
    }

    /// Gives the number to the next process that starts.
    fn choose_next_pid(&self, pid: u32) {
        let script = format!("echo {} >/proc/sys/kernel/ns_last_pid", pid - 1);
        finish(self.command("sh").args(["-c", &script])).text();
    }
}

#[track_caller]
fn assert_refused_by_all(run: impl Fn(&[&str]) -> Finished, pid: &str) {
    for command in [&["profile", pid][..], &["code", pid, "sum"], &["set", pid, "off"]] {
        run(command).assert_fails_with(&["no process of yours", pid, "namespace"]);
    }
    run(&["deopts", pid]).assert_fails_with(&["no process of yours", pid]);
}

#[track_caller]
fn assert_found_by_all(run: impl Fn(&[&str]) -> Finished, lua: &mut Lua, pid: &str) {
    let number = json!(pid.parse::<u32>().unwrap());
    lua.deopt();
    wait_for(|| {
        let sites = run(&["deopts", pid, "--json"]).json()["sites"].clone();
        let is_listed = column(&sites, "pids").contains(&json!([number]));
        if is_listed { Ok(()) } else { Err(format!("the sites are {sites}")) }
    });
    assert_has(&run(&["top", "--json"]).json().to_string(), &[&format!("\"pid\":{pid},")]);
    lua.begin(SPIN);
    eventually("the loop is compiled", || run(&["code", pid, "spin.lua:0"]).status.success());
    let profile = run(&["profile", pid, "--seconds", "0.5", "--json"]).json();
    assert_eq!(profile["lines"][0]["file"], "spin.lua", "{profile}");
    assert_eq!(run(&["set", pid, "log", "--json"]).json()["pid"], number);
    run(&["set", pid, "off"]).text();
    wait_for_line(|| lua.stderr(), &["jitd: ", "spin.lua"]);
}

#[test]
#[ignore = "needs user namespaces and perf events; run `make test`"]
fn a_stranger_with_the_number_of_the_hosts_process_is_refused() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let outsider = Lua::start(&folder, "outside");
    daemon.wait_for_total("jitd_agents", 1);
    let (container, pid) = (Container::new(&folder, &["--mount-proc"]), outsider.pid().to_string());
    container.choose_next_pid(outsider.pid());
    let stranger = Running::start(container.command("sleep").arg("infinity"));
    assert_eq!(pids_of(&stranger)[1], pid);
    assert_refused_by_all(|arguments| container.jitd(arguments), &pid);
    assert_has(&container.jitd(&["top", "--json"]).json().to_string(), &["\"pid\":0,"]);
}

#[test]
#[ignore = "needs user namespaces and perf events; run `make test`"]
fn a_process_is_found_in_its_container_though_one_of_the_hosts_has_its_number() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let mut outsider = Lua::start(&folder, "outside");
    let container = Container::new(&folder, &["--mount-proc"]);
    container.choose_next_pid(outsider.pid());
    let mut insider = container.lua("inside");
    daemon.wait_for_total("jitd_agents", 2);
    let [_, pid] = pids_of(&insider.process);
    assert_eq!(pid, outsider.pid().to_string());
    assert_found_by_all(|arguments| container.jitd(arguments), &mut insider, &pid);
    outsider.deopt();
    assert_eq!(outsider.stderr(), "");
}

#[test]
#[ignore = "needs user namespaces and perf events; run `make test`"]
fn the_host_uses_its_own_numbers_with_a_daemon_in_a_container() {
    let folder = Folder::new();
    let container = Container::new(&folder, &["--mount-proc"]);
    let serve = Daemon::command(&folder, "");
    let daemon = Daemon::spawn(container.command(JITD).args(serve.get_args()));
    let mut lua = container.lua("inside");
    daemon.wait_for_total("jitd_agents", 1);
    let [outside, inside] = pids_of(&lua.process);
    assert_refused_by_all(|arguments| folder.jitd(arguments), &inside);
    assert_found_by_all(|arguments| folder.jitd(arguments), &mut lua, &outside);
}

#[test]
#[ignore = "needs user namespaces and perf events; run `make test`"]
fn the_proc_of_another_namespace_is_not_believed() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let container = Container::new(&folder, &[]);
    let lua = container.lua("inside");
    daemon.wait_for_total("jitd_agents", 1);
    let [_, pid] = pids_of(&lua.process);
    container.jitd(&["profile", &pid]).assert_fails_with(&["/proc does not show"]);
    container.jitd(&["set", &pid, "off"]).text();
}

#[test]
#[ignore = "needs user namespaces and perf events; run `make test`"]
fn run_names_the_code_of_a_child_in_a_namespace_of_its_own() {
    let folder = Folder::new();
    let program = "local x = 1 repeat for i = 1, 1e5 do x = x * 31 % 1009 end until os.clock() > 1";
    folder.write("hot.lua", program);
    let mut run = folder.command(JITD);
    run.args(["run", "--profile", "--json", "-o", "report", "unshare"]).args(Container::UNSHARE);
    finish(run.arg(lua_binary()).arg("hot.lua")).text();
    let report: serde_json::Value =
        fs::read_to_string(folder.path("report")).unwrap().parse().unwrap();
    assert_eq!(report["profile"]["lines"][0]["file"], "hot.lua", "{report}");
}
