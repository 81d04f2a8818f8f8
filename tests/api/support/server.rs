//! Runs the real binary on a free loopback port until it is dropped.

use std::{
    fs::File,
    ops::Deref,
    process::{Child, Command, ExitStatus},
    sync::Arc,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{Client, Metrics, ScratchDir, TestEnvironment, wait_until};

/// Dereferences to the admin client: `server.get("/v1/…")`.
pub struct Server {
    process: Process,
    pub env: Arc<TestEnvironment>,
    pub client: Client,
    flags: Vec<String>,
}

impl Server {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    pub async fn start_with(flags: &[&str]) -> Self {
        Self::start_on(&TestEnvironment::new().await, flags).await
    }

    pub async fn start_on(env: &Arc<TestEnvironment>, flags: &[&str]) -> Self {
        let server = Self::start_command(env, build_serve_command(env, flags)).await;
        Self { flags: flags.iter().map(|&flag| flag.to_owned()).collect(), ..server }
    }

    /// Runs a `serve` command that the test has built.
    pub async fn start_command(env: &Arc<TestEnvironment>, command: Command) -> Self {
        let mut process = Process::spawn(command);
        let url = process.wait_for_url().await.unwrap_or_else(|| panic!("the server did not start"));
        Self { process, env: env.clone(), client: env.client(&url), flags: Vec::new() }
    }

    /// Asserts that startup fails, and returns the server's stderr.
    pub async fn assert_start_fails(env: &TestEnvironment, flags: &[&str]) -> String {
        let mut process = Process::spawn(build_serve_command(env, flags));
        assert_eq!(process.wait_for_url().await, None, "the server started");
        assert!(!process.wait_for_exit().await.success());
        process.output.read("stderr")
    }

    /// Starts another process with the same flags and database.
    pub async fn start_replica(&self) -> Self {
        Self::start_on(&self.env, &self.flags.iter().map(String::as_str).collect::<Vec<_>>()).await
    }

    /// Stops the server if it is running, and starts it again on a new port.
    pub async fn restart(&mut self) {
        self.terminate().await;
        *self = self.start_replica().await;
    }

    /// Sends SIGTERM and waits for the process to exit.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.process.send_signal(Signal::SIGTERM);
        self.process.wait_for_exit().await
    }

    /// Sends SIGKILL and waits for the process to exit.
    pub async fn kill(&mut self) {
        self.process.send_signal(Signal::SIGKILL);
        self.process.wait_for_exit().await;
    }

    /// Returns stdout up to and including the final line, the curl command.
    pub async fn wait_for_banner(&self) -> String {
        let is_complete = |text: &String| text.contains("curl ") && text.ends_with('\n');
        wait_until("the banner", async || Some(self.process.output.read("stdout")).filter(is_complete)).await
    }

    /// Requires `--metrics-listen`.
    pub async fn scrape_metrics(&self) -> Metrics {
        let banner = self.wait_for_banner().await;
        Metrics::scrape(banner.split_whitespace().find_map(|word| word.strip_suffix("/metrics")).unwrap()).await
    }

    /// The peak resident set size (`VmHWM`). Linux only.
    pub fn peak_rss_mib(&self) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.child.id())).unwrap();
        let kib = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
        kib.unwrap().parse::<usize>().unwrap() / 1024
    }

    /// Returns what the server has written to stderr so far.
    pub fn read_logs(&self) -> String {
        self.process.output.read("stderr")
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

fn build_serve_command(env: &TestEnvironment, flags: &[&str]) -> Command {
    let mut command = env.command(&["serve"]);
    if !flags.iter().any(|flag| flag.starts_with("--listen")) {
        command.arg("--listen=127.0.0.1:0");
    }
    command.args(flags);
    command
}

/// A `serve` process with captured output, for tests that build the command themselves.
pub struct Process {
    child: Child,
    output: ScratchDir,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        let output = ScratchDir::new();
        let create_file = |name| File::create(output.path(name)).unwrap();
        Self { child: command.stdout(create_file("stdout")).stderr(create_file("stderr")).spawn().unwrap(), output }
    }

    /// Waits until the process listens. Returns `None` if it exits first.
    pub async fn wait_for_url(&mut self) -> Option<String> {
        wait_until("the server to start", async || match self.output.read("stdout").split_once('\n') {
            Some((line, _)) => Some(Some(line.strip_prefix("steadycert is listening on ").expect(line).to_owned())),
            None => self.child.try_wait().unwrap().map(|_| None),
        })
        .await
    }

    /// Returns what the process has written to stderr so far.
    pub fn read_logs(&self) -> String {
        self.output.read("stderr")
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    fn send_signal(&mut self, signal: Signal) {
        // After the child is reaped, its PID may be reused.
        if self.child.try_wait().unwrap().is_none() {
            kill(Pid::from_raw(self.child.id().try_into().unwrap()), signal).unwrap();
        }
    }

    async fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the server to stop", async || self.child.try_wait().unwrap()).await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let logs = self.output.read("stderr");
            let lines: Vec<&str> = logs.lines().collect();
            eprintln!("last lines of the server log:\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}
