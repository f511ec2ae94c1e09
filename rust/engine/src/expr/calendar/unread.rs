//! The numbers, names and offsets that dates and times are written with.

use std::ops::RangeInclusive;

/// A fraction of a second is counted in this many digits, which a double holds exactly.
const FRACTION_DIGITS: usize = 15;

/// How closely text must keep to its form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rigour {
    /// As R and lubridate read it.
    Lenient,
    /// As a file's values are read. Their form may be a guess, so no digit may be left out, and
    /// nothing may be left over.
    Exact,
}

/// Text that is still to be read.
pub struct UnreadText<'a> {
    pub rest: &'a str,
    pub is_exact: bool,
}

impl<'a> UnreadText<'a> {
    pub fn new(rest: &'a str, rigour: Rigour) -> Self {
        Self { rest, is_exact: rigour == Rigour::Exact }
    }

    pub fn take(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.bytes().take(most).take_while(wanted).count());
        taken
    }

    /// Passes over `mark`, if it comes next.
    pub fn pass(&mut self, mark: char) -> bool {
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    pub fn is_at_digit(&self) -> bool {
        self.rest.as_bytes().first().is_some_and(u8::is_ascii_digit)
    }

    /// A number of up to so many digits, after any spaces.
    #[inline]
    pub fn number(&mut self, digits: usize, range: RangeInclusive<u32>) -> Option<u32> {
        while self.pass(' ') {}
        value_of(self.take(digits, u8::is_ascii_digit).as_bytes()).filter(|n| range.contains(n))
    }

    /// The same, but exact text must have all the digits, and no space.
    #[inline]
    pub fn padded(&mut self, digits: usize, range: RangeInclusive<u32>) -> Option<u32> {
        let (before, is_at_digit) = (self.rest.len(), self.is_at_digit());
        let number = self.number(digits, range)?;
        (!self.is_exact || is_at_digit && before - self.rest.len() == digits).then_some(number)
    }

    /// The digits after a decimal mark, in femtoseconds, and how many there are.
    pub fn fraction(&mut self) -> (u64, usize) {
        let digits = self.take(usize::MAX, u8::is_ascii_digit);
        let kept = digits.bytes().take(FRACTION_DIGITS);
        let scale = 10_u64.pow((FRACTION_DIGITS - kept.len()) as u32);
        (kept.fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')) * scale, digits.len())
    }

    /// The number, from 1, of the name that comes next in full or in three letters.
    pub fn name(&mut self, names: &[&str]) -> Option<u32> {
        let starts =
            |name: &&str| self.rest.get(..name.len()).is_some_and(|x| x.eq_ignore_ascii_case(name));
        let forms = |(name, n): (&&str, u32)| {
            Some(([*name, &name[..name.len().min(3)]].into_iter().find(starts)?.len(), n))
        };
        let (length, n) = names.iter().zip(1..).find_map(forms)?;
        self.rest = &self.rest[length..];
        Some(n)
    }

    /// `Z`, `+10`, `+1000` or `+10:00`, in seconds. A file's value may also end in `+10 00`.
    pub fn offset(&mut self) -> Option<i64> {
        while self.pass(' ') {}
        if self.pass('Z') || self.is_exact && self.pass('z') {
            return Some(0);
        }
        let is_behind = self.pass('-') || self.is_exact && self.pass('\u{2212}');
        let sign = if is_behind { -1 } else { self.pass('+').then_some(1)? };
        let hours = self.padded(2, 0..=if self.is_exact { 23 } else { 14 })?;
        let is_spaced = self.is_exact && self.rest.len() == 3 && self.pass(' ');
        let has_minutes = is_spaced || self.pass(':') && self.is_exact || self.is_at_digit();
        let minutes = if has_minutes { self.padded(2, 0..=59)? } else { 0 };
        Some(sign * i64::from(hours * 3600 + minutes * 60))
    }

    /// The offset that the text ends with, if it has one. `None` if something else is left.
    pub fn last_offset(mut self) -> Option<Option<i64>> {
        if self.is_exact {
            self.rest = self.rest.trim_ascii_start();
        }
        let left = |text: &Self| if text.is_exact { text.rest } else { text.rest.trim() };
        match left(&self) {
            "" => Some(None),
            "z" | "UTC" | "GMT" => Some(Some(0)),
            _ => self.offset().filter(|_| left(&self).is_empty()).map(Some),
        }
    }
}

/// The value of one to nine digits.
#[inline]
pub fn value_of(digits: &[u8]) -> Option<u32> {
    let add =
        |sum: u32, byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + u32::from(byte - b'0'));
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}
