use rspirv::spirv::{Decoration, ExecutionMode, StorageClass};

use super::*;
use Op::*;

#[track_caller]
fn refused<T>(expected: &str, edit: impl FnOnce(&mut Draft) -> T) {
    let mut draft = Draft::new(BODIES);
    edit(&mut draft);
    let problem = draft.parse().unwrap_err();
    assert!(problem.contains(expected), "{problem}");
}

/// Sets a word of the first instruction of a kind.
#[track_caller]
fn refused_word(expected: &str, op: Op, word: usize, value: u32) {
    refused(expected, |draft| draft.first(op)[word] = value);
}

/// A word of the first instruction of a kind.
fn word(op: Op, word: usize) -> u32 {
    Draft::new(BODIES).first(op)[word]
}

#[test]
fn bad_headers() {
    let problem = |bytes: &[u8]| Spirv::parse(bytes).unwrap_err();
    assert!(problem(b"; SPIR-V").contains("magic number"));
    assert!(problem(&BODIES[..16]).contains("inside its header"));
    assert!(problem(&BODIES[..23]).contains("23 bytes"));
    refused("version, 0x00020000", |draft| draft.header[1] = 0x2_0000);
    refused("bound on ids, 0", |draft| draft.header[3] = 0);
    refused("bound on ids, 4294967295", |draft| draft.header[3] = u32::MAX);
    refused("reserved word", |draft| draft.header[4] = 1);
}

#[test]
fn bad_word_counts() {
    let mut bytes = BODIES.to_vec();
    assert_eq!(
        Spirv::parse(&bytes[..24]).unwrap_err(),
        "OpCapability at byte 20: the module ends inside it"
    );
    bytes[22] = 0;
    assert_eq!(Spirv::parse(&bytes).unwrap_err(), "OpCapability at byte 20: its word count is 0");
}

#[test]
fn operands_against_the_grammar() {
    refused_word("the opcode 65535 at byte 20", Capability, 0, 0xffff);
    refused("too few operands", |draft| draft.first(FDiv).pop());
    refused("too many operands", |draft| draft.first(FDiv).push(1));
    refused("too many operands", |draft| draft.first(ExtInst).push(1));
    // An alignment without its value, and a case with half of its 64 bits.
    refused("too few operands", |draft| draft.first(Load).pop());
    refused("too few operands", |draft| draft.first(Switch).extend([7, word(Switch, 2)]));
    refused_word("999 is not a known StorageClass", TypePointer, 2, 999);
    refused_word("not a known MemoryAccess", Load, 4, 1 << 31);
    refused_word("OpenCL.std has no number 999", ExtInst, 4, 999);
    refused_word("set is not imported", ExtInst, 3, word(TypeInt, 1));
    refused_word("type of a number", Constant, 1, word(TypeBool, 1));
    refused("the opcode 43 makes no constant", |draft| {
        let operands = [word(TypeInt, 1), draft.new_id(), Constant as u32, 0];
        draft.insert(Function, SpecConstantOp, &operands);
    });
}

#[test]
fn bad_strings() {
    let name = |bytes: &[u8; 4]| vec![Name as u32, 1, u32::from_le_bytes(*bytes)];
    refused("has no end", |draft| *draft.first(Name) = name(b"abcd"));
    refused("not padded", |draft| *draft.first(Name) = name(b"a\0b\0"));
    refused("not UTF-8", |draft| *draft.first(Name) = name(b"\xff\0\0\0"));
}

#[test]
fn bad_ids() {
    refused_word("%0 is outside", FDiv, 3, 0);
    refused_word("%9999 is outside", FDiv, 3, 9999);
    refused_word("%1 is defined twice", FDiv, 2, 1);
    refused("never defined", |draft| draft.remove(Undef));
    refused_word("%1 is not a type", FDiv, 1, 1);
}

#[test]
fn other_kinds_of_module() {
    refused_word("Vulkan", Capability, 1, rspirv::spirv::Capability::Shader as u32);
    refused_word("Vulkan", MemoryModel, 1, 0);
    refused_word("only shaders", Return, 0, Kill as u32);
    refused_word("only shaders", FNegate, 0, QuantizeToF16 as u32);
    refused_word("32-bit", MemoryModel, 1, 1);
    refused_word("Physical64 and OpenCL", MemoryModel, 2, 1);
    refused("no OpMemoryModel", |draft| draft.remove(MemoryModel));
    refused("already has", |draft| draft.insert(MemoryModel, MemoryModel, &[2, 2]));
    refused("Addresses capability", |draft| draft.remove(Capability));
    refused_word(
        "no instruction set \"GLSLCL.std\"",
        ExtInstImport,
        2,
        u32::from_le_bytes(*b"GLSL"),
    );
}

#[test]
fn misplaced_instructions() {
    refused("belongs before", |draft| draft.insert(TypeInt, Capability, &[4]));
    refused("outside any function", |draft| draft.insert(Function, Return, &[]));
    refused("inside a function", |draft| draft.insert(Switch, Capability, &[4]));
    refused("outside any block", |draft| draft.insert(FunctionEnd, Return, &[]));
    refused("no terminator", |draft| draft.remove(Branch));
    refused("has no end", |draft| draft.remove(FunctionEnd));
    refused("has no end", |draft| draft.instructions.pop());
    refused("follows a label", |draft| {
        let parameter = draft.remove(FunctionParameter);
        draft.insert(FunctionEnd, FunctionParameter, &parameter[1..]);
    });
}

