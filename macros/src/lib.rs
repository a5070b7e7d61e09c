//! The procedural macros of kernweave. Use them through that crate, which their output names.

mod crate_name;
mod graph;
mod kernel;
mod kernels;
mod launcher;
mod text;
mod tokens;

use crate_name::as_renamed;
use proc_macro::TokenStream;

/// Makes a kernel for every back end from one safe Rust function.
///
/// ```
/// use kernweave::prelude::*;
///
/// #[kernel]
/// fn axpy(at: Thread, a: f32, x: &[f32], y: &mut [f32]) {
///     let i = at.index();
///     if i < y.len() {
///         y[i] += a * x[i];
///     }
/// }
///
/// let device = Device::host()?;
/// let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.upload(&[10.0, 20.0])?);
/// device.compile(|| axpy(3.0, &x, &mut y).over(2))?.run()?;
/// assert_eq!(y.to_vec()?, [13.0, 26.0]);
/// assert!(axpy::cuda_source().contains("__global__"));
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// The function becomes one that takes the other parameters and returns a `Launch`. The host runs
/// the body as Rust, and GPUs run the translations that `axpy::cuda_source()` and
/// `axpy::opencl_source()` give.
///
/// The first parameter is a `Thread`, for a body that each thread runs, or a `Block`, for one whose
/// threads work together. `#[kernel(block = 64)]` or `#[kernel(block = [16, 16])]` fixes the threads
/// of a block, with any constant expression. For a `Block` the default is 256. With
/// `#[kernel(unfused)]`, each of its tasks has a launch of its own. Otherwise a GPU may run it as part of a
/// fused kernel, with the same bits.
///
/// # Parameters
///
/// | Declared | The kernel | The caller passes |
/// |---|---|---|
/// | `&[T]` | reads it | `&Slice<T>` |
/// | `&mut [T]` | reads and writes it | `&mut Slice<T>` |
/// | `Out<T>` | overwrites all of it, unread | `&mut Slice<T>` |
/// | `&View<T>`, `&mut View<T>`, `Out<View<T>>` | does the same with a box, and `View<T, 3>` has three axes | `&View<T>` or `&mut View<T>` |
/// | `&[&[T]]` | reads any number of slices | an `IntoIterator` of `&Slice<T>` |
/// | `Sum<T>`, `Min<T>`, `Max<T>` | calls `.add(value)` on it, in any threads and any number of times | `&mut Slice<T>` of one element, for the result over the whole launch |
/// | `ArgMin<T>`, `ArgMax<T>` | calls `.add(value, index)` | the same, and then a `&mut Slice<usize>` for the lowest index of the best value |
/// | any other `T` | gets it by value | `T` or `&Param<T>` |
///
/// `Out` and the reductions are only syntax, and need no import. A kernel with a reduction takes a `Thread`,
/// and has a fixed block, of 256 by default.
///
/// # The language
///
/// - **Types**: `bool`, integers of up to 64 bits, floats, small arrays, tuples, `Option`, and structs and enums with
///   [`#[derive(KernelType)]`](macro@KernelType). A slice cannot hold `bool`. Generic parameters are bounded by traits
///   such as `Float`.
/// - **Statements**: `let`, assignments, `if`, `match`, loops and jumps, with the usual patterns, `assert!`, and
///   `println!` of numbers and `bool`s, with `{}`, `{name}`, `{:?}` and `{:.3}`.
/// - **Expressions**: operators, `as`, indexing, parts of slices, constants, the usual methods of numbers, closures and
///   iterators that are used up in place, and calls of a [`#[helper]`](macro@helper).
/// - **Views**: `a[[row, column]]` or `a[[plane, row, column]]`, `.row(i)`, `.rows()`, `.columns()` and
///   `.planes()`.
/// - **Atomics**: `y.atomic_add(i, v)`, `atomic_min`, `atomic_max`, `atomic_exchange`,
///   `atomic_compare_exchange`, `atomic_and`, `atomic_or` and `atomic_xor`, on a `&mut [T]` or a shared
///   array of 32- or 64-bit numbers. They are relaxed, and give the old value.
/// - **Unchecked indexing**: `*x.get_unchecked(i)` and `*y.get_unchecked_mut(i)`, in an `unsafe`
///   block. An `unsafe fn` is unsafe to launch.
///
/// Anything else is a compile error that says what to write instead.
///
/// Code means what it does in a release build, so integers wrap in every profile. Where Rust would
/// still panic, as for an index out of range or a division by zero, the run fails with
/// `Error::KernelFailed`, and what it wrote is unspecified. So are values that threads race for.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    as_renamed(kernel::expand_kernel(arguments.into(), item.into())).into()
}

