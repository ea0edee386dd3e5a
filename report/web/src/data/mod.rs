//! The queries behind the pictures. Each result has a bounded size, whatever the run's.

pub mod activity;
pub mod flame;
pub mod matrix;
pub mod telemetry;

/// Equal slices of a span of time.
#[derive(Clone, Copy)]
pub struct Bins {
    pub start_ns: i64,
    pub end_ns: i64,
    pub count: usize,
}

impl Bins {
    pub fn width_ns(self) -> f64 {
        (self.end_ns as f64 - self.start_ns as f64).max(1.0) / self.count as f64
    }

    /// Spreads `busy_ns` evenly from `start_ns` to `end_ns`, adding to each bin the share of it covered.
    #[inline]
    pub fn spread(self, shares: &mut [f32], start_ns: i64, end_ns: i64, busy_ns: i64) {
        let width_ns = self.width_ns();
        let place = |time_ns: i64| time_ns.saturating_sub(self.start_ns) as f64 / width_ns;
        let (from, to) = (place(start_ns), place(end_ns));
        if to <= from || to <= 0.0 {
            return;
        }
        let density = busy_ns as f64 / width_ns / (to - from);
        let bins = shares.iter_mut().enumerate().take((to as usize).saturating_add(1)).skip(from as usize);
        for (bin, share) in bins {
            *share += (density * (to.min(bin as f64 + 1.0) - from.max(bin as f64))) as f32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_shared_out_and_clipped() {
        let (bins, mut shares) = (Bins { start_ns: 100, end_ns: 500, count: 4 }, [0.0; 4]);
        bins.spread(&mut shares, 0, 250, 250);
        bins.spread(&mut shares, 400, 600, 50);
        bins.spread(&mut shares, 700, i64::MAX, 50);
        assert_eq!(shares, [1.0, 0.5, 0.0, 0.25]);
    }
}
