//! One suite that every store must pass: the local disk, memory, MinIO and Azurite.

mod faults;
mod other_writers;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::TimeDelta;
use tempfile::TempDir;

use self::faults::{Fault, Faulty, Plan};
use super::run::{Summary, run};
use super::{RunOptions, SourceJob, forget, gc};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::dataset::gc::Policy;
use crate::dataset::runs::Hosts;
use crate::dataset::transaction::{Staged, transact};
use crate::dataset::{Current, Dataset};
use crate::jobs::verify;
use crate::source::Address;
use crate::store::{Location, Store};
use crate::tables::rows::HostRow;
use crate::tables::{Table, parquet};

/// Makes a new, empty folder in the store under test.
type NewStore = fn(&TempDir) -> Store;

fn on_disk(scratch: &TempDir) -> Store {
    Store::open(&Location::Local(
        scratch.path().join(uuid::Uuid::new_v4().to_string()),
    ))
    .unwrap()
}

fn in_minio(_: &TempDir) -> Store {
    let endpoint = std::env::var("AWS_ENDPOINT_URL")
        .expect("AWS_ENDPOINT_URL names a MinIO with the bucket `lake`");
    assert!(
        endpoint.starts_with("http://127.0.0.1:"),
        "these tests talk only to loopback"
    );
    Store::open(
        &Location::parse(&format!("s3://lake/{}", uuid::Uuid::new_v4()), "".as_ref()).unwrap(),
    )
    .unwrap()
}

fn in_azurite(_: &TempDir) -> Store {
    let endpoint = std::env::var("AZURE_STORAGE_ENDPOINT")
        .expect("AZURE_STORAGE_ENDPOINT names an Azurite with the container `lake`");
    assert!(
        endpoint.starts_with("http://127.0.0.1:"),
        "these tests talk only to loopback"
    );
    Store::open(
        &Location::parse(&format!("az://lake/{}", uuid::Uuid::new_v4()), "".as_ref()).unwrap(),
    )
    .unwrap()
}

macro_rules! suite {
    ($store:ident, $new_store:expr, $others:tt $(, $slow:tt: $($at_every_call:ident)*)?) => {
        mod $store {
            use super::*;
            $(suite!(@tests $new_store, $slow, $($at_every_call)*);)?
            suite!(@tests $new_store, $others, a_doubtful_commit_lands_once
                eight_writers_a_reader_and_gc_lose_nothing writers_of_one_source_land_it_once
                gc_fences_off_a_slow_writer an_overwritten_current_file_is_mended a_large_file_goes_in_parts
                a_foreign_folder_is_left_alone);
        }
    };
    (@tests $new_store:expr, $attributes:tt, $($test:ident)*) => { $(suite!(@test $new_store, $attributes, $test);)* };
    (@test $new_store:expr, [$($attribute:meta)?], $test:ident) => {
        #[test]
        $(#[$attribute])?
        fn $test() {
            on_bench($new_store, super::$test);
        }
    };
}

suite!(memory, |_| Store::in_memory(), []);
suite!(disk, on_disk, [], [ignore = "slow; .ci/run starts it"]:
    a_refused_call_tears_nothing a_lost_reply_tears_nothing an_outage_tears_nothing a_full_disk_tears_nothing);
suite!(minio, in_minio, [ignore = "needs a MinIO on loopback"], [ignore = "needs a MinIO on loopback"]:
    a_lost_reply_tears_nothing);
// Azurite goes through all of its blobs for each listing, which is too slow for thousands of them.
suite!(
    azurite,
    in_azurite,
    [ignore = "needs an Azurite on loopback"]
);

struct Bench {
    scratch: TempDir,
    new_store: NewStore,
}

/// With stacks as deep as the command's, which an unoptimised build needs.
fn on_bench(new_store: NewStore, test: impl AsyncFnOnce(&Bench) + Send + 'static) {
    const STACK_BYTES: usize = 64 << 20;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(STACK_BYTES)
        .build();
    let work = move || {
        runtime.unwrap().block_on(test(&Bench {
            scratch: TempDir::new().unwrap(),
            new_store,
        }))
    };
    std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work)
        .unwrap()
        .join()
        .unwrap();
}

impl Bench {
    fn store(&self) -> Store {
        (self.new_store)(&self.scratch)
    }

