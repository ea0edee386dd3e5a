//! A GPU, as ROCm's tools describe one.

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::text::json::Json;
use crate::text::table::key;

/// Named values of any spelling: `Cu_Count` and `cu_count` are both found as `cucount`.
#[derive(Default)]
pub struct Fields(FxHashMap<String, String>);

impl Fields {
    /// An object's strings and numbers, and the handle that is its `id`.
    pub fn read(json: &mut Json) -> Result<Self> {
        let mut fields = Self::default();
        json.object(|json, name| {
            let value = match name {
                b"id" => json.handle()?.map(|id| id.to_string()).unwrap_or_default(),
                _ => json.owned_text()?,
            };
            fields.set(&String::from_utf8_lossy(name), value);
            Ok(())
        })?;
        Ok(fields)
    }

    /// What can be read of a JSON object in a database's cell.
    pub fn parse(text: &[u8]) -> Self {
        Self::read(&mut Json::of_bytes(text)).unwrap_or_default()
    }

    /// The measured ceilings of a roofline, without their bounds.
    pub fn ceilings(&self) -> impl Iterator<Item = (String, f64)> {
        let names =
            self.0.keys().filter(|key| ["bw", "flops", "ops"].iter().any(|ending| key.ends_with(ending)));
        names.filter_map(|name| Some((name.clone(), self.number(&[name])?)))
    }

    pub fn set(&mut self, name: &str, value: String) {
        if !value.is_empty() {
            // `hbm_bw` is the specified peak, and `HBMBw` a measured ceiling.
            let key = if name.eq_ignore_ascii_case("hbm_bw") || name == "hbmBW" {
                "hbmpeak".into()
            } else {
                key(name)
            };
            self.0.insert(key, value);
        }
    }

    pub fn text(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.0.get(*key)).cloned()
    }

    pub fn number(&self, keys: &[&str]) -> Option<f64> {
        self.text(keys)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn integer(&self, keys: &[&str]) -> Option<i64> {
        self.text(keys)?.parse().ok().or_else(|| self.number(keys).map(|number| number as i64))
    }
}

/// Our name for each property, which is rocprof-compute's, and the keys under which the tools give it.
const PROPERTIES: &[(&str, &[&str])] = &[
    ("cu_per_gpu", &["cupergpu", "numcu", "cucount", "numsms"]),
    ("hbm_bw", &["hbmpeak"]),
    ("lds_banks_per_cu", &["ldsbankspercu", "ldsbanks"]),
    ("max_mclk", &["maxmclk", "mclk"]),
    ("max_sclk", &["maxsclk", "sclk", "maxengineclkfcompute"]),
    ("max_waves_per_cu", &["maxwavespercu"]),
    ("num_hbm_channels", &["numhbmchannels"]),
    ("num_xcd", &["numxcd", "numxcc"]),
    ("se_per_gpu", &["sepergpu", "numse", "numshaderbanks"]),
    ("simd_per_cu", &["simdpercu", "numsimd"]),
    ("sqc_per_gpu", &["sqcpergpu", "numsqc"]),
    ("total_l2_chan", &["totall2chan", "l2banks"]),
    ("wave_size", &["wavesize", "wavefrontsize", "warpsize"]),
];

#[derive(Clone, Default)]
pub struct Device {
    pub pci_address: Option<String>,
    pub partition: Option<i64>,
    pub architecture: Option<String>,
    pub name: Option<String>,
    pub properties: Vec<(String, f64)>,
    /// Whether an event refers to it.
    pub is_used: bool,
}

impl Device {
    /// From an agent of ROCprofiler-SDK, the `sysinfo` of rocprof-compute or a device of PyTorch.
    pub fn new(fields: &Fields) -> Self {
        let is_architecture = |name: &String| name.to_ascii_lowercase().starts_with("gfx");
        let architecture = ["gpuarch", "gpusoc", "gcnarchname", "name"]
            .iter()
            .find_map(|key| fields.text(&[key]).filter(is_architecture))
            // Features can follow: `gfx942:sramecc+:xnack-`.
            .and_then(|name| name.split(':').next().map(str::to_ascii_lowercase));
        let location = fields.integer(&["locationid"]);
        let pci_address = location.map(|id| {
            let domain = fields.integer(&["domain"]).unwrap_or(0);
            format!("{domain:04x}:{:02x}:{:02x}.0", (id >> 8) & 0xff, (id >> 3) & 0x1f)
        });
        let properties = PROPERTIES.iter().filter_map(|(name, keys)| {
            // rocprof-compute writes 0 for what it cannot read.
            Some(((*name).to_owned(), fields.number(keys).filter(|value| *value > 0.0)?))
        });
        Self {
            pci_address: pci_address.or_else(|| fields.text(&["pciaddress"])),
            // Drivers put a partition in the function's bits or in the top four.
            partition: location
                .map(|id| (id & 7) | ((id >> 28) & 0xf))
                .or_else(|| fields.integer(&["partition"])),
            architecture,
            name: fields.text(&["productname", "gpumodel", "name"]).filter(|name| !is_architecture(name)),
            properties: properties.collect(),
            is_used: false,
        }
    }
}
