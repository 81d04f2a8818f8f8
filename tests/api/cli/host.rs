//! A simulated host that runs the CLI client: a temporary directory, a hostname and a server URL.

use std::{
    fmt,
    fs::File,
    ops::Deref,
    os::unix::process::CommandExt,
    process::{Child, Command, Output},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};

use crate::support::*;

pub const NOBODY: u32 = 65534;

/// One certificate with its key, and an `on_change` command that counts its invocations.
pub const WEB_DOCUMENT: &str = "
x509_certificates:
  web:
    spec: {sans: [web.internal]}
    files:
      key: {path: tls/web.key}
      fullchain: {path: tls/web.crt}
    on_change: [sh, -c, 'echo >> reloads']
";

/// Dereferences to its directory: `host.read("tls/web.crt")`.
pub struct Host {
    files: ScratchDir,
    name: String,
    client: Client,
}

impl Host {
    pub fn new(client: &Client, document: &str) -> Self {
        Self::with_name("alpha", client, document)
    }

    pub fn with_name(name: &str, client: &Client, document: &str) -> Self {
        let host = Self { files: ScratchDir::new(), name: name.into(), client: client.clone() };
        host.write_document(document);
        host
    }

    pub fn write_document(&self, text: &str) {
        self.write("new.yaml", text);
        std::fs::rename(self.path("new.yaml"), self.path("certs.yaml")).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program_command(env!("CARGO_BIN_EXE_steadycert"));
        command.args(arguments);
        command
    }

    /// Builds a command for any program, with the client's working directory and environment.
    pub fn program_command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("HOME", self.path(""));
        command.env("STEADYCERT_URL", &self.client.url).env("STEADYCERT_HOSTNAME", &self.name);
        command.envs(self.client.token.iter().map(|token| ("STEADYCERT_TOKEN", token)));
        command.current_dir(self.path("")).stdin(std::process::Stdio::null());
        command
    }

    pub fn run_cli(&self, arguments: &[&str]) -> CliOutput {
        CliOutput::capture(&mut self.command(arguments))
    }

    pub fn apply_command(&self, flags: &[&str]) -> Command {
        self.command(&[&["apply", "-f", "certs.yaml"], flags].concat())
    }

    pub fn apply(&self, flags: &[&str]) -> CliOutput {
        CliOutput::capture(&mut self.apply_command(flags))
    }

    /// Runs `apply --json`, which must succeed, and returns the report.
    #[track_caller]
    pub fn apply_json(&self, flags: &[&str]) -> Value {
        self.apply(&[&["--json"], flags].concat()).assert_exit_code(0).json()
    }

    /// Runs `apply` without privileges. If the tests run as root, chowns the directory to `nobody` and runs as that
    /// user.
    pub fn apply_unprivileged(&self, flags: &[&str]) -> CliOutput {
        if !geteuid().is_root() {
            return self.apply(flags);
        }
        // Other users may not have access to the build directory.
        let binary = env!("CARGO_BIN_EXE_steadycert");
        self.run_shell(&format!("chown -R {NOBODY}:{NOBODY} ."));
        let binary_directory = ScratchDir::new();
        binary_directory.run_shell(&format!("chmod 755 .; install -m 755 '{binary}' steadycert"));
        let mut command = self.program_command(binary_directory.path("steadycert"));
        CliOutput::capture(command.args(["apply", "-f", "certs.yaml"]).args(flags).uid(NOBODY).gid(NOBODY))
    }

    pub fn spawn(&self, flags: &[&str]) -> BackgroundProcess {
        let output = ScratchDir::new();
        let create_file = |name| File::create(output.path(name)).unwrap();
        let child =
            self.apply_command(flags).stdout(create_file("stdout")).stderr(create_file("stderr")).spawn().unwrap();
        BackgroundProcess { child, output }
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn reload_count(&self) -> usize {
        if self.exists("reloads") { self.read("reloads").lines().count() } else { 0 }
    }

    /// The metadata of every file that a run could modify.
    pub fn snapshot(&self) -> String {
        self.run_shell("find . -mindepth 1 -printf '%p %i %m %U %G %s %T@ %C@\\n' | sort")
    }

    #[track_caller]
    pub fn assert_key_matches(&self, key: &str, certificate: &str) {
        let certificate_key = self.run_shell(&format!("openssl x509 -in {certificate} -noout -pubkey"));
        assert_eq!(self.run_shell(&format!("openssl pkey -in {key} -pubout")), certificate_key);
    }

    #[track_caller]
    pub fn assert_no_temp_files(&self) {
        assert_eq!(self.run_shell("find . -name '.steadycert-*'"), "");
    }
}

impl Deref for Host {
    type Target = ScratchDir;

    fn deref(&self) -> &ScratchDir {
        &self.files
    }
}

pub struct CliOutput {
    /// `None` if a signal terminated the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CliOutput {
    pub fn capture(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        Self {
            code: status.code(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr: String::from_utf8(stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit code {code}, got {self:?}");
        self
    }

    #[track_caller]
    pub fn assert_fails_with(self, message: &str) -> Self {
        assert_contains(&self.stderr, message);
        self.assert_exit_code(1)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("stdout is not a single JSON value: {self:?}"))
    }
}

impl fmt::Debug for CliOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {:?}:\n{:.4000}\n{:.4000}", self.code, self.stdout, self.stderr)
    }
}

/// A running `apply` process, which is killed on drop.
pub struct BackgroundProcess {
    child: Child,
    pub output: ScratchDir,
}

impl BackgroundProcess {
    pub fn send_signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().try_into().unwrap()), signal).unwrap();
    }

    pub async fn wait_for_output(&self, stream: &str, text: &str) {
        wait_until(text, async || self.output.read(stream).contains(text).then_some(())).await;
    }

    pub async fn wait_for_exit(mut self) -> CliOutput {
        let status = wait_until("the process to exit", async || self.child.try_wait().unwrap()).await;
        CliOutput { code: status.code(), stdout: self.output.read("stdout"), stderr: self.output.read("stderr") }
    }
}

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
