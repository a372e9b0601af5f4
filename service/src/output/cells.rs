//! The cells of a table's row that describe one value. CSV and Parquet share them.

use std::fmt::Display;

use cablewatch::Value;

use super::{common::push_hex, label::scaled_rate, text::Name};
use crate::{
    profile::{Catalogue, Format, Found, Object},
    record::Reading,
};

pub(super) struct ValueCells<'a> {
    pub(super) reading: &'a Reading<'a>,
    found: Option<Found<'a, 'a>>,
}

impl<'a> ValueCells<'a> {
    pub(super) fn new(reading: &'a Reading<'a>, catalogue: &'a Catalogue) -> Self {
        Self { reading, found: catalogue.lookup(reading.oid.as_oid()) }
    }

    fn object(&self) -> Option<&'a Object> {
        self.found.as_ref().map(|found| found.object)
    }

    pub(super) fn name(&self) -> Option<impl Display> {
        self.found.clone().and_then(Name::of)
    }

    pub(super) fn text(&self) -> Option<impl Display> {
        self.object().map_or(Format::Text, |object| object.format).text(self.reading.value)
    }

    /// `None` unless the value is a string of bytes.
    pub(super) fn hex(&self) -> Option<Vec<u8>> {
        let (Value::OctetString(bytes) | Value::Opaque(bytes)) = self.reading.value else {
            return None;
        };
        let mut hex = Vec::new();
        push_hex(&mut hex, bytes);
        Some(hex)
    }

    pub(super) fn number(&self) -> Option<f64> {
        self.object()?.number(self.reading.value)
    }

    pub(super) fn unit(&self) -> Option<&'a str> {
        self.object()?.unit.as_deref()
    }

    pub(super) fn rate(&self) -> Option<f64> {
        scaled_rate(self.object(), self.reading.rate)
    }

    /// A counter's exact value. `number` rounds one that is above 2^53.
    pub(super) fn counter(&self) -> Option<u64> {
        match self.reading.value {
            Value::Counter32(count) => Some(count.into()),
            Value::Counter64(count) => Some(count),
            _ => None,
        }
    }
}
