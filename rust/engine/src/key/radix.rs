//! The stable sort of 64-bit codes: by their leading bits, and then each bucket by its own.

/// Up to this many items are sorted by insertion.
const FEW: usize = 20;
/// A pass writes to at most `2^MOST_BITS` places, so that they stay in the cache.
const MOST_BITS: u32 = 11;
/// Up to this many sorted runs are quicker to merge.
const FEW_RUNS: usize = 4;

/// A row, and a number that sorts as some of its key does.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct CodedRow {
    pub code: u64,
    pub row: u32,
}

/// Room to work in, kept from one sort to the next.
#[derive(Default)]
pub struct Radix {
    spare: Vec<CodedRow>,
    /// The end of each bucket, for every pass that is under way.
    ends: Vec<u32>,
}

impl Radix {
    /// Sorts by code. Equal codes keep their order.
    pub fn sort(&mut self, items: &mut [CodedRow]) {
        if items.len() <= FEW {
            return insert_each(items);
        }
        let (mut least, mut most, mut last, mut runs) = (u64::MAX, 0, 0, 1);
        for &CodedRow { code, .. } in &*items {
            (least, most, runs) =
                (least.min(code), most.max(code), runs + usize::from(code < last));
            last = code;
        }
        if runs == 1 {
            return;
        }
        if runs <= FEW_RUNS && items.len() > 1 << MOST_BITS {
            return items.sort_by_key(|item| item.code);
        }
        let width = (most - least).ilog2() + 1;
        let bits = (items.len().ilog2() + 1).min(MOST_BITS).min(width);
        let first = self.ends.len();
        self.distribute(items, 1 << bits, |code| ((code - least) >> (width - bits)) as usize);
        if bits < width {
            // Small buckets are left until a large one comes, and finished in one sweep.
            let (mut start, mut swept) = (0, 0);
            for at in first..self.ends.len() {
                let end = self.ends[at] as usize;
                if end - start > FEW {
                    insert_each(&mut items[swept..start]);
                    self.sort(&mut items[start..end]);
                    swept = end;
                }
                start = end;
            }
            insert_each(&mut items[swept..]);
        }
        self.ends.truncate(first);
    }

    #[inline]
    fn distribute(
        &mut self,
        items: &mut [CodedRow],
        buckets: usize,
        bucket: impl Fn(u64) -> usize,
    ) {
        let first = self.ends.len();
        self.ends.resize(first + buckets, 0);
        let places = &mut self.ends[first..];
        items.iter().for_each(|item| places[bucket(item.code)] += 1);
        let mut total = 0;
        for place in &mut *places {
            total += std::mem::replace(place, total);
        }
        self.spare.clear();
        self.spare.extend_from_slice(items);
        for item in &self.spare {
            let place = &mut places[bucket(item.code)];
            items[*place as usize] = *item;
            *place += 1;
        }
    }
}

/// The rows in order of their numbers, which are less than `count`, and otherwise as they come.
/// With them is where each number starts, and then the end.
pub fn by_number(
    rows: impl DoubleEndedIterator<Item = u32> + Clone,
    numbers: &[u32],
    count: usize,
) -> (Vec<u32>, Vec<u32>) {
    let mut edges = vec![0; count + 1];
    // Counting a run would wait on each of its rows.
    if rows.clone().is_sorted_by_key(|row| numbers[row as usize]) {
        let order: Vec<_> = rows.collect();
        (1..).zip(&order).for_each(|(end, &row)| edges[numbers[row as usize] as usize + 1] = end);
        (1..=count).for_each(|number| edges[number] = edges[number].max(edges[number - 1]));
        return (order, edges);
    }
    rows.clone().for_each(|row| edges[numbers[row as usize] as usize] += 1);
    (1..=count).for_each(|number| edges[number] += edges[number - 1]);
    let mut order = vec![0; edges[count] as usize];
    for row in rows.rev() {
        let end = &mut edges[numbers[row as usize] as usize];
        *end -= 1;
        order[*end as usize] = row;
    }
    (order, edges)
}

#[inline]
fn insert_each(items: &mut [CodedRow]) {
    for next in 1..items.len() {
        let (item, mut at) = (items[next], next);
        while at > 0 && items[at - 1].code > item.code {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
    }
}
