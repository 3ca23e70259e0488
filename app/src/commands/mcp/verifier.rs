//! Runs `verify` apart from the call that asks for it, since a client may give up on a call and make it again.

use std::os::unix::process::parent_id;
use std::time::Duration;

use mergegate_core::{CommitId, Status};
use mergegate_oracles::Event;
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Reply;
use crate::exit::Failure;
use crate::local::{Local, LocalArgs, Question, Run};
use crate::render::verdict;

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// Not every client says that it has given up. After this long, it may have.
const SURELY_WAITS: Duration = Duration::from_secs(30);
/// Where Claude Code and Codex put the id that their span of this call has.
const CALL_IDS: [&str; 2] = ["claudecode/toolUseId", "callId"];

/// The run whose reply no client is known to have got.
#[derive(Default)]
pub(super) struct Verifier(Mutex<Option<Pending>>);

struct Pending {
    asked: Asked,
    progress: watch::Receiver<Progress>,
    _task: AbortOnDropHandle<()>,
}

/// With the working copy and the base, as they were.
type Asked = (Question, CommitId, Option<CommitId>);

#[derive(Clone, Default)]
struct Progress {
    first_failure: Option<String>,
    reply: Option<Reply>,
}

impl Verifier {
    pub(super) async fn verify(
        &self,
        args: &LocalArgs,
        question: Question,
        call: &RequestContext<RoleServer>,
    ) -> Reply {
        let started = Instant::now();
        let mut progress = match self.start_or_join(args, question, call).await {
            Ok(progress) => progress,
            Err(failure) => return Reply::of(Err(failure)),
        };
        let mut notes = 0.0;
        let reply = loop {
            if let Some(reply) = progress.borrow_and_update().reply.clone() {
                break reply;
            } else if let Ok(Err(_)) = timeout(PROGRESS_EVERY, progress.changed()).await {
                break Reply(
                    "The run was stopped, since a later call of verify has taken its place.".into(),
                    true,
                );
            }
            let Progress { first_failure, reply } = progress.borrow().clone();
            // Only a client that has asked for progress may be sent any.
            if let Some(token) = call.meta.get_progress_token().filter(|_| reply.is_none()) {
                notes += 1.0;
                let message = first_failure.unwrap_or_else(|| "The checks are running.".into());
                let _ = call
                    .peer
                    .notify_progress(ProgressNotificationParam::new(token, notes).with_message(message))
                    .await;
            }
        };
        if started.elapsed() < SURELY_WAITS {
            self.0.lock().await.take_if(|pending| pending.progress.same_channel(&progress));
        }
        reply
    }

    async fn start_or_join(
        &self,
        args: &LocalArgs,
        question: Question,
        call: &RequestContext<RoleServer>,
    ) -> Result<watch::Receiver<Progress>, Failure> {
        let state = |local: &Local| {
            let base = local.base().and_then(|base| local.repo.resolve(&base));
            Ok((local.head(None)?.commit, base.ok()))
        };
        let (head, base) = args.with_local(state).await?;
        let (asked, mut pending) = ((question.clone(), head, base), self.0.lock().await);
        if let Some(same) = pending.as_ref().filter(|pending| pending.asked == asked) {
            return Ok(same.progress.clone());
        }
        *pending = None;
        let run = args.with_local(move |local| Run::prepare(local, &question)).await?;
        let told = |key: &str| call.meta.get(key).and_then(|value| value.as_str());
        told("traceparent").iter().for_each(|traceparent| run.watch().link_to(traceparent));
        // Gemini CLI tells nothing, but its spans name its process.
        let caller = CALL_IDS.into_iter().find_map(told).map(str::to_owned);
        run.watch().called_by(&caller.unwrap_or_else(|| format!("pid:{}", parent_id())));

        let (sender, progress) = watch::channel(Progress::default());
        let task = AbortOnDropHandle::new(tokio::spawn(finish(run, sender)));
        Ok(pending.insert(Pending { asked, progress, _task: task }).progress.clone())
    }
}

async fn finish(run: Run, progress: watch::Sender<Progress>) {
    let observer = |event: Event<'_>| {
        if let Event::Failed(result) = event {
            progress.send_modify(|progress| progress.first_failure = Some(verdict::first_failure(result)));
        }
    };
    let (record, logs) = run.finish(&observer).await;
    // The verdict first: the reader may never ask for the last page.
    let text = format!("{}\n\n{}", verdict::conclusion(&record), verdict::results(&record, logs.as_deref()));
    progress.send_modify(|progress| progress.reply = Some(Reply(text, record.verdict != Status::Pass)));
}
