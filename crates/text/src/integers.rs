//! Unsigned integers as C's `strtoull` reads them, which is how OpenSM reads its files.

/// Hexadecimal after `0x`, octal after `0`, and otherwise decimal. A `+` may come first.
pub fn parse_integer(word: &str) -> Option<u64> {
    let word = word.strip_prefix('+').unwrap_or(word);
    match strip_hex_prefix(word) {
        Some(digits) => parse_digits(digits, 16),
        None if word.starts_with('0') => parse_digits(word, 8),
        None => parse_digits(word, 10),
    }
}

/// As [`parse_integer`], but refuses a number that differs in octal and decimal: `0100` is seldom meant as 64.
pub fn parse_unambiguous_integer(word: &str) -> Option<u64> {
    parse_integer(word).filter(|&number| word.contains(['x', 'X']) || word.parse() == Ok(number))
}

/// Hexadecimal, with its `0x`.
pub fn parse_hex(word: &str) -> Option<u64> {
    parse_digits(strip_hex_prefix(word)?, 16)
}

/// Digits alone, without a prefix or a sign.
pub fn parse_digits(digits: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

pub fn strip_hex_prefix(word: &str) -> Option<&str> {
    word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_chooses_the_radix() {
        let words = ["0", "10", "+10", "010", "0x10", "0X1f", "+0x10", "0xffffffffffffffff"];
        assert_eq!(words.map(parse_integer), [0, 10, 10, 8, 16, 31, 16, u64::MAX].map(Some));
    }

    #[test]
    fn what_is_no_unsigned_64_bit_integer_is_refused() {
        for word in ["", "+", "++1", "-1", "0x", "0x+1", "08", "1f", " 1", "0x10000000000000000"] {
            assert_eq!(parse_integer(word), None, "{word:?}");
        }
        assert_eq!(["10", "0x10"].map(parse_hex), [None, Some(16)]);
    }

    #[test]
    fn a_leading_zero_is_ambiguous_only_if_it_changes_the_value() {
        assert_eq!(["07", "010", "0x010"].map(parse_unambiguous_integer), [Some(7), None, Some(16)]);
    }
}
