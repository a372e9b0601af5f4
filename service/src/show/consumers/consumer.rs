//! Identifies the consumer behind a request, and enforces its limits. A consumer is the holder of
//! an API key or, on a server without keys, an IP address.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::{HeaderMap, header};
use metrics::{Counter, counter, describe_counter};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{keys::Keys, rate_limit::TokenBucket};
use crate::{
    show::{
        http::error::{Outcome, RequestError},
        settings::{ConsumerSettings, RateLimit, Settings},
    },
    store::Restriction,
};

/// Reads charged for a filter, a ranking or a count, which may have to scan the whole fleet.
pub const SEARCH_COST: usize = 100;
/// How many addresses are remembered in addition to `limits.connections`.
const MAX_IDLE_ADDRESSES: usize = 10_000;
/// How many addresses get their own label in the metrics. Later ones share the label `other`.
const MAX_LABELLED_ADDRESSES: usize = 100;
const SWEEP_PAUSE: Duration = Duration::from_secs(1);

/// One consumer's scope, limits and metrics. Clones share the limits.
#[derive(Clone, Debug)]
pub struct Consumer {
    /// `None` if the consumer may see everything.
    pub scope: Option<Arc<Restriction>>,
    rate_limit: RateLimit,
    bucket: Option<Arc<TokenBucket>>,
    in_flight: Arc<Semaphore>,
    max_in_flight: usize,
    streams: Arc<Semaphore>,
    max_streams: usize,
    /// Has one permit. A consumer runs one heavy query at a time, so it cannot occupy all the
    /// threads for heavy queries.
    pub heavy_permit: Arc<Semaphore>,
    requests: [Counter; Outcome::LABELS.len()],
    reads: Counter,
}

impl Consumer {
    fn new(label: &str, settings: &Settings) -> Arc<Self> {
        let requests = |outcome: &str| {
            let labels = [("consumer", label.to_owned()), ("outcome", outcome.to_owned())];
            counter!("cablewatch_requests_total", &labels)
        };
        let max_in_flight = settings.limits.requests_per_consumer;
        // One consumer must not be able to lock the others out.
        let max_streams = settings.limits.streams.div_ceil(4);
        Arc::new(Self {
            scope: None,
            rate_limit: settings.rate_limit,
            bucket: bucket(settings.rate_limit),
            in_flight: Arc::new(Semaphore::new(max_in_flight)),
            max_in_flight,
            streams: Arc::new(Semaphore::new(max_streams)),
            max_streams,
            heavy_permit: Arc::new(Semaphore::new(1)),
            requests: Outcome::LABELS.map(requests),
            reads: counter!("cablewatch_charged_reads_total", "consumer" => label.to_owned()),
        })
    }

    /// This consumer with the settings of its table, if it has one. It keeps its requests in
    /// flight, and its debt unless its rate limit changes.
    fn with_settings(&self, own: Option<&ConsumerSettings>, default: RateLimit) -> Arc<Self> {
        let rate_limit = own.and_then(|it| it.rate_limit).unwrap_or(default);
        let groups = own.and_then(|it| it.groups.as_deref());
        Arc::new(Self {
            scope: groups.map(|groups| Arc::new(Restriction::confidential(groups))),
            rate_limit,
            bucket: if rate_limit == self.rate_limit {
                self.bucket.clone()
            } else {
                bucket(rate_limit)
            },
            ..self.clone()
        })
    }

    /// Takes one of the consumer's slots for streams.
    pub fn admit_stream(&self) -> Result<OwnedSemaphorePermit, RequestError> {
        let slot = self.streams.clone().try_acquire_owned();
        slot.map_err(|_| RequestError::TooManyOwnStreams(self.max_streams))
    }

    /// Charges one read if the rate limit allows it, or returns how long to wait until it does.
    pub fn take_read(&self) -> Result<(), Duration> {
        self.bucket.as_deref().map_or(Ok(()), TokenBucket::admit)
    }

    /// Counts reads that were charged outside a [`RequestPermit`].
    pub fn count_reads(&self, reads: usize) {
        self.reads.increment(reads as u64);
    }

