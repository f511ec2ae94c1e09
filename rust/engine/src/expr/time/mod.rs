//! Dates, date-times and lengths of time.

mod arithmetic;
mod calendar;
mod fields;
mod zone;

pub use arithmetic::operate;
pub use calendar::SECONDS_PER_DAY;
pub use fields::period;
pub use zone::Zone;