    /// A source of so many runs, in a folder of its own.
    fn job(&self, name: &str, runs: usize) -> SourceJob {
        let tree = self.scratch.path().join(format!("{name}-{runs}"));
        let write = |path: &str, text: &str| {
            std::fs::create_dir_all(tree.join(path).parent().unwrap()).unwrap();
            std::fs::write(tree.join(path), text).unwrap();
        };
        let entry = |id| {
            format!(
                r#""{id}_P.py": {{"mean": {id}, "std": 0.1, "min": 0.5, "max": 99, "num_trials": 9}}"#
            )
        };
        let entries: Vec<String> = (1..=runs).map(entry).collect();
        write(
            "results/timing/h/baseline_time_torch.json",
            &format!(r#"{{"level1": {{{}}}}}"#, entries.join(",")),
        );
        write(
            "KernelBench/level1/1_P.py",
            "import torch\ndef get_inputs():\n  return [torch.rand(2)]\n",
        );
        SourceJob {
            name: Some(name.into()),
            address: Some(Address::Directory(tree)),
            ..Default::default()
        }
    }
}

async fn ingest(store: &Store, job: &SourceJob) -> Result<Summary> {
    let summary = run(
        &Dataset::new(store.clone()),
        std::slice::from_ref(job),
        &RunOptions::default(),
    )
    .await?;
    summary.sources[0].error.clone().map_or(Ok(summary), Err)
}

/// The runs at the heads as a reader finds them, with every file of the snapshot read and checked.
async fn runs_seen(store: &Store) -> Result<usize> {
    let dataset = Dataset::new(store.clone());
    let snapshot = dataset.snapshot(None).await?;
    let mut runs = 0;
    for partition in dataset.partitions(&snapshot.heads()).await? {
        for (_, file) in partition.tables.all() {
            dataset.read(file).await?;
        }
    }
    for head in snapshot.heads() {
        for piece in dataset.pieces(head, Hosts::All).await? {
            runs += piece.read().await?.num_rows();
        }
    }
    Ok(runs)
}

async fn runs_in_current(store: &Store) -> usize {
    let bytes = store.get("current/runs.parquet").await.unwrap().unwrap();
    parquet::decode(bytes, &Table::Runs.schema(), None)
        .unwrap()
        .num_rows()
}

async fn assert_sound(store: &Store, runs: usize) {
    let found = verify::dataset(&Dataset::new(store.clone()), None, &Default::default())
        .await
        .unwrap();
    assert!(
        found.faults.is_empty() && found.notices.is_empty(),
        "{found:?}"
    );
    assert_eq!(
        (
            runs_seen(store).await.unwrap(),
            runs_in_current(store).await
        ),
        (runs, runs)
    );
}

fn eager(grace_seconds: i64) -> Policy {
    Policy {
        keep: 1,
        grace: TimeDelta::seconds(grace_seconds),
        dry_run: false,
        spares_orphans: false,
    }
}

/// Strikes each store call of a commit in turn.
async fn at_every_call(bench: &Bench, fault: Fault) {
    let (old, new, pristine) = (bench.job("lab", 2), bench.job("lab", 3), bench.store());
    ingest(&pristine, &old).await.unwrap();
    let files = pristine.list_all("").await.unwrap();
    let mut states_left = BTreeSet::new();
    for at in 0.. {
        let (store, plan) = (bench.store(), Plan::new(fault, at));
        for file in &files {
            store
                .put(&file.path, pristine.get(&file.path).await.unwrap().unwrap())
                .await
                .unwrap();
        }
        let outcome = ingest(
            &store.through(|inner| Arc::new(Faulty(inner, plan.clone()))),
            &new,
        )
        .await;
        let seen = runs_seen(&store).await.unwrap();
        assert!(
            seen == 3 || (seen == 2 && outcome.is_err()),
            "call {at}: {seen} runs after {outcome:?}"
        );
        assert!(
            [2, seen].contains(&runs_in_current(&store).await),
            "call {at}"
        );
        states_left.insert(seen);

        let again = ingest(&store, &new).await.unwrap();
        assert_eq!(
            (
                again.snapshot,
                again.changed,
                again.sources[0].revisions_held
            ),
            (2, seen == 2, 2),
            "call {at}"
        );
        assert_sound(&store, 3).await;
        if !plan.has_struck.load(Ordering::SeqCst) {
            assert!(at > 10 && outcome.is_ok(), "a commit of only {at} calls");
            break;
        }
    }
    assert_eq!(states_left, BTreeSet::from([2, 3]));
}

async fn a_refused_call_tears_nothing(bench: &Bench) {
    at_every_call(bench, Fault::Refused).await;
}

async fn a_lost_reply_tears_nothing(bench: &Bench) {
    at_every_call(bench, Fault::ReplyLost).await;
}

async fn an_outage_tears_nothing(bench: &Bench) {
    at_every_call(bench, Fault::Outage).await;
}

async fn a_full_disk_tears_nothing(bench: &Bench) {
    at_every_call(bench, Fault::FullDisk).await;
}

async fn a_doubtful_commit_lands_once(bench: &Bench) {
    for fault in [Fault::RetriedPut, Fault::FalseConflict] {
        let (store, plan) = (bench.store(), Plan::new(fault, 0));
        let summary = ingest(
            &store.through(|inner| Arc::new(Faulty(inner, plan.clone()))),
            &bench.job("lab", 2),
        )
        .await
        .unwrap();
        assert!(plan.has_struck.load(Ordering::SeqCst) && summary.changed);
        assert_eq!(Dataset::new(store.clone()).numbers().await.unwrap(), [1]);
        assert_sound(&store, 2).await;
    }
}

#[test]
fn a_bucket_that_ignores_conditional_puts_is_refused() {
    on_bench(|_| Store::in_memory(), ignored_conditions_are_refused);
}

async fn ignored_conditions_are_refused(bench: &Bench) {
    let store = bench
        .store()
        .through(|inner| Arc::new(Faulty(inner, Plan::new(Fault::IgnoresConditions, 0))));
    assert!(
        ingest(&store, &bench.job("lab", 2))
            .await
            .unwrap_err()
            .to_string()
            .contains("ignores conditional puts")
    );
    assert!(store.list_all("").await.unwrap().is_empty());
}

async fn eight_writers_a_reader_and_gc_lose_nothing(bench: &Bench) {
    let (store, is_done) = (bench.store(), AtomicBool::new(false));
    ingest(&store, &bench.job("first", 1)).await.unwrap();
    let writers = async {
        let two_nights = async |name: String| {
            ingest(&store, &bench.job(&name, 1)).await.unwrap();
            ingest(&store, &bench.job(&name, 2)).await.unwrap();
        };
        futures::future::join_all((0..8).map(|writer| two_nights(format!("writer{writer}")))).await;
        is_done.store(true, Ordering::SeqCst);
    };
    let pause = |milliseconds| tokio::time::sleep(std::time::Duration::from_millis(milliseconds));
    let reader = async {
        let mut most = 0;
        while !is_done.load(Ordering::SeqCst) {
            let seen = runs_seen(&store).await.unwrap();
            assert!(seen >= most, "a reader saw {seen} runs after {most}");
            most = seen;
            pause(20).await;
        }
    };
    // With no grace at all, the first rounds take files from under the writers.
    let collector = async {
        for round in (0..).take_while(|_| !is_done.load(Ordering::SeqCst)) {
            pause(150).await;
            gc(
                &Dataset::new(store.clone()),
                &eager(if round < 4 { 0 } else { 3600 }),
            )
            .await
            .unwrap();
        }
    };
    tokio::join!(writers, reader, collector);

    gc(&Dataset::new(store.clone()), &eager(0)).await.unwrap();
    assert!(
        !ingest(&store, &bench.job("first", 1))
            .await
            .unwrap()
            .changed
    );
    assert_sound(&store, 17).await;
    assert_eq!(
        Dataset::new(store.clone())
            .snapshot(None)
            .await
            .unwrap()
            .all_revisions()
            .len(),
        17
    );
}

async fn writers_of_one_source_land_it_once(bench: &Bench) {
    let (store, job) = (bench.store(), bench.job("lab", 2));
    let summaries = futures::future::try_join_all((0..4).map(|_| ingest(&store, &job)))
        .await
        .unwrap();
    assert_eq!(
        summaries.iter().filter(|summary| summary.changed).count(),
        1
    );
    assert_sound(&store, 2).await;
    let spare = gc(&Dataset::new(store.clone()), &eager(0))
        .await
        .unwrap()
        .files_deleted;
    assert!(spare.is_empty(), "the losers left {spare:?}");
}

async fn gc_fences_off_a_slow_writer(bench: &Bench) {
    let store = bench.store();
    let dataset = Dataset::new(store.clone());
    ingest(&store, &bench.job("lab", 2)).await.unwrap();
    let mut attempts = Vec::new();
    let slow = transact(&dataset, async |transaction| {
        attempts.push((transaction.head.number, transaction.was_swept));
        if attempts.len() > 1 {
            return Ok((Staged::Nothing, ()));
        }
        let written = transaction
            .draft()
            .write_rows::<HostRow>(Table::Hosts, &[])
            .await?
            .remove(0);
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        assert!(gc(&dataset, &eager(3600)).await?.files_deleted.is_empty());
        assert_eq!(gc(&dataset, &eager(0)).await?.files_deleted, [written.path]);
        // The number stays taken even once its snapshot is dropped.
        forget(&dataset, "lab").await?;
        assert_eq!(gc(&dataset, &eager(0)).await?.snapshots_dropped, [1, 2]);
        Ok((Staged::Commit(transaction.change("slow".into())), ()))
    });
    assert!(!slow.await.unwrap().is_committed);
    assert_eq!(attempts, [(1, false), (3, true)]);
    assert_eq!(store.list_all("data").await.unwrap().len(), 1);
    assert_sound(&store, 0).await;
}

async fn an_overwritten_current_file_is_mended(bench: &Bench) {
    let store = bench.store();
    let files = async || {
        Current::load(&Dataset::new(store.clone()))
            .await
            .unwrap()
            .unwrap()
            .files
    };
    ingest(&store, &bench.job("lab", 2)).await.unwrap();
    let older = store.get("current/runs.parquet").await.unwrap().unwrap();
    ingest(&store, &bench.job("lab", 3)).await.unwrap();
    let before = files().await;
    store.put("current/runs.parquet", older).await.unwrap();

    assert!(!ingest(&store, &bench.job("lab", 3)).await.unwrap().changed);
    assert_sound(&store, 3).await;
    assert_eq!(
        files().await["current/hosts.parquet"],
        before["current/hosts.parquet"],
        "an untouched file is not written again"
    );
}

async fn a_large_file_goes_in_parts(bench: &Bench) {
    let (store, mut bytes) = (bench.store(), vec![0; 7 << 20]);
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let mut upload = store.upload("large");
    for _ in 0..5 {
        upload.write(bytes.clone()).await.unwrap();
    }
    assert_eq!(store.size("large").await.unwrap(), None);
    let (uploaded, digest) = (upload.finish().await.unwrap(), Digest::of(bytes.repeat(5)));
    assert_eq!(
        (
            uploaded.digest,
            store.scan("large", |_| Ok(())).await.unwrap()
        ),
        (digest, Some(digest))
    );
    // Azure quotes an ETag in the reply to a put but not in a listing.
    let bare = |e_tag: Option<String>| e_tag.unwrap().replace('"', "");
    assert_eq!(
        Vec::from_iter(
            store
                .list_all("")
                .await
                .unwrap()
                .into_iter()
                .map(|file| bare(file.e_tag))
        ),
        [bare(uploaded.e_tag)]
    );
}

async fn a_foreign_folder_is_left_alone(bench: &Bench) {
    let store = bench.store();
    store
        .put("data/runs/mine.parquet", "mine".into())
        .await
        .unwrap();
    assert!(
        ingest(&store, &bench.job("lab", 2))
            .await
            .unwrap_err()
            .to_string()
            .contains("it holds data/runs/mine.parquet")
    );
    assert!(gc(&Dataset::new(store.clone()), &eager(0)).await.is_err());
    assert_eq!(store.list_all("").await.unwrap().len(), 1);

    let store = bench.store();
    ingest(&store, &bench.job("lab", 2)).await.unwrap();
    store
        .put("data/runs/mine.parquet", "mine".into())
        .await
        .unwrap();
    gc(&Dataset::new(store.clone()), &eager(0)).await.unwrap();
    assert_eq!(store.size("data/runs/mine.parquet").await.unwrap(), Some(4));
}
