//! One problem's value in a timing file, and the status that it earns.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JsonValue, Peek};
use serde_json::{Map, Value};

use super::facts::{Facts, TRIALS_KEY};
use crate::base::limits::EXACT_INTEGER;
use crate::model::conditions::{Conditions, Precision};
use crate::model::finding::Code;
use crate::model::states::Status;
use crate::parse::json::{self, number};
use crate::parse::stated::{self, UNIT_KEYS, Unit};

const DAY_MS: f64 = 86_400_000.0;
const NANOSECOND_MS: f64 = 1e-6;
const NUMBER_FIELDS: [&str; 5] = ["mean", "std", "min", "max", "num_trials"];

/// An entry's finite numbers. Times are in milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Numbers {
    pub mean: Option<f64>,
    pub std: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub samples: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry<'a> {
    pub status: Status,
    pub numbers: Numbers,
    pub hardware: Option<Cow<'a, str>>,
    pub device: Option<Cow<'a, str>>,
    /// The conditions that it states, besides its hardware.
    pub stated: Option<Box<Conditions>>,
    pub facts: Option<Box<Facts>>,
    /// Why fields that would have counted do not.
    pub unread: Vec<String>,
    pub median: Option<f64>,
    /// Every other field, `precision` and `median` too, as canonical JSON.
    pub extra: Option<String>,
    /// Why the entry did not pass.
    pub fault: Option<(Code, String)>,
}

enum Field {
    /// An index into [`NUMBER_FIELDS`].
    Number(usize),
    Hardware,
    Device,
    Other(String),
}

impl Field {
    fn named(key: &str) -> Self {
        match key {
            "hardware" => Self::Hardware,
            "device" => Self::Device,
            "mean" => Self::Number(0),
            "std" => Self::Number(1),
            "min" => Self::Number(2),
            "max" => Self::Number(3),
            "num_trials" => Self::Number(4),
            other => Self::Other(other.to_owned()),
        }
    }
}

/// An object's fields as they were found.
#[derive(Default)]
struct Fields<'a> {
    numbers: [Option<f64>; 5],
    hardware: Option<Cow<'a, str>>,
    device: Option<Cow<'a, str>>,
    stated: Option<Box<Conditions>>,
    facts: Option<Box<Facts>>,
    unread: Vec<String>,
    unit: Unit,
    median: Option<f64>,
    others: Vec<(String, Value)>,
    fault: Option<String>,
}

impl<'a> Fields<'a> {
    fn add(&mut self, field: Field, value: JsonValue<'a>) {
        match (field, value) {
            (Field::Other(key), value) => self.add_other(&key, &value),
            (_, JsonValue::Null) => {}
            (Field::Number(index), value) => self.add_number(index, &value),
            (Field::Hardware, JsonValue::Str(name)) if name.trim().is_empty() => {}
            (Field::Hardware, JsonValue::Str(name)) => {
                if self.hardware.as_ref().is_some_and(|first| *first != name) {
                    self.fault = Some("`hardware` is given twice, with different values".into());
                }
                self.hardware = Some(name);
            }
            (Field::Hardware, value) => self.keep("hardware", &value),
            (Field::Device, JsonValue::Str(name)) => self.device = Some(name),
            (Field::Device, value) => self.keep("device", &value),
        }
    }

    fn add_number(&mut self, index: usize, value: &JsonValue<'_>) {
        let name = NUMBER_FIELDS[index];
        match number(value).filter(|number| number.is_finite()) {
            Some(number) => {
                if self.numbers[index].is_some_and(|first| first != number) {
                    self.fault = Some(format!("`{name}` is given twice, with different values"));
                }
                // Adding zero turns -0 into 0.
                self.numbers[index] = Some(number + 0.0);
            }
            None => {
                let shown: String = json::plain(value).to_string().chars().take(40).collect();
                self.fault
                    .get_or_insert_with(|| format!("`{name}` is {shown}, not a finite number"));
                self.keep(name, value);
            }
        }
    }

    fn add_other(&mut self, key: &str, value: &JsonValue<'_>) {
        match (key, value) {
            (_, JsonValue::Null) => {}
            ("precision", other) if !matches!(other, JsonValue::Str(_)) => {
                let unknown = Precision::Other(json::plain(other).to_string());
                self.stated.get_or_insert_default().precision = Some(unknown);
            }
            ("dtype", _) => {
                if let Some(precision) = stated::of_dtype(value) {
                    self.stated
                        .get_or_insert_default()
                        .precision
                        .get_or_insert(precision);
                }
            }
            ("median", _) => self.median = number(value).filter(|median| median.is_finite()),
            _ if Facts::KEYS.contains(&key) => {
                match self.facts.get_or_insert_default().read(key, value) {
                    Ok(()) if key == TRIALS_KEY => return,
                    Ok(()) => {}
                    Err(wanted) => self.unread.push(format!("`{key}` is not {wanted}")),
                }
            }
            _ if UNIT_KEYS.contains(&key) => match Unit::read(value) {
                Ok(unit) => self.unit = unit,
                Err(fault) => self.fault = Some(fault),
            },
            _ => {
                if let Some(condition) = stated::condition(key, value) {
                    let stated = self.stated.get_or_insert_default();
                    **stated = condition.or(stated);
                } else if let Some(wanted) = stated::wanted(key) {
                    self.unread.push(format!("`{key}` is not {wanted}"));
                }
            }
        }
        self.keep(key, value);
    }

