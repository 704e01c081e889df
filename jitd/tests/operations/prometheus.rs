//! A real Prometheus scrapes the daemon while `jitd-lua` runs.

use crate::installed::Installed;
use crate::luajit::{count_at, with_module};
use crate::programs::{
    ANY_PORT, JITD, Lua, Server, eventually, get, jitd_lua, repository, succeed,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use tempfile::TempDir;

struct Daemon {
    _server: Server,
    address: String,
    socket: PathBuf,
    folder: TempDir,
}

impl Daemon {
    fn start() -> Daemon {
        let folder = tempfile::tempdir().unwrap();
        let [config, socket] = ["jitd.toml", "agent.sock"].map(|name| folder.path().join(name));
        // No server is there, but the fleet's series are.
        let store = format!("redis+unix://{}", folder.path().join("no-server.sock").display());
        fs::write(&config, format!("top_deopt_sites = 50\nstate_dir = 'state'\nstore = '{store}'"))
            .unwrap();
        let mut command = Command::new(JITD);
        command.args(["serve", "--listen", ANY_PORT, "--config"]).arg(config);
        let mut server = Server::start(command.arg("--socket").arg(&socket));
        Daemon { address: server.address_in("serving"), _server: server, socket, folder }
    }
}

struct Prometheus {
    _server: Server,
    address: String,
    _folder: TempDir,
}

fn percent_encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

impl Prometheus {
    fn scraping(daemon: &Daemon) -> Prometheus {
        let folder = tempfile::tempdir().unwrap();
        // The rules are the shipped ones, with seconds for their minutes.
        let rules = fs::read_to_string(dashboards_file("alerts.yml")).unwrap();
        let rules = rules
            .replace("[5m]", "[3s]")
            .replace("for: 10m", "for: 4s")
            .replace("for: 15m", "for: 15s");
        fs::write(folder.path().join("alerts.yml"), rules).unwrap();
        // JSON is YAML.
        let config = json!({
            "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "rule_files": ["alerts.yml"],
            "scrape_configs": [
                { "job_name": "jitd", "static_configs": [{ "targets": [daemon.address] }] },
            ],
        });
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).args(["--web.listen-address", ANY_PORT]);
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        let mut server = Server::start(&mut command);
        let address = server.address_in("Listening on");
        eventually(|| get(&address, "/-/ready"));
        Prometheus { _server: server, address, _folder: folder }
    }

    fn ask(&self, path: &str, parameter: &str, value: &str) -> Value {
        let path = format!("/api/v1/{path}?{parameter}={}", percent_encoded(value));
        let body = get(&self.address, &path).unwrap_or_else(|error| panic!("{value}: {error}"));
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }

    /// The samples that are numbers. A quantile of no events is not one.
    fn query(&self, query: &str) -> Vec<f64> {
        let data = self.ask("query", "query", query);
        let samples = data["result"].as_array().unwrap().iter();
        let values = samples.map(|sample| sample["value"][1].as_str().unwrap().parse().unwrap());
        values.filter(|value: &f64| value.is_finite()).collect()
    }

    #[track_caller]
    fn wait_for(&self, query: &str) -> f64 {
        eventually(|| self.query(query).pop().ok_or_else(|| format!("no data for {query}")))
    }

    /// Waits for a scrape that starts after this call.
    fn scrape_again(&self) {
        let now = self.wait_for("vector(time())");
        self.wait_for(&format!("timestamp(jitd_build_info) > {now}"));
    }
}

fn dashboards_file(name: &str) -> PathBuf {
    repository().join("dashboards").join(name)
}

fn dashboard(name: &str) -> Value {
    serde_json::from_slice(&fs::read(dashboards_file(name)).unwrap()).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    let list = list.as_array().unwrap();
    assert!(!list.is_empty());
    list.iter()
}

