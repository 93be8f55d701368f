//! The open documents, their projects, and the work that is owed on them.

use super::actions::Actions;
use super::diagnostics::Published;
use super::project::OpenProject;
use super::slack::Slack;
use super::uris::{self, Uris};
use super::{navigation, positions};
use crate::audit::{Scope, contained};
use crate::config::Overrides;
use crate::model::{Definition, Finding, Location};
use crate::source::read::{self, Unreadable};
use crate::source::{discover, paths, root};
use lsp_server::Message;
use lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, DidSaveTextDocumentParams,
    Hover, TextDocumentPositionParams,
};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Changes on disk come in bursts, and are read once one is over.
const PAUSE_AFTER_DISK_CHANGE: Duration = Duration::from_millis(200);

/// Paths are absolute and resolved.
pub struct Session {
    overrides: Arc<Overrides>,
    /// The editor's own, which serve as roots where nothing marks one.
    folders: Vec<PathBuf>,
    uris: Uris,
    documents: BTreeMap<PathBuf, Document>,
    projects: BTreeMap<PathBuf, OpenProject>,
    published: Published,
    edited: BTreeSet<PathBuf>,
    is_disk_stale: bool,
}

/// The part of a request for code actions that matters.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Selection {
    text_document: lsp_types::TextDocumentIdentifier,
    range: lsp_types::Range,
}

struct Document {
    version: i32,
    text: String,
    /// From its first change on. Until then it is as on disk, and what is known of that holds.
    slack: Option<Slack>,
}

impl Document {
    fn audited_text(&mut self) -> Result<String, Unreadable> {
        let plain = read::stream(self.text.as_bytes())?;
        Ok(if let Some(slack) = &mut self.slack { slack.pad(plain) } else { plain })
    }
}

impl Session {
    pub fn new(overrides: Arc<Overrides>) -> Self {
        Session {
            overrides,
            folders: Vec::new(),
            uris: Uris::default(),
            documents: BTreeMap::new(),
            projects: BTreeMap::new(),
            published: Published::default(),
            edited: BTreeSet::new(),
            is_disk_stale: false,
        }
    }

