//! What ROCm and OpenCL tell of a process's GPUs.
//!
//! A `name` is the key of one of the process's strings, a `device` the key of a [`Device`] and a
//! `kernel` the key of a [`Kernel`]. An operation and the call that launched it share a
//! `correlation`, which is unique in the process among those of one runtime, and 0 where unknown.
//! Runtimes report from threads of their own, so records come in no particular order.

mod blobs;
mod naming;
mod records;

pub use blobs::{CodeObject, Communicator, Device, Kernel, Piece};
pub use naming::{architecture, pci_and_partition};
pub use records::{
    Allocation, Api, ApiCall, Collective, CollectiveKernel, Counter, Direction, Dispatch, Event, PcSample,
    Transfer,
};

use crate::record::FAMILY_GPU;

pub const API_CALL: u16 = FAMILY_GPU | 0x01;
pub const DISPATCH: u16 = FAMILY_GPU | 0x02;
pub const TRANSFER: u16 = FAMILY_GPU | 0x03;
pub const ALLOCATION: u16 = FAMILY_GPU | 0x04;
pub const COLLECTIVE: u16 = FAMILY_GPU | 0x05;
pub const COLLECTIVE_KERNEL: u16 = FAMILY_GPU | 0x06;
pub const COUNTER: u16 = FAMILY_GPU | 0x07;
pub const PC_SAMPLE: u16 = FAMILY_GPU | 0x08;

/// A [`Device`], keyed by its number.
pub const BLOB_DEVICE: u16 = FAMILY_GPU | 0x80;
/// A [`Kernel`], keyed by its number.
pub const BLOB_KERNEL: u16 = FAMILY_GPU | 0x81;
/// A [`Communicator`], keyed by its number.
pub const BLOB_COMMUNICATOR: u16 = FAMILY_GPU | 0x82;
/// A [`CodeObject`], keyed by the runtime's id for it.
pub const BLOB_CODE_OBJECT: u16 = FAMILY_GPU | 0x83;
/// A [`Piece`] of a file, keyed by a number that rises with each piece.
pub const BLOB_PIECE: u16 = FAMILY_GPU | 0x84;

/// Stands for the host, or for a device that is not known.
pub const NO_DEVICE: u16 = u16::MAX;
/// OpenCL's devices are numbered from here and ROCm's from 0: one process can use both.
pub const FIRST_OPENCL_DEVICE: u16 = 0x8000;
/// The same, for kernels.
pub const FIRST_OPENCL_KERNEL: u32 = 0x8000_0000;
/// The same, for correlations and dispatches.
pub const FIRST_OPENCL_ID: u64 = 1 << 40;
