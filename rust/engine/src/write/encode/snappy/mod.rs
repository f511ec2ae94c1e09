//! Compressing a page in snappy's format: by [`Records`] where that comes near the size that `snap`
//! makes of a sample, and otherwise by `snap`, which passes quickly over bytes that won't shrink.
//! Records take 0.4 of its time on decimals, and 0.25 to 0.5 on ids.

mod elements;
mod records;

use std::io;

use snap::raw::{Encoder, max_compress_len};

use records::{LENGTH_BYTES, Records, WORD};

const SAMPLE_BYTES: usize = 4 << 10;
/// Pages may be over their allowance while their excess is this share of all that has been written.
const SPARE_SHARE: f64 = 0.05;

/// What a page ends in.
#[derive(Clone, Copy)]
pub enum Content {
    Codes,
    /// Plain values of one width.
    Numbers,
    /// Plain byte arrays, from this place on.
    Arrays(usize),
}

/// Sizes in proportion to what `snap` makes of the sample.
struct Limits {
    /// If records make more of the sample, the page isn't tried.
    sample: f64,
    /// What `snap` may make of the whole page, which has more earlier bytes to copy from.
    least: f64,
    /// What records may make of any page.
    allowed: f64,
}

impl Limits {
    /// A tenth more than `snap` is allowed, or a fifth for sorted ids, which most results have:
    /// searching those takes a quarter of the time of a job that does little but write them.
    fn of(records: Records) -> Self {
        match records {
            Records::Words => Self { sample: 1.08, least: 0.95, allowed: 1.05 },
            Records::Arrays { key_bytes: LENGTH_BYTES, .. } => {
                Self { sample: 1.3, least: 0.9, allowed: 1.2 }
            }
            Records::Arrays { .. } => Self { sample: 1.3, least: 0.9, allowed: 1.01 },
        }
    }
}

/// The compressor of one row group's pages.
pub struct Snappy {
    searcher: Encoder,
    /// The bytes that are left for pages over their allowance.
    spare: f64,
}

impl Snappy {
    pub fn new() -> Self {
        Self { searcher: Encoder::new(), spare: 0.0 }
    }

    /// Writes the block at the start of `out`, which only ever grows, and gives its size.
    pub fn compress(
        &mut self,
        body: &[u8],
        content: Content,
        out: &mut Vec<u8>,
    ) -> io::Result<usize> {
        let room = max_compress_len(body.len());
        if room == 0 {
            return Err(io::Error::other("The page is too large for snappy."));
        }
        out.resize(room.max(Records::room(body.len())).max(out.len()), 0);
        let size = match self.by_records(body, content, out) {
            Some(size) => size,
            None => self.searcher.compress(body, out)?,
        };
        self.spare += size as f64 * SPARE_SHARE;
        Ok(size)
    }

