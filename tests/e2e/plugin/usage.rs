//! The plugin where there is no cluster to talk to.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    thread,
};

use serde_json::json;

use super::{Installed, Printed, assert_has};
use crate::support::{port::Port, repository, run::streamjob};

/// Runs one of the installed names, in a home folder of its own.
#[track_caller]
fn run(installed: &Installed, code: i32, line: &str) -> Printed {
    let (home, mut words) = (installed.0.path(), line.split(' '));
    let mut command = Command::new(home.join(words.next().unwrap()));
    Printed::with_code(code, command.args(words).env_clear().env("HOME", home).current_dir(home).output().unwrap())
}

fn write_kubeconfig(installed: &Installed, name: &str, server: &str) {
    let config = json!({
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "here"}}],
        "clusters": [{"name": "here", "cluster": {"server": server}}],
    });
    fs::write(installed.0.path().join(name), config.to_string()).unwrap();
}

#[test]
fn a_cluster_without_the_definitions_is_told_from_a_missing_job() {
    let (installed, listener) = (Installed::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    write_kubeconfig(&installed, "bare", &format!("http://{}", listener.local_addr().unwrap()));
    // What an API server answers for a group that it does not know.
    thread::spawn(move || {
        let (mut connection, _) = listener.accept().unwrap();
        BufReader::new(&connection).lines().find(|line| line.as_ref().unwrap().is_empty());
        connection.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 19\r\n\r\n404 page not found\n").unwrap();
    });
    let printed = run(&installed, 1, "kubectl-streamjob status orders --kubeconfig bare");
    assert_has(&printed.err, &["lacks the streamjob CRDs", "Install the Helm chart"]);
}

#[test]
fn a_missing_or_unusable_kubeconfig_is_named_with_the_way_out() {
    let (installed, port) = (Installed::new(), Port::reserve("127.0.0.1:0"));
    let server = format!("http://{}", port.address);
    write_kubeconfig(&installed, "closed", &server);
    fs::write(installed.0.path().join("torn"), "users: [{user: {token: hunter2}\nclusters: 3").unwrap();
    for (code, arguments, parts) in [
        (2, "status orders", &[".kube/config", "Set KUBECONFIG, or pass --kubeconfig"][..]),
        (2, "--kubeconfig torn status orders", &["it is malformed"]),
        (2, "--kubeconfig closed logs orders --context there", &["no context there", "kubectl config get-contexts"]),
        (1, "--kubeconfig closed suspend sj/orders", &["StreamJob orders", &server, "Connection refused"]),
        (2, "status ../secrets", &["a name has only"]),
        (2, "restore orders", &["Usage: kubectl streamjob restore", "--checkpoint <ID>"]),
        (2, "restore orders --empty --checkpoint 4", &["cannot be used with"]),
    ] {
        let printed = run(&installed, code, &format!("kubectl-streamjob {arguments}"));
        assert_has(&printed.err, parts);
        assert!(!printed.err.contains("hunter2"));
    }
}

#[test]
fn verbs_options_and_values_are_completed() {
    let installed = Installed::new();
    let complete = |words: &str| {
        let printed = run(&installed, 0, &format!("kubectl_complete-streamjob {words}"));
        printed.out.lines().map(|line| line.split('\t').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(complete("-n shop res"), "resume restart restore :4");
    assert_eq!(complete("logs orders --f"), "--follow --failed :4");
    assert_eq!(complete("status -o "), "text json :4");
    assert_eq!(complete("status "), ":4");
    assert_eq!(complete("inspect "), ":0");

    let script = run(&installed, 0, "kubectl-streamjob completion bash").out;
    let press_tab = "COMP_WORDS=(streamjob insp); COMP_CWORD=1; _streamjob streamjob insp streamjob; echo $COMPREPLY";
    fs::write(installed.0.path().join("tab"), script + press_tab).unwrap();
    assert_eq!(crate::support::output(Command::new("bash").arg(installed.0.path().join("tab"))), "inspect\n");
}

#[test]
fn the_manual_names_every_command() {
    let manual = fs::read_to_string(repository("docs/kubectl.md")).unwrap();
    let help = crate::support::output(streamjob().arg("--help"));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = commands.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"status"), "{help}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(manual.contains(&format!("| `{command}")), "docs/kubectl.md lacks {command}");
    }
}
