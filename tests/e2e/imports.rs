//! The shape of the code: no files import each other, and `control` needs no SQL engine.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::Command,
};

use syn::{Item, UseTree, visit::Visit};

type Segments = Vec<String>;

/// One file, without its tests.
#[derive(Default)]
struct Module {
    file: PathBuf,
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    mentioned: BTreeSet<Segments>,
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_reexport: bool) {
        let (item, name) = match tree {
            UseTree::Path(next) => {
                path.push(next.ident.to_string());
                return self.import(path, &next.tree, is_reexport);
            }
            UseTree::Group(all) => return all.items.iter().for_each(|one| self.import(path.clone(), one, is_reexport)),
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(one) => (&one.ident, None),
            UseTree::Rename(one) => (&one.ident, Some(one.rename.to_string())),
        };
        path.extend((item != "self").then(|| item.to_string()));
        self.mentioned.extend((!is_reexport).then(|| path.clone()));
        self.imported.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(module) if module.ident == "tests" => return,
            Item::Use(import) => {
                return self.import(vec![], &import.tree, !matches!(import.vis, syn::Visibility::Inherited));
            }
            Item::Const(item) => Some(&item.ident),
            Item::Enum(item) => Some(&item.ident),
            Item::Fn(item) => Some(&item.sig.ident),
            Item::Static(item) => Some(&item.ident),
            Item::Struct(item) => Some(&item.ident),
            Item::Trait(item) => Some(&item.ident),
            Item::Type(item) => Some(&item.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        syn::visit::visit_item(self, item);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Segments = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        // A single name in lower case may be a variable.
        if segments.len() > 1 || segments[0].starts_with(char::is_uppercase) {
            self.mentioned.insert(segments);
        }
        syn::visit::visit_path(self, path);
    }
}

/// A crate's modules, by their path.
#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(&mut self, folder: &Path, at: &[String]) {
        for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
            let path =
                if ["lib", "mod"].contains(&&*name) { at.to_vec() } else { [at, std::slice::from_ref(&name)].concat() };
            if name != "tests" && file.is_dir() {
                self.read(&file, &path);
            } else if name != "tests" && file.extension().is_some_and(|extension| extension == "rs") {
                let syntax = syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap();
                self.0.entry(path).or_insert(Module { file, ..Module::default() }).visit_file(&syntax);
            }
        }
    }

    /// The file that defines the item which `path` names in the module `at`, if it is in this crate.
    fn resolve(&self, at: &[String], path: &[String], depth: usize) -> Option<&Path> {
        let (module, (name, rest)) = (self.0.get(at).filter(|_| depth < 12)?, path.split_first()?);
        let child = [at, std::slice::from_ref(name)].concat();
        match name.as_str() {
            "crate" => self.resolve(&[], rest, depth),
            "self" => self.resolve(at, rest, depth),
            "super" => self.resolve(at.split_last()?.1, rest, depth),
            _ if !rest.is_empty() && self.0.contains_key(&child) => self.resolve(&child, rest, depth),
            _ if module.defined.contains(name) => Some(&module.file),
            _ => match module.imported.get(name) {
                Some(full) => self.resolve(at, &[full, rest].concat(), depth + 1),
                None => module.globs.iter().find_map(|glob| self.resolve(at, &[glob, path].concat(), depth + 4)),
            },
        }
    }

    /// The imports that lie on a cycle.
    fn cycles(&self) -> Vec<String> {
        let mut imports = BTreeMap::new();
        for (at, module) in &self.0 {
            let found = module.mentioned.iter().filter_map(|path| Some((self.resolve(at, path, 0)?, path)));
            imports.extend(found.filter(|(to, _)| *to != module.file).map(|(to, path)| ((&*module.file, to), path)));
        }
        let reaches = |from: &Path, goal: &Path| {
            let (mut seen, mut waiting) = (BTreeSet::new(), vec![from]);
            while let Some(file) = waiting.pop() {
                waiting
                    .extend(imports.keys().filter(|(from, to)| *from == file && seen.insert(*to)).map(|(_, to)| *to));
            }
            seen.contains(goal)
        };
        let cyclic = imports.iter().filter(|((from, to), _)| reaches(to, from));
        cyclic
            .map(|((from, to), path)| format!("{} -> {} ({})", from.display(), to.display(), path.join("::")))
            .collect()
    }
}

#[test]
fn no_files_import_each_other() {
    let crates = std::fs::read_dir("crates").unwrap().map(|entry| entry.unwrap().path().join("src"));
    let cycles = crates.chain(["src".into()]).flat_map(|folder: PathBuf| {
        let mut modules = Crate::default();
        modules.read(&folder, &[]);
        assert!(modules.0.len() > 1, "{} has no modules", folder.display());
        modules.cycles()
    });
    let cycles: Vec<_> = cycles.collect();
    assert!(cycles.is_empty(), "these imports form cycles:\n{}", cycles.join("\n"));
}

#[test]
fn each_crate_builds_without_what_it_must_not_know() {
    for (name, unwanted) in [
        ("control", &["arrow", "datafusion", "rdkafka", "timely"][..]),
        ("state", &["datafusion", "timely"]),
        ("sql", &["rdkafka", "streamjob-checkpoint", "timely"]),
        ("connectors", &["datafusion", "timely"]),
    ] {
        let arguments = format!("tree --frozen --prefix none --format {{p}} --package streamjob-{name}");
        let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
        let tree = String::from_utf8(output.stdout).unwrap();
        let needed: BTreeSet<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(needed.contains("streamjob-api"), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(unwanted.iter().find(|other| needed.contains(*other)), None, "{name}");
    }
}
