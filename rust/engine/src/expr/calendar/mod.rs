//! The calendar, time zones and written times, for one value at a time.

pub mod clock;
pub mod days;
pub mod guess;
pub mod parse;
pub mod unread;
pub mod zone;
pub mod zone_files;
