//! Drives the Rust Nacos SDK by the line protocol of xtask/src/interop/nacos/driver.rs.

use std::sync::Arc;

use nacos_sdk::api::config::{ConfigChangeListener, ConfigResponse, ConfigService, ConfigServiceBuilder};
use nacos_sdk::api::error::Error;
use nacos_sdk::api::naming::{NamingService, NamingServiceBuilder, ServiceInstance};
use nacos_sdk::api::props::ClientProps;

struct Reporter;

impl ConfigChangeListener for Reporter {
    fn notify(&self, config: ConfigResponse) {
        println!("> heard {}", config.content());
    }
}

async fn obey(configs: &ConfigService, naming: &NamingService, line: &str) -> Result<String, Error> {
    let group = "DEFAULT_GROUP".to_owned();
    let done = match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["get", data_id] => {
            return match configs.get_config(data_id.into(), group).await {
                Err(Error::ConfigNotFound(_)) => Ok(String::new()),
                found => Ok(found?.content().clone()),
            };
        }
        ["publish", data_id, content] => configs.publish_config(data_id.into(), group, content.into(), None).await?,
        ["remove", data_id] => configs.remove_config(data_id.into(), group).await?,
        ["listen", data_id] => configs.add_listener(data_id.into(), group, Arc::new(Reporter)).await.map(|()| true)?,
        ["register", service, port] => {
            let instance =
                ServiceInstance { ip: "127.0.0.1".into(), port: port.parse().expect("a port"), ..Default::default() };
            naming.register_instance(service.into(), None, instance).await.map(|()| true)?
        }
        ["find", service] => {
            let instances = naming.select_instances(service.into(), None, Vec::new(), true, true).await?;
            return Ok(instances.iter().map(|instance| instance.port.to_string()).collect::<Vec<_>>().join(","));
        }
        _ => panic!("unknown command: {line}"),
    };
    Ok(done.to_string())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, address, namespace, user, password] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: ADDRESS NAMESPACE USER PASSWORD".into());
    };
    let settings = ClientProps::new().server_addr(address).namespace(namespace);
    let settings = settings.auth_username(user).auth_password(password);
    let naming = NamingServiceBuilder::new(settings.clone()).enable_auth_plugin_http().build().await?;
    let configs = ConfigServiceBuilder::new(settings).enable_auth_plugin_http().build().await?;
    // The SDK's tasks run on other threads, so this one may block.
    for line in std::io::stdin().lines() {
        match obey(&configs, &naming, &line?).await {
            Ok(answer) => println!("> ok {answer}"),
            Err(error) => println!("> error {error}"),
        }
    }
    Ok(())
}
