//! Derives one revision after another, each after its parents.
//!
//! A pass over a revision takes each unchanged host's part from a parent, and derives the other hosts in parallel
//! groups. Only parsing shows that a file is unreadable, or that an entry names an older module. Then `stand_ins`
//! adds those files from earlier revisions, and a second pass derives the hosts that waited for them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use ahash::AHashMap;
use serde::Serialize;

use super::ancestry::{Ancestry, Relatives};
use super::context::RevisionContext;
use super::derived::{Derived, Part};
use super::floors::{Floors, OwnCosts};
use super::group::{self, Group};
use super::grouping::{self, ChangedHost};
use super::host_files::{HostFileCache, HostFiles};
use super::objects::{Objects, Uses};
use super::output::Output;
use super::versions::FileVersions;
use super::{Derivation, ModuleCache, RULES_VERSION, review, stand_ins};
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::parallel::{self, Jobs};
use crate::dataset::packs::{Packs, RevisionFiles};
use crate::dataset::parts::PartIds;
use crate::dataset::{DataFile, Dataset, Draft, Revision, SourceState};
use crate::model::finding::{Code, Finding};
use crate::model::layout::{FileKind, folder_of};
use crate::tables::rows::FileRow;

pub struct Deriver<'a> {
    dataset: Dataset,
    packs: Arc<Packs>,
    modules: &'a mut ModuleCache,
    host_files: HostFileCache,
    /// The last revision's, with the fingerprint of its modules.
    objects: Option<(Digest, Arc<Objects>)>,
    /// The last revision's, with the fingerprint of all that they depend on.
    floors: Option<(Digest, Arc<Floors>)>,
    versions: FileVersions,
    /// By id, each revision that was derived or looked into.
    known: HashMap<String, Arc<Derived>>,
    host_ids: PartIds,
    other_ids: PartIds,
    pub(super) output: Output,
}

pub struct Outcome {
    pub derived: Arc<Derived>,
    /// The part that lists its parts.
    pub contents: i64,
    /// The revisions off the branch that it takes measurements from.
    pub originals: Vec<String>,
    pub draws_on: Vec<String>,
    pub is_squash: bool,
}

/// One pass over a revision's hosts.
struct Pass {
    shared: Arc<RevisionContext>,
    host_files: HostFiles,
    /// By the host's name.
    hosts: BTreeMap<String, Arc<Part>>,
    /// What a second pass may be able to mend. The hosts that it touches are left out.
    trouble: Trouble,
}

#[derive(Default)]
struct Trouble {
    unreadable: BTreeSet<String>,
    unseen_modules: BTreeSet<Digest>,
}

/// What all passes over a revision have made.
#[derive(Default)]
struct NewParts {
    parts: Vec<Arc<Part>>,
    /// Findings about what the revision changed, which are not true of its children.
    findings: Vec<Finding>,
}

fn fingerprint(value: &impl Serialize) -> i64 {
    Digest::of_value(&(RULES_VERSION, value)).first_bits()
}

fn by_fingerprint<'a>(
    parts: impl DoubleEndedIterator<Item = &'a Arc<Part>>,
) -> AHashMap<i64, Arc<Part>> {
    // Of two with one fingerprint, the first counts.
    let usable = parts.rev().filter(|part| part.has_its_bytes());
    usable
        .map(|part| (part.fingerprint, part.clone()))
        .collect()
}

impl<'a> Deriver<'a> {
    pub async fn new(
        draft: &Draft,
        state: &SourceState,
        packs: Packs,
        modules: &'a mut ModuleCache,
    ) -> Result<Self> {
        let packs = Arc::new(packs);
        Ok(Self {
            dataset: draft.dataset().clone(),
            output: Output::new(draft, state, packs.clone()).await?,
            versions: FileVersions::load(draft.dataset(), state).await?,
            packs,
            modules,
            host_files: HostFileCache::default(),
            objects: None,
            floors: None,
            known: HashMap::new(),
            host_ids: PartIds::default(),
            other_ids: PartIds::default(),
        })
    }

    /// Gives the source's new partition.
    pub async fn finish(self) -> Result<DataFile> {
        self.output.finish().await
    }

