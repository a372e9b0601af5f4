//! Conversions between Rust values and SQL values, shared by both back ends.

use std::{sync::Arc, time::Duration};

use crate::{
    record::Record,
    store::{Key, Partition, Partitions, Stamp, Status, Token},
    support::time::{self, Timestamp},
};

/// One parameter, or one column of a row.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    /// Also holds booleans, as 0 and 1.
    Integer(i64),
    Real(f64),
    Text(&'a str),
    Blob(&'a [u8]),
    /// Valid only as a parameter: for `Connection::in_list`, or as a PostgreSQL array.
    List(Vec<Cell<'a>>),
}

/// A value that can be bound to a parameter.
pub trait ToSql {
    fn to_sql(&self) -> Cell<'_>;
}

/// A value that can be read from a column.
pub trait FromSql<'a>: Sized {
    /// Returns `None` if the cell has another type, or is out of range.
    fn from_sql(cell: Cell<'a>) -> Option<Self>;
}

macro_rules! as_integer {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl ToSql for $type {
            fn to_sql(&self) -> Cell<'_> {
                let to: fn($type) -> i64 = $to;
                Cell::Integer(to(*self))
            }
        }

        impl FromSql<'_> for $type {
            fn from_sql(cell: Cell<'_>) -> Option<Self> {
                let from: fn(i64) -> Option<$type> = $from;
                if let Cell::Integer(number) = cell { from(number) } else { None }
            }
        }
    )*};
}

as_integer! {
    i64: |it| it, Some;
    i32: i64::from, |it| it.try_into().ok();
    u8: i64::from, |it| it.try_into().ok();
    u16: i64::from, |it| it.try_into().ok();
    u32: i64::from, |it| it.try_into().ok();
    u64: u64::cast_signed, |it| Some(it.cast_unsigned());
    usize: |it| it.try_into().unwrap_or(i64::MAX), |it| it.try_into().ok();
    bool: i64::from, |it| Some(it != 0);
    Key: Key::to_signed, |it| Some(Key::from_signed(it));
    Timestamp: Timestamp::as_millis, |it| Some(Timestamp::from_millis(it));
    Duration: time::millis, |it| Some(time::duration(it));
    Status: |it| it as i64, |it| Some(Status::from_code(it));
    Partition: |it| it.get().into(), |it| it.try_into().ok().map(Partition::new);
    Stamp: |it| it.0, |it| Some(Stamp(it));
    Token: |it| it.0, |it| Some(Token(it));
}

macro_rules! as_list {
    ($($type:ty),*) => {$(
        impl ToSql for [$type] {
            fn to_sql(&self) -> Cell<'_> {
                Cell::List(self.iter().map(ToSql::to_sql).collect())
            }
        }
    )*};
}

as_list!(i64, u64, bool, Key, Timestamp, Partition, Stamp, Token, String, &str);

macro_rules! as_its_target {
    ($($type:ty),*) => {$(
        impl<T: ToSql + ?Sized> ToSql for $type {
            fn to_sql(&self) -> Cell<'_> {
                T::to_sql(self)
            }
        }
    )*};
}

as_its_target!(&T, Box<T>, Arc<T>);

impl ToSql for Partitions {
    fn to_sql(&self) -> Cell<'_> {
        Cell::List(self.iter().map(|it| Cell::Integer(it.get().into())).collect())
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self) -> Cell<'_> {
        self.clone()
    }
}

impl ToSql for f64 {
    fn to_sql(&self) -> Cell<'_> {
        Cell::Real(*self)
    }
}

impl ToSql for str {
    fn to_sql(&self) -> Cell<'_> {
        Cell::Text(self)
    }
}

impl ToSql for String {
    fn to_sql(&self) -> Cell<'_> {
        Cell::Text(self)
    }
}

impl ToSql for [u8] {
    fn to_sql(&self) -> Cell<'_> {
        Cell::Blob(self)
    }
}

impl<T> ToSql for Vec<T>
where
    [T]: ToSql,
{
    fn to_sql(&self) -> Cell<'_> {
        self[..].to_sql()
    }
}

impl<T: ToSql> ToSql for Option<T> {
    fn to_sql(&self) -> Cell<'_> {
        self.as_ref().map_or(Cell::Null, T::to_sql)
    }
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(cell: Self) -> Option<Self> {
        Some(cell)
    }
}

impl FromSql<'_> for f64 {
    fn from_sql(cell: Cell<'_>) -> Option<Self> {
        match cell {
            Cell::Real(number) => Some(number),
            Cell::Integer(number) => Some(number as f64),
            _ => None,
        }
    }
}

impl<'a> FromSql<'a> for &'a str {
    fn from_sql(cell: Cell<'a>) -> Option<Self> {
        if let Cell::Text(text) = cell { Some(text) } else { None }
    }
}

impl FromSql<'_> for String {
    fn from_sql(cell: Cell<'_>) -> Option<Self> {
        <&str>::from_sql(cell).map(Into::into)
    }
}

impl<'a> FromSql<'a> for &'a [u8] {
    fn from_sql(cell: Cell<'a>) -> Option<Self> {
        if let Cell::Blob(bytes) = cell { Some(bytes) } else { None }
    }
}

impl FromSql<'_> for Vec<u8> {
    fn from_sql(cell: Cell<'_>) -> Option<Self> {
        <&[u8]>::from_sql(cell).map(Into::into)
    }
}

/// A device without values has NULL here, which reads as an empty record.
impl FromSql<'_> for Record {
    fn from_sql(cell: Cell<'_>) -> Option<Self> {
        Option::<&[u8]>::from_sql(cell).map(|it| it.map(Self::from_stored).unwrap_or_default())
    }
}

impl<'a, T: FromSql<'a>> FromSql<'a> for Option<T> {
    fn from_sql(cell: Cell<'a>) -> Option<Self> {
        if matches!(cell, Cell::Null) { Some(None) } else { T::from_sql(cell).map(Some) }
    }
}
