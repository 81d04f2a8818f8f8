//! The commands that read or revoke resources on a server.

use super::{get, list, revoke};

#[derive(clap::Subcommand)]
pub enum ClientCommand {
    /// List certificates, issuers, policies, provisioners or tokens
    #[command(before_help = list::EXAMPLE)]
    List(list::ListArgs),
    /// Show one certificate, issuer, policy, provisioner or token
    #[command(before_help = get::EXAMPLE)]
    Get(get::GetArgs),
    /// Revoke all certificates of a name, or one certificate by its serial number
    #[command(before_help = revoke::EXAMPLE)]
    Revoke(revoke::RevokeArgs),
}

impl ClientCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::List(args) => args.run().await,
            Self::Get(args) => args.run().await,
            Self::Revoke(args) => args.run().await,
        }
    }
}
