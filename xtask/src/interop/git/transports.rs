//! Smart HTTP with a password and TLS, and OpenSSH: who is let in, and whom Confluo trusts.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Age::Fresh;
use super::{Origin, fails_as_outage, read, reading, serves};
use crate::interop::Checks;
use crate::support::confluo::Confluo;
use crate::support::net::{connect, free_port};
use crate::support::process::{Process, output};
use crate::support::toolchains::python;
use crate::support::write;

const PASSWORD: &str = "git-pass-31";

pub(crate) fn run(checks: &mut Checks) -> Result<()> {
    http(checks)?;
    ssh(checks)
}

fn http(checks: &mut Checks) -> Result<()> {
    let (origin, binary) = (Origin::create()?, &checks.binary.clone());
    let home = origin.home.path();
    let mut openssl = Command::new("openssl");
    openssl.args("req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -days 2 -subj /CN=interop".split(' '));
    output(openssl.args(["-addext", "subjectAltName=IP:127.0.0.1"]).current_dir(home))?;
    let serve = |tls: &[&str]| {
        let port = free_port()?;
        let mut command = python("git_http.py")?;
        command.current_dir(home).args([&port.to_string(), &format!("git:{PASSWORD}")]).args(tls);
        let mut process = Process::spawn(&mut command)?;
        process.wait_for(|| connect(port))?;
        anyhow::Ok((process, format!("127.0.0.1:{port}/config")))
    };
    let ((_plain, plain), (_secure, secure)) = (serve(&[])?, serve(&["tls.crt", "tls.key"])?);
    let (http, https) = (format!("http://{plain}"), format!("https://{secure}"));
    let login = [("username", "git"), ("password", PASSWORD)];

    checks.check("HTTP: a password in the settings", || follows(&origin, &reading(binary, &http, &login)?, &[]));
    checks.check("HTTP: a password in the URI", || {
        follows(&origin, &reading(binary, &format!("http://git:{PASSWORD}@{plain}"), &[])?, &[])
    });
    checks.check("HTTP: a wrong password", || {
        refused(&reading(binary, &format!("http://git:{PASSWORD}-wrong@{plain}"), &[])?, "")
    });
    checks.check("HTTPS: a trusted certificate", || {
        follows(&origin, &reading(binary, &https, &login)?, &[("SSL_CERT_FILE", &home.join("tls.crt"))])
    });
    checks.check("HTTPS: an unknown certificate", || refused(&reading(binary, &https, &login)?, "certificate"));
    checks.check("HTTPS: an unknown certificate with skip-ssl-validation", || {
        follows(&origin, &reading(binary, &https, &[&login[..], &[("skip-ssl-validation", "true")]].concat())?, &[])
    });
    Ok(())
}

fn ssh(checks: &mut Checks) -> Result<()> {
    let (origin, binary) = (Origin::create()?, &checks.binary.clone());
    let home = origin.home.path();
    let key = |name, kind, passphrase| Key::generate(&home.join(name), kind, passphrase);
    let (host, rsa_host) = (key("host", "ed25519", "")?, key("rsa-host", "rsa", "")?);
    let (user, locked, stranger) =
        (key("user", "ed25519", "")?, key("locked", "rsa", PASSWORD)?, key("stranger", "ed25519", "")?);
    let port = free_port()?;
    let _sshd = sshd(&origin, port, &[&user, &locked])?;

    let uri = format!("ssh://{}@127.0.0.1:{port}/config", output(Command::new("id").arg("-un"))?);
    let with = |identity: &Key, more: &[(&str, &str)]| {
        reading(
            binary,
            &uri,
            &[&[("ignore-local-ssh-settings", "true"), ("private-key", identity.private.as_str())], more].concat(),
        )
    };
    let known_hosts = format!("[127.0.0.1]:{port} {} {}\n", host.algorithm, host.public);

    checks.check("SSH: the right host key", || follows(&origin, &with(&user, &host.as_host())?, &[]));
    checks.check("SSH: the host's second key, and an RSA key with a passphrase", || {
        follows(&origin, &with(&locked, &[&rsa_host.as_host()[..], &[("passphrase", PASSWORD)]].concat())?, &[])
    });
    checks.check("SSH: a known-hosts file", || {
        let file = home.join("known_hosts");
        write(&file, &known_hosts)?;
        follows(&origin, &with(&user, &[("known-hosts-file", &file.to_string_lossy())])?, &[])
    });
    checks.check("SSH: the user's own ~/.ssh", || {
        write(&home.join(".ssh/known_hosts"), &known_hosts)?;
        write(&home.join(".ssh/id_ed25519"), &user.private)?;
        follows(&origin, &reading(binary, &uri, &[])?, &[("HOME", home)])
    });
    checks.check("SSH: a wrong host key", || refused(&with(&user, &stranger.as_host())?, "host"));
    checks.check("SSH: a host that the known-hosts file lacks", || {
        let file = home.join("other_hosts");
        write(&file, format!("elsewhere.test {} {}\n", host.algorithm, host.public))?;
        refused(&with(&user, &[("known-hosts-file", &file.to_string_lossy())])?, "host")
    });
    checks.check("SSH: settings with no host key stop the start", || {
        let refusal = with(&user, &[])?.start().err().context("the server started")?;
        ensure!(format!("{refusal:#}").contains("host-key"), "the cause is not named: {refusal:#}");
        Ok(())
    });
    checks.check("SSH: a key that the host does not know", || refused(&with(&stranger, &host.as_host())?, ""));
    Ok(())
}

