//! A store that misbehaves on purpose.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::stream;
use futures::stream::{BoxStream, StreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// The call fails and does nothing.
    Refused,
    /// The call is carried out, but fails all the same.
    ReplyLost,
    /// This call and all later ones fail, so nothing is cleaned up, as after a crash.
    Outage,
    /// This and all later writes fail, while reads and deletes go on.
    FullDisk,
    /// A conditional put lands, and the client's own retry is told that the name is taken.
    RetriedPut,
    /// The first put of a snapshot is told "taken" though nothing is there, as by S3's 409.
    FalseConflict,
    IgnoresConditions,
}

#[derive(Debug)]
pub struct Plan {
    pub fault: Fault,
    /// The number of the call to strike at, from 0, among those that the fault can strike.
    pub at: usize,
    pub calls: AtomicUsize,
    pub has_struck: AtomicBool,
}

impl Plan {
    pub fn new(fault: Fault, at: usize) -> Arc<Self> {
        Arc::new(Self {
            fault,
            at,
            calls: AtomicUsize::new(0),
            has_struck: AtomicBool::new(false),
        })
    }
}

#[derive(Debug, Clone)]
pub struct Faulty(pub Arc<dyn ObjectStore>, pub Arc<Plan>);

fn injected() -> Error {
    Error::Generic {
        store: "test",
        source: "injected fault".into(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Read,
    Write,
    Delete,
}

impl Faulty {
    async fn call<T>(&self, kind: Call, call: impl Future<Output = Result<T>>) -> Result<T> {
        let plan = &self.1;
        // A read whose reply is lost is a refused one, so striking it would only repeat a case.
        let is_exposed = match plan.fault {
            Fault::ReplyLost => kind != Call::Read,
            Fault::FullDisk => kind == Call::Write,
            _ => true,
        };
        if !is_exposed {
            return call.await;
        }
        let number = plan.calls.fetch_add(1, Ordering::SeqCst);
        match plan.fault {
            Fault::Refused if number == plan.at => {}
            Fault::ReplyLost if number == plan.at => {
                let _ = call.await;
            }
            Fault::Outage | Fault::FullDisk if number >= plan.at => {}
            _ => return call.await,
        }
        plan.has_struck.store(true, Ordering::SeqCst);
        Err(injected())
    }
}

impl std::fmt::Display for Faulty {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Faulty")
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        location: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let is_commit = options.mode == PutMode::Create && location.as_ref().contains("_snapshots");
        let taken = || Error::AlreadyExists {
            path: location.to_string(),
            source: "injected".into(),
        };
        let strikes = || is_commit && !self.1.has_struck.swap(true, Ordering::SeqCst);
        match self.1.fault {
            Fault::IgnoresConditions => self.0.put(location, payload).await,
            Fault::RetriedPut if strikes() => self
                .0
                .put_opts(location, payload, options)
                .await
                .and(Err(taken())),
            Fault::FalseConflict if strikes() => Err(taken()),
            _ => {
                self.call(Call::Write, self.0.put_opts(location, payload, options))
                    .await
            }
        }
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.call(Call::Write, self.0.put_multipart_opts(location, options))
            .await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.call(Call::Read, self.0.get_opts(location, options))
            .await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |location: Result<Path>| {
            let this = this.clone();
            async move {
                let location = location?;
                this.call(Call::Delete, this.0.delete(&location))
                    .await
                    .map(|()| location)
            }
        };
        locations.then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, listing) = (self.clone(), self.0.list(prefix));
        let listing = async move { this.call(Call::Read, async { Ok(listing) }).await };
        futures::TryStreamExt::try_flatten(stream::once(listing)).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.call(Call::Read, self.0.list_with_delimiter(prefix))
            .await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.call(Call::Write, self.0.copy_opts(from, to, options))
            .await
    }
}
