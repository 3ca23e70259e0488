//! The connection to NATS, which mends itself for as long as the process lives.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ConnectError, Event};
use parking_lot::Mutex;
use tokio::sync::watch;
use uuid::Uuid;

use crate::address::NatsAddress;
use crate::key::{Way, WorkerKey};
use crate::parts;

const PING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct LinkSettings {
    pub address: NatsAddress,
    pub key: WorkerKey,
    /// Gate and workers must have the same one.
    pub version: String,
    /// Names this process in the other side's log, and on the NATS server.
    pub name: String,
}

#[derive(Clone)]
pub struct Link {
    pub(crate) client: Client,
    pub(crate) settings: Arc<LinkSettings>,
    connected: watch::Sender<bool>,
}

impl Link {
    /// Does not wait for the server.
    pub async fn open(settings: LinkSettings) -> Result<Self, ConnectError> {
        let connected = watch::Sender::new(false);
        let (tell, last_said) = (connected.clone(), Mutex::new(String::new()));
        let on_event = move |event: Event| {
            let is_news = std::mem::replace(&mut *last_said.lock(), event.to_string()) != event.to_string();
            match &event {
                Event::Connected => tracing::info!("connected to NATS"),
                _ if is_news => tracing::warn!(why = event.to_string(), "trouble with NATS"),
                _ => {}
            }
            if matches!(event, Event::Connected | Event::Disconnected) {
                tell.send_replace(event == Event::Connected);
            }
            std::future::ready(())
        };
        let options = settings.address.options().name(&settings.name).ping_interval(PING_INTERVAL);
        let options = options.retry_on_initial_connect().max_reconnects(None).event_callback(on_event);
        let client = options.connect(settings.address.servers.as_slice()).await?;
        Ok(Self { client, settings: Arc::new(settings), connected })
    }

    pub(crate) fn is_connected(&self) -> bool {
        *self.connected.borrow()
    }

    pub(crate) async fn connected(&self) {
        let _ = self.connected.subscribe().wait_for(|connected| *connected).await;
    }

    /// Ends when the connection is next lost or made, counted from this call.
    pub(crate) fn changed(&self) -> impl Future<Output = ()> + use<> {
        let mut connected = self.connected.subscribe();
        async move { _ = connected.changed().await }
    }

    pub(crate) async fn send(
        &self,
        way: Way,
        subject: &str,
        reply_to: Option<&str>,
        id: Uuid,
        message: &[u8],
    ) -> Result<(), async_nats::Error> {
        for part in parts::split(id, message, self.client.max_payload()) {
            let (subject, sealed) = (subject.to_owned(), self.settings.key.seal(way, part)?.into());
            match reply_to {
                Some(inbox) => self.client.publish_with_reply(subject, inbox.to_owned(), sealed).await?,
                None => self.client.publish(subject, sealed).await?,
            }
        }
        Ok(())
    }
}
