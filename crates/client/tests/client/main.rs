//! The library with no server. The tests with one are among the program's.

#![expect(clippy::unwrap_used, reason = "a test helper may panic as a test may")]

mod events;
mod files;
mod live;
mod outages;

use std::time::{Duration, Instant};

use confluo_client::{Builder, Config};
use tempfile::TempDir;

struct Home(TempDir);

impl Home {
    fn with(yaml: &str) -> Self {
        let home = Self(TempDir::new().unwrap());
        home.write("application.yml", yaml);
        home
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// One that reloads only when it is called.
    fn builder(&self) -> Builder {
        self.watching().default("confluo.client.files.watch", false)
    }

    fn watching(&self) -> Builder {
        let builder = Config::builder().arguments([""]).variables([("HOSTNAME", "test")]);
        builder.directory(self.0.path()).default("confluo.client.files.interval", "10ms")
    }

    fn change(&self, config: &Config, yaml: &str) -> Result<Vec<String>, String> {
        self.write("application.yml", yaml);
        config.reload().map_err(|error| error.to_string())
    }
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(30), "it never came to hold");
        std::thread::sleep(Duration::from_millis(2));
    }
}