    async fn derived(&mut self, revision: &Revision) -> Result<Arc<Derived>> {
        if let Some(known) = self.known.get(&revision.id) {
            return Ok(known.clone());
        }
        let loaded = Arc::new(Derived::load(&self.dataset, revision).await?);
        self.known.insert(revision.id.clone(), loaded.clone());
        Ok(loaded)
    }

    pub async fn derive(
        &mut self,
        revision: Derivation,
        mut kept: RevisionFiles,
        relatives: &Relatives<'_>,
    ) -> Result<Outcome> {
        let mut parents = Vec::new();
        for parent in relatives.parents(&revision.commit) {
            parents.push(self.derived(parent).await?);
        }
        let mut replaced = Vec::new();
        for revision in relatives.replaced() {
            replaced.push(self.derived(revision).await?);
        }
        // A stored revision has its stand-ins among its files already.
        let lenders = parents
            .iter()
            .chain(replaced.first())
            .filter(|_| relatives.stored.is_none());
        let lenders = Vec::from_iter(lenders.map(|lender| &lender.files));
        stand_ins::keep_host_names(&mut kept, &lenders);

        let inherited = by_fingerprint(parents.iter().flat_map(|parent| &parent.parts));
        let near = Ancestry::near(&revision.commit, parents.clone(), replaced.clone());
        let mut new = NewParts::default();
        let mut passes = Passes {
            revision: &revision,
            relatives,
            near: &near,
            inherited: &inherited,
            new: &mut new,
        };
        let mut pass = self.pass(&mut passes, &kept, false).await?;
        // Only parsing shows which files are unreadable and which modules are named, so seldom it takes a second pass.
        let Trouble {
            unreadable,
            mut unseen_modules,
        } = std::mem::take(&mut pass.trouble);
        if !unreadable.is_empty() || !unseen_modules.is_empty() {
            if relatives.stored.is_none() {
                stand_ins::hold_back(&mut kept, &unreadable, &lenders);
            }
            for earlier in relatives.newest_first() {
                if unseen_modules.is_empty() {
                    break;
                }
                stand_ins::add_timed_modules(
                    &mut kept,
                    &mut unseen_modules,
                    &self.derived(earlier).await?.files,
                );
            }
            pass = self.pass(&mut passes, &kept, true).await?;
        }

        let ancestry = &pass.shared.ancestry;
        let originals = ancestry.originals();
        let draws_on = ancestry.others();
        let is_squash = relatives
            .former_head
            .is_some_and(|former| ancestry.squashes(former, &revision.commit, &kept));
        let derived = Arc::new(self.assemble(pass, &kept, &inherited, &mut new).await?);
        let versions = self.versions.add(&derived, &parents);
        let contents = self
            .output
            .add_revision(&revision, derived.clone(), new.parts, versions);
        self.known.insert(derived.id.clone(), derived.clone());
        Ok(Outcome {
            derived,
            contents,
            originals,
            draws_on,
            is_squash,
        })
    }

    async fn objects(
        &mut self,
        revision: &Derivation,
        kept: &RevisionFiles,
    ) -> Result<Arc<Objects>> {
        let modules =
            kept.content_of(|kind| matches!(kind, FileKind::Module | FileKind::TimedModule));
        let key = Digest::of_value(&(modules, revision.repository()));
        if let Some((_, objects)) = self.objects.as_ref().filter(|(known, _)| *known == key) {
            return Ok(objects.clone());
        }
        let read = self.modules.read(&self.dataset, &self.packs, kept).await?;
        let objects = Arc::new(Objects::new(read, revision.repository()));
        self.objects = Some((key, objects.clone()));
        Ok(objects)
    }

    async fn floors(
        &mut self,
        context: Digest,
        revision: &Derivation,
        kept: &RevisionFiles,
        objects: &Objects,
    ) -> Result<Arc<Floors>> {
        if let Some((_, floors)) = self.floors.as_ref().filter(|(known, _)| *known == context) {
            return Ok(floors.clone());
        }
        let own = OwnCosts::read(&self.dataset, &self.packs, kept).await?;
        let floors = Arc::new(Floors::new(own, objects, &revision.declarations));
        self.floors = Some((context, floors.clone()));
        Ok(floors)
    }

