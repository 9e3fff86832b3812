//! A request's parameters, from its query and its body alike.

use std::borrow::Cow;
use std::convert::Infallible;
use std::str::FromStr;
use std::time::Duration;

use ::http::{HeaderMap, header};
use bytes::Bytes;
use confluo_core::configs::MAX_CONTENT_BYTES;
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use percent_encoding::percent_decode;

use crate::failure::{Failure, Kind};

/// The most bytes in a body: the largest content with every byte escaped, and room for the other fields.
pub(super) const MAX_BODY: usize = 3 * MAX_CONTENT_BYTES + MAX_ANONYMOUS_BODY;
/// The same while the caller is unknown, because the credentials are in the body.
pub(super) const MAX_ANONYMOUS_BODY: usize = 2 << 20;
const MAX_FIELDS: usize = 10_000;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(super) struct Form<'a> {
    fields: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The part named `file`, or a body that is not a form.
    pub(super) upload: Bytes,
}

impl<'a> Form<'a> {
    pub(super) fn from_query(query: &'a str) -> Result<Self, Failure> {
        let mut form = Self::default();
        for field in fields(query) {
            let (name, value) = field?;
            form.push(name, value)?;
        }
        Ok(form)
    }

    pub(super) async fn add_body<B>(&mut self, headers: &HeaderMap, body: B, limit: usize) -> Result<(), Failure>
    where
        B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
    {
        let body = collect(body, limit).await?;
        let media = headers.get(header::CONTENT_TYPE).and_then(|media| media.to_str().ok()).unwrap_or_default();
        if let Ok(boundary) = multer::parse_boundary(media) {
            return self.add_parts(body, boundary).await;
        }
        // The declared charset is ignored, since some SDKs declare GBK and send UTF-8.
        if media.to_ascii_lowercase().starts_with("application/x-www-form-urlencoded") {
            for field in fields(text(&body)?) {
                let (name, value) = field?;
                self.push(name.into_owned().into(), value.into_owned().into())?;
            }
        } else {
            self.upload = body;
        }
        Ok(())
    }

    async fn add_parts(&mut self, body: Bytes, boundary: String) -> Result<(), Failure> {
        let broken = |_| Kind::Invalid.because("the multipart body is damaged or cut short");
        let mut parts = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            let value = part.bytes().await.map_err(broken)?;
            if name == "file" {
                self.upload = value;
            } else {
                self.push(name.into(), text(&value)?.to_owned().into())?;
            }
        }
        Ok(())
    }

    fn push(&mut self, name: Cow<'a, str>, value: Cow<'a, str>) -> Result<(), Failure> {
        if self.fields.len() == MAX_FIELDS {
            return Err(Kind::TooLarge.because(format_args!("a request has at most {MAX_FIELDS} parameters")));
        }
        self.fields.push((name, value));
        Ok(())
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The first value, even if it is empty.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.fields().find_map(|(found, value)| (found == name).then_some(value))
    }

    /// The first value, unless it is empty.
    pub(super) fn given(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// The first value, or else nothing.
    pub(super) fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, Failure> {
        self.given(name).ok_or_else(|| Kind::Missing.because(format_args!("parameter `{name}` is required")))
    }

    /// The `ids` of a batch, as a comma list or repeated.
    pub(super) fn ids(&self) -> Result<Vec<u64>, Failure> {
        let ids = self.fields().filter(|(name, _)| *name == "ids").flat_map(|(_, list)| list.split(','));
        ids.filter(|id| !id.is_empty()).map(|id| number("ids", id)).collect()
    }
}

pub(super) fn number<T: FromStr>(name: &str, text: &str) -> Result<T, Failure> {
    text.trim().parse().map_err(|_| Kind::Invalid.because(format_args!("`{name}` must be a positive number")))
}

/// Undoes form encoding. Bytes that are not UTF-8 are refused rather than replaced, which would change content.
pub(super) fn decode(encoded: &str) -> Result<Cow<'_, str>, Failure> {
    if !encoded.bytes().any(|byte| byte == b'%' || byte == b'+') {
        return Ok(encoded.into());
    }
    let bytes = percent_decode(encoded.replace('+', " ").as_bytes()).collect();
    String::from_utf8(bytes).map(Cow::Owned).map_err(|_| not_utf8())
}

fn fields(encoded: &str) -> impl Iterator<Item = Result<(Cow<'_, str>, Cow<'_, str>), Failure>> {
    encoded.split('&').filter(|field| !field.is_empty()).map(|field| {
        let (name, value) = field.split_once('=').unwrap_or((field, ""));
        Ok((decode(name)?, decode(value)?))
    })
}

fn text(bytes: &[u8]) -> Result<&str, Failure> {
    str::from_utf8(bytes).map_err(|_| not_utf8())
}

fn not_utf8() -> Failure {
    Kind::Invalid.because("a parameter is not UTF-8")
}

async fn collect<B>(body: B, limit: usize) -> Result<Bytes, Failure>
where
    B: Body<Data = Bytes, Error: Into<Box<dyn std::error::Error + Send + Sync>>>,
{
    let too_large = || {
        let (known, anonymous) = (MAX_BODY >> 20, MAX_ANONYMOUS_BODY >> 20);
        Kind::TooLarge.because(format_args!(
            "a body has at most {known} MiB, or {anonymous} MiB unless the URL or a header holds the credentials"
        ))
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) | Err(_) => Err(Kind::Invalid.because("the body did not arrive whole")),
    }
}
