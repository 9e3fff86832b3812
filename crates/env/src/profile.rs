//! Profile names, and expressions over them such as `prod & !(eu | us)`.

/// The most profiles in effect at once, with includes and the members of groups.
pub const MAX_PROFILES: usize = 100;
/// The deepest nesting of `(` and `!` in an expression.
const MAX_DEPTH: usize = 64;

/// Whether Spring accepts a profile's name: letters and digits, and `-_.+@` between them, but no `..`.
pub fn is_valid_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.ends_with(char::is_alphanumeric)
        && name.chars().all(|character| character.is_alphanumeric() || "-_.+@".contains(character))
        && !name.contains("..")
}

/// Why an expression cannot be evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpressionError {
    /// A name, an operator or a parenthesis is missing or out of place.
    #[error("malformed profile expression")]
    Malformed,
    /// As in `a & b | c`.
    #[error("a profile expression needs parentheses to mix & and |")]
    MixedOperators,
    /// There are too many levels.
    #[error("a profile expression is nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

/// Evaluates an expression. All of it is checked, whichever profiles are active.
///
/// ```
/// use confluo_env::profile::matches;
///
/// assert_eq!(matches("prod & !(eu | us)", |name| name == "prod"), Ok(true));
/// ```
pub fn matches(expression: &str, is_active: impl Fn(&str) -> bool) -> Result<bool, ExpressionError> {
    let mut evaluator = Evaluator { rest: expression, is_active: &is_active };
    let result = evaluator.chain(0)?;
    if evaluator.rest.is_empty() { Ok(result) } else { Err(ExpressionError::Malformed) }
}

struct Evaluator<'a> {
    rest: &'a str,
    is_active: &'a dyn Fn(&str) -> bool,
}

impl Evaluator<'_> {
    /// Operands joined by one kind of operator.
    fn chain(&mut self, depth: usize) -> Result<bool, ExpressionError> {
        let mut result = self.operand(depth)?;
        let Some(operator) = ['&', '|'].into_iter().find(|&operator| self.peek(operator)) else { return Ok(result) };
        while self.peek(operator) {
            // Spring takes `&&` for `&`.
            while self.take(operator) {}
            let operand = self.operand(depth)?;
            result = if operator == '&' { result && operand } else { result || operand };
        }
        if self.peek('&') || self.peek('|') { Err(ExpressionError::MixedOperators) } else { Ok(result) }
    }

    fn operand(&mut self, depth: usize) -> Result<bool, ExpressionError> {
        if depth > MAX_DEPTH {
            return Err(ExpressionError::TooDeep);
        }
        if self.take('!') {
            return Ok(!self.operand(depth + 1)?);
        }
        if self.take('(') {
            let result = self.chain(depth + 1)?;
            return if self.take(')') { Ok(result) } else { Err(ExpressionError::Malformed) };
        }
        let end = self.rest.find(|character: char| "()&|!".contains(character) || character.is_whitespace());
        let name;
        (name, self.rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        if name.is_empty() { Err(ExpressionError::Malformed) } else { Ok((self.is_active)(name)) }
    }

    fn peek(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.starts_with(symbol)
    }

    fn take(&mut self, symbol: char) -> bool {
        let found = self.peek(symbol);
        self.rest = &self.rest[usize::from(found)..];
        found
    }
}
