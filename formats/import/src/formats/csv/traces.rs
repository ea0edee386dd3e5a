//! The traces of rocprofv3: calls, kernels and copies.

use anyhow::Result;
use schemas::rows::{ApiCall, GpuOp, LaunchShape};

use super::{Output, Owner};
use crate::collect::Collector;
use crate::text::table::{Header, Table};

/// The columns of a kernel's grid and resources, under the names of every tool.
pub struct ShapeColumns([Option<usize>; 11]);

impl ShapeColumns {
    pub fn find(header: &Header) -> Self {
        let keys: [&[&str]; 11] = [
            &["gridsizex", "gridsize", "grd"],
            &["gridsizey"],
            &["gridsizez"],
            &["workgroupsizex", "workgroupsize", "wgr"],
            &["workgroupsizey"],
            &["workgroupsizez"],
            &["vgprcount", "archvgpr", "vgpr"],
            &["accumvgprcount", "accumvgpr"],
            &["sgprcount", "sgpr"],
            &["ldsblocksize", "groupsegmentsize", "ldsperworkgroup", "lds"],
            &["scratchsize", "privatesegmentsize", "scratchperworkitem", "scr"],
        ];
        Self(keys.map(|keys| header.find(keys)))
    }

    pub fn read(&self, table: &Table, collector: &mut Collector) -> Result<Option<i64>> {
        let value = |at: usize| table.integer(self.0[at]);
        // Some tables give only the product of the three sizes.
        let size = |at: usize| match self.0[at] {
            None => Ok(self.0[at / 3 * 3].map(|_| 1)),
            column if at % 3 == 2 => table.present(column, value(at)?).map(Some),
            _ => value(at),
        };
        collector.shape(&LaunchShape {
            grid_x: size(0)?,
            grid_y: size(1)?,
            grid_z: size(2)?,
            workgroup_x: size(3)?,
            workgroup_y: size(4)?,
            workgroup_z: size(5)?,
            vgprs: value(6)?,
            accum_vgprs: value(7)?,
            sgprs: value(8)?,
            lds_bytes: value(9)?,
            scratch_bytes: value(10)?,
        })
    }
}

/// The columns that every trace has.
struct Common {
    owner: Owner,
    times: [Option<usize>; 2],
    correlation: Option<usize>,
}

impl Common {
    fn find(table: &Table) -> Result<Self> {
        let times = [
            table.require("Start_Timestamp", &["starttimestamp"])?,
            table.require("End_Timestamp", &["endtimestamp"])?,
        ];
        Ok(Self {
            owner: Owner::find(&table.header),
            times,
            correlation: table.header.find(&["correlationid"]),
        })
    }

    /// The row's source, and its times and correlation.
    fn read(&self, table: &Table, output: &mut Output, collector: &mut Collector) -> Result<(usize, GpuOp)> {
        let (start_ns, end_ns) = table.present(self.times[0], table.interval(self.times)?)?;
        let (duration_ns, correlation) =
            (collector.duration_ns(start_ns, end_ns), table.integer(self.correlation)?);
        Ok((
            output.source(table, self.owner, collector)?,
            GpuOp { start_ns, duration_ns, correlation, ..GpuOp::default() },
        ))
    }
}

/// Calls, markers and allocations.
pub fn calls(table: &mut Table, output: &mut Output, collector: &mut Collector) -> Result<()> {
    let common = Common::find(table)?;
    let (domain, function) =
        (table.header.find(&["domain"]), table.require("Function", &["function", "operation"])?);
    let (mut last_domain, mut api) = (Vec::new(), Some(collector.name("memory")?));
    while table.advance()? {
        if table.bytes(domain) != last_domain {
            (last_domain, api) = (table.bytes(domain).to_owned(), collector.api(&table.text(domain))?);
        }
        let (source, GpuOp { start_ns, duration_ns, correlation, .. }) =
            common.read(table, output, collector)?;
        let call = ApiCall {
            tid: table.integer(common.owner.tid)?.unwrap_or(0),
            name: collector.name(if api.is_some() {
                table.name(function)?
            } else {
                table.bytes(function)
            })?,
            start_ns,
            duration_ns: Some(duration_ns),
            // An allocation shares its number with the call that asked for it.
            correlation: domain.and(correlation),
            ..ApiCall::default()
        };
        collector.call(source, api, call)?;
    }
    Ok(())
}

pub fn kernels(table: &mut Table, output: &mut Output, collector: &mut Collector) -> Result<()> {
    let (common, shape) = (Common::find(table)?, ShapeColumns::find(&table.header));
    let name = table.require("Kernel_Name", &["kernelname"])?;
    let [agent, queue, dispatch] = ["agentid", "queueid", "dispatchid"].map(|key| table.header.find(&[key]));
    while table.advance()? {
        let (source, op) = common.read(table, output, collector)?;
        let op = GpuOp {
            gpu: output.agent(table.bytes(agent)),
            queue: table.integer(queue)?,
            dispatch: table.integer(dispatch)?,
            shape: shape.read(table, collector)?,
            ..op
        };
        let kernel = collector.kernel_name(table.name(name)?)?;
        collector.kernel(source, kernel, op)?;
    }
    Ok(())
}

pub fn copies(table: &mut Table, output: &mut Output, collector: &mut Collector) -> Result<()> {
    let (common, direction) = (Common::find(table)?, table.require("Direction", &["direction"])?);
    let [from, to] = ["sourceagentid", "destinationagentid"].map(|key| table.header.find(&[key]));
    let bytes = table.header.find(&["bytes", "size"]);
    while table.advance()? {
        let (source, op) = common.read(table, output, collector)?;
        let name = String::from_utf8_lossy(table.name(direction)?);
        let gpu = crate::collect::names::copier(
            &name,
            output.agent(table.bytes(from)),
            output.agent(table.bytes(to)),
        );
        collector.transfer(source, "copy", &name, GpuOp { gpu, bytes: table.integer(bytes)?, ..op })?;
    }
    Ok(())
}
