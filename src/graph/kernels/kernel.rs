//! What a kernel is: a signature, and code for each kind of device.

use std::any::{TypeId, type_name};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::host_call::HostCall;
use super::translation::Translation;
use crate::graph::task::Mode;
use crate::graph::{
    Abi, CudaCode, CudaForm, CudaImage, Element, Extent, LevelZeroCode, LevelZeroImage, Scalar,
};

/// A kernel's signature and its code. [`kernels!`](crate::kernels) makes these; build one
/// yourself for a kernel that is only known at run time.
///
/// ```
/// use kernweave::{Arg, Device, Kernel, Parameter};
///
/// let scale = Kernel::builder("scale")
///     .parameter(Parameter::scalar::<f32>("a"))
///     .parameter(Parameter::read_write::<f32>("x"))
///     .host(|call| {
///         let a = call.scalar::<f32>();
///         call.slice_mut::<f32>().iter_mut().for_each(|x| *x *= a);
///     })
///     .build();
///
/// let device = Device::host()?;
/// let mut x = device.upload(&[1.0f32, 2.0])?;
/// let mut exe = device.compile(|| {
///     // SAFETY: the kernel's only code is safe Rust.
///     unsafe { scale.launch(&[Arg::scalar(&3.0f32), Arg::read_write(&mut x)]) }.over(2);
/// })?;
/// exe.run()?;
/// assert_eq!(x.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), kernweave::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kernel(pub(crate) Arc<KernelBuilder>);

/// Describes a [`Kernel`].
#[must_use]
pub struct KernelBuilder {
    pub(crate) name: Cow<'static, str>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) block: Option<Extent>,
    pub(crate) is_unfused: bool,
    /// Its code is the crate's own, and is known to write all of each `Out`.
    pub(crate) is_trusted: bool,
    pub(crate) cuda: Option<CudaCode>,
    pub(crate) level_zero: Option<LevelZeroCode>,
    pub(crate) host: Option<HostFunction>,
    /// This follows from the parameters, once the kernel is built.
    pub(crate) abi: Abi,
    /// It is set for a `#[kernel]`.
    pub(crate) translation: Option<Translation>,
    pub(crate) reductions: Option<Box<Reductions>>,
}

/// A kernel with reductions stores an element of each for each block, which is its **share**.
pub(crate) struct Reductions {
    /// These are the positions of the shares among a task's accesses.
    pub results: Vec<usize>,
    /// This kernel takes the shares, and stores fewer in the same way.
    pub finish: fn() -> &'static Kernel,
}

type HostFunction = Arc<dyn Fn(&mut HostCall<'_>) + Send + Sync>;

impl Kernel {
    /// Starts a kernel with no parameters and no code.
    pub fn builder(name: impl Into<Cow<'static, str>>) -> KernelBuilder {
        KernelBuilder {
            name: name.into(),
            parameters: Vec::new(),
            block: None,
            is_unfused: false,
            is_trusted: false,
            cuda: None,
            level_zero: None,
            host: None,
            abi: Abi::default(),
            translation: None,
            reductions: None,
        }
    }

    /// The name in plans and errors.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its CUDA C, if it has such. That of a `#[kernel]` is compiled with `--fmad=false`.
    pub fn cuda_source(&self) -> Option<&str> {
        match &self.0.cuda.as_ref()?.form {
            CudaForm::Image(CudaImage::Source { text, .. }) => Some(text),
            _ => None,
        }
    }

    /// Its OpenCL C, if it has such.
    pub fn opencl_source(&self) -> Option<&str> {
        match &self.0.level_zero.as_ref()?.image {
            LevelZeroImage::Source { text, .. } => Some(text),
            LevelZeroImage::Spirv(_) => None,
        }
    }

    /// Why no device takes it, so that none differs from the others.
    pub(crate) fn check_code(&self) -> Result<(), String> {
        let KernelBuilder { translation, cuda, level_zero, .. } = &*self.0;
        translation.as_ref().and_then(|it| it.refusal.clone()).map_or(Ok(()), Err)?;
        cuda.iter().try_for_each(CudaCode::check_size)?;
        level_zero.iter().try_for_each(LevelZeroCode::check_size)
    }

    /// The parameters of its code for GPUs.
    #[inline]
    pub(crate) fn device_parameters(&self) -> &[Parameter] {
        &self.0.abi.parameters
    }

    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// Unique among live kernels, and shared by clones.
    #[inline]
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl KernelBuilder {
    /// Appends a parameter.
    pub fn parameter(mut self, parameter: Parameter) -> Self {
        self.parameters.push(parameter);
        self
    }

    /// Fixes the threads of a block. A launch that asks for another block is refused.
    pub fn block(mut self, threads: impl Into<Extent>) -> Self {
        self.block = Some(threads.into());
        self
    }

    /// Gives each of its tasks a launch of its own, whatever the [`Fusion`](crate::Fusion).
    pub fn unfused(mut self) -> Self {
        self.is_unfused = true;
        self
    }

    /// The code for CUDA devices.
    pub fn cuda(mut self, code: CudaCode) -> Self {
        self.cuda = Some(code);
        self
    }

    /// The code for Level Zero devices.
    pub fn level_zero(mut self, code: LevelZeroCode) -> Self {
        self.level_zero = Some(code);
        self
    }

    /// The code for the host device. It is called once for the whole launch.
    pub fn host(mut self, function: impl Fn(&mut HostCall<'_>) + Send + Sync + 'static) -> Self {
        self.host = Some(Arc::new(function));
        self
    }

    /// Finishes the kernel. Its code is compiled when a device first needs it.
    pub fn build(mut self) -> Kernel {
        self.abi = Abi::new(&self.parameters, self.translation.is_some());
        Kernel(Arc::new(self))
    }
}

impl fmt::Debug for KernelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("parameters", &self.parameters)
            .finish_non_exhaustive()
    }
}

/// One parameter of a [`Kernel`]. A buffer reaches device code as a pointer to its first element.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub(crate) name: Cow<'static, str>,
    /// `None` for a scalar.
    pub(crate) mode: Option<Mode>,
    pub(crate) optional: bool,
    /// 0 unless it is a view.
    pub(crate) axes: usize,
    /// A scalar that counts slices, which follow the other parameters' among a task's accesses.
    pub(crate) is_table: bool,
    /// The size of the scalar, or of one element.
    pub(crate) size: usize,
    /// A `#[kernel]` takes a struct or an enum as these numbers and arrays, so that it can be specialised on each.
    pub(crate) parts: Option<Arc<[Parameter]>>,
    pub(crate) type_id: TypeId,
    pub(crate) type_name: &'static str,
}

