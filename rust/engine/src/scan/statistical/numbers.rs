//! A column of numbers, dates or times, from its place in each row.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, TimestampMicrosecondArray};
use arrow_buffer::NullBuffer;

use super::cursor::{Order, word};
use super::dictionary::{DeclaredMissing, Meaning};
use crate::base::{Error, Kind, Result, Run};
use crate::exchange::to_ticks;
use crate::expr::test;
use crate::types::{NA_REAL, is_plain_na, tag_of, unless_all};

/// One variable's bytes in some rows.
pub struct Cells<'a> {
    pub rows: &'a [u8],
    pub row_bytes: usize,
    pub offset: usize,
    pub width: usize,
    pub order: Order,
}

/// Appends the numbers in some cells, with R's `NA` for those that are missing.
pub type ReadNumbers = fn(&Cells, &mut Vec<f64>);

impl Cells<'_> {
    /// Where each starts.
    #[inline]
    pub fn starts(&self) -> impl Iterator<Item = usize> {
        let (offset, row_bytes) = (self.offset, self.row_bytes);
        (0..self.rows.len() / row_bytes).map(move |row| offset + row * row_bytes)
    }

    /// Appends the `value` of each cell's bits. Those of a cell of under eight bytes come at the top.
    #[inline]
    pub fn read(&self, out: &mut Vec<f64>, value: impl Fn(u64) -> f64) {
        let (rows, spare) = (self.rows, 64 - 8 * self.width as u32);
        let words = self.starts().map(|at| word(rows, at));
        match self.order {
            Order::Little => out.extend(words.map(|word| value(word << spare))),
            Order::Big => {
                out.extend(words.map(|word| value((word << spare >> spare).swap_bytes())))
            }
        }
    }
}

/// Makes `NA` of the values that are declared missing.
pub fn drop_declared(values: &mut [f64], missing: &DeclaredMissing) {
    let singles = missing.values.numbers.iter().map(|&code| [code, code]);
    for [least, most] in singles.chain(missing.range) {
        for value in values.iter_mut() {
            *value = if (least..=most).contains(value) { NA_REAL } else { *value };
        }
    }
}

fn present(values: &[f64], is_missing: impl Fn(f64) -> bool) -> Option<NullBuffer> {
    unless_all(test(values, |x| !is_missing(x)))
}

/// The array for the numbers of the column `name`, in [`Variable::ty`](super::dictionary::Variable::ty).
pub fn array(
    mut values: Vec<f64>,
    meaning: Meaning,
    name: &str,
    path: &Path,
    run: &Run,
) -> Result<ArrayRef> {
    if let Meaning::Date { per_day, origin } = meaning {
        values.iter_mut().for_each(|x| *x = if x.is_nan() { *x } else { *x / per_day - origin });
    }
    let Meaning::DateTime { per_second, origin } = meaning else {
        let nulls = present(&values, is_plain_na);
        return Ok(Arc::new(Float64Array::new(values.into(), nulls)));
    };
    let nulls = present(&values, f64::is_nan);
    if nulls.is_some() && values.iter().any(|&x| tag_of(x) != 0) {
        let message =
            format!("Tagged missing values in `{name}` are plain `NA`: date-times have no tags.");
        run.report.warn("tags", message);
    }
    let origin = origin as i64 * 86_400_000_000;
    let each = (1e6 / per_second) as i64;
    let micros = |&x: &f64| match x as i64 {
        whole if whole as f64 == x => whole.checked_mul(each)?.checked_sub(origin),
        _ if x.is_nan() => Some(0),
        _ => to_ticks(x, each)?.checked_sub(origin),
    };
    let micros = values.iter().map(micros).collect::<Option<Vec<_>>>().ok_or_else(|| {
        let path = path.display();
        let message = format!("Column `{name}` of '{path}' has a date-time that is out of range.");
        Error::new(Kind::Value, message).hint("Leave the column out with `select()`.")
    });
    let micros = micros.map_err(|error| error.file(path))?;
    Ok(Arc::new(TimestampMicrosecondArray::new(micros.into(), nulls).with_timezone("UTC")))
}
