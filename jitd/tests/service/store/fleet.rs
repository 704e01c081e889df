//! Daemons that share profiles through a real Redis.

use super::job::{BOTH, Guest, wait_until_stored};
use super::*;
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

const PASSWORD: &str = "sesame";

struct Server {
    process: Option<Running>,
    folder: Folder,
    port: u16,
    uses_tls: bool,
    more_config: String,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    fn start(uses_tls: bool) -> Server {
        Server::start_with(uses_tls, String::new())
    }

    fn start_with(uses_tls: bool, more_config: String) -> Server {
        let (folder, port) = (Folder::new(), free_port());
        let mut server = Server { process: None, folder, port, uses_tls, more_config };
        if uses_tls {
            let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out certificate \
                -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
            finish(server.folder.command("openssl").args(request.split(' '))).text();
        }
        server.start_empty();
        server
    }

    fn start_empty(&mut self) {
        let ports = match self.uses_tls {
            true => {
                "port 0\ntls-cert-file certificate\ntls-key-file key\ntls-auth-clients no\ntls-port"
            }
            false => "port",
        };
        let Server { port, more_config, .. } = self;
        let config = format!(
            "bind 127.0.0.1\nsave ''\nrequirepass {PASSWORD}\nuser admin on >{PASSWORD} ~* +@all\n\
             {ports} {port}\n{more_config}\n"
        );
        let mut command = std::process::Command::new("redis-server");
        command.arg(self.folder.write("redis.conf", config)).current_dir(self.folder.path(""));
        self.process = Some(Running::start(command.stdout(Stdio::null())));
        eventually("the server listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
    }

    fn url(&self, password: &str) -> String {
        format!(
            "redis{}://:{password}@127.0.0.1:{}",
            if self.uses_tls { "s" } else { "" },
            self.port
        )
    }

    fn command(&self, command: &redis::Cmd) {
        command.exec(&mut redis::Client::open(self.url(PASSWORD)).unwrap()).unwrap();
    }

    fn host_with(&self, password: &str, trusted: &str) -> (Folder, Daemon) {
        let folder = Folder::new();
        let mut command = Daemon::command(&folder, format!("store = '{}'", self.url(password)));
        let daemon = Daemon::spawn(command.env("SSL_CERT_FILE", self.folder.path(trusted)));
        (folder, daemon)
    }

    fn host(&self) -> (Folder, Daemon) {
        let (folder, daemon) = self.host_with(PASSWORD, "certificate");
        wait_until_up(&daemon, "fleet", true);
        (folder, daemon)
    }

    /// Waits until a new host is given this for the service.
    #[track_caller]
    fn wait_to_have(&self, wanted: &BTreeMap<u64, Vec<u32>>) {
        let (folder, _daemon) = self.host();
        wait_for(|| {
            // An export asks the server each time.
            folder.jitd(&["store", "export", "shop", "file"]);
            let found = recall(&folder, "shop");
            if found == *wanted { Ok(()) } else { Err(format!("the fleet has {found:?}")) }
        });
    }
}

fn hash_of(service: &str) -> String {
    format!("jitd:1:{}:{service}", jitd_proto::user_name(rustix::process::geteuid().as_raw()))
}

fn a_program_starts_warm_on_another_host(guest: Guest) {
    let server = Server::start(true);
    let [(first, teacher), (second, pupil)] = [(); 2].map(|()| server.host());
    guest.run(&first, "").assert_warm(&[]);
    wait_until_stored(&teacher, &first);
    stop(teacher);
    guest.run_warm(&second).assert_warm(BOTH);
    assert!(pupil.metrics().of("jitd_store_shared_total", "direction", "pulled") >= 2);
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_lua_program_starts_warm_on_another_host_over_tls() {
    a_program_starts_warm_on_another_host(Guest::Lua);
}

mod python {
    #[test]
    #[ignore = "needs redis-server and JITD_TEST_PYTHON; run `make test`"]
    fn a_program_starts_warm_on_another_host_over_tls() {
        super::a_program_starts_warm_on_another_host(super::Guest::Python);
    }
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn concurrent_writers_merge() {
    let server = Server::start(false);
    let hosts = [(); 4].map(|()| server.host());
    std::thread::scope(|scope| {
        for (number, (folder, _)) in (0..).zip(&hosts) {
            let lesson =
                move |round: u32| (0..40).map(move |key| profile(key * 8, round * 4 + number));
            scope.spawn(move || (0..10).for_each(|round| _ = teach(folder, "shop", lesson(round))));
        }
    });
    server.wait_to_have(&(0..40).map(|key| (key * 8, (0..40).collect())).collect());
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_host_goes_on_alone_while_the_server_is_down_and_then_catches_up() {
    let mut server = Server::start(false);
    let (folder, daemon) = server.host();
    server.process.as_ref().unwrap().freeze();
    assert_eq!(teach(&folder, "shop", [profile(8, 1)]).len(), 1);
    server.process = None;
    wait_until_up(&daemon, "fleet", false);
    assert!(recall(&folder, "unknown").is_empty());
    let taught = teach(&folder, "shop", [profile(16, 1)]);
    assert_eq!(taught.len(), 2);

    server.start_empty();
    server.wait_to_have(&taught);
    folder.jitd(&["store", "clear", "shop"]).text();
    server.wait_to_have(&[].into());
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_damaged_entry_on_the_server_is_replaced() {
    let server = Server::start(false);
    server.command(redis::cmd("HSET").arg(hash_of("shop")).arg(&[
        ("8", "junk"),
        ("16", "junk"),
        ("no key", "junk"),
    ]));
    let (folder, _daemon) = server.host();
    server.wait_to_have(&teach(&folder, "shop", [profile(8, 1)]));
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_wrong_password_or_an_unknown_certificate_is_logged_without_the_password() {
    let (server, other) = (Server::start(true), Server::start(true));
    std::fs::copy(other.folder.path("certificate"), server.folder.path("other")).unwrap();
    for (password, trusted, word) in
        [("guesswork", "certificate", "WRONGPASS"), (PASSWORD, "other", "certificate")]
    {
        let (folder, daemon) = server.host_with(password, trusted);
        daemon.wait_for_log(&["WARN", "going on without this store", word]);
        assert_eq!(teach(&folder, "shop", [profile(8, 1)]).len(), 1);
        assert!(!daemon.log().contains(password), "{}", daemon.log());
    }
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_service_that_the_server_refuses_holds_up_no_other() {
    let server = Server::start(false);
    server.command(redis::cmd("SET").arg(hash_of("first")).arg("no hash"));
    let (folder, daemon) = server.host();
    teach(&folder, "first", [profile(8, 1)]);
    server.wait_to_have(&teach(&folder, "shop", [profile(8, 1)]));
    daemon.wait_for_log(&["WARN", "WRONGTYPE"]);

    let (other, _daemon) = server.host();
    other.jitd(&["store", "clear", "--all"]).text();
    server.wait_to_have(&[].into());
}

/// Runs commands as an administrator, whose rights a test leaves alone.
fn administer(server: &Server, commands: &[&str]) {
    let url = format!("redis://admin:{PASSWORD}@127.0.0.1:{}", server.port);
    let mut client = redis::Client::open(url).unwrap();
    for command in commands {
        redis::Cmd::new().arg(shlex::split(command).unwrap()).exec(&mut client).unwrap();
    }
}

fn assert_down_from_fault_to_repair(fault: &[&str], cause: &str, repair: &[&str]) {
    let server = Server::start(false);
    administer(&server, fault);
    let (folder, daemon) = server.host_with(PASSWORD, "certificate");
    assert_stays_down(&daemon, "fleet", || {});
    daemon.wait_for_log(&["WARN", "going on without this store", cause]);
    // Reads may still work, and must not pass for a recovery.
    let taught = teach(&folder, "shop", [profile(8, 1)]);
    assert_stays_down(&daemon, "fleet", || _ = recall(&folder, "unknown"));
    let recovery = "keeping profiles store=\"127.0.0.1";
    assert!(!daemon.log().contains(recovery), "{}", daemon.log());

    administer(&server, repair);
    wait_until_up(&daemon, "fleet", true);
    daemon.wait_for_log(&[recovery]);
    server.wait_to_have(&taught);
    let mut client = redis::Client::open(server.url(PASSWORD)).unwrap();
    assert_eq!(redis::cmd("DBSIZE").query(&mut client), Ok(1), "a probe has left a key");
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_server_without_memory_is_down() {
    assert_down_from_fault_to_repair(
        &["CONFIG SET maxmemory 1"],
        "OOM",
        &["CONFIG SET maxmemory 0"],
    );
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_replica_is_down() {
    let primary = TcpListener::bind("127.0.0.1:0").unwrap();
    let follow = format!("REPLICAOF 127.0.0.1 {}", primary.local_addr().unwrap().port());
    assert_down_from_fault_to_repair(&[&follow], "read only", &["REPLICAOF NO ONE"]);
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_server_with_too_few_replicas_is_down() {
    let [fault, repair] = [1, 0].map(|count| format!("CONFIG SET min-replicas-to-write {count}"));
    assert_down_from_fault_to_repair(&[&fault], "NOREPLICAS", &[&repair]);
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_server_that_forbids_a_command_is_down() {
    std::thread::scope(|scope| {
        for rights in ["-@write", "-expire", "-hgetall", "-watch"] {
            let (fault, repair) =
                (format!("ACL SETUSER default {rights}"), "ACL SETUSER default +@all");
            scope.spawn(move || {
                assert_down_from_fault_to_repair(&[&fault], "permission", &[repair])
            });
        }
    });
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_server_that_turns_bad_under_an_idle_daemon_is_down() {
    let server = Server::start(false);
    let (_folder, daemon) = server.host();
    administer(&server, &["CONFIG SET maxmemory 1"]);
    wait_until_up(&daemon, "fleet", false);
}

/// A node of a cluster, too, takes some keys and refuses others.
#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_server_that_takes_the_probe_but_not_the_profiles_is_down() {
    let server = Server::start(false);
    administer(&server, &["ACL SETUSER default resetkeys ~*probe*"]);
    let (folder, daemon) = server.host();
    let taught = teach(&folder, "shop", [profile(8, 1)]);
    wait_until_up(&daemon, "fleet", false);
    assert_stays_down(&daemon, "fleet", || {});
    administer(&server, &["ACL SETUSER default allkeys"]);
    wait_until_up(&daemon, "fleet", true);
    server.wait_to_have(&taught);
}

#[test]
#[ignore = "needs redis-server; run `make test`"]
fn a_server_in_cluster_mode_is_down_until_it_serves_every_slot() {
    let config = format!("cluster-enabled yes\ncluster-port {}", free_port());
    let server = Server::start_with(false, config);
    let (folder, daemon) = server.host_with(PASSWORD, "certificate");
    let taught = teach(&folder, "shop", [profile(8, 1)]);
    assert_stays_down(&daemon, "fleet", || {});
    daemon.wait_for_log(&["WARN", "going on without this store", "slot"]);
    administer(&server, &["CLUSTER ADDSLOTSRANGE 0 16383"]);
    wait_until_up(&daemon, "fleet", true);
    server.wait_to_have(&taught);
}
