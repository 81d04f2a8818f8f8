//! Runs the server until the process receives SIGTERM or SIGINT.

use super::args::ServeArgs;
use super::banner::print_banner;
use crate::server::{JobMode, Server, ShutdownSignal};
use crate::service::Clock;

pub async fn run_server(args: ServeArgs) -> anyhow::Result<()> {
    args.logging.init_logging();
    let shutdown = ShutdownSignal::register()?;
    let server = Server::start(args.into_config()?, Clock::system(), JobMode::Background).await?;
    tracing::info!(
        url = server.url(),
        database = server.storage().location.to_string(),
        version = env!("CARGO_PKG_VERSION"),
        "ready"
    );
    print_banner(&server).await;
    shutdown.wait().await;
    tracing::info!("stopping");
    server.stop().await;
    tracing::info!("stopped");
    Ok(())
}