/// The server clones, fetches a later commit, and shows the password nowhere.
fn follows(origin: &Origin, confluo: &Confluo, variables: &[(&str, &Path)]) -> Result<()> {
    let mut command = confluo.command();
    command.envs(variables.iter().copied());
    let server = confluo.start_as(command)?;
    for edition in [1, 2] {
        origin.commit(edition)?;
        serves(confluo, "main", edition, Fresh).with_context(|| server.log())?;
    }
    keeps_secret(&(read(confluo, "main")?.text() + &server.log()))
}

/// The server answers 5xx, and the answer or the log names the cause.
fn refused(confluo: &Confluo, cause: &str) -> Result<()> {
    let server = confluo.start_unready()?;
    let told = fails_as_outage(confluo)?.text() + &server.log();
    ensure!(told.contains(cause), "nothing mentions `{cause}`: {told}");
    keeps_secret(&told)
}

fn keeps_secret(told: &str) -> Result<()> {
    ensure!(!told.contains(PASSWORD) && !told.contains("PRIVATE KEY"), "a secret shows: {told}");
    Ok(())
}

struct Key {
    private: String,
    algorithm: String,
    public: String,
}

impl Key {
    fn generate(file: &Path, kind: &str, passphrase: &str) -> Result<Self> {
        output(Command::new("ssh-keygen").args(["-t", kind, "-N", passphrase, "-C", "", "-f"]).arg(file))?;
        let line = fs::read_to_string(file.with_extension("pub"))?;
        let (algorithm, public) = line.trim().split_once(' ').context("not a public key")?;
        Ok(Self { private: fs::read_to_string(file)?, algorithm: algorithm.to_owned(), public: public.to_owned() })
    }

    fn as_host(&self) -> [(&str, &str); 2] {
        [("host-key", &self.public), ("host-key-algorithm", &self.algorithm)]
    }
}

/// An OpenSSH server on which these keys can fetch the one repository and do nothing else.
fn sshd(origin: &Origin, port: u16, users: &[&Key]) -> Result<Process> {
    let (home, repository) = (origin.home.path(), origin.repository.path.display());
    let allow =
        |key: &&Key| format!("restrict,command=\"git-upload-pack '{repository}'\" {} {}\n", key.algorithm, key.public);
    write(&home.join("authorized"), users.iter().map(allow).collect::<String>())?;
    let mut sshd = Command::new("/usr/sbin/sshd");
    sshd.args(["-D", "-e", "-f", "/dev/null", "-h"]).arg(home.join("host")).arg("-h").arg(home.join("rsa-host"));
    for option in [
        &format!("ListenAddress=127.0.0.1:{port}"),
        &format!("AuthorizedKeysFile={}/authorized", home.display()),
        "AuthenticationMethods=publickey",
        "StrictModes=no",
        "PidFile=none",
    ] {
        sshd.args(["-o", option]);
    }
    let mut process = Process::spawn(&mut sshd)?;
    process.wait_for(|| connect(port))?;
    Ok(process)
}
