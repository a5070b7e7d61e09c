//! A SPIR-V module that no compiler had a part in.

const MAGIC: u32 = 0x0723_0203;
const VERSION_1_0: u32 = 0x0001_0000;

/// The words of `kernel void bump(uint by, global uint* x) { *x += by; }`.
pub fn bump_words() -> Vec<u32> {
    let [bump, void, uint, pointer, signature, by, x, start, old, new, bound] =
        std::array::from_fn(|index| index as u32 + 1);
    let instructions: [(u32, &[u32]); 17] = [
        (17, &[4]),                                        // OpCapability Addresses
        (17, &[6]),                                        // OpCapability Kernel
        (14, &[2, 2]),                                     // OpMemoryModel Physical64 OpenCL
        (15, &[6, bump, u32::from_le_bytes(*b"bump"), 0]), // OpEntryPoint Kernel
        (19, &[void]),                                     // OpTypeVoid
        (21, &[uint, 32, 0]),                              // OpTypeInt
        (32, &[pointer, 5, uint]),                         // OpTypePointer CrossWorkgroup
        (33, &[signature, void, uint, pointer]),           // OpTypeFunction
        (54, &[void, bump, 0, signature]),                 // OpFunction
        (55, &[uint, by]),                                 // OpFunctionParameter
        (55, &[pointer, x]),                               // OpFunctionParameter
        (248, &[start]),                                   // OpLabel
        (61, &[uint, old, x]),                             // OpLoad
        (128, &[uint, new, old, by]),                      // OpIAdd
        (62, &[x, new]),                                   // OpStore
        (253, &[]),                                        // OpReturn
        (56, &[]),                                         // OpFunctionEnd
    ];
    let mut words = vec![MAGIC, VERSION_1_0, 0, bound, 0];
    for (opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    words
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
