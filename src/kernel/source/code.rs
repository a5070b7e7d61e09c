//! C expressions that have no effects, with the parentheses that they need.

use std::fmt;

/// From the tightest. C ranks shifts and bitwise operators unlike Rust, so those are always bracketed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Name,
    Postfix,
    Prefix,
    Product,
    Sum,
    Bitwise,
    Comparison,
    And,
    Or,
    Choice,
}

#[derive(Clone, Debug)]
pub(super) struct Code {
    text: String,
    precedence: Precedence,
    pub(super) is_cheap_to_repeat: bool,
    /// No later statement can change its value.
    pub(super) is_stable: bool,
    /// Stable comparisons that hold wherever this is true.
    pub(super) implies: Vec<String>,
}

impl Code {
    fn new(text: String, precedence: Precedence, is_stable: bool) -> Self {
        let is_cheap_to_repeat = precedence == Precedence::Name;
        Self { text, precedence, is_cheap_to_repeat, is_stable, implies: Vec::new() }
    }

    /// A literal, or the name of something that does not change.
    pub(super) fn fixed(text: impl Into<String>) -> Self {
        let text = text.into();
        let precedence = if text.starts_with('-') { Precedence::Prefix } else { Precedence::Name };
        Self::new(text, precedence, true)
    }

    pub(super) fn variable(name: impl Into<String>) -> Self {
        Self::new(name.into(), Precedence::Name, false)
    }

    pub(super) fn element(text: String) -> Self {
        Self::new(text, Precedence::Postfix, false)
    }

    /// Of `()`, or of an expression that never gives a value. Only dead code can use it.
    pub(super) fn nothing() -> Self {
        Self::fixed("")
    }

    /// The function must read nothing but its arguments.
    pub(super) fn call(function: &str, arguments: &[Self]) -> Self {
        let is_stable = arguments.iter().all(|argument| argument.is_stable);
        Self::new(format!("{function}({})", list(arguments)), Precedence::Postfix, is_stable)
    }

    pub(super) fn is_nothing(&self) -> bool {
        self.text.is_empty()
    }

    pub(super) fn prefixed(&self, operator: &str) -> Self {
        // `--x` would be a decrement.
        let loosest = if operator == "-" { Precedence::Postfix } else { Precedence::Prefix };
        Self::new(format!("{operator}{}", self.within(loosest)), Precedence::Prefix, self.is_stable)
    }

    pub(super) fn cast(&self, ty: &str) -> Self {
        Self { is_cheap_to_repeat: self.is_cheap_to_repeat, ..self.prefixed(&format!("({ty})")) }
    }

    pub(super) fn binary(&self, operator: &str, right: &Self) -> Self {
        use Precedence::*;
        let (precedence, loosest_left, loosest_right) = match operator {
            "*" | "/" | "%" => (Product, Product, Prefix),
            "+" | "-" => (Sum, Sum, Product),
            "&" | "|" | "^" | "<<" | ">>" => (Bitwise, Prefix, Prefix),
            "&&" => (And, And, And),
            "||" => (Or, Comparison, Comparison),
            _ => (Comparison, Sum, Sum),
        };
        let text =
            format!("{} {operator} {}", self.within(loosest_left), right.within(loosest_right));
        let is_stable = self.is_stable && right.is_stable;
        let implies = match precedence {
            Comparison if is_stable => vec![text.clone()],
            And => [self.implies.as_slice(), &right.implies].concat(),
            _ => Vec::new(),
        };
        Self { implies, ..Self::new(text, precedence, is_stable) }
    }

    /// A sum of integers, without any term that is `0`.
    pub(super) fn plus(&self, right: &Self) -> Self {
        match (self.text.as_str(), right.text.as_str()) {
            ("0", _) => right.clone(),
            (_, "0") => self.clone(),
            _ => self.binary("+", right),
        }
    }

    /// A product of integers, without any factor that is `1`.
    pub(super) fn times(&self, right: &Self) -> Self {
        match (self.text.as_str(), right.text.as_str()) {
            ("1", _) | (_, "0") => right.clone(),
            (_, "1") | ("0", _) => self.clone(),
            _ => self.binary("*", right),
        }
    }

    pub(super) fn choose(&self, then: &Self, otherwise: &Self) -> Self {
        let is_stable = self.is_stable && then.is_stable && otherwise.is_stable;
        let [condition, then] = [self, then].map(|code| code.within(Precedence::Or));
        Self::new(format!("{condition} ? {then} : {otherwise}"), Precedence::Choice, is_stable)
    }

    /// `None` if there are no conditions.
    pub(super) fn all(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        conditions.into_iter().reduce(|all, next| all.binary("&&", &next))
    }

    fn within(&self, loosest: Precedence) -> String {
        if self.precedence <= loosest { self.to_string() } else { format!("({self})") }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_nothing() { "0" } else { &self.text })
    }
}

pub(super) fn list(items: &[impl ToString]) -> String {
    Vec::from_iter(items.iter().map(ToString::to_string)).join(", ")
}
