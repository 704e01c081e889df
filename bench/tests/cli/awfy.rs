use crate::mock::Mock;

const CONFIG: &str = "
benchmark_suites:
    first:
        benchmarks: &BENCHMARKS
            - Towers:
                extra_args: 6

            - CD:
                extra_args: 25
    second:
        benchmarks: *BENCHMARKS
";

fn checkout(config: &str) -> Mock {
    let mock = Mock::new();
    mock.write("awfy/rebench.conf", config);
    mock.write("awfy/benchmarks/Lua/harness.lua", "");
    mock
}

#[test]
fn the_harness_runs_in_its_directory_with_the_configured_sizes() {
    let mock = checkout(CONFIG);
    mock.all_vms("test -f harness.lua");
    mock.bench("run awfy -n 1 --vms stock").passes();
    assert_eq!(mock.log(), ["lua harness.lua Towers 1 6", "lua harness.lua CD 1 25"]);
}

#[test]
fn only_the_exit_status_is_checked() {
    let mock = checkout(CONFIG);
    mock.all_vms("echo runtime: $$");
    mock.bench("run awfy -n 2").passes();
    mock.vm("jitd-lua", "test $2 != CD");
    mock.bench("run awfy -n 1").fails_with("check: CD on jitd-off, CD on jitd\n");
    mock.all_vms("exit 1");
    mock.bench("run awfy -n 1").fails_with("check: Towers on stock, CD on stock\n");
}

#[test]
fn a_broken_config_is_named() {
    checkout("a: [").bench("run awfy").fails_with("rebench.conf");
    checkout("").bench("run awfy").fails_with("benchmark_suites");
    checkout(&CONFIG.replace("25", "big")).bench("run awfy").fails_with("CD needs a positive size");
}

#[test]
fn the_lua_directory_is_not_taken_for_a_folder_of_programs() {
    checkout(CONFIG).bench("run awfy/benchmarks/Lua").fails_with("name the root of the checkout");
}
