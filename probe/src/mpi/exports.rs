//! The exported names, each a jump to the routine for its kind.
//!
//! A name forwards to the next definition of the same name. Going from `MPI_Send` straight to
//! `PMPI_Send` would skip a second tool, and the other way round would recurse through it.

use std::arch::naked_asm;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;

use super::call;
use super::frame::{Arguments, Frame};
use super::table::{Action, Arg, Function};
use crate::runtime::Thread;
use crate::symbols::Next;

#[cfg(not(target_arch = "x86_64"))]
compile_error!("the probe's MPI entry points are written for x86-64");

/// What a program gets that found an export through a weak symbol, with no MPI behind it. It is an
/// error class in every MPI.
const NO_LIBRARY: c_int = 16;

struct Symbol {
    name: &'static CStr,
    function: &'static Function,
    next: Next,
}

impl Symbol {
    const fn new(name: &'static CStr, function: &'static Function) -> Symbol {
        Symbol { name, function, next: Next::new() }
    }

    #[inline(always)]
    fn resolve(index: usize, frame: Frame) -> (Arguments, Option<NonNull<c_void>>) {
        let Symbol { name, function, next } = &SYMBOLS[index];
        (Arguments { function, frame }, next.get(name, frame.return_address()))
    }
}

macro_rules! export {
    ($name:ident, $routine:ident, $index:literal) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            naked_asm!(".cfi_startproc", "mov r11d, {}", "jmp {}", ".cfi_endproc", const $index, sym $routine)
        }
    };
}

/// Lays the argument registers below the return address, which Rust has no other way to read.
macro_rules! routine {
    ($name:ident, $handler:ident) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "sub rsp, 56",
                ".cfi_adjust_cfa_offset 56",
                "mov [rsp + 8], rdi",
                "mov [rsp + 16], rsi",
                "mov [rsp + 24], rdx",
                "mov [rsp + 32], rcx",
                "mov [rsp + 40], r8",
                "mov [rsp + 48], r9",
                "mov edi, r11d",
                "lea rsi, [rsp + 8]",
                "call {}",
                "add rsp, 56",
                ".cfi_adjust_cfa_offset -56",
                "ret",
                ".cfi_endproc",
                sym $handler,
            )
        }
    };
}

macro_rules! specialise {
    ($routine:ident, $handler:ident, $function:ident) => {
        routine!($routine, $handler);
        extern "C" fn $handler(index: usize, frame: Frame) -> c_int {
            handle(index, &$function, frame)
        }
    };
}

routine!(from_c, handle_c);
routine!(from_fortran, handle_fortran);
routine!(from_query, handle_query);

include!(concat!(env!("OUT_DIR"), "/mpi_exports.rs"));

extern "C" fn handle_c(index: usize, frame: Frame) -> c_int {
    handle(index, SYMBOLS[index].function, frame)
}

#[inline(always)]
fn handle(index: usize, function: &'static Function, frame: Frame) -> c_int {
    let (_, Some(real)) = Symbol::resolve(index, frame) else { return NO_LIBRARY };
    let arguments = Arguments { function, frame };
    match Thread::current() {
        Some(thread) if !thread.mpi.outermost.encloses(frame) => call::record(thread, arguments, real),
        _ => frame.forward(real, arguments.function.arity.into()),
    }
}

/// A binding turns its handles into C's and calls C, where the call is recorded. Only its caller
/// is noted here: otherwise every Fortran call site would lie inside the MPI library.
extern "C" fn handle_fortran(index: usize, frame: Frame) -> c_int {
    let (_, Some(real)) = Symbol::resolve(index, frame) else { return NO_LIBRARY };
    let caller =
        Thread::current().map(|thread| &thread.mpi.fortran_caller).filter(|caller| caller.get() == 0);
    caller.inspect(|caller| caller.set(frame.return_address()));
    let result = frame.forward(real, usize::MAX);
    caller.inspect(|caller| caller.set(0));
    result
}

extern "C" fn handle_query(index: usize, frame: Frame) -> c_int {
    let (arguments, real) = Symbol::resolve(index, frame);
    real.map_or_else(
        || {
            let answer = arguments.function.action == Action::AnswerOne;
            arguments.pointer(Arg::flag).inspect(|flag| flag.set_int(answer.into()));
            0
        },
        |real| frame.forward(real, arguments.function.arity.into()),
    )
}