    /// Trials that are not those of the five numbers stay in `extra`, and count for nothing.
    fn check_trials(&mut self) {
        let Some(facts) = self
            .facts
            .as_mut()
            .filter(|facts| !facts.trials_ms.is_empty())
        else {
            return;
        };
        let [.., Some(count)] = self.numbers else {
            return;
        };
        if facts.trials_ms.len() as f64 != count {
            self.unread.push(format!(
                "`{TRIALS_KEY}` has another length than `num_trials`"
            ));
            self.others.push((
                TRIALS_KEY.into(),
                std::mem::take(&mut facts.trials_ms).into(),
            ));
        }
    }

    fn convert_to_ms(&mut self) {
        let [mean, std, min, max, _trials] = &mut self.numbers;
        for time in [mean, std, min, max, &mut self.median]
            .into_iter()
            .flatten()
        {
            *time = self.unit.to_ms(*time);
        }
    }

    fn keep(&mut self, key: &str, value: &JsonValue<'_>) {
        self.others.push((key.to_owned(), json::plain(value)));
    }

    fn judge(&mut self) -> (Status, Option<String>) {
        if let Some(fault) = self.fault.take().or_else(|| impossible(self.numbers)) {
            return (Status::Invalid, Some(fault));
        }
        match self.numbers {
            [Some(_), Some(_), Some(_), Some(_), Some(_)] => (Status::Passed, None),
            [Some(_), ..] => {
                let fields = NUMBER_FIELDS.iter().zip(self.numbers);
                let absent: Vec<&str> = fields
                    .filter(|(_, n)| n.is_none())
                    .map(|(name, _)| *name)
                    .collect();
                (
                    Status::Incomplete,
                    Some(format!("no {}", absent.join(", "))),
                )
            }
            _ if self.others.iter().any(|(key, _)| key == "error") => {
                (Status::Failed, Some("an error in place of a time".into()))
            }
            _ => (Status::Invalid, Some("no `mean`".into())),
        }
    }
}

fn whole_trials(trials: f64) -> Option<i64> {
    (trials.fract() == 0.0 && (1.0..=EXACT_INTEGER as f64).contains(&trials))
        .then_some(trials as i64)
}

fn impossible([mean, std, min, max, trials]: [Option<f64>; 5]) -> Option<String> {
    for (name, value) in [("mean", mean), ("std", std), ("min", min), ("max", max)] {
        let Some(value) = value else { continue };
        let cause = match name {
            _ if value > DAY_MS => "longer than a day",
            "std" if value < 0.0 => "negative",
            "std" => continue,
            _ if value <= 0.0 => "not positive",
            _ if value < NANOSECOND_MS => "shorter than a nanosecond",
            _ => continue,
        };
        return Some(format!("`{name}` is {value:?} ms, which is {cause}"));
    }
    if let Some(trials) = trials.filter(|trials| whole_trials(*trials).is_none()) {
        return Some(format!(
            "`num_trials` is {trials:?}, which is no count of trials"
        ));
    }
    match (mean?, min, max) {
        (mean, Some(min), _) if mean < min => Some(format!("`mean` {mean} is below `min` {min}")),
        (mean, _, Some(max)) if mean > max => Some(format!("`mean` {mean} is above `max` {max}")),
        _ => None,
    }
}

impl<'a> Entry<'a> {
    pub(super) fn read(json: &mut Jiter<'a>) -> Result<Self, JiterError> {
        let mut fields = Fields::default();
        if json.peek()? == Peek::Object {
            let mut next = json.known_object()?.map(Field::named);
            while let Some(field) = next {
                match (field, json.peek()?) {
                    // By far the most common, and quicker without a general value.
                    (Field::Number(index), peek) if peek.is_num() => {
                        fields.add_number(index, &json.known_float(peek).map(JsonValue::Float)?)
                    }
                    (field, _) => fields.add(field, json::next_value(json)?),
                }
                next = json.next_key()?.map(Field::named);
            }
        } else {
            match json::next_value(json)? {
                JsonValue::Null => {
                    return Ok(Self::new(fields, Status::Failed, Some("null".into())));
                }
                error @ JsonValue::Str(_) => fields.keep("error", &error),
                other => {
                    fields.keep("value", &other);
                    fields.fault = Some("the entry is not an object".into());
                }
            }
        }
        fields.convert_to_ms();
        fields.check_trials();
        let (status, cause) = fields.judge();
        Ok(Self::new(fields, status, cause))
    }

    fn new(fields: Fields<'a>, status: Status, cause: Option<String>) -> Self {
        let [mean, std, min, max, trials] = fields.numbers;
        let code = match status {
            Status::Failed => Code::FailedEntry,
            Status::Incomplete => Code::IncompleteEntry,
            Status::Passed | Status::Invalid | Status::Withdrawn => Code::InvalidEntry,
        };
        let extra = (!fields.others.is_empty()).then(|| {
            let mut others = Value::Object(Map::from_iter(fields.others));
            others.sort_all_objects();
            others.to_string()
        });
        Self {
            status,
            numbers: Numbers {
                mean,
                std,
                min,
                max,
                samples: trials.and_then(whole_trials),
            },
            hardware: fields.hardware,
            device: fields.device,
            stated: fields.stated,
            facts: fields.facts,
            unread: fields.unread,
            median: fields.median,
            extra,
            fault: cause.map(|cause| (code, cause)),
        }
    }

    /// Takes in a second entry for the same problem, and says what came of it.
    pub(super) fn merge_repeat(&mut self, repeat: &Self) -> &'static str {
        let has_same_numbers = (self.status, self.numbers) == (repeat.status, repeat.numbers);
        if has_same_numbers && (&self.hardware, &self.stated) == (&repeat.hardware, &repeat.stated)
        {
            return "listed again with the same numbers";
        }
        // Keeping either one's numbers would be a guess.
        *self = Self::new(Fields::default(), Status::Invalid, None);
        "listed again with other numbers, so the run is invalid"
    }
}
