//! A per-test database on the Postgres server at `STEADYCERT_TEST_POSTGRES`.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use url::Url;

pub struct PostgresDatabase {
    pub url: String,
    server_url: String,
    name: String,
}

impl PostgresDatabase {
    /// Returns `None` if the tests run on SQLite.
    pub async fn create() -> Option<Self> {
        let server_url = std::env::var("STEADYCERT_TEST_POSTGRES").ok()?;
        let name = format!("steadycert_test_{:016x}", fastrand::u64(..));
        execute_statement(&server_url, format!("CREATE DATABASE {name}"))
            .await
            .expect("cannot create a database on STEADYCERT_TEST_POSTGRES");
        let mut url = Url::parse(&server_url).unwrap();
        url.set_path(&name);
        Some(Self { url: url.into(), server_url, name })
    }
}

impl Drop for PostgresDatabase {
    fn drop(&mut self) {
        let drop_database = execute_statement(&self.server_url, format!("DROP DATABASE {} WITH (FORCE)", self.name));
        // `block_on` cannot be nested in the test's runtime, so use another thread.
        let build_runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        if let Ok(Err(error)) =
            std::thread::scope(|scope| scope.spawn(|| build_runtime().block_on(drop_database)).join())
        {
            eprintln!("cannot drop the database {}: {error}", self.name);
        }
    }
}

fn execute_statement(url: &str, statement: String) -> impl Future<Output = sqlx::Result<()>> + Send {
    let url = url.to_owned();
    async move {
        let mut connection = PgConnection::connect(&url).await?;
        sqlx::query(AssertSqlSafe(statement)).execute(&mut connection).await?;
        connection.close().await
    }
}
