//! Finds a kernel's function, and holds it against its declaration.

use std::any::{Any, TypeId};
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::{Module, Modules};
use crate::backend::cuda::driver::{Context, Current, Raw, call};
use crate::backend::cuda::fused::Reading;
use crate::backend::cuda::hardware::Gpu;
use crate::backend::cuda::sys;
use crate::backend::{Function, Handle, LoadError, Residency};
use crate::error::{Error, Result};
use crate::graph::{CudaForm, Kernel, Parameter};
use crate::plan::{CanWait, Start};
use crate::ptx::{self, ParameterClass};

type RawFunction = Raw<sys::CUfunc_st>;

pub(crate) struct KernelCode {
    home: Home,
    plain: RawFunction,
    /// These serve [`Start::Early`] and [`Start::EarlyAndRelease`].
    early: Option<[RawFunction; 2]>,
    /// These two are per thread.
    pub registers: u32,
    pub local_bytes: u32,
    pub needs_cluster: bool,
    /// Its blocks wait for one another, so all must be resident at once.
    pub is_cooperative: bool,
    /// This is made when fusion first asks.
    pub reading: OnceLock<Reading>,
}

/// Keeps the functions loaded.
enum Home {
    /// The string is the entry's name.
    Module(Arc<Module>, String),
    Foreign {
        _owner: Arc<dyn Any + Send + Sync>,
    },
}

impl Home {
    fn ptx(&self) -> Option<(&str, &str)> {
        let Self::Module(module, entry) = self else { return None };
        Some((module.ptx.as_deref()?, entry))
    }
}

impl KernelCode {
    /// Returns its module as it was given or compiled, and its name in that.
    pub fn ptx(&self) -> Option<(&str, &str)> {
        self.home.ptx()
    }

    #[inline]
    pub fn function(&self, start: Start) -> sys::CUfunction {
        match (start, &self.early) {
            (Start::Ordinary, _) => self.plain.0,
            (Start::Early, Some([waiting, _])) => waiting.0,
            (Start::EarlyAndRelease, Some([_, triggering])) => triggering.0,
            (_, None) => unreachable!("the planner launches early only what can wait"),
        }
    }
}

pub(crate) fn load(modules: &Modules, kernel: &Kernel, gpu: Gpu) -> Result<Function, LoadError> {
    let code = kernel.0.cuda.as_ref().ok_or(LoadError::Missing { attribute: "`#[cuda(...)]`" })?;
    let (home, plain) = match &code.form {
        CudaForm::Image(image) => {
            let (module, entry) =
                modules.find(image, code.entry.as_deref().unwrap_or(kernel.name()))?;
            let plain = module.function(&entry)?.ok_or_else(|| LoadError::Build {
                log: format!("the code has no kernel named `{entry}`"),
            })?;
            (Home::Module(module, entry), plain)
        }
        CudaForm::Loaded(loaded) if loaded.context == modules.context.raw.0.addr() => {
            let plain = Raw(ptr::with_exposed_provenance_mut(loaded.function));
            (Home::Foreign { _owner: loaded.owner.clone() }, plain)
        }
        CudaForm::Loaded(_) => {
            let what = format!("the function of kernel `{}`", kernel.name());
            return Err(Error::ForeignContext { what, device: modules.context.name.clone() }.into());
        }
    };
    let current = modules.context.enter()?;
    let signature =
        home.ptx().and_then(|(text, entry)| ptx::Module::parse(text).ok()?.signature(entry));
    let classes = signature.as_ref().map_or(&[][..], |signature| &signature.parameters);
    let sizes = parameter_sizes(&current, plain, signature.is_some().then_some(classes.len()))?;
    compare(kernel.device_parameters(), &sizes, classes)
        .map_err(|problem| LoadError::Signature { problem })?;

    let is_cooperative = code.is_cooperative || signature.as_ref().is_some_and(|it| it.syncs_grid);
    let raise = |function| raise_limits(&current, function, gpu.shared_bytes_per_block);
    let (limits, mut early) = (raise(plain)?, None);
    if let (Home::Module(module, entry), false) = (&home, is_cooperative) {
        match module.pdl_entries.get(entry) {
            Some(Ok(entries)) => {
                if let (Some(waiting), Some(triggering)) = (module.function(&entries.waiting)?, module.function(&entries.triggering)?)
                    // A variant that needs more registers could not take every launch that the kernel can.
                    && raise(waiting)? == limits
                    && raise(triggering)? == limits
                {
                    early = Some([waiting, triggering]);
                }
            }
            Some(Err(reason)) => {
                tracing::debug!(kernel = kernel.name(), %reason, "not launched early")
            }
            None => {}
        }
    }
    let get = |which| attribute(&current, plain, which);
    let registers = get(sys::CU_FUNC_ATTRIBUTE_NUM_REGS)?;
    let code = Handle::new(KernelCode {
        home,
        plain,
        early,
        registers,
        local_bytes: get(sys::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
        needs_cluster: get(sys::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)? > 0,
        is_cooperative,
        reading: OnceLock::new(),
    });
    let occupancy = || Occupancy {
        context: modules.context.clone(),
        code: code.clone(),
        multiprocessors: gpu.multiprocessors,
    };
    Ok(Function {
        can_wait: early.map(|_| CanWait { registers }),
        residency: is_cooperative.then(|| Arc::new(occupancy()) as _),
        code,
        max_block_threads: limits.0,
        max_shared_bytes: limits.1,
        required_block: signature.and_then(|signature| signature.required_block),
    })
}

#[derive(Debug)]
struct Occupancy {
    context: Arc<Context>,
    code: Handle,
    multiprocessors: u32,
}

impl Residency for Occupancy {
    fn blocks(&self, threads: u32, shared_bytes: u32) -> Result<u64> {
        let (function, threads, bytes) =
            (self.code.get::<KernelCode>().plain.0, threads as i32, shared_bytes as usize);
        let (current, mut blocks) = (self.context.enter()?, 0);
        // SAFETY: the function's module is alive, and the call writes only to `blocks`.
        unsafe {
            call!(
                current,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, bytes)
            )
        }?;
        Ok(blocks as u64 * u64::from(self.multiprocessors))
    }
}

