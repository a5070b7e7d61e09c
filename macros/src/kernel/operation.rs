//! The operators and methods of the language, and the host's trait for each.

use proc_macro2::{Ident, Span};
use syn::BinOp;

pub struct Operator {
    /// In the tree's `Operator`.
    pub variant: &'static str,
    /// The trait and its method. `&&` and `||` have none.
    pub host: Option<(&'static str, &'static str)>,
    pub problem: Option<&'static str>,
}

const DIVISION: Option<&str> = Some("the divisor is zero or the division overflows");

impl Operator {
    /// Also says whether it assigns, as `+=` does.
    pub fn of(operator: BinOp) -> Option<(&'static Self, bool)> {
        macro_rules! table {
            ($($plain:ident $(| $assigning:ident)? => $variant:ident, $host:expr, $problem:expr;)*) => {
                match operator {
                    $(BinOp::$plain(_) $(| BinOp::$assigning(_))? => Some((
                        &Self { variant: stringify!($variant), host: $host, problem: $problem },
                        !matches!(operator, BinOp::$plain(_)),
                    )),)*
                    _ => None,
                }
            };
        }
        table! {
            Add | AddAssign => Add, Some(("Number", "add")), None;
            Sub | SubAssign => Subtract, Some(("Number", "subtract")), None;
            Mul | MulAssign => Multiply, Some(("Number", "multiply")), None;
            Div | DivAssign => Divide, Some(("Number", "divide")), DIVISION;
            Rem | RemAssign => Remainder, Some(("Number", "remainder")), DIVISION;
            BitAnd | BitAndAssign => BitAnd, Some(("Bitwise", "bit_and")), None;
            BitOr | BitOrAssign => BitOr, Some(("Bitwise", "bit_or")), None;
            BitXor | BitXorAssign => BitXor, Some(("Bitwise", "bit_xor")), None;
            Shl | ShlAssign => ShiftLeft, Some(("Integer", "shift_left")), None;
            Shr | ShrAssign => ShiftRight, Some(("Integer", "shift_right")), None;
            And => And, None, None;
            Or => Or, None, None;
            Eq => Equal, Some(("Comparable", "equal")), None;
            Ne => NotEqual, Some(("Comparable", "not_equal")), None;
            Lt => Less, Some(("Comparable", "less")), None;
            Le => LessOrEqual, Some(("Comparable", "less_or_equal")), None;
            Gt => Greater, Some(("Comparable", "greater")), None;
            Ge => GreaterOrEqual, Some(("Comparable", "greater_or_equal")), None;
        }
    }
}

/// Methods that are alike but for their names.
pub struct Method {
    pub host_trait: &'static str,
    /// Without the receiver.
    pub argument_count: usize,
    pub problem: Option<&'static str>,
    names: &'static str,
}

const fn method(host_trait: &'static str, argument_count: usize, names: &'static str) -> Method {
    Method { host_trait, argument_count, problem: None, names }
}

static METHODS: [Method; 17] = [
    method("Float", 0, "sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10 recip"),
    method("Float", 0, "sin cos tan asin acos atan sinh cosh tanh"),
    method("Float", 0, "floor ceil round round_ties_even trunc fract signum"),
    method("Float", 0, "is_nan is_finite is_infinite"),
    method("Float", 1, "powf powi atan2 hypot copysign"),
    method("Float", 2, "mul_add"),
    method("Encoded", 0, "to_bits"),
    method("Half", 0, "to_f32"),
    method("Signed", 0, "abs"),
    method("Number", 1, "min max"),
    Method { problem: Some("the bounds are out of order or NaN"), ..method("Number", 2, "clamp") },
    method("Integer", 0, "wrapping_neg count_ones leading_zeros trailing_zeros"),
    method("Integer", 1, "wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub"),
    method("Integer", 1, "abs_diff pow"),
    method("Integer", 1, "rotate_left rotate_right"),
    Method { problem: DIVISION, ..method("Integer", 1, "rem_euclid") },
    Method { problem: Some("the divisor is zero"), ..method("Unsigned", 1, "div_ceil") },
];

static CONSTRUCTORS: [Method; 2] =
    [method("Encoded", 1, "from_bits"), method("Half", 1, "from_f32")];

impl Method {
    pub fn named(name: &Ident) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.has_name(name))
    }

    /// A function of a float's type, such as `f32::from_bits`.
    pub fn constructor(name: &Ident) -> Option<&'static Self> {
        CONSTRUCTORS.iter().find(|method| method.has_name(name))
    }

    fn has_name(&self, name: &Ident) -> bool {
        self.names.split(' ').any(|known| name == known)
    }
}

#[derive(Clone, Copy)]
pub enum Combine {
    Add,
    Min,
    Max,
}

impl Combine {
    /// In the tree's `Combine`.
    pub fn variant(self) -> Ident {
        Ident::new(["Add", "Min", "Max"][self as usize], Span::call_site())
    }

    /// What the names of the host's functions end in.
    pub fn verb(self) -> &'static str {
        ["add", "min", "max"][self as usize]
    }
}
