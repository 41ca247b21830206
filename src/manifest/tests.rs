use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::document::canonical_part;
use super::*;
use crate::base::digest::Digest;
use crate::base::limits::EXACT_INTEGER;
use crate::model::hardware;
use crate::model::mode::Mode;
use crate::model::names;
use crate::model::states::Drift;

fn expected(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/fixtures/expected/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn json_of(text: impl AsRef<[u8]>) -> Value {
    serde_json::from_slice(text.as_ref()).unwrap()
}

/// The constants, the one input and the model's arguments of each published record's module.
const PUBLISHED_MODULES: [(&str, &str, &str); 5] = [
    (
        "batch_size, in_channels, height, width, out_channels, kernel_size = 64, 64, 128, 128, 128, 3",
        "return [torch.rand(batch_size, in_channels, height, width)]",
        "in_channels, out_channels, kernel_size",
    ),
    (
        "batch_size = features = 64; dim1 = dim2 = 512",
        "x = torch.rand(batch_size, features, dim1, dim2); return [x]",
        "features",
    ),
    (
        "batch_size, in_channels, height, width, out_channels, kernel_size, pool_kernel_size = 128, 8, 384, 384, 64, 3, 4",
        "return [torch.rand(batch_size, in_channels, height, width)]",
        "out_channels, kernel_size, pool_kernel_size",
    ),
    (
        "batch_size, in_channels, depth, height, width, out_channels, kernel_size = 64, 8, 32, 64, 64, 32, 3",
        "return [torch.rand(batch_size, in_channels, depth, height, width)]",
        "out_channels, kernel_size, (out_channels, 1)",
    ),
    (
        "batch_size, in_channels, depth, height, width = 128, 3, 16, 32, 32\n\
         out_channels, kernel_size, stride, padding, groups, eps = 16, 3, 2, 1, 4, 1e-5",
        "return [torch.rand(batch_size, in_channels, depth, height, width)]",
        "out_channels, kernel_size, stride, padding, groups, eps",
    ),
];

#[test]
fn the_five_published_records_come_out_whole() {
    let (records, modules, published) = (
        json_of(expected("published_records.json")),
        expected("module_inputs.jsonl"),
        expected("published_runs.tsv"),
    );
    for (index, (constants, inputs, arguments)) in PUBLISHED_MODULES.iter().enumerate() {
        let (record, spec) = (&records[index], &records[index]["run"]["spec"]);
        let id = spec["sourceNative"]["externalId"].as_str().unwrap();
        let [host, mode, level, file_name] = id.split('/').collect::<Vec<_>>()[..] else {
            panic!("{id}")
        };
        let facts = json_of(
            modules
                .lines()
                .find(|line| line.contains(&format!("/{level}/{file_name}")))
                .unwrap(),
        );
        let module = format!(
            "import torch\n{constants}\ndef get_inputs():\n  {inputs}\ndef get_init_inputs():\n  return [{arguments}]\n"
        );
        let workload = crate::parse::module::read_all(&[module])
            .unwrap()
            .remove(0)
            .workload
            .unwrap();
        assert_eq!(
            json!(workload.inputs[0].shape()),
            facts["inputs"][0]["shape"]
        );

        let (mode, label) = (mode.parse().unwrap(), names::published_label(host));
        let problem = Problem {
            level,
            file_name,
            path: &format!("KernelBench/{level}/{file_name}"),
            module_digest: facts["module_digest"].as_str().unwrap().parse().unwrap(),
            module_bytes: facts["size_bytes"].as_i64().unwrap(),
            commit: Some((
                "https://github.com/ScalingIntelligence/KernelBench",
                "423217d9fda91e0c2d67e4a43bf62f96f6d104f1",
            )),
            precision: None,
            workload: &workload,
        };
        let operation = problem.operation();
        let (case, implementation) = (
            problem.case(operation.digest),
            problem.implementation(operation.digest, mode),
        );
        let gpu = Some(if host == "H100_Modal" {
            "NVIDIA H100 80GB HBM3"
        } else {
            "NVIDIA H100 PCIe"
        });
        let environment = Environment {
            hardware: hardware::identify(gpu, &[]),
            torch: None,
            cuda: None,
            driver: None,
        };
        let (environment, protocol) = (environment.manifest(host, label, gpu), protocol(100));
        assert_eq!(environment.text, canonical(&record["environment"]));
        assert_eq!(protocol.text, canonical(&record["protocol"]));
        if index == 0 {
            let ours = [&project(), &operation, &case, &implementation]
                .map(|manifest| json_of(&manifest.text));
            assert_eq!(json!(ours), json_of(expected("example_objects.json")));
        }

        let digests = [&environment, &implementation, &protocol, &case]
            .map(|manifest| manifest.digest.to_string());
        let milliseconds = ["mean_ms", "std_ms", "min_ms", "max_ms"]
            .map(|name| spec["sourceNative"]["metrics"][name].as_f64().unwrap());
        let run = RunFacts {
            external_id: id,
            host,
            file_name: crate::model::layout::file_name(
                spec["sourceNative"]["benchmark"].as_str().unwrap(),
            ),
            observed_at: &observed_text("2026-03-05T00:38:15-08:00".parse().unwrap()),
            environment: &digests[0],
            implementation: &digests[1],
            protocol: &digests[2],
            workload: &digests[3],
            samples: 100,
            milliseconds,
            nanoseconds: milliseconds.map(|time| (time * 1e6).round() as i64),
            interval_ns: [0, 1].map(|end| {
                spec["timing"]["latencyNs"]["confidence95"][end]
                    .as_i64()
                    .unwrap()
            }),
        };
        let mut text = Vec::new();
        run.write(
            &RunMetadata {
                problem: &ProblemNames::new(level, file_name, None),
                mode,
                host_label: label,
                drift: Drift::None,
            },
            &mut text,
        );
        assert_eq!(String::from_utf8(text).unwrap(), canonical(&record["run"]));
        let key = comparison_key(
            &operation.digest.to_string(),
            &digests[3],
            protocol.digest,
            environment.digest,
        );
        assert!(
            published.contains(&format!(
                "{id}\t{}\t{}\t{}\t{key}\t",
                run.digest(),
                digests[3],
                digests[1]
            )),
            "{id}"
        );
    }
}

#[test]
fn names_titles_and_families_follow_the_file_name() {
    for (problem, title, family) in [
        ("41_Max_Pooling_1D.py", "Max Pooling 1D", "reduction"),
        (
            "54_conv_standard_3D__square_input_.py",
            "conv standard 3D square input",
            "conv",
        ),
        ("98_KLDivLoss.py", "KLDivLoss", "kl-divergence"),
        ("28_BMM_InstanceNorm.py", "BMM InstanceNorm", "gemm"),
        ("38_L1Norm_.py", "L1Norm", "normalization"),
        ("3D_thing.py", "3D thing", "other"),
    ] {
        assert_eq!(
            (
                &*names::problem_title(problem),
                names::family("level1", problem)
            ),
            (title, family)
        );
    }
    assert_eq!(names::family("level3", "1_Conv.py"), "model");
    assert_eq!(
        names::slug(&names::problem_tag("level1", "19_ReLU_.py", Some("bf16"))),
        "l1-19-relu-bf16"
    );
    assert_eq!(names::slug(&"aé".repeat(200)).len(), 100);
    assert_eq!(
        names::schema_length(names::fit_title(&"😀".repeat(101))),
        200
    );
}

fn time() -> impl Strategy<Value = f64> {
    let three_digits =
        (1..1000, -8..5).prop_map(|(digits, power)| format!("{digits}e{power}").parse().unwrap());
    prop_oneof![
        three_digits,
        0.0..8.64e7,
        (0..86_400_000_000_000i64).prop_map(|ns| ns as f64 / 1e6),
        Just(0.0)
    ]
}

/// JSON as our own manifests have it: ASCII keys, and integers that fit a double.
fn any_part() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        "(?s)[\\x00-\\x7f]{0,3}|[a\u{ff61}😀]{0,2}".prop_map(Value::from),
        (-EXACT_INTEGER..=EXACT_INTEGER).prop_map(Value::from),
        (0..99).prop_map(Value::from),
        time().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            proptest::collection::vec(("(?s)[\\x00-\\x7f]{0,3}", inner), 0..4)
                .prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_quick_canonical_form_equals_the_general_one(value in any_part()) {
        prop_assert_eq!(canonical(&value), canonical_part(value));
    }

    #[test]
    fn the_direct_writer_equals_the_general_canonicaliser(
        milliseconds in proptest::array::uniform4(time()),
        interval_ns in proptest::array::uniform2(0..1i64 << 53),
        samples in 1..1i64 << 53,
        [host, id, problem] in proptest::array::uniform3("(?s)[\\x00-\\x7f]{0,6}.{0,6}"),
        drift in prop_oneof![Just(Drift::None), Just(Drift::Code)],
    ) {
        let (digest, nanoseconds) = (Digest::of(&id).to_string(), milliseconds.map(|time| (time * 1e6).round() as i64));
        let run = RunFacts {
            external_id: &id, host: &host, file_name: &problem, observed_at: "2026-03-05T08:38:15.000Z",
            environment: &digest, implementation: &digest, protocol: &digest, workload: &digest,
            samples, milliseconds, nanoseconds, interval_ns,
        };
        let mut text = Vec::new();
        run.write(&RunMetadata { problem: &ProblemNames::new("level1", &problem, None), mode: Mode::EAGER, host_label: &host, drift }, &mut text);
        let document = json_of(&text);
        prop_assert_eq!(String::from_utf8(text).unwrap(), canonical(&document));
        prop_assert_eq!(run.digest(), digest_of(&document));
        let native = &document["spec"]["sourceNative"];
        prop_assert_eq!(["mean_ms", "std_ms", "min_ms", "max_ms"].map(|name| native["metrics"][name].as_f64().unwrap()), milliseconds);
        prop_assert_eq!(&native["externalId"], &id);

        let key = json!({
            "v": 1, "operation": id, "workload": problem, "protocol": digest, "environment": digest, "metric": "latency:mean:ns",
            "correctness": Digest::of(r#"{"correctness":{"comparator":"not_asserted"}}"#),
        });
        prop_assert_eq!(comparison_key(&id, &problem, Digest::of(&id), Digest::of(&id)), Digest::of(canonical(&key)));
    }
}
