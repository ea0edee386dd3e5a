use serde_json::json;
use support::{Launch, Scratch};

use super::plain;

#[test]
fn roctx_is_recorded_with_no_rocm() {
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["-o", "run", "--"]).arg(plain("regions.c")).succeed();
    let regions = scratch.run("run").rows(
        "SELECT name, CASE WHEN name = 'handed over' THEN r.end_ns > r.start_ns
                           WHEN name = 'outer' THEN r.end_ns - r.start_ns >= 40e6
                           WHEN name LIKE 'step%' THEN r.end_ns - r.start_ns >= 20e6
                           ELSE r.end_ns = r.start_ns END
         FROM regions r JOIN processes USING (process) WHERE tid = pid ORDER BY r.start_ns, id",
    );
    let expected = json!([
        ["outer", true],
        ["step 0", true],
        ["step 1", true],
        ["handed over", true],
        ["mark \u{fffd}", true],
        ["", true],
        ["left open", null],
    ]);
    assert_eq!(regions, expected);
}
