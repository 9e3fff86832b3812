//! Real Kafka and RabbitMQ brokers, each with a plain port and one that takes TLS and a password.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::net::{connect, free_port};
use super::process::{Process, output};
use super::toolchains::{Java, QUICK_JVM};
use super::write;

pub(crate) const STORE_PASSWORD: &str = "only-for-tests";

pub(crate) struct Broker {
    /// Spring Cloud Bus's name for its starter.
    pub(crate) starter: &'static str,
    /// The arguments that lead a member to the plain port.
    pub(crate) plain: Vec<String>,
    /// The same for the guarded port.
    pub(crate) guarded: Vec<String>,
    _processes: Vec<Process>,
    _home: TempDir,
}

/// Makes `cert.pem`, `key.pem`, both together as `both.pem`, and the trust store `trust.p12`.
pub(crate) fn certify(home: &Path) -> Result<()> {
    let mut openssl = Command::new("openssl");
    openssl.current_dir(home).args([
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-days",
        "2",
        "-subj",
        "/CN=broker",
    ]);
    // Rust's TLS takes no authority's certificate for a server's.
    openssl.args(["-addext", "basicConstraints=critical,CA:FALSE"]);
    output(openssl.args(["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"]))?;
    write(
        &home.join("both.pem"),
        [std::fs::read(home.join("key.pem"))?, std::fs::read(home.join("cert.pem"))?].concat(),
    )?;
    let mut keytool = Command::new("keytool");
    keytool.current_dir(home).args(["-importcert", "-noprompt", "-file", "cert.pem", "-keystore", "trust.p12"]);
    output(keytool.args(["-storepass", STORE_PASSWORD])).map(drop)
}

pub(crate) fn kafka() -> Result<Broker> {
    let (home, [plain, guarded, controller]) = (TempDir::new()?, [free_port()?, free_port()?, free_port()?]);
    certify(home.path())?;
    let login = "org.apache.kafka.common.security.plain.PlainLoginModule required";
    let settings = format!(
        "process.roles=broker,controller
        node.id=1
        listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{guarded},CONTROLLER://127.0.0.1:{controller}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
        controller.listener.names=CONTROLLER
        controller.quorum.voters=1@127.0.0.1:{controller}
        log.dirs=data
        log.cleaner.enable=false
        offsets.topic.replication.factor=1
        offsets.topic.num.partitions=1
        group.initial.rebalance.delay.ms=0
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl_ssl.plain.sasl.jaas.config={login} user_bus=\"sesame\";
        ssl.keystore.type=PEM
        ssl.keystore.location=both.pem"
    );
    write(&home.path().join("kafka.properties"), settings)?;
    let mut command = Java::build("kafka-broker", &[])?.command(QUICK_JVM, "interop.Main");
    command.current_dir(&home).args([
        "kafka.properties",
        "format",
        "-t",
        "Y29uZmx1by1pbnRlcm9wLQ",
        "-c",
        "kafka.properties",
    ]);
    let mut process = Process::spawn(&mut command)?;
    process.wait_for_output(|log| {
        ensure!(log.contains("Kafka Server started"), "it has not started");
        Ok(())
    })?;
    let guarded = [
        format!("bootstrap-servers=127.0.0.1:{guarded}"),
        "security.protocol=SASL_SSL".into(),
        "properties.sasl.mechanism=PLAIN".into(),
        format!("properties.sasl.jaas.config={login} username=\"bus\" password=\"sesame\";"),
        format!("ssl.trust-store-location=file:{}/trust.p12", home.path().display()),
        format!("ssl.trust-store-password={STORE_PASSWORD}"),
    ];
    Ok(Broker {
        starter: "kafka",
        plain: vec![format!("--spring.kafka.bootstrap-servers=127.0.0.1:{plain}")],
        guarded: guarded.map(|setting| format!("--spring.kafka.{setting}")).into(),
        _processes: vec![process],
        _home: home,
    })
}

pub(crate) fn rabbit() -> Result<Broker> {
    let (home, [plain, guarded, mapper, node]) =
        (TempDir::new()?, [free_port()?, free_port()?, free_port()?, free_port()?]);
    certify(home.path())?;
    let folder = home.path().display();
    let settings = [
        format!("listeners.tcp.1 = 127.0.0.1:{plain}"),
        format!("listeners.ssl.1 = 127.0.0.1:{guarded}"),
        format!("ssl_options.certfile = {folder}/cert.pem"),
        format!("ssl_options.keyfile = {folder}/key.pem"),
        "distribution.listener.interface = 127.0.0.1\ndefault_user = bus\ndefault_pass = sesame\n".into(),
    ];
    write(&home.path().join("rabbitmq.conf"), settings.join("\n"))?;
    // Left to itself, Erlang would start a port mapper that outlives us.
    let mut epmd = Process::spawn(Command::new("epmd").args(["-address", "127.0.0.1", "-port", &mapper.to_string()]))?;
    epmd.wait_for(|| connect(mapper))?;
    let mut command = Command::new("/usr/lib/rabbitmq/bin/rabbitmq-server");
    command.current_dir(&home).env("HOME", home.path()).env("ERL_EPMD_PORT", mapper.to_string());
    command.env("RABBITMQ_NODENAME", "interop@localhost").env("RABBITMQ_DIST_PORT", node.to_string());
    for (name, file) in [
        ("CONFIG_FILE", "rabbitmq.conf"),
        ("MNESIA_BASE", "data"),
        ("LOG_BASE", "log"),
        ("ENABLED_PLUGINS_FILE", "plugins"),
    ] {
        command.env(format!("RABBITMQ_{name}"), home.path().join(file));
    }
    let mut process = Process::spawn(&mut command)?;
    process.wait_for(|| connect(plain).and(connect(guarded)))?;
    let arguments = |own: &[String]| {
        let all =
            ["host=127.0.0.1", "username=bus", "password=sesame"].into_iter().chain(own.iter().map(String::as_str));
        all.map(|setting| format!("--spring.rabbitmq.{setting}")).collect()
    };
    let tls = [
        format!("port={guarded}"),
        "ssl.enabled=true".into(),
        format!("ssl.trust-store=file:{folder}/trust.p12"),
        format!("ssl.trust-store-password={STORE_PASSWORD}"),
    ];
    let (plain, guarded) = (arguments(&[format!("port={plain}")]), arguments(&tls));
    Ok(Broker { starter: "amqp", plain, guarded, _processes: vec![process, epmd], _home: home })
}