    /// Admits a request if the consumer is within its limits, and charges it one read.
    pub fn admit(self: &Arc<Self>) -> Result<RequestPermit, RequestError> {
        let slot = self.in_flight.clone().try_acquire_owned();
        let slot = slot.map_err(|_| RequestError::TooManyAtOnce(self.max_in_flight))?;
        self.take_read().map_err(RequestError::RateLimited)?;
        Ok(RequestPermit { consumer: self.clone(), reserved: 1, used: 1, _slot: slot })
    }

    pub fn count(&self, outcome: Outcome) {
        self.requests[outcome as usize].increment(1);
    }

    fn is_in_debt(&self) -> bool {
        self.take_read().is_err()
    }
}

fn bucket(rate_limit: RateLimit) -> Option<Arc<TokenBucket>> {
    match rate_limit {
        RateLimit::Off => None,
        RateLimit::PerSecond(rate) => Some(Arc::new(TokenBucket::new(rate))),
    }
}

/// A request in flight. It is charged in advance for the most that it may read. When it is dropped,
/// the reads that it did not use are refunded.
#[derive(Debug)]
pub struct RequestPermit {
    pub consumer: Arc<Consumer>,
    reserved: usize,
    used: usize,
    _slot: OwnedSemaphorePermit,
}

impl RequestPermit {
    /// Raises this request's total charge to `reads`, if it is lower.
    pub fn reserve(&mut self, reads: usize) {
        if let Some(bucket) = &self.consumer.bucket {
            bucket.charge(reads.saturating_sub(self.reserved));
        }
        self.reserved = self.reserved.max(reads);
    }

    pub fn record_used(&mut self, reads: usize) {
        self.reserve(reads);
        self.used = self.used.max(reads);
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        if let Some(bucket) = &self.consumer.bucket {
            bucket.refund(self.reserved - self.used);
        }
        self.consumer.reads.increment(self.used as u64);
    }
}

/// The consumers that have keys.
#[derive(Debug)]
pub struct KeyHolders {
    keys: Keys,
    consumers: Vec<Arc<Consumer>>,
    unauthorized: Counter,
}

impl KeyHolders {
    pub fn new(keys: Keys, settings: &Settings) -> Self {
        describe_counter!("cablewatch_requests_total", "API requests by consumer and outcome.");
        describe_counter!("cablewatch_charged_reads_total", "Reads charged to each consumer.");
        describe_counter!(
            "cablewatch_unauthorized_requests_total",
            "Requests without a valid key."
        );
        let unauthorized = counter!("cablewatch_unauthorized_requests_total");
        Self { keys: Keys::default(), consumers: Vec::new(), unauthorized }
            .with_keys(keys, settings)
    }

    /// Builds the key holders for a reloaded set of keys. A consumer whose name is in both sets
    /// keeps its rate-limit debt and its count of requests in flight.
    pub fn with_keys(&self, keys: Keys, settings: &Settings) -> Self {
        let consumer = |name: &String| {
            let consumer =
                self.named(name).cloned().unwrap_or_else(|| Consumer::new(name, settings));
            consumer.with_settings(settings.consumers.get(name), settings.rate_limit)
        };
        let consumers = keys.consumers().iter().map(consumer).collect();
        Self { keys, consumers, unauthorized: self.unauthorized.clone() }
    }

    /// These key holders, without the keys that `newer` no longer has.
    pub fn without_revoked(&self, newer: &Keys) -> Self {
        let (consumers, unauthorized) = (self.consumers.clone(), self.unauthorized.clone());
        Self { keys: self.keys.also_in(newer), consumers, unauthorized }
    }

    pub fn has_scopes(&self) -> bool {
        self.consumers.iter().any(|it| it.scope.is_some())
    }

    /// The consumers that have a scope now, and would have none with these keys and settings.
    pub fn losing_scope<'a>(
        &self,
        keys: &'a Keys,
        settings: &Settings,
    ) -> impl Iterator<Item = &'a String> {
        keys.consumers().iter().filter(|name| {
            let keeps_scope = settings.consumers.get(*name).is_some_and(|it| it.groups.is_some());
            !keeps_scope && self.named(name).is_some_and(|old| old.scope.is_some())
        })
    }

    fn named(&self, name: &str) -> Option<&Arc<Consumer>> {
        self.keys.position_of(name).map(|position| &self.consumers[position])
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn identify(&self, headers: &HeaderMap) -> Result<&Arc<Consumer>, RequestError> {
        let holder = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.as_bytes().split_at_checked("Bearer ".len()))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "))
            .and_then(|(_, key)| self.keys.consumer_of(key.trim_ascii()));
        holder.map(|position| &self.consumers[position]).ok_or_else(|| {
            self.unauthorized.increment(1);
            RequestError::Unauthorized
        })
    }
}