/// Opts in to all the shared memory there is. Returns the most threads and dynamic shared bytes.
fn raise_limits(
    current: &Current<'_>,
    function: RawFunction,
    shared_bytes_per_block: u32,
) -> Result<(u32, u32)> {
    let threads = attribute(current, function, sys::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
    let static_bytes = attribute(current, function, sys::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
    let dynamic_bytes = shared_bytes_per_block.saturating_sub(static_bytes);
    let limit = sys::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    // SAFETY: the function's module is alive.
    unsafe { call!(current, cuFuncSetAttribute(function.0, limit, dynamic_bytes as i32)) }?;
    Ok((threads, dynamic_bytes))
}

pub(crate) fn attribute(current: &Current<'_>, function: RawFunction, which: u32) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the function's module is alive, and the call writes only to the given integer.
    unsafe { call!(current, cuFuncGetAttribute(&mut value, which, function.0)) }?;
    Ok(value as u32)
}

/// Without a `count` this asks until the driver refuses, which compute-sanitizer calls an error.
fn parameter_sizes(
    current: &Current<'_>,
    function: RawFunction,
    count: Option<usize>,
) -> Result<Vec<usize>> {
    let mut sizes = Vec::new();
    while Some(sizes.len()) != count {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function's module is alive, and the call writes only to the given integers.
        match unsafe { sys::cuFuncGetParamInfo(function.0, sizes.len(), &mut offset, &mut size) } {
            sys::CUDA_ERROR_INVALID_VALUE => break,
            status => current.check("cuFuncGetParamInfo", status)?,
        }
        sizes.push(size);
    }
    Ok(sizes)
}

/// `classes` is empty where there is no PTX to say more than the sizes.
fn compare(
    declared: &[Parameter],
    sizes: &[usize],
    classes: &[ParameterClass],
) -> Result<(), String> {
    if declared.len() != sizes.len() {
        return Err(format!(
            "it declares {} parameters, and the kernel has {}",
            declared.len(),
            sizes.len()
        ));
    }
    for (index, (parameter, &size)) in declared.iter().zip(sizes).enumerate() {
        let is_buffer = parameter.mode.is_some();
        let declared_size = if is_buffer { size_of::<u64>() } else { parameter.size };
        if declared_size != size {
            return Err(format!(
                "`{parameter}` takes {declared_size} bytes, and the kernel's parameter {size}"
            ));
        }
        let is_any = |types: &[TypeId]| !is_buffer && types.contains(&parameter.type_id);
        let is_float = !is_buffer && parameter.is_float();
        let is_integer = is_any(&[
            TypeId::of::<u32>(),
            TypeId::of::<i32>(),
            TypeId::of::<u64>(),
            TypeId::of::<i64>(),
            TypeId::of::<usize>(),
            TypeId::of::<isize>(),
        ]);
        let found = match classes.get(index) {
            Some(ParameterClass::Float) if is_buffer || is_integer => "a float",
            Some(ParameterClass::Integer) if is_float => "an integer or a pointer",
            Some(ParameterClass::Pointer) if is_float => "a pointer",
            _ => continue,
        };
        return Err(format!("`{parameter}` is {found} in the kernel"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use ParameterClass::{Float, Integer, Untyped};

    #[test]
    fn a_declaration_must_agree_in_count_size_and_class() {
        let declared = [Parameter::scalar::<f32>("a"), Parameter::read::<f32>("x")];
        let problem =
            |sizes: &[usize], classes: &[ParameterClass]| compare(&declared, sizes, classes).err();
        assert_eq!(problem(&[4, 8], &[Float, Integer]), None);
        assert_eq!(problem(&[4, 8], &[Untyped, Untyped]), None);
        assert_eq!(problem(&[4, 8], &[]), None);
        assert_eq!(problem(&[4], &[]).unwrap(), "it declares 2 parameters, and the kernel has 1");
        assert_eq!(
            problem(&[8, 8], &[]).unwrap(),
            "`a: f32` takes 4 bytes, and the kernel's parameter 8"
        );
        assert_eq!(
            problem(&[4, 8], &[Integer, Integer]).unwrap(),
            "`a: f32` is an integer or a pointer in the kernel"
        );
        assert_eq!(
            problem(&[4, 8], &[Float, Float]).unwrap(),
            "`x: &[f32]` is a float in the kernel"
        );
    }
}
