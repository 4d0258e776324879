//! The one way to make a client, so that none goes without its tokens.

use std::ops::Deref;

use rdkafka::ClientContext;
use rdkafka::admin::AdminClient;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use rdkafka::types::RDKafka;

use crate::Tokens;
use crate::security::explain_start;
use crate::tokens::Subscription;

/// A client's properties, and its cluster's tokens.
#[derive(Clone)]
pub(crate) struct ClientConfig {
    properties: rdkafka::ClientConfig,
    tokens: Option<Tokens>,
}

/// A client that can sign in for as long as it lives, whether or not it is polled.
pub(crate) struct SignedIn<Client> {
    // Dropped first.
    _subscription: Option<Subscription>,
    client: Client,
}

impl ClientConfig {
    pub(crate) fn new(mut properties: rdkafka::ClientConfig, tokens: Option<Tokens>) -> Self {
        // A broker that hangs up for want of TLS or a sign-in is only logged, at this level.
        properties.set_log_level(RDKafkaLogLevel::Info);
        Self { properties, tokens }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name)
    }

    pub(crate) fn set(&mut self, name: impl Into<String>, value: impl Into<String>) -> &mut Self {
        self.properties.set(name, value);
        self
    }

    pub(crate) fn remove(&mut self, name: &str) -> &mut Self {
        self.properties.remove(name);
        self
    }

    pub(crate) fn create_with_context<Context, Client>(
        &self,
        context: Context,
    ) -> KafkaResult<SignedIn<Client>>
    where
        Context: ClientContext,
        Client: FromClientConfigAndContext<Context> + Native,
    {
        let client: Client = self.properties.create_with_context(context).map_err(|error| match error {
            KafkaError::ClientCreation(problem) => {
                KafkaError::ClientCreation(explain_start(problem, &self.properties))
            }
            other => other,
        })?;
        // SAFETY: the two stay together, and the subscription is dropped first.
        let subscription = self.tokens.as_ref().map(|tokens| unsafe { tokens.subscribe(client.native()) });
        let subscription =
            subscription.transpose().map_err(|error| KafkaError::ClientCreation(error.to_string()))?;
        Ok(SignedIn { _subscription: subscription, client })
    }
}

impl<Client> Deref for SignedIn<Client> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A client of any kind.
pub(crate) trait Native {
    /// Valid for as long as `self` is, wherever that is moved.
    fn native(&self) -> *mut RDKafka;
}

impl<Context: ConsumerContext> Native for BaseConsumer<Context> {
    fn native(&self) -> *mut RDKafka {
        self.client().native_ptr()
    }
}

impl<Context: ProducerContext> Native for BaseProducer<Context> {
    fn native(&self) -> *mut RDKafka {
        self.client().native_ptr()
    }
}

impl<Context: ClientContext> Native for AdminClient<Context> {
    fn native(&self) -> *mut RDKafka {
        self.inner().native_ptr()
    }
}
