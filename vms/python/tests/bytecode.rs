//! Decoding and control flow, on a small instruction set that is encoded as CPython's is.

use _native::bytecode::Opcode::{self, *};
use _native::bytecode::{Bytecode, ExceptionTable, OpcodeInfo, Operator, order};

/// Each opcode with its cache units, and what it pops and pushes. Its number is its index.
const SET: &[(Opcode, u32, u32, u32)] = &[
    (EXTENDED_ARG, 0, 0, 0),
    (NOP, 0, 0, 0),
    (RESUME, 0, 0, 0),
    (POP_TOP, 0, 1, 0),
    (LOAD_CONST, 0, 0, 1),
    (LOAD_FAST, 0, 0, 1),
    (STORE_FAST, 0, 1, 0),
    (STORE_FAST_STORE_FAST, 0, 2, 0),
    (MAKE_CELL, 0, 0, 0),
    (COPY_FREE_VARS, 0, 0, 0),
    (BINARY_OP, 5, 2, 1),
    (BUILD_TUPLE, 0, 0, 1),
    (JUMP_FORWARD, 0, 0, 0),
    (JUMP_BACKWARD, 1, 0, 0),
    (JUMP_BACKWARD_NO_INTERRUPT, 0, 0, 0),
    (POP_JUMP_IF_FALSE, 1, 1, 0),
    (FOR_ITER, 1, 1, 2),
    (END_FOR, 0, 1, 0),
    (RETURN_GENERATOR, 0, 0, 1),
    (YIELD_VALUE, 0, 1, 1),
    (RERAISE, 0, 1, 0),
    (LOAD_GLOBAL, 0, 0, 1),
    (PUSH_EXC_INFO, 0, 1, 2),
    (CHECK_EXC_MATCH, 0, 2, 2),
    (POP_EXCEPT, 0, 1, 0),
    (RETURN_VALUE, 0, 1, 1),
];

const START: (Opcode, u8) = (RESUME, 0);
const LOAD: (Opcode, u8) = (LOAD_CONST, 0);
const POP: (Opcode, u8) = (POP_TOP, 0);
const RETURN: (Opcode, u8) = (RETURN_VALUE, 0);

fn describe(number: u8, arg: u32) -> Option<OpcodeInfo> {
    let &(op, cache_units, popped, pushed) = SET.get(usize::from(number))?;
    Some(OpcodeInfo {
        op,
        cache_units,
        popped: if op == BUILD_TUPLE { arg } else { popped },
        pushed,
    })
}