/// Marks a function, a trait, or an `impl` of methods or of an operator, that a [`#[kernel]`](macro@kernel) can call.
///
/// ```
/// use kernweave::prelude::*;
///
/// #[helper]
/// fn element_or_zero(x: &[u32], i: usize) -> u32 {
///     if i < x.len() { x[i] } else { 0 }
/// }
///
/// #[kernel]
/// fn add_next(at: Thread, x: &[u32], y: Out<u32>) {
///     let i = at.index();
///     if i < y.len() {
///         y[i] = x[i] + element_or_zero(x, i + 1);
///     }
/// }
///
/// let device = Device::host()?;
/// let (x, mut y) = (device.upload(&[1, 2, 3])?, device.zeros(3)?);
/// device.compile(|| add_next(&x, &mut y).over(3))?.run()?;
/// assert_eq!(y.to_vec()?, [3, 5, 3]);
/// assert_eq!(element_or_zero(&[7], 0), 7);
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// A helper is written in the language of kernels. It takes values and its caller's slices, may
/// return a value, and may call other helpers, but cannot recurse.
///
/// Ordinary Rust can call it too. It has the same meaning there, and panics where a kernel would
/// fail.
///
/// On a free function, both macros also define a type with its name, which no module or crate in scope may have.
#[proc_macro_attribute]
pub fn helper(arguments: TokenStream, item: TokenStream) -> TokenStream {
    as_renamed(kernel::expand_helper(arguments.into(), item.into())).into()
}

/// Lets kernels hold a struct, or an enum without data.
///
/// ```
/// use kernweave::prelude::*;
///
/// #[derive(Clone, Copy, KernelType)]
/// #[repr(C)]
/// struct Particle {
///     position: f32,
///     velocity: f32,
/// }
///
/// #[derive(Clone, Copy, KernelType)]
/// struct Settings {
///     step: f32,
///     wall: Option<f32>,
/// }
///
/// #[kernel]
/// fn advance(at: Thread, settings: Settings, particles: &mut [Particle]) {
///     if at.index() < particles.len() {
///         let it = &mut particles[at.index()];
///         it.position += settings.step * it.velocity;
///         if settings.wall.is_some_and(|wall| it.position > wall) {
///             it.velocity = -it.velocity;
///         }
///     }
/// }
///
/// let device = Device::host()?;
/// let mut particles = device.upload(&[Particle { position: 1.0, velocity: 2.0 }])?;
/// let settings = Settings { step: 0.5, wall: Some(1.5) };
/// device.compile(|| advance(settings, &mut particles).over(1))?.run()?;
/// assert_eq!(particles.to_vec()?[0].velocity, -2.0);
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// The type must be `Copy`. It can then be a variable, a kernel's parameter or a `Param`.
///
/// Buffers can hold a `#[repr(C)]` struct too. That must have only numbers, arrays and such structs as fields, and no
/// padding, and a generic one must have fields of one alignment. The derive implements `bytemuck::Pod` and `Zeroable`
/// for it, so do not derive those as well.
#[proc_macro_derive(KernelType)]
pub fn derive_kernel_type(item: TokenStream) -> TokenStream {
    as_renamed(kernel::expand_derive(item.into())).into()
}

/// Gives the constant by which generated code knows a method's name.
#[doc(hidden)]
#[proc_macro]
pub fn named(name: TokenStream) -> TokenStream {
    kernel::named(&name.to_string()).into()
}

