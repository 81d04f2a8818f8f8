//! A Postgres server that a test can crash, and a proxy to it that injects connection faults.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream, UnixStream},
};

use crate::support::*;

/// Listens only on a Unix socket in its own directory.
pub struct Cluster(ScratchDir);

impl Cluster {
    pub fn start() -> Arc<Self> {
        let cluster = Self(ScratchDir::new());
        cluster.0.run_shell("test $EUID != 0 || chown nobody .");
        cluster.0.run_shell(&build_postgres_command(
            "initdb",
            "--username steadycert --auth trust --encoding UTF8 --locale C --no-sync",
        ));
        cluster.start_server();
        Arc::new(cluster)
    }

    /// Starts a streaming replica of this cluster.
    pub fn start_standby(&self) -> Self {
        let standby = Self(ScratchDir::new());
        standby.0.run_shell("test $EUID != 0 || chown nobody .");
        let options = format!("--dbname '{}' --write-recovery-conf --checkpoint fast --no-sync", self.get_url());
        standby.0.run_shell(&build_postgres_command("pg_basebackup", &options));
        standby.start_server();
        standby
    }

    /// Contains the socket and the data directory, `data`.
    pub fn files(&self) -> &ScratchDir {
        &self.0
    }

    #[track_caller]
    pub fn run_sql(&self, statements: &str) -> String {
        self.0.write("statements.sql", statements);
        self.0.run_shell(&format!("psql -XqAt -v ON_ERROR_STOP=1 '{}' <statements.sql", self.get_url()))
    }

    /// Changes a setting in all sessions, without closing them.
    pub async fn change_setting(&self, name: &str, value: &str) {
        self.run_sql(&format!("ALTER SYSTEM SET {name} = '{value}'; SELECT pg_reload_conf()"));
        // The postmaster signals every existing session before it starts one that has the new value.
        wait_until(name, async || (self.run_sql(&format!("SHOW {name}")).trim() == value).then_some(())).await;
    }

    pub fn start_server(&self) {
        self.start_server_with("");
    }

    pub fn start_server_with(&self, extra_options: &str) {
        let options = format!("-k $PWD -p 5432 -c listen_addresses= -c fsync=off {extra_options}");
        self.0.run_shell(&build_postgres_command("pg_ctl", &format!("start --wait --log log --options \"{options}\"")));
    }

    /// The shutdown mode `immediate` simulates a crash.
    pub fn stop_server(&self, mode: &str) {
        self.0.run_shell(&build_postgres_command("pg_ctl", &format!("stop --wait --mode {mode}")));
    }

    pub fn get_url(&self) -> String {
        format!("postgres://steadycert@localhost:5432/postgres?host={}", self.0.path("").display())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.0.try_shell(&build_postgres_command("pg_ctl", "stop --wait --mode immediate"));
    }
}

/// Runs `program` as `nobody` if the tests run as root, because Postgres cannot run as root.
fn build_postgres_command(program: &str, arguments: &str) -> String {
    format!("$(test $EUID != 0 || echo runuser -u nobody --) \"$(command -v {program})\" --pgdata data {arguments}")
}

/// A fault on the first connection on which Postgres sends `trigger`. The proxy does not forward that message.
#[derive(Clone, Copy)]
pub struct ConnectionFault {
    pub trigger: &'static str,
    pub kind: FaultKind,
}

#[derive(Clone, Copy)]
pub enum FaultKind {
    /// Closes both sockets.
    Disconnect,
    /// Stops forwarding, and leaves both sockets open.
    Stall,
}

pub struct Proxy {
    pub url: String,
    socket: Arc<Mutex<PathBuf>>,
    next_fault: Arc<Mutex<Option<ConnectionFault>>>,
}

impl Proxy {
    pub async fn start(cluster: &Cluster) -> Self {
        let (listener, socket) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), cluster.0.path(".s.PGSQL.5432"));
        let url = format!("postgres://steadycert@{}/postgres?sslmode=disable", listener.local_addr().unwrap());
        let proxy = Self { url, socket: Arc::new(Mutex::new(socket)), next_fault: Arc::default() };
        let (socket, next_fault) = (proxy.socket.clone(), proxy.next_fault.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let socket = socket.lock().unwrap().clone();
                tokio::spawn(relay(client, UnixStream::connect(&socket).await.unwrap(), next_fault.clone()));
            }
        });
        proxy
    }

    /// Sends new connections to `cluster`. Existing connections stay open.
    pub fn redirect_to(&self, cluster: &Cluster) {
        *self.socket.lock().unwrap() = cluster.0.path(".s.PGSQL.5432");
    }

    /// Arms `fault`, and waits until it is triggered.
    pub async fn inject_fault(&self, fault: ConnectionFault) {
        *self.next_fault.lock().unwrap() = Some(fault);
        wait_until(fault.trigger, async || self.next_fault.lock().unwrap().is_none().then_some(())).await;
    }
}

async fn relay(
    mut client: TcpStream,
    mut postgres: UnixStream,
    next_fault: Arc<Mutex<Option<ConnectionFault>>>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    let (mut request_buffer, mut response_buffer) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = client.read(&mut request_buffer) => match length? {
                0 => return Ok(()),
                length => postgres.write_all(&request_buffer[..length]).await?,
            },
            length = postgres.read(&mut response_buffer) => {
                let response = &response_buffer[..length?];
                let is_triggered = |fault: &mut ConnectionFault| {
                    response.windows(fault.trigger.len()).any(|window| window == fault.trigger.as_bytes())
                };
                let fault = next_fault.lock().unwrap().take_if(is_triggered);
                match fault {
                    Some(ConnectionFault { kind: FaultKind::Stall, .. }) => std::future::pending().await,
                    None if !response.is_empty() => client.write_all(response).await?,
                    _ => return Ok(()),
                }
            }
        }
    }
}