fn assemble(program: &[(Opcode, u8)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(op, arg) in program {
        let number = SET.iter().position(|it| it.0 == op).unwrap();
        bytes.extend([number as u8, arg]);
        bytes.extend([0, 0].repeat(SET[number].1 as usize));
    }
    bytes
}

/// Each handler is a start, a length, a target, and a depth with its flag. All are below 64.
fn decode_with(program: &[(Opcode, u8)], handlers: &[[u8; 4]]) -> Option<Bytecode> {
    Bytecode::decode(&assemble(program), &ExceptionTable::parse(handlers.as_flattened()), describe)
}

fn decode(program: &[(Opcode, u8)]) -> Option<Bytecode> {
    decode_with(program, &[])
}

/// The offset and the depth of each pc.
fn places(bytecode: &Bytecode) -> Vec<(u32, u32)> {
    bytecode.instructions().map(|i| (i.offset, i.depth)).collect()
}

#[test]
fn caches_belong_to_their_instruction() {
    let code = decode(&[START, LOAD, LOAD, (BINARY_OP, 0), RETURN]).unwrap();
    assert_eq!(places(&code), [(0, 0), (1, 0), (2, 1), (3, 2), (9, 1)]);
    assert_eq!([3, 8, 9, 10].map(|offset| code.pc_at(offset)), [Some(3), Some(3), Some(4), None]);
}

#[test]
fn extended_args_are_part_of_the_next_instruction_only() {
    let code =
        decode(&[START, (EXTENDED_ARG, 1), (EXTENDED_ARG, 2), (LOAD_CONST, 3), RETURN]).unwrap();
    let i = code.at(1);
    assert_eq!((i.op, i.arg, i.start, i.offset, i.end), (LOAD_CONST, 0x01_02_03, 1, 3, 4));
    assert_eq!((code.pc_at(1), code.at(2).arg), (Some(1), 0));
}

#[test]
fn an_argument_that_could_overflow_is_refused() {
    let with_top = |top| {
        decode(&[START, (EXTENDED_ARG, top), (EXTENDED_ARG, 0), (EXTENDED_ARG, 0), LOAD, RETURN])
    };
    assert!(with_top(0x1F).is_some() && with_top(0x20).is_none() && with_top(0xFF).is_none());
}

#[test]
fn an_instruction_has_at_most_63_operands() {
    let tuple = |count: u8| {
        decode(&[&[START], &vec![LOAD; count.into()][..], &[(BUILD_TUPLE, count), RETURN]].concat())
    };
    assert!(tuple(63).is_some() && tuple(64).is_none());
}

#[test]
fn code_that_cpython_would_not_make_is_refused() {
    let cases: &[(&str, &[(Opcode, u8)])] = &[
        ("empty", &[]),
        ("no RESUME", &[LOAD, RETURN]),
        ("runs off its end", &[START, LOAD]),
        ("ends in an EXTENDED_ARG", &[START, (EXTENDED_ARG, 1)]),
        ("underflow", &[START, POP, LOAD, RETURN]),
        ("jump past the end", &[START, (JUMP_FORWARD, 9), LOAD, RETURN]),
        ("jump into a cache", &[START, LOAD, LOAD, (JUMP_FORWARD, 1), (BINARY_OP, 0), RETURN]),
        ("jump past an EXTENDED_ARG", &[START, (JUMP_FORWARD, 1), (EXTENDED_ARG, 1), LOAD, RETURN]),
        ("two depths", &[START, LOAD, (POP_JUMP_IF_FALSE, 1), LOAD, LOAD, RETURN]),
        ("a loop that grows the stack", &[START, LOAD, (JUMP_BACKWARD, 3)]),
    ];
    for (name, program) in cases {
        assert!(decode(program).is_none(), "{name}");
    }
    assert!(decode_with(&[START, LOAD, RETURN], &[[1, 1, 9, 0]]).is_none(), "handler past the end");
    let unknown = [assemble(&[START, LOAD, RETURN]), vec![255, 0]].concat();
    assert!(Bytecode::decode(&unknown, &ExceptionTable::parse(&[]), describe).is_none());
}

#[test]
fn unreachable_instructions_have_no_pc() {
    let code = decode(&[START, (JUMP_FORWARD, 1), POP, LOAD, RETURN]).unwrap();
    assert_eq!((code.instructions().len(), code.pc_at(2), code.has_loop()), (4, None, false));
}

#[test]
fn an_exhausted_iterator_skips_end_for() {
    let program = [START, LOAD, (FOR_ITER, 3), POP, (JUMP_BACKWARD, 5), (END_FOR, 0), RETURN];
    let code = decode(&program).unwrap();
    assert_eq!(places(&code), [(0, 0), (1, 0), (2, 1), (4, 2), (5, 1), (8, 1)]);
    assert_eq!(Vec::from_iter((0..6).filter(|&pc| code.starts_loop(pc))), [2]);
}

#[test]
fn a_handler_starts_with_the_exception_and_perhaps_the_offset() {
    let program = [START, LOAD, LOAD, RETURN, (RERAISE, 0)];
    for (depth_and_flag, depth) in [(0, 1), (1, 2), (1 << 1, 2), (1 << 1 | 1, 3)] {
        let code = decode_with(&program, &[[2, 1, 4, depth_and_flag]]).unwrap();
        assert_eq!(code.at(code.pc_at(4).unwrap()).depth, depth);
    }
}

#[test]
fn a_handler_comes_before_the_code_that_it_jumps_back_to() {
    let program = [START, (NOP, 0), LOAD, RETURN, POP, (JUMP_BACKWARD_NO_INTERRUPT, 4)];
    let code = decode_with(&program, &[[1, 1, 4, 0]]).unwrap();
    assert_eq!(places(&code), [(0, 0), (1, 0), (4, 1), (5, 0), (2, 0), (3, 1)]);
    assert!(!code.has_loop());
}

#[test]
fn the_prologue_has_no_pc_and_names_its_cells() {
    let code = decode(&[(COPY_FREE_VARS, 1), (MAKE_CELL, 2), (MAKE_CELL, 0), START, LOAD, RETURN])
        .unwrap();
    assert_eq!((code.at(0).offset, code.pc_at(1)), (3, None));
    assert_eq!((code.cells(), code.returns_generator()), (&[2, 0][..], false));
}

#[test]
fn a_generator_resumes_after_each_yield() {
    let generator =
        [(RETURN_GENERATOR, 0), POP, START, LOAD, (YIELD_VALUE, 0), (RESUME, 1), RETURN];
    let code = decode(&generator).unwrap();
    assert_eq!(code.resumptions, [code.pc_at(5).unwrap()]);
    assert_eq!((code.cells(), code.returns_generator()), (&[][..], true));
    assert_eq!(code.pc_after_resume(5), None);
    let with_cell = decode(&[&[(MAKE_CELL, 0)], &generator[..]].concat()).unwrap();
    assert_eq!((with_cell.cells(), with_cell.returns_generator()), (&[0][..], true));
}

#[test]
fn a_generator_that_drops_what_it_is_sent_goes_on_at_its_loop() {
    let start = [(RETURN_GENERATOR, 0), POP, START, (LOAD_FAST, 0), (FOR_ITER, 5)];
    let rest = [(YIELD_VALUE, 0), (RESUME, 1), POP, (JUMP_BACKWARD, 7), (END_FOR, 0), RETURN];
    let code = decode(&[&start[..], &rest].concat()).unwrap();
    assert_eq!(code.pc_after_resume(7), code.pc_at(4));
    assert_eq!(code.argument_loop().map(|i| i.offset), Some(4));
}

#[test]
fn a_clause_has_a_body_only_if_it_ignores_its_exception() {
    let body_of = |statement: [(Opcode, u8); 2]| {
        let test = [
            (PUSH_EXC_INFO, 0),
            (LOAD_GLOBAL, 0),
            (CHECK_EXC_MATCH, 0),
            (POP_JUMP_IF_FALSE, 6),
            POP,
        ];
        let program = [
            &[START, LOAD, RETURN],
            &test[..],
            &statement,
            &[(POP_EXCEPT, 0), LOAD, RETURN, (RERAISE, 0)],
        ]
        .concat();
        let code = decode_with(&program, &[[1, 1, 3, 0]]).unwrap();
        let clauses = code.clauses(code.at(1).handler.unwrap());
        assert_eq!(clauses.iter().map(|it| it.classes.len()).collect::<Vec<_>>(), [1]);
        clauses[0].body.as_ref().map(|body| body.stores.iter().map(|it| it.1).collect::<Vec<_>>())
    };
    assert_eq!(body_of([LOAD, (STORE_FAST, 3)]), Some(vec![3]));
    assert_eq!(body_of([(NOP, 0), (NOP, 0)]), Some(vec![]));
    assert_eq!(body_of([(LOAD_GLOBAL, 0), (STORE_FAST, 3)]), None);
}

#[test]
fn only_a_sum_that_is_stored_at_once_has_a_local() {
    const ADD_IN_PLACE: u8 = 13;
    const SUBTRACT: u8 = 10;
    let local = |operator, next| {
        decode(&[START, LOAD, LOAD, (BINARY_OP, operator), next, LOAD, RETURN])
            .unwrap()
            .local_of_sum(3)
    };
    assert_eq!(
        [0, ADD_IN_PLACE, SUBTRACT].map(|it| local(it, (STORE_FAST, 7))),
        [Some(7), Some(7), None]
    );
    assert_eq!(local(0, POP), None);
}

#[test]
fn a_double_store_assigns_the_high_half_of_its_argument_first() {
    let code = decode(&[START, LOAD, LOAD, (STORE_FAST_STORE_FAST, 0xA3), LOAD, RETURN]).unwrap();
    assert_eq!(Vec::from_iter(code.at(3).assigned()), [10, 3]);
}

#[test]
fn only_returns_looks_at_every_way_into_a_return() {
    let returns_constants = |program| decode(program).unwrap().only_returns(|i| i.op == LOAD_CONST);
    assert!(returns_constants(&[START, LOAD, (POP_JUMP_IF_FALSE, 2), LOAD, RETURN, LOAD, RETURN]));
    assert!(!returns_constants(&[
        START,
        (LOAD_FAST, 0),
        LOAD,
        (POP_JUMP_IF_FALSE, 2),
        POP,
        LOAD,
        RETURN
    ]));
}

#[test]
fn operators_in_place_are_the_same_operators() {
    let operators = [0, 12, 13, 25, 26].map(Operator::of);
    assert_eq!(
        operators,
        [Operator::Add, Operator::Xor, Operator::Add, Operator::Xor, Operator::Subscript]
    );
}

#[test]
fn a_handler_in_a_loop_is_ranked_before_the_loops_exit() {
    // 1 is the header, 2 the body, 3 the exit, and 4 the body's handler.
    let edges: [&[usize]; 5] = [&[1], &[2, 3], &[1, 4], &[], &[1]];
    let usual = [true, true, true, true, false];
    assert_eq!(
        order::rank(&usual, 0, |node| edges[node].iter().copied().collect()),
        [0, 1, 2, 4, 3]
    );
}

#[test]
fn a_long_chain_is_ranked_without_recursion() {
    let count = 200_000;
    let next = |node: usize| order::Nodes::from_iter((node + 1..count).take(1));
    assert!(order::rank(&vec![true; count], 0, next).into_iter().eq(0..count));
}
