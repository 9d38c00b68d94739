//! The objects that watches have delivered, grouped by function, with a record of which functions
//! they touched.

use std::collections::{BTreeSet, HashMap, HashSet};

use compact_str::CompactString;
use funcboard_api::FunctionKey;

use crate::{
    family::Family,
    object::{Event, Kind, Malformed, Object, SERVICE_LABEL, workload_name},
};

#[derive(PartialEq, Eq, Hash)]
struct ObjectId {
    kind: Kind,
    namespace: CompactString,
    name: CompactString,
}

/// What an event is about: a namespace, and the name of a function or of a revision's workload.
type Subject = (CompactString, CompactString);

#[derive(Default)]
pub struct Index {
    /// Each function's objects are sorted by kind and name. Most functions have two, for which a
    /// map would be ten times the size.
    functions: HashMap<FunctionKey, Vec<Object>>,
    /// This finds a pod's function by the pod's name, and a revision's by its workload's name. A
    /// Service needs no entry, since it has its function's name.
    owners: HashMap<ObjectId, FunctionKey>,
    /// Events name no function, and can arrive before the revision that would tell which is meant.
    events: HashMap<Subject, Vec<Event>>,
    touched: BTreeSet<FunctionKey>,
}

pub enum Entry<'a> {
    Family(Box<Family<'a>>),
    Malformed(&'a Malformed),
}

impl Index {
    pub fn insert(&mut self, object: Object) {
        self.remove(&object);
        match object {
            Object::Event(event) => self.insert_event(*event),
            other => self.insert_under_function(other),
        }
    }

    fn insert_event(&mut self, event: Event) {
        let Some(subject) = subject_of(&event) else { return };
        self.touch_subject(&subject);
        let events = self.events.entry(subject).or_default();
        events.reserve_exact(1);
        events.push(event);
    }

    fn insert_under_function(&mut self, object: Object) {
        let Some(key) = function_of(&object) else { return };
        let id = id_of(&object);
        let entry = self.functions.entry(key);
        // The key that is already there is the one whose text is shared.
        let key = entry.key().clone();
        let objects = entry.or_insert_with(|| Vec::with_capacity(2));
        let (Ok(position) | Err(position)) = find(objects, id.kind, &id.name);
        objects.insert(position, object);
        if id.kind != Kind::Service {
            self.owners.insert(owner_id(&id), key.clone());
        }
        self.touched.insert(key);
    }

    pub fn remove(&mut self, object: &Object) {
        match object {
            Object::Event(event) => {
                if let Some(subject) = subject_of(event) {
                    self.retain_events(&subject, |other| {
                        other.metadata.name != event.metadata.name
                    });
                }
            }
            _ => self.remove_id(&id_of(object)),
        }
    }

    /// Ends a relist by dropping the objects that the list no longer holds. `listed` has the
    /// namespace and name of each object that it does hold.
    pub fn retain_listed(
        &mut self,
        kind: Kind,
        namespace: Option<&str>,
        listed: &HashSet<(String, String)>,
    ) {
        let is_in_scope = |other: &str| namespace.is_none_or(|scope| scope == other);
        if kind == Kind::Event {
            let subjects: Vec<_> =
                self.events.keys().filter(|subject| is_in_scope(&subject.0)).cloned().collect();
            for subject in subjects {
                self.retain_events(&subject, |event| {
                    listed.contains(&(subject.0.to_string(), event.metadata.name.clone()))
                });
            }
            return;
        }
        let mut gone = Vec::new();
        for object in self.functions.values().flatten() {
            let metadata = object.metadata();
            if object.kind() == kind
                && is_in_scope(&metadata.namespace)
                && !listed.contains(&(metadata.namespace.clone(), metadata.name.clone()))
            {
                gone.push(id_of(object));
            }
        }
        for id in &gone {
            self.remove_id(id);
        }
    }

    pub fn touch(&mut self, key: &FunctionKey) {
        if let Some((key, _)) = self.functions.get_key_value(key) {
            self.touched.insert(key.clone());
        }
    }

    pub fn touch_all(&mut self) {
        self.touched.extend(self.functions.keys().cloned());
    }

    /// The functions that may look different since the last call.
    pub fn take_touched(&mut self) -> BTreeSet<FunctionKey> {
        std::mem::take(&mut self.touched)
    }

    pub fn entry(&self, key: &FunctionKey, pods_are_readable: bool) -> Option<Entry<'_>> {
        let objects = self.functions.get(key)?;
        let mut revisions = Vec::new();
        let mut pods = Vec::new();
        let mut subjects = BTreeSet::from([key.name().to_owned()]);
        for object in objects {
            match object {
                Object::Revision(revision) => {
                    subjects.insert(workload_name(&revision.metadata.name));
                    revisions.push(&**revision);
                }
                Object::Pod(pod) => pods.push(&**pod),
                _ => {}
            }
        }
        let events = subjects
            .into_iter()
            .filter_map(|name| self.events.get(&(key.namespace().into(), name.into())));
        let service_position = find(objects, Kind::Service, key.name()).ok()?;
        match &objects[service_position] {
            Object::Service(service) => {
                let pods = if pods_are_readable { Some(pods) } else { None };
                let family = Family::gather(service, revisions, pods, events.flatten());
                Some(Entry::Family(Box::new(family)))
            }
            Object::Malformed(malformed) => Some(Entry::Malformed(malformed)),
            _ => None,
        }
    }

    fn retain_events(&mut self, subject: &Subject, is_kept: impl Fn(&Event) -> bool) {
        let Some(events) = self.events.get_mut(subject) else { return };
        let before = events.len();
        events.retain(is_kept);
        let has_changed = events.len() < before;
        if events.is_empty() {
            self.events.remove(subject);
        }
        if has_changed {
            self.touch_subject(subject);
        }
    }

    fn touch_subject(&mut self, (namespace, name): &Subject) {
        let workload =
            ObjectId { kind: Kind::Revision, namespace: namespace.clone(), name: name.clone() };
        if let Some(key) = self.owners.get(&workload) {
            self.touched.insert(key.clone());
        }
        if let Ok(key) = FunctionKey::new(namespace, name) {
            self.touch(&key);
        }
    }

    fn remove_id(&mut self, id: &ObjectId) {
        let key = if id.kind == Kind::Service {
            FunctionKey::new(&id.namespace, &id.name).ok()
        } else {
            self.owners.remove(&owner_id(id))
        };
        let Some(key) = key else { return };
        let Some(objects) = self.functions.get_mut(&key) else { return };
        let Ok(position) = find(objects, id.kind, &id.name) else { return };
        objects.remove(position);
        if objects.is_empty() {
            self.functions.remove(&key);
        }
        self.touched.insert(key);
    }
}

