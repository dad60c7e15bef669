//! The bucket as one process reaches it. It loses no object, but any request may go wrong, and the
//! process may die or freeze on either side of one.

use std::{collections::BTreeMap, fmt, future::pending};

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, path::Path,
};

use super::{
    coverage::Seen,
    faults,
    pod::Life,
    server::ProcessId,
    world::{RemovedGuard, Sim, World},
};

#[derive(Default)]
pub struct Bucket {
    objects: BTreeMap<Path, Bytes>,
    /// The highest entry that there has ever been.
    highest: u64,
    /// The entry that each process last tried to create.
    tried: BTreeMap<ProcessId, u64>,
}

impl Bucket {
    pub fn has(&self, path: &str) -> bool {
        self.objects.contains_key(&path.into())
    }
}

fn entry_number(path: &Path) -> Option<u64> {
    path.as_ref().strip_prefix("log/")?.parse().ok()
}

fn meta(path: &Path, bytes: &Bytes) -> ObjectMeta {
    let (location, size) = (path.clone(), bytes.len() as u64);
    ObjectMeta { location, size, last_modified: Default::default(), e_tag: None, version: None }
}

impl World {
    fn put(&mut self, id: ProcessId, path: &Path, bytes: &Bytes, create: bool) -> Result<()> {
        let number = entry_number(path);
        let overwrites =
            matches!(self.removed, Some(RemovedGuard::Overwrites | RemovedGuard::NoFence)) && number.is_some();
        self.bucket.tried.extend(number.map(|number| (id, number)));
        if create && self.bucket.objects.contains_key(path) && !overwrites {
            return Err(Error::AlreadyExists { path: path.to_string(), source: "it exists".into() });
        }
        if let Some(number) = number {
            self.trace(format_args!("process {id} writes {path}"));
            if number > self.bucket.highest {
                self.bucket.highest = number;
                self.check_entry(id, bytes);
                self.note_retained(bytes);
            } else if self.processes[id].life == Life::Alive {
                self.saw(Seen::WokeAfterCollection);
            }
        }
        self.bucket.objects.insert(path.clone(), bytes.clone());
        Ok(())
    }

    fn list(&self, id: ProcessId, prefix: &str) -> Vec<ObjectMeta> {
        let hides = matches!(self.removed, Some(RemovedGuard::HidesHigherEntries | RemovedGuard::NoFence));
        let horizon = self.bucket.tried.get(&id).copied().filter(|_| hides && self.history.has_claimed(id));
        let visible = |path: &Path| horizon.is_none() || entry_number(path) <= horizon;
        let objects = self.bucket.objects.iter().filter(|(path, _)| path.as_ref().starts_with(prefix) && visible(path));
        objects.map(|(path, bytes)| meta(path, bytes)).collect()
    }
}

impl Sim {
    /// Goes on once the process is not frozen, and never if it is over.
    pub async fn alive(&self, id: ProcessId) {
        loop {
            match self.with(|world| (world.processes[id].life, world.frozen_until(id).saturating_sub(world.now))) {
                (Life::Alive, 0) => return,
                (Life::Alive, frozen) => self.sleep(frozen..frozen + 1).await,
                _ => pending().await,
            }
        }
    }

    /// A point between two writes, at which the process may be slow, freeze or die.
    pub async fn fault_point(&self, id: ProcessId) {
        self.alive(id).await;
        let Some(draw) = self.with(|world| world.store_fault().then(|| world.random.u32(..16))) else { return };
        match draw {
            0 => self.with(|world| world.inject(world.processes[id].pod, Seen::WorkerCrashedBetweenWrites)),
            1 => self.with(|world| {
                let fault = if world.chance(0.2) { Seen::NodePaused } else { Seen::WorkerFrozen };
                faults::inject(world, world.processes[id].pod, fault);
            }),
            _ => self.sleep(1..600).await,
        }
        self.alive(id).await;
    }
}

#[derive(Clone)]
pub struct Store {
    pub sim: Sim,
    pub id: ProcessId,
}

impl Store {
    async fn request<T>(&self, act: impl Fn(&mut World) -> Result<T> + Send + 'static) -> Result<T> {
        let unanswered = || Err(Error::Generic { store: "simulated", source: "no answer".into() });
        self.sim.fault_point(self.id).await;
        let answer = self.sim.with(|world| {
            if world.faults.outage_until > world.now {
                return unanswered();
            }
            if !world.store_fault() {
                return act(world);
            }
            let faults =
                [Seen::StoreRefused, Seen::StoreReplyLost, Seen::StoreRequestRepeated, Seen::StoreWriteLandedLate];
            let fault = world.random.choice(faults).unwrap();
            world.saw(fault);
            match fault {
                Seen::StoreRequestRepeated => return act(world).and_then(|_| act(world)),
                Seen::StoreReplyLost => drop(act(world)),
                Seen::StoreWriteLandedLate => {
                    let end = world.fault_end(1..15_000);
                    world.at(end, move |world| drop(act(world)));
                }
                _ => {}
            }
            unanswered()
        });
        self.sim.fault_point(self.id).await;
        answer
    }

    /// A listing is no snapshot: it may come in two pages, and it has no order.
    async fn listing(self, prefix: Path) -> Result<Vec<ObjectMeta>> {
        let id = self.id;
        let page = move |world: &mut World| Ok(world.list(id, prefix.as_ref()));
        let mut objects = self.request(page.clone()).await?;
        if let Some(first_page) =
            self.sim.with(|world| world.store_fault().then(|| world.random.usize(..=objects.len())))
        {
            self.sim.with(|world| world.saw(Seen::StoreListingTorn));
            objects.truncate(first_page);
            let last = objects.last().map(|object| object.location.clone());
            self.sim.sleep(1..1000).await;
            let rest = self.request(page).await?.into_iter();
            objects.extend(rest.filter(|object| Some(&object.location) > last.as_ref()));
        }
        objects.reverse();
        Ok(objects)
    }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let (id, path, bytes, create) = (self.id, path.clone(), payload.into(), options.mode == PutMode::Create);
        self.request(move |world| world.put(id, &path, &bytes, create)).await?;
        Ok(PutResult { e_tag: None, version: None, extensions: Default::default() })
    }

    async fn get_opts(&self, path: &Path, _: GetOptions) -> Result<GetResult> {
        let wanted = path.clone();
        let found = self.request(move |world| Ok(world.bucket.objects.get(&wanted).cloned())).await?;
        let bytes = found.ok_or_else(|| Error::NotFound { path: path.to_string(), source: "no such key".into() })?;
        Ok(GetResult {
            meta: meta(path, &bytes),
            range: 0..bytes.len() as u64,
            payload: GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed()),
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |path: Path| {
            let store = store.clone();
            let delete = move |world: &mut World| {
                world.check_delete(path.as_ref());
                world.bucket.objects.remove(&path);
                Ok(path.clone())
            };
            async move { store.request(delete).await }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let listing = stream::once(self.clone().listing(prefix.cloned().unwrap_or_default()));
        listing.map_ok(|objects| stream::iter(objects).map(Ok)).try_flatten().boxed()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("no file is large enough to go up in parts")
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("the log lists no folders")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("the log has the store copy nothing")
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the bucket of pod {}", self.id)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
