//! Sign-in against oidc-provider and OpenLDAP.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use super::browser;
use super::stage::{PASSWORD, Stage};
use crate::interop::{Checks, same};
use crate::support::confluo::Confluo;
use crate::support::net::{Ask, connect, free_port, post, url};
use crate::support::process::{Process, output};
use crate::support::write;

/// With characters that must be encoded on the way.
const SECRET: &str = "s3cret: +%/&";
const BASE: &str = "dc=example,dc=test";

/// Starts the server with settings that can name its own port.
fn serve(confluo: &Confluo, prefix: &str, settings: &[(&str, &str)], trusted: Option<&Path>) -> Result<Process> {
    let mut command = confluo.command();
    command.args(settings.iter().map(|(key, value)| format!("--confluo.sign-in.{prefix}.{key}={value}")));
    command.envs(trusted.map(|file| ("SSL_CERT_FILE", file)));
    confluo.start_as(command)
}

pub(crate) fn oidc(checks: &mut Checks) -> Result<()> {
    let (confluo, port) = (Stage::prepare(checks, &[])?, free_port()?);
    let redirect = url(confluo.admin_port, "/sign-in/oidc/callback");
    let mut provider = Process::spawn(browser::script("provider.js")?.args([&port.to_string(), &redirect, SECRET]))?;
    provider.wait_for(|| connect(port))?;
    let settings = [
        ("title", "Example ID"),
        ("issuer", &format!("http://localhost:{port}")),
        ("client-id", "confluo"),
        ("client-secret", SECRET),
        ("redirect-uri", &redirect),
        ("roles[0].group", "ops"),
        ("roles[0].role", "operators"),
    ];
    let server = serve(&confluo, "oidc", &settings, None)?;
    browser::run(checks, &confluo, "oidc.js", &[])?;
    checks.check("the log has the causes, and no secret", || {
        same(["no group of visitor", "s3cret"].map(|text| server.log().contains(text)), [true, false])
    });
    Ok(())
}

pub(crate) fn ldap(checks: &mut Checks) -> Result<()> {
    let (home, port, confluo) = (TempDir::new()?, free_port()?, Stage::prepare(checks, &[])?);
    let mut directory = slapd(home.path(), port, "operator")?;
    let settings = [
        ("url", &*format!("ldap://127.0.0.1:{port}")),
        ("start-tls", "true"),
        ("bind-dn", &format!("uid=search,{BASE}")),
        ("bind-password", SECRET),
        ("user-base", BASE),
        ("group-base", BASE),
        ("roles[0].group", "CN=ops, dc=example, dc=test"),
        ("roles[0].role", "ROLE_ADMIN"),
    ];
    let sign_in = |name: &str, password: &str| {
        let body = json!({ "name": name, "password": password });
        anyhow::Ok(post(confluo.admin_port, "/api/v1/sign-in").json(&body).ask()?.status)
    };
    let server = serve(&confluo, "ldap", &settings, None)?;
    checks.check("a directory whose certificate is not trusted gets no password", || {
        same(sign_in("operator", SECRET)?, 503)
    });
    drop(server);

    let _server = serve(&confluo, "ldap", &settings, Some(&home.path().join("certificate.pem")))?;
    browser::run(checks, &confluo, "ldap.js", &[SECRET])?;
    checks.check("a wrong or empty password, a pattern for a name, a stranger and a namesake are refused", || {
        let tries = [("operator", "wrong"), ("operator", ""), ("oper*", SECRET), ("search", SECRET), ("ADMIN", SECRET)];
        same(tries.map(|(name, password)| sign_in(name, password).ok()), [401, 401, 401, 403, 403].map(Some))
    });
    let cli = |arguments: &[&str]| {
        let mut command = Command::new(&checks.binary);
        command.args(arguments).env_clear().env("HOME", home.path()).stdin(Stdio::null());
        command
    };
    let (mut login, mut users) =
        (cli(&["login", "--user=operator", "--server", &url(confluo.admin_port, "")]), cli(&["user", "list"]));
    checks.check("confluo login takes the directory's password", || {
        output(login.env("CONFLUO_PASSWORD", SECRET))?;
        same(output(&mut users)?.contains("operator"), true)
    });
    directory.terminate()?;
    checks.check("while the directory is down, local users still sign in", || {
        same([sign_in("operator", SECRET)?, sign_in("admin", PASSWORD)?], [503, 200])
    });
    let _directory = slapd(home.path(), port, "search")?;
    checks.check("somebody who has left the group loses the role and their tokens at their next sign-in", || {
        same(sign_in("operator", SECRET)?, 403)?;
        ensure!(output(&mut users).is_err_and(|error| error.to_string().contains("confluo login")), "the token holds");
        Ok(())
    });
    Ok(())
}

/// A directory that talks only over TLS and only to those who have bound. The group `ops` has `member` and `admin`.
fn slapd(home: &Path, port: u16, member: &str) -> Result<Process> {
    if !home.join("certificate.pem").exists() {
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=directory \
            -addext subjectAltName=IP:127.0.0.1,DNS:localhost -addext basicConstraints=CA:FALSE";
        output(Command::new("openssl").current_dir(home).args(request.split(' ')))?;
    }
    let (folder, data) = (home.display(), home.join(member));
    let settings = format!(
        "include /etc/ldap/schema/core.schema\ninclude /etc/ldap/schema/cosine.schema\nmodulepath /usr/lib/ldap\n\
        moduleload back_mdb\nTLSCertificateFile {folder}/certificate.pem\nTLSCertificateKeyFile {folder}/key.pem\n\
        security tls=1\nallow bind_anon_dn\ndatabase mdb\nsuffix {BASE}\ndirectory {}\n\
        access to attrs=userPassword by * auth\naccess to * by users read by * auth\n",
        data.display()
    );
    let people = ["search", "operator", "admin"].map(|uid| {
        format!("dn: uid={uid},{BASE}\nobjectClass: account\nobjectClass: simpleSecurityObject\nuid: {uid}\nuserPassword: {SECRET}\n\n")
    });
    let entries = format!(
        "dn: {BASE}\nobjectClass: domain\ndc: example\n\n{}dn: cn=ops,{BASE}\nobjectClass: groupOfNames\ncn: ops\n\
        member: uid={member},{BASE}\nmember: uid=admin,{BASE}\n",
        people.concat()
    );
    fs::create_dir_all(&data)?;
    write(&home.join("slapd.conf"), settings).and_then(|()| write(&home.join("entries.ldif"), entries))?;
    output(Command::new("/usr/sbin/slapadd").current_dir(home).args(["-f", "slapd.conf", "-l", "entries.ldif"]))?;
    let mut command = Command::new("/usr/sbin/slapd");
    let mut process = Process::spawn(command.current_dir(home).args([
        "-d",
        "0",
        "-f",
        "slapd.conf",
        "-h",
        &format!("ldap://127.0.0.1:{port}/"),
    ]))?;
    process.wait_for(|| connect(port))?;
    Ok(process)
}
