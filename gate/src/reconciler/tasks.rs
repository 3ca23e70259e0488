//! The slow steps of each check: fetching, planning and running. They go on beside the driver.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mergegate_git::GitError;
use mergegate_oracles::{Event as JobEvent, Executor, Memo, Watch, traceparent_of};
use tokio::sync::oneshot;
use tokio::sync::oneshot::error::TryRecvError;
use tokio_util::task::AbortOnDropHandle;

use super::error::{Fact, FactError};
use super::inbox::Inbox;
use super::inputs::{Inputs, Sources};
use super::machine::{Event, State};
use super::planning::plan;
use super::work::{Decided, Work};
use crate::github::CheckKey;

pub(super) struct Tasks {
    inbox: Arc<Inbox>,
    executor: Arc<dyn Executor>,
    preparing: BTreeMap<CheckKey, Task>,
    running: BTreeMap<CheckKey, Task>,
    /// What has run for each check, until a Re-run.
    memos: BTreeMap<CheckKey, Arc<Memo>>,
}

/// Dropping it stops the work, and loses its result.
struct Task {
    result: oneshot::Receiver<Event>,
    _handle: AbortOnDropHandle<()>,
}

impl Tasks {
    pub(super) fn new(inbox: Arc<Inbox>, executor: Arc<dyn Executor>) -> Self {
        Self { inbox, executor, preparing: BTreeMap::new(), running: BTreeMap::new(), memos: BTreeMap::new() }
    }

    pub(super) fn fetch(&mut self, sources: Sources) {
        let key = sources.subject.key.clone();
        let task = self.spawn(async move { Event::Fetched(sources.fetch().await) });
        self.preparing.insert(key, task);
    }

    pub(super) fn plan(&mut self, sources: Sources, inputs: Arc<Fact<Inputs>>) {
        let Sources { fetcher, view, subject } = sources;
        let (key, head, mirror) = (subject.key.clone(), subject.key.head, fetcher.mirror.clone());
        let task = self.spawn(async move {
            let planned = fetcher.read(move |source| {
                if !view.private {
                    mirror.remove_private_submodules().map_err(GitError::Io)?;
                }
                let mut work = plan(source, &subject, (*inputs).as_ref().map_err(Clone::clone)?)?;
                work.traceparent = traceparent_of(source, head);
                Ok(work)
            });
            Event::Planned(planned.await.flatten().unwrap_or_else(|error| Work::failed(head, &error)).into())
        });
        self.preparing.insert(key, task);
    }

    pub(super) fn run(&mut self, key: &CheckKey, work: Arc<Work>, watch: Arc<Watch>) {
        let memo =
            self.memos.entry(key.clone()).or_insert_with(|| Memo::new(Arc::clone(&self.executor)).into());
        let (memo, inbox, own_key) = (Arc::clone(memo), Arc::clone(&self.inbox), key.clone());
        let task = self.spawn(async move {
            let started = AtomicBool::new(false);
            let observer = |event: JobEvent<'_>| {
                watch.observe(event);
                let failure = match event {
                    JobEvent::Started(..) if !started.swap(true, Ordering::Relaxed) => None,
                    JobEvent::Failed(result) => Some(result.clone()),
                    _ => return,
                };
                inbox.post(|mail| mail.started.extend([(own_key.clone(), failure)]));
            };
            let decided = work.run(&*memo, &observer).await;
            Event::Decided(decided.unwrap_or_else(|| Decided::lost(own_key.head)).into())
        });
        self.running.insert(key.clone(), task);
    }

    pub(super) fn memo(&self, key: &CheckKey) -> Option<Arc<Memo>> {
        self.memos.get(key).cloned()
    }

    /// Its jobs will run again.
    pub(super) fn forget_evidence(&mut self, key: &CheckKey) {
        self.memos.remove(key);
    }

    /// Stops those of the check's tasks that the state no longer waits for.
    pub(super) fn follow(&mut self, state: &State, key: &CheckKey) {
        if !state.is_preparing(key) {
            self.preparing.remove(key);
        }
        if !state.is_running(key) {
            self.running.remove(key);
        }
    }

    /// Of the tasks that have ended. One that panicked gives an `error`.
    pub(super) fn take_results(&mut self) -> Vec<(CheckKey, Event)> {
        let mut results = Vec::new();
        let mut take =
            |key: &CheckKey, task: &mut Task, lost: &dyn Fn() -> Event| match task.result.try_recv() {
                Err(TryRecvError::Empty) => true,
                ended => {
                    results.push((key.clone(), ended.unwrap_or_else(|_| lost())));
                    false
                }
            };
        self.preparing.retain(|key, task| {
            take(key, task, &|| Event::Planned(Work::failed(key.head, &FactError::Panic).into()))
        });
        self.running.retain(|key, task| take(key, task, &|| Event::Decided(Decided::lost(key.head).into())));
        results
    }

    fn spawn(&self, work: impl Future<Output = Event> + Send + 'static) -> Task {
        let ((sender, result), inbox) = (oneshot::channel(), Arc::clone(&self.inbox));
        let handle = tokio::spawn(async move {
            if sender.send(work.await).is_ok() {
                inbox.wake();
            }
        });
        Task { result, _handle: AbortOnDropHandle::new(handle) }
    }
}
