use crate::mock::Mock;

#[test]
fn a_bad_argument_is_named() {
    let mock = Mock::new();
    mock.bench("run absent").fails_with("cannot read the folder \"absent\"");
    mock.bench("run suite/alpha.lua").fails_with("Not a directory");
    mock.bench("run .").fails_with("holds no .lua programs");
    mock.bench("run suite -f alpha,gamma").fails_with("\"gamma\"; the suite has alpha, beta");
    mock.bench("run suite --runs 0").fails_with("--runs");
    mock.bench("run suite --vms python").fails_with("stock, luajit, jitd-off, jitd");
}

#[test]
fn a_missing_luajit_drops_its_column() {
    let mock = Mock::new();
    mock.remove("luajit");
    let reply = mock.bench("run suite -n 1").passes();
    assert!(reply.stderr.contains("apt install luajit"));
    assert!(reply.stdout.contains("jitd-off") && !reply.stdout.contains("luajit"));
}

#[test]
fn any_other_missing_vm_is_an_error_if_it_is_needed() {
    let mock = Mock::new();
    mock.remove("jitd-lua");
    mock.bench("run suite").fails_with("cargo build --release");
    mock.bench("run suite -n 1 --vms luajit").passes();
    mock.remove("lua");
    mock.bench("run suite --vms luajit").fails_with("pass --lua");
}
