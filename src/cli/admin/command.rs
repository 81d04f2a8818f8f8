//! The list of admin commands.

use super::admin_token::AdminTokenCommand;
use super::backup::{BackupArgs, RestoreArgs};
use super::master_key::MasterKeyCommand;

#[derive(clap::Subcommand)]
pub enum AdminCommand {
    /// Write the whole database to one file, without the master key; servers can keep running
    #[command(before_help = "Example:\n  steadycert backup --data-dir /var/lib/steadycert steadycert.backup")]
    Backup(BackupArgs),
    /// Restore a backup into a new SQLite or Postgres database
    #[command(before_help = "Example:\n  steadycert restore --master-key-file master.key steadycert.backup")]
    Restore(RestoreArgs),
    /// Manage the master key, which encrypts all private keys
    #[command(subcommand, before_help = "Example:\n  steadycert master-key new /etc/steadycert/master.key")]
    MasterKey(MasterKeyCommand),
    /// Manage the admin token
    #[command(subcommand, before_help = "Example:\n  steadycert admin-token reset")]
    AdminToken(AdminTokenCommand),
}

impl AdminCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Backup(args) => args.run().await,
            Self::Restore(args) => args.run().await,
            Self::MasterKey(command) => command.run().await,
            Self::AdminToken(command) => command.run().await,
        }
    }
}
