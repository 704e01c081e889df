use crate::mock::{Mock, Reply};

const OTHERS: &str = "--python-jit ./newer --cinderx ./cinder --pypy ./pypy";

/// Makes a VM's body apply to benchmarks only, and not to the proof of what the VM is.
const PASS_THE_PROOF: &str = r#"[ "$1" = -c ] && [ $# = 2 ] && exit 0"#;

fn pythons(body: &str) -> Mock {
    let mock = Mock::new();
    mock.write("suite/gamma.py", "");
    for name in ["python", "newer", "cinder", "pypy"] {
        mock.vm(name, &format!("{PASS_THE_PROOF}\n{body}"));
    }
    mock
}

fn bench(mock: &Mock, args: &str) -> Reply {
    mock.run(&format!("python {args} -n 1 --python ./python"), &[])
}

#[test]
fn stock_and_jitd_are_one_interpreter_and_run_only_python_files() {
    let mock = pythons("echo 42");
    bench(&mock, "suite --vms jitd-off,jitd").passes();
    assert_eq!(
        mock.lines_with("./"),
        ["python ./gamma.py", "python=off -m jitd ./gamma.py", "python -m jitd ./gamma.py"]
    );
}

#[test]
fn a_path_adds_a_column() {
    let mock = pythons("echo 42");
    let columns = |args: &str| -> Vec<String> {
        let report = bench(&mock, &format!("{args} --json")).passes().json();
        let vms = report["vms"].as_array().unwrap();
        vms.iter().map(|vm| vm["name"].as_str().unwrap().into()).collect()
    };
    assert_eq!(columns("suite"), ["stock", "jitd"]);
    let all = columns(&format!("suite {OTHERS}"));
    assert_eq!(all, ["stock", "python-jit", "cinderx", "pypy", "jitd"]);
    let cinderx = &mock.lines_with("cinder -c")[1];
    assert!(cinderx.contains("cinderx.jit.auto()") && cinderx.ends_with(" ./gamma.py"));
}

#[test]
fn cpythons_jit_is_on_in_its_own_column_only() {
    let mock = pythons(r#"echo "${0##*/} jit=$PYTHON_JIT" >> "$MOCK_LOG""#);
    bench(&mock, "suite --python-jit ./newer").passes();
    assert_eq!(mock.lines_with("jit="), ["python jit=0", "newer jit=1", "python jit=0"]);
}

#[test]
fn inherited_settings_do_not_reach_the_vms() {
    let mock = pythons(r#"env | grep =inherited >> "$MOCK_LOG"; true"#);
    let names = ["JITD", "PYTHONPATH", "PYTHONOPTIMIZE", "PYPY_GC_MAX", "CINDERX_DISABLE"];
    let variables = names.map(|name| (name, "inherited"));
    mock.run(&format!("python suite -n 1 --python ./python {OTHERS}"), &variables).passes();
    assert_eq!(mock.lines_with("inherited"), [""; 0]);
}

#[test]
fn only_jitd_imports_from_the_jitd_path() {
    let mock =
        pythons(r#"[ -f "$PYTHONPATH/jitd/__init__.py" ] && echo "found $1" >> "$MOCK_LOG""#);
    mock.write("wheel/jitd/__init__.py", "");
    bench(&mock, "suite --jitd-path wheel");
    assert_eq!(mock.lines_with("found"), ["found -m"]);
}

#[test]
fn a_vm_that_lacks_its_jit_is_refused_before_anything_is_timed() {
    let mock = pythons("echo 42");
    mock.vm("plain", "exit 1");
    for option in ["--python-jit", "--cinderx", "--pypy"] {
        bench(&mock, &format!("suite {option} ./plain")).fails_with(&format!("as {option}"));
        bench(&mock, &format!("suite {option} ./absent")).fails_with("found no executable");
    }
    mock.vm("python", r#"[ "$2" != "import jitd" ]"#);
    bench(&mock, "suite").fails_with("--jitd-path");
    assert_eq!(mock.lines_with("gamma"), [""; 0]);
    bench(&mock, "suite --vms stock").passes();
}

#[test]
fn another_projects_failure_is_shown_with_its_exception_and_allowed() {
    let mock = pythons("echo 42");
    let raise = r"printf 'Traceback (most recent call last):\n  File\nKeyError: 1\n' >&2; exit 1";
    mock.vm("pypy", &format!("{PASS_THE_PROOF}\n{raise}"));
    let text = bench(&mock, "suite --pypy ./pypy").passes().stdout;
    assert!(text.contains("gamma on pypy: exit status: 1 (KeyError: 1)"), "{text}");
}

#[test]
fn different_output_from_jitd_fails() {
    bench(&pythons("echo $1"), "suite").fails_with("check: gamma on jitd\n");
}

#[test]
fn are_we_fast_yet_runs_through_its_python_harness() {
    let mock = pythons("echo $$; test -f harness.py");
    let config = "benchmark_suites: {first: {benchmarks: [{Towers: {extra_args: 6}}]}}";
    mock.write("awfy/rebench.conf", config);
    mock.write("awfy/benchmarks/Python/harness.py", "");
    bench(&mock, "awfy").passes();
    assert_eq!(
        mock.lines_with("harness"),
        ["python harness.py Towers 1 6", "python -m jitd harness.py Towers 1 6"]
    );
    bench(&mock, "awfy/benchmarks/Python").fails_with("name the root of the checkout");
}

#[test]
fn pyperformance_runs_as_one_worker_with_the_pyperf_beside_it() {
    let mock = pythons(r#"echo $$; test -f MANIFEST && test -d "$PYTHONPATH/pyperf""#);
    mock.write("site/pyperformance/data-files/benchmarks/MANIFEST", "");
    bench(&mock, "site/pyperformance").fails_with("pyperf is not beside");

    mock.write("site/pyperf/__init__.py", "");
    bench(&mock, "site/pyperformance --vms stock").passes();
    assert!(mock.lines_with("run_benchmark.py --worker --loops=").len() >= 20);
    let fft = &mock.lines_with(" fft")[0];
    assert!(fft.starts_with("python bm_scimark/") && fft.ends_with("--values=1 --warmups=0 fft"));
}

#[test]
fn a_bad_argument_is_named() {
    let mock = pythons("");
    bench(&mock, ".").fails_with("holds no .py programs");
    bench(&mock, "suite --vms luajit").fails_with("stock, jitd-off, jitd");
    mock.bench("run suite --vms pypy").fails_with("stock, luajit, jitd-off, jitd");
}