/// Fills in the dashboard's variables as Grafana does, each with the first value on offer.
fn queries_of(dashboard: &Value, prometheus: &Prometheus) -> Vec<String> {
    let mut values: Vec<(String, String)> =
        ["$__rate_interval", "$__range"].map(|name| (name.into(), "1h".into())).into();
    let fill = |text: &Value, values: &[(String, String)]| {
        let text = String::from(text.as_str().unwrap());
        let text = values.iter().fold(text, |text, (name, value)| text.replace(name, value));
        assert!(!text.contains('$'), "{text} uses a variable that the dashboard lacks");
        text
    };
    for variable in items(&dashboard["templating"]["list"]).filter(|it| it["type"] == "query") {
        let query = fill(&variable["query"], &values);
        let arguments = query.strip_prefix("label_values(").and_then(|it| it.strip_suffix(')'));
        let (series, label) = arguments.and_then(|it| it.rsplit_once(", ")).expect(&query);
        let offered = prometheus.ask(&format!("label/{label}/values"), "match[]", series);
        let first = offered[0].as_str().unwrap_or_else(|| panic!("no data for {query}"));
        values.push((format!("${}", variable["name"].as_str().unwrap()), first.into()));
    }
    let panels = items(&dashboard["panels"]).filter(|panel| panel["type"] != "row");
    let targets = panels.flat_map(|panel| {
        assert_eq!(panel["datasource"]["uid"], "${datasource}", "{}", panel["title"]);
        items(&panel["targets"])
    });
    let annotations = items(&dashboard["annotations"]["list"]);
    targets.chain(annotations).map(|target| fill(&target["expr"], &values)).collect()
}

#[test]
#[ignore = "needs prometheus; run `make test`"]
fn the_numbers_equal_the_processes_own_stats() {
    let daemon = Daemon::start();
    let prometheus = Prometheus::scraping(&daemon);
    let total = |metric: &str| prometheus.wait_for(&format!("sum({metric}{{service='shop'}})"));
    // With `sync`, no compile can land after the stats are written.
    let [mut lasting, mut brief, mut other] = ["shop", "shop", "other"]
        .map(|service| Lua::start(&daemon.socket, &format!("sync,service={service}")));
    [&mut lasting, &mut brief, &mut other].into_iter().for_each(Lua::do_round);
    let brief = brief.finish();
    prometheus.wait_for("jitd_agents{service='shop', vm='lua'} == 1");
    lasting.do_round();
    prometheus.scrape_again();
    let code_bytes = total("jitd_code_bytes");
    let lasting = lasting.finish();
    prometheus.wait_for("jitd_agents{service='shop'} == 0");

    assert_eq!(lasting["code_bytes"].as_f64(), Some(code_bytes));
    assert!(0.0 < code_bytes && code_bytes < lasting["peak_code_bytes"].as_f64().unwrap());
    assert_eq!(total("jitd_code_bytes"), 0.0);
    // The process goes on a little after it has written its stats.
    let states = lasting.as_object().unwrap().keys().filter(|name| name.starts_with("cpu_"));
    let micros: f64 =
        states.map(|name| lasting[name].as_f64().unwrap() + brief[name].as_f64().unwrap()).sum();
    assert!((-1e-4..0.05).contains(&(total("jitd_cpu_seconds_total") - micros / 1e6)));
    for name in lasting
        .as_object()
        .unwrap()
        .keys()
        .filter(|name| !name.ends_with("_bytes") && !name.ends_with("_us"))
    {
        let own = lasting[name].as_f64().unwrap() + brief[name].as_f64().unwrap();
        assert_eq!(total(&format!("jitd_{name}_total")), own, "{name}");
        let is_trouble =
            ["compile_failures", "dropped_events", "evictions"].contains(&name.as_str());
        // Under `sync`, a process takes no profiles from the daemon, and so has no code cache.
        assert_eq!(
            own == 0.0,
            is_trouble || name.starts_with("warm_") || name == "cached_compiles",
            "the program has {own} {name}"
        );
    }
    let ranked =
        "sum(jitd_deopts_total{service='shop', reason!~'interrupt|collect|stack|memory|size'})";
    assert_eq!(total("jitd_site_deopts_total"), prometheus.wait_for(ranked));
    prometheus.wait_for("jitd_site_deopts_total{file='round', line='4', reason='type'} > 0");
    assert_eq!(prometheus.query("sum(resets(jitd_deopts_total[1h]))"), [0.0]);
}

