//! The rows of the CSV as a Parquet file. Only one row group is in memory at a time.

mod column;

use std::{
    io::{self, Write},
    sync::Arc,
};

use parquet::{
    basic::{Compression, ZstdLevel},
    data_type::{DoubleType, Int64Type},
    errors::ParquetError,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::parser::parse_message_type,
};

use self::column::{Column, Numbers, Texts};
use super::{Stored, cells::ValueCells};
use crate::{profile::Catalogue, record::Reading, support::time::Timestamp};

const SCHEMA: &str = "message cablewatch {
    optional binary id (STRING);
    optional binary address (STRING);
    optional binary status (STRING);
    optional binary error (STRING);
    optional int64 collected_at (TIMESTAMP(MILLIS, true));
    optional binary oid (STRING);
    optional binary name (STRING);
    optional binary type (STRING);
    optional binary value (STRING);
    optional binary hex (STRING);
    optional double number;
    optional binary unit (STRING);
    optional binary group (STRING);
    optional binary node (STRING);
    optional binary tags (JSON);
    optional int64 attempted_at (TIMESTAMP(MILLIS, true));
    optional double rate;
    optional int64 counter (INTEGER(64, false));
}";

/// A row group ends at this many rows, or once its distinct texts take this many bytes.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_TEXT_BYTES: usize = 16 << 20;

pub(super) struct Parquet<W: Write + Send> {
    file: SerializedFileWriter<W>,
    group: RowGroup,
}

/// The rows that have not been written yet.
#[derive(Default)]
struct RowGroup {
    rows: usize,
    id: Texts,
    address: Texts,
    status: Texts,
    error: Texts,
    collected_at: Numbers<Int64Type>,
    oid: Texts,
    name: Texts,
    kind: Texts,
    value: Texts,
    hex: Texts,
    number: Numbers<DoubleType>,
    unit: Texts,
    group: Texts,
    node: Texts,
    tags: Texts,
    attempted_at: Numbers<Int64Type>,
    rate: Numbers<DoubleType>,
    counter: Numbers<Int64Type>,
}

impl<W: Write + Send> Parquet<W> {
    pub(super) fn new(sink: W) -> io::Result<Self> {
        // Indexes of pages would stay in memory until the file ends.
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let schema = Arc::new(parse_message_type(SCHEMA).map_err(to_io)?);
        let file = SerializedFileWriter::new(sink, schema, Arc::new(properties.build()));
        Ok(Self { file: file.map_err(to_io)?, group: RowGroup::default() })
    }

    /// A device without values gets one row, whose value columns are null.
    pub(super) fn write(
        &mut self,
        device: &Stored<'_>,
        readings: &[Reading<'_>],
        catalogue: &Catalogue,
    ) -> io::Result<()> {
        self.group.push_device(device, readings.len().max(1));
        for reading in readings {
            self.group.push_value(Some(&ValueCells::new(reading, catalogue)));
        }
        if readings.is_empty() {
            self.group.push_value(None);
        }
        let text_bytes: usize = self.group.columns().iter().map(|it| it.text_bytes()).sum();
        if self.group.rows >= GROUP_ROWS || text_bytes >= GROUP_TEXT_BYTES {
            self.write_group().map_err(to_io)?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        if self.group.rows > 0 {
            self.write_group().map_err(to_io)?;
        }
        self.file.close().map(drop).map_err(to_io)
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let (rows, mut group) = (std::mem::take(&mut self.group), self.file.next_row_group()?);
        for column in rows.columns() {
            let mut writer = group.next_column()?.expect("the schema has every column");
            column.write(&mut writer)?;
            writer.close()?;
        }
        group.close().map(drop)
    }
}

impl RowGroup {
    fn push_device(&mut self, device: &Stored<'_>, rows: usize) {
        self.rows += rows;
        self.id.push(Some(device.id), rows);
        self.address.push(Some(device.address).filter(|it| !it.is_empty()), rows);
        self.status.push(Some(device.status), rows);
        self.error.push(device.error, rows);
        self.collected_at.push(device.collected_at.map(Timestamp::as_millis), rows);
        self.group.push(device.group, rows);
        self.node.push(device.node(), rows);
        self.tags.push(Some(device.tags()), rows);
        self.attempted_at.push(device.attempted_at.map(Timestamp::as_millis), rows);
    }

    fn push_value(&mut self, cells: Option<&ValueCells<'_>>) {
        self.oid.push(cells.map(|it| &it.reading.oid), 1);
        self.name.push(cells.and_then(ValueCells::name), 1);
        self.kind.push(cells.map(|it| it.reading.value.type_name()), 1);
        self.value.push(cells.and_then(ValueCells::text), 1);
        self.hex.push(cells.and_then(ValueCells::hex).as_deref().map(<[u8]>::escape_ascii), 1);
        self.number.push(cells.and_then(ValueCells::number), 1);
        self.unit.push(cells.and_then(ValueCells::unit), 1);
        self.rate.push(cells.and_then(ValueCells::rate), 1);
        self.counter.push(cells.and_then(ValueCells::counter).map(u64::cast_signed), 1);
    }

    /// In the order of the schema.
    #[rustfmt::skip]
    fn columns(&self) -> [&dyn Column; 18] {
        [
            &self.id, &self.address, &self.status, &self.error, &self.collected_at, &self.oid,
            &self.name, &self.kind, &self.value, &self.hex, &self.number, &self.unit, &self.group,
            &self.node, &self.tags, &self.attempted_at, &self.rate, &self.counter,
        ]
    }
}

/// Unwraps an error of the sink, so that a closed pipe is still recognised.
fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |it| *it),
        other => io::Error::other(other),
    }
}
