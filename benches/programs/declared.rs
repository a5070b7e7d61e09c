//! The CUDA C of the hand-built graphs, unchanged, as kernels of `kernels!`.

use std::any::Any;

use kernweave::{Element, Launch, Slice, kernels};

use super::{Argument, SOURCE};

/// A launch of the hand-built graph.
pub struct Step {
    pub name: String,
    pub size: [[usize; 2]; 2],
    pub arguments: Vec<Argument>,
}

/// The type of a kernel's parameter.
trait Declared {
    type Passed;

    /// # Safety
    ///
    /// A buffer that the argument names must be alive.
    unsafe fn take(argument: &Argument) -> Self::Passed;
}

macro_rules! scalars {
    ($($ty:ty),*) => {$(impl Declared for $ty {
        type Passed = Self;

        unsafe fn take(argument: &Argument) -> Self {
            let Argument::Word(word) = argument else { panic!("a scalar is declared") };
            bytemuck::pod_read_unaligned(&word.to_le_bytes()[..size_of::<Self>()])
        }
    })*};
}

scalars!(i32, u32, f32, f64);

fn pointer<T: Element>(slice: &dyn Any) -> *const Slice<T> {
    *slice.downcast_ref().expect("its elements are as declared")
}

impl<T: Element> Declared for &[T] {
    type Passed = &'static Slice<T>;

    unsafe fn take(argument: &Argument) -> Self::Passed {
        let Argument::Read(_, slice) = argument else { panic!("a read is declared") };
        // SAFETY: the caller vouches for the buffer.
        unsafe { &*pointer(&**slice) }
    }
}

impl<T: Element> Declared for &mut [T] {
    type Passed = &'static mut Slice<T>;

    unsafe fn take(argument: &Argument) -> Self::Passed {
        let Argument::Write(_, slice) = argument else { panic!("a write is declared") };
        // SAFETY: the caller vouches for the buffer. A `Slice` occupies no memory that the reference could alias.
        unsafe { &mut *pointer(&**slice).cast_mut() }
    }
}

macro_rules! declare {
    ($($name:ident($($parameter:ident: $ty:ty),*);)*) => {
        kernels! {
            #[cuda(source = SOURCE)]
            unsafe extern {
                $(fn $name($($parameter: $ty),*);)*
            }
        }

        impl Step {
            /// # Safety
            ///
            /// Its buffers must be alive, and suit the kernel and the size.
            pub unsafe fn record(&self) {
                let mut arguments = self.arguments.iter();
                let mut next = || arguments.next().expect("each parameter has an argument");
                // SAFETY: the caller vouches for all of it.
                let launch: Launch<'_> = unsafe {
                    match &*self.name {
                        $(name if name == stringify!($name).trim_start_matches("r#") => {
                            $name($(<$ty as Declared>::take(next())),*)
                        })*
                        name => panic!("`{name}` is not declared"),
                    }
                };
                launch.block(self.size[1]).grid(self.size[0]);
            }
        }
    };
}

declare! {
    first_moment(n: i32, g: &[f32], m: &mut [f32]);
    second_moment(n: i32, g: &[f32], v: &mut [f32]);
    unbias(n: i32, factor: f32, x: &[f32], y: &mut [f32]);
    descend(n: i32, m: &[f32], v: &[f32], p: &mut [f32]);
    multiply(n: i32, starts: &[u32], columns: &[u32], values: &[f64], x: &[f64], y: &mut [f64]);
    dot(n: i32, a: &[f64], b: &[f64], shares: &mut [f64], arrivals: &mut [u32], total: &mut [f64]);
    add_scaled(n: i32, sign: f64, top: &[f64], bottom: &[f64], x: &[f64], y: &mut [f64]);
    precondition(n: i32, inverse: &[f64], r: &[f64], z: &mut [f64]);
    redirect(n: i32, top: &[f64], bottom: &[f64], z: &[f64], p: &mut [f64]);
    set(n: i32, value: f32, x: &mut [f32]);
    draw(n: i32, step: u32, z: &mut [f32]);
    r#move(n: i32, drift: f32, spread: f32, z: &[f32], price: &mut [f32]);
    observe(n: i32, weight: f32, price: &[f32], mean: &mut [f32]);
    pay_off(n: i32, strike: f32, mean: &[f32], shares: &mut [f32], arrivals: &mut [u32], value: &mut [f32]);
    product_nn(rows: i32, columns: i32, depth: i32, a: &[f32], b: &[f32], c: &mut [f32]);
    product_tn(rows: i32, columns: i32, depth: i32, a: &[f32], b: &[f32], c: &mut [f32]);
    product_nt(rows: i32, columns: i32, depth: i32, a: &[f32], b: &[f32], c: &mut [f32]);
    add_bias(n: i32, width: i32, bias: &[f32], x: &mut [f32]);
    rectify(n: i32, x: &mut [f32]);
    errors(n: i32, y: &[f32], target: &[f32], slope: &mut [f32]);
    mean_square(n: i32, y: &[f32], target: &[f32], shares: &mut [f32], arrivals: &mut [u32], loss: &mut [f32]);
    gate(n: i32, x: &[f32], slope: &mut [f32]);
    column_sums(rows: i32, columns: i32, x: &[f32], sums: &mut [f32]);
    gain_speed(n: i32, g: &[f32], speed: &mut [f32]);
    learn(n: i32, speed: &[f32], w: &mut [f32]);
    update_ey(w: i32, h: i32, hz: &[f32], ey: &mut [f32]);
    update_ex(w: i32, h: i32, hz: &[f32], ex: &mut [f32]);
    update_hz(w: i32, h: i32, ex: &[f32], ey: &[f32], hz: &mut [f32]);
    excite(c: i32, value: f32, hz: &mut [f32]);
    advance(w: i32, h: i32, dt: f32, viscosity: f32, u: &[f32], v: &[f32], u_new: &mut [f32], v_new: &mut [f32]);
    bound_rows(n: i32, inflow: f32, u: &mut [f32], v: &mut [f32]);
    bound_columns(n: i32, inflow: f32, u: &mut [f32], v: &mut [f32]);
    copy_back(fours: i32, n: i32, u_new: &[f32], v_new: &[f32], u: &mut [f32], v: &mut [f32]);
    set_ghosts(n: i32, u: &mut [f32]);
    jacobi(w: i32, h: i32, area: f32, f: &[f32], u: &[f32], next: &mut [f32]);
    residual(w: i32, h: i32, per_area: f32, f: &[f32], u: &[f32], r: &mut [f32]);
    restrict_to(w: i32, h: i32, fine: &[f32], coarse: &mut [f32]);
    prolong(w: i32, h: i32, coarse: &[f32], fine: &mut [f32]);
    to_grey(n: i32, colours: &[[f32; 3]], grey: &mut [f32]);
    sobel_x(w: i32, h: i32, image: &[f32], slope: &mut [f32]);
    sobel_y(w: i32, h: i32, image: &[f32], slope: &mut [f32]);
    multiply_pixels(n: i32, a: &[f32], b: &[f32], ab: &mut [f32]);
    sum_window(w: i32, h: i32, image: &[f32], sums: &mut [f32]);
    respond(n: i32, xx: &[f32], yy: &[f32], xy: &[f32], response: &mut [f32]);
    collide(w: i32, h: i32, omega: f32, solid: &[u8], f: &mut [f32]);
    stream(w: i32, h: i32, from: &[f32], to: &mut [f32]);
    bounce_back(w: i32, h: i32, solid: &[u8], f: &mut [f32]);
    conduct(n: i32, across: u32, rate: f32, t: &[f32], next: &mut [f32]);
}
