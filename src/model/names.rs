//! Names, titles and families, all told from a problem's file name.

use itertools::Itertools;

pub const LONGEST_NAME: usize = 100;
const LONGEST_TITLE: usize = 200;

/// Lower case, with one hyphen for each run of other characters.
pub fn slug(text: &str) -> String {
    let mut slug = Vec::with_capacity(text.len());
    write_slug(&[text], &mut slug);
    String::from_utf8_lossy(&slug).into_owned()
}

/// Appends the [`slug`] of some texts, as if hyphens joined them.
pub fn write_slug(texts: &[&str], out: &mut Vec<u8>) {
    let start = out.len();
    for text in texts {
        for word in text
            .as_bytes()
            .split(|byte| !byte.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
        {
            out.extend_from_slice(word);
            out.push(b'-');
        }
    }
    out.truncate(
        out.len()
            .saturating_sub(1)
            .clamp(start, start + LONGEST_NAME),
    );
    out[start..].make_ascii_lowercase();
}

/// The length that the schemas' limits count, which is JavaScript's.
pub fn schema_length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Cuts a title to the schemas' limit.
pub fn fit_title(title: &str) -> &str {
    // No character has more code units than bytes.
    if title.len() <= LONGEST_TITLE {
        return title;
    }
    let mut length = 0;
    let over = title.char_indices().find(|(_, c)| {
        length += c.len_utf16();
        length > LONGEST_TITLE
    });
    over.map_or(title, |(end, _)| &title[..end])
}

fn stem(problem: &str) -> &str {
    problem.strip_suffix(".py").unwrap_or(problem)
}

/// Splits `19_ReLU.py` into `19` and `ReLU`.
fn numbered(problem: &str) -> (Option<&str>, &str) {
    let stem = stem(problem);
    let (number, rest) = stem.split_at(stem.bytes().take_while(u8::is_ascii_digit).count());
    match rest.strip_prefix('_').or(rest.is_empty().then_some(rest)) {
        Some(rest) if !number.is_empty() => (Some(number), rest),
        _ => (None, stem),
    }
}

pub fn problem_id(problem: &str) -> Option<i64> {
    numbered(problem).0?.parse().ok()
}

pub fn problem_title(problem: &str) -> String {
    let words = numbered(problem).1.split('_');
    match words.filter(|word| !word.is_empty()).join(" ") {
        title if title.is_empty() => stem(problem).to_owned(),
        title => title,
    }
}

/// The part of every name that tells the problem, before [`slug`].
pub fn problem_tag(level: &str, problem: &str, precision: Option<&str>) -> String {
    let tag = format!(
        "l{}-{}",
        level.strip_prefix("level").unwrap_or(level),
        stem(problem)
    );
    match precision {
        None | Some("fp32") => tag,
        Some(precision) => format!("{tag}-{precision}"),
    }
}

/// The label that KernelIndex gives a host in titles.
pub fn published_label(host: &str) -> &str {
    match host {
        "H100_Modal" => "Modal",
        "H100_PCIe_LambdaLabs" => "Lambda Labs",
        other => other,
    }
}

enum Word {
    Contains(&'static [&'static str]),
    Is(&'static [&'static str]),
    Starts(&'static str),
}

/// In order of precedence. KernelIndex's digests depend on every row.
const FAMILIES: &[(&str, Word)] = &[
    ("attention", Word::Contains(&["attention"])),
    ("layernorm", Word::Contains(&["layernorm"])),
    ("rmsnorm", Word::Contains(&["rmsnorm"])),
    ("groupnorm", Word::Contains(&["groupnorm"])),
    ("batchnorm", Word::Contains(&["batchnorm"])),
    ("instancenorm", Word::Contains(&["instancenorm"])),
    ("normalization", Word::Contains(&["norm"])),
    (
        "gemm",
        Word::Contains(&["matmul", "matrix", "gemm", "linear"]),
    ),
    ("gemm", Word::Is(&["bmm", "mm"])),
    ("conv", Word::Contains(&["conv"])),
    ("softmax", Word::Contains(&["softmax"])),
    ("pooling", Word::Contains(&["pool"])),
    ("cross-entropy", Word::Contains(&["crossentropy"])),
    ("kl-divergence", Word::Starts("kl")),
    ("cosine-similarity-loss", Word::Contains(&["cosine"])),
    (
        "loss",
        Word::Contains(&["loss", "mse", "hinge", "huber", "triplet", "smoothl1"]),
    ),
    (
        "scan",
        Word::Contains(&["cumsum", "cumprod", "scan", "exclusive"]),
    ),
    (
        "reduction",
        Word::Is(&[
            "sum",
            "mean",
            "max",
            "min",
            "argmax",
            "argmin",
            "product",
            "reduction",
            "reduce",
        ]),
    ),
    (
        "activation",
        Word::Contains(&[
            "elu", "sigmoid", "tanh", "swish", "silu", "softplus", "softsign", "mish", "swiglu",
            "geglu",
        ]),
    ),
];

pub fn family(level: &str, problem: &str) -> &'static str {
    if level == "level3" {
        return "model";
    }
    let family_of = |word: &str| {
        FAMILIES.iter().find(|(_, rule)| match rule {
            Word::Contains(parts) => parts.iter().any(|part| word.contains(part)),
            Word::Is(words) => words.contains(&word),
            Word::Starts(start) => word.starts_with(start),
        })
    };
    numbered(problem)
        .1
        .to_lowercase()
        .split('_')
        .find_map(family_of)
        .map_or("other", |row| row.0)
}

/// Whether a name is lower-case ASCII that starts with a letter.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name
            .bytes()
            .all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'_')
}
