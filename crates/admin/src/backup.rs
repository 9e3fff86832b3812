//! A backup of the running store.

use axum::body::Body;
use confluo_core::audit;
use confluo_store::StoreError;
use tokio_util::io::ReaderStream;

use crate::error::ApiError;
use crate::extract::Administrator;
use crate::openapi::Download;
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new().add("POST /backup", "Download a backup of the store", download)
}

/// `POST /backup`. The file is finished before the answer starts, so its length tells a client if it was cut short.
async fn download(Administrator(actor): Administrator, parts: State) -> Result<Download<false>, ApiError> {
    audit::record(&parts.store, &actor, "backup", "the whole store").await?;
    let failed = |error| StoreError::Unavailable(format!("cannot stage the backup in the data directory: {error}"));
    let folder = tempfile::tempdir_in(&parts.data_dir).map_err(failed)?;
    let path = folder.path().join("backup");
    parts.store.backup(&path).await?;
    let file = tokio::fs::File::open(&path).await.map_err(failed)?;
    let length = file.metadata().await.map_err(failed)?.len();
    // The open file outlives its folder.
    Ok(Download(length, Body::from_stream(ReaderStream::with_capacity(file, 256 << 10))))
}
