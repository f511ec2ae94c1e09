//! Loops that use the processor's wider vectors, chosen at run time so that builds stay portable.

/// Calls `work`, compiled for AVX2 if the processor has it. Only code that is inlined gains, so
/// the closure is marked `#[inline(always)]` and holds the loop itself.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,bmi1,popcnt")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        use std::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") && has!("bmi1") && has!("popcnt") {
            // SAFETY: the processor has the instructions, as was just detected.
            return unsafe { wide(work) };
        }
    }
    work()
}

/// Starts to bring `items[at]` into the cache, and doesn't wait for it. `at` may be any number.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    prefetch_at(items.as_ptr().wrapping_add(at));
}

/// The same for any address.
#[inline(always)]
pub fn prefetch_at<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which reads nothing and faults at no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the instruction reads nothing, and faults at no address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly));
    }
}

/// In a loop that visits `items[places[row]]`, fetches the item of a row that is soon to come.
#[inline(always)]
pub fn look_ahead<T>(items: &[T], places: &[u32], row: usize) {
    const DISTANCE: usize = 32;
    if let Some(&place) = places.get(row + DISTANCE) {
        let item = items.as_ptr().wrapping_add(place as usize);
        prefetch_at(item);
        // Other items may lie across two lines of the cache.
        if !size_of::<u128>().is_multiple_of(size_of::<T>()) {
            prefetch_at(item.wrapping_add(1).wrapping_byte_sub(1));
        }
    }
}

/// The results of `test` for `0..count`, at most 64, from the lowest bit up. They go through
/// bytes, so that the tests can be vectorised.
#[inline(always)]
fn pack(count: usize, test: impl Fn(usize) -> bool) -> u64 {
    let mut bytes = [0u8; 64];
    for (at, byte) in bytes[..count].iter_mut().enumerate() {
        *byte = u8::from(test(at)).wrapping_neg();
    }
    let mut word = 0;
    for (at, sixteen) in bytes.as_chunks().0.iter().enumerate() {
        word |= u64::from(top_bits(sixteen)) << (16 * at);
    }
    word
}

#[inline(always)]
fn top_bits(bytes: &[u8; 16]) -> u16 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
        // SAFETY: every x86-64 has these instructions, and the load is of the array's 16 bytes.
        unsafe { _mm_movemask_epi8(_mm_loadu_si128(bytes.as_ptr().cast())) as u16 }
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        // The product gathers the top bits of eight bytes in its own top byte.
        let gather = |eight: u64| {
            (eight >> 7 & 0x0101_0101_0101_0101).wrapping_mul(0x0102_0408_1020_4080) >> 56
        };
        let both = u128::from_le_bytes(*bytes);
        (gather(both as u64) | gather((both >> 64) as u64) << 8) as u16
    }
}

/// One bit for each pair of values, 64 to a word. The slices are of one length.
pub fn bits_where<A: Copy, B: Copy>(a: &[A], b: &[B], test: impl Fn(A, B) -> bool) -> Vec<u64> {
    let ((whole_a, rest_a), (whole_b, rest_b)) = (a.as_chunks::<64>(), b.as_chunks::<64>());
    let mut words = vec![0; a.len().div_ceil(64)];
    vectorised(
        #[inline(always)]
        || {
            for ((word, a), b) in words.iter_mut().zip(whole_a).zip(whole_b) {
                *word = pack(64, |at| test(a[at], b[at]));
            }
        },
    );
    if let Some(last) = words.get_mut(whole_a.len()) {
        *last = pack(rest_a.len(), |at| test(rest_a[at], rest_b[at]));
    }
    words
}

/// As [`bits_where`] for `a != b`, which compilers don't vectorise for values this wide.
pub fn bits_where_differ(a: &[u128], b: &[u128]) -> Vec<u64> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the instructions, as was just detected.
        return unsafe { differ_avx2(a, b) };
    }
    bits_where(a, b, |x, y| x != y)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn differ_avx2(a: &[u128], b: &[u128]) -> Vec<u64> {
    use std::arch::x86_64::*;
    let ((whole_a, rest_a), (whole_b, rest_b)) = (a.as_chunks::<64>(), b.as_chunks::<64>());
    let mut words = vec![0; a.len().div_ceil(64)];
    // SAFETY: each load is of the 32 bytes of two values.
    let load = |two: &[u128]| unsafe { _mm256_loadu_si256(two[..2].as_ptr().cast()) };
    for ((word, a), b) in words.iter_mut().zip(whole_a).zip(whole_b) {
        for at in (0..64).step_by(8) {
            let halves = |by: usize| _mm256_cmpeq_epi64(load(&a[at + by..]), load(&b[at + by..]));
            // Each half shrinks to 16 bits, so a value is one lane, in the order 0 2 4 6 1 3 5 7.
            let lanes = _mm256_packs_epi32(
                _mm256_packs_epi32(halves(0), halves(2)),
                _mm256_packs_epi32(halves(4), halves(6)),
            );
            let equal = _mm256_cmpeq_epi32(lanes, _mm256_set1_epi32(-1));
            let equal =
                _mm256_permutevar8x32_epi32(equal, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            *word |= u64::from(!_mm256_movemask_ps(_mm256_castsi256_ps(equal)) as u8) << at;
        }
    }
    if let Some(last) = words.get_mut(whole_a.len()) {
        *last = pack(rest_a.len(), |at| rest_a[at] != rest_b[at]);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_bit_is_the_test_of_its_pair() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in [0, 1, 63, 64, 65, 128, 1000] {
            let a: Vec<_> = (0..length).map(|_| rng.u128(..)).collect();
            let b: Vec<_> =
                a.iter().map(|x| x ^ u128::from(rng.bool()) << rng.u32(..128)).collect();
            let mut expected = vec![0; a.len().div_ceil(64)];
            (0..length).for_each(|at| expected[at / 64] |= u64::from(a[at] != b[at]) << (at % 64));
            assert_eq!(bits_where(&a, &b, |x, y| x != y), expected);
            assert_eq!(bits_where_differ(&a, &b), expected);
        }
    }

    #[test]
    fn a_vectorised_loop_gives_the_plain_one_s_values() {
        let mut rng = fastrand::Rng::with_seed(2);
        let values: Vec<_> = (0..1000).map(|_| 200.0 * rng.f64() - 100.0).collect();
        let work = || Vec::from_iter(values.iter().map(|x| x.floor().mul_add(*x, 0.1)));
        assert_eq!(vectorised(work), work());
    }

    #[test]
    fn looking_ahead_to_any_place_changes_nothing() {
        let mut rng = fastrand::Rng::with_seed(3);
        for length in [0, 1, 1000] {
            let items: Vec<_> = (0..length).map(|_| rng.u64(..)).collect();
            let places: Vec<_> = (0..100).map(|_| rng.u32(..) >> rng.u32(..32)).collect();
            let before = items.clone();
            for row in 0..places.len() {
                look_ahead(&items, &places, row);
                prefetch(&items, rng.usize(..));
            }
            assert_eq!(items, before);
        }
    }
}
