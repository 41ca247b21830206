//! The level, problem and sample that a key or a kernel's file name spells.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

/// A bare number above this is no level.
const HIGHEST_LEVEL: i64 = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Part {
    Level,
    Problem,
    Sample,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Level, Self::Problem, Self::Sample];

    fn named(word: &str) -> Option<Self> {
        match word {
            "level" | "l" => Some(Self::Level),
            "problem" | "task" | "p" => Some(Self::Problem),
            "sample" | "solution" | "s" => Some(Self::Sample),
            _ => None,
        }
    }
}

/// A number in a key. Without a word before it, it is bare, and its part is not yet known.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub part: Option<Part>,
    pub value: i64,
}

#[derive(Clone, Copy, Default)]
pub struct Ids([Option<i64>; 3]);

impl Ids {
    pub fn get(self, part: Part) -> Option<i64> {
        self.0[part as usize]
    }

    /// `None` if it has another value for that part.
    pub fn and(mut self, part: Part, value: i64) -> Option<Self> {
        (*self.0[part as usize].get_or_insert(value) == value).then_some(self)
    }

    /// With the numbers read as these parts. `None` if that cannot be, or leaves no problem.
    pub fn with(mut self, parts: &[Part], numbers: &[Number]) -> Option<Self> {
        for (part, number) in parts.iter().zip(numbers) {
            if (*part, number.part) == (Part::Level, None)
                && !(1..=HIGHEST_LEVEL).contains(&number.value)
            {
                return None;
            }
            self = self.and(*part, number.value)?;
        }
        self.get(Part::Problem).map(|_| self)
    }
}

/// Words after an id that name neither a problem nor a level.
const FILLERS: [&str; 10] = [
    "kernel", "py", "json", "result", "results", "eval", "attempt", "run", "try", "trial",
];

/// What a key names in words.
#[derive(Clone, Default)]
pub struct Names {
    /// The `-small` of `level3-small`.
    pub level_suffix: Option<String>,
    /// The `ReLU` of `19_ReLU.py`.
    pub problem: Option<String>,
}

impl Names {
    pub fn or(self, other: &Self) -> Self {
        Self {
            level_suffix: self.level_suffix.or_else(|| other.level_suffix.clone()),
            problem: self.problem.or_else(|| other.problem.clone()),
        }
    }
}

#[derive(Default)]
pub struct Key {
    pub numbers: Vec<Number>,
    pub names: Names,
}

impl Key {
    /// `None` for a key that starts with anything but an id.
    pub fn read(text: &str) -> Option<Self> {
        let mut key = Self::default();
        match text.trim().parse() {
            Ok(value) => key.numbers.push(Number { part: None, value }),
            Err(_) => text
                .split(['/', '\\'])
                .try_for_each(|component| key.add(component))?,
        }
        (!key.numbers.is_empty()).then_some(key)
    }

    fn add(&mut self, component: &str) -> Option<()> {
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("[0-9]+|[A-Za-z]+").expect("the pattern is fixed"));
        let (mut label, mut after_number) = (None, component);
        for found in WORD.find_iter(component) {
            let word = found.as_str().to_ascii_lowercase();
            let is_before_number = || {
                component[found.end()..]
                    .trim_start_matches(['_', '-', ' ', '='])
                    .starts_with(char::is_numeric)
            };
            // `39_L2Norm_.py` is no problem of level 2.
            let has_problem = self
                .numbers
                .iter()
                .any(|number| number.part != Some(Part::Level));
            let is_name = has_problem && word == "l" && is_before_number();
            if let Ok(value) = word.parse() {
                self.numbers.push(Number {
                    part: label.take(),
                    value,
                });
                after_number = &component[found.end()..];
            } else if let Some(part) = Part::named(&word).filter(|_| !is_name) {
                label = Some(part);
            } else if word != "id" {
                return self.add_name(&word, after_number.trim_end());
            }
        }
        Some(())
    }

    /// A name follows its level's number, or else its problem's.
    fn add_name(&mut self, first_word: &str, name: &str) -> Option<()> {
        let part = *self.numbers.last_mut()?.part.get_or_insert(Part::Problem);
        match part {
            _ if FILLERS.contains(&first_word) => {}
            Part::Level => self.names.level_suffix = Some(name.to_owned()),
            Part::Problem => {
                self.names.problem = Some(name.trim_start_matches(['_', '-', ' ']).to_owned())
            }
            Part::Sample => {}
        }
        Some(())
    }
}

/// A level as a setting or a field has it: `3`, `level3`, `3-small` or `level3-small`.
pub fn level_in(text: &str) -> Option<(i64, Option<String>)> {
    let text = text.trim();
    let labelled = if text.starts_with(char::is_numeric) {
        format!("level{text}")
    } else {
        text.to_owned()
    };
    let key = Key::read(&labelled)?;
    match key.numbers[..] {
        [
            Number {
                part: Some(Part::Level),
                value,
            },
        ] => Some((value, key.names.level_suffix)),
        _ => None,
    }
}

/// A suffix follows a hyphen, so `level1-small` has one and `level1_gpt` has none.
static LEVEL_IN_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new("(?i)(?:^|[^a-z])level[_ -]?([0-9]+)(-[a-z][a-z0-9]*)?")
        .expect("the pattern is fixed")
});

/// The level that a name such as `eval_results_level2.json` mentions.
pub fn level_in_file_name(name: &str) -> Option<String> {
    let mut mentions = LEVEL_IN_NAME.captures_iter(name);
    let only = mentions.next().filter(|_| mentions.next().is_none())?;
    let suffix = only.get(2).map(|suffix| suffix.as_str()).filter(|suffix| {
        let word = suffix[1..]
            .trim_end_matches(char::is_numeric)
            .to_lowercase();
        !FILLERS.contains(&word.as_str()) && Part::named(&word).is_none()
    });
    Some(level_name(only[1].parse().ok()?, suffix))
}

/// Every way to give the numbers their parts. Levels hold problems, and problems hold samples.
pub fn readings(numbers: &[Number], is_in_list: bool) -> Vec<Vec<Part>> {
    let may_be = |(number, part): (&Number, &Part)| match number.part {
        Some(labelled) => labelled == *part,
        // A list holds a problem's samples, so no key above it names one of them.
        None => !is_in_list || *part != Part::Sample,
    };
    let all = Part::ALL.into_iter().combinations(numbers.len());
    all.filter(|parts| numbers.iter().zip(parts).all(may_be))
        .collect()
}

pub fn level_name(level: i64, suffix: Option<&str>) -> String {
    format!("level{level}{}", suffix.unwrap_or_default())
}

/// The level, problem and sample of a file such as `level_1_problem_2_sample_0_kernel.py`.
pub fn kernel_name(file_name: &str) -> Option<(String, i64, i64)> {
    let stem = file_name.strip_suffix("_kernel.py")?;
    let in_name = level_in_file_name(stem).unwrap_or_default();
    let suffix = in_name.find('-').map(|start| &in_name[start..]);
    let [level, problem, sample] =
        Key::read(&stem.replacen(suffix.unwrap_or_default(), "", 1))?.numbers[..]
    else {
        return None;
    };
    let is_labelled = [level.part, problem.part, sample.part] == Part::ALL.map(Some);
    is_labelled.then(|| (level_name(level.value, suffix), problem.value, sample.value))
}
