use crate::mock::{Mock, Reply};

fn apps(body: &str) -> Mock {
    let mock = Mock::new();
    mock.write("bench/apps/run_app.py", "");
    mock.python("python", body);
    mock.python("pypy", body);
    mock
}

fn bench(mock: &Mock, args: &str) -> Reply {
    mock.run(&format!("apps --python ./python {args}"), &[])
}

#[test]
fn the_vms_take_turns_at_one_scale_and_read_stocks_library() {
    let mock = apps(r#"[ "$PYTHONHASHSEED" = 0 ] && [ -f run_app.py ] && echo digest"#);
    bench(&mock, "-n 2 -f two --scale 0.5 --pypy ./pypy").passes();
    let order = ["python", "pypy", "python -m jitd", "pypy", "python -m jitd", "python"];
    let expected = order.map(|vm| format!("{vm} run_app.py two --scale 0.5 --sources /lib/python"));
    assert_eq!(mock.lines_with("--scale"), expected);
}

#[test]
fn a_different_digest_from_jitd_fails() {
    bench(&apps("echo $1"), "-n 1 -f one").fails_with("check: one on jitd\n");
}

#[test]
fn an_app_that_stock_or_jitd_cannot_run_fails() {
    let missing = apps("echo 'No module named one' >&2; exit 1");
    let reply = bench(&missing, "-n 1 -f one").fails_with("check: one on stock\n");
    assert!(reply.stdout.contains("No module named one"), "{}", reply.stdout);
    bench(&apps(r#"[ "$1" != -m ]"#), "-n 1 -f one").fails_with("check: one on jitd\n");
}

#[test]
fn a_peer_that_cannot_run_an_app_gets_a_blank() {
    let mock = apps("echo digest");
    mock.python("pypy", r#"[ "$2" != two ] && echo digest"#);
    let reply = bench(&mock, "-n 1 --pypy ./pypy").passes();
    assert_eq!(reply.row("two")[1], "-");
    assert!(reply.row("geometric mean")[1].starts_with("(2 of 3) "), "{}", reply.stdout);
    assert!(!reply.stdout.to_lowercase().contains("failed"), "{}", reply.stdout);

    let report = bench(&mock, "-n 1 -f two --pypy ./pypy --json").passes().json();
    assert_eq!(report["benchmarks"][0]["results"]["pypy"]["status"], "unsupported");
}

#[test]
fn a_peers_different_digest_is_shown_and_allowed() {
    let mock = apps("echo digest");
    mock.python("pypy", "echo another");
    assert_eq!(bench(&mock, "-n 1 -f one --pypy ./pypy").passes().row("one")[1], "failed");
}

#[test]
fn a_bad_argument_is_named() {
    let mock = apps("");
    bench(&mock, "suite").fails_with("has no run_app.py; name the folder bench/apps");
    bench(&mock, "-f four").fails_with("the suite has one, two, three");
    for scale in ["0", "-1", "inf", "nan", "big"] {
        bench(&mock, &format!("--scale={scale}")).fails_with("a number above 0");
    }
}
