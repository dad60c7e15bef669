//! The connection to the API server, and its errors explained for the user.

use std::path::PathBuf;

use kube::{
    Api, Client, Config,
    api::{ApiResource, DynamicObject},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use streamjob_api::StreamJob;

use crate::cli::error::Error;

/// Stands for the context's name where a pod's service account is used.
const IN_CLUSTER: &str = "in-cluster";

#[derive(clap::Args)]
pub struct ConnectionOptions {
    /// The job's namespace [default: the context's]
    #[arg(short, long, value_parser = name)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
    /// Suggested commands name the context even if it is the current one, which may change before they are run.
    #[arg(skip)]
    pub names_context: bool,
    /// The kubeconfig to use [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

/// Validates a name, since names go into request paths and label selectors unescaped.
pub fn name(text: &str) -> Result<String, &'static str> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let fits = text.starts_with(is_plain) && text.chars().all(|letter| is_plain(letter) || "-.".contains(letter));
    if fits { Ok(text.into()) } else { Err("a name has only lower-case letters, digits, hyphens and dots") }
}

/// `text` as one word of a command that is pasted into a shell.
pub fn word(text: &str) -> String {
    let plain = text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./:".contains(letter));
    if plain && !text.is_empty() { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    /// The name of the kubeconfig's context.
    pub context: String,
    server: String,
    /// `options`, without the namespace.
    cluster_options: String,
    /// The options that select this cluster and namespace, for the commands that messages suggest.
    pub options: String,
}

impl ConnectionOptions {
    pub async fn connect(&self) -> Result<Cluster, Error> {
        let (config, context) = self.config().await.map_err(|error| {
            let (cause, advice) = match error {
                KubeconfigError::LoadContext(name) => {
                    (format!("it has no context {name}"), "See: kubectl config get-contexts")
                }
                KubeconfigError::CurrentContextNotSet => {
                    ("it has no current context".into(), "Pass --context, or --kubeconfig FILE")
                }
                // The parser quotes the lines around the fault, which may hold keys.
                KubeconfigError::Parse(_) => ("it is malformed".into(), "See where with: kubectl config view"),
                error => (error.to_string(), "Set KUBECONFIG, or pass --kubeconfig FILE"),
            };
            Error::Input(format!("cannot use the kubeconfig: {cause}. {advice}"))
        })?;
        let namespace = self.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = Client::try_from(config)
            .map_err(|error| Error::Other(format!("cannot log in to {server}: {error}. Check the kubeconfig")))?;
        let named = self.context.as_ref().or(Some(&context).filter(|it| self.names_context && *it != IN_CLUSTER));
        let chosen = named.map(|context| format!(" --context {}", word(context)));
        let file = self.kubeconfig.as_ref().map(|file| format!(" --kubeconfig {}", word(&file.to_string_lossy())));
        let cluster_options = chosen.unwrap_or_default() + &file.unwrap_or_default();
        let options = format!("-n {}{cluster_options}", word(&namespace));
        Ok(Cluster { client, namespace, context, server, cluster_options, options })
    }

    /// With the name of its context.
    async fn config(&self) -> Result<(Config, String), KubeconfigError> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        match self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => {
                let context = self.context.clone().or(file.current_context.clone()).unwrap_or_default();
                Ok((Config::from_custom_kubeconfig(file, &options).await?, context))
            }
            // In a pod, its service account serves, unless the user pointed elsewhere.
            Err(error) if self.kubeconfig.is_some() || self.context.is_some() => Err(error),
            Err(error) if std::env::var_os("KUBECONFIG").is_some() => Err(error),
            Err(error) => Ok((Config::incluster().map_err(|_| error)?, IN_CLUSTER.into())),
        }
    }
}

impl Cluster {
    pub fn in_namespace(&self, namespace: &str) -> Self {
        let options = format!("-n {}{}", word(namespace), self.cluster_options);
        Self { namespace: namespace.into(), options, ..self.clone() }
    }

    /// Untyped, since a spec may be malformed or of a later release.
    pub fn jobs(&self) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &ApiResource::erase::<StreamJob>(&()))
    }

    /// Those of every namespace.
    pub fn all_jobs(&self) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), &ApiResource::erase::<StreamJob>(&()))
    }

    pub fn no_answer(&self, what: &str, cause: &str) -> Error {
        let advice = "Check the network, the context and your login";
        Error::Outage(format!("cannot {what}: no answer from {}: {cause}. {advice}", self.server))
    }

    /// Why we could not do `what`, such as "read StreamJob orders".
    pub fn explain(&self, what: &str, error: &kube::Error) -> Error {
        let Self { namespace, server, options, .. } = self;
        let kube::Error::Api(answer) = error else {
            let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            return self.no_answer(what, &causes.last().map(ToString::to_string).unwrap_or_default());
        };
        let message = answer.message.trim_end_matches('.');
        let subject = answer.details.as_ref().filter(|details| !details.name.is_empty());
        match (answer.code, subject) {
            (401, _) => {
                Error::Forbidden(format!("cannot {what}: {server} does not accept your credentials. Log in again"))
            }
            (403, _) => Error::Forbidden(format!("cannot {what}: {message}. Ask an administrator for that permission")),
            (404, Some(it)) => Error::NotFound(format!(
                "there is no {} in namespace {namespace}. See: kubectl get {} {options}",
                it.name, it.kind
            )),
            // A 404 names no object only if the server does not know the resource type at all.
            (404, None) => Error::Other(format!(
                "cannot {what}: {server} lacks the streamjob CRDs. Install the Helm chart, or choose another --context"
            )),
            (429 | 500.., _) => Error::Outage(format!("cannot {what}: {message}. Try again")),
            _ => Error::Other(format!("cannot {what}: {message}")),
        }
    }
}
