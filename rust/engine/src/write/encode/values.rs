//! What the chunk encoder needs of each physical type.

use arrow_array::{Array, ArrayRef};
use parquet::file::statistics::Statistics;

/// The values of one physical type. No array that it is given has nulls.
pub trait PageValues: Send + 'static {
    /// A least or greatest value, in the order that parquet defines for the type.
    type Bound: Clone + PartialOrd + Send;

    const HAS_DICTIONARY: bool = true;
    /// Whether the plain encoding puts a length before each value.
    const HAS_LENGTHS: bool = false;

    /// The least and greatest values.
    fn bounds(values: &dyn Array) -> Option<(Self::Bound, Self::Bound)>;

    /// How many values are NaN, if the type has any.
    fn nans(_values: &dyn Array) -> Option<usize> {
        None
    }

    /// A bound as the page index has it.
    fn bound_bytes(bound: &Self::Bound) -> Vec<u8>;

    /// Bounds as the footer has them.
    fn statistics(bounds: Option<(Self::Bound, Self::Bound)>, counts: Counts) -> Statistics;

    /// Appends the values in the plain encoding.
    fn plain(values: &dyn Array, out: &mut Vec<u8>);

    /// The values as keys that are equal only if their bytes are.
    fn keys(values: &ArrayRef) -> ArrayRef {
        values.clone()
    }
}

/// The values that bounds don't cover.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub nulls: u64,
    pub nans: Option<u64>,
}
