//! Compiles and runs SPIR-V on PoCL.

use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Arc, LazyLock};

use cl3::{command_queue, context, device, event, kernel, platform, program};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::command::{KernelArgument, Launch};
use crate::spirv::Signature;

#[derive(Clone, Copy)]
struct Object(*mut c_void);

// SAFETY: any thread may use an OpenCL object. Kernels are the exception, in that only one thread
// at a time may, and `Function` lends each to one.
unsafe impl Send for Object {}
// SAFETY: as for `Send`.
unsafe impl Sync for Object {}

struct Cpu {
    device: Object,
    context: Object,
}

fn explain(code: i32) -> String {
    format!("OpenCL gave {}", cl3::error_codes::error_text(code))
}

fn cpu() -> Result<&'static Cpu, String> {
    static CPU: LazyLock<Result<Cpu, i32>> = LazyLock::new(|| {
        let absent = cl3::error_codes::CL_DEVICE_NOT_FOUND;
        let platform = *platform::get_platform_ids()?.first().ok_or(absent)?;
        let devices = device::get_device_ids(platform, device::CL_DEVICE_TYPE_CPU)?;
        let device = *devices.first().ok_or(absent)?;
        let context = context::create_context(&[device], ptr::null(), None, ptr::null_mut())?;
        Ok(Cpu { device: Object(device), context: Object(context) })
    });
    CPU.as_ref().map_err(|&code| format!("PoCL is not set up: {}", explain(code)))
}

/// A kernel's code.
pub struct Function {
    pub signature: Signature,
    /// The local memory that it declares.
    pub local_memory: usize,
    program: Object,
    idle_kernels: Mutex<Vec<Object>>,
}

pub type Functions = Arc<[Arc<Function>]>;

/// Gives the build log on failure. Programs are kept for good, as suites load the same ones often.
pub fn build(spirv: &[u8], signatures: Vec<Signature>) -> Result<Functions, String> {
    static BUILT: LazyLock<Mutex<FxHashMap<Vec<u8>, Functions>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock();
    if let Some(functions) = built.get(spirv) {
        return Ok(functions.clone());
    }
    let Cpu { device: Object(device), context } = *cpu()?;
    let program = program::create_program_with_il(context.0, spirv).map_err(explain)?;
    program::build_program(program, &[device], c"", None, ptr::null_mut()).map_err(|code| {
        let log = program::get_program_build_info(program, device, program::CL_PROGRAM_BUILD_LOG);
        format!("{}\n{}", explain(code), log.map(String::from).unwrap_or_default())
    })?;
    let function = |signature: Signature| {
        let first = new_kernel(Object(program), &signature)?;
        let query = kernel::CL_KERNEL_LOCAL_MEM_SIZE;
        let local_memory = kernel::get_kernel_work_group_info(first.0, device, query)?;
        Ok(Arc::new(Function {
            signature,
            local_memory: u64::from(local_memory) as usize,
            program: Object(program),
            idle_kernels: Mutex::new(vec![first]),
        }))
    };
    let functions: Result<Functions, i32> = signatures.into_iter().map(function).collect();
    let functions = functions.map_err(explain)?;
    built.insert(spirv.to_vec(), functions.clone());
    Ok(functions)
}

fn new_kernel(program: Object, signature: &Signature) -> Result<Object, i32> {
    let name = CString::new(&*signature.name).expect("a SPIR-V string ends at its first zero");
    kernel::create_kernel(program.0, &name).map(Object)
}

/// One thread's means of running kernels.
#[derive(Default)]
pub struct Runner {
    queue: Option<Object>,
}

impl Runner {
    /// Runs a kernel to its end.
    ///
    /// # Safety
    ///
    /// The arguments must fit the signature, and the kernel must keep to valid memory.
    pub unsafe fn run(
        &mut self,
        launch: &Launch,
        arguments: &[KernelArgument],
    ) -> Result<(), String> {
        if launch.group_count.contains(&0) {
            return Ok(());
        }
        let queue = self.queue()?;
        let function = &launch.function;
        let idle = function.idle_kernels.lock().pop();
        let kernel = idle.map_or_else(|| new_kernel(function.program, &function.signature), Ok);
        let kernel = kernel.map_err(explain)?;
        // PoCL's device has one buffer for `printf`, in which kernels would overwrite one another's text.
        static PRINTING: Mutex<()> = Mutex::new(());
        let _printing = function.signature.prints.then(|| PRINTING.lock());
        // SAFETY: the caller vouches for the launch, and this thread alone has the kernel.
        let outcome = unsafe { run_on(queue, kernel, launch, arguments) };
        function.idle_kernels.lock().push(kernel);
        outcome.map_err(explain)
    }

    fn queue(&mut self) -> Result<Object, String> {
        if let Some(queue) = self.queue {
            return Ok(queue);
        }
        let Cpu { device, context } = cpu()?;
        // SAFETY: the device is the context's.
        let queue = unsafe {
            command_queue::create_command_queue_with_properties(context.0, device.0, ptr::null())
        };
        Ok(*self.queue.insert(Object(queue.map_err(explain)?)))
    }
}

/// # Safety
///
/// The conditions of [`Runner::run`] apply, and no other thread may be using `kernel`.
unsafe fn run_on(
    Object(queue): Object,
    Object(kernel): Object,
    launch: &Launch,
    arguments: &[KernelArgument],
) -> Result<(), i32> {
    for (index, argument) in (0..).zip(arguments) {
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            match argument {
                KernelArgument::Value(bytes) => {
                    kernel::set_kernel_arg(kernel, index, bytes.len(), bytes.as_ptr().cast())
                }
                KernelArgument::Address(address) => {
                    kernel::set_kernel_arg_svm_pointer(kernel, index, *address as *const _)
                }
                KernelArgument::Local(size) => {
                    kernel::set_kernel_arg(kernel, index, *size, ptr::null())
                }
            }
        }?;
    }
    let local = launch.group_size.map(|size| size as usize);
    let global = [0, 1, 2].map(|axis| local[axis] * launch.group_count[axis] as usize);
    let (global, local) = (global.as_ptr(), local.as_ptr());
    // SAFETY: both sizes have three dimensions, and the event is released once.
    unsafe {
        let (no_offset, no_waits) = (ptr::null(), ptr::null());
        let done = command_queue::enqueue_nd_range_kernel(
            queue, kernel, 3, no_offset, global, local, 0, no_waits,
        )?;
        event::wait_for_events(&[done]).and(event::release_event(done))
    }
}
