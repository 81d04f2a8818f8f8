//! Connects a real ssh client to a real sshd on a loopback port, as the user who runs the tests.

use std::{
    fs::File,
    net::TcpListener,
    os::fd::OwnedFd,
    process::{Command, Stdio},
    thread,
};

use super::{Client, ScratchDir, scratch::ShellOutput};

/// The host `host.internal`, which authorizes the principal `alice`. Each side trusts the other only through a CA.
pub struct Sshd {
    files: ScratchDir,
}

impl Sshd {
    /// Trusts the built-in issuers, and presents a new certificate from the `host` issuer.
    pub async fn new(server: &Client) -> Self {
        let sshd = Self { files: ScratchDir::new() };
        let path = "/v1/ssh/certificates/sshd";
        server
            .put_spec(path, serde_json::json!({"type": "host", "principals": ["host.internal"]}))
            .await
            .assert_action("created");
        sshd.install_host_certificate(server, path).await;
        sshd.set_user_ca(&server.download("/v1/ssh/issuers/user/ca.pub").await);
        sshd.set_host_ca(&server.download("/v1/ssh/issuers/host/ca.pub").await);
        sshd.set_user_krl(b"");
        sshd.set_host_krl(b"");
        sshd.files.write("principals", "alice\n");
        let directory = sshd.files.path("").display().to_string();
        let config = format!(
            "HostKey {directory}host\nHostCertificate {directory}host-cert.pub\n\
             TrustedUserCAKeys {directory}users.pub\nAuthorizedPrincipalsFile {directory}principals\n\
             RevokedKeys {directory}users.krl\nAuthorizedKeysFile none\n\
             AuthenticationMethods publickey\nPermitRootLogin yes\nPermitUserRC no\nStrictModes no\nLogLevel VERBOSE\n\
             KexAlgorithms curve25519-sha256\nSetEnv HOME={directory}\n"
        );
        sshd.files.write("sshd_config", config);
        sshd
    }

    /// Uses the key and certificate at `path` as the host key and host certificate.
    pub async fn install_host_certificate(&self, server: &Client, path: &str) {
        self.files.write("host", server.download(format!("{path}/key")).await);
        self.files.write("host-cert.pub", server.download(format!("{path}/cert.pub")).await);
    }

    pub fn set_user_ca(&self, ca_pub: &str) {
        self.files.write("users.pub", ca_pub);
    }

    pub fn set_host_ca(&self, ca_pub: &str) {
        let lines: String = ca_pub.lines().map(|key| format!("@cert-authority *.internal {key}\n")).collect();
        self.files.write("known_hosts", lines);
    }

    pub fn set_user_krl(&self, krl: &[u8]) {
        self.files.write("users.krl", krl);
    }

    pub fn set_host_krl(&self, krl: &[u8]) {
        self.files.write("hosts.krl", krl);
    }

    /// Returns a directory with the key and certificate at `path`, under the file names that ssh expects.
    pub async fn download_identity(server: &Client, path: &str) -> ScratchDir {
        let identity = ScratchDir::new();
        identity.write("id", server.download(format!("{path}/key")).await);
        identity.write("id-cert.pub", server.download(format!("{path}/cert.pub")).await);
        identity
    }

    /// Logs in and runs `echo welcome`. Returns stdout on success, or the logs of both sides on failure.
    pub fn login(&self, identity: &ScratchDir) -> Result<String, String> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut sshd = Command::new(self.files.run_shell("PATH=$PATH:/usr/sbin command -v sshd").trim());
        sshd.args(["-i", "-e", "-f"]).arg(self.files.path("sshd_config"));
        sshd.stderr(File::create(self.files.path("log")).unwrap());
        // Run sshd in inetd mode, so that no other test can take the port and each login rereads the files.
        let sshd_thread = thread::spawn(move || {
            let socket = OwnedFd::from(listener.accept().unwrap().0);
            sshd.stdin(socket.try_clone().unwrap()).stdout(Stdio::from(socket)).status().unwrap()
        });
        let ShellOutput { succeeded, stdout, stderr } = self.files.try_shell(&format!(
            "ssh -F none -p {} -i {} -o IdentitiesOnly=yes -o BatchMode=yes -o StrictHostKeyChecking=yes \
             -o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=none -o RevokedHostKeys=hosts.krl \
             -o HostKeyAlias=host.internal 127.0.0.1 echo welcome",
            address.port(),
            identity.path("id").display(),
        ));
        assert!(succeeded || !self.files.read("log").is_empty(), "ssh did not reach sshd: {stderr}");
        sshd_thread.join().unwrap();
        if succeeded { Ok(stdout) } else { Err(stderr + &self.files.read("log")) }
    }

    #[track_caller]
    pub fn assert_login_succeeds(&self, identity: &ScratchDir) {
        match self.login(identity) {
            Ok(stdout) => assert_eq!(stdout, "welcome\n"),
            Err(logs) => panic!("the login failed:\n{logs}"),
        }
    }

    /// Asserts that the login fails and that the client or server log contains `cause`.
    #[track_caller]
    pub fn assert_login_fails(&self, identity: &ScratchDir, cause: &str) {
        super::assert_contains(&self.login(identity).expect_err("the login succeeded"), cause);
    }
}