    /// Unless it is the last, a pass stores no host that has trouble.
    async fn pass(
        &mut self,
        passes: &mut Passes<'_>,
        kept: &RevisionFiles,
        is_last: bool,
    ) -> Result<Pass> {
        let revision = passes.revision;
        let objects = self.objects(revision, kept).await?;
        let host_files = self
            .host_files
            .read(&self.dataset, &self.packs, kept)
            .await?;
        // It matters only to a declared mode, and must not otherwise enter the fingerprint.
        let is_only_file =
            revision.declarations.as_mode.is_some() && kept.of_kind(FileKind::Timing).count() == 1;
        let context = Digest::of_value(&(
            revision.declared,
            revision.keeps_format_1_conditions,
            is_only_file,
            objects.fingerprint,
            kept.content_of(|kind| kind == FileKind::Costs),
        ));

        let made = by_fingerprint(passes.new.parts.iter());
        let (mut hosts, mut changed, mut traced) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (name, files) in grouping::by_host(&revision.declarations, kept) {
            let inputs = files.iter().map(|file| {
                (
                    &file.file,
                    &file.folder,
                    file.digest,
                    file.size,
                    host_files.digest_for(&file.file),
                )
            });
            let fingerprint = fingerprint(&(context, name, Vec::from_iter(inputs)));
            if let Some(part) = passes.inherited.get(&fingerprint) {
                hosts.insert(name.to_owned(), part.clone());
                continue;
            }
            traced.extend(files.iter().copied());
            match made.get(&fingerprint) {
                Some(part) => {
                    hosts.insert(name.to_owned(), part.clone());
                }
                None => changed.push(ChangedHost {
                    name,
                    part: self.host_ids.take(),
                    fingerprint,
                    files,
                }),
            }
        }

        let shared = Arc::new(RevisionContext {
            revision: revision.clone(),
            ancestry: self.ancestry(passes, kept, &traced).await?,
            floors: self.floors(context, revision, kept, &objects).await?,
            objects,
            dataset: self.dataset.clone(),
            packs: self.packs.clone(),
        });
        let plans = grouping::groups(
            &shared.revision,
            &shared.ancestry,
            &host_files,
            changed,
            is_only_file,
        );
        let trouble = Trouble {
            unreadable: host_files.unreadable.clone(),
            ..Trouble::default()
        };
        let mut pass = Pass {
            shared: shared.clone(),
            host_files,
            hosts,
            trouble,
        };
        let mut jobs = Jobs::new(parallel::workers());
        for plan in plans {
            let mut earlier = Vec::new();
            for (ancestor, paths) in shared
                .ancestry
                .ancestors
                .iter()
                .zip(plan.earlier_paths(&shared.ancestry))
            {
                earlier.push(self.output.runs_of(ancestor, paths).await?);
            }
            let shared = shared.clone();
            for group in jobs
                .start(async move || group::derive(&shared, plan, earlier).await)
                .await?
            {
                self.take_in(group, &mut pass, passes.new, is_last).await?;
            }
        }
        for group in jobs.settle().await? {
            self.take_in(group, &mut pass, passes.new, is_last).await?;
        }
        Ok(pass)
    }

    async fn ancestry(
        &mut self,
        passes: &Passes<'_>,
        kept: &RevisionFiles,
        files: &[&FileRow],
    ) -> Result<Ancestry> {
        let mut ancestry = passes.near.clone();
        let search = passes.relatives.search(&passes.revision.commit);
        ancestry.find_gone_files(kept);
        if let Some(older) = search.before_reverted() {
            ancestry.add_before_reverted(self.derived(older).await?);
        }
        for file in files {
            if !ancestry.has_on_branch(file) {
                let candidates = self.versions.revisions_with(file);
                if let Some(older) = search.newest_ancestor(&candidates) {
                    ancestry.add_older(self.derived(older).await?);
                } else if !ancestry.has_original(file)
                    && let Some(original) = search.newest_left_behind(&candidates)
                {
                    ancestry.add_original(self.derived(original).await?);
                }
            }
            if ancestry.lacks_bytes_of(file) {
                let candidates = self.versions.revisions_with_bytes_of(file);
                let older = search.newest_ancestor(&candidates);
                if let Some(earlier) = older.or_else(|| search.newest_left_behind(&candidates)) {
                    let earlier = self.derived(earlier).await?;
                    ancestry.add_if_moved(earlier, older.is_some(), file, kept);
                }
            }
            ancestry.trace(file);
        }
        Ok(ancestry)
    }

