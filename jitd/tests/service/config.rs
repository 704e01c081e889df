//! The config file, at the start and on SIGHUP.

use crate::harness::*;

#[test]
fn an_error_names_the_file_and_what_is_wrong() {
    let folder = Folder::new();
    folder.write("empty", "\n");
    folder.write("words", "two words");
    let cases: [(&[u8], &[&str]); 24] = [
        (b"limits.services = '8'", &["services = '8'", "a whole number from 1 up, without quotes"]),
        (b"top_deopt_sites = -1", &["a whole number from 0 up"]),
        (b"limits = 5", &["a section that starts with [limits]"]),
        (b"listen = 9833", &["an address in quotes"]),
        (b"socket = true", &["a path in quotes"]),
        (b"log_level = 3", &["a word in quotes"]),
        (b"verbose = true", &["there is no setting `verbose`"]),
        (b"state_dir = '~/profiles'", &["state_dir", "`~`"]),
        (b"store = 'memcached://host'", &["store takes", "redis://"]),
        (b"store_limit = 'plenty'", &["store_limit", "a size"]),
        (b"store_limit = '2G'", &["store_limit", "1G"]),
        (b"store_days = 0", &["store_days", "from 1 to 65535"]),
        (b"\nlisen = '127.0.0.1:0'", &["line 2", "`lisen`", "`listen`"]),
        (b"\xef\xbb\xbf# note\r\nlisen = 1\r\n", &["line 2", "`lisen`"]),
        (b"[limits]\nconections = 1", &["`conections`", "`connections`"]),
        (b"limits.names = 0", &["names = 0", "from 1 up"]),
        (b"listen = 'nowhere'", &["nowhere", "an IP address and a port"]),
        (b"log_level = 'loud'", &["`loud`", "`debug`"]),
        (b"log_level = ", &["line 1"]),
        (b"top_deopt_sites = 1001", &["top_deopt_sites", "at most 1000"]),
        (b"token_file = 'absent'", &["token_file", "absent"]),
        (b"token_file = 'empty'", &["token_file", "is empty"]),
        (b"token_file = 'words'", &["token_file", "one word"]),
        (b"\xff\xfel\0o\0g\0", &["UTF-8"]),
    ];
    for (config, words) in cases {
        let failure = finish(&mut Daemon::command(&folder, config));
        failure.assert_fails_with(&[&["jitd.toml"], words].concat());
        assert!(!failure.stderr.contains("\\r"), "{}", failure.stderr);
        assert!(!folder.socket().exists());
    }
    finish(&mut Daemon::command(&folder, "#".repeat(100_000))).assert_fails_with(&["64 KiB"]);
    folder.jitd(&["serve", "--check", "--config", "absent.toml"]).assert_fails_with(&["absent"]);
}

#[test]
fn an_error_does_not_show_the_stores_password() {
    let folder = Folder::new();
    for config in [
        "stor = 'redis://:sesame@host'",
        "store = 'redis://:sesame@host:port'",
        "store = ':sesame@host'",
        "store_password = 'sesame'",
        "store_days = 'redis://:sesame@host'",
        "store = 'redis://:sesame@host",
    ] {
        let failure = finish(&mut Daemon::command(&folder, config));
        failure.assert_fails_with(&["line 1"]);
        assert!(!failure.stderr.contains("sesame"), "{}", failure.stderr);
    }
}

#[test]
fn check_judges_a_config_without_serving() {
    let folder = Folder::new();
    finish(Daemon::command(&folder, "top_deopt_sites = 5").arg("--check")).text();
    finish(Daemon::command(&folder, "top = 5").arg("--check")).assert_fails_with(&["`top`"]);
    assert!(!folder.socket().exists());
}

#[test]
fn files_with_crlf_and_a_byte_order_mark_work() {
    let folder = Folder::new();
    folder.write("token", "\u{feff}sesame\r\n");
    let daemon =
        Daemon::start(&folder, "\u{feff}token_file = 'token'\r\n[limits]\r\nnames = 5\r\n");
    assert_eq!(["sesame", "other"].map(|token| daemon.status_with_token(token)), [200, 401]);
}

#[test]
fn paths_are_relative_to_the_config() {
    let (folder, elsewhere) = (Folder::new(), Folder::new());
    folder.write("token", "sesame");
    let config = "socket = 'agent.sock'\nlisten = '127.0.0.1:0'\ntoken_file = 'token'";
    let mut command = elsewhere.command(JITD);
    command.env("XDG_RUNTIME_DIR", elsewhere.path(""));
    let daemon =
        Daemon::spawn(command.args(["serve", "--config"]).arg(folder.write("jitd.toml", config)));
    assert_eq!(daemon.status_with_token("sesame"), 200);
    folder.jitd(&["top"]).text();
}

#[test]
fn a_flag_wins_over_the_config() {
    let folder = Folder::new();
    let _daemon = Daemon::start(&folder, "socket = 'other.sock'");
    assert!(folder.socket().exists() && !folder.path("other.sock").exists());
}

#[test]
fn a_reload_applies_the_new_config_and_keeps_agents_and_counts() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    let (agent, peer) = FakeAgent::attached(&folder, "shop");
    agent.set_compiles(5);
    peer.send(&[site("f", 3)]);
    daemon.wait_for_total("jitd_compiles_total", 5);

    daemon.reload(&folder, "top_deopt_sites = 1\nlog_level = 'debug'");
    let metrics = daemon.wait_for_total("jitd_site_deopts_total", 3);
    assert_eq!([metrics.total("jitd_compiles_total"), metrics.total("jitd_agents")], [5, 1]);
    drop(peer);
    daemon.wait_for_log(&["DEBUG", "detached"]);
}

#[test]
fn a_reload_reads_the_token_again() {
    let (folder, config) = (Folder::new(), "token_file = 'token'");
    folder.write("token", "old");
    let daemon = Daemon::start(&folder, config);
    folder.write("token", "new");
    daemon.reload(&folder, config);
    assert_eq!(["old", "new"].map(|token| daemon.status_with_token(token)), [401, 200]);
}

#[test]
fn a_bad_reload_keeps_the_old_config() {
    let folder = Folder::new();
    folder.write("token", "sesame");
    let daemon = Daemon::start(&folder, "token_file = 'token'");
    for (config, word) in [("tokn_file = 'token'", "tokn_file"), ("token_file = 'gone'", "gone")] {
        daemon.reload(&folder, config);
        daemon.wait_for_log(&["kept the old config", word]);
        assert_eq!(["sesame", "other"].map(|token| daemon.status_with_token(token)), [200, 401]);
    }
}

#[test]
fn a_reload_says_what_needs_a_restart() {
    let folder = Folder::new();
    let daemon = Daemon::start(&folder, "");
    daemon.reload(&folder, "log_format = 'json'");
    daemon.wait_for_log(&["WARN", "log_format", "restart"]);
}
