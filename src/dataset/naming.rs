//! The names of the dataset's files. Nothing that is named otherwise is ever touched.

use chrono::{DateTime, NaiveDateTime, Utc};

use crate::tables::Table;

pub const SNAPSHOTS: &str = "_snapshots";
pub const DATA: &str = "data";
pub const COPY_SUFFIX: &str = ".copy";
pub const PARTITIONS: &str = "partitions";
const STAMP: &str = "%Y%m%dT%H%M%S%3fZ";

pub fn snapshot_path(number: u64) -> String {
    format!("{SNAPSHOTS}/{number:010}.json")
}

pub fn snapshot_number(path: &str) -> Option<u64> {
    let number = path
        .strip_prefix(SNAPSHOTS)?
        .strip_prefix('/')?
        .strip_suffix(".json")?
        .parse()
        .ok()?;
    (snapshot_path(number) == path).then_some(number)
}

/// A name that no other writer takes. It says when its writer started, which `gc` goes by.
pub fn unique_stem(writer_started: DateTime<Utc>) -> String {
    format!(
        "{}-{}",
        writer_started.format(STAMP),
        uuid::Uuid::new_v4().simple()
    )
}

pub fn table_path(table: Table, stem: &str) -> String {
    format!("{DATA}/{}/{stem}-00000.parquet", table.name())
}

pub fn partition_path(stem: &str) -> String {
    format!("{DATA}/{PARTITIONS}/{stem}.json")
}

/// The stem of a data file of ours.
fn stem_of(path: &str) -> Option<&str> {
    let path = path.strip_suffix(COPY_SUFFIX).unwrap_or(path);
    let (folder, name) = path
        .strip_prefix(DATA)?
        .strip_prefix('/')?
        .split_once('/')?;
    let stem = match folder {
        PARTITIONS => name.strip_suffix(".json")?,
        _ if Table::ALL.iter().any(|table| table.name() == folder) => {
            let (stem, index) = name.strip_suffix(".parquet")?.rsplit_once('-')?;
            index.parse::<usize>().ok().and(Some(stem))?
        }
        _ => return None,
    };
    let (_, id) = stem.split_once('-')?;
    (id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(stem)
}

/// When the writer of a data file started. `None` for a file that is not ours.
pub fn writer_started(path: &str) -> Option<DateTime<Utc>> {
    let (stamp, _) = stem_of(path)?.split_once('-')?;
    NaiveDateTime::parse_from_str(stamp, STAMP)
        .ok()
        .map(|time| time.and_utc())
}
