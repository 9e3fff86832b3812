//! The library's own thread for the network, so that it works the same from sync code and on any runtime.

use std::sync::mpsc;

use tokio::runtime::Handle;

#[cfg(any(feature = "net", feature = "discovery", feature = "bus"))]
pub(crate) use self::own::*;

/// Blocks until a task on `runtime` is done. Unlike `block_on`, it may be called from within another runtime.
pub(crate) fn wait_on<T: Send + 'static>(
    runtime: &Handle,
    work: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    runtime.spawn(async move { sender.send(work.await).is_ok() });
    receiver.recv().ok()
}

/// Runs blocking work off the caller's runtime.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(tokio::task::spawn_blocking(work)).await
}

async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is stopping, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}

#[cfg(any(feature = "net", feature = "discovery", feature = "bus"))]
mod own {
    use std::sync::LazyLock;

    use tokio::runtime::{Builder, Runtime};

    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("confluo-net").enable_all().build().expect("a thread can be started")
    });

    /// A task that ends when this is dropped.
    pub(crate) struct Task(tokio::task::AbortHandle);

    impl Drop for Task {
        fn drop(&mut self) {
            self.0.abort();
        }
    }

    pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
        Task(RUNTIME.spawn(work).abort_handle())
    }

    #[cfg(any(feature = "net", feature = "bus"))]
    pub(crate) fn wait<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
        super::wait_on(RUNTIME.handle(), work).expect("the library's tasks do not panic")
    }

    #[cfg(all(feature = "nacos", feature = "discovery"))]
    pub(crate) fn detach(work: impl Future<Output = ()> + Send + 'static) {
        RUNTIME.spawn(work);
    }

    #[cfg(any(feature = "bus", all(feature = "nacos", feature = "discovery")))]
    pub(crate) async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
        super::joined(RUNTIME.spawn(work)).await
    }
}
