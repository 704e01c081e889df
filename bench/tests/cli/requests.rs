use crate::mock::{Mock, Reply};

fn service(stock: &str, jitd: &str) -> Mock {
    let mock = Mock::new();
    mock.write("bench/apps/time_requests.py", "");
    mock.python("python", &format!(r#"[ "$1" = -m ] && printf '{jitd}' || printf '{stock}'"#));
    mock
}

fn bench(mock: &Mock, args: &str) -> Reply {
    mock.run(&format!("requests -n 1 --python ./python {args}"), &[])
}

#[test]
fn the_time_follows_the_digest_and_is_not_compared() {
    let mock = service(r"digest\n800000\n", r"digest\n600000\n");
    let reply = bench(&mock, "--warm-up 7 --timed 3").passes();
    assert_eq!(reply.row("fastapi"), ["800.0 µs", "(600.0 µs) 0.750"]);
    assert_eq!(mock.lines_with("time_requests.py --warm-up 7 --timed 3").len(), 2);
}

#[test]
fn different_responses_from_jitd_fail() {
    let mock = service(r"digest\n5\n", r"another\n5\n");
    bench(&mock, "--timed 3").fails_with("check: fastapi on jitd\n");
}

#[test]
fn at_least_one_request_is_timed() {
    bench(&service("", ""), "--timed 0").fails_with("--timed");
}
