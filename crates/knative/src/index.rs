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
    functions: HashMap<FunctionKey, BTreeMap<(Kind, String), Object>>,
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
        self.functions.entry(key.clone()).or_default().insert((id.0, id.2.clone()), object);
        self.owners.insert(id, key.clone());
        self.touched.insert(key);
    }

    pub fn remove(&mut self, object: &Object) {
        self.remove_id(&id_of(object));
    }

    /// Ends a list: drops the objects that it should have held and did not. `listed` has namespaces and names.
    pub fn retain_listed(&mut self, kind: Kind, namespace: Option<&str>, listed: &HashSet<(String, String)>) {
        let is_gone = |id: &&ObjectId| {
            id.0 == kind
                && namespace.is_none_or(|scope| scope == id.1)
                && !listed.contains(&(id.1.clone(), id.2.clone()))
        };
        let gone: Vec<_> = self.owners.keys().chain(self.events.keys()).filter(is_gone).cloned().collect();
        gone.iter().for_each(|id| self.remove_id(id));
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
        let (mut revisions, mut pods) = (Vec::new(), Vec::new());
        for object in objects.values() {
            match object {
                Object::Revision(revision) => revisions.push(&**revision),
                Object::Pod(pod) => pods.push(&**pod),
                _ => {}
            }
        }
        match objects.get(&(Kind::Service, key.name().to_owned()))? {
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
        let Some(key) = self.owners.remove(id) else { return };
        if let Some(objects) = self.functions.get_mut(&key) {
            objects.remove(&(id.0, id.2.clone()));
            if objects.is_empty() {
                self.functions.remove(&key);
            }
        }
        self.touched.insert(key);
    }
}

fn id_of(object: &Object) -> ObjectId {
    (object.kind(), object.metadata().namespace.clone(), object.metadata().name.clone())
}
