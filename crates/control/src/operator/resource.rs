//! Reading a stored `StreamJob` field by field, so that a malformed one harms only itself.

use std::sync::Arc;

use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
};
use streamjob_api::{RESTARTED_AT, Spec, Status, StreamJob, parse, protocol::JobId};

use super::pod::check_for_cluster;
use crate::recovery::{Job, SavepointState, is_readable};

/// The namespace and name of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

impl Name {
    pub fn of(object: &impl Resource) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }
}

pub fn api(client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
    let resource = ApiResource::erase::<StreamJob>(&());
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}

/// A job at one `resourceVersion`.
#[derive(Clone, Debug)]
pub struct StoredJob {
    pub job: Job,
    pub version: String,
}

impl StoredJob {
    /// `None` for a job that is to be left alone: one that is being deleted, whose pods go with it,
    /// or one whose status we cannot read, and would destroy.
    pub fn read(object: &DynamicObject) -> Option<Self> {
        let Name { namespace, name } = Name::of(object);
        let (spec, status) = (&object.data["spec"], &object.data["status"]);
        let status = parse::<Option<Status>>("status", status).map(Option::unwrap_or_default);
        let Some(status) = status.ok().filter(is_readable) else {
            tracing::error!(
                namespace,
                job = name,
                "cannot read the job's status, which a later release may have written"
            );
            return None;
        };
        let job = Job {
            id: JobId { namespace, name, uid: object.uid()? },
            generation: object.metadata.generation.unwrap_or_default(),
            spec: parse("spec", spec).and_then(|spec: Spec| {
                spec.validate()?;
                check_for_cluster(&spec).map(|()| spec)
            }),
            suspend: spec["suspend"] == true,
            restarted_at: object.annotations().get(RESTARTED_AT).cloned(),
            status,
            savepoint: SavepointState::Absent,
            refusal: None,
        };
        object.metadata.deletion_timestamp.is_none().then_some(Self { job, version: object.resource_version()? })
    }
}

/// A [`StoredJob`] as the cache holds it. As JSON text it takes a tenth of the memory.
#[derive(Clone)]
pub struct CachedJob {
    pub uid: String,
    pub version: String,
    json: Arc<str>,
}

impl CachedJob {
    pub fn of(object: &DynamicObject) -> Option<Self> {
        let (StoredJob { job, version }, mut object) = (StoredJob::read(object)?, object.clone());
        object.metadata.managed_fields = None;
        object.annotations_mut().retain(|name, _| name == RESTARTED_AT);
        Some(Self { uid: job.id.uid, version, json: serde_json::to_string(&object).ok()?.into() })
    }

    pub fn decode(self) -> Option<StoredJob> {
        StoredJob::read(&serde_json::from_str(&self.json).ok()?)
    }
}