/// Declares existing kernels: CUDA C, PTX or a cubin for CUDA, OpenCL C or SPIR-V for Level Zero,
/// and a Rust function for the host.
///
/// ```
/// use kernweave::{Device, kernels};
///
/// const CUDA_C: &str = r#"
///     extern "C" __global__ void scale(unsigned n, float a, const float* x, float* y) {
///         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n) y[i] = a * x[i];
///     }"#;
///
/// const OPENCL_C: &str = "
///     kernel void scale(uint n, float a, global const float* x, global float* y) {
///         size_t i = get_global_id(0);
///         if (i < n) y[i] = a * x[i];
///     }";
///
/// kernels! {
///     #[cuda(source = CUDA_C, options = ["--fmad=false"])]
///     #[level_zero(source = OPENCL_C)]
///     unsafe extern {
///         /// Sets `y` to `a` times `x`.
///         #[host(|_launch, _n, a, x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y = a * x))]
///         #[args(n = x.len())]
///         #[requires(y.len() == x.len(), launch.threads()[0] >= x.len())]
///         pub safe fn scale(n: u32, a: f32, x: &[f32], y: Out<f32>);
///     }
/// }
///
/// let device = Device::host()?;
/// let (x, mut y) = (device.upload(&[1.0, 2.0])?, device.zeros(2)?);
/// let mut exe = device.compile(|| scale(3.0, &x, &mut y).over(2))?;
/// exe.run()?.wait()?;
/// assert_eq!(y.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// The macro takes any number of blocks. Each declaration becomes a function that returns a
/// `Launch`, which `.over(threads)` or `.grid(blocks)` records.
///
/// # Parameters
///
/// | Declared | The kernel | The caller passes | The host function gets |
/// |---|---|---|---|
/// | `&[T]` | reads it | `&Slice<T>` | `&[T]` |
/// | `&mut [T]` | reads and writes it | `&mut Slice<T>` | `&mut [T]` |
/// | `Out<T>` | overwrites all of it, unread | `&mut Slice<T>` | `&mut [T]` |
/// | `Option` of one of those | gets a null pointer for `None` | an `Option` | an `Option` |
/// | `&View<T>`, `&mut View<T>`, `Out<View<T>>` | gets a pointer to the box's first element | `&View<T>` or `&mut View<T>` | `HostView<T>` or `HostViewMut<T>` |
/// | any other `T` | gets it by value | `T` or `&Param<T>` | `T` |
///
/// `Out` is only syntax, and needs no import. A scalar that `#[args]` or `#[requires]` uses cannot
/// be a `Param`, which could change after the check. `View<T, 3>` has three axes. Pass a view's shape
/// as scalars, as in `#[args(rows = a.rows(), pitch = a.pitch())]`.
///
/// # Attributes
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[cuda(source = TEXT)]` | CUDA C, with NVRTC's `options = ["-DTILE=16"]` if any |
/// | `#[cuda(ptx = TEXT)]`, `#[cuda(cubin = BYTES)]` | Compiled code |
/// | `#[cuda(entry = "scale<float>")]` | The name in the code, where it is not the declared one |
/// | `#[cuda(cooperative = true)]` | A cooperative launch for a cubin that syncs its grid. Other code gets one without asking. |
/// | `#[level_zero(source = TEXT)]` | OpenCL C, with the compiler's `options = ["-DTILE=16"]` if any |
/// | `#[level_zero(spirv = include_bytes!("scale.spv"))]` | A SPIR-V module |
/// | `#[level_zero(entry = "scale_f32")]` | The name in the code, where it is not the declared one |
/// | `#[host(FUNCTION)]` | A path or closure, called once for the whole launch with a `&Geometry` and then every declared parameter. It may be an `unsafe fn`. |
/// | `#[block(256)]`, `#[block([16, 16])]` | The only block size that the kernel accepts |
/// | `#[unfused]` | Each of its tasks has a launch of its own |
/// | `#[args(n = x.len(), ...)]` | Scalars that the caller does not pass, computed from the other parameters and from each other. A value that `TryFrom` cannot convert fails the recording. |
/// | `#[requires(CONDITION, ...)]` | Conditions that fail the recording when false. The attribute may be repeated. |
///
/// A kernel needs code from at least one of `#[cuda]`, `#[level_zero]` and `#[host]`. Other
/// attributes, such as doc comments and `cfg`, go on the generated function.
///
/// On a block, an attribute is a default for the declarations in it. Theirs win, except that:
///
/// - conditions add up;
/// - `#[args]` merge by name, and the block's apply to the kernels that have such a parameter;
/// - a `#[cuda]` or `#[level_zero]` with only `entry` or `options` keeps the block's code.
///
/// In `#[args]` and `#[requires]` a buffer is a `&Slice<T>` or an `Option<&Slice<T>>`. A condition
/// may also use `launch`, the launch's `&Geometry`. Conditions are checked in order, those that use
/// `launch` last, and the first false one ends the checking. Their arithmetic is ordinary Rust,
/// which wraps in release builds, so widen before you multiply.
///
/// # Safety
///
/// `unsafe extern` vouches that each signature tells the truth about its code. A kernel is unsafe
/// to call unless it is declared `safe`. That promises more: with any arguments and launch size
/// that meet its conditions, it touches only its buffers, and only as they are declared.
#[proc_macro]
pub fn kernels(input: TokenStream) -> TokenStream {
    as_renamed(kernels::expand(input.into())).into()
}

/// Marks a function or method that launches tasks.
///
/// The body stays ordinary Rust. Its tasks are named after the function in plans and errors, as in
/// `step/fill`, and a launch that is given no size does not compile.
///
/// ```
/// use kernweave::{Device, Graph, Slice, fill, graph};
///
/// #[graph]
/// fn step(x: &mut Slice<f32>) {
///     for chunk in x.chunks_mut(4) {
///         fill(chunk, 1.0);
///     }
/// }
///
/// let mut x = Device::host()?.zeros(8)?;
/// let graph = Graph::record(|| step(&mut x))?;
/// assert_eq!(graph.len(), 2);
/// assert_eq!(&*graph.task(0).unwrap().path, "step/fill");
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// The function may be generic and may return a value. It cannot be `async` or `const`.
#[proc_macro_attribute]
pub fn graph(arguments: TokenStream, item: TokenStream) -> TokenStream {
    as_renamed(graph::expand(arguments.into(), item.into())).into()
}