    async fn take_in(
        &mut self,
        group: Group,
        pass: &mut Pass,
        new: &mut NewParts,
        is_last: bool,
    ) -> Result<()> {
        let mut stored = Vec::new();
        for host in group.hosts {
            let is_unreadable = |finding: &&Finding| finding.code == Code::UnreadableFile;
            let unreadable = Vec::from_iter(
                host.part
                    .findings
                    .iter()
                    .filter(is_unreadable)
                    .filter_map(|finding| finding.file.clone()),
            );
            let waits = host
                .part
                .files
                .iter()
                .any(|file| pass.host_files.is_unreadable_in(folder_of(&file.file)));
            if !is_last && (waits || !unreadable.is_empty() || !host.unseen_modules.is_empty()) {
                pass.trouble.unreadable.extend(unreadable);
                pass.trouble.unseen_modules.extend(host.unseen_modules);
                continue;
            }
            let part = Arc::new(host.part);
            pass.hosts.insert(host.name, part.clone());
            new.findings.extend(host.findings_of_the_change);
            stored.push(part);
        }
        new.parts.extend(stored.iter().cloned());
        self.output.add_runs(group.runs, &stored).await
    }

    /// Adds the parts that belong to no host.
    async fn assemble(
        &mut self,
        pass: Pass,
        kept: &RevisionFiles,
        inherited: &AHashMap<i64, Arc<Part>>,
        new: &mut NewParts,
    ) -> Result<Derived> {
        let Pass {
            shared,
            host_files,
            hosts,
            ..
        } = pass;
        let mut parts = Vec::from_iter(hosts.into_values());
        let mut findings = review::findings(&shared, &parts);
        findings.extend(host_files.findings);
        findings.extend(shared.floors.finding.clone());
        findings.append(&mut new.findings);
        let uses = Uses::of_all(
            parts
                .iter()
                .filter_map(|part| Some(&part.host.as_ref()?.summary.uses)),
        );

        let files_part = |is_wanted: fn(FileKind) -> bool| Part {
            fingerprint: fingerprint(&("files", kept.content_of(is_wanted))),
            files: kept
                .0
                .iter()
                .filter(|file| is_wanted(file.kind))
                .cloned()
                .collect(),
            ..Part::default()
        };
        let manifests = fingerprint(&("manifests", shared.objects.fingerprint, &uses));
        for mut part in [
            files_part(|kind| kind == FileKind::Module),
            files_part(|kind| !matches!(kind, FileKind::Module | FileKind::Timing)),
            Part {
                fingerprint: fingerprint(&("findings", &findings)),
                findings,
                ..Part::default()
            },
            Part {
                fingerprint: manifests,
                ..Part::default()
            },
        ] {
            if let Some(same) = inherited.get(&part.fingerprint) {
                parts.push(same.clone());
            } else if part.fingerprint == manifests
                || !part.files.is_empty()
                || !part.findings.is_empty()
            {
                part.id = self.other_ids.take();
                if part.fingerprint == manifests {
                    self.output
                        .add_manifests(part.id, shared.objects.tables(&uses)?)
                        .await?;
                }
                let part = Arc::new(part);
                new.parts.push(part.clone());
                parts.push(part);
            }
        }
        Ok(Derived {
            id: shared.revision.commit.id.clone(),
            files: RevisionFiles::sorted(
                parts.iter().flat_map(|part| &part.files).cloned().collect(),
            ),
            environments: Arc::new(uses.environments.into_iter().collect()),
            parts,
            unparted_runs: Vec::new(),
        })
    }
}

/// What the passes over one revision share.
struct Passes<'a> {
    revision: &'a Derivation,
    relatives: &'a Relatives<'a>,
    near: &'a Ancestry,
    /// The parents' parts, by their fingerprints.
    inherited: &'a AHashMap<i64, Arc<Part>>,
    new: &'a mut NewParts,
}
