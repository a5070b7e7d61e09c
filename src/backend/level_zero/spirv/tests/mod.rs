mod refusals;
mod robustness;
mod signatures;

use super::*;

const SIGNATURES: &[u8] = include_bytes!("signatures.spv");
const BODIES: &[u8] = include_bytes!("bodies.spv");

/// A module taken apart for editing. Each instruction starts with its bare opcode.
struct Draft {
    header: [u32; HEADER_WORDS],
    instructions: Vec<Vec<u32>>,
}

impl Draft {
    fn new(bytes: &[u8]) -> Self {
        let words = words(bytes).unwrap();
        let (&header, mut rest) = words.split_first_chunk().unwrap();
        let mut instructions = Vec::new();
        while let Some(first) = rest.first() {
            let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
            instructions.push([&[first & 0xffff], &instruction[1..]].concat());
        }
        Self { header, instructions }
    }

    fn position(&self, op: Op) -> usize {
        self.instructions.iter().position(|words| words[0] == op as u32).unwrap()
    }

    fn first(&mut self, op: Op) -> &mut Vec<u32> {
        let position = self.position(op);
        &mut self.instructions[position]
    }

    fn remove(&mut self, op: Op) -> Vec<u32> {
        self.instructions.remove(self.position(op))
    }

    fn insert(&mut self, before: Op, op: Op, operands: &[u32]) {
        self.instructions.insert(self.position(before), [&[op as u32], operands].concat());
    }

    fn new_id(&mut self) -> u32 {
        self.header[3] += 1;
        self.header[3] - 1
    }

    fn parse(&self) -> Result<Spirv, String> {
        let mut words = self.header.to_vec();
        for instruction in &self.instructions {
            words.push((instruction.len() as u32) << 16 | instruction[0] & 0xffff);
            words.extend(&instruction[1..]);
        }
        Spirv::parse(bytemuck::cast_slice(&words))
    }
}

#[test]
fn a_module_tells_its_version_and_whether_it_needs_f64() {
    let [signatures, bodies] = [SIGNATURES, BODIES].map(|bytes| Spirv::parse(bytes).unwrap());
    assert_eq!((signatures.version(), bodies.version()), ((1, 0), (1, 4)));
    assert_eq!((signatures.uses_f64(), bodies.uses_f64()), (true, false));
}

#[test]
fn either_byte_order_at_any_address_gives_aligned_native_words() {
    let mut swapped = [&[0], BODIES].concat();
    swapped[1..].chunks_mut(4).for_each(<[u8]>::reverse);
    let spirv = Spirv::parse(&swapped[1..]).unwrap();
    assert_eq!(spirv.bytes(), Spirv::parse(BODIES).unwrap().bytes());
    assert_eq!(bytemuck::cast_slice::<u8, u32>(spirv.bytes())[0], MAGIC_NUMBER);
}

#[test]
fn a_missing_entry_lists_the_others() {
    // `blend` is a function, but not a kernel.
    assert_eq!(
        Spirv::parse(BODIES).unwrap().entry("blend").unwrap_err(),
        "the code has no kernel named `blend`; it has `smooth`"
    );
}

mod bed {
    use super::*;
    use crate::backend::level_zero::ocloc::compile;

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn the_fixtures_match_their_sources() {
        let signatures = (include_str!("signatures.cl"), 0x0bd5, SIGNATURES);
        for (text, device_id, bytes) in [signatures, (include_str!("bodies.cl"), 0x9a49, BODIES)] {
            let (fresh, kept) =
                (compile(text, &[], device_id).unwrap(), Spirv::parse(bytes).unwrap());
            assert_eq!((&fresh.entries, fresh.uses_f64), (&kept.entries, kept.uses_f64));
        }
    }

    #[test]
    #[ignore = "needs scripts/with-level-zero"]
    fn unoptimised_code_and_debug_information_are_accepted() {
        let kept = Spirv::parse(BODIES).unwrap();
        for option in ["-g", "-cl-opt-disable", "-cl-std=CL2.0", "-cl-fast-relaxed-math"] {
            let fresh = compile(include_str!("bodies.cl"), &[option.into()], 0x9a49).unwrap();
            assert_eq!(fresh.entries, kept.entries, "{option}");
        }
    }
}