#[test]
fn bad_types() {
    let (int, void) = (word(TypeInt, 1), word(TypeVoid, 1));
    refused_word("no integer has that width", TypeInt, 2, 63);
    refused_word("no float has that width", TypeFloat, 2, 31);
    refused_word("a vector has", TypeVector, 3, 5);
    refused_word("a constant length", TypeArray, 3, int);
    refused_word("below 2^32", Constant, 4, 1);
    refused_word("a member is not", TypeStruct, 2, void);
    refused_word("does not point to a type", TypePointer, 3, 1);
    refused_word("storage class", TypePointer, 2, StorageClass::Output as u32);
    refused_word("a parameter is not", TypeFunction, 3, 1);
    refused_word("before it is defined", TypeStruct, 2, word(TypeStruct, 1));
    refused("not a pointer type", |draft| draft.insert(Function, TypeForwardPointer, &[int, 5]));
}

#[test]
fn bad_control_flow() {
    refused_word("not a block of this function", Branch, 1, word(Constant, 2));
    refused_word("first block", Branch, 1, word(Label, 1));
    refused("not those that lead to it", |draft| draft.first(Phi).truncate(5));
    refused("not at the start", |draft| draft.insert(Phi, Nop, &[]));
    // Its own result, one from another branch, and one from another function.
    for value in [word(FNegate, 2), word(Dot, 2), word(FDiv, 2)] {
        refused_word("not computed on every path", FNegate, 3, value);
    }
    refused_word("not computed on every path", Phi, 3, word(FNegate, 2));
}

#[test]
fn ill_typed_instructions() {
    let (long, boolean) = (word(Constant, 2), word(TypeBool, 1));
    refused_word("is not a value", FDiv, 3, boolean);
    refused_word("not those of its type", FunctionParameter, 1, boolean);
    for (op, index, value) in [
        (ConstantComposite, 3, long),
        (Variable, 4, long),
        (Load, 3, long),
        (Store, 2, long),
        (InBoundsPtrAccessChain, 5, long),
        (InBoundsPtrAccessChain, 4, word(Load, 2)),
        (FunctionCall, 4, long),
        (ReturnValue, 1, long),
        (BranchConditional, 1, long),
        (Phi, 3, long),
        (CompositeExtract, 4, 4),
        (VectorShuffle, 5, 8),
        (AtomicIAdd, 3, long),
        (SubgroupShuffleINTEL, 3, long),
        (ExtInst, 5, long),
        (FDiv, 3, long),
        (IAdd, 3, long),
        (Dot, 3, long),
        (Dot, 0, IAddCarry as u32),
        (Dot, 0, VectorTimesScalar as u32),
        (ConvertFToS, 3, long),
        (FOrdGreaterThan, 3, long),
    ] {
        refused_word("do not fit", op, index, value);
    }
}

#[test]
fn bad_entry_points() {
    let (kernel, blend) = (word(EntryPoint, 2), word(Function, 2));
    refused_word("a shader's entry point", EntryPoint, 1, 5);
    refused_word("does not name a function", EntryPoint, 2, 1);
    refused_word("returns a value", EntryPoint, 2, blend);
    refused("a second kernel is named `smooth`", |draft| {
        let point = draft.first(EntryPoint).clone();
        draft.insert(EntryPoint, EntryPoint, &point[1..]);
    });
    refused("has no body", |draft| {
        let end = draft.instructions.len() - 1;
        draft.instructions.drain(end - 3..end);
    });
    let size = |target, x| [target, ExecutionMode::LocalSize as u32, x, 1, 1];
    refused("not a kernel", |draft| draft.insert(String, Op::ExecutionMode, &size(blend, 1)));
    refused("three positive", |draft| draft.insert(String, Op::ExecutionMode, &size(kernel, 0)));
}

#[test]
fn a_block_may_be_given_by_constants_and_a_decoration_by_a_group() {
    let mut draft = Draft::new(BODIES);
    let (three, group) = (word(Constant, 2), draft.new_id());
    let mode = [word(EntryPoint, 2), ExecutionMode::LocalSizeId as u32, three, three, three];
    draft.insert(String, ExecutionModeId, &mode);
    let is_by_value = |words: &mut Vec<u32>| {
        words[0] == Decorate as u32 && words[2] == Decoration::FuncParamAttr as u32
    };
    let removed = Vec::from_iter(draft.instructions.extract_if(.., is_by_value));
    let slots = |draft: &Draft| draft.parse().unwrap().entries["smooth"].slots.clone();
    assert!(matches!(slots(&draft)[2], signature::Slot::Unsupported(_)));

    draft.insert(TypeInt, Decorate, &[group, removed[0][2], removed[0][3]]);
    draft.insert(TypeInt, DecorationGroup, &[group]);
    draft.insert(TypeInt, GroupDecorate, &[group, removed[0][1], removed[1][1]]);
    assert_eq!(slots(&draft), slots(&Draft::new(BODIES)));
    assert_eq!(draft.parse().unwrap().entries["smooth"].required_block, Some([3; 3]));
}
