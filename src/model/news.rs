//! What `changes --new` has shown, so that each thing is news until someone has seen it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::base::numbers::geometric_mean;

/// By how much some series got slower, where 0.1 is a tenth.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    typical: f32,
    largest: f32,
}

impl Slowdown {
    pub fn of(ratios: &[f64]) -> Self {
        let typical = geometric_mean(ratios.iter().copied()).unwrap_or(1.0);
        let largest = ratios.iter().copied().fold(1.0, f64::max);
        Self {
            typical: (typical - 1.0).max(0.0) as f32,
            largest: (largest - 1.0) as f32,
        }
    }

    pub fn has_doubled_since(self, then: Self) -> bool {
        let has_doubled = |now: f32, then: f32| now > 0.0 && now >= 2.0 * then;
        has_doubled(self.typical, then.typical) || has_doubled(self.largest, then.largest)
    }
}

/// What a thing touches, such as an incident's hosts, and how much.
pub type Extent = BTreeMap<String, Slowdown>;

pub fn has_grown(now: &Extent, then: &Extent) -> bool {
    now.iter().any(|(part, size)| {
        then.get(part)
            .is_none_or(|then| size.has_doubled_since(*then))
    })
}

/// One line of `changes`.
#[derive(Debug, Clone, Default)]
pub struct Item {
    pub key: String,
    /// Those that it may have been shown under.
    pub former_keys: Vec<String>,
    pub extent: Extent,
    /// When the revision that brought it to light was ingested.
    pub known_since: Option<DateTime<Utc>>,
}

/// A source's last finished run, named by its time. It is only compared for equality, so no clock need be right.
pub type Run = Option<DateTime<Utc>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct ShownItem {
    extent: Extent,
    after_run: Run,
    /// What had been shown before that run. It counts until another has followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    earlier: Option<Extent>,
}

/// Of one source, by the items' keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shown(BTreeMap<String, ShownItem>);

impl Shown {
    fn settled(&self, key: &str, run: Run) -> Option<&Extent> {
        let shown = self.0.get(key)?;
        let has_run_followed = run.is_some() && run != shown.after_run;
        if has_run_followed {
            Some(&shown.extent)
        } else {
            shown.earlier.as_ref()
        }
    }

    pub fn is_news(&self, item: &Item, run: Run) -> bool {
        item.former_keys
            .iter()
            .chain([&item.key])
            .filter_map(|key| self.settled(key, run))
            .all(|then| has_grown(&item.extent, then))
    }

    pub fn add(&mut self, item: &Item, run: Run) {
        let earlier = self.settled(&item.key, run).cloned();
        let mut extent = self
            .0
            .remove(&item.key)
            .map(|shown| shown.extent)
            .unwrap_or_default();
        extent.extend(item.extent.clone());
        self.0.insert(
            item.key.clone(),
            ShownItem {
                extent,
                after_run: run,
                earlier,
            },
        );
    }

    /// For what was shown before there was this record.
    pub fn add_as_old(&mut self, item: &Item) {
        let (extent, earlier) = (item.extent.clone(), Some(item.extent.clone()));
        self.0.entry(item.key.clone()).or_insert(ShownItem {
            extent,
            after_run: None,
            earlier,
        });
    }
}

/// What one `changes --new` adds to a source's record.
#[derive(Default)]
pub struct ShownUpdate {
    pub run: Run,
    pub news: Vec<Item>,
    /// Set the first time that a dataset from before the record is asked.
    pub old: Option<Vec<Item>>,
}

impl ShownUpdate {
    pub fn add_to(&self, shown: &mut Shown) {
        for item in self.old.iter().flatten() {
            shown.add_as_old(item);
        }
        for item in &self.news {
            shown.add(item, self.run);
        }
    }
}
