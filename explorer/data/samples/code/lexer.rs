//! Splits a calculator expression such as `2.5 * (width + 4)` into its parts.

#[derive(Debug, Clone, PartialEq)]
pub enum Token<'a> {
    Number(f64),
    Ident(&'a str),
    Operator(char),
    OpenParen,
    CloseParen,
}

/// Each variant holds the byte offset where the problem starts.
#[derive(Debug, PartialEq)]
pub enum LexError {
    BadNumber(usize),
    UnexpectedChar(usize, char),
}

pub struct Lexer<'a> {
    source: &'a str,
    pos: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, pos: 0 }
    }

    fn eat_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.source[self.pos..];
        let len = rest.find(|c| !keep(c)).unwrap_or(rest.len());
        self.pos += len;
        &rest[..len]
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Result<Token<'a>, LexError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.eat_while(char::is_whitespace);
        let start = self.pos;
        let first = self.source[start..].chars().next()?;

        if first.is_ascii_digit() {
            let text = self.eat_while(|c| c.is_ascii_digit() || c == '.');
            let number = text.parse().map_err(|_| LexError::BadNumber(start));
            return Some(number.map(Token::Number));
        }
        if first.is_alphabetic() {
            let name = self.eat_while(|c| c.is_alphanumeric() || c == '_');
            return Some(Ok(Token::Ident(name)));
        }

        // Advance even on an error, so the caller can report more than one.
        self.pos += first.len_utf8();
        Some(match first {
            '+' | '-' | '*' | '/' | '^' => Ok(Token::Operator(first)),
            '(' => Ok(Token::OpenParen),
            ')' => Ok(Token::CloseParen),
            other => Err(LexError::UnexpectedChar(start, other)),
        })
    }
}
