//! Apache Kafka in KRaft mode, with a listener for each way of logging in.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use rdkafka::producer::{BaseProducer, Producer};

use crate::support::{certificate::Identity, output, port::Port, program, wait};

/// Of every user. `app` may do anything, and so may clients that do not log in. `reader` and `writer`
/// start with no ACL.
pub const PASSWORD: &str = "kafka-secret";

#[derive(Clone, Copy)]
pub enum Listener {
    Plain,
    Sasl,
    SaslTls,
    /// TLS that asks for a client certificate.
    MutualTls,
}

pub struct Brokers {
    /// It has issued the brokers' certificate, and they trust the clients' that it issues.
    pub ca: Identity,
    run_class: PathBuf,
    nodes: Vec<Node>,
    controller: Port,
}

struct Node {
    listeners: [Port; 4],
    folder: PathBuf,
    /// A shell that kills the broker when its input closes, and so also when the tests end.
    process: Mutex<Option<Child>>,
}

impl Brokers {
    /// The one broker at `ip` that all tests share. `None`, after a skip, where Kafka is not installed.
    pub fn shared(ip: &str) -> Option<&'static Self> {
        static STARTED: Mutex<BTreeMap<String, Option<&'static Brokers>>> = Mutex::new(BTreeMap::new());
        *STARTED.lock().unwrap().entry(ip.into()).or_insert_with(|| Some(Box::leak(Box::new(Self::start(ip, 1)?))))
    }

    /// Brokers 1 to `count`, of which the first is also the controller.
    pub fn start(ip: &str, count: usize) -> Option<Self> {
        let run_class = program("kafka-run-class", "tests/run installs Apache Kafka, with Java 17 and Maven")?;
        let ca = Identity::self_signed("kafka-ca", "basicConstraints=critical,CA:TRUE");
        let port = || Port::reserve(&format!("{ip}:0"));
        let node = |_| Node {
            listeners: [(); 4].map(|()| port()),
            folder: tempfile::tempdir().unwrap().keep(),
            process: Mutex::default(),
        };
        let brokers = Self { ca, run_class, nodes: (0..count).map(node).collect(), controller: port() };
        std::thread::scope(|scope| {
            for id in 1..=count {
                let brokers = &brokers;
                scope.spawn(move || brokers.launch(id));
            }
        });
        let client: BaseProducer = super::config(&brokers.address(Listener::Plain).to_string()).create().unwrap();
        let are_up = || {
            let metadata = client.client().fetch_metadata(None, std::time::Duration::from_secs(1)).ok()?;
            (metadata.brokers().len() == count).then_some(())
        };
        assert!(wait::at_most(wait::PATIENCE * 2, are_up).is_some(), "Kafka did not start:\n{}", brokers.log());
        Some(brokers)
    }

    /// Of broker 1.
    pub fn address(&self, listener: Listener) -> SocketAddr {
        self.nodes[0].listeners[listener as usize].address
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.nodes[0].folder.join("log")).unwrap_or_default()
    }

    /// `kill -9`. Its disk stays, for [`Brokers::resume`].
    pub fn kill(&self, id: usize) {
        let mut shell = self.nodes[id - 1].process.lock().unwrap().take().unwrap();
        std::io::Write::write_all(shell.stdin.as_mut().unwrap(), b"keep\n").unwrap();
        shell.wait().unwrap();
    }

    pub fn resume(&self, id: usize) {
        const SCRIPT: &str = r#""$@" & read -r keep; kill -9 $!; wait; [ "$keep" ] || rm -rf "$PWD""#;
        let Node { folder, process, .. } = &self.nodes[id - 1];
        let log = File::create(folder.join("log")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", SCRIPT, "sh"]).arg(&self.run_class).args(["-Xmx512m", "kafka.Kafka", "server.properties"]);
        shell.current_dir(folder).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        *process.lock().unwrap() = Some(shell.spawn().unwrap());
    }

    /// Adds an ACL. `resource` is as `kafka-acls.sh` takes it: `--topic orders`.
    pub fn allow(&self, user: &str, operation: &str, resource: &str) {
        let server = self.address(Listener::Plain);
        let arguments = format!(
            "org.apache.kafka.tools.AclCommand --bootstrap-server {server} --add --allow-principal User:{user} \
             --operation {operation} {resource}"
        );
        output(Command::new(&self.run_class).args(arguments.split(' ')));
    }

    fn launch(&self, id: usize) {
        let folder = &self.nodes[id - 1].folder;
        let address = format!("subjectAltName=IP:{}", self.controller.address.ip());
        let Identity { certificate, key } = self.ca.issue("broker", &address);
        fs::write(folder.join("broker.pem"), key + &certificate).unwrap();
        fs::write(folder.join("ca.pem"), &self.ca.certificate).unwrap();
        fs::write(folder.join("server.properties"), self.properties(id, folder)).unwrap();
        let mut format = Command::new(&self.run_class);
        format.args("kafka.tools.StorageTool format -t c3RyZWFtam9iLXRlc3RzIQ -c server.properties".split(' '));
        for bits in [256, 512] {
            format.args(["--add-scram", &format!("SCRAM-SHA-{bits}=[name=app,password={PASSWORD}]")]);
        }
        output(format.current_dir(folder));
        self.resume(id);
    }

    fn properties(&self, id: usize, folder: &Path) -> String {
        let names = ["PLAIN", "SASL", "SASLTLS", "MUTUAL"].iter().zip(&self.nodes[id - 1].listeners);
        let listeners = names.map(|(name, port)| format!("{name}://{}", port.address)).collect::<Vec<_>>().join(",");
        let controller = self.controller.address;
        let (roles, more) = match id {
            1 => ("broker,controller", format!(",CONTROLLER://{controller}")),
            _ => ("broker", String::new()),
        };
        let users = ["app", "reader", "writer", "barred"].map(|user| format!("user_{user}=\"{PASSWORD}\"")).join(" ");
        let modules = [
            ("plain", format!("plain.PlainLoginModule required {users}")),
            ("scram-sha-256", "scram.ScramLoginModule required".into()),
            ("scram-sha-512", "scram.ScramLoginModule required".into()),
            // Kafka's own validator for unsigned tokens, which checks their subject and their expiry.
            ("oauthbearer", "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=app".into()),
        ];
        let logins = ["sasl", "sasltls"].iter().flat_map(|listener| {
            modules.iter().map(move |(mechanism, module)| {
                format!(
                    "listener.name.{listener}.{mechanism}.sasl.jaas.config=org.apache.kafka.common.security.{module};"
                )
            })
        });
        let (logins, folder, replicas) = (logins.collect::<Vec<_>>().join("\n"), folder.display(), self.nodes.len());
        let in_sync = replicas.min(2);
        format!(
            "node.id={id}
             process.roles={roles}
             controller.quorum.voters=1@{controller}
             controller.listener.names=CONTROLLER
             inter.broker.listener.name=PLAIN
             listeners={listeners}{more}
             advertised.listeners={listeners}
             listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAIN:PLAINTEXT,SASL:SASL_PLAINTEXT,SASLTLS:SASL_SSL,MUTUAL:SSL
             log.dirs={folder}/data
             num.network.threads=1
             num.io.threads=4

             sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
             {logins}
             connections.max.reauth.ms=3600000
             ssl.keystore.type=PEM
             ssl.keystore.location={folder}/broker.pem
             ssl.truststore.type=PEM
             ssl.truststore.location={folder}/ca.pem
             listener.name.mutual.ssl.client.auth=required
             authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
             super.users=User:ANONYMOUS;User:app;User:CN=app

             min.insync.replicas={in_sync}
             offsets.topic.replication.factor={replicas}
             offsets.topic.num.partitions={replicas}
             transaction.state.log.replication.factor={replicas}
             transaction.state.log.min.isr={in_sync}
             transaction.state.log.num.partitions={replicas}

             # Tests give their messages any time, and do not wait minutes for the broker's chores.
             log.retention.ms=-1
             log.message.timestamp.after.max.ms={}
             log.initial.task.delay.ms=0
             log.retention.check.interval.ms=500
             log.cleaner.backoff.ms=500
             log.cleaner.dedupe.buffer.size=2097152
             log.index.size.max.bytes=65536
             transaction.abort.timed.out.transaction.cleanup.interval.ms=500
             group.initial.rebalance.delay.ms=0",
            i64::MAX
        )
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.process.lock().unwrap().take().map(|mut shell| shell.wait());
        fs::remove_dir_all(&self.folder).ok();
    }
}
