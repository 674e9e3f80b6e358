//! Decimal digits, up to eight at once, with no branch on how many there are.

/// With a 1 put in front, this many digits still fit 64 bits.
pub(crate) const MAX_DIGITS: usize = 18;

const EACH: u64 = 0x0101_0101_0101_0101;

/// What keeps the leading zeros of `length` digits: a 1 in front of them.
#[inline]
pub(crate) fn with_leading_one(integer: u64, length: usize) -> u64 {
    const POWERS: [u64; MAX_DIGITS + 1] = {
        let (mut powers, mut place) = ([1; MAX_DIGITS + 1], 1);
        while place <= MAX_DIGITS {
            powers[place] = powers[place - 1] * 10;
            place += 1;
        }
        powers
    };
    integer + POWERS[length]
}

/// Reads `length` digits at `start`. `None` if there are none, too many, or other bytes among them.
#[inline]
pub(crate) fn parse(text: &[u8], start: usize, length: usize) -> Option<u64> {
    if let (1..=8, Some(word)) = (length, text[start..].first_chunk::<8>()) {
        let digits = (u64::from_le_bytes(*word) ^ (EACH * 0x30)) << (64 - 8 * length);
        let over_nine = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        return (over_nine == 0).then_some(fours.wrapping_mul(10_000 << 32 | 1) >> 32);
    }
    let digits =
        Some(&text[start..start + length]).filter(|_| (1..=MAX_DIGITS).contains(&length))?;
    digits.iter().try_fold(0, |sum, digit| {
        digit.is_ascii_digit().then(|| sum * 10 + u64::from(digit - b'0'))
    })
}

/// Appends a number less its first `skip` digits.
#[inline(always)]
pub(super) fn push(out: &mut Vec<u8>, integer: u64, skip: usize) {
    if integer >= 100_000_000 {
        return out.extend_from_slice(&itoa::Buffer::new().format(integer).as_bytes()[skip..]);
    }
    let fours = (integer / 10_000) | ((integer % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | (pairs - tens * 10) << 8;
    let unwanted = ((digits.trailing_zeros() as usize / 8) + skip).min(7);
    let length = out.len() + 8 - unwanted;
    out.extend_from_slice(&((digits | (EACH * 0x30)) >> (8 * unwanted)).to_le_bytes());
    out.truncate(length);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_digits_agree_with_the_standard_library() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = (0..20_000).map(|_| rng.u64(..10u64.pow(18)) >> rng.u32(..60));
        for integer in (0..20_000).chain(99_999_990..100_000_010).chain(random) {
            let (written, mut out) = (integer.to_string(), Vec::new());
            push(&mut out, integer, 0);
            assert_eq!(out, written.as_bytes());
            assert_eq!(
                parse(format!("x{written}99999999").as_bytes(), 1, written.len()),
                Some(integer)
            );
        }
        for byte in (0..=255).filter(|byte: &u8| !byte.is_ascii_digit()) {
            assert_eq!(parse(&[b'1', byte, b'2', 0, 0, 0, 0, 0], 0, 3), None, "{byte}");
        }
    }
}
