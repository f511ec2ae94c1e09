//! Functions of dates, date-times and lengths of time.

mod arithmetic;
mod auto_units;
mod cast;
mod fields;
mod format;
mod infinite;
mod interval;
mod read;
mod shift;

pub use arithmetic::{difftime_between, in_seconds, operate, round_days};
pub use auto_units::check_units;
pub use cast::{as_date, as_datetime, date_in, make_date};
pub use fields::{field, period, week_day};
pub use format::{as_text, format};
pub use infinite::{finite, for_file};
pub use interval::elapsed;
pub use read::{from_text, parse};
pub use shift::{add_period, force_zone, round};
