use crate::mock::Mock;

#[test]
fn the_service_gets_its_counts_and_must_give_stocks_responses() {
    let mock = Mock::new();
    mock.write("bench/apps/serve_workers.py", "");
    let command = "workers -n 1 --python ./python --requests 9 --max-requests 4";
    mock.python("python", "echo digest");
    mock.run(command, &[]).passes();
    assert_eq!(mock.lines_with("serve_workers.py --requests 9 --max-requests 4").len(), 2);

    mock.python("python", r#"echo "$1""#);
    mock.run(command, &[]).fails_with("check: gunicorn on jitd\n");
}
