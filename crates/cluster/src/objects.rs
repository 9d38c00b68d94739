//! Whole objects as plain JSON: the one way to write to a cluster.
//!
//! Nothing here confines a request to the environment's namespaces, since a few shared objects lie
//! outside them. A caller that acts for a request gets its namespace from
//! [`crate::Cluster::check_in_scope`].

use funcboard_api::{Error, ErrorKind, Result, check_namespace};
use funcboard_kubernetes::{
    json::{items, name_of, namespace_of, set, text},
    resource::{Resource, api_root},
};
use http::Method;
use serde_json::{Value, json};

use crate::{Connection, connection::with_query};

#[derive(Clone, Copy)]
pub struct Objects<'a> {
    connection: &'a Connection,
    is_dry_run: bool,
}

fn collection(resource: &Resource, namespace: &str) -> Result<String> {
    if !namespace.is_empty() {
        check_namespace(namespace)?;
    }
    Ok(resource.collection(namespace))
}

/// RBAC's names may hold a colon, so this is wider than `check_name`.
fn path(resource: &Resource, namespace: &str, name: &str) -> Result<String> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_.:".contains(character);
    if name.is_empty() || name.starts_with('.') || !name.chars().all(is_allowed) {
        return Err(Error::invalid(
            format!("{name:?} is not the name of a {}.", resource.kind),
            "Use lower-case letters, digits and hyphens.",
        ));
    }
    Ok(format!("{}/{name}", collection(resource, namespace)?))
}

fn none_if_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// List items of built-in kinds lack their kind.
fn with_kind(resource: &Resource, mut object: Value) -> Value {
    set(&mut object, &["apiVersion"], resource.api_version.as_ref());
    set(&mut object, &["kind"], resource.kind.as_ref());
    object
}

impl<'a> Objects<'a> {
    pub(crate) fn new(connection: &'a Connection) -> Self {
        Self { connection, is_dry_run: false }
    }

