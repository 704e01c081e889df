use crate::mock::Mock;

#[test]
fn different_output_from_jitd_fails_after_the_report() {
    let mock = Mock::new();
    mock.vm("jitd-lua", r#"echo 42; [ "$JITD" ] || echo extra"#);
    let reply = mock.bench("run suite -n 1").fails_with("check: alpha on jitd, beta on jitd\n");
    assert!(
        reply.stdout.contains("alpha on jitd: stdout differs from stock's first run at line 2")
    );
}

#[test]
fn a_crash_in_a_later_round_is_caught() {
    let mock = Mock::new();
    mock.vm("jitd-lua", "echo 42; [ -f ran ] && kill -KILL $$; touch ran");
    mock.bench("run suite -n 2 -f alpha --vms jitd").fails_with("SIGKILL");
}

#[test]
fn the_exit_status_must_equal_stocks_even_if_that_is_not_zero() {
    let mock = Mock::new();
    mock.all_vms("exit 3");
    assert!(mock.bench("run suite -n 1").passes().stderr.contains("warning: alpha ends on stock"));
    mock.vm("jitd-lua", "exit 0");
    mock.bench("run suite -n 1").fails_with("but stock's first run had exit status: 3");
}

#[test]
fn a_luajit_failure_is_shown_and_left_out_of_its_mean() {
    let mock = Mock::new();
    mock.vm("luajit", "case $1 in *beta*) echo bad syntax >&2; exit 1;; esac; echo 42");
    let report = mock.bench("run suite -n 2 --json").passes().json();
    assert_eq!(report["benchmarks"][1]["results"]["luajit"]["status"], "failed");
    assert_eq!(report["summary"]["luajit"]["passed"], 1);
    assert_eq!(report["summary"]["jitd"]["passed"], 2);

    let text = mock.bench("run suite -n 1").passes().stdout;
    assert!(text.contains("(1 of 2)"), "{text}");
    assert!(text.contains("beta on luajit: exit status: 1 (bad syntax)"), "{text}");
}

#[test]
fn output_that_varies_on_stock_is_not_blamed_on_jitd() {
    let mock = Mock::new();
    mock.all_vms("echo $$");
    mock.bench("run suite -n 2 -f alpha").fails_with("check: alpha on stock\n");
}
