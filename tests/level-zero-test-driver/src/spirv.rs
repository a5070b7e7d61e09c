//! Checks a module's structure, and reads its kernels' signatures.

use rspirv::binary::{Consumer, ParseAction};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{self, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy)]
pub enum Parameter {
    /// This many bytes.
    Value(usize),
    Pointer,
    Local,
}

pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub required_group_size: Option<[u32; 3]>,
    /// It turns integers into pointers.
    pub makes_pointers: bool,
    /// It may follow or store addresses, or talk to others while it runs, so it needs real memory.
    pub needs_coherence: bool,
    pub prints: bool,
}

pub struct Summary {
    pub uses_f64: bool,
    pub kernels: Vec<Signature>,
}

/// The instructions in order. The library's own loader refuses some that extensions add.
#[derive(Default)]
struct Listing {
    bound: Word,
    instructions: Vec<Instruction>,
}

impl Consumer for Listing {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, header: ModuleHeader) -> ParseAction {
        self.bound = header.bound;
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.instructions.push(instruction);
        ParseAction::Continue
    }
}

/// Gives what is wrong with a malformed module.
pub fn read(bytes: &[u8]) -> Result<Summary, String> {
    if !bytes.len().is_multiple_of(4) {
        return Err("it is not whole words".into());
    }
    let parse = || {
        let mut listing = Listing::default();
        rspirv::binary::parse_bytes(bytes, &mut listing).map_err(|error| error.to_string())?;
        let module = Module::new(&listing)?;
        let kernels = module.all(Op::EntryPoint).map(|entry| module.signature(entry));
        let kernels = kernels.collect::<Option<_>>().ok_or("an entry point makes no sense")?;
        let f64 = Operand::Capability(spirv::Capability::Float64);
        Ok(Summary {
            uses_f64: module.all(Op::Capability).any(|it| it.operands[0] == f64),
            kernels,
        })
    };
    // The parser panics on some damage.
    std::panic::catch_unwind(parse).unwrap_or_else(|_| Err("it cannot be parsed".into()))
}

fn ids(instruction: &Instruction) -> impl Iterator<Item = Word> {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

fn literal(operand: &Operand) -> Option<usize> {
    match *operand {
        Operand::LiteralBit32(value) => Some(value as usize),
        Operand::LiteralBit64(value) => Some(value as usize),
        _ => None,
    }
}

struct Module<'a> {
    instructions: &'a [Instruction],
    positions: FxHashMap<Word, usize>,
}

impl<'a> Module<'a> {
    fn new(Listing { bound, instructions }: &'a Listing) -> Result<Self, String> {
        let mut module = Self { instructions, positions: FxHashMap::default() };
        for (position, instruction) in instructions.iter().enumerate() {
            if let Some(id) = instruction.result_id
                && (id >= *bound || module.positions.insert(id, position).is_some())
            {
                return Err(format!("%{id} is out of bounds or defined twice"));
            }
        }
        let mut used = instructions.iter().flat_map(|it| ids(it).chain(it.result_type));
        if let Some(id) = used.find(|id| !module.positions.contains_key(id)) {
            return Err(format!("%{id} is not defined"));
        }
        if module.all(Op::Function).count() != module.all(Op::FunctionEnd).count() {
            return Err("a function has no end".into());
        }
        let opencl = Operand::MemoryModel(spirv::MemoryModel::OpenCL);
        if !module.all(Op::MemoryModel).any(|model| model.operands[1] == opencl) {
            return Err("it lacks the OpenCL memory model".into());
        }
        Ok(module)
    }

