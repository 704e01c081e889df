use crate::mock::Mock;

const STEPS: &str = "for step in $(seq 24); do echo $step; sleep 0.001; done";

/// Its jitd-lua starts warm if it has seen the service before, and then runs `body`.
fn mock_with(body: &str) -> Mock {
    let mock = Mock::new();
    mock.vm("jitd", r#"echo '{"listen": "nowhere"}' >&2"#);
    mock.vm("lua", STEPS);
    let counters = r#"service=${JITD#*service=}; seen=${service%%,*}.seen
        [ -e $seen ] && deopts=1 warm=9 || deopts=10 warm=0; touch $seen
        echo "{\"deopts\": $deopts, \"compiles\": 3, \"warm_functions\": $warm}" >"${JITD#*stats=}.new"
        mv "${JITD#*stats=}.new" "${JITD#*stats=}""#;
    mock.vm("jitd-lua", &format!("{counters}\n{body}"));
    mock
}

#[test]
fn each_second_run_follows_a_first_of_its_service() {
    let mock = mock_with(STEPS);
    let report = mock.bench("warm suite/alpha.lua -n 2 --json --plot plot.svg").passes().json();
    let program = &report["programs"][0];
    assert_eq!([&program["first"]["deopts"], &program["second"]["deopts"]], [10.0, 1.0]);
    assert!(mock.read("plot.svg").contains("alpha.lua"));
}

#[test]
fn a_run_that_prints_something_else_or_stays_cold_is_refused() {
    mock_with("seq 2 25").bench("warm suite/alpha.lua").fails_with("its output differs");
    mock_with(&format!("rm $seen; {STEPS}"))
        .bench("warm suite/alpha.lua")
        .fails_with("given no profile");
    mock_with(STEPS).bench("warm suite/notes.txt").fails_with("not a .lua or .py program");
}
