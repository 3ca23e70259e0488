//! A merge group passes if each member does on its own head, and then the group's own tree does.

use mergegate_oracles::{Executor, Observer, Queued, Request, prepare_group};

use super::fetcher::{Fetcher, off_thread};
use super::subject::{Group, Subject};
use super::work::{Decided, Mode, Part, blocked_by};

pub(super) struct GroupWork {
    /// In the queue's order.
    pub(super) members: Vec<Part>,
    pub(super) own: Part,
}

impl GroupWork {
    pub(super) async fn plan(
        fetcher: &mut Fetcher<'_>,
        subject: &Subject,
        group: &Group,
    ) -> Result<Self, String> {
        let (head, tip) = (fetcher.head(&group.own).await?, fetcher.tip(&group.own.target).await?);
        let (source, entries) =
            (fetcher.source(), group.queue.iter().map(|(entry, _)| entry.clone()).collect::<Vec<_>>());
        let own_head = head.clone();
        let order = off_thread(move || {
            let is_in = |entry: &String| {
                *entry == own_head || (source.has_landed(entry, &own_head) && !source.has_landed(entry, &tip))
            };
            let mut order: Vec<String> = entries.into_iter().filter(is_in).collect();
            let ahead_of = |entry: &String, all: &[String]| {
                all.iter().filter(|other| source.has_landed(other, entry)).count()
            };
            let all = order.clone();
            order.sort_by_cached_key(|entry| ahead_of(entry, &all));
            order.dedup();
            order
        });
        let (mut members, mut queued) = (Vec::new(), Vec::new());
        for entry in order.await? {
            for (_, member) in group.queue.iter().filter(|(commit, _)| *commit == entry) {
                let part = Part::plan(fetcher, subject, member).await?;
                queued.push((entry.clone(), part.request.clone()));
                members.push(part);
            }
        }
        let last = members.last().ok_or("the merge group has no open pull request")?;
        let request = Request { head: head.clone(), ..last.request.clone() };
        let (source, branch) = (fetcher.source(), request.context.trusted_branch.clone());
        let plan = off_thread(move || {
            let queued: Vec<Queued<'_>> =
                queued.iter().map(|(entry, request)| Queued { entry, request }).collect();
            prepare_group(&source, &queued).map_err(|error| blocked_by(error, &head, &branch))
        });
        let plan = plan.await?.map_err(|verdict| *verdict);
        let mode = Mode {
            target: group.own.target.name.clone(),
            of_target: last.mode.of_target,
            of_change: members.iter().all(|member| member.mode.of_change),
        };
        let request = plan.as_ref().map_or(request, |prepared| prepared.request().clone());
        Ok(Self { members, own: Part { pull: group.own.number, request, plan, attempts: Vec::new(), mode } })
    }

    pub(super) async fn run(self, executor: &dyn Executor, observer: Observer<'_>) -> Decided {
        for member in self.members {
            let pull = member.pull;
            let Decided { verdict, request, .. } = member.run(executor, observer).await;
            if verdict.status().blocks() {
                let verdict = verdict.blocking_group(&self.own.request.head, pull);
                return Decided { verdict, request, pull: Some(self.own.pull), results: Vec::new() };
            }
        }
        // What counts for a pull request is what its own head got.
        Decided { results: Vec::new(), ..self.own.run(executor, observer).await }
    }
}
