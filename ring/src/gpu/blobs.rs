//! The definitions that GPU records refer to.

use crate::described::described;

described! {
    /// A device as one process's runtime sees it.
    Device {
        /// `AMD Instinct MI300X`.
        name: String,
        /// `gfx942`.
        architecture: String,
        /// `0000:c1:00.0`. The partitions of one GPU share it.
        pci: String,
        partition: u32,
        /// Its folder in the KFD topology.
        kfd_node: u32,
        compute_units: u32,
        max_clock_mhz: u32,
        wave_size: u32,
        max_waves_per_cu: u32,
        /// Accelerator dies (XCDs).
        dies: u32,
        shader_engines: u32,
        memory_bytes: u64,
        memory_clock_mhz: u32,
        memory_width_bits: u32,
    }
}

described! {
    /// A kernel as it was loaded on a device.
    Kernel {
        /// As the runtime gave it: the merge demangles.
        name: String,
        vgprs: u32,
        accum_vgprs: u32,
        sgprs: u32,
        /// For each work-item.
        scratch_bytes: u32,
        code_object: u64,
    }
}

described! {
    /// An RCCL communicator.
    Communicator {
        /// The same in all its members: a hash of its unique id, or of its parent's and the split.
        id: u64,
        /// This process's rank in it.
        rank: u32,
        size: u32,
    }
}

described! {
    /// GPU code that a runtime loaded.
    CodeObject {
        uri: String,
        load_base: u64,
        load_bytes: u64,
    }
}

/// Bytes to add to a file that the run keeps for another tool, such as a thread trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<'a> {
    /// A plain name: letters, digits, `_`, `-` and `.`.
    pub file: &'a str,
    pub bytes: &'a [u8],
}

impl<'a> Piece<'a> {
    /// The most that one piece holds.
    pub const MAX_BYTES: usize = 32 * 1024;

    pub fn code_object_file(code_object: u64) -> String {
        format!("code_object_{code_object}.out")
    }

    pub fn trace_file(dispatch: u64, shader_engine: i64) -> String {
        format!("dispatch_{dispatch}_shader_engine_{shader_engine}.att")
    }

    /// The dispatch and shader engine in a name that [`trace_file`](Self::trace_file) gave.
    pub fn traced(file: &str) -> Option<(i64, i64)> {
        let (dispatch, engine) = file.strip_prefix("dispatch_")?.split_once("_shader_engine_")?;
        dispatch.parse().ok().zip(engine.strip_suffix(".att")?.parse().ok())
    }

    pub fn encode(&self) -> Vec<u8> {
        [self.file.as_bytes(), &[0], self.bytes].concat()
    }

    /// `None` unless the name is plain, so that no piece is written outside its folder.
    pub fn decode(bytes: &'a [u8]) -> Option<Piece<'a>> {
        let end = bytes.iter().position(|&byte| byte == 0)?;
        let file = str::from_utf8(&bytes[..end]).ok()?;
        let plain = file.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
        (plain && !file.is_empty() && !file.starts_with('.'))
            .then(|| Piece { file, bytes: &bytes[end + 1..] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_keeps_its_fields_and_its_gaps() {
        let kernel =
            Kernel { name: Some("operator=(a, b)".into()), accum_vgprs: Some(4), ..Kernel::default() };
        assert_eq!(Kernel::decode(&kernel.encode()), kernel);
        assert_eq!(
            Kernel::decode(b"later=1\0sgprs=x\0vgprs=8"),
            Kernel { vgprs: Some(8), ..Kernel::default() }
        );
    }

    #[test]
    fn a_piece_cannot_name_a_path() {
        let piece = Piece { file: "dispatch_1.att", bytes: b"a\0b" };
        assert_eq!(Piece::decode(&piece.encode()), Some(piece));
        for file in ["../x", "/x", "..", ""] {
            assert_eq!(Piece::decode(&Piece { file, bytes: b"" }.encode()), None);
        }
    }
}
