//! Streams that are made a few batches at a time.

use crate::base::{Result, Stream};

/// The streams that `next` gives, one after the other. Each is read before the next is asked for.
pub fn flatten(mut next: impl FnMut() -> Result<Option<Stream>> + Send + 'static) -> Stream {
    let failure = |error| Box::new(std::iter::once(Err(error))) as Stream;
    let streams = std::iter::from_fn(move || next().transpose());
    Box::new(streams.flat_map(move |stream| stream.unwrap_or_else(failure)))
}
