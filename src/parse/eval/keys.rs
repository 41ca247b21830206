//! The level, problem and sample that a key or a kernel's file name spells.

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
            if (*part, number.part) == (Part::Level, None) && !(1..=HIGHEST_LEVEL).contains(&number.value) {
                return None;
            }
            self = self.and(*part, number.value)?;
        }
        self.get(Part::Problem).map(|_| self)
    }
}

/// `None` for a key that starts with anything but an id.
pub fn numbers(key: &str) -> Option<Vec<Number>> {
    if let Ok(value) = key.trim().parse() {
        return Some(vec![Number { part: None, value }]);
    }
    let key = key.to_ascii_lowercase();
    let pieces = key.as_bytes().chunk_by(|a, b| {
        (a.is_ascii_digit(), a.is_ascii_alphabetic()) == (b.is_ascii_digit(), b.is_ascii_alphabetic())
    });
    let words = pieces.filter(|piece| piece[0].is_ascii_alphanumeric()).map(String::from_utf8_lossy);
    let (mut numbers, mut label): (Vec<Number>, _) = (Vec::new(), None);
    for word in words.filter(|word| word != "id") {
        if let Ok(value) = word.parse() {
            numbers.push(Number { part: label.take(), value });
        } else if let Some(part) = Part::named(&word) {
            label = Some(part);
        } else {
            // The rest is a name, as in `19_ReLU.py`, and a name follows its problem's number.
            numbers.last_mut()?.part.get_or_insert(Part::Problem);
            break;
        }
    }
    Some(numbers).filter(|numbers| !numbers.is_empty())
}

/// Every way to give the numbers their parts. Levels hold problems, and problems hold samples.
pub fn readings(numbers: &[Number], is_in_list: bool) -> Vec<Vec<Part>> {
    let mut readings = vec![Vec::new()];
    for number in numbers {
        let choices = match number.part {
            Some(part) => vec![part],
            // A list holds a problem's samples, so no key above it names one of them.
            None if is_in_list => vec![Part::Level, Part::Problem],
            None => Part::ALL.to_vec(),
        };
        let extended = readings.iter().flat_map(|parts: &Vec<Part>| {
            let fitting = choices.iter().filter(|part| parts.last() < Some(*part));
            fitting.map(|part| [&parts[..], &[*part]].concat())
        });
        readings = extended.collect();
    }
    readings
}

pub fn level_name(level: i64) -> String {
    format!("level{level}")
}

/// The level, problem and sample of a file such as `level_1_problem_2_sample_0_kernel.py`.
pub fn kernel_name(file_name: &str) -> Option<(String, i64, i64)> {
    let [level, problem, sample] = numbers(file_name.strip_suffix("_kernel.py")?)?[..] else { return None };
    let is_labelled = [level.part, problem.part, sample.part] == Part::ALL.map(Some);
    is_labelled.then(|| (level_name(level.value), problem.value, sample.value))
}
