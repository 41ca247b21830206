//! Runs jobs on every core, a bounded number at a time.

use std::collections::VecDeque;
use std::future::Future;

use tokio::task::JoinHandle;

use crate::base::error::{Error, Result};

/// Each job in flight holds a group of runs in memory, so this also bounds memory.
pub fn workers() -> usize {
    std::thread::available_parallelism()
        .map_or(2, usize::from)
        .min(16)
}

/// Lets another core run the task that the caller has just started or woken.
///
/// tokio keeps the latest such task for the caller's own thread, where it waits until the caller pauses.
/// An empty task takes that place.
pub fn hand_over() {
    tokio::spawn(async {});
}

/// Starts a job that runs while the caller computes.
pub fn spawn<T: Send + 'static>(job: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    let running = tokio::spawn(job);
    hand_over();
    running
}

/// Jobs whose results are wanted in order.
///
/// After a failure the jobs in flight are waited for, never cancelled, so that none of them writes
/// a file once the caller has begun to clean up.
pub struct Jobs<T> {
    most: usize,
    running: VecDeque<JoinHandle<Result<T>>>,
    done: Vec<T>,
    failure: Option<Error>,
}

impl<T: Send + 'static> Jobs<T> {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            running: VecDeque::new(),
            done: Vec::new(),
            failure: None,
        }
    }

    /// Waits for room, then starts the job. `false` once any job has failed.
    pub async fn start(&mut self, job: impl Future<Output = Result<T>> + Send + 'static) -> bool {
        self.wait_until(self.most - 1).await;
        if self.failure.is_none() {
            self.running.push_back(spawn(job));
        }
        self.failure.is_none()
    }

    /// Waits for the jobs in flight. More may be started afterwards.
    pub async fn settle(&mut self) -> Result<()> {
        self.wait_until(0).await;
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub async fn finish(mut self) -> Result<Vec<T>> {
        self.settle().await.map(|()| self.done)
    }

    async fn wait_until(&mut self, running: usize) {
        while self.running.len() > running
            && let Some(oldest) = self.running.pop_front()
        {
            match oldest.await.map_err(Error::from).flatten() {
                Ok(result) => self.done.push(result),
                Err(error) => drop(self.failure.get_or_insert(error)),
            }
        }
    }
}

pub async fn all<T, F>(most: usize, jobs: impl IntoIterator<Item = F>) -> Result<Vec<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<T>> + Send + 'static,
{
    let mut running = Jobs::new(most);
    for job in jobs {
        if !running.start(job).await {
            break;
        }
    }
    running.finish().await
}

/// Does some work for each item on every core, and gives the results in the items' order.
pub fn map<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let mut shares = items.chunks(items.len().div_ceil(workers()).max(1));
        let own_share = shares.next().unwrap_or_default();
        let others: Vec<_> = shares
            .map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(&work))))
            .collect();
        let mut results: Vec<T> = own_share.iter().map(&work).collect();
        for other in others {
            results.extend(
                other
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    })
}
