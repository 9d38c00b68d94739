//! The objects that watches have delivered, grouped by function, with a record of which functions they touched.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use funcboard_api::FunctionKey;

use crate::{
    family::Family,
    object::{Event, Kind, Malformed, Object, SERVICE_LABEL},
};

/// Kind, namespace and name.
type ObjectId = (Kind, String, String);

#[derive(Default)]
pub struct Index {
    /// Sorted by kind and name. Most hold two objects, for which a map would be ten times the size.
    functions: HashMap<FunctionKey, Vec<Object>>,
    /// Of revisions and pods. A Service's own name is its function's.
    owners: HashMap<ObjectId, FunctionKey>,
    /// Events name no function, so only an index of a single function should be given any.
    events: BTreeMap<ObjectId, Event>,
    touched: BTreeSet<FunctionKey>,
}

pub enum Entry<'a> {
    Family(Family<'a>),
    Malformed(&'a Malformed),
}

impl Index {
    pub fn insert(&mut self, object: Object) {
        let id = id_of(&object);
        self.remove_id(&id);
        if let Object::Event(event) = object {
            self.events.insert(id, *event);
            return self.touch_all();
        }
        let metadata = object.metadata();
        let function = if id.0 == Kind::Service { Some(metadata.name.as_str()) } else { metadata.label(SERVICE_LABEL) };
        let Some(Ok(key)) = function.map(|name| FunctionKey::new(&metadata.namespace, name)) else { return };
        let objects = self.functions.entry(key.clone()).or_default();
        let (Ok(place) | Err(place)) = find(objects, id.0, &id.2);
        objects.insert(place, object);
        if id.0 != Kind::Service {
            self.owners.insert(id, key.clone());
        }
        self.touched.insert(key);
    }

    pub fn remove(&mut self, object: &Object) {
        self.remove_id(&id_of(object));
    }

    /// Ends a list: drops the objects that it should have held and did not. `listed` has namespaces and names.
    pub fn retain_listed(&mut self, kind: Kind, namespace: Option<&str>, listed: &HashSet<(String, String)>) {
        let objects = self.functions.values().flatten().filter(|object| object.kind() == kind).map(Object::metadata);
        let events = self.events.values().filter(|_| kind == Kind::Event).map(|event| &event.metadata);
        let in_scope = objects.chain(events).filter(|object| namespace.is_none_or(|scope| scope == object.namespace));
        let names = in_scope.map(|object| (object.namespace.clone(), object.name.clone()));
        let gone: Vec<_> =
            names.filter(|id| !listed.contains(id)).map(|(namespace, name)| (kind, namespace, name)).collect();
        for id in gone.iter() {
            self.remove_id(id);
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
        for object in objects {
            match object {
                Object::Revision(revision) => revisions.push(&**revision),
                Object::Pod(pod) => pods.push(&**pod),
                _ => {}
            }
        }
        match &objects[find(objects, Kind::Service, key.name()).ok()?] {
            Object::Service(service) => {
                let pods = pods_are_readable.then_some(pods);
                Some(Entry::Family(Family::gather(service, revisions, pods, self.events.values())))
            }
            Object::Malformed(malformed) => Some(Entry::Malformed(malformed)),
            _ => None,
        }
    }

    fn remove_id(&mut self, id: &ObjectId) {
        if self.events.remove(id).is_some() {
            self.touch_all();
        }
        let key = if id.0 == Kind::Service { FunctionKey::new(&id.1, &id.2).ok() } else { self.owners.remove(id) };
        let Some((objects, key)) = key.and_then(|key| Some((self.functions.get_mut(&key)?, key))) else { return };
        let Ok(place) = find(objects, id.0, &id.2) else { return };
        objects.remove(place);
        if objects.is_empty() {
            self.functions.remove(&key);
        }
        self.touched.insert(key);
    }
}

fn find(objects: &[Object], kind: Kind, name: &str) -> Result<usize, usize> {
    objects.binary_search_by(|object| (object.kind(), object.metadata().name.as_str()).cmp(&(kind, name)))
}

fn id_of(object: &Object) -> ObjectId {
    (object.kind(), object.metadata().namespace.clone(), object.metadata().name.clone())
}