    /// The server then checks each write and answers as it would, and stores nothing.
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    pub async fn get(
        self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>> {
        none_if_not_found(self.connection.get_json(&path(resource, namespace, name)?).await)
    }

    /// Returns `None` if the cluster does not have this kind. An empty namespace stands for all.
    pub async fn list(
        self,
        resource: &Resource,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Option<Vec<Value>>> {
        let path =
            with_query(&collection(resource, namespace)?, [("labelSelector", label_selector)]);
        let list = match self.connection.get_json::<Value>(&path).await {
            // Rights are checked before routing, so a kind that does not exist can be forbidden.
            Err(error)
                if error.kind == ErrorKind::Forbidden && !self.is_served(resource).await? =>
            {
                return Ok(None);
            }
            list => none_if_not_found(list)?,
        };
        Ok(list.map(|list| {
            items(&list["items"]).iter().map(|item| with_kind(resource, item.clone())).collect()
        }))
    }

    pub async fn create(self, resource: &Resource, object: &Value) -> Result<Value> {
        self.write(Method::POST, &collection(resource, namespace_of(object))?, object).await
    }

    /// Fails with a conflict unless the object still has the `resourceVersion` that it is sent with.
    pub async fn replace(self, resource: &Resource, object: &Value) -> Result<Value> {
        self.write(Method::PUT, &path(resource, namespace_of(object), name_of(object))?, object)
            .await
    }

    /// Applies a JSON merge patch. Returns `None` if there is no such object.
    pub async fn patch(
        self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Option<Value>> {
        none_if_not_found(self.write(Method::PATCH, &path(resource, namespace, name)?, patch).await)
    }

    /// Deletes this very object, and not a later one with the same name. It is not an error if the
    /// object has already gone.
    pub async fn delete(self, resource: &Resource, object: &Value) -> Result<()> {
        self.delete_with_preconditions(&["uid"], resource, object).await
    }

    /// Deletes as [`Self::delete`] does, but fails with a conflict if anything has written the
    /// object since it was read.
    pub async fn delete_version(self, resource: &Resource, object: &Value) -> Result<()> {
        self.delete_with_preconditions(&["uid", "resourceVersion"], resource, object).await
    }

    async fn delete_with_preconditions(
        self,
        fields: &[&str],
        resource: &Resource,
        object: &Value,
    ) -> Result<()> {
        let mut options =
            json!({"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": "Background"});
        for &field in fields {
            set(&mut options, &["preconditions", field], object["metadata"][field].clone());
        }
        // With a body, the server takes its options from there alone.
        if self.is_dry_run {
            options["dryRun"] = json!(["All"]);
        }
        let path = path(resource, namespace_of(object), name_of(object))?;
        none_if_not_found(self.write(Method::DELETE, &path, &options).await)?;
        Ok(())
    }

    async fn write(self, method: Method, path: &str, body: &Value) -> Result<Value> {
        // An unknown field would otherwise be dropped, with only a header to say so.
        let mut parameters = vec![("fieldManager", "funcboard"), ("fieldValidation", "Strict")];
        if self.is_dry_run {
            parameters.push(("dryRun", "All"));
        }
        self.connection.request_json(method, &with_query(path, parameters), body).await
    }

    pub async fn is_served(self, resource: &Resource) -> Result<bool> {
        Ok(self.discover(&resource.api_version, &resource.kind).await?.is_some())
    }

    /// Where the server keeps a kind, if it has it. Discovery is open to everyone.
    pub async fn discover(self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        api_version.splitn(2, '/').try_for_each(funcboard_api::check_name)?;
        let group =
            none_if_not_found(self.connection.get_json::<Value>(&api_root(api_version)).await)?
                .unwrap_or_default();
        let found = items(&group["resources"]).iter().find(|resource| {
            resource["kind"] == kind && funcboard_api::check_name(text(&resource["name"])).is_ok()
        });
        Ok(found.map(|found| Resource {
            api_version: api_version.to_owned().into(),
            kind: kind.to_owned().into(),
            plural: text(&found["name"]).to_owned().into(),
            is_namespaced: found["namespaced"] == true,
        }))
    }

    pub async fn resource_of(self, object: &Value) -> Result<Resource> {
        let api_version = text(&object["apiVersion"]);
        let kind = text(&object["kind"]);
        match Resource::of(object) {
            Some(known) => Ok(known.clone()),
            None => {
                self.discover(api_version, kind).await?.ok_or_else(|| not_served(api_version, kind))
            }
        }
    }

    /// Asks whether the user has this right. An empty namespace or name stands for any.
    pub async fn may(
        self,
        verb: &str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<bool> {
        self.review(None, verb, resource, namespace, name).await
    }

    /// Asks whether a ServiceAccount, given by its namespace and name, has this right. Few users
    /// may ask this.
    pub async fn account_may(
        self,
        account: (&str, &str),
        verb: &str,
        resource: &Resource,
        namespace: &str,
    ) -> Result<bool> {
        self.review(Some(account), verb, resource, namespace, "").await
    }

    async fn review(
        self,
        account: Option<(&str, &str)>,
        verb: &str,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<bool> {
        let attributes = json!({
            "group": resource.group(),
            "resource": resource.plural,
            "namespace": namespace,
            "name": name,
            "verb": verb,
        });
        let mut spec = json!({"resourceAttributes": attributes});
        let mut kind = "SelfSubjectAccessReview";
        if let Some((account_namespace, account)) = account {
            kind = "SubjectAccessReview";
            spec["user"] = json!(format!("system:serviceaccount:{account_namespace}:{account}"));
            spec["groups"] = json!([
                "system:authenticated",
                "system:serviceaccounts",
                format!("system:serviceaccounts:{account_namespace}")
            ]);
        }
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let path = format!("/apis/authorization.k8s.io/v1/{}s", kind.to_lowercase());
        let answer: Value = self.connection.request_json(Method::POST, &path, &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }

    /// Reads a path that is not an object, such as `/version`.
    pub async fn get_path(self, path: &'static str) -> Result<Value> {
        self.connection.get_json(path).await
    }
}

pub fn not_served(api_version: &str, kind: &str) -> Error {
    let next_step = match api_version.split('/').next().unwrap_or_default() {
        "serving.knative.dev" => "Install Knative with: funcboard install-knative",
        "sources.knative.dev" | "eventing.knative.dev" if api_version.ends_with("/v1") => {
            "Install Knative Eventing with: funcboard install-knative --eventing"
        }
        "gateway.networking.k8s.io" => "Install the Gateway API and a controller for it.",
        _ => "Correct the apiVersion, or install what defines that kind.",
    };
    Error::new(
        ErrorKind::NoKnative,
        format!("The cluster has no kind {kind} in {api_version}."),
        next_step,
    )
}
