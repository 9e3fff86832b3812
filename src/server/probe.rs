//! The health checks of persistent instances.

use std::pin::Pin;

use confluo_core::access::{AllowList, CallError};
use confluo_core::registry::{Address, Check, Prober, Verdict};
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::{Request, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub(super) struct Checks(pub(super) AllowList);

impl Prober for Checks {
    fn probe<'a>(
        &'a self,
        address: &'a Address,
        port: u16,
        check: &'a Check,
    ) -> Pin<Box<dyn Future<Output = Verdict> + Send + 'a>> {
        Box::pin(async move {
            let stream = match self.0.connect(address.host(), port).await {
                Ok(stream) => stream,
                Err(CallError::NotAllowed) => return Verdict::Unchecked,
                Err(CallError::Io(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused => {
                    return Verdict::Down;
                }
                Err(CallError::Io(_)) => return Verdict::Failed,
            };
            let Check::Http { path, headers, status } = check else { return Verdict::Passed };
            let mut request = Request::get(path);
            if !headers.keys().any(|name| name.eq_ignore_ascii_case("host")) {
                request = request.header(header::HOST, address.to_string());
            }
            let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
            if status_of(stream, request).await == Some(*status) { Verdict::Passed } else { Verdict::Failed }
        })
    }
}

async fn status_of(stream: TcpStream, request: hyper::http::request::Builder) -> Option<u16> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.ok()?;
    let response = sender.send_request(request.body(Empty::<Bytes>::new()).ok()?);
    // The connection only has to be driven: if it fails, so does the response.
    let drive = async {
        _ = connection.await;
        std::future::pending().await
    };
    tokio::select! { response = response => Some(response.ok()?.status().as_u16()), never = drive => never }
}
