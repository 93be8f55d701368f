//! The form of `order.toml`.

use super::names::Names;
use crate::model::Mention;
use serde::Deserialize;
use std::sync::LazyLock;

pub static ORDER: LazyLock<OrderTable> =
    LazyLock::new(|| toml::from_str(include_str!("order.toml")).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OrderTable {
    pub orderings: Vec<OrderingApi>,
    pub streams: Vec<StreamApi>,
    pub per_thread_streams: Names,
    pub non_blocking_flags: Names,
    pub untracking_calls: Names,
    pub tracking_types: Names,
    pub untracked_crates: Names,
    pub non_blocking_crates: Names,
    pub non_blocking_types: Names,
    pub stream_crates: Names,
    pub device_types: Names,
    pub untracked_types: Names,
    pub self_waiting_types: Names,
    pub default_stream_calls: Names,
    pub device_stream_calls: Names,
    pub waiting_calls: Names,
    pub opaque_calls: Names,
    pub waiting_words: String,
    pub inert_calls: Names,
    pub timing_calls: Names,
    pub inert_prefixes: Names,
    pub queueing_namespaces: Names,
    pub queueing_prefixes: Names,
    pub queueing_types: Names,
    pub host_accesses: Vec<AccessApi>,
    pub host_methods: Vec<AccessApi>,
    pub device_accesses: Vec<AccessApi>,
    pub device_setters: Names,
    pub stream_handle_types: Names,
    pub handle_makers: Names,
    pub stream_setters: Names,
    pub owning_types: Names,
    pub waiting_owners: Names,
    pub waiting_modules: Names,
    pub consuming_calls: Names,
    pub addressing_calls: Names,
    pub unwrapping_calls: Names,
    pub logging_calls: Names,
}

/// A call that orders streams and events.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OrderingApi {
    pub call: Names,
    pub does: Ordering,
    /// Left out, it is the result.
    pub stream: Option<usize>,
    /// Left out, it is the operand that is an event, or else the result.
    pub event: Option<usize>,
    /// The stream that is joined. Left out, it is the default one.
    pub other: Option<usize>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ordering {
    Record,
    /// The stream waits for the event.
    Await,
    /// The stream waits for the other.
    Join,
    /// The host asks whether the event has passed.
    Poll,
}

/// The operands whose memory a call reads and writes.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AccessApi {
    pub call: Names,
    #[serde(default)]
    pub reads: Vec<usize>,
    #[serde(default)]
    pub writes: Vec<usize>,
}

/// A call that makes a stream.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct StreamApi {
    pub call: Names,
    /// The type or the module that the call must be qualified with.
    pub on: Option<String>,
    #[serde(default)]
    pub non_blocking: bool,
    #[serde(default)]
    pub tracked: bool,
    /// It is never the stream that a device stands for.
    #[serde(default)]
    pub beside_device: bool,
}

impl StreamApi {
    /// What a body that makes this call mentions.
    pub fn mentions(&self) -> impl Iterator<Item = Mention> {
        self.call.iter().flat_map(|name| match &self.on {
            Some(owner) => vec![Mention::associated(owner, name)],
            None => vec![Mention::call(name), Mention::method(name)],
        })
    }
}
