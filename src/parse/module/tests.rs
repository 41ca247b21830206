use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::model::workload::Dim;

const CASES: &str = include_str!("../../../fixtures/modules.txt");

/// Each case's title, module and expectation.
fn cases() -> impl Iterator<Item = (&'static str, String, &'static str)> {
    CASES.split("\n=== ").skip(1).map(|case| {
        let (title, rest) = case.split_once('\n').unwrap();
        let (module, expected) = rest.split_once("--> ").unwrap();
        (title, format!("import torch\n{module}"), expected.trim())
    })
}

fn outcome(module: impl AsRef<[u8]> + Sync) -> Result<String, String> {
    let workload = read_all(&[module])
        .unwrap()
        .remove(0)
        .workload
        .map_err(|unreadable| unreadable.to_string())?;
    let dim = |dim: &Dim| {
        dim.axis
            .as_ref()
            .map_or(dim.size.to_string(), |axis| format!("{axis}={}", dim.size))
    };
    let inputs = workload.inputs.iter().map(|input| {
        format!(
            "{} {}[{}]",
            input.name,
            input.dtype.name(),
            input.dims.iter().map(dim).collect::<Vec<_>>().join(", ")
        )
    });
    let scalars = workload
        .scalars
        .iter()
        .map(|scalar| format!("{}={}", scalar.name, scalar.value));
    Ok(inputs.chain(scalars).collect::<Vec<_>>().join("; "))
}

#[test]
fn each_case_is_read_or_refused_as_it_says() {
    let mut wrong = Vec::new();
    for (title, module, expected) in cases() {
        match outcome(module) {
            Ok(read) if read == expected => {}
            Err(cause) if cause.starts_with(expected) => {}
            other => wrong.push(format!("{title}: {other:?}")),
        }
    }
    assert!(cases().count() > 30 && wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn how_an_editor_saves_a_module_changes_nothing() {
    for (title, module, _) in cases() {
        let utf16: Vec<u8> = format!("\u{feff}{module}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let texts = [
            format!("\u{feff}{module}"),
            module.replace('\n', "\r\n"),
            module.replace('\n', "\r"),
            module.replace("    ", "\t"),
        ];
        for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(outcome(saved), outcome(&module), "{title}");
        }
    }
    let latin = b"# coding: latin-1\nimport torch  # caf\xe9\ndef get_inputs():\n  return [torch.rand(2)]\n";
    assert_eq!(outcome(latin).unwrap(), "input_1 fp32[2]");
}

#[test]
fn only_what_a_module_does_is_in_its_code_digest() {
    let digest = |module: &str| read_all(&[module]).unwrap()[0].code_digest;
    let plain = "class M:\n    def f(self, x):\n        return x[1:] + g('a', '''b\nc''')\n";
    let dressed = "# Licence\r\n'About.'\r\nclass M:\r\n\t'A model.'\r\n\tdef f(self,\r\n x,):\r\n\t\t'Runs.'\r\n\
                   \t\treturn (x[ 1: ] + g(\"a\", '''b\r\nc'''))  # sum";
    assert_eq!(digest(dressed), digest(plain));
    assert_eq!(
        digest(plain).hex(),
        "b6e7383ad0bb1f7c5c89790b19f5292372cc1da3a86084eb1932beea349845b2"
    );
    for (old, new) in [
        ("1:", ":1"),
        ("+", "-"),
        ("'a'", "'A'"),
        ("def", "async def"),
        ("x)", "*x)"),
    ] {
        assert_ne!(digest(&plain.replace(old, new)), digest(plain), "{new}");
    }
    assert_eq!(digest("def ("), crate::base::digest::Digest::of("def ("));
}

#[test]
fn depth_and_size_are_refused_before_they_can_do_harm() {
    let blocks: String = (0..500)
        .map(|depth| format!("{}if x:\n", " ".repeat(depth)))
        .collect();
    let doubling = format!(
        "a = (1,)\n{}def get_inputs():\n  return a\n",
        "a = (a, a)\n".repeat(5000)
    );
    for (module, cause) in [
        (
            format!("x = {}", "(".repeat(100_000)),
            "nested deeper than the limit of 100",
        ),
        (blocks, "nested deeper than the limit of 100"),
        (
            format!("x = {}1", "-".repeat(100_000)),
            "more operators than the limit",
        ),
        (
            format!("x = 1{}", "+1".repeat(100_000)),
            "more operators than the limit",
        ),
        (
            format!("x = y{}", ".a()".repeat(100_000)),
            "more operators than the limit",
        ),
        (
            format!("x = {}1", "lambda a, b: ".repeat(50_000)),
            "more operators than the limit",
        ),
        ("#".repeat((1 << 20) + 1), "larger than the limit of 1 MiB"),
        (doubling, "more values than the limit"),
        (
            "def get_inputs():\n  return [0] * 10 ** 15\n".into(),
            "more than 1024 items",
        ),
    ] {
        let error = outcome(module).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_deepest_expression_that_is_let_through_is_evaluated() {
    for (size, expected) in [
        (format!("1{}", "+1".repeat(1990)), 1991),
        (format!("{}1", "-".repeat(1990)), 1),
    ] {
        let module = format!("import torch\ndef get_inputs():\n  return [torch.rand({size})]\n");
        assert_eq!(
            outcome(module).unwrap(),
            format!("input_1 fp32[{expected}]")
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_mangled_module_gives_sound_inputs_or_a_cause(case in 0..16usize, swaps in proptest::collection::vec(any::<(usize, usize)>(), 1..4)) {
        let is_break = |c: char| !c.is_alphanumeric() && c != '_';
        let (module, all) = (cases().nth(case).unwrap().1, CASES.split_inclusive(is_break).collect::<Vec<_>>());
        let mut pieces: Vec<&str> = module.split_inclusive(is_break).collect();
        let length = pieces.len();
        swaps.into_iter().for_each(|(at, from)| pieces[at % length] = all[from % all.len()]);
        match read_all(&[pieces.concat()]).unwrap().remove(0).workload {
            Ok(workload) => prop_assert!(workload.input_bytes() >= Some(0) && workload.inputs.iter().all(|input| !input.dims.is_empty())),
            Err(unreadable) => prop_assert!(!unreadable.cause.is_empty()),
        }
    }
}
