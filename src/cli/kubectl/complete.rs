//! Tab completion for `kubectl streamjob`. kubectl runs `kubectl_complete-streamjob` with the words
//! so far, the last one unfinished, and reads a candidate from each line.

use std::{ffi::OsString, process::ExitCode, time::Duration};

use clap::{Args, Command, FromArgMatches};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams},
};
use streamjob_api::{Savepoint, StreamJob};

use super::cluster::ConnectionOptions;
use crate::cli::{error::Error, output::print, words};

/// kubectl's directives to the shell.
const FILES: u8 = 0;
const NO_FILES: u8 = 4;

/// A key press must not hang on a cluster that is out of reach.
const TIMEOUT: Duration = Duration::from_secs(3);

pub async fn complete(command: Command, words: &[OsString]) -> Result<ExitCode, Error> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let (unfinished, typed) = words.split_last().map_or(("", &[][..]), |(last, typed)| (last, typed));
    let found = tokio::time::timeout(TIMEOUT, candidates(&command, typed, unfinished)).await;
    let (directive, found) = found.unwrap_or(Some(Vec::new())).map_or((FILES, Vec::new()), |found| (NO_FILES, found));
    let lines: String = found.iter().filter(|it| it.starts_with(unfinished)).map(|it| format!("{it}\n")).collect();
    print(&format!("{lines}:{directive}\n")).map(|()| ExitCode::SUCCESS)
}

/// `None` leaves it to the shell, which offers files.
async fn candidates(command: &Command, typed: &[String], unfinished: &str) -> Option<Vec<String>> {
    let operands = words::operands(command, typed);
    let verb = operands.first().and_then(|&index| command.find_subcommand(&typed[index]));
    let described = |name: String, help: Option<_>| help.map_or(name.clone(), |help| format!("{name}\t{help}"));
    let needs_job = verb.is_some_and(|verb| verb.get_positionals().any(|operand| operand.get_id() == "job"));
    Some(match (typed.last().and_then(|word| words::awaits_value(command, word)), verb) {
        (Some(option), _) => match option.get_long()? {
            "savepoint" if needs_job => names(typed, ApiResource::erase::<Savepoint>(&())).await.unwrap_or_default(),
            "kubeconfig" | "secret" | "against" | "state-dir" | "status-file" => return None,
            _ => option.get_possible_values().iter().map(|value| value.get_name().into()).collect(),
        },
        (None, None) => command.get_subcommands().map(|it| described(it.get_name().into(), it.get_about())).collect(),
        (None, Some(verb)) if unfinished.starts_with('-') => verb
            .get_arguments()
            .filter_map(|it| Some(described(format!("--{}", it.get_long()?), it.get_help())))
            .collect(),
        _ if !needs_job => return None,
        _ if operands.len() == 1 => names(typed, ApiResource::erase::<StreamJob>(&())).await.unwrap_or_default(),
        _ => Vec::new(),
    })
}

/// The names of these resources, in the cluster and namespace that the typed words choose.
async fn names(typed: &[String], resource: ApiResource) -> Option<Vec<String>> {
    let options = ["-n", "--namespace", "--context", "--kubeconfig"];
    let chosen = typed.iter().enumerate().filter(|&(index, word)| {
        options.iter().any(|option| word.starts_with(option) || index > 0 && typed[index - 1] == *option)
    });
    let parser = ConnectionOptions::augment_args(Command::new("")).no_binary_name(true);
    let connection =
        ConnectionOptions::from_arg_matches(&parser.try_get_matches_from(chosen.map(|(_, word)| word)).ok()?).ok()?;
    let cluster = connection.connect().await.ok()?;
    let api = Api::<DynamicObject>::namespaced_with(cluster.client, &cluster.namespace, &resource);
    Some(api.list_metadata(&ListParams::default()).await.ok()?.iter().map(ResourceExt::name_any).collect())
}
