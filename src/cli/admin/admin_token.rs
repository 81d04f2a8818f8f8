//! `steadycert admin-token`.

use crate::cli::storage::StorageArgs;
use crate::server::{AtomicFile, generate_admin_token_line};

#[derive(clap::Subcommand)]
pub enum AdminTokenCommand {
    /// Write a new admin token to the token file, and invalidate the old token immediately
    #[command(before_help = "Example:\n  steadycert admin-token reset --data-dir /var/lib/steadycert")]
    Reset(StorageArgs),
}

impl AdminTokenCommand {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Reset(args) = self;
        let storage = args.into_storage()?;
        let service = storage.open_existing().await?;
        let token_line = generate_admin_token_line();
        // Write the temporary file first, so that the old token stays valid if the directory is not writable.
        let file = AtomicFile::new(&storage.admin_token_file, token_line.as_bytes())?;
        service.admin.reset_admin_token(token_line.trim()).await?;
        file.persist()?;
        service.close().await;
        println!(
            "Wrote a new admin token to {}. The old token is no longer valid.",
            storage.admin_token_file.display()
        );
        Ok(())
    }
}
