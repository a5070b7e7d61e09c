//! How far a GPU's floats may be from the host's.

/// In units in the last place, for `f32` and `f64` alike. **Whatever is not listed is exact.**
///
/// Each is the error that OpenCL C permits, which CUDA's stays within, and one more for the host's
/// own library.
const BOUNDS: &[(&str, u64)] = &[
    ("cbrt", 3),
    ("ln_1p", 3),
    ("exp", 4),
    ("exp2", 4),
    ("exp_m1", 4),
    ("ln", 4),
    ("log2", 4),
    ("log10", 4),
    ("sin", 5),
    ("cos", 5),
    ("sin_cos", 5),
    ("asin", 5),
    ("acos", 5),
    ("sinh", 5),
    ("cosh", 5),
    ("hypot", 5),
    ("tan", 6),
    ("atan", 6),
    ("tanh", 6),
    ("atan2", 7),
    ("asinh", 7),
    ("acosh", 7),
    ("atanh", 7),
    ("log", 10),
    ("powf", 17),
];

/// That of the listed method that the expression calls, if any.
pub fn bound(expression: &str) -> u64 {
    let listed = BOUNDS.iter().find(|(method, _)| expression.contains(&format!(".{method}(")));
    listed.map_or(0, |&(_, bound)| bound)
}

pub trait Distance: Copy {
    const IS_FLOAT: bool;

    /// How many steps of the type lie between the two.
    fn distance(self, other: Self) -> u64;
}

macro_rules! integer_distance {
    ($($integer:ty),+) => {
        $(impl Distance for $integer {
            const IS_FLOAT: bool = false;

            fn distance(self, other: Self) -> u64 {
                self.abs_diff(other)
            }
        })+
    };
}

/// All NaNs are alike, as in Rust. A wrong sign is never close, even that of a zero.
macro_rules! float_distance {
    ($float:ty) => {
        impl Distance for $float {
            const IS_FLOAT: bool = true;

            fn distance(self, other: Self) -> u64 {
                if self.is_nan() || other.is_nan() {
                    if self.is_nan() == other.is_nan() { 0 } else { u64::MAX }
                } else if self.is_sign_negative() != other.is_sign_negative() {
                    u64::MAX
                } else {
                    self.to_bits().abs_diff(other.to_bits()).into()
                }
            }
        }
    };
}

integer_distance!(u64, i64);
float_distance!(f32);
float_distance!(f64);

#[test]
fn distances_count_steps_and_forgive_no_sign_or_nan() {
    assert_eq!(1f32.distance(1f32.next_up().next_up()), 2);
    assert_eq!((-1f64).distance((-1f64).next_down()), 1);
    assert_eq!(f32::NAN.distance(-f32::NAN), 0);
    assert_eq!(f32::NAN.distance(f32::INFINITY), u64::MAX);
    assert_eq!(0f64.distance(-0.0), u64::MAX);
    assert_eq!([bound("a.sqrt()"), bound("a.atan2(b)")], [0, 7]);
}
