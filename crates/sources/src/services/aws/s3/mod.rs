//! Files in an S3 bucket.

mod layout;

use std::sync::Arc;

use confluo_env::Charset;
use futures_util::future::BoxFuture;
use http::Request;
use serde::Deserialize;

use self::layout::Layout;
use super::{Aws, fault};
use crate::keyed::{Address, Fault, Found, Nature, Outcome, Query, Service, Wanted, each};
use crate::services::http::send;
use crate::{Coordinates, KeyedBackend, Pass, Record, SettingsError, SourceError, Surroundings};

/// The settings under `spring.cloud.config.server.awss3`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct S3Settings {
    region: Option<String>,
    endpoint: Option<String>,
    bucket: String,
    use_directory_layout: bool,
}

struct S3 {
    nature: Nature,
    aws: Aws,
    /// The bucket and a slash, unless the host names it.
    root: String,
    layout: Layout,
}

impl S3Settings {
    /// `default_label` is the server's own setting of that name.
    pub fn open(
        &self,
        default_label: Option<String>,
        charset: Charset,
        surroundings: Surroundings,
    ) -> Result<KeyedBackend, SettingsError> {
        if self.bucket.is_empty() {
            return Err(SettingsError::new("bucket", "it is not set"));
        }
        // AWS's certificate does not cover a name with dots.
        let is_in_path = self.endpoint.is_some() || self.bucket.contains('.');
        let (host, root) = if is_in_path {
            ("s3".into(), format!("{}/", self.bucket))
        } else {
            (format!("{}.s3", self.bucket), String::new())
        };
        let aws = Aws::new("s3", self.region.as_deref(), self.endpoint.as_deref(), &host)?;
        let nature =
            Nature { name: format!("s3://{}", self.bucket), default_label, is_secret: false, takes_passes: false };
        let layout = Layout { has_folders: self.use_directory_layout, charset };
        Ok(KeyedBackend::new(S3 { nature, aws, root, layout }, surroundings))
    }
}

impl S3 {
    async fn object(&self, Query { address, known }: &Query) -> Outcome {
        // A client would drop such a segment from the path, and S3 takes no longer key.
        if address.key.len() > 1024 || address.key.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Ok(None);
        }
        let (path, tag) = (self.root.clone() + &address.key, known.iter().find_map(|known| known.tag.as_ref()));
        let request =
            tag.into_iter().fold(Request::get(self.aws.http.url(&path)), |it, tag| it.header("if-none-match", tag));
        let reply = send(self.aws.http.get(&path).headers(self.aws.signer.sign(request, b"").await?)).await?;
        let header = |name| Some(reply.headers.get(name)?.to_str().ok()?.to_owned());
        match reply.status {
            200 => {
                let (version, tag) = (header("x-amz-version-id"), header("etag"));
                return Ok(Some(Arc::new(Found { version, tag, ..Found::new(reply.body) })));
            }
            304 if known.is_some() => return Ok(known.clone()),
            _ => {}
        }
        let xml = str::from_utf8(&reply.body).ok().and_then(|text| roxmltree::Document::parse(text).ok());
        let text = |name| xml.iter().flat_map(|it| it.descendants()).find(|it| it.has_tag_name(name))?.text();
        match text("Code").unwrap_or_default() {
            "NoSuchKey" => Ok(None),
            "NoSuchBucket" => Err(Fault::Missing("the bucket".into())),
            "AccessDenied" => {
                let why = "it takes s3:GetObject, and s3:ListBucket to tell a missing object from a forbidden one";
                Err(Fault::Denied(format!("{}: {why}", address.key)))
            }
            code => Err(fault(&reply, code, text("Message").unwrap_or_default())),
        }
    }
}

impl Service for S3 {
    fn nature(&self) -> &Nature {
        &self.nature
    }

    fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        self.layout.plan(at)
    }

    fn read<'a>(&'a self, queries: &'a [Query], _: &'a Pass) -> BoxFuture<'a, Result<Vec<Outcome>, Fault>> {
        each(queries, |query| self.object(query))
    }

    fn records(&self, at: &Coordinates, found: &[(Wanted, Option<Arc<Found>>)]) -> Result<Vec<Record>, SourceError> {
        self.layout.records(at, found)
    }

    fn file(&self, label: Option<&str>, path: &str) -> Option<Address> {
        let strongest = label.and_then(|labels| labels.rsplit(',').next());
        Some(Address::key(strongest.map_or_else(|| path.to_owned(), |label| format!("{label}/{path}"))))
    }
}
