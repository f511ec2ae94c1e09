//! Dates, date-times and lengths of time.

mod arithmetic;
mod auto_units;
mod calendar;
mod cast;
mod clock;
mod fields;
mod format;
mod guess;
mod infinite;
mod interval;
mod loose;
mod parse;
mod shift;
mod unread;
mod zone;
mod zone_files;

pub use arithmetic::{difftime_between, in_seconds, operate, round_days};
pub use auto_units::check_units;
pub use calendar::{Civil, SECONDS_PER_DAY, month_start};
pub use cast::{as_date, as_datetime, from_text, make_date};
pub use clock::ClockReading;
pub use fields::{field, period, week_day};
pub use format::{as_text, format};
pub use infinite::{finite, for_file, split_infinities, whole_day, with_infinities};
pub use interval::elapsed;
pub use loose::{loose_date, loose_time};
pub use parse::{Format, TimeReading};
pub use shift::{add_period, force_zone, round};
pub use unread::Rigour;
pub use zone::Zone;
pub use zone_files::ZoneFiles;
