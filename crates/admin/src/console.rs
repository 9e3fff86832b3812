//! The console's files. They hold no data, so they are open to whoever may connect.

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

use crate::error::ApiError;

#[derive(rust_embed::Embed)]
#[folder = "console/app"]
struct Files;

const TYPES: [(&str, &str); 4] = [
    (".html", "text/html; charset=utf-8"),
    (".js", "text/javascript; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".svg", "image/svg+xml"),
];

/// `GET /`
pub(crate) async fn page(headers: HeaderMap) -> Result<Response, ApiError> {
    file(Path("index.html".to_owned()), headers).await
}

/// `GET /console/{*path}`. A browser asks again each time, so that an upgrade never mixes old files with new.
pub(crate) async fn file(Path(path): Path<String>, headers: HeaderMap) -> Result<Response, ApiError> {
    let found = Files::get(&path).zip(TYPES.into_iter().find(|(ending, _)| path.ends_with(ending)));
    let (file, (_, media_type)) = found.ok_or_else(|| ApiError::not_found("such file"))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_known = headers.get(header::IF_NONE_MATCH).is_some_and(|known| known == tag.as_str());
    let headers = [(header::CONTENT_TYPE, media_type), (header::ETAG, &tag), (header::CACHE_CONTROL, "no-cache")];
    Ok(if is_known {
        (StatusCode::NOT_MODIFIED, headers).into_response()
    } else {
        (headers, file.data).into_response()
    })
}
