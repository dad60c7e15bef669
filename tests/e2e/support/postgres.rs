//! A PostgreSQL server of the test's own, which ends with the test.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpStream},
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Mutex, OnceLock},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;
use tempfile::TempDir;

use super::{port::Port, wait};

/// The role that jobs use. It owns the database and is no superuser.
pub const USER: &str = "app";
pub const PASSWORD: &str = "first p@ss'word";
/// The server refuses to run as root, so then it runs as `nobody`.
const NOBODY: u32 = 65534;

pub struct Postgres {
    server: Mutex<Option<Child>>,
    programs: PathBuf,
    port: Port,
    folder: TempDir,
}

impl Postgres {
    /// Without TLS, on loopback. `None`, after a [`super::skip`], where PostgreSQL is not installed.
    pub fn start() -> Option<Self> {
        Self::start_on("127.0.0.1", false)
    }

    /// With `tls`, it accepts nothing else, under a CA that is in its Secret.
    pub fn start_on(ip: &str, tls: bool) -> Option<Self> {
        let (programs, folder) = (programs()?, tempfile::tempdir().unwrap());
        let postgres = Self { server: Mutex::default(), programs, port: Port::reserve(&format!("{ip}:0")), folder };
        let root = postgres.folder.path();
        fs::create_dir(postgres.secret()).unwrap();
        fs::write(postgres.secret().join("password"), PASSWORD).unwrap();
        give_to_server(root);
        postgres.create_data_folder();
        let mut settings = format!(
            "listen_addresses = '{ip}'\nport = {}\nunix_socket_directories = '{}'\nfsync = off\n\
             shared_buffers = 16MB\nwal_level = logical\nmax_prepared_transactions = 2\nTimeZone = 'America/New_York'\n",
            postgres.address().port(),
            root.display(),
        );
        if tls {
            fs::write(postgres.secret().join("ca.crt"), super::minio::issue_certificate(root, ip)).unwrap();
            fs::set_permissions(root.join("private.key"), fs::Permissions::from_mode(0o600)).unwrap();
            give_to_server(&root.join("private.key"));
            settings += "ssl = on\nssl_cert_file = '../public.crt'\nssl_key_file = '../private.key'\n";
        }
        fs::write(root.join("data/postgresql.conf"), settings).unwrap();
        let hosts = if tls { "hostssl" } else { "host" };
        fs::write(
            root.join("data/pg_hba.conf"),
            format!("local all,replication all trust\n{hosts} all all all scram-sha-256\n"),
        )
        .unwrap();
        postgres.resume();
        let role = format!("CREATE ROLE {USER} LOGIN PASSWORD $${PASSWORD}$$; ALTER DATABASE postgres OWNER TO {USER}");
        super::output(postgres.psql("admin").args(["-c", &role]));
        Some(postgres)
    }

    /// `initdb` takes a second of processor time, so it runs once, and later servers get a copy of what it wrote.
    fn create_data_folder(&self) {
        static ARCHIVE: OnceLock<Vec<u8>> = OnceLock::new();
        let root = self.folder.path();
        let archive = ARCHIVE.get_or_init(|| {
            super::output(self.command("initdb").args(["-U", "admin", "-E", "UTF8", "--no-locale", "-N", "data"]));
            super::output(Command::new("tar").args(["-cf", "data.tar", "data"]).current_dir(root));
            fs::read(root.join("data.tar")).unwrap()
        });
        let mut tar = Command::new("tar").args(["-xpf", "-"]).current_dir(root).stdin(Stdio::piped()).spawn().unwrap();
        tar.stdin.take().unwrap().write_all(archive).unwrap();
        assert!(tar.wait().unwrap().success());
    }

    /// A hot standby of this server.
    pub fn standby(&self) -> Self {
        let (programs, folder) = (self.programs.clone(), tempfile::tempdir().unwrap());
        let standby = Self { server: Mutex::default(), programs, port: Port::reserve("127.0.0.1:0"), folder };
        let root = standby.folder.path();
        give_to_server(root);
        let mut backup = standby.command("pg_basebackup");
        backup.args(["-D", "data", "-U", "admin", "-RN", "-c", "fast", "-p", &self.address().port().to_string()]);
        super::output(backup.arg("-h").arg(self.folder.path()));
        let mut settings = File::options().append(true).open(root.join("data/postgresql.conf")).unwrap();
        writeln!(settings, "port = {}\nunix_socket_directories = '{}'", standby.address().port(), root.display())
            .unwrap();
        standby.resume();
        standby
    }

