//! Hands queries to an Apache DataFusion Ballista cluster, in a build with the `cluster` feature.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::listing::ListingTable;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::SessionContext;

use super::citing;
use crate::base::error::{Error, Result};
use crate::store::Location;

#[derive(Debug, thiserror::Error)]
enum ClusterError {
    #[cfg(feature = "cluster")]
    #[error("--cluster takes df://HOST:PORT")]
    InvalidAddress,
    #[cfg(feature = "cluster")]
    #[error("Ballista's servers read only shared files and s3://, not {dataset}")]
    UnsupportedStore { dataset: Location },
    #[cfg(not(feature = "cluster"))]
    #[error(
        "this kernlake was built without --cluster; install it again with `--features cluster`"
    )]
    NotBuilt,
}

#[cfg(feature = "cluster")]
pub async fn connect(
    scheduler: &str,
    local: &SessionContext,
    dataset: &Location,
) -> Result<SessionContext> {
    use std::time::Duration;

    use ballista::prelude::{SessionConfigExt, SessionContextExt};
    use datafusion::prelude::SessionConfig;

    use crate::base::error::Context;

    let url = url::Url::parse(scheduler)
        .ok()
        .filter(|url| url.scheme() == "df");
    let address = url.and_then(|url| Some(format!("{}:{}", url.host()?, url.port()?)));
    let address = address.ok_or_else(|| Error::usage(ClusterError::InvalidAddress))?;
    if matches!(dataset, Location::Cloud(url) if url.scheme() != "s3") {
        let dataset = dataset.clone();
        return Err(Error::failed(ClusterError::UnsupportedStore { dataset }));
    }
    // Ballista connects only at the first query, and then says little about why it could not.
    let doing = format!("cannot reach the scheduler at {address}");
    let connecting = tokio::time::timeout(
        Duration::from_secs(10),
        tokio::net::TcpStream::connect(&address),
    );
    connecting.await.context(&doing)?.context(&doing)?;
    // This machine's cores say nothing of the cluster's, so the work is split as Ballista would.
    let mut state = local.state();
    state.config_mut().options_mut().execution.target_partitions =
        SessionConfig::new_with_ballista().target_partitions();
    Ok(SessionContext::remote_with_state(&format!("df://{address}"), state).await?)
}

#[cfg(not(feature = "cluster"))]
pub async fn connect(
    _scheduler: &str,
    _local: &SessionContext,
    _dataset: &Location,
) -> Result<SessionContext> {
    Err(Error::usage(ClusterError::NotBuilt))
}

/// A cluster reads files. What only this process can work out, such as `changes` or a run's digest, cannot be sent to it.
pub fn can_run(plan: &LogicalPlan) -> Result<bool> {
    let mut reads_only_files = true;
    plan.apply_with_subqueries(|step| {
        if let LogicalPlan::TableScan(scan) = step {
            reads_only_files &= source_as_provider(&scan.source)?.is::<ListingTable>();
        }
        step.apply_expressions(|expression| {
            reads_only_files &= !expression.exists(|part| Ok(citing::is_citing(part)))?;
            Ok(TreeNodeRecursion::Continue)
        })
    })?;
    if reads_only_files {
        tracing::debug!("the query runs on the cluster");
    } else {
        tracing::debug!("the query runs here, as no file has some of what it reads");
    }
    Ok(reads_only_files)
}