#[test]
#[ignore = "needs prometheus; run `make test`"]
fn every_query_of_the_dashboards_returns_data() {
    let daemon = Daemon::start();
    let prometheus = Prometheus::scraping(&daemon);
    let mut lua = Lua::start(&daemon.socket, "service=shop,release=v1");
    prometheus.wait_for("jitd_agents == 1");
    let mut queries: Vec<String> = ["fleet.json", "service.json"]
        .into_iter()
        .flat_map(|name| queries_of(&dashboard(name), &prometheus))
        .collect();
    // A rate needs work between scrapes, and a round may outrun the compile thread.
    eventually(|| {
        lua.do_round();
        prometheus.scrape_again();
        queries.retain(|query| prometheus.query(query).is_empty());
        if queries.is_empty() { Ok(()) } else { Err(format!("no data for {queries:#?}")) }
    });
}

/// Starts a release of the shop, as a service of the same name.
fn deploy(daemon: &Daemon, release: &str) -> Server {
    let mut command = Command::new(jitd_lua());
    command.env(
        "JITD",
        format!("socket={},service={release},release={release}", daemon.socket.display()),
    );
    Server::start(command.current_dir(repository().join("demo")).args(["shop.lua", release]))
}

#[test]
#[ignore = "needs prometheus; run `make test`"]
fn each_bad_deploy_fires_an_alert_that_leads_to_its_line_and_a_good_one_fires_none() {
    let daemon = Daemon::start();
    let prometheus = Prometheus::scraping(&daemon);
    let source = fs::read_to_string(repository().join("demo/shop.lua")).unwrap();
    let line_of = |text: &str| 1 + source.lines().position(|line| line.contains(text)).unwrap();
    let _running = ["good", "strings", "hooked"].map(|release| deploy(&daemon, release));
    let bad = [
        ("strings", "JitdSlowCode", line_of("sum = sum +"), "tonumber"),
        ("hooked", "JitdInactive", line_of("function total"), "debug.sethook"),
    ];
    for (release, alert, ..) in bad {
        prometheus.wait_for(&format!(
            "ALERTS{{alertstate='firing', alertname='{alert}', release='{release}'}}"
        ));
    }
    assert_eq!(prometheus.query("count(last_over_time(ALERTS{alertstate='firing'}[1h]))"), [2.0]);
    assert!(
        prometheus.wait_for("rate(jitd_cpu_seconds_total{release='good', state='compiled'}[5s])")
            > 0.05
    );

    let alerts = prometheus.ask("alerts", "", "");
    for (release, alert, line, remedy) in bad {
        let fired = items(&alerts["alerts"])
            .find(|it| it["labels"]["alertname"] == alert && it["labels"]["release"] == release)
            .unwrap();
        let command =
            fired["annotations"]["description"].as_str().unwrap().split('`').nth(1).unwrap();
        let mut deopts = Command::new(JITD);
        deopts
            .args(command.replace("--seconds 5", "--seconds 1").split(' ').skip(1))
            .args(["--service", release]);
        let advice = succeed(deopts.arg("--socket").arg(&daemon.socket));
        assert!(
            advice.contains(&format!(" 1. shop.lua:{line} in total")) && advice.contains(remedy),
            "{advice}"
        );
        let hook = format!("shop.lua:{} in", line_of("debug.sethook"));
        let names_hook = advice.contains(&hook) && advice.contains("the debug hook itself");
        assert_eq!(names_hook, release == "hooked", "{advice}");
    }
}

