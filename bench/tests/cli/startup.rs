use crate::mock::Mock;

#[test]
fn the_vms_take_turns_to_run_an_empty_chunk() {
    let mock = Mock::new();
    mock.all_vms(r#"[ $# = 2 ] && [ -z "$2" ]"#);
    let report = mock.bench("startup -n 2 --json").passes().json();
    assert_eq!(mock.log(), ["lua -e", "jitd-lua -e", "jitd-lua -e", "lua -e"]);
    let ms = |key: &str| report[key].as_f64().unwrap();
    assert!((ms("jitd_ms") - ms("stock_ms") - ms("difference_ms")).abs() < 1e-6);
}

#[test]
fn a_vm_that_fails_is_not_timed() {
    let mock = Mock::new();
    mock.vm("jitd-lua", "echo broken >&2; exit 1");
    mock.bench("startup").fails_with("jitd failed on -e '': exit status: 1 (broken)");
}