    pub fn add_folders<'a>(&mut self, uris: impl Iterator<Item = &'a str>) {
        self.folders.extend(uris.filter_map(|uri| self.uris.learn(uri)));
    }

    pub fn open(&mut self, DidOpenTextDocumentParams { text_document: opened }: DidOpenTextDocumentParams) {
        if let Some(path) = self.uris.learn(opened.uri.as_str()).filter(|path| paths::kind(path).is_some()) {
            self.documents.insert(path.clone(), Document { version: opened.version, text: opened.text, slack: None });
            self.edited.insert(path);
            self.is_disk_stale = true;
        }
    }

    pub fn change(&mut self, params: DidChangeTextDocumentParams) {
        let Some(path) = uris::resolve(params.text_document.uri.as_str()) else { return };
        let Some(Document { version, text, slack }) = self.documents.get_mut(&path) else { return };
        *version = params.text_document.version;
        slack.get_or_insert_default();
        for change in params.content_changes {
            let ends = change.range.map(|range| [range.start, range.end].map(|end| positions::offset(text, end)));
            let [start, end] = ends.unwrap_or([0, text.len()]);
            text.replace_range(start..end.max(start), &change.text);
        }
        self.edited.insert(path);
    }

    pub fn save(&mut self, params: DidSaveTextDocumentParams) {
        let path = uris::resolve(params.text_document.uri.as_str());
        self.edited.extend(path.filter(|path| self.documents.contains_key(path)));
        self.is_disk_stale = true;
    }

    pub fn close(&mut self, params: DidCloseTextDocumentParams) {
        let path = uris::resolve(params.text_document.uri.as_str());
        let Some((path, _)) = path.and_then(|path| self.documents.remove_entry(&path)) else { return };
        for (root, project) in &mut self.projects {
            project.workspace.tree.drop_overlay(&paths::relative(&path, root));
        }
        self.edited.insert(path);
        self.is_disk_stale = true;
    }

    /// A build writes thousands of files, none of which is an input.
    pub fn files_changed<'a>(&mut self, uris: impl Iterator<Item = &'a str>) {
        let is_tools = |path: PathBuf| {
            let mut inside = self.projects.keys().filter_map(|root| Some((root, path.strip_prefix(root).ok()?)));
            inside.next_back().is_some_and(|(root, path)| discover::is_in_tool_folder(root, path))
        };
        let paths: Vec<_> = uris.filter_map(uris::resolve).collect();
        if paths.is_empty() || !paths.into_iter().all(is_tools) {
            self.is_disk_stale = true;
        }
    }

    /// After how long a silence there is work to do.
    pub fn due_in(&self) -> Option<Duration> {
        if self.edited.is_empty() {
            self.is_disk_stale.then_some(PAUSE_AFTER_DISK_CHANGE)
        } else {
            Some(Duration::ZERO)
        }
    }

    /// Audits the projects that an edit lies in, or all of them if the disk has changed.
    pub fn catch_up(&mut self) -> Vec<Message> {
        let is_disk_stale = self.is_disk_stale;
        if is_disk_stale {
            self.read_disk();
        }
        self.each_project(|session, project| {
            let edited: Vec<_> = inside(&project.workspace.root, session.edited.iter()).collect();
            session.lay_over(&edited, project);
            if is_disk_stale || !edited.is_empty() {
                project.audit();
            }
        });
        self.publish()
    }

    pub fn answer_edits(&mut self) -> Vec<Message> {
        if self.edited.is_empty() { Vec::new() } else { self.catch_up() }
    }

    pub fn definition(&mut self, at: &TextDocumentPositionParams) -> Option<Vec<lsp_types::Location>> {
        let targets = self.targets(at)?;
        let mut locations: Vec<_> = targets.iter().filter_map(|(location, _)| self.uris.location(location)).collect();
        locations.dedup();
        Some(locations).filter(|locations| !locations.is_empty())
    }

    pub fn hover(&mut self, at: &TextDocumentPositionParams) -> Option<Hover> {
        navigation::hover(&self.targets(at)?)
    }

    /// For the findings that touch the range.
    pub fn actions(&self, Selection { text_document, range }: &Selection, takes_snippets: bool) -> Option<Vec<Value>> {
        let path = uris::resolve(text_document.uri.as_str())?;
        let (root, project) = self.projects.iter().rev().find(|(root, _)| path.starts_with(root))?;
        let path = paths::relative(&path, root);
        let is_here = |finding: &&Finding| {
            let own = Some(&finding.location).filter(|own| own.file.path == path).map(|own| self.uris.range(own));
            own.is_some_and(|own| own.start <= range.end && range.start <= own.end)
        };
        let document = &|at: &Location| self.documents.get(&at.absolute()).map(|document| document.text.as_str());
        let actions = Actions { uris: &self.uris, takes_snippets, document };
        Some(project.findings.iter().filter(is_here).flat_map(|finding| actions.of(finding)).collect())
    }

    fn targets(&mut self, at: &TextDocumentPositionParams) -> Option<Vec<(Location, Definition)>> {
        let path = uris::resolve(at.text_document.uri.as_str())?;
        let (root, project) = self.projects.iter_mut().rev().find(|(root, _)| path.starts_with(root))?;
        let position = self.uris.without_mark(&path, at.position);
        Some(navigation::targets(&mut project.workspace, &paths::relative(&path, root), position))
    }

    /// Finds the projects of the open documents, and reads what has changed in them.
    fn read_disk(&mut self) {
        self.is_disk_stale = false;
        let roots: BTreeSet<_> = self.documents.keys().filter_map(|path| self.root_of(path)).collect();
        // A project in the editor's folders is kept, since the user will be back.
        let is_home =
            |root: &Path| self.folders.iter().any(|folder| root.starts_with(folder) || folder.starts_with(root));
        self.projects.retain(|root, _| roots.contains(root) || is_home(root));
        for root in roots {
            self.projects.entry(root).or_insert_with_key(|root| OpenProject::new(root, self.overrides.clone()));
        }
        self.each_project(|session, project| {
            let open: Vec<_> = inside(&project.workspace.root, session.documents.keys()).collect();
            project.workspace.refresh(&Scope::from_iter(open.clone()));
            session.lay_over(&open, project);
        });
    }

    fn root_of(&self, path: &Path) -> Option<PathBuf> {
        let folder = path.parent()?;
        let given = self.overrides.root.as_deref().filter(|root| path.starts_with(root));
        let editors = || self.folders.iter().map(PathBuf::as_path).find(|root| path.starts_with(root));
        Some(given.or_else(|| root::marked(folder)).or_else(editors).unwrap_or(folder).to_owned())
    }

    fn lay_over(&mut self, paths: &[PathBuf], project: &mut OpenProject) {
        for path in paths {
            if let Some(document) = self.documents.get_mut(&project.workspace.root.join(path)) {
                project.workspace.overlay(path, document.audited_text());
            }
        }
    }

    /// A project on which foxaudit itself fails is read afresh at the next edit.
    fn each_project(&mut self, work: impl Fn(&mut Session, &mut OpenProject)) {
        let mut projects = std::mem::take(&mut self.projects);
        for (root, project) in &mut projects {
            if contained(|| work(self, project)).is_none() {
                *project = OpenProject::new(root, self.overrides.clone());
                project.report.errors.push(format!("the audit of {} failed, which is a bug", root.display()));
                self.is_disk_stale = true;
            }
        }
        self.projects = projects;
    }

    fn publish(&mut self) -> Vec<Message> {
        let marked = self.documents.iter().filter(|(_, document)| document.text.starts_with('\u{feff}'));
        self.uris.marked = marked.map(|(path, _)| path.clone()).collect();
        let version_of = |path: &Path| self.documents.get(path).map(|document| document.version);
        self.published.update(self.projects.values(), &std::mem::take(&mut self.edited), version_of, &self.uris)
    }
}

/// Those of `paths` that lie under `root`, relative to it.
fn inside<'a>(root: &Path, paths: impl Iterator<Item = &'a PathBuf>) -> impl Iterator<Item = PathBuf> {
    paths.filter_map(move |path| path.strip_prefix(root).ok().map(Path::to_owned))
}
