use crate::mock::{Mock, Reply};

fn idioms(body: &str) -> Mock {
    let mock = Mock::new();
    mock.write("bench/idioms/time_idiom.py", "");
    mock.python("python", body);
    mock
}

fn bench(mock: &Mock, args: &str) -> Reply {
    mock.run(&format!("idioms --python ./python {args}"), &[])
}

#[test]
fn the_table_has_the_printed_times_their_ratios_and_the_median_ratio() {
    let mock = idioms("case $4 in one) echo 1;; two) echo 20;; three) echo 80;; *) echo 40;; esac");
    mock.python("pypy", r#"[ "$2" != two ] && echo 10"#);
    let reply = bench(&mock, "-n 1 --pypy ./pypy").passes();
    assert_eq!(reply.row("one"), ["40.0 ns", "(10.0 ns) 0.250", "(1.0 ns) 0.025"]);
    assert_eq!(reply.row("two"), ["40.0 ns", "-", "(20.0 ns) 0.500"]);
    assert_eq!(reply.row("median"), ["-", "(2 of 3) 0.250", "0.500"]);
}

#[test]
fn each_round_gives_a_sample_which_may_differ_from_the_last() {
    let mock = idioms(r#"grep -c 'one --seconds 0.1$' "$MOCK_LOG""#);
    let report = bench(&mock, "-n 2 -f one --seconds 0.1 --json").passes().json();
    let samples = |vm| &report["benchmarks"][0]["results"][vm]["nanoseconds"]["samples"];
    assert_eq!(*samples("stock"), serde_json::json!([1.0, 4.0]));
    assert_eq!(*samples("jitd"), serde_json::json!([2.0, 3.0]));
    assert_eq!(report["summary"]["jitd"]["median_ratio"], 1.0);
}

#[test]
fn a_run_that_prints_no_time_fails() {
    for body in ["true", "echo soon", "echo 0", "echo inf"] {
        bench(&idioms(body), "-n 1 -f one").fails_with("is not a time in nanoseconds");
    }
}

#[test]
fn a_script_that_lists_nothing_is_refused() {
    let mock = idioms("");
    mock.vm("python", "");
    bench(&mock, "-n 1").fails_with("time_idiom.py lists no benchmarks");
    mock.vm("python", r#"[ "$1" = -c ]"#);
    bench(&mock, "-n 1").fails_with("`time_idiom.py --list` on stock ends with exit status: 1");
}

#[test]
fn lua_idioms_are_listed_and_timed_by_their_script() {
    let mock = Mock::new();
    mock.write("bench/lua_idioms/idioms.lua", "");
    mock.all_vms(r#"[ "$2" = --list ] && echo pcall || echo 12"#);
    let reply = mock.bench("lua-idioms -n 1 --vms jitd").passes();
    assert_eq!(reply.row("pcall"), ["12.0 ns", "(12.0 ns) 1.000"]);
}
