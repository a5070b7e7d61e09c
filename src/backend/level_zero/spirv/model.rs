//! Whether a module is the kind of SPIR-V that Level Zero runs.

use rspirv::spirv::{AddressingModel, Capability, MemoryModel, Op};

use super::instruction::Instruction;
use super::module::Module;

const DEBUG_SETS: [&str; 3] = ["OpenCL.DebugInfo.100", "SPIRV.debug", "NonSemantic."];

pub(super) fn check(module: &Module<'_>) -> Result<(), String> {
    let mut models = module.all(Op::MemoryModel);
    let model = models.next().ok_or("the module has no OpMemoryModel")?;
    if let Some(second) = models.next() {
        return Err(second.error("the module already has a memory model"));
    }
    let addressing = AddressingModel::from_u32(model.operands[0]);
    if module.declares(Capability::Shader) || addressing == Some(AddressingModel::Logical) {
        return Err("the module is a shader, as for Vulkan or OpenGL; Level Zero runs only \
                    OpenCL-style kernels"
            .into());
    }
    if addressing == Some(AddressingModel::Physical32) {
        return Err("the module has 32-bit addresses; compile it for spirv64".into());
    }
    if model.operands != [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32] {
        return Err(model.error("Level Zero needs Physical64 and OpenCL"));
    }
    for capability in [Capability::Kernel, Capability::Addresses] {
        if !module.declares(capability) {
            return Err(format!("the module does not declare the {capability:?} capability"));
        }
    }
    for import in module.all(Op::ExtInstImport) {
        let name = import.string(0);
        if !import.is_opencl_import() && !DEBUG_SETS.iter().any(|set| name.starts_with(set)) {
            return Err(import.error(format_args!("kernels have no instruction set {name:?}")));
        }
    }
    match module.instructions.iter().find(|instruction| is_for_shaders(instruction)) {
        Some(instruction) => Err(instruction.error("only shaders have this instruction")),
        None => Ok(()),
    }
}

fn is_for_shaders(instruction: &Instruction<'_>) -> bool {
    use Capability::{DerivativeControl, Geometry, GeometryStreams, Matrix, Shader};
    instruction.op == Op::QuantizeToF16
        || matches!(
            instruction.capabilities,
            [Shader | Matrix | Geometry | GeometryStreams | DerivativeControl]
        )
}