impl Parameter {
    fn new<T: 'static>(name: Cow<'static, str>, mode: Option<Mode>) -> Self {
        let (type_id, type_name) = (TypeId::of::<T>(), type_name::<T>());
        Self {
            name,
            mode,
            optional: false,
            axes: 0,
            is_table: false,
            size: size_of::<T>(),
            parts: None,
            type_id,
            type_name,
        }
    }

    /// A value, written `T` in `kernels!`.
    pub fn scalar<T: Scalar>(name: impl Into<Cow<'static, str>>) -> Self {
        Self { size: T::__SIZE, ..Self::new::<T>(name.into(), None) }
    }

    /// A buffer that the kernel only reads, written `&[T]`.
    pub fn read<T: Element>(name: impl Into<Cow<'static, str>>) -> Self {
        Self::new::<T>(name.into(), Some(Mode::READ))
    }

    /// A buffer that the kernel reads and writes, written `&mut [T]`.
    pub fn read_write<T: Element>(name: impl Into<Cow<'static, str>>) -> Self {
        Self::new::<T>(name.into(), Some(Mode::READ | Mode::WRITE))
    }

    /// A buffer that the kernel overwrites whole without reading it first, written `Out<T>`.
    pub fn out<T: Element>(name: impl Into<Cow<'static, str>>) -> Self {
        Self::new::<T>(name.into(), Some(Mode::WRITE))
    }

    /// Declares a `#[kernel]`'s `&[&[T]]`. No [`Arg`](crate::Arg) fits it.
    #[doc(hidden)]
    pub fn table<T: Element>(name: impl Into<Cow<'static, str>>) -> Self {
        let shape = Self::new::<&[T]>(name.into(), None);
        Self { is_table: true, size: size_of::<u32>(), ..shape }
    }

    /// Lets a launch leave this buffer out, in which case device code gets a null pointer. A
    /// view cannot be left out.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.optional = self.mode.is_some() && self.axes == 0;
        self
    }

    /// Makes this buffer a [`View`](crate::View) with `N` axes. Device code gets only the pointer, so
    /// pass the shape and the [`pitch`](crate::View::pitch) as scalars.
    #[must_use]
    pub fn view<const N: usize>(self) -> Self {
        const { assert!(N == 2 || N == 3, "a view has two or three axes") };
        Self { axes: if self.mode.is_some() { N } else { 0 }, optional: false, ..self }
    }

    /// The value of an integer scalar that has these bits.
    pub(crate) fn integer(&self, bits: u64, is_signed: bool) -> i128 {
        let spare = 64 - 8 * self.size as u32;
        if is_signed { ((bits << spare).cast_signed() >> spare).into() } else { bits.into() }
    }

    /// Whether the scalar, or an element, is an `f32` or an `f64`.
    pub(crate) fn is_float(&self) -> bool {
        [TypeId::of::<f32>(), TypeId::of::<f64>()].contains(&self.type_id)
    }

    /// How many `usize`s of a task's scalars are this view's shape and pitches.
    #[inline]
    pub(crate) fn layout_words(&self) -> usize {
        (2 * self.axes).saturating_sub(1)
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, element) = (&self.name, self.type_name);
        let (borrowed, overwritten) = match self.axes {
            0 => (format!("[{element}]"), element.to_owned()),
            axes => (format!("View<{element}, {axes}>"), format!("View<{element}, {axes}>")),
        };
        let written = match self.mode {
            None => element.to_owned(),
            Some(Mode::READ) => format!("&{borrowed}"),
            Some(Mode::WRITE) => format!("Out<{overwritten}>"),
            Some(_) => format!("&mut {borrowed}"),
        };
        if self.optional {
            write!(f, "{name}: Option<{written}>")
        } else {
            write!(f, "{name}: {written}")
        }
    }
}
