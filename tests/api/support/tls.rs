//! A mutual TLS handshake between `openssl s_server` and `openssl s_client` on a loopback port.

use std::{
    io::{BufRead, BufReader, Read},
    process::{Command, Stdio},
};

use super::{ScratchDir, scratch::ShellOutput};

/// Each side presents and trusts the files that [`super::download_files`] wrote to its directory. The server name is
/// `web.internal`. On failure, returns the output of both sides.
pub fn run_tls_handshake(server: &ScratchDir, client: &ScratchDir) -> Result<(), String> {
    let mut listener = Command::new("openssl")
        .args("s_server -accept 127.0.0.1:0 -naccept 1 -www -Verify 5".split(' '))
        .args(build_credential_options(server).split(' '))
        .current_dir(server.path(""))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(listener.stdout.take().unwrap()).lines().map_while(Result::ok);
    let mut output = String::new();
    if let Some(address) = lines.find_map(|line| Some(line.strip_prefix("ACCEPT ")?.to_owned())) {
        let ShellOutput { stdout, stderr, .. } = client.try_shell(&format!(
            r"printf 'GET / HTTP/1.0\r\n\r\n' |
              openssl s_client -connect {address} -quiet -verify_hostname web.internal {}",
            build_credential_options(client)
        ));
        output = stdout + &stderr;
    }
    listener.kill().and_then(|()| listener.wait()).unwrap();
    listener.stderr.take().unwrap().read_to_string(&mut output).unwrap();
    // In TLS 1.3, only a response proves that the server accepted the client certificate.
    if output.starts_with("HTTP/1.0 200") { Ok(()) } else { Err(output) }
}

fn build_credential_options(directory: &ScratchDir) -> String {
    let chain = if directory.read("chain.pem").is_empty() { "" } else { " -cert_chain chain.pem" };
    format!(
        "-cert cert.pem -key key.pem{chain} -CAfile ca.pem -no-CApath -no-CAstore -x509_strict -verify_return_error"
    )
}
