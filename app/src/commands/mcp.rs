//! `mergegate mcp`: tasks and verification for a coding agent, over stdio. It can approve nothing.

mod verifier;

use std::sync::Arc;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, Implementation, ServerCapabilities, ServerConfig};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde::Deserialize;
use tokio::sync::Mutex;

use self::verifier::Verifier;
use crate::exit::Failure;
use crate::local::{self, Local, LocalArgs, Question};
use crate::render::tasks;
use crate::telemetry::Telemetry;

const PAGE_BYTES: usize = 4000;
const INSTRUCTIONS: &str = "mergegate decides whether a change may merge. Read your task with get_task, do the work, and \
                            call verify until it passes. Its answer says who can lift each thing that blocks. Fix what \
                            the author can lift. Where a test of the base fails or is missing, fix the code unless the \
                            change is meant. When all that is left needs a person, stop, and tell them what and why.";

#[derive(Clone, clap::Args)]
pub struct Args {
    /// The GitHub login that will open the pull request, for rules that depend on it
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    console::set_colors_enabled(false);
    // Without a repository each tool says so itself.
    let _telemetry = Local::open(&args.local).ok().map(|local| Telemetry::for_local(&local.data_dir));
    let server =
        Server { args, last_verdict: Arc::default(), verifier: Arc::default(), tools: Server::tools() };
    let service = server.serve(rmcp::transport::stdio()).await.map_err(Failure::error)?;
    service.waiting().await.map_err(Failure::error)?;
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListTasks {
    /// Counted from 1.
    #[schemars(extend("format" = "int32"))]
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetTask {
    id: String,
    /// Counted from 1.
    #[schemars(extend("format" = "int32"))]
    page: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verify {
    /// The id of the task that you claim is done.
    task: Option<String>,
    /// Also plant faults in the changed code, and show those that no test notices.
    proof: Option<bool>,
    /// Run only this oracle or task. The result is then partial, and no verdict.
    only: Option<String>,
    /// Run the changed test files first, and stop at the first failure.
    fail_fast: Option<bool>,
    /// A later page of the last result. Nothing is run again.
    #[schemars(extend("format" = "int32"))]
    page: Option<usize>,
}

/// Text, and whether it reports a failure.
#[derive(Clone)]
struct Reply(String, bool);

#[derive(Clone)]
struct Server {
    args: Args,
    last_verdict: Arc<Mutex<Option<Reply>>>,
    verifier: Arc<Verifier>,
    tools: ToolRouter<Self>,
}

#[tool_router(router = tools)]
impl Server {
    /// List the repository's tasks: id, state and title.
    #[tool(annotations(read_only_hint = true))]
    async fn list_tasks(&self, Parameters(ListTasks { page }): Parameters<ListTasks>) -> CallToolResult {
        let found = self.args.local.with_local(local::tasks).await;
        Reply::of(found.map(|found| tasks::table(&found))).page(page)
    }

    /// Show one task: what is wanted, the command that verifies it, the paths that it may change, and how to claim it.
    #[tool(annotations(read_only_hint = true))]
    async fn get_task(&self, Parameters(GetTask { id, page }): Parameters<GetTask>) -> CallToolResult {
        let found = self.args.local.with_local(local::tasks).await;
        Reply::of(found.and_then(|found| local::find_task(&found, &id).map(tasks::details))).page(page)
    }

    /// Judge the working tree, uncommitted changes too, as the merge gate will. Anything but a pass is an error.
    /// If the call times out, the run goes on: call it again with the same arguments.
    #[tool(annotations(read_only_hint = true))]
    async fn verify(
        &self,
        Parameters(Verify { task, proof, only, fail_fast, page }): Parameters<Verify>,
        request: RequestContext<RoleServer>,
    ) -> CallToolResult {
        if page.is_none_or(|page| page == 1) {
            let question = Question {
                tasks: task.into_iter().collect(),
                author: self.args.author.clone(),
                proof: proof.unwrap_or_default(),
                only: only.into_iter().collect(),
                fail_fast: fail_fast.unwrap_or_default(),
                ..Question::default()
            };
            let answer = self.verifier.verify(&self.args.local, question, &request);
            let reply = request.ct.run_until_cancelled(answer).await;
            *self.last_verdict.lock().await = reply;
        }
        (self.last_verdict.lock().await.clone())
            .unwrap_or_else(|| Reply("There is no result yet; call verify without `page`.".into(), true))
            .page(page)
    }
}

#[tool_handler(router = self.tools)]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let server = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        server
            .with_server_info(Implementation::new("mergegate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }
}

impl Reply {
    fn of(result: Result<String, Failure>) -> Self {
        result.map_or_else(|failure| Self(failure.to_string(), true), |text| Self(text, false))
    }

    fn page(self, number: Option<usize>) -> CallToolResult {
        let (number, pages) = (number.unwrap_or(1), pages(&self.0));
        let Self(text, is_error) = match number.checked_sub(1).and_then(|index| pages.get(index)) {
            Some(page) if number < pages.len() => Self(
                format!("{page}\n[Page {number} of {}. For more, pass page={}.]", pages.len(), number + 1),
                self.1,
            ),
            Some(page) => Self((*page).to_owned(), self.1),
            None => Self(format!("There is no page {number}; the last is {}.", pages.len()), true),
        };
        let content = vec![ContentBlock::text(text)];
        if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
    }
}

/// Pages end at the end of a line, where there is one.
fn pages(mut text: &str) -> Vec<&str> {
    let mut pages = Vec::new();
    while text.len() > PAGE_BYTES {
        let most = text.floor_char_boundary(PAGE_BYTES);
        let (page, rest) = text.split_at(text[..most].rfind('\n').map_or(most, |end| end + 1));
        pages.push(page);
        text = rest;
    }
    pages.push(text);
    pages
}
