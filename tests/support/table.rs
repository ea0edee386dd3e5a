//! The table that `make bench` prints.

/// The middle one of the values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// What a figure should be.
#[derive(Clone, Copy)]
pub enum Target {
    None,
    AtMost(f64),
    AtLeast(f64),
}

/// Prints each row as soon as it is measured.
pub struct Table {
    pub missed: usize,
}

impl Table {
    pub fn start() -> Self {
        println!("{:<64} {:>12} {:<10} {:>10}", "measure", "value", "unit", "target");
        Self { missed: 0 }
    }

    pub fn row(&mut self, measure: &str, value: f64, unit: &str, target: Target) {
        let (goal, is_met) = match target {
            Target::None => (String::new(), true),
            Target::AtMost(limit) => (format!("<= {limit}"), value <= limit),
            Target::AtLeast(limit) => (format!(">= {limit}"), value >= limit),
        };
        self.missed += usize::from(!is_met);
        let decimals = if value.abs() < 100.0 && value.fract() != 0.0 { 2 } else { 0 };
        println!(
            "{measure:<64} {value:>12.decimals$} {unit:<10} {goal:>10}{}",
            if is_met { "" } else { "  MISSED" }
        );
    }
}
