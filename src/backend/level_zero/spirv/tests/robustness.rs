use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rspirv::grammar::INSTRUCTION_TABLE;

use super::*;

/// A module is refused with a reason, or else its kernels can be asked about.
fn exercise(outcome: Result<Spirv, String>) {
    match outcome {
        Ok(spirv) => {
            for entry in spirv.entries.values() {
                let is_bare = matches!(*entry.slots, [] | [signature::Slot::Local]);
                assert_eq!(entry.check(&[]).is_ok(), is_bare);
            }
        }
        Err(problem) => assert!(!problem.is_empty()),
    }
}

/// `PROPTEST_RNG_SEED` chooses other cases.
fn config() -> ProptestConfig {
    let mut config =
        ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(2000) };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn mutated_bytes_never_panic(
        fixture in select(&[SIGNATURES, BODIES]),
        mutations in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = fixture.to_vec();
        for (place, byte) in mutations {
            *place.get_mut(&mut bytes) = byte;
        }
        exercise(Spirv::parse(&bytes));
    }

    #[test]
    fn mutated_instructions_never_panic(
        fixture in select(&[SIGNATURES, BODIES]),
        mutations in prop::collection::vec((0..4, any::<[Index; 2]>(), 0..130_u32), 1..3),
    ) {
        let mut draft = Draft::new(fixture);
        for (kind, [one, other], word) in mutations {
            let instructions = &mut draft.instructions;
            let [from, to] = [one, other].map(|index| index.index(instructions.len()));
            match kind {
                0 => drop(instructions.remove(from)),
                1 => instructions.swap(from, to),
                _ => *other.get_mut(&mut instructions[from]) = word,
            }
        }
        exercise(draft.parse());
    }
}

/// The rules index operands, trusting the grammar to have required them.
#[test]
fn no_opcode_panics_with_any_number_of_operands() {
    let mut draft = Draft::new(BODIES);
    draft.instructions.retain(|words| words[0] != Op::Name as u32);
    let (result, constant) = (draft.new_id(), draft.first(Op::Constant).clone());
    let place = draft.position(Op::Switch);
    draft.instructions.insert(place, Vec::new());
    for grammar in INSTRUCTION_TABLE.iter() {
        for count in 0..=grammar.operands.len() {
            let operands = grammar.operands[..count].iter().map(|operand| match operand.kind {
                rspirv::grammar::OperandKind::IdResultType => constant[1],
                rspirv::grammar::OperandKind::IdResult => result,
                _ => constant[2],
            });
            draft.instructions[place] =
                [grammar.opcode as u32].into_iter().chain(operands).collect();
            exercise(draft.parse());
        }
    }
}

#[test]
fn no_truncation_has_a_kernel() {
    for fixture in [SIGNATURES, BODIES] {
        for length in 0..fixture.len() {
            // One that ends before its entry points is a sound and empty module.
            let outcome = Spirv::parse(&fixture[..length]);
            assert!(!outcome.is_ok_and(|spirv| !spirv.entries.is_empty()), "{length}");
        }
    }
}

#[test]
fn deep_types_use_no_stack_and_their_sizes_do_not_overflow() {
    let mut draft = Draft::new(BODIES);
    let mut inner = draft.first(Op::TypeInt)[1];
    let nest = Vec::from_iter((0..50_000).map(|_| {
        let outer = draft.new_id();
        let member = std::mem::replace(&mut inner, outer);
        vec![Op::TypeStruct as u32, outer, member, member]
    }));
    let place = draft.position(Op::TypeStruct);
    draft.instructions.splice(place..place, nest);
    let settings = place + 50_000;
    draft.instructions[settings].push(inner);
    let slots = draft.parse().unwrap().entries["smooth"].slots.clone();
    assert_eq!(slots[2], signature::Slot::Unsupported("a value of no definite size"));
}

#[test]
fn long_chains_of_blocks_use_no_stack() {
    let mut draft = Draft::new(BODIES);
    let ending = draft.instructions.split_off(draft.instructions.len() - 2);
    for _ in 0..50_000 {
        let label = draft.new_id();
        draft.instructions.extend([Op::Branch, Op::Label].map(|op| vec![op as u32, label]));
    }
    draft.instructions.extend(ending);
    assert!(draft.parse().is_ok());
}
