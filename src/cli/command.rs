//! The top-level parser, and the dispatch to each command.

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::{admin, apply, client, health, serve};

/// A certificate authority for X.509 and SSH that reissues a certificate only when necessary
#[derive(Parser)]
#[command(name = "steadycert", version, before_help = EXAMPLE)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLE: &str = "\
Example:
  steadycert serve                        # start a CA and print an example curl command
  steadycert apply -f certificates.yaml   # make certificates and their files match a document";

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::ServeArgs>),
    /// Exit with 0 if the server on this host is ready, over HTTP or HTTPS
    #[command(before_help = "Example:\n  steadycert health --listen 0.0.0.0:8740")]
    Health(serve::ListenArgs),
    /// Make the server's resources and the files on this host match a document
    #[command(before_help = apply::EXAMPLE)]
    Apply(apply::ApplyArgs),
    #[command(flatten)]
    Client(client::ClientCommand),
    #[command(flatten)]
    Admin(admin::AdminCommand),
    /// Print a shell completion script
    #[command(
        before_help = "Example:\n  steadycert completions bash > ~/.local/share/bash-completion/completions/steadycert"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub fn run(self) -> ExitCode {
        let run = || tokio::runtime::Builder::new_multi_thread().enable_all().build()?.block_on(self.command.run());
        run().unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        })
    }
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(args) => serve::run_server(*args).await?,
            Self::Health(args) => health::check_health(args).await?,
            Self::Apply(args) => return apply::run_apply(args).await,
            Self::Client(command) => command.run().await?,
            Self::Admin(command) => command.run().await?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "steadycert", &mut script);
                std::io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
