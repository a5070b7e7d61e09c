//! The operators and methods of the language, and the host's trait for each.

use proc_macro2::{Ident, Span, TokenStream};
use syn::BinOp;

use crate::tokens::code;

pub struct Operator {
    /// In the tree's `Operator`.
    pub variant: &'static str,
    /// The trait and its method. `&&` and `||` have none.
    pub host: Option<(&'static str, &'static str)>,
    pub problem: Option<&'static str>,
    /// The method of its trait in `std::ops`.
    pub overload: Option<&'static str>,
}

const DIVISION: Option<&str> = Some("the divisor is zero or the division overflows");

impl Operator {
    /// Also says whether it assigns, as `+=` does.
    pub fn of(operator: BinOp) -> Option<(&'static Self, bool)> {
        macro_rules! table {
            (@some) => { None };
            (@some $value:literal) => { Some($value) };
            ($($plain:ident $(| $assigning:ident $overload:literal)? => $variant:ident, $host:expr, $problem:expr;)*) => {
                match operator {
                    $(BinOp::$plain(_) $(| BinOp::$assigning(_))? => Some((
                        &Self { variant: stringify!($variant), host: $host, problem: $problem, overload: table!(@some $($overload)?) },
                        !matches!(operator, BinOp::$plain(_)),
                    )),)*
                    _ => None,
                }
            };
        }
        table! {
            Add | AddAssign "add" => Add, Some(("Number", "add")), None;
            Sub | SubAssign "sub" => Subtract, Some(("Number", "subtract")), None;
            Mul | MulAssign "mul" => Multiply, Some(("Number", "multiply")), None;
            Div | DivAssign "div" => Divide, Some(("Number", "divide")), DIVISION;
            Rem | RemAssign "rem" => Remainder, Some(("Number", "remainder")), DIVISION;
            BitAnd | BitAndAssign "bitand" => BitAnd, Some(("Bitwise", "bit_and")), None;
            BitOr | BitOrAssign "bitor" => BitOr, Some(("Bitwise", "bit_or")), None;
            BitXor | BitXorAssign "bitxor" => BitXor, Some(("Bitwise", "bit_xor")), None;
            Shl | ShlAssign "shl" => ShiftLeft, Some(("Integer", "shift_left")), None;
            Shr | ShrAssign "shr" => ShiftRight, Some(("Integer", "shift_right")), None;
            And => And, None, None;
            Or => Or, None, None;
            Eq => Equal, Some(("Equatable", "equal")), None;
            Ne => NotEqual, Some(("Equatable", "not_equal")), None;
            Lt => Less, Some(("Comparable", "less")), None;
            Le => LessOrEqual, Some(("Comparable", "less_or_equal")), None;
            Gt => Greater, Some(("Comparable", "greater")), None;
            Ge => GreaterOrEqual, Some(("Comparable", "greater_or_equal")), None;
        }
    }
}

/// The methods of `std::ops` that take a right operand. Each also has an assigning form.
const OVERLOADS: [&str; 10] =
    ["add", "sub", "mul", "div", "rem", "bitand", "bitor", "bitxor", "shl", "shr"];

pub fn is_overload(name: &str) -> bool {
    OVERLOADS.contains(&name.trim_end_matches("_assign"))
}

/// What a method that is built in reports where it fails.
pub fn problem_of(method: &str) -> &'static str {
    match method {
        "clamp" => "the bounds are out of order or NaN",
        "rem_euclid" | "div_euclid" => DIVISION.expect("it is set"),
        "div_ceil" | "next_multiple_of" => "the divisor is zero",
        "ilog2" => "the number is not positive",
        "isqrt" => "the number is negative",
        "unwrap" => "the `Option` is `None`",
        _ => "the call failed",
    }
}

pub struct Atomic {
    pub method: &'static str,
    /// In the tree's `Combine`.
    pub variant: &'static str,
    /// These come after the index.
    pub operands: usize,
}

impl Atomic {
    pub fn named(name: &str) -> Option<&'static Self> {
        const fn atomic(method: &'static str, variant: &'static str, operands: usize) -> Atomic {
            Atomic { method, variant, operands }
        }
        static ALL: [Atomic; 8] = [
            atomic("atomic_add", "Add", 1),
            atomic("atomic_min", "Min", 1),
            atomic("atomic_max", "Max", 1),
            atomic("atomic_and", "And", 1),
            atomic("atomic_or", "Or", 1),
            atomic("atomic_xor", "Xor", 1),
            atomic("atomic_exchange", "Exchange", 1),
            atomic("atomic_compare_exchange", "CompareExchange", 2),
        ];
        ALL.iter().find(|it| it.method == name)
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

/// Gives the tree's `Collective` for a method of a `Block`, if that is a warp operation.
pub fn collective(method: &str) -> Option<TokenStream> {
    let module = code!(::kernweave::__kernel::syntax);
    let variant = match method {
        "warp_sum" => code!(Reduce(#module::Combine::Add)),
        "warp_min" => code!(Reduce(#module::Combine::Min)),
        "warp_max" => code!(Reduce(#module::Combine::Max)),
        "warp_prefix_sum" => code!(PrefixSum),
        "warp_exclusive_prefix_sum" => code!(ExclusivePrefixSum),
        "warp_broadcast" => code!(Broadcast),
        _ => return None,
    };
    Some(code!(#module::Collective::#variant))
}
