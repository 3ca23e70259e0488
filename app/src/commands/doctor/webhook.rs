//! The App's webhook, and what became of its latest deliveries.

use mergegate_core::json::text;
use mergegate_gate::github::Inspection;
use serde_json::Value;

use super::findings::{Checks, Finding};
use crate::manifest::webhook_url;

const DELIVERIES_READ: usize = 30;
const SAME_SECRET: &str =
    "Give the App's webhook and `webhook_secret` the same secret, and restart the gate.";

/// `public_url` and `has_secret` are what the gate's own settings say.
pub async fn inspect(github: &Inspection, public_url: Option<&str>, has_secret: bool) -> Checks {
    let hook =
        github.webhook().await.map_or_else(Finding::from, |hook| settings(hook, public_url, has_secret));
    let sent = github.deliveries(DELIVERIES_READ).await.map_or_else(Finding::from, |all| deliveries(&all));
    vec![("webhook", hook), ("deliveries", sent)]
}

fn settings(hook: Option<Value>, public_url: Option<&str>, has_secret: bool) -> Finding {
    let wanted = webhook_url(public_url.unwrap_or("https://YOUR-HOST"));
    let set_url = format!("In the App's settings, turn the webhook on, with the URL {wanted}");
    let Some(hook) = hook.filter(|hook| !text(&hook["url"]).is_empty()) else {
        return Finding::problem("the App has no webhook, so only the sweep finds work", set_url);
    };
    let Ok(mut url) = url::Url::parse(text(&hook["url"])) else {
        return Finding::problem("its address is not a URL", set_url);
    };
    // A proxy's credentials may be in either.
    url.set_query(None);
    let _ = (url.set_username(""), url.set_password(None));
    if text(&hook["secret"]).is_empty() {
        Finding::problem("it has no secret on GitHub, so the gate refuses every delivery", SAME_SECRET)
    } else if !has_secret {
        Finding::problem("`webhook_secret` is not set, so the gate cannot start", SAME_SECRET)
    } else if hook["insecure_ssl"] == "1" || hook["insecure_ssl"] == 1 {
        let fix = "Enable SSL verification in the App's settings.";
        Finding::warning(format!("GitHub does not verify the certificate of {url}"), fix)
    } else if public_url.is_some() && url.as_str() != wanted {
        Finding::warning(format!("it goes to {url}, which is not under `public_url`"), set_url)
    } else {
        Finding::fine(format!("it goes to {url}, signed"))
    }
}

/// `all` is newest first.
fn deliveries(all: &[Value]) -> Finding {
    let failed = |delivery: &&Value| !matches!(delivery["status_code"].as_u64(), Some(200..300));
    let Some(latest) = all.first() else {
        let fix = "Push a branch to a repository that the App is installed on, and try again.";
        return Finding::unread("GitHub has sent none lately, so nothing shows that they arrive", fix);
    };
    let describe = |delivery: &Value| {
        let [event, at, status] = ["event", "delivered_at", "status"].map(|key| text(&delivery[key]));
        format!("`{event}` at {at} ({status})")
    };
    if failed(&latest) {
        let fix = format!("{} Then push a branch, or redeliver it from the App's settings.", cure(latest));
        return Finding::problem(format!("the latest failed: {}", describe(latest)), fix);
    }
    // GitHub pings a new App before its gate can be running.
    let failures: Vec<&Value> =
        all.iter().filter(failed).filter(|delivery| delivery["event"] != "ping").collect();
    let Some(last) = failures.first() else {
        return Finding::fine(format!("they arrive; the latest was {}", describe(latest)));
    };
    let (failed, all, example) = (failures.len(), all.len(), describe(last));
    Finding::warning(
        format!("the latest arrived, but {failed} of the last {all} failed, such as {example}"),
        format!("The sweep makes up for lost ones. If it goes on: {}", cure(last)),
    )
}

fn cure(delivery: &Value) -> &'static str {
    match delivery["status_code"].as_u64() {
        Some(401) => SAME_SECRET,
        Some(300..400 | 404 | 405) => "Make the webhook's URL lead to the gate's /webhook, with no redirect.",
        Some(413) => "Let the proxy in front of the gate pass bodies of 25 MiB.",
        Some(400..500) => "Let the proxy in front of the gate pass GitHub's requests unchanged.",
        Some(503) => "Check that the gate is running and has disk space; its log says why it refused.",
        _ => "Start `mergegate serve`, and check the DNS, firewall, certificate and proxy in front of it.",
    }
}