#[test]
#[ignore = "needs prometheus; run `make test`"]
fn a_services_first_short_run_shows_in_increase() {
    let daemon = Daemon::start();
    let prometheus = Prometheus::scraping(&daemon);
    prometheus.scrape_again();
    let mut lua = Lua::start(&daemon.socket, "sync,service=cron");
    lua.do_round();
    let compiles = lua.finish()["compiles"].as_f64().unwrap();
    // Prometheus extrapolates an increase, but only upwards.
    prometheus.wait_for(&format!("increase(jitd_compiles_total[1m]) >= {compiles}"));
    prometheus.wait_for("sum(increase(jitd_cpu_seconds_total[1m])) > 0");
}

#[test]
#[ignore = "needs promtool; run `make test`"]
fn promtool_passes_the_metrics_and_they_have_all_that_the_rules_read() {
    let daemon = Daemon::start();
    let mut lua = Lua::start(&daemon.socket, "sync,service=a \"quoted\\\nname");
    lua.do_round();
    let _hooked = deploy(&daemon, "hooked");
    let metrics = eventually(|| {
        let metrics = get(&daemon.address, "/metrics")?;
        if ["jitd_site_deopts_total{", "jitd_inactive_processes{"]
            .iter()
            .all(|it| metrics.contains(it))
        {
            Ok(metrics)
        } else {
            Err(metrics)
        }
    });
    let file = daemon.folder.path().join("metrics");
    fs::write(&file, &metrics).unwrap();
    succeed(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(file).unwrap()));

    // The rules' own tests make their series up, so they would not notice a renamed metric.
    let rules = fs::read_to_string(dashboards_file("alerts.yml")).unwrap();
    let words = rules.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    for name in words.filter(|word| word.starts_with("jitd_")) {
        assert!(metrics.contains(&format!("\n{name}{{")), "the daemon has no {name}");
    }
}

#[test]
#[ignore = "needs promtool; run `make test`"]
fn promtool_passes_the_rules_and_a_test_of_each() {
    let [rules, tests] = ["alerts.yml", "alerts.test.yml"].map(dashboards_file);
    succeed(Command::new("promtool").args(["check", "rules", "--lint-fatal"]).arg(&rules));
    succeed(Command::new("promtool").args(["test", "rules"]).arg(&tests));

    let names = |file: PathBuf, key: &str| -> BTreeSet<String> {
        let text = fs::read_to_string(file).unwrap();
        text.lines().filter_map(|line| line.trim().strip_prefix(key)).map(String::from).collect()
    };
    assert_eq!(names(rules, "- alert: "), names(tests, "- alertname: "));
}

#[test]
#[ignore = "needs Prometheus and LuaJIT; run `make test`"]
fn luajit_shows_an_abort_by_its_line() {
    let (daemon, installed, mut luajit) =
        (Daemon::start(), Installed::new(), Command::new("luajit"));
    let prometheus = Prometheus::scraping(&daemon);
    luajit.env("JITD", format!("socket={}", daemon.socket.display()));
    succeed(with_module(&mut luajit, &installed, "traces.lua").arg("1000"));

    let mut deopts = Command::new(JITD);
    deopts.args(["deopts", "--json", "--socket"]).arg(&daemon.socket);
    let sites = [
        (15, "abort: NYI: bytecode FNEW"),
        (3, "guard"),
        (1, "invalidation: all traces were flushed"),
    ];
    let [aborts, ..] = sites.map(|(line, reason)| {
        eventually(|| {
            let report = succeed(&mut deopts);
            count_at(&serde_json::from_str(&report).unwrap(), line, reason).ok_or(report)
        })
    });

    let labels = r#"service="traces.lua",vm="luajit""#;
    let site =
        r#"file="traces.lua",line="15",function="make_closures",reason="NYI: bytecode FNEW""#;
    prometheus.wait_for(&format!("jitd_site_aborts_total{{{labels},{site}}} == {aborts}"));
    for metric in ["compiles", "compile_failures", "deopts", "invalidations", "site_invalidations"]
    {
        prometheus.wait_for(&format!("jitd_{metric}_total{{{labels}}} > 0"));
    }
}
