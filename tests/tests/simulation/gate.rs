//! The real gate in this process: its lives and deaths, its routes and its disk.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::http::request::Builder;
use mergegate_gate::{Parts, Reconciler, Store, admin_routes, webhook_route};
use mergegate_tests::emulator::sign;
use mergegate_tests::harness::ADMIN_TOKEN;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::simulation::github::{Client, FULL_NAME};
use crate::simulation::jobs::Jobs;
use crate::simulation::pool::Commit;
use crate::simulation::world::{Sim, pause};

pub const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const WEBHOOK_SECRET: &str = "the-webhook-secret";

#[derive(Clone)]
pub struct Life {
    routes: Router,
    death: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    BeforeCall,
    AfterRead,
    /// GitHub has acted, and the gate has not heard so.
    AfterWrite,
}

#[derive(Clone, Copy)]
pub struct Crash {
    pub at: Step,
    /// How many such steps the gate survives.
    pub skips: u32,
}

impl Sim {
    /// With a full mirror, a story costs less. With an empty one, the gate has to fetch.
    pub fn lay_out_git(&self, with_full_mirror: bool) {
        let (pool, dir) = (self.stage.dir.path().join("pool.git"), self.dir.path());
        if with_full_mirror {
            fs::create_dir(dir.join("mirrors")).unwrap();
            std::os::unix::fs::symlink(pool, dir.join("mirrors/1.git")).unwrap();
        } else {
            git2::Repository::init_bare(dir.join("remote.git")).unwrap();
            let alternates = dir.join("remote.git/objects/info/alternates");
            fs::write(alternates, format!("{}/objects\n", pool.display())).unwrap();
        }
    }

    /// Starts the gate, and starts it again after each crash.
    pub async fn supervise(self: Arc<Self>) {
        loop {
            let store = match Store::open(self.dir.path()) {
                Ok(store) => store,
                Err(error) => {
                    assert!(self.world().referee.is_disk_full, "seed {}: {error}", self.seed);
                    self.tell(format!("the gate cannot start: {error}"));
                    self.forget_lock();
                    pause(5_000).await;
                    continue;
                }
            };
            let death = CancellationToken::new();
            let client = Arc::new(Client { sim: Arc::clone(&self), death: death.clone() });
            let reconciler = Reconciler::new(Parts {
                github: client.clone(),
                executor: Arc::new(Jobs(Arc::clone(&self))),
                clock: self.clone(),
                store,
                data_dir: self.dir.path().to_owned(),
                sweep_interval: SWEEP_INTERVAL,
                matures_after: Duration::MAX,
                public_url: None,
            });
            let routes = webhook_route(vec![WEBHOOK_SECRET.into()], reconciler.clone()).merge(admin_routes(
                Some(ADMIN_TOKEN.into()),
                reconciler.clone(),
                Router::new(),
            ));
            self.world().life = Some(Life { routes, death: death.clone() });
            death.run_until_cancelled(reconciler.run()).await;
            drop(reconciler);
            pause(10).await;
            assert_eq!(Arc::strong_count(&client), 1, "a task outlived the crash");
            self.forget_lock();
            let mut dice = self.dice("downtime");
            let longest = if dice.bool() { 2_000 } else { 40_000 };
            self.stall(dice.u64(..longest)).await;
            self.tell("the gate starts again");
        }
    }

    /// A sandbox that another story is just starting can hold the old lock for a moment.
    fn forget_lock(&self) {
        fs::remove_file(self.dir.path().join("serve.lock")).unwrap();
    }

    pub fn crash(&self) {
        let life = self.world().life.take();
        if let Some(life) = life {
            self.tell("the gate crashes");
            self.count("crashes");
            self.world().referee.is_disturbed = true;
            life.death.cancel();
        }
    }

    pub fn crash_if_due(&self, step: Step) {
        let Some(crash) = self.world().crash.take_if(|crash| crash.at == step) else { return };
        if let Some(skips) = crash.skips.checked_sub(1) {
            self.world().crash = Some(Crash { skips, ..crash });
            return;
        }
        if step == Step::AfterWrite {
            self.count("crashes between a write and its answer");
        }
        self.crash();
    }

