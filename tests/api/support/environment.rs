//! One installation: a data directory and a database, which outlive the servers that use them.

use std::{
    process::{Command, Output, Stdio},
    sync::Arc,
};

use super::{Client, ScratchDir, database::PostgresDatabase};

/// A shell expression for the path of the SQLite file in the data directory.
const SQLITE_FILE: &str = "$(grep -la '^SQLite format 3' data/* | grep -v -- -wal)";

pub struct TestEnvironment {
    /// Contains the data directory, `data`.
    pub files: ScratchDir,
    postgres: Option<PostgresDatabase>,
}

impl TestEnvironment {
    /// Creates an empty environment. On Postgres, also generates the master key that the first server requires.
    pub async fn new() -> Arc<Self> {
        let env = Self { files: ScratchDir::new(), postgres: PostgresDatabase::create().await };
        if env.postgres.is_some() {
            env.files.run_shell("mkdir -m 700 data");
            let output = env.generate_master_key("data/master.key");
            assert!(output.status.success(), "master-key new: {output:?}");
        }
        Arc::new(env)
    }

    pub fn generate_master_key(&self, file: &str) -> Output {
        steadycert_command().args(["master-key", "new"]).arg(self.files.path(file)).output().unwrap()
    }

    /// Creates an environment that uses SQLite even if the suite runs on Postgres.
    pub fn with_sqlite() -> Arc<Self> {
        Arc::new(Self { files: ScratchDir::new(), postgres: None })
    }

    /// Runs a subcommand that must succeed, and returns its stdout and stderr.
    #[track_caller]
    pub fn run_cli(&self, arguments: &[&str]) -> String {
        self.run_with_exit_code(0, arguments)
    }

    /// Runs a subcommand that must fail, and returns its stdout and stderr.
    #[track_caller]
    pub fn assert_cli_fails(&self, arguments: &[&str]) -> String {
        self.run_with_exit_code(1, arguments)
    }

    #[track_caller]
    fn run_with_exit_code(&self, exit_code: i32, arguments: &[&str]) -> String {
        let result = self.command(arguments).output().unwrap();
        let output = String::from_utf8_lossy(&[result.stdout, result.stderr].concat()).into_owned();
        assert_eq!(result.status.code(), Some(exit_code), "{arguments:?}: {output}");
        output
    }

    /// Runs SQL with `sqlite3` or `psql`, and returns one line per row.
    #[track_caller]
    pub fn run_sql(&self, statements: &str) -> String {
        self.files.write("statements.sql", statements);
        self.files.run_shell(&match self.postgres_url() {
            None => "sqlite3 -bail -cmd '.timeout 10000' data/steadycert.db <statements.sql".into(),
            Some(url) => format!("psql -XqAt -v ON_ERROR_STOP=1 '{url}' <statements.sql"),
        })
    }

    /// Installs a trigger that fails `statement` on the rows of `table` that match `condition`. Returns the SQL that
    /// removes the trigger.
    pub fn inject_write_failure(&self, statement: &str, table: &str, condition: &str) -> String {
        let trigger =
            format!("CREATE TRIGGER fail_write BEFORE {statement} ON {table} FOR EACH ROW WHEN ({condition})");
        let (create_sql, cleanup_sql) = match self.postgres_url() {
            None => {
                (format!("{trigger} BEGIN SELECT raise(FAIL, 'injected failure'); END;"), "DROP TRIGGER fail_write")
            }
            Some(_) => (
                format!(
                    "CREATE FUNCTION fail_write() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                     {trigger} EXECUTE FUNCTION fail_write();"
                ),
                "DROP FUNCTION fail_write CASCADE",
            ),
        };
        self.run_sql(&create_sql);
        cleanup_sql.into()
    }

    pub fn postgres_url(&self) -> Option<&str> {
        self.postgres.as_ref().map(|postgres| postgres.url.as_str())
    }

    /// The flags that select this environment's data directory and database.
    pub fn flags(&self) -> Vec<String> {
        let data_dir = format!("--data-dir={}", self.files.path("data").display());
        [data_dir].into_iter().chain(self.postgres_url().map(|url| format!("--database-url={url}"))).collect()
    }

    /// Builds a command that runs the binary with `arguments` in this environment.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = steadycert_command();
        command.args(arguments).current_dir(self.files.path(""));
        // These two subcommands accept a file and no database flags.
        if !matches!(arguments, ["master-key", "new" | "add", ..]) {
            command.args(self.flags());
        }
        command
    }

    pub fn admin_token(&self) -> String {
        self.files.read("data/admin.token").trim().to_owned()
    }

    /// A snapshot that changes with every database write, even one that stores identical values.
    pub fn physical_state(&self) -> String {
        self.files.run_shell(&match self.postgres_url() {
            None => format!(
                "file={SQLITE_FILE}; cat \"$file\" \"$file\"-wal* 2>/dev/null | openssl sha256 || test -s \"$file\""
            ),
            Some(url) => format!(
                r"psql -X -v ON_ERROR_STOP=1 '{url}' <<'SQL'
                  SELECT format('SELECT ctid, xmin, t FROM %I t ORDER BY 1', tablename)
                  FROM pg_tables WHERE schemaname = 'public' ORDER BY 1 \gexec{}",
                "\nSQL"
            ),
        })
    }

    /// Returns the database contents as SQL text, with binary values in hex.
    pub fn dump_database(&self) -> String {
        self.files.run_shell(&match self.postgres_url() {
            None => format!("sqlite3 -cmd '.timeout 10000' \"{SQLITE_FILE}\" .dump"),
            // Recent versions of pg_dump add `\restrict` lines with a random key.
            Some(url) => format!("pg_dump '{url}' | grep -Ev '^.(un)?restrict '"),
        })
    }

    /// An admin client for the server at `url`. It trusts the roots that the server wrote to `data/ca.pem`.
    pub fn client(&self, url: &str) -> Client {
        Client::new(url, &self.admin_token(), &std::fs::read(self.files.path("data/ca.pem")).unwrap_or_default())
    }
}

/// Builds a command for the binary, without the developer's `STEADYCERT_*` environment variables.
pub fn steadycert_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_steadycert"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"STEADYCERT_")) {
        command.env_remove(name);
    }
    command.env("no_proxy", "*").env("NO_PROXY", "*").stdin(Stdio::null());
    command
}
