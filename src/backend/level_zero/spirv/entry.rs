//! Finds a module's kernels, and what each of them takes.

use std::collections::{BTreeMap, HashMap, HashSet};

use rspirv::spirv::{
    Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, Op, StorageClass,
};

use super::instruction::Instruction;
use super::module::Module;
use super::sections::Function;
use super::signature::{Class, Entry, Slot};
use super::types::{Layouts, Type, is_global};

pub(super) fn read(
    module: &Module<'_>,
    functions: &[Function<'_>],
    layouts: &Layouts,
) -> Result<BTreeMap<String, Entry>, String> {
    let by_value = module
        .decorated(&[Decoration::FuncParamAttr as u32, FunctionParameterAttribute::ByVal as u32]);
    let kernels: HashSet<u32> = module.all(Op::EntryPoint).map(|point| point.operands[1]).collect();
    let mut by_function = HashMap::new();
    for function in functions {
        let Some(id) = function.header.result.filter(|id| kernels.contains(id)) else { continue };
        if function.blocks.is_empty() {
            return Err(function.header.error("a kernel has no body"));
        }
        if function.header.result_type.and_then(|id| module.ty(id)) != Some(Type::Void) {
            return Err(function.header.error("a kernel returns a value"));
        }
        let slots = function.parameters.iter().map(|one| slot(module, one, &by_value, layouts));
        by_function.insert(id, Entry { required_block: None, slots: slots.collect() });
    }

    for mode in module.all(Op::ExecutionMode).chain(module.all(Op::ExecutionModeId)) {
        let entry = by_function.get_mut(&mode.operands[0]);
        let entry = entry.ok_or_else(|| mode.error("its target is not a kernel"))?;
        let extent = |axis: usize| match ExecutionMode::from_u32(mode.operands[1])? {
            ExecutionMode::LocalSize => Some(mode.operands[2 + axis]),
            ExecutionMode::LocalSizeId => {
                let extent = module.integer(mode.operands[2 + axis]);
                Some(extent.and_then(|extent| extent.try_into().ok()).unwrap_or(0))
            }
            _ => None,
        };
        if let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(extent) {
            if [x, y, z].contains(&0) {
                return Err(mode.error("the work-group size is not three positive constants"));
            }
            entry.required_block = Some([x, y, z]);
        }
    }

    let mut entries = BTreeMap::new();
    for point in module.all(Op::EntryPoint) {
        if point.operands[0] != ExecutionModel::Kernel as u32 {
            return Err(point.error("it is a shader's entry point, not a kernel's"));
        }
        let entry = by_function.get(&point.operands[1]);
        let entry = entry.ok_or_else(|| point.error("it does not name a function"))?;
        if entries.insert(point.string(2), entry.clone()).is_some() {
            return Err(point.error(format_args!("a second kernel is named `{}`", point.string(2))));
        }
    }
    Ok(entries)
}

fn slot(
    module: &Module<'_>,
    parameter: &Instruction<'_>,
    by_value: &HashSet<u32>,
    layouts: &Layouts,
) -> Slot {
    let value = |type_id: Option<u32>, class| match type_id.and_then(|id| layouts.get(&id)) {
        Some(layout) => Slot::Value { size: layout.size, class },
        None => Slot::Unsupported("a value of no definite size"),
    };
    let is_by_value = parameter.result.is_some_and(|id| by_value.contains(&id));
    match parameter.result_type.and_then(|id| module.ty(id)) {
        Some(Type::Int(_)) => value(parameter.result_type, Class::Integer),
        Some(Type::Float(_)) => value(parameter.result_type, Class::Float),
        Some(Type::Pointer { class, pointee }) => match class {
            StorageClass::Function if is_by_value => value(pointee, Class::Aggregate),
            StorageClass::Workgroup => Slot::Local,
            _ if is_global(class) || class == StorageClass::UniformConstant => Slot::Buffer,
            _ => Slot::Unsupported("a pointer to neither global nor constant memory"),
        },
        Some(Type::Other(Op::TypeImage | Op::TypeSampledImage)) => Slot::Unsupported("an image"),
        Some(Type::Other(Op::TypeSampler)) => Slot::Unsupported("a sampler"),
        Some(Type::Other(_)) => Slot::Unsupported("an opaque object"),
        _ => value(parameter.result_type, Class::Aggregate),
    }
}
