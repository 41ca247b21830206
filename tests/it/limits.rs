//! Floors, shares of peak, and timings that cannot be true. The GPU is an L4: 300 GB/s, 30.3 TFLOP/s in fp32,
//! about 60 in TF32 and 121 in 16 bits, and 48 MiB of L2.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::story::{PROBLEMS, Story};
use crate::support::{EAGER, write};

const HEADING: &str = "level,problem,module_sha256,flops_matmul,flops_conv,flops_attention,flops_recurrent,\
                       floats_read,floats_written,other_bytes_read,other_bytes_written,dtype";
const PIPELINE: &str = "sources = [{ from = 'git:lab' }]\n\
                        [[hardware]]\nname = 'NVIDIA L4'\nfp32_tflops = 30\ntf32_tflops = 60\nfp16_tflops = 120\nbf16_tflops = 120\n";
const FLOORS: &str = "SELECT round(floor_ms, 3), bound FROM efficiency ORDER BY problem_id";

/// In fp32, each problem's floor is 1 ms: the first two by their FLOPs, and the others by their bytes.
fn counted(precision: &str, ms: f64) -> Story {
    let story = Story::new();
    let counts = [
        "30000000000,0,0,0,1,1,0,0",
        "0,60000000000,0,0,1,1,0,0",
        "0,0,0,0,50000000,25000000,0,0",
        "0,0,0,0,50000000,0,100000000,0",
    ];
    let mut file = format!("{HEADING}\n");
    for (problem, counts) in PROBLEMS.iter().zip(counts) {
        let module =
            std::fs::read(story.path(&format!("lab/KernelBench/level1/{problem}"))).unwrap();
        file += &format!(
            "level1,{problem},{:x},{counts},fp32\n",
            Sha256::digest(module)
        );
    }
    story.repository.write("KernelBench/costs.csv", file);
    story.declare("node", &format!("precision = '{precision}'"));
    story.nights(&[ms]);
    story
}

#[test]
fn the_floor_follows_the_kind_of_work_and_the_precision() {
    for (precision, expected) in [
        (
            "fp32",
            ["1.0,compute", "1.0,compute", "1.0,memory", "1.0,memory"],
        ),
        (
            "tf32",
            ["0.5,compute", "1.0,compute", "1.0,memory", "1.0,memory"],
        ),
        (
            "bf16",
            ["0.25,compute", "0.5,compute", "0.5,memory", "0.667,memory"],
        ),
    ] {
        let story = counted(precision, 2.0);
        assert!(!story.pipeline(0, PIPELINE, &[]).err.contains("too_fast"));
        assert_eq!(story.rows(FLOORS), expected, "{precision}");
    }
}

#[test]
fn a_cost_belongs_to_the_code_that_was_timed() {
    let story = counted("fp32", 2.0);
    story.module("1_Add.py", 4096);
    story.module("2_Mul.py", 4096);
    let commented = story.path("lab/KernelBench/level1/3_Sub.py");
    write(
        &commented,
        format!(
            "# A remark.\n{}",
            std::fs::read_to_string(&commented).unwrap()
        ),
    );
    story.retime("node", &["2_Mul.py", "3_Sub.py"], 4.0);
    story.commit();
    story.pipeline(0, PIPELINE, &[]);
    let shares = "SELECT problem_id, round(share_of_peak, 2) FROM efficiency ORDER BY 1";
    assert_eq!(story.rows(shares), ["1,0.5", "3,0.25", "4,0.5"]);
    story
        .call(0, "show node/torch/level1/3_Sub.py")
        .prints("25%")
        .prints("1.00 ms, bound by memory");
    story.call(0, "verify");
}

#[test]
fn an_unknown_gpu_a_slice_and_an_unknown_precision_get_no_estimate() {
    let story = counted("fp32", 2.0);
    for (host, gpu) in [
        ("odd", "NVIDIA Z9"),
        ("slice", "NVIDIA A100-SXM4-40GB MIG 1g.5gb"),
    ] {
        story.time_with(
            host,
            EAGER,
            &[2.0; 4],
            &json!({ "hardware": gpu, "precision": "fp32" }),
        );
    }
    story.time("unstated", 2.0);
    story.commit();
    story.pipeline(0, PIPELINE, &[]);
    let hosts = "SELECT DISTINCT host FROM efficiency ORDER BY 1";
    assert_eq!(story.rows(hosts), ["node"]);

    let row = format!("{PIPELINE}[[hardware]]\nname = 'NVIDIA Z9'\ngb_per_s = 600\n");
    story
        .pipeline(2, &row, &[])
        .remarks("needs `gb_per_s` and `fp32_tflops`");
    story.pipeline(0, &format!("{row}fp32_tflops = 60"), &[]);
    assert_eq!(story.rows(hosts), ["node", "odd"]);
}