fn subject_of(event: &Event) -> Option<Subject> {
    let object = &event.involved_object;
    let name = if object.is_function() { object.name.clone() } else { object.workload()? };
    Some((event.metadata.namespace.as_str().into(), name.into()))
}

fn find(objects: &[Object], kind: Kind, name: &str) -> Result<usize, usize> {
    objects.binary_search_by(|object| {
        (object.kind(), object.metadata().name.as_str()).cmp(&(kind, name))
    })
}

fn function_of(object: &Object) -> Option<FunctionKey> {
    let metadata = object.metadata();
    let name = match object.kind() {
        Kind::Service => metadata.name.as_str(),
        _ => metadata.label(SERVICE_LABEL)?,
    };
    FunctionKey::new(&metadata.namespace, name).ok()
}

fn id_of(object: &Object) -> ObjectId {
    let metadata = object.metadata();
    ObjectId {
        kind: object.kind(),
        namespace: metadata.namespace.as_str().into(),
        name: metadata.name.as_str().into(),
    }
}

/// The object's key in [`Index::owners`].
fn owner_id(id: &ObjectId) -> ObjectId {
    let name =
        if id.kind == Kind::Revision { workload_name(&id.name).into() } else { id.name.clone() };
    ObjectId { kind: id.kind, namespace: id.namespace.clone(), name }
}
