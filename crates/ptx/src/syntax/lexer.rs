use crate::PtxError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// A name, a number, a directive, or an opcode with its modifiers.
    Word(&'a str),
    Text(&'a str),
    Mark(char),
}

/// Splits PTX into tokens, each with its line.
pub fn tokens(text: &str) -> Result<Vec<(Token<'_>, u32)>, PtxError> {
    let (mut rest, mut line, mut found) = (text, 1, Vec::new());
    while let Some(first) = rest.chars().next() {
        let unclosed = |what| PtxError { line, problem: format!("this {what} is never closed") };
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").ok_or_else(|| unclosed("comment"))? + 4
        } else if first == '"' {
            let end = rest[1..].find('"').ok_or_else(|| unclosed("string"))?;
            found.push((Token::Text(&rest[1..=end]), line));
            end + 2
        } else if first.is_ascii() && in_word(first as u8) {
            let length = word_length(rest.as_bytes());
            found.push((Token::Word(&rest[..length]), line));
            length
        } else {
            if !first.is_whitespace() && !matches!(first, '\0' | '\u{feff}') {
                found.push((Token::Mark(first), line));
            }
            first.len_utf8()
        };
        line += rest[..length].bytes().filter(|&byte| byte == b'\n').count() as u32;
        rest = &rest[length..];
    }
    Ok(found)
}

/// A string's bytes beyond ASCII are written as a backslash and three octal digits.
pub fn unescape(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let code = piece.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(code.into_iter().chain(piece.bytes().skip(code.map_or(0, |_| 3))));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$%.".contains(&byte)
}

fn word_length(text: &[u8]) -> usize {
    let decimal = text[0].is_ascii_digit() && !text.get(1).is_some_and(|b| b"xXfFdD".contains(b));
    let mut length = 1;
    loop {
        length += match text[length..] {
            [b':', b':', ..] => 2,
            [b'e' | b'E', b'+' | b'-', ..] if decimal => 2,
            [byte, ..] if in_word(byte) => 1,
            _ => return length,
        };
    }
}
