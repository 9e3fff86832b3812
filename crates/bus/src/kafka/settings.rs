//! From the settings of Java's Kafka client to those of librdkafka.

use std::collections::BTreeMap;

use confluo_env::Environment;
use rdkafka::ClientConfig;

use super::Kafka;
use confluo_cipher::pem;

use crate::{Broker, BusError};

const BINDER: &str = "spring.cloud.stream.kafka.binder";
/// Boot's names under `spring.kafka`, and the client's.
const NAMED: [(&str, &str); 10] = [
    ("client-id", "client.id"),
    ("security.protocol", "security.protocol"),
    ("ssl.key-password", "ssl.key.password"),
    ("ssl.key-store-certificate-chain", "ssl.keystore.certificate.chain"),
    ("ssl.key-store-key", "ssl.keystore.key"),
    ("ssl.key-store-location", "ssl.keystore.location"),
    ("ssl.key-store-password", "ssl.keystore.password"),
    ("ssl.trust-store-certificates", "ssl.truststore.certificates"),
    ("ssl.trust-store-location", "ssl.truststore.location"),
    ("ssl.trust-store-password", "ssl.truststore.password"),
];

pub(crate) fn read(environment: &Environment) -> Result<Box<dyn Broker>, BusError> {
    Ok(Box::new(Kafka(config(environment)?)))
}

fn config(environment: &Environment) -> Result<ClientConfig, BusError> {
    let mut java = BTreeMap::new();
    for (boot, client) in NAMED {
        java.extend(environment.get(&format!("spring.kafka.{boot}"))?.map(|value| (client.to_owned(), value)));
    }
    for prefix in ["spring.kafka.properties", &format!("{BINDER}.configuration")] {
        java.extend(environment.bind::<BTreeMap<String, String>>(prefix)?);
    }
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", servers(environment)?);
    let invalid = |key: &str| {
        let key = format!("spring.kafka.properties.{key}");
        move |cause| BusError::setting(&key, cause)
    };
    let get = |key: &str| java.get(key).map(String::as_str);
    for (key, value) in &java {
        match key.as_str() {
            "sasl.jaas.config" => {
                let login = jaas_option(value, "username").zip(jaas_option(value, "password"));
                let (user, password) =
                    login.ok_or("expected a username and a password".into()).map_err(invalid(key))?;
                config.set("sasl.username", user).set("sasl.password", password)
            }
            "ssl.truststore.location" => {
                config.set("ssl.ca.pem", pem::trusted(value, get("ssl.truststore.password")).map_err(invalid(key))?)
            }
            "ssl.keystore.location" => {
                let identity = pem::identity(value, get("ssl.keystore.password"), get("ssl.key.password"));
                let (chain, private) = identity.map_err(invalid(key))?;
                config.set("ssl.certificate.pem", chain).set("ssl.key.pem", private)
            }
            "ssl.truststore.certificates" => config.set("ssl.ca.pem", value),
            "ssl.keystore.certificate.chain" => config.set("ssl.certificate.pem", value),
            "ssl.keystore.key" => config.set("ssl.key.pem", value),
            "ssl.endpoint.identification.algorithm" if value.is_empty() => config.set(key, "none"),
            "ssl.protocol" | "ssl.enabled.protocols" => continue,
            _ if key.starts_with("ssl.truststore.") || key.starts_with("ssl.keystore.") => continue,
            // What bears on security is understood or refused. The rest tunes Java's client.
            _ if ["client.id", "sasl.", "security.", "ssl."].iter().any(|start| key.starts_with(start)) => {
                config.set(key, value)
            }
            _ => continue,
        };
    }
    Ok(config)
}

fn servers(environment: &Environment) -> Result<String, BusError> {
    let mut servers: Vec<String> = environment.bind(&format!("{BINDER}.brokers"))?;
    if servers.is_empty() {
        servers = environment.bind("spring.kafka.bootstrap-servers")?;
    }
    if servers.is_empty() {
        return Err(BusError::setting("spring.kafka.bootstrap-servers", "it names no broker"));
    }
    let port = environment.bind::<Option<u16>>(&format!("{BINDER}.default-broker-port"))?.unwrap_or(9092);
    let with_port = |server: String| if server.contains(':') { server } else { format!("{server}:{port}") };
    Ok(servers.into_iter().map(with_port).collect::<Vec<_>>().join(","))
}

/// An option of a login module, as in `PlainLoginModule required username="a" password="b";`.
fn jaas_option(text: &str, name: &str) -> Option<String> {
    let mut rest = text;
    loop {
        let (before, after) = rest.split_once('=')?;
        let mut chars = after.trim_start().chars();
        let quote = chars.clone().next().filter(|first| matches!(first, '"' | '\''));
        let mut value = String::new();
        if quote.is_some() {
            chars.next();
        }
        while let Some(c) = chars.next().filter(|c| quote.map_or(!c.is_whitespace() && *c != ';', |it| it != *c)) {
            value.push(if c == '\\' { chars.next()? } else { c });
        }
        if before.split_whitespace().last() == Some(name) {
            return Some(value);
        }
        rest = chars.as_str();
    }
}

#[cfg(test)]
mod tests {
    use confluo_env::Source;

    use super::*;

    #[test]
    fn a_java_clients_settings_are_translated() {
        let settings = [
            ("spring.cloud.stream.kafka.binder.brokers", "a, b:1"),
            ("spring.kafka.security.protocol", "SASL_SSL"),
            ("spring.kafka.properties.sasl.jaas.config", r#"Login required password = "a\"username=b" username=c;"#),
            ("spring.kafka.properties.value.serializer", "Java's own"),
        ];
        let config = config(&Environment::from_iter([Source::new("test", settings)])).unwrap();
        let get = |key| config.get(key).unwrap_or_default();
        let found = ["bootstrap.servers", "security.protocol", "sasl.username", "sasl.password", "value.serializer"];
        assert_eq!(found.map(get), ["a:9092,b:1", "SASL_SSL", "c", "a\"username=b", ""]);
    }
}