#[test]
fn a_file_that_is_too_fast_names_the_precision_that_would_fit() {
    let story = counted("fp32", 0.7);
    let said = story.pipeline(3, PIPELINE, &["--strict"]);
    said.remarks("4 of 4 timings are under the floor of NVIDIA L4 in fp32; they would fit bf16");
    story.pipeline(0, PIPELINE, &[]);
    story.call(0, "run --reapply --all --precision bf16");
    assert_eq!(
        story.rows("SELECT count(*) FROM findings WHERE code = 'too_fast'"),
        ["0"]
    );
}

#[test]
fn costs_that_are_pushed_later_apply_and_a_broken_file_is_named() {
    let story = counted("fp32", 2.0);
    let path = story.path("lab/KernelBench/costs.csv");
    let costs = std::fs::read_to_string(&path).unwrap();
    write(&path, costs.replace("30000000000", "3E+10"));
    story.commit();
    story
        .pipeline(0, PIPELINE, &[])
        .remarks("costs.csv: the file is wrong in line 2: `flops_matmul`");
    assert_eq!(story.rows(FLOORS).len(), 0);
    write(&path, format!("\u{feff}{}", costs.replace('\n', "\r\n")));
    story.commit();
    story.pipeline(0, PIPELINE, &[]);
    assert_eq!(story.rows(FLOORS).len(), 4);
}

#[test]
fn a_sample_under_the_hard_floor_is_flagged_beside_the_rule_of_ten() {
    let story = counted("fp32", 2.0);
    story.retime("node", &["2_Mul.py"], 20.0);
    story.commit();
    story.pipeline(0, PIPELINE, &[]);
    // The hard floors are 0.25 and 0.5 ms by the 16-bit peak, and 0.83 ms for all bytes that L2 cannot hold.
    let results = story.experiment("one", &[0.24, 0.6, 0.8, 0.9], "", &json!({}));
    let score = story.json(&["score", &results, "--host", "node"]);
    let of_each = |key: &str| {
        Vec::from_iter(
            score["speedups"]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row[key].clone()),
        )
    };
    assert_eq!(
        of_each("flags"),
        [
            json!("under_floor"),
            json!("speedup_over_10"),
            json!("under_floor"),
            json!(null)
        ]
    );
    assert_eq!(
        Vec::from_iter(
            of_each("room")
                .iter()
                .map(|room| room.as_f64().unwrap().round())
        ),
        [2.0, 20.0, 2.0, 2.0]
    );
    story.call(0, "run --evals runs --against node");
    assert_eq!(
        story.rows("SELECT problem_id FROM samples WHERE flags = 'under_floor' ORDER BY 1"),
        ["1", "3"]
    );
    assert_eq!(story.rows("SELECT flagged FROM leaderboard"), ["3"]);
}

#[test]
fn hosts_are_ranked_on_the_problems_that_they_share() {
    let story = counted("fp32", 2.0);
    story.time_with("fewer", EAGER, &[4.0; 3], &json!({ "precision": "fp32" }));
    story.time_with("half", EAGER, &[1.0; 4], &json!({ "precision": "fp16" }));
    story.time("unstated", 2.0);
    story.commit();
    story.git(&["clone", "-q", ".", "../fork"]);
    story.pipeline(0, PIPELINE, &[]);
    story.call(0, "run --source git:fork");
    let ranking = story.json(&["hosts", "--level", "1"]);
    let line = |host: &serde_json::Value| {
        let [ratio, share] = ["time_ratio", "share_of_peak"].map(|key| host[key].as_f64().unwrap());
        format!(
            "{} {} {} {ratio:.1} {share:.2}",
            host["rank"],
            host["host"].as_str().unwrap(),
            host["problems"]
        )
    };
    let mut lines = Vec::from_iter(ranking["hosts"].as_array().unwrap().iter().map(line));
    lines.sort();
    assert_eq!(
        lines,
        [
            "1 half 4 1.0 0.50",
            "1 node 3 1.0 0.50",
            "2 fewer 3 2.0 0.25"
        ]
    );
    assert_eq!(
        ranking["left_out"],
        json!({ "unknown_precision": ["unstated"] })
    );
    story
        .call(0, "compare node fewer")
        .prints("the median problem is at 25% of peak");
    story.refuses(
        1,
        &["hosts", "--level", "2"],
        "no host has a passed run of level2",
    );
}

#[test]
fn hosts_are_dated_by_their_timings() {
    let story = Story::new();
    let stated = json!({ "timed_at": "2025-03-01T01:00:00Z" });
    story.time_with("node", EAGER, &[2.0; 4], &stated);
    story.commit();
    story.run();
    story.call(0, "hosts").prints("2025-03-01");
}
