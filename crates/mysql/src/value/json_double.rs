//! Prints a double as MySQL does inside JSON.

use std::io::Write;

/// None for infinity and NaN, which JSON cannot hold.
pub(super) fn print(number: f64, out: &mut Vec<u8>) -> Option<()> {
    let mut buffer = [0; 32];
    let (mantissa, exponent) = shortest(number.abs(), &mut buffer)?.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    let (first, rest) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let places = exponent.unsigned_abs() as usize;
    match exponent {
        -15..0 => write!(out, "{sign}0.{first:0>places$}{rest}"),
        0.. if places < rest.len() => {
            let (whole, fraction) = rest.split_at(places);
            write!(out, "{sign}{first}{whole}.{fraction}")
        }
        0..15 => write!(out, "{sign}{first}{rest:0<places$}.0"),
        _ => write!(out, "{sign}{mantissa}e{exponent}"),
    }
    .ok()
}

/// The fewest digits that read back as `number`, with an exponent.
fn shortest(number: f64, buffer: &mut [u8; 32]) -> Option<&str> {
    let mut format = |precision: Option<usize>| {
        let mut free = &mut buffer[..];
        match precision {
            None => write!(free, "{number:e}").ok()?,
            Some(precision) => write!(free, "{number:.precision$e}").ok()?,
        }
        let length = 32 - free.len();
        let text = str::from_utf8(&buffer[..length]).ok()?;
        let faithful = precision.is_none() || text.parse() == Ok(number);
        Some((length, text.find('e')?, faithful))
    };
    let (mut length, mantissa, _) = format(None)?;
    // Halfway between two shortest forms, Rust takes the upper and MySQL the even one, as Rust
    // does when it is given a precision. Only long mantissas can be halfway.
    if mantissa > 16 {
        length = match format(Some(mantissa - 2))? {
            (length, _, true) => length,
            _ => format(None)?.0,
        };
    }
    str::from_utf8(&buffer[..length]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_print_as_mysql_prints_them() {
        for text in [
            "0.0",
            "-0.0",
            "1.0",
            "0.1",
            "-12.5",
            "100000000000000.0",
            "1e15",
            "1.234567890123456e15",
            "1125899906842624.2",
            "0.000000000000001",
            "1e-16",
            "2.5e-300",
            "5e-324",
            "1.7976931348623157e308",
        ] {
            let mut out = Vec::new();
            print(text.parse().unwrap(), &mut out).unwrap();
            assert_eq!(str::from_utf8(&out), Ok(text));
        }
        assert_eq!(print(f64::NAN, &mut Vec::new()), None);
    }
}
