//! Which text a spreadsheet would run.

/// What makes a spreadsheet take a cell for a formula, with the wide forms of East Asian scripts.
const SIGNS: [char; 4] = ['+', '-', '\u{ff0b}', '\u{ff0d}'];
const OTHER_MARKS: [char; 4] = ['=', '@', '\u{ff1d}', '\u{ff20}'];

/// Whether `text` starts as a formula does, and has more to it than marks or one signed number.
#[inline]
pub fn is_formula(text: &str) -> bool {
    if text.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return false;
    }
    let is_mark = |letter: char| SIGNS.contains(&letter) || OTHER_MARKS.contains(&letter);
    let text = text.trim();
    text.starts_with(is_mark)
        && !text.chars().all(|letter| is_mark(letter) || " ./".contains(letter))
        && !text.strip_prefix(SIGNS).is_some_and(is_number)
}

/// It has no operator, and no letter that could name a cell or a function.
fn is_number(text: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    if let Some((digits, exponent)) = text.split_once(['e', 'E']) {
        let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
        return digits.ends_with(is_digit)
            && is_number(digits)
            && !exponent.is_empty()
            && exponent.chars().all(is_digit);
    }
    text.chars().all(|letter| is_digit(letter) || ".,' \u{a0}\u{202f}%$€£¥".contains(letter))
}
