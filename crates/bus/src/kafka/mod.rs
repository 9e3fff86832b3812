//! The Bus as a Kafka topic, which each member reads in a group of its own, from the end.

mod settings;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, ClientContext, Message};
use tokio::sync::mpsc;

pub(crate) use self::settings::read;
use crate::{Broker, BusError, Event, Health, Outlet, SEND_TIMEOUT, Sending};

/// How soon the reader notices that nobody wants its events any more.
const POLL: Duration = Duration::from_millis(250);
/// How often the brokers are asked whether they are there, and how long they have to answer.
const PROBE: Duration = Duration::from_secs(2);

struct Kafka(ClientConfig);

struct Producer {
    producer: FutureProducer<Causes>,
    topic: String,
}

/// Keeps the last cause that the client has given, in place of logging each.
#[derive(Default)]
struct Causes(Mutex<Option<String>>);

impl ClientContext for Causes {
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        // The rest of the reason counts attempts and milliseconds, and so would always be news.
        let cause = reason.split(" (after ").next().unwrap_or(reason);
        if !matches!(error.rdkafka_error_code(), None | Some(RDKafkaErrorCode::AllBrokersDown)) {
            *self.0.lock() = Some(cause.to_owned());
        }
    }
}

impl ConsumerContext for Causes {}

impl Broker for Kafka {
    fn open(&self, topic: &str, events: mpsc::Sender<Event>, health: Arc<Health>) -> Result<Box<dyn Outlet>, BusError> {
        let (mut reading, mut writing) = (self.0.clone(), self.0.clone());
        reading
            .set("group.id", format!("anonymous.{}", uuid::Uuid::new_v4()))
            .set("auto.offset.reset", "latest")
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("allow.auto.create.topics", "true")
            .set("topic.metadata.refresh.interval.ms", "10000");
        // An event that arrived long after its sender gave up would refresh by surprise.
        writing.set("message.timeout.ms", SEND_TIMEOUT.as_millis().to_string()).set("linger.ms", "0");
        let consumer: BaseConsumer<Causes> = reading.create_with_context(Causes::default()).map_err(refused)?;
        consumer.subscribe(&[topic]).map_err(refused)?;
        let producer = writing.create_with_context(Causes::default()).map_err(refused)?;
        // A thread of its own, because probing and leaving a group both block.
        let (thread, name) = (std::thread::Builder::new().name("confluo-kafka".into()), topic.to_owned());
        let reader = thread.spawn(move || listen(&consumer, &name, &events, &health));
        reader.map_err(|error| BusError::setting("spring.kafka", error))?;
        Ok(Box::new(Producer { producer, topic: topic.to_owned() }))
    }
}

/// The library's own message would quote the value.
fn refused(error: KafkaError) -> BusError {
    match error {
        KafkaError::ClientConfig(_, _, key, _) => {
            BusError::setting(&format!("spring.kafka.properties.{key}"), "this setting or its value is not supported")
        }
        other => BusError::setting("spring.kafka", other),
    }
}

fn listen(consumer: &BaseConsumer<Causes>, topic: &str, events: &mpsc::Sender<Event>, health: &Health) {
    let (mut is_reading, mut probed) = (false, Instant::now());
    while !events.is_closed() {
        match consumer.poll(POLL) {
            Some(Ok(message)) => {
                let event = health.decode(message.payload().unwrap_or_default());
                event.into_iter().for_each(|event| drop(events.blocking_send(event)));
            }
            // Only now is it certain where the reading starts.
            Some(Err(KafkaError::PartitionEOF(_))) => {
                is_reading = true;
                health.set(None);
            }
            Some(Err(error)) => drop(consumer.context().0.lock().get_or_insert_with(|| error.to_string())),
            None => {}
        }
        if probed.elapsed() >= PROBE {
            let (probe, cause) = (consumer.fetch_metadata(Some(topic), PROBE), consumer.context().0.lock().take());
            match probe {
                Ok(_) if is_reading => health.set(None),
                _ if cause.is_some() => health.set(cause),
                Err(error) if health.problem.lock().is_none() => health.set(Some(error.to_string())),
                _ => {}
            }
            probed = Instant::now();
        }
    }
}

impl Outlet for Producer {
    fn send<'a>(&'a self, body: &'a [u8]) -> Sending<'a> {
        Box::pin(async move {
            let record = FutureRecord::<(), _>::to(&self.topic).payload(body);
            self.producer.send(record, Duration::ZERO).await.map(drop).map_err(|(error, _)| error.to_string())
        })
    }
}
