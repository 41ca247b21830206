//! What `report` costs for many hosts, and for one host of many.

use std::io::Result;
use std::path::Path;

use crate::measure::Series;
use crate::{Lake, Options, clear, fleet};

fn report(options: &Options, lake: &Lake, flags: &[&str]) -> Result<Series> {
    let (site, mut series) = (lake.path.with_extension("site"), Series::default());
    for _ in 0..options.rounds {
        clear(&site)?;
        series.measure(lake.command(&["report"]).arg("--to").arg(&site).args(flags))?;
    }
    Ok(series)
}

pub fn small_hosts(options: &Options, scratch: &Path) -> Result<()> {
    let mut fewer = None;
    for hosts in [100, 1000] {
        let (tree, lake) = (
            scratch.join(format!("fleet{hosts}")),
            Lake::new(scratch.join(format!("lake{hosts}"))),
        );
        fleet::write(&tree, 0)?;
        (0..hosts).try_for_each(|host| fleet::time_small_host(&tree, host, 0))?;
        Series::default().measure(&mut lake.ingest(&tree, &[]))?;
        let series = report(options, &lake, &[])?;
        series.report(
            &format!("`report`, {hosts} hosts of one run"),
            fewer.as_ref(),
        );
        fewer = Some(series);
    }
    Ok(())
}

/// `large` has a fleet of 1,000 hosts.
pub fn one_host(options: &Options, scratch: &Path, large: &Lake) -> Result<()> {
    let (tree, small) = (scratch.join("fleet50"), Lake::new(scratch.join("lake50")));
    fleet::write(&tree, 50)?;
    Series::default().measure(&mut small.ingest(&tree, &["--no-manifests"]))?;
    let flags = ["--host", "node00020_fleet"];
    let (of_few, of_many) = (
        report(options, &small, &flags)?,
        report(options, large, &flags)?,
    );
    of_few.report("`report --host`, one of 50 hosts", None);
    of_many.report("`report --host`, one of 1000 hosts", Some(&of_few));
    Ok(())
}
