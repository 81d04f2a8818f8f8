//! A temporary directory in which external tools generate test input and verify the server's output.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use tempfile::TempDir;

pub struct ScratchDir(TempDir);

pub struct ShellOutput {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl ScratchDir {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("steadycert-").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes the file with mode 0600, which ssh requires for a private key.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o600)).unwrap();
    }

    #[track_caller]
    pub fn read_bytes(&self, name: &str) -> Vec<u8> {
        match fs::read(self.path(name)) {
            Ok(bytes) => bytes,
            Err(error) => panic!("{name}: {error}"),
        }
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.read_bytes(name)).into_owned()
    }

    #[track_caller]
    pub fn file_mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }

    /// Runs a shell script that must succeed, and returns its stdout.
    #[track_caller]
    pub fn run_shell(&self, script: &str) -> String {
        let ShellOutput { succeeded, stdout, stderr } = self.try_shell(script);
        assert!(succeeded, "failed: {script}\n{stdout}{stderr}");
        stdout
    }

    /// Runs a shell script that must fail, and returns its stdout and stderr.
    #[track_caller]
    pub fn assert_shell_fails(&self, script: &str) -> String {
        let ShellOutput { succeeded, stdout, stderr } = self.try_shell(script);
        assert!(!succeeded, "succeeded: {script}\n{stdout}{stderr}");
        assert!(!stderr.contains("command not found"), "{stderr}");
        stdout + &stderr
    }

    /// Generates the private key file `name` with OpenSSL, and returns its public key as PEM.
    #[track_caller]
    pub fn generate_openssl_key(&self, name: &str) -> String {
        self.run_shell(&format!(
            "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out {name}; openssl pkey -in {name} -pubout"
        ))
    }

    /// Generates the private key file `name` with ssh-keygen, and returns its public key in OpenSSH format.
    #[track_caller]
    pub fn generate_ssh_key(&self, name: &str) -> String {
        self.run_shell(&format!("ssh-keygen -q -t ed25519 -N '' -C test -f {name}; cat {name}.pub"))
    }

    /// Runs a shell script that may fail.
    pub fn try_shell(&self, script: &str) -> ShellOutput {
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script]).current_dir(self.0.path()).stdin(Stdio::null());
        // OpenSSL does not support `no_proxy=*`.
        bash.env("no_proxy", "*").env_remove("http_proxy").env_remove("HTTP_PROXY");
        let output = bash.env("TZ", "UTC").env_remove("SSH_AUTH_SOCK").output().unwrap();
        let to_text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        ShellOutput {
            succeeded: output.status.success(),
            stdout: to_text(&output.stdout),
            stderr: to_text(&output.stderr),
        }
    }
}
