use crate::mock::Mock;

#[test]
fn each_round_starts_one_vm_later() {
    let mock = Mock::new();
    mock.bench("run suite -n 3 -f alpha").passes();
    let rounds = [
        ["lua", "luajit", "jitd-lua=off", "jitd-lua"],
        ["luajit", "jitd-lua=off", "jitd-lua", "lua"],
        ["jitd-lua=off", "jitd-lua", "lua", "luajit"],
    ];
    let expected: Vec<_> = rounds.concat().iter().map(|vm| format!("{vm} ./alpha.lua")).collect();
    assert_eq!(mock.log(), expected);
}

#[test]
fn only_stock_and_the_chosen_vms_run_the_chosen_benchmarks() {
    let mock = Mock::new();
    mock.bench("run suite -n 1 --filter BET --vms jitd").passes();
    assert_eq!(mock.log(), ["lua ./beta.lua", "jitd-lua ./beta.lua"]);
}

#[test]
fn inherited_settings_do_not_reach_the_vms() {
    let mock = Mock::new();
    mock.all_vms(r#"env | grep =inherited >> "$MOCK_LOG"; true"#);
    let names = ["JITD", "LUA_INIT", "LUA_INIT_5_4", "LUA_PATH", "LUA_PATH_5_4", "LUA_CPATH"];
    let variables = names.map(|name| (name, "inherited"));
    mock.bench_with_env("run suite -n 1", &variables).passes();
    mock.bench_with_env("startup -n 1", &variables).passes();
    assert!(!mock.log().concat().contains("inherited"), "{:?}", mock.log());
}

#[test]
fn peak_memory_is_the_vms_and_not_the_runners() {
    let mock = Mock::new();
    // The runner holds stock's 32 MiB of output while the later VMs run. Only luajit's mock, with
    // its one large block, needs that much itself.
    mock.all_vms("dd if=/dev/zero bs=32K count=1024");
    mock.vm("luajit", "dd if=/dev/zero bs=32M count=1 iflag=fullblock");
    let report = mock.bench("run suite -n 1 -f alpha --json").passes().json();
    let results = &report["benchmarks"][0]["results"];
    let peak_mib = |vm: &str| results[vm]["memory"]["median"].as_f64().unwrap() / 1024.0;
    assert!(peak_mib("luajit") >= 30.0, "{results}");
    assert!(peak_mib("jitd") < 16.0, "{results}");
}

#[test]
fn cpu_time_has_the_work_of_children_and_none_of_the_waiting() {
    let mock = Mock::new();
    mock.vm("lua", "sleep 0.3");
    // The child spins until the kernel has counted over 0.3 s of its CPU time, in ticks of 10 ms.
    let read = "read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/self/stat";
    mock.vm(
        "jitd-lua",
        &format!("(while {read} && [ $((user + system)) -le 30 ]; do :; done); true"),
    );
    let report = mock.bench("run suite -n 1 -f alpha --vms jitd --json").passes().json();
    let results = &report["benchmarks"][0]["results"];
    let seconds = |vm: &str, clock: &str| results[vm][clock]["median"].as_f64().unwrap();
    assert!(seconds("stock", "cpu") <= seconds("stock", "time") - 0.25, "{results}");
    assert!(seconds("jitd", "cpu") >= 0.3, "{results}");
}

#[test]
fn pinned_runs_share_one_core() {
    let mock = Mock::new();
    mock.all_vms(r#"grep Cpus_allowed_list /proc/self/status >> "$MOCK_LOG""#);
    mock.bench("run suite -n 2 --pin").passes();
    let mut cores = mock.lines_with("Cpus_allowed_list");
    cores.dedup();
    let [line] = &cores[..] else { panic!("{cores:?}") };
    assert!(line.split_whitespace().last().unwrap().parse::<u32>().is_ok(), "{line}");
}

#[test]
fn vms_that_take_turns_are_all_under_way_at_once() {
    let mock = Mock::new();
    // Each waits for the start of the other, so they would never end if one ran after the other.
    mock.all_vms(
        r#"echo started >> "$MOCK_LOG"
        until [ "$(grep -c started "$MOCK_LOG")" -ge 2 ]; do sleep 0.01; done
        sleep 0.2; echo ended >> "$MOCK_LOG"; echo same"#,
    );
    mock.bench("run suite -n 1 --turns --vms jitd").passes();
    assert_eq!(mock.lines_with("ed")[..4], ["started", "started", "ended", "ended"]);
}
