//! Alleles that are written as text, held as numbers.

/// The codes of text lie from here up, where floats are this far apart.
const FIRST: f64 = (1u64 << 60) as f64;
const SPACING: f64 = 256.0;
/// Text of up to this many bytes is its own code. Longer text is hashed into the codes above those.
const BYTES: usize = 6;

/// Turns alleles such as `A` or `ACCT` into numbers for a column of the `copy` family, and back.
pub struct Allele;

impl Allele {
    /// The number that stands for a text. Case is ignored.
    pub fn code(text: &str) -> f64 {
        let bytes = text.bytes().map(|byte| u64::from(byte.to_ascii_uppercase()));
        let code = match text.len() {
            ..=BYTES => bytes.fold(0, |code, byte| code << 8 | byte),
            // Fowler, Noll and Vo's hash.
            _ => {
                1 << 51
                    | bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| (hash ^ byte).wrapping_mul(0x100_0000_01b3))
                        >> 13
            }
        };
        FIRST + code as f64 * SPACING
    }

    /// The text of a code, or `None` for a plain number. A long text is gone, and gets a name made of its code.
    pub fn text(code: f64) -> Option<String> {
        let code = (FIRST..2.0 * FIRST).contains(&code).then(|| ((code - FIRST) / SPACING) as u64)?;
        if code >> (8 * BYTES) > 0 {
            return Some(format!("<{code:x}>"));
        }
        let bytes: Vec<u8> = code.to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}
