//! The JetStream work queue. The gate can fill it again at any time, so losing it costs only time.

use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, PullConsumer, pull};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy};
use async_nats::jetstream::{self, Context, Message};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::error::NotRun;
use crate::link::Link;
use crate::protocol::TICKETS;

const STREAM: &str = "MERGEGATE";
const CONSUMER: &str = "workers";
/// Far more than can be live. Beyond it the oldest go, which nobody waits for.
const MOST_TICKETS: i64 = 10_000;
const PULL_LASTS: Duration = Duration::from_secs(5);

/// The gate's end.
pub(crate) struct Queue {
    link: Link,
    context: Context,
    redelivers_after: Duration,
    failing_since: Mutex<Option<Instant>>,
}

pub(crate) struct OfferFailed {
    pub(crate) why: NotRun,
    /// No offer has worked since then.
    pub(crate) since: Instant,
}

impl Queue {
    pub(crate) fn new(link: Link, redelivers_after: Duration) -> Self {
        let context = jetstream::new(link.client.clone());
        Self { link, context, redelivers_after, failing_since: Mutex::default() }
    }

    pub(crate) async fn prepare(&self) -> Result<(), async_nats::Error> {
        let stream = stream::Config {
            name: STREAM.into(),
            subjects: vec![format!("{TICKETS}*")],
            retention: RetentionPolicy::WorkQueue,
            discard: DiscardPolicy::Old,
            max_messages: MOST_TICKETS,
            max_message_size: 1024,
            ..Default::default()
        };
        self.context.create_or_update_stream(stream).await?;
        let consumer = pull::Config {
            durable_name: Some(CONSUMER.into()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: self.redelivers_after,
            max_ack_pending: MOST_TICKETS,
            max_waiting: MOST_TICKETS,
            ..Default::default()
        };
        self.context.create_consumer_on_stream(consumer, STREAM).await?;
        Ok(())
    }

    /// Puts the ticket in the queue, unless it is there. With `mend`, it first sees that the queue is.
    pub(crate) async fn offer(&self, ticket: &str, mend: bool) -> Result<(), OfferFailed> {
        let offered = match self.link.is_connected() {
            false => Err(NotRun::NoNats),
            true => self.publish(ticket, mend).await.map_err(NotRun::NoQueue),
        };
        let mut failing_since = self.failing_since.lock();
        failing_since.take_if(|_| offered.is_ok());
        offered.map_err(|why| OfferFailed { why, since: *failing_since.get_or_insert_with(Instant::now) })
    }

    async fn publish(&self, ticket: &str, mend: bool) -> Result<(), async_nats::Error> {
        if mend {
            self.prepare().await?;
        }
        let only_if_absent = PublishMessage::build().expected_last_subject_sequence(0);
        match self.context.send_publish(format!("{TICKETS}{ticket}"), only_if_absent).await?.await {
            Err(error) if error.kind() != PublishErrorKind::WrongLastSequence => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub(crate) async fn start_afresh(&self) -> Result<(), async_nats::Error> {
        self.context.delete_stream(STREAM).await?;
        self.prepare().await
    }
}

/// A worker's end.
pub(crate) struct Puller {
    link: Link,
    context: Context,
    consumer: Option<PullConsumer>,
}

impl Puller {
    pub(crate) fn new(link: Link) -> Self {
        Self { context: jetstream::new(link.client.clone()), link, consumer: None }
    }

    /// Asks for one ticket, and waits a few seconds for it.
    pub(crate) async fn pull(&mut self) -> Result<Option<Message>, async_nats::Error> {
        self.link.connected().await;
        let lost = self.link.changed();
        let pull = async {
            let consumer = match self.consumer.take() {
                Some(consumer) => consumer,
                None => self.context.get_consumer_from_stream(CONSUMER, STREAM).await?,
            };
            let mut batch = consumer.batch().max_messages(1).expires(PULL_LASTS).messages().await?;
            let delivery = batch.next().await.transpose()?;
            self.consumer = Some(consumer);
            Ok(delivery)
        };
        tokio::select! {
            pulled = pull => pulled,
            () = lost => Ok(None),
        }
    }
}
