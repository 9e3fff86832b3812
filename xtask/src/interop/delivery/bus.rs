//! Events between the server, the Java instances and a Rust one.

use anyhow::{Context, Result, ensure};
use confluo_client::Config;
use confluo_client::bus::RemoteEvent;
use reqwest::blocking::RequestBuilder;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{PATIENCE, Scene};
use crate::interop::{Checks, same};
use crate::support::brokers::Broker;
use crate::support::eventually;
use crate::support::net::{Ask, get, post};
use crate::support::spring::{PASSWORD, USER};
use crate::support::web::{BACKGROUND, Web};

#[derive(Serialize, Deserialize)]
struct Greeting {
    text: String,
}

impl RemoteEvent for Greeting {
    const TYPE: &str = "GreetingEvent";
}

pub(super) fn run(checks: &mut Checks, scene: &Scene, broker: &Broker) {
    checks.check("the server joins over TLS with a password, and both instances hear it", || {
        // A Java member is up a moment before it listens.
        eventually(PATIENCE, || {
            let id = scene.send("/actuator/busrefresh/shop", &json!({}))?;
            eventually(PATIENCE / 20, || same(scene.acks(&id)?.len(), 2))
        })
    });
    checks.check("a refresh aimed at B leaves A alone", || {
        let (before, b) = (scene.refreshes()?, scene.b.text("/bus-id")?);
        let id = scene.send(&format!("/actuator/busrefresh/{}", b.replace(':', "/")), &json!({}))?;
        eventually(PATIENCE, || same(scene.acks(&id)?, [json!(b)]))?;
        let after = scene.refreshes()?;
        ensure!(after[0] == before[0] && after[1] != before[1], "the refreshes went from {before:?} to {after:?}");
        Ok(())
    });
    checks.check("busenv sets a value, which the trace does not keep", || {
        scene.send("/actuator/busenv/shop", &json!({"name": "mood", "value": "hunter2"}))?;
        eventually(PATIENCE, || same(scene.a.text("/property/mood")?, "hunter2"))?;
        let trace = scene.trace("")?.to_string();
        ensure!(trace.contains("mood") && !trace.contains("hunter2"), "{trace}");
        Ok(())
    });
    checks.check("a Rust instance exchanges events with the Java ones", || {
        let config = Config::builder().arguments(&broker.guarded).default("spring.application.name", "rusty").load()?;
        let (bus, (heard, greetings)) = (config.join_bus()?, std::sync::mpsc::channel());
        bus.accept::<Greeting>();
        config.events().listen(move |greeting: &Greeting| drop(heard.send(greeting.text.clone())));
        eventually(PATIENCE, || same(bus.problem(), None))?;

        post(scene.a.port, "/greetings?to=rusty:**&text=from-java").ask()?.ok()?;
        same(greetings.recv_timeout(PATIENCE)?, "from-java")?;
        BACKGROUND.block_on(bus.publish("shop", &Greeting { text: "from-rust".into() }))?;
        eventually(PATIENCE, || {
            same(scene.b.get("/greetings")?.json()?.as_array().and_then(|all| all.last()), Some(&json!("from-rust")))
        })?;

        // It takes no environment change unless it has opted in.
        scene.send("/actuator/busenv/rusty", &json!({"name": "mood", "value": "x"}))?;
        post(scene.a.port, "/actuator/busrefresh/rusty").json(&json!({})).ask()?;
        eventually(PATIENCE, || same(&scene.trace("")?["events"][0]["acks"], &json!([bus.id()])))?;
        same(config.environment().get("mood")?, None)?;

        let (actuator, before) = (Web::serve(bus.actuator(|_| true))?, scene.refreshes()?);
        same(post(actuator.port, "/actuator/busrefresh/shop/prod").ask()?.status, 204)?;
        eventually(PATIENCE, || {
            same(scene.refreshes()?.iter().zip(&before).filter(|(now, before)| now != before).count(), 2)
        })
    });
}

fn as_user(request: RequestBuilder) -> RequestBuilder {
    request.basic_auth(USER, Some(PASSWORD))
}

impl Scene {
    /// Has the server send an event, and gives its id.
    fn send(&self, route: &str, body: &Value) -> Result<String> {
        let reply = as_user(post(self.confluo.port, route)).json(body).ask()?;
        Ok(reply.headers.get("x-confluo-event").with_context(|| reply.text())?.to_str()?.to_owned())
    }

    fn trace(&self, query: &str) -> Result<Value> {
        as_user(get(self.confluo.port, &format!("/actuator/bustrace{query}"))).ask()?.ok()?.json()
    }

    fn acks(&self, id: &str) -> Result<Vec<Value>> {
        self.trace(&format!("?id={id}"))?["events"][0]["acks"].as_array().cloned().context("it is not in the trace")
    }
}