    /// The database takes this many more rows; with `None`, any number. Followed by a crash, this is a
    /// crash between two transactions.
    pub async fn leave_room_for(&self, rows: Option<u32>) {
        let file = self.dir.path().join("gate.sqlite");
        // The one blocking thread puts this between two of the gate's transactions.
        let altered = tokio::task::spawn_blocking(move || {
            let db = rusqlite::Connection::open(file)?;
            let tables = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name != 'room'";
            let tables =
                db.prepare(tables)?.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
            let mut script = String::from("BEGIN;");
            for table in tables {
                for change in ["INSERT", "UPDATE"] {
                    script += &match rows {
                        None => format!("DROP TRIGGER {table}_{change};"),
                        Some(_) => format!(
                            "CREATE TRIGGER {table}_{change} AFTER {change} ON {table} BEGIN
                                 SELECT RAISE(ABORT, 'the disk is full') FROM room WHERE free = 0;
                                 UPDATE room SET free = free - 1;
                             END;"
                        ),
                    };
                }
            }
            script += &rows.map_or("DROP TABLE room;".into(), |rows| {
                format!("CREATE TABLE room AS SELECT {rows} AS free;")
            });
            db.execute_batch(&(script + "COMMIT;"))
        });
        altered.await.unwrap().unwrap();
    }

    /// Whether the gate acknowledged it.
    async fn request(&self, request: Builder, body: String) -> bool {
        let Some(Life { routes, death }) = self.world().life.clone() else { return false };
        let answer = routes.oneshot(request.body(Body::from(body)).unwrap());
        tokio::select! {
            biased;
            answer = answer => answer.unwrap().status().is_success(),
            // What takes no time gets its answer, so that no order is stored unknown to the referee.
            () = async { death.cancelled().await; pause(1).await } => false,
        }
    }

    pub async fn order(&self, route: &str, mut order: Value) -> bool {
        (order["by"], order["why"]) = ("owner".into(), "it is wanted".into());
        let request = Request::post(format!("/api/{route}")).header("content-type", "application/json");
        self.request(request.header("authorization", format!("Bearer {ADMIN_TOKEN}")), order.to_string())
            .await
    }

    pub fn send_webhook(self: &Arc<Self>, event: &'static str, mut payload: Value) {
        let (mut dice, weather) = (self.dice(payload.to_string()), self.world().weather);
        if self.strikes(&mut dice, weather.lost_webhook, "lost webhooks") {
            return self.tell("  its webhook is lost");
        }
        payload["installation"] = json!({ "id": 1 });
        payload["repository"] = json!({ "id": 1, "full_name": FULL_NAME });
        let first_id = dice.u64(..);
        for _ in 0..=u8::from(self.strikes(&mut dice, weather.doubled_webhook, "doubled webhooks")) {
            let is_late = self.strikes(&mut dice, weather.late_webhook, "late webhooks");
            let (lateness, transit) = (if is_late { dice.u64(..90_000) } else { 0 }, dice.u64(1..500));
            let request = Request::post("/webhook")
                .header("x-github-event", event)
                .header("x-github-delivery", first_id ^ dice.u64(..2))
                .header("x-hub-signature-256", sign(WEBHOOK_SECRET, payload.to_string()));
            let (sim, body) = (Arc::clone(self), payload.to_string());
            let rerun = payload["check_run"]["head_sha"].as_str().map(Commit::with_id);
            let review = payload["review"]["id"].as_u64().filter(|_| payload["action"] == "submitted");
            let sent_at = self.elapsed();
            tokio::spawn(async move {
                sim.stall(lateness).await;
                pause(transit).await;
                if sim.request(request, body).await {
                    sim.world().referee.reruns.extend(rerun.map(|head| (head, sent_at)));
                    sim.world().referee.past.delivered_reviews.extend(review);
                }
            });
        }
    }
}
