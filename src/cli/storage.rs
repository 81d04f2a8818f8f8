//! The flags that locate the database, the master key and the admin token.

use std::path::{self, PathBuf};

use anyhow::{Context, anyhow};

use crate::server::Storage;
use crate::store::Location;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Storage")]
pub struct StorageArgs {
    /// The data directory [default: the platform's data directory, such as ~/.local/share/steadycert]
    #[arg(long, env = "STEADYCERT_DATA_DIR", value_name = "DIRECTORY")]
    data_dir: Option<PathBuf>,
    /// postgres://… or sqlite://FILE [default: SQLite in the data directory]
    #[arg(long, env = "STEADYCERT_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// The key that encrypts all private keys [default: master.key in the data directory]
    #[arg(long, env = "STEADYCERT_MASTER_KEY_FILE", value_name = "FILE")]
    master_key_file: Option<PathBuf>,
    /// The admin token of a new database; generated if missing [default: admin.token in the data directory]
    #[arg(long, env = "STEADYCERT_ADMIN_TOKEN_FILE", value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
}

impl StorageArgs {
    /// Applies the defaults and makes the file paths absolute.
    pub fn into_storage(self) -> anyhow::Result<Storage> {
        let data_directory = self.data_dir.or_else(|| Some(dirs::data_dir()?.join("steadycert")));
        let data_directory = path::absolute(data_directory.context("there is no home directory: pass --data-dir")?)?;
        let resolve_path = |path: Option<PathBuf>, default_name| {
            path::absolute(path.unwrap_or_else(|| data_directory.join(default_name)))
        };
        Ok(Storage {
            // Not parsed by clap, whose error message would include the URL and its password.
            location: match self.database_url {
                Some(url) => url.parse().map_err(|error| anyhow!("--database-url: {error}"))?,
                None => Location::Sqlite(data_directory.join("steadycert.db")),
            },
            master_key_file: resolve_path(self.master_key_file, "master.key")?,
            admin_token_file: resolve_path(self.admin_token_file, "admin.token")?,
            data_directory,
        })
    }
}
