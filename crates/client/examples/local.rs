//! Files, variables and arguments, with no server: `cargo run -p confluo-client --example local -- --pool.max=0`.

use std::time::Duration;

use confluo_client::{Config, DataSize, Error};

#[derive(Debug, serde::Deserialize)]
struct Pool {
    min: u32,
    max: u32,
    idle_timeout: Duration,
    buffer: DataSize,
}

fn main() -> Result<(), Error> {
    let builder = Config::builder().resource("application.yml", include_bytes!("application.yml"));
    let environment = builder.environment()?;
    let pool = environment.bind_checked("pool", |pool: &Pool, violations| {
        if pool.min > pool.max {
            violations.add("max", "must be at least min");
        }
    })?;
    println!("{} to {} connections, {:?} idle, {} bytes", pool.min, pool.max, pool.idle_timeout, pool.buffer.0);
    environment.explain("pool.max").iter().for_each(|explanation| println!("{explanation}"));
    Ok(())
}