    fn by_records(&mut self, body: &[u8], content: Content, out: &mut [u8]) -> Option<usize> {
        let from = match content {
            Content::Codes => return None,
            Content::Numbers => body.len() / 2,
            Content::Arrays(start) => start,
        };
        let sample = &body.get(from..from + 2 * SAMPLE_BYTES)?[..SAMPLE_BYTES];
        let searched =
            self.searcher.compress(sample, out).ok().filter(|&size| size < SAMPLE_BYTES)?;
        let (records, offset, start) = match content {
            Content::Arrays(_) => (Records::arrays(&body[from..]), 0, from),
            _ => {
                let size = |&offset: &usize| {
                    Records::Words.compress(&sample[..SAMPLE_BYTES / 2], offset, out)
                };
                let offset = (0..WORD).min_by_key(size)?;
                (Records::Words, offset, (from + offset) % WORD)
            }
        };
        let limits = Limits::of(records);
        if records.compress(sample, offset, out) as f64 > searched as f64 * limits.sample {
            return None;
        }
        let foretold = body.len() as f64 * searched as f64 / SAMPLE_BYTES as f64;
        let size = records.compress(body, start, out);
        if size as f64 > foretold * limits.allowed {
            let left = self.spare - (size as f64 - foretold * limits.least);
            self.spare = (left >= 0.0).then_some(left)?;
        }
        Some(size)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use snap::raw::Decoder;

    use super::*;

    fn check(block: &[u8], body: &[u8]) {
        assert!(Decoder::new().decompress_vec(block).unwrap() == body);
    }

    fn arrays(values: impl Iterator<Item = Vec<u8>>) -> Vec<u8> {
        values
            .flat_map(|value| [&(value.len() as u32).to_le_bytes()[..], &value].concat())
            .collect()
    }

    #[test]
    fn snap_reads_any_records_back() {
        for seed in 0..400 {
            let mut rng = Rng::with_seed(seed);
            let start = rng.usize(..70);
            let usual = [0, 1, 4, 12, 13, 28, 29, 57, 300, 2044, 65_531, 65_532][rng.usize(..12)];
            let count = rng.usize(
                ..if seed % 8 == 0 { 200_000 / (usual + 4) } else { 4.max(4000 / (usual + 4)) },
            );
            let (mut value, fresh) = (Vec::new(), rng.u8(..));
            let values = arrays((0..count).map(|_| {
                if rng.u8(..) <= fresh {
                    let length = if rng.u8(..) < 200 { usual } else { rng.usize(..20) };
                    value = (0..length).map(|_| u8::from(rng.u8(..) < 30)).collect();
                }
                value.clone()
            }));
            let mut body = [vec![7; start], values].concat();
            if rng.bool() {
                body.truncate(rng.usize(start..=body.len()));
            }
            let any = Records::Arrays { key_bytes: rng.usize(4..=16), has_runs: rng.bool() };
            for records in [Records::Words, Records::arrays(&body[start..]), any] {
                let mut out = vec![0; Records::room(body.len())];
                let size = records.compress(&body, start, &mut out);
                check(&out[..size], &body);
            }
        }
    }

    #[test]
    fn a_column_is_at_most_a_tenth_larger_than_snap_makes_it() {
        let numbers: [fn(u64, &mut Rng) -> u64; 5] = [
            |_, rng| (f64::from(rng.u32(..500_000)) / 100.0).to_bits(),
            |_, rng| f64::from(rng.u32(..5000)).to_bits(),
            |row, rng| row * 4 + rng.u64(..4),
            |row, _| (row / 10).wrapping_mul(0x1234_5678_9abd),
            |_, rng| rng.u64(..),
        ];
        let texts: [fn(u64, &mut Rng) -> String; 5] = [
            |row, _| format!("{:012X}", row / 3 * 987_654),
            |_, rng| format!("{:012X}", rng.u64(..1 << 48)),
            |_, rng| format!("id{:010}", rng.u32(..300_000)),
            |_, rng| format!("id{}", rng.u32(..30_000_000)),
            |row, rng| format!("user{}@example{}.com", rng.u32(..), row % 7),
        ];
        for kind in 0..10 {
            let (mut rng, mut snappy, mut out) = (Rng::with_seed(1), Snappy::new(), Vec::new());
            let (mut ours, mut theirs) = (0, 0);
            for page in 0..4 {
                let rows = page << 14..(page + 1) << 14;
                let (body, content): (Vec<u8>, _) = match numbers.get(kind) {
                    Some(make) => (
                        rows.flat_map(|row| make(row, &mut rng).to_le_bytes()).collect(),
                        Content::Numbers,
                    ),
                    None => (
                        arrays(rows.map(|row| texts[kind - 5](row, &mut rng).into())),
                        Content::Arrays(0),
                    ),
                };
                let size = snappy.compress(&body, content, &mut out).unwrap();
                check(&out[..size], &body);
                ours += size;
                theirs += Encoder::new().compress_vec(&body).unwrap().len();
            }
            assert!(ours * 10 <= theirs * 11, "kind {kind}: {ours} against {theirs}");
        }
    }
}
