//! Numbers of a few digits, read without a loop.
//!
//! A general parser branches on the sign and at every digit. In a column of data neither can be predicted, and that takes
//! half the time of reading a table. Here eight characters are one word, and any other number is left to that parser.

const EACH_BYTE: u64 = u64::MAX / 0xff;
/// The characters of a word.
const WORD: usize = 8;
const POWERS_OF_TEN: [u32; WORD + 1] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The first characters of `text` as a word in which each digit is its value.
#[inline(always)]
fn word_of(text: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*text.first_chunk()?) ^ (u64::from(b'0') * EACH_BYTE))
}

/// The top bit of the first byte of a word that is no digit, and perhaps of later ones.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    (word.wrapping_add((0x80 - 10) * EACH_BYTE) | word) & (0x80 * EACH_BYTE)
}

/// The value of the first `length` characters of `text`, if they are one to eight digits.
#[inline(always)]
pub(super) fn whole(text: &[u8], length: usize) -> Option<u32> {
    let digits = word_of(text).filter(|_| (1..=WORD).contains(&length))? << (8 * (WORD - length));
    if non_digits(digits) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours * 10_000 + (fours >> 32)) as u32)
}

/// The value of the first `length` characters of `text`, if they are any minus sign, up to seven digits, a point and up
/// to eight digits. All those digits fit a float, so one division rounds correctly (Clinger 1990).
#[inline(always)]
pub(super) fn decimal(text: &[u8], length: usize) -> Option<f64> {
    let is_negative = *text.first()? == b'-';
    let (text, length) = (&text[usize::from(is_negative)..], length.checked_sub(usize::from(is_negative))?);
    let point = non_digits(word_of(text)?).trailing_zeros() as usize / 8;
    let places = length.checked_sub(point + 1).filter(|_| point < WORD && text[point] == b'.')?;
    let scale = *POWERS_OF_TEN.get(places)?;
    let digits = i64::from(whole(text, point)?) * i64::from(scale) + i64::from(whole(&text[point + 1..], places)?);
    let size = digits as f64 / f64::from(scale);
    Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]

        #[test]
        fn short_numbers_have_the_bits_that_the_standard_parser_gives(cell in "-?[0-9]{1,7}\\.[0-9]{1,8}", count in "[0-9]{1,8}") {
            let found = decimal(format!("{cell},12345678").as_bytes(), cell.len());
            prop_assert_eq!(found.map(f64::to_bits), cell.parse().ok().map(f64::to_bits));
            prop_assert_eq!(whole(format!("{count},12345678").as_bytes(), count.len()), count.parse().ok());
        }

        #[test]
        fn any_other_cell_is_declined_or_read_right(cell in "[-+./:e 0-9é]{0,6}[.0-9]{0,12}", rest in "[-,.0-9]{0,12}") {
            let text = format!("{cell}{rest}");
            let wanted = cell.parse().ok().map(f64::to_bits);
            for found in [decimal(text.as_bytes(), cell.len()), whole(text.as_bytes(), cell.len()).map(f64::from)] {
                prop_assert!(found.is_none() || found.map(f64::to_bits) == wanted);
            }
        }
    }
}
