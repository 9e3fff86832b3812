//! A web service that follows its files and a config server. Start `confluo serve --dir examples/config --no-auth`,
//! then `cargo run -p confluo-client --all-features --example service`, and edit the server's files.

use axum::routing::get;
use confluo_client::{Changed, Config};
use tracing_subscriber::prelude::*;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let config = Config::builder()
        .resource("application.yml", include_bytes!("application.yml"))
        .default("spring.config.import", "optional:configserver:http://127.0.0.1:8888")
        .default("server.port", 8080)
        .load()?;
    tracing_subscriber::registry().with(config.log_filter()?).with(tracing_subscriber::fmt::layer()).init();
    config.events().listen(|changed: &Changed| println!("changed: {}", changed.keys.join(", ")));

    let greeting = config.live::<String>("greeting")?;
    let app = axum::Router::new()
        .route("/", get(async move || greeting.read().clone()))
        // It listens on the loopback address only. Elsewhere, check a credential here.
        .merge(config.actuator(|_| true));
    let port: u16 = config.environment().bind("server.port")?;
    Ok(axum::serve(tokio::net::TcpListener::bind(("127.0.0.1", port)).await?, app).await?)
}