    /// PgBouncer in transaction mode, which hands out its two connections to this server in turn.
    pub fn pooler(&self) -> Option<Pooler> {
        let program = super::program("pgbouncer", "install it, or use tests/run")?;
        let (root, port) = (self.folder.path(), Port::reserve("127.0.0.1:0"));
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
             default_pool_size = 2\nmin_pool_size = 2\nserver_round_robin = 1\n",
            self.address().port(),
            port.address.port(),
        );
        fs::write(root.join("pgbouncer.ini"), settings).unwrap();
        fs::write(root.join("users"), format!("\"{USER}\" \"{PASSWORD}\"\n")).unwrap();
        let process = self.command(program).arg("pgbouncer.ini").stderr(Stdio::null()).spawn().unwrap();
        let pooler = Pooler { process, port };
        wait::until("PgBouncer to listen", wait::PATIENCE, || TcpStream::connect(pooler.port.address).ok());
        Some(pooler)
    }

    /// Runs `statements` as the superuser, in a transaction that stays open.
    pub fn begin(&self, statements: &str) -> Transaction {
        let psql = self.psql("admin").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut transaction = Transaction(psql);
        transaction.run(&format!("BEGIN; {statements}"));
        transaction
    }

    /// Runs statements as the superuser.
    #[track_caller]
    pub fn administer(&self, statements: &str) {
        super::output(self.psql("admin").args(["-c", statements]));
    }

    /// Stops the server's processes until the result is dropped. Its sockets stay open, as in a hang.
    pub fn freeze(&self) -> Frozen {
        let sessions = self.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
        let server = self.server.lock().unwrap().as_ref().unwrap().id() as i32;
        let processes = sessions.lines().map(|pid| pid.parse().unwrap()).chain([server]).map(Pid::from_raw);
        Frozen(processes.filter(|pid| kill(*pid, Signal::SIGSTOP).is_ok()).collect())
    }

    /// Stops only the processes that send changes, which then answer as little as while they decode a large transaction.
    pub fn freeze_replication(&self) -> Frozen {
        let senders = self.sql("SELECT active_pid FROM pg_replication_slots WHERE active");
        let processes = senders.lines().map(|pid| Pid::from_raw(pid.parse().unwrap()));
        Frozen(processes.inspect(|pid| kill(*pid, Signal::SIGSTOP).unwrap()).collect())
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// Without the password, which is in [`Postgres::secret`].
    pub fn url(&self) -> String {
        url_at(self.address())
    }

    /// A folder like a mounted Secret: `password` and, with TLS, `ca.crt`. A test may change it.
    pub fn secret(&self) -> PathBuf {
        self.folder.path().join("secret")
    }

    /// Runs statements as [`USER`], and returns what they printed: a row a line, with `|` between values.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        super::output(self.psql(USER).args(["-c", statements])).trim_end().into()
    }

    /// The rows of `query` as JSON objects.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<Value> {
        let rows = self.sql(&format!("SELECT to_jsonb(result) FROM ({query}) AS result"));
        rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    /// `psql` as `role`, on the server's own socket and in UTC. `admin` is the superuser.
    pub fn psql(&self, role: &str) -> Command {
        let mut psql = Command::new(self.programs.join("psql"));
        psql.env_clear().envs([("PGTZ", "UTC"), ("PGCLIENTENCODING", "UTF8")]).arg("-h").arg(self.folder.path());
        psql.args([
            "-p",
            &self.address().port().to_string(),
            "-U",
            role,
            "-d",
            "postgres",
            "-XAtq",
            "-v",
            "ON_ERROR_STOP=1",
        ]);
        psql
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Stops it as a crash would: connections are cut, and the next start recovers from the log.
    pub fn stop(&self) {
        if let Some(mut server) = self.server.lock().unwrap().take() {
            let _ = kill(Pid::from_raw(server.id() as i32), Signal::SIGQUIT);
            let _ = server.wait();
        }
    }

    /// Stops it as `pg_ctl stop` does, which waits for replication connections.
    pub fn shut_down(&self) {
        let mut server = self.server.lock().unwrap();
        kill(Pid::from_raw(server.as_ref().unwrap().id() as i32), Signal::SIGINT).unwrap();
        let ended = wait::at_most(wait::PATIENCE, || server.as_mut().unwrap().try_wait().unwrap());
        server.take_if(|_| ended.is_some());
        drop(server);
        assert!(ended.is_some(), "PostgreSQL did not shut down");
    }

    pub fn resume(&self) {
        let log = File::options().create(true).append(true).open(self.folder.path().join("log")).unwrap();
        *self.server.lock().unwrap() = Some(self.command("postgres").args(["-D", "data"]).stderr(log).spawn().unwrap());
        let ready = || self.psql("admin").args(["-c", "SELECT"]).output().unwrap().status.success().then_some(());
        assert!(wait::at_most(wait::PATIENCE, ready).is_some(), "PostgreSQL did not start:\n{}", self.log());
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().current_dir(self.folder.path());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct Pooler {
    process: Child,
    port: Port,
}

impl Pooler {
    pub fn url(&self) -> String {
        url_at(self.port.address)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A session of `psql`. Dropping it rolls back.
pub struct Transaction(Child);

impl Transaction {
    /// Returns once the server has run `statements`.
    #[track_caller]
    pub fn run(&mut self, statements: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{statements};\n\\echo done").unwrap();
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "done"), "{statements} failed");
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

pub struct Frozen(Vec<Pid>);

impl Drop for Frozen {
    fn drop(&mut self) {
        self.0.iter().for_each(|pid| _ = kill(*pid, Signal::SIGCONT));
    }
}

/// The URL of a server that is reached at `address`, such as a proxy's.
pub fn url_at(address: SocketAddr) -> String {
    format!("postgres://{USER}@{address}/postgres")
}

fn is_root() -> bool {
    super::output(Command::new("id").arg("-u")).trim() == "0"
}

fn give_to_server(path: &Path) {
    if is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// The folder of the server's programs: where `initdb` on PATH really is, or where `pg_config` says.
fn programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let configured = Command::new("pg_config").arg("--bindir").output().ok();
    let configured = configured.map(|output| PathBuf::from(String::from_utf8_lossy(&output.stdout).trim()));
    let initdb =
        std::env::split_paths(&path).chain(configured).find_map(|folder| folder.join("initdb").canonicalize().ok());
    if initdb.is_none() {
        super::skip("a test that needs PostgreSQL", "install its server, or use tests/run");
    }
    Some(initdb?.parent()?.into())
}
