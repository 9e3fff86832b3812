//! A backup of the running store.

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::post;
use confluo_core::audit;
use confluo_store::StoreError;
use tokio_util::io::ReaderStream;

use crate::error::ApiError;
use crate::extract::Administrator;
use crate::{Routes, State};

pub(crate) fn routes() -> Routes {
    Routes::new().route("/backup", post(download))
}

/// `POST /backup`. The file is finished before the answer starts, so its length tells a client if it was cut short.
async fn download(Administrator(actor): Administrator, parts: State) -> Result<impl IntoResponse, ApiError> {
    audit::record(&parts.store, &actor, "backup", "the whole store").await?;
    let failed = |error| StoreError::Unavailable(format!("cannot stage the backup in the data directory: {error}"));
    let folder = tempfile::tempdir_in(&parts.data_dir).map_err(failed)?;
    let path = folder.path().join("backup");
    parts.store.backup(&path).await?;
    let file = tokio::fs::File::open(&path).await.map_err(failed)?;
    let length = file.metadata().await.map_err(failed)?.len();
    let headers =
        [(header::CONTENT_TYPE, "application/octet-stream".into()), (header::CONTENT_LENGTH, length.to_string())];
    // The open file outlives its folder.
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file, 256 << 10))))
}
