//! One rank's rows, on its OpenCL device.

use std::ops::Range;
use std::ptr::null_mut;

use anyhow::{Context as _, Result, anyhow};
use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::event::Event;
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use crate::plate::{self, WIDTH};

pub struct Part {
    pub rows: usize,
    /// Each kernel's name and event, if timings were asked for.
    pub launches: Option<Vec<(&'static str, Event)>>,
    queue: CommandQueue,
    advance: Kernel,
    sum_rows: Kernel,
    heat: Buffer<f32>,
    next: Buffer<f32>,
    substeps: Buffer<u32>,
    sums: Buffer<f32>,
}

/// The ranks take the GPUs in turn. Where there is none, any device will do.
fn choose_device(rank: usize) -> Result<Device> {
    let mut choices = [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL].into_iter().flat_map(get_all_devices);
    let devices = choices.find(|devices| !devices.is_empty());
    let devices = devices.context("there is no OpenCL device; install ROCm's OpenCL, or PoCL")?;
    Ok(Device::new(devices[rank % devices.len()]))
}

fn upload<T>(context: &Context, queue: &CommandQueue, values: &[T]) -> Result<Buffer<T>> {
    // SAFETY: the buffer holds as many values as are written, and the write blocks.
    unsafe {
        let mut buffer = Buffer::create(context, CL_MEM_READ_WRITE, values.len(), null_mut())?;
        queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, values, &[])?;
        Ok(buffer)
    }
}

impl Part {
    pub fn new(rank: usize, rows: Range<usize>, timed: bool) -> Result<Self> {
        let context = Context::from_device(&choose_device(rank)?)?;
        let properties = if timed { CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let queue = CommandQueue::create_default(&context, properties)?;
        let program = Program::create_and_build_from_source(&context, include_str!("flame.cl"), "")
            .map_err(|log| anyhow!("the kernels do not build: {log}"))?;

        let cells = rows.clone().flat_map(|row| [plate::initial_heat(row); WIDTH]);
        let heat: Vec<f32> = [0.0; WIDTH].into_iter().chain(cells).chain([0.0; WIDTH]).collect();
        let substeps: Vec<u32> = rows.clone().map(plate::substeps).collect();
        Ok(Self {
            rows: rows.len(),
            launches: timed.then(Vec::new),
            advance: Kernel::create(&program, "advance")?,
            sum_rows: Kernel::create(&program, "sum_rows")?,
            heat: upload(&context, &queue, &heat)?,
            next: upload(&context, &queue, &heat)?,
            substeps: upload(&context, &queue, &substeps)?,
            sums: upload(&context, &queue, &vec![0.0; rows.len()])?,
            queue,
        })
    }

    /// Rows count from the upper halo.
    pub fn read_row(&self, row: usize) -> Result<[f32; WIDTH]> {
        let mut values = [0.0; WIDTH];
        let offset = row * size_of_val(&values);
        // SAFETY: the read blocks, so it ends while `values` lives.
        unsafe { self.queue.enqueue_read_buffer(&self.heat, CL_BLOCKING, offset, &mut values, &[]) }?;
        Ok(values)
    }

    pub fn write_row(&mut self, row: usize, values: &[f32; WIDTH]) -> Result<()> {
        let offset = row * size_of_val(values);
        // SAFETY: the write blocks, so it ends while `values` lives.
        unsafe { self.queue.enqueue_write_buffer(&mut self.heat, CL_BLOCKING, offset, values, &[]) }?;
        Ok(())
    }

    /// Takes one time step, and returns the heat in this part.
    pub fn advance(&mut self) -> Result<f64> {
        // SAFETY: the arguments are those in `flame.cl`, and the buffers cover the grids.
        let (advanced, summed) = unsafe {
            let advanced = ExecuteKernel::new(&self.advance)
                .set_arg(&self.heat)
                .set_arg(&self.next)
                .set_arg(&self.substeps)
                .set_global_work_sizes(&[WIDTH, self.rows])
                .set_local_work_sizes(&[64, 1])
                .enqueue_nd_range(&self.queue)?;
            let summed = ExecuteKernel::new(&self.sum_rows)
                .set_arg(&self.next)
                .set_arg(&self.sums)
                .set_arg(&(WIDTH as u32))
                .set_global_work_size(self.rows)
                .set_local_work_size(1)
                .enqueue_nd_range(&self.queue)?;
            (advanced, summed)
        };
        self.queue.finish()?;
        std::mem::swap(&mut self.heat, &mut self.next);
        if let Some(launches) = &mut self.launches {
            launches.extend([("advance", advanced), ("sum_rows", summed)]);
        }

        let mut sums = vec![0.0; self.rows];
        // SAFETY: the read blocks, so it ends while `sums` lives.
        unsafe { self.queue.enqueue_read_buffer(&self.sums, CL_BLOCKING, 0, &mut sums, &[]) }?;
        Ok(sums.into_iter().map(f64::from).sum())
    }
}
