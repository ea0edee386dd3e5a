//! The files in `formulas/`, as written.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use crate::expression::{self, Expression};
use crate::model::RoofKind;

const COMMON: &str = include_str!("../formulas/common.toml");
const FILES: [(&str, &str); 4] = [
    ("gfx908", include_str!("../formulas/gfx908.toml")),
    ("gfx90a", include_str!("../formulas/gfx90a.toml")),
    ("gfx942", include_str!("../formulas/gfx942.toml")),
    ("gfx950", include_str!("../formulas/gfx950.toml")),
];

/// The architectures that have formulas of their own.
pub fn architectures() -> impl Iterator<Item = &'static str> {
    FILES.iter().map(|(name, _)| *name)
}

/// One formula, or several of which the first with all its inputs counts.
#[derive(Deserialize)]
#[serde(try_from = "FormulaText")]
pub struct Formulas(pub Vec<Expression>);

#[derive(Deserialize)]
#[serde(untagged)]
enum FormulaText {
    One(String),
    Several(Vec<String>),
}

impl TryFrom<FormulaText> for Formulas {
    type Error = String;

    fn try_from(text: FormulaText) -> Result<Self, String> {
        let texts = match text {
            FormulaText::One(text) => vec![text],
            FormulaText::Several(texts) => texts,
        };
        let parsed: Result<_> = texts.iter().map(|text| expression::parse(text)).collect();
        parsed.map(Self).map_err(|error| format!("{error:#}"))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MetricEntry {
    pub id: String,
    pub name: String,
    pub unit: String,
    pub value: Formulas,
    pub peak: Option<Formulas>,
    #[serde(default)]
    pub loose_peak: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RoofEntry {
    pub name: String,
    pub resource: String,
    pub kind: RoofKind,
    #[serde(default)]
    pub integer: bool,
    pub amount: Formulas,
    pub peak: Formulas,
    pub measured: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Common {
    pub properties: Vec<String>,
    pub define: BTreeMap<String, Formulas>,
    pub metric: Vec<MetricEntry>,
    pub roof: Vec<RoofEntry>,
}

#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Architecture {
    pub define: BTreeMap<String, Formulas>,
    pub note: BTreeMap<String, String>,
    pub product: BTreeMap<String, BTreeMap<String, f64>>,
}

pub struct Catalog {
    pub common: Common,
    architectures: BTreeMap<&'static str, Architecture>,
}

impl Catalog {
    pub fn get() -> Result<&'static Self> {
        static CATALOG: OnceLock<Result<Catalog>> = OnceLock::new();
        CATALOG.get_or_init(Self::read).as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    fn read() -> Result<Self> {
        let mut architectures = BTreeMap::new();
        for (name, text) in FILES {
            architectures.insert(name, toml::from_str(text).with_context(|| format!("{name}.toml"))?);
        }
        Ok(Self { common: toml::from_str(COMMON).context("common.toml")?, architectures })
    }

    pub fn architecture(&self, name: &str) -> Option<&Architecture> {
        // A target can carry features (`gfx90a:xnack-`), and early MI300s have numbers of their own.
        let name = name.split(':').next().unwrap_or(name).trim().to_ascii_lowercase();
        self.architectures.get(if matches!(&*name, "gfx940" | "gfx941") { "gfx942" } else { &*name })
    }

    /// The names under which a GPU's properties and measured ceilings are read.
    pub fn property_names(&self) -> impl Iterator<Item = &str> {
        let ceilings = self.common.roof.iter().map(|roof| &roof.measured);
        self.common.properties.iter().chain(ceilings).map(String::as_str)
    }
}
