//! Converts [`Cell`]s to and from PostgreSQL's binary formats.

use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::store::{Cell, connection::Cells};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// A cell is converted to the type that the server inferred for its parameter, if the value fits.
impl ToSql for Cell<'_> {
    fn to_sql(&self, to: &Type, out: &mut BytesMut) -> Outcome<IsNull> {
        match (self, to) {
            (Self::Null, _) => Ok(IsNull::Yes),
            (Self::Integer(number), &Type::BOOL) => (*number != 0).to_sql(to, out),
            (Self::Integer(number), &Type::INT2) => i16::try_from(*number)?.to_sql(to, out),
            (Self::Integer(number), &Type::INT4) => i32::try_from(*number)?.to_sql(to, out),
            (Self::Integer(number), &Type::FLOAT8) => (*number as f64).to_sql(to, out),
            (Self::Integer(number), _) => number.to_sql_checked(to, out),
            (Self::Real(number), &Type::FLOAT4) => (*number as f32).to_sql(to, out),
            (Self::Real(number), _) => number.to_sql_checked(to, out),
            // PostgreSQL rejects NUL in text. One NUL from one device would fail its whole batch on
            // every retry.
            (Self::Text(text), _) if text.contains('\0') => {
                text.replace('\0', "\u{fffd}").to_sql_checked(to, out)
            }
            (Self::Text(text), _) => text.to_sql_checked(to, out),
            (Self::Blob(bytes), _) => bytes.to_sql_checked(to, out),
            (Self::List(cells), _) if matches!(to.kind(), Kind::Array(_)) => cells.to_sql(to, out),
            (Self::List(_), _) => Err(format!("a list is no {to}").into()),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(from: &Type, raw: &'a [u8]) -> Outcome<Self> {
        Ok(match *from {
            Type::BOOL => Self::Integer(bool::from_sql(from, raw)?.into()),
            Type::INT2 => Self::Integer(i16::from_sql(from, raw)?.into()),
            Type::INT4 => Self::Integer(i32::from_sql(from, raw)?.into()),
            Type::INT8 => Self::Integer(i64::from_sql(from, raw)?),
            Type::FLOAT4 => Self::Real(f32::from_sql(from, raw)?.into()),
            Type::FLOAT8 => Self::Real(f64::from_sql(from, raw)?),
            Type::BYTEA => Self::Blob(raw),
            Type::TEXT | Type::VARCHAR | Type::NAME => Self::Text(str::from_utf8(raw)?),
            _ => return Err(format!("no cell holds a {from}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Outcome<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl Cells for tokio_postgres::Row {
    fn cell(&self, column: usize) -> Option<Cell<'_>> {
        self.try_get(column).ok()
    }
}