    fn all(&self, op: Op) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.instructions.iter().filter(move |instruction| instruction.class.opcode == op)
    }

    fn definition(&self, id: Word) -> &'a Instruction {
        &self.instructions[self.positions[&id]]
    }

    fn body(&self, function: Word) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        let rest = self.instructions[self.positions[&function]..].iter();
        rest.take_while(|instruction| instruction.class.opcode != Op::FunctionEnd)
    }

    /// The instructions of a function and of all that it calls.
    fn reachable(&self, function: Word) -> Vec<&'a Instruction> {
        let mut seen = FxHashSet::from_iter([function]);
        let mut code: Vec<_> = self.body(function).collect();
        let mut next = 0;
        while let Some(&instruction) = code.get(next) {
            next += 1;
            if instruction.class.opcode == Op::FunctionCall
                && let Some(callee) = ids(instruction).next().filter(|&it| seen.insert(it))
            {
                code.extend(self.body(callee));
            }
        }
        code
    }

    fn signature(&self, entry: &Instruction) -> Option<Signature> {
        let [_, Operand::IdRef(function), Operand::LiteralString(name), ..] = &entry.operands[..]
        else {
            return None;
        };
        let parameters = self.body(*function).filter(|it| it.class.opcode == Op::FunctionParameter);
        let required_group_size = self.all(Op::ExecutionMode).find_map(|mode| {
            let [target, kind, x, y, z] = &mode.operands[..] else { return None };
            let applies = *target == Operand::IdRef(*function)
                && *kind == Operand::ExecutionMode(spirv::ExecutionMode::LocalSize);
            applies.then_some([literal(x)?, literal(y)?, literal(z)?].map(|size| size as u32))
        });
        let code = self.reachable(*function);
        let printf = Operand::LiteralExtInstInteger(spirv::OpenclStd100Op::printf as u32);
        Some(Signature {
            name: name.clone(),
            parameters: parameters
                .map(|it| self.parameter(it.result_type?))
                .collect::<Option<_>>()?,
            required_group_size,
            makes_pointers: code.iter().any(|it| it.class.opcode == Op::ConvertUToPtr),
            needs_coherence: code.iter().any(|it| self.needs_coherence(it)),
            prints: code.iter().any(|it| it.operands.contains(&printf)),
        })
    }

    fn needs_coherence(&self, instruction: &Instruction) -> bool {
        let is_volatile = |operand: &Operand| match operand {
            Operand::MemoryAccess(access) => access.contains(spirv::MemoryAccess::VOLATILE),
            _ => false,
        };
        let is_pointer = |kind: Word| self.definition(kind).class.opcode == Op::TypePointer;
        let moves_address = match instruction.class.opcode {
            Op::ConvertUToPtr | Op::ConvertPtrToU => true,
            Op::Load | Op::CompositeExtract => instruction.result_type.is_some_and(is_pointer),
            Op::Store => {
                let value = ids(instruction).nth(1);
                value.and_then(|id| self.definition(id).result_type).is_some_and(is_pointer)
            }
            _ => false,
        };
        moves_address
            || instruction.class.opname.starts_with("Atomic")
            || instruction.operands.iter().any(is_volatile)
    }

    fn parameter(&self, kind: Word) -> Option<Parameter> {
        let definition = self.definition(kind);
        let value = |kind| Some(Parameter::Value(self.layout(kind)?.0));
        if definition.class.opcode != Op::TypePointer {
            return value(kind);
        }
        match definition.operands[0] {
            Operand::StorageClass(StorageClass::Workgroup) => Some(Parameter::Local),
            // A structure by value.
            Operand::StorageClass(StorageClass::Function) => value(ids(definition).next()?),
            _ => Some(Parameter::Pointer),
        }
    }

    /// A type's size and alignment in OpenCL C.
    fn layout(&self, kind: Word) -> Option<(usize, usize)> {
        let definition = self.definition(kind);
        let operands = &definition.operands;
        let element = || self.layout(ids(definition).next()?);
        let natural = |size| Some((size, size));
        match definition.class.opcode {
            Op::TypeInt | Op::TypeFloat => natural(literal(&operands[0])? / 8),
            Op::TypePointer => natural(size_of::<usize>()),
            Op::TypeVector => natural(element()?.0 * literal(&operands[1])?.next_power_of_two()),
            Op::TypeArray => {
                let length = literal(self.definition(ids(definition).nth(1)?).operands.first()?)?;
                element().map(|(size, alignment)| (size * length, alignment))
            }
            Op::TypeStruct => {
                let packed = [Operand::IdRef(kind), spirv::Decoration::CPacked.into()];
                let is_packed = self.all(Op::Decorate).any(|it| it.operands == packed);
                let (mut end, mut widest) = (0usize, 1);
                for member in ids(definition) {
                    let (size, alignment) = self.layout(member)?;
                    let alignment = if is_packed { 1 } else { alignment };
                    end = end.next_multiple_of(alignment) + size;
                    widest = widest.max(alignment);
                }
                Some((end.next_multiple_of(widest), widest))
            }
            _ => None,
        }
    }
}
