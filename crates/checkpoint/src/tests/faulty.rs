//! A store in memory whose requests fail, lose their replies or wait, as a test says.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartId, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
    memory::InMemory,
    multipart::{MultipartStore, PartId},
    path::Path,
};
use tokio::sync::Barrier;

#[derive(Clone)]
pub enum Fault {
    Refuse,
    /// The request takes effect, and then fails.
    LoseReply,
    /// Meets the test at the barrier twice before it goes on.
    Freeze(Arc<Barrier>),
}

/// Is given each request, such as `put log/0000000002`.
type Rule = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

#[derive(Clone, Default)]
pub struct Faulty {
    pub inner: Arc<InMemory>,
    pub overwrites: Arc<AtomicBool>,
    /// The unfinished uploads.
    pub uploads: Arc<Mutex<BTreeSet<MultipartId>>>,
    rule: Arc<Mutex<Option<Rule>>>,
}

impl Faulty {
    pub fn rule(&self, rule: impl FnMut(&str) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Some(Box::new(rule));
    }

    /// Hits the next request that starts with `prefix`.
    pub fn once(&self, prefix: &'static str, fault: Fault) {
        let mut fault = Some(fault);
        self.rule(move |request| fault.take_if(|_| request.starts_with(prefix)));
    }

    /// Runs `slow` up to the request that starts with `prefix`, then all of `fast`, then the rest.
    pub async fn overtake<T>(&self, prefix: &'static str, slow: impl Future<Output = T>, fast: impl Future) -> T {
        let barrier = Arc::new(Barrier::new(2));
        self.once(prefix, Fault::Freeze(barrier.clone()));
        let fast = async {
            barrier.wait().await;
            fast.await;
            barrier.wait().await;
        };
        tokio::join!(slow, fast).0
    }

    async fn pass<T>(&self, request: String, action: impl Future<Output = Result<T>>) -> Result<T> {
        let fault = self.rule.lock().unwrap().as_mut().and_then(|rule| rule(&request));
        match fault {
            None => return action.await,
            Some(Fault::Freeze(barrier)) => {
                barrier.wait().await;
                barrier.wait().await;
                return action.await;
            }
            Some(Fault::LoseReply) => drop(action.await),
            Some(Fault::Refuse) => {}
        }
        Err(Error::Generic { store: "faulty", source: "no answer".into() })
    }
}

#[async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let options = if self.overwrites.load(Ordering::SeqCst) { PutOptions::default() } else { options };
        self.pass(format!("put {path}"), self.inner.put_opts(path, payload, options)).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.pass(format!("get {path}"), self.inner.get_opts(path, options)).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let deletes = paths.and_then(move |path| {
            let this = this.clone();
            async move {
                let delete = object_store::ObjectStoreExt::delete(&this.inner, &path);
                this.pass(format!("delete {path}"), delete).await.map(|()| path.clone())
            }
        });
        deletes.boxed()
    }

    /// In reverse, since a listing has no order to rely on.
    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, prefix) = (self.clone(), prefix.cloned().unwrap_or_default());
        let listing = async move {
            let all = async { this.inner.list(Some(&prefix)).try_collect::<Vec<_>>().await };
            this.pass(format!("list {prefix}"), all).await
        };
        stream::once(listing).map_ok(|all| stream::iter(all.into_iter().rev().map(Ok))).try_flatten().boxed()
    }

    async fn put_multipart_opts(&self, path: &Path, options: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        self.inner.put_multipart_opts(path, options).await
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.inner.copy_opts(from, to, options).await
    }
}

#[async_trait]
impl MultipartStore for Faulty {
    async fn create_multipart(&self, path: &Path) -> Result<MultipartId> {
        let id = self.pass(format!("begin {path}"), self.inner.create_multipart(path)).await?;
        self.uploads.lock().unwrap().insert(id.clone());
        Ok(id)
    }

    async fn put_part(&self, path: &Path, id: &MultipartId, index: usize, data: PutPayload) -> Result<PartId> {
        self.pass(format!("part {path}"), self.inner.put_part(path, id, index, data)).await
    }

    async fn complete_multipart(&self, path: &Path, id: &MultipartId, parts: Vec<PartId>) -> Result<PutResult> {
        let done = self.pass(format!("complete {path}"), self.inner.complete_multipart(path, id, parts)).await;
        done.inspect(|_| _ = self.uploads.lock().unwrap().remove(id))
    }

    async fn abort_multipart(&self, path: &Path, id: &MultipartId) -> Result<()> {
        let done = self.pass(format!("abort {path}"), self.inner.abort_multipart(path, id)).await;
        done.inspect(|()| _ = self.uploads.lock().unwrap().remove(id))
    }
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

impl fmt::Debug for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