/// The client of one connection.
#[derive(Debug)]
pub struct Peer {
    /// The consumer that its requests are charged to, if the server has no keys.
    pub anonymous: Option<Arc<Consumer>>,
    _connection: OwnedSemaphorePermit,
}

/// What the connections from one address share.
#[derive(Debug)]
struct Address {
    anonymous: Option<Arc<Consumer>>,
    connections: Arc<Semaphore>,
}

/// The addresses that are connected or were recently. It is consulted once per connection, not per
/// request.
#[derive(Debug)]
pub struct Peers {
    known: HashMap<IpAddr, Address>,
    settings: Settings,
    anonymous: bool,
    labels_left: usize,
    next_sweep: Instant,
}

impl Peers {
    pub fn new(settings: &Settings, anonymous: bool) -> Self {
        let (known, settings) = (HashMap::new(), settings.clone());
        Self {
            known,
            settings,
            anonymous,
            labels_left: MAX_LABELLED_ADDRESSES,
            next_sweep: Instant::now(),
        }
    }

    /// Registers a new connection. Returns `None` if the address has too many connections, or if it
    /// is new and the table of addresses is full.
    pub fn connect(&mut self, address: IpAddr) -> Option<Arc<Peer>> {
        let address = address.to_canonical();
        if !self.known.contains_key(&address) && self.make_room() {
            self.remember(address);
        }
        let Address { anonymous, connections } = self.known.get(&address)?;
        let _connection = connections.clone().try_acquire_owned().ok()?;
        Some(Arc::new(Peer { anonymous: anonymous.clone(), _connection }))
    }

    fn remember(&mut self, address: IpAddr) {
        let label = if self.labels_left > 0 { address.to_string() } else { "other".to_owned() };
        self.labels_left = self.labels_left.saturating_sub(1);
        let anonymous = self.anonymous.then(|| Consumer::new(&label, &self.settings));
        let connections = Arc::new(Semaphore::new(self.settings.limits.connections_per_address));
        self.known.insert(address, Address { anonymous, connections });
    }

    /// Returns whether the table has room for another address. If it is full, addresses without a
    /// connection are removed first. Those that are over their rate limit stay, because removing
    /// them would cancel their debt.
    fn make_room(&mut self) -> bool {
        let room = MAX_IDLE_ADDRESSES + self.settings.limits.connections;
        if self.known.len() >= room && Instant::now() >= self.next_sweep {
            self.next_sweep = Instant::now() + SWEEP_PAUSE;
            self.known.retain(|_, Address { anonymous, connections }| {
                connections.available_permits() < self.settings.limits.connections_per_address
                    || anonymous.as_ref().is_some_and(|it| it.is_in_debt())
            });
        }
        self.known.len() < room
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use metrics_exporter_prometheus::PrometheusBuilder;

    use super::*;

    #[test]
    fn many_addresses_take_bounded_memory_and_labels_and_keep_their_debts() {
        let recorder = PrometheusBuilder::new().build_recorder();
        let _local = metrics::set_default_local_recorder(&recorder);
        let mut peers = Peers::new(&Settings::default(), true);
        let mut admit = |number: u32| {
            let peer = peers.connect(Ipv4Addr::from(number).into()).unwrap();
            peer.anonymous.as_ref().unwrap().admit()
        };
        admit(0).unwrap().record_used(10_000_000);
        (1..20_000).for_each(|number| drop(admit(number).unwrap()));

        assert!(matches!(admit(0), Err(RequestError::RateLimited(_))));
        assert!(peers.known.len() < MAX_IDLE_ADDRESSES);
        let labels = recorder.handle().render().matches("cablewatch_charged_reads_total{").count();
        assert_eq!(labels, MAX_LABELLED_ADDRESSES + 1);
    }
}
