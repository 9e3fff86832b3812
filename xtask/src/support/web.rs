//! Small HTTP servers of our own, on a runtime in the background.

use std::sync::LazyLock;

use anyhow::Result;
use axum::Router;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;

pub(crate) static BACKGROUND: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads can be started"));

/// Stops accepting when it is dropped.
pub(crate) struct Web {
    pub(crate) port: u16,
    task: AbortHandle,
}

impl Web {
    pub(crate) fn serve(routes: Router) -> Result<Self> {
        let listener = BACKGROUND.block_on(TcpListener::bind("127.0.0.1:0"))?;
        let port = listener.local_addr()?.port();
        Ok(Self { port, task: BACKGROUND.spawn(axum::serve(listener, routes).into_future()).abort_handle() })
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// An async client that ignores any proxy in the environment.
pub(crate) fn client() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}
