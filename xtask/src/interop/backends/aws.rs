//! S3, Parameter Store and Secrets Manager on moto. What moto never says comes from a fake.

use std::process::Command;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use axum::{Json, Router};
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use serde_json::{Value, json};

use super::rig::{Both, ENVIRONMENTS, Served, documents, is_outage, joined};
use crate::interop::Checks;
use crate::support::net::{Ask, CLIENT, free_port, get, post, url};
use crate::support::process::Process;
use crate::support::toolchains::venv;
use crate::support::web::Web;

const S3: [&str; 2] = ["awss3", "awss3"];
const PARAMETERS: [&str; 2] = ["awsparamstore", "awsparamstore"];
const SECRETS: [&str; 2] = ["awssecretsmanager", "aws-secretsmanager"];

pub(super) struct Moto {
    pub(super) port: u16,
    _process: Process,
}

impl Moto {
    pub(super) fn start() -> Result<Self> {
        let (port, mut command) =
            (free_port()?, Command::new(venv("moto", "requirements-moto.txt")?.join("bin/moto_server")));
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]).env("AWS_EC2_METADATA_DISABLED", "true");
        let mut process = Process::spawn(&mut command)?;
        process.wait_for(|| get(port, "/moto-api/").ask())?;
        Ok(Self { port, _process: process })
    }

    /// Moto tells services apart by the scope of the signature.
    fn request(&self, method: Method, service: &str, path: &str) -> RequestBuilder {
        let scope = format!(
            "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        CLIENT.request(method, url(self.port, path)).header("authorization", scope)
    }

    fn call(&self, service: &str, target: &str, input: &Value) -> Result<()> {
        let request = self.request(Method::POST, service, "/").header("content-type", "application/x-amz-json-1.1");
        request.header("x-amz-target", target).body(input.to_string()).ask()?.ok().map(drop)
    }

    fn put(&self, path: &str, body: impl Into<Vec<u8>>) -> Result<()> {
        self.request(Method::PUT, "s3", path).body(body.into()).ask()?.ok().map(drop)
    }

    /// Makes a user who may do `action`, and gives the key's id and secret.
    pub(super) fn user(&self, name: &str, action: &str) -> Result<(String, String)> {
        let iam = |call: &str, more: &[(&str, &str)]| {
            let form = [&[("Action", call), ("Version", "2010-05-08"), ("UserName", name)], more].concat();
            Ok::<_, anyhow::Error>(self.request(Method::POST, "iam", "/").form(&form).ask()?.ok()?.text())
        };
        let policy =
            json!({ "Version": "2012-10-17", "Statement": [{ "Effect": "Allow", "Action": action, "Resource": "*" }] });
        iam("CreateUser", &[])?;
        iam("PutUserPolicy", &[("PolicyName", "own"), ("PolicyDocument", &policy.to_string())])?;
        let key = iam("CreateAccessKey", &[])?;
        let field = |tag: &str| {
            key.split(tag).nth(1).and_then(|rest| rest.split('<').next()).map(str::to_owned).context("no key")
        };
        Ok((field("<AccessKeyId>")?, field("<SecretAccessKey>")?))
    }

    pub(super) fn verify_signatures(&self) -> Result<()> {
        post(self.port, "/moto-api/reset-auth").body("0").ask()?.ok().map(drop)
    }

    fn fill(&self) -> Result<()> {
        self.put("/config", "")?;
        self.put("/config?versioning", "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>")?;
        for (index, (name, profile, values)) in documents().enumerate() {
            let (stem, pairs) = (joined(name, "-", profile), values.as_object().context("not a map")?);
            for (key, value) in pairs.iter().filter(|(key, _)| !key.contains('[')) {
                let parameter = json!({ "Name": format!("/config/{stem}/{}", key.replace('.', "/")), "Value": value, "Type": "SecureString" });
                self.call("ssm", "AmazonSSM.PutParameter", &parameter)?;
            }
            let mut typed = values.clone();
            typed["nested"] = json!({ "port": 5432, "tls": true });
            let secret = json!({ "Name": format!("/secret/{stem}/"), "SecretString": typed.to_string() });
            self.call("secretsmanager", "secretsmanager.CreateSecret", &secret)?;
            let extension = ["yml", "json", "yaml"][index % 3];
            self.put(&format!("/config/{stem}.{extension}"), typed.to_string())?;
            self.put(
                &format!("/config/main/{name}/{}.{extension}", joined("application", "-", profile)),
                typed.to_string(),
            )?;
        }
        let next =
            json!({ "SecretId": "/secret/shop/", "SecretString": r#"{"winner":"next"}"#, "VersionStages": ["next"] });
        self.call("secretsmanager", "secretsmanager.PutSecretValue", &next)?;
        self.call(
            "secretsmanager",
            "secretsmanager.CreateSecret",
            &json!({ "Name": "/secret/plain/", "SecretString": "not JSON" }),
        )?;
        let on = "spring.config.activate.on-profile";
        let conditions = ["prod", "'!eu'", "eu", "prod & eu", "prod", "a,eu", "[a, prod]"].iter().enumerate();
        let conditional: Vec<_> =
            conditions.map(|(number, condition)| format!("{on}: {condition}\na: {number}")).collect();
        self.put("/config/multi.yml", format!("a: 010\n---\n{}\n---\nb: last", conditional.join("\n---\n")))?;
        self.put("/config/multi-eu.yml", format!("a: first\n---\n{on}: prod\na: second"))?;
        self.put("/config/multi-default.properties", "# nothing")?;
        self.put("/config/multi.properties", "d=4\n")?;
        self.put("/config/multi-prod.properties", "a=5\n")?;
        self.put("/config/next/shop.yml", "winner: next")?;
        self.put("/config/next/page.txt", "${winner}")?;
        self.put("/config/next/logo%20a.bin", [0, 159, 146, 150])?;
        self.put(
            "/config/next/.confluo/shop.schema.json",
            r#"{"properties":{"winner":{"type":"string","maxLength":7}}}"#,
        )
    }
}

fn yaml([profile, prefix]: [&str; 2], port: u16, more: &str) -> String {
    let settings = format!("{{region: us-east-1, endpoint: '{}', {more}}}", url(port, ""));
    format!("spring.profiles.active: {profile}\nspring.cloud.config.server.{prefix}: {settings}\n")
}

pub(super) fn run(checks: &mut Checks) -> Result<()> {
    let (moto, binary) = (Moto::start()?, checks.binary.clone());
    moto.fill()?;
    s3(checks, &moto)?;
    checks.check("Parameter Store: the same answers as Spring, in pages of two", || {
        // Upstream takes a list for one name here.
        let single_names = ENVIRONMENTS.iter().copied().filter(|it| !it.starts_with("cart,"));
        Both::start(&binary, &yaml(PARAMETERS, moto.port, "max-results: 2"))?
            .agree_on(&single_names.chain(["shop/default,prod/any"]).collect::<Vec<_>>(), &[])
    });
    let both = Both::start(&binary, &yaml(SECRETS, moto.port, ""))?;
    let labels = ["shop/prod/next", "shop/prod/AWSCURRENT,next", "shop/prod,default"];
    checks
        .check("Secrets Manager: the same answers as Spring", || both.agree_on(&[ENVIRONMENTS, &labels].concat(), &[]));
    checks.check("Secrets Manager: a secret that is not JSON is named", || {
        both.ours.refuses("plain/prod", &[], 500, "/secret/plain/: it is not a JSON")
    });
    checks.check("Secrets Manager: nothing reaches the disk", || both.ours.never_wrote("größe"));

    checks.check("an empty page that is not the last", || {
        let page = async |input: String| match input.contains("second") {
            true => Json(json!({ "Parameters": [{ "Name": "/config/shop/a/b", "Value": "found" }] })),
            false => {
                Json(json!({ "Parameters": [], "NextToken": input.contains("/config/shop/").then_some("second") }))
            }
        };
        let fake = Web::serve(Router::new().fallback(page))?;
        Served::start(&binary, &yaml(PARAMETERS, fake.port, ""))?.gives("shop/prod", &[], "a.b", "found")
    });
    for (kind, status, body, cause) in [
        (PARAMETERS, 400, r#"{"__type":"ThrottlingException"}"#, "throttled"),
        (PARAMETERS, 400, r#"{"__type":"AccessDeniedException","Message":"no"}"#, "a right is missing"),
        (SECRETS, 400, r#"{"__type":"com.amazon.coral.service#ExpiredTokenException"}"#, "invalid or have expired"),
        (S3, 503, "<Error><Code>SlowDown</Code></Error>", "throttled"),
        (S3, 404, "a proxy's page", "it answers 404"),
    ] {
        checks.check(&format!("{}: {body}", kind[0]), || {
            let (status, more) = (StatusCode::from_u16(status)?, if kind == S3 { "bucket: config" } else { "" });
            let fake = Web::serve(Router::new().fallback(async move || (status, body)))?;
            is_outage(&binary, &yaml(kind, fake.port, more), cause)
        });
    }

    let (reader, guest) = (moto.user("reader", "*")?, moto.user("guest", "sts:*")?);
    moto.verify_signatures()?;
    let signed = |kind, more, (id, secret): &(String, String)| {
        Served::start_with(
            &binary,
            &yaml(kind, moto.port, more),
            &[("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", secret)],
        )
    };
    for (kind, more) in [(S3, "bucket: config"), (PARAMETERS, ""), (SECRETS, "")] {
        checks.check(&format!("{}: the signature holds", kind[0]), || {
            signed(kind, more, &reader)?.gives("shop/prod", &[], "winner", "shop-prod")
        });
    }
    checks.check("S3: a wrong key, and a missing right", || {
        signed(S3, "bucket: config", &(reader.0.clone(), "wrong".into()))?.refuses(
            "shop/prod",
            &[],
            503,
            "invalid or have expired",
        )?;
        signed(S3, "bucket: config", &guest)?.refuses("shop/prod", &[], 503, "a right is missing")
    });
    Ok(())
}

fn s3(checks: &mut Checks, moto: &Moto) -> Result<()> {
    let binary = checks.binary.clone();
    let both = Both::start(&binary, &yaml(S3, moto.port, "bucket: config"))?;
    let more =
        ["multi/default", "multi/prod", "multi/prod,eu", "multi/eu,prod", "shop/prod/next", "shop/prod/next,none"];
    checks.check("S3: the same answers as Spring", || both.agree_on(&[ENVIRONMENTS, &more].concat(), &[]));
    checks.check("S3: text and binary files, and never a schema", || {
        both.ours.refuses("shop/prod/next/page.txt", &[], 200, "next")?;
        crate::interop::same(
            both.ours.ask("shop/prod/next/logo%20a.bin", &[("accept", "application/octet-stream")])?.body,
            [0, 159, 146, 150],
        )?;
        both.ours.refuses("shop/prod/next/.confluo/shop.schema.json", &[], 404, "no such file")
    });
    checks.check("S3: a change shows, and one that breaks the schema or does not parse is held back", || {
        for content in ["winner: changed", "winner: much too long", "winner: ["] {
            moto.put("/config/next/shop.yml", content)?;
            both.ours.gives("shop/prod/next", &[], "winner", "changed")?;
        }
        Ok(())
    });
    checks.check("S3: the same answers from folders, on a default label", || {
        let yaml = yaml(S3, moto.port, "bucket: config, use-directory-layout: true")
            + "spring.cloud.config.server.default-label: main";
        Both::start(&binary, &yaml)?.agree_on(ENVIRONMENTS, &[])
    });
    checks.check("S3: a missing bucket", || {
        is_outage(&binary, &yaml(S3, moto.port, "bucket: gone"), "the bucket does not exist")
    });
    Ok(())
}
