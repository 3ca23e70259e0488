//! What every page passes through: who asks, their turn, the layout, and the headers.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_LENGTH};
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use maud::html;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Instant, sleep, timeout};

use crate::layout;
use crate::page::{Page, Refusal};
use crate::parts::notice;
use crate::visit::{Site, Visit};

const SIGNED_IN_AT_ONCE: usize = 8;
const LONGEST_WAIT: Duration = Duration::from_secs(15);
const LONGEST_WORK: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_secs(2);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("x-robots-tag", "noindex, nofollow"),
];

/// Anonymous visitors are served one at a time, with a rest as long as the work after each. So however many
/// they are, they leave the machine to verdicts, and stand in no signed-in person's way.
struct Lane {
    site: Arc<Site>,
    anonymous: Arc<Semaphore>,
    signed_in: Arc<Semaphore>,
}

/// Puts the routes in a lane of their own.
pub fn framed(site: &Arc<Site>, routes: Router) -> Router {
    let (anonymous, signed_in) = (Semaphore::new(1).into(), Semaphore::new(SIGNED_IN_AT_ONCE).into());
    routes.layer(from_fn_with_state(Arc::new(Lane { site: Arc::clone(site), anonymous, signed_in }), serve))
}

async fn serve(State(lane): State<Arc<Lane>>, mut request: Request, next: Next) -> Response {
    let here = request.uri().path_and_query().map_or("", PathAndQuery::as_str);
    let visit = Visit::new(&lane.site, here, request.headers());
    request.extensions_mut().insert(visit.clone());
    let is_cross_site = request.headers().get("sec-fetch-site").is_some_and(|from| from != "same-origin");
    let response = match request.method().is_safe() {
        false if is_cross_site => Some(Refusal::stale_form().into_response()),
        // A body that drips in must not hold a turn.
        false => timeout(LONGEST_WORK, next.run(request)).await.ok(),
        true if visit.is_anonymous() => in_turn(&lane.anonymous, LONGEST_REST, next.run(request)).await,
        true => in_turn(&lane.signed_in, Duration::ZERO, next.run(request)).await,
    };
    let response = response.unwrap_or_else(|| Refusal::busy().into_response());

    let (mut head, body) = response.into_parts();
    let Some(mut page) = head.extensions.remove::<Page>() else { return Response::from_parts(head, body) };
    if let Some(why) = visit.why_unconfirmed() {
        let why = format!("Your access could not be confirmed: {why}");
        // Such a page says that there is nothing for this visitor to see.
        if page.offers_sign_in {
            head.status = StatusCode::SERVICE_UNAVAILABLE;
            page = Page::new(
                "Not available",
                Refusal::unavailable(format!("{why} Try again in a moment")).markup(),
            );
        } else {
            page.body = html! { (notice(&format!("{why} Something may be missing here."))) (page.body) };
        }
    }
    head.headers.remove(CONTENT_LENGTH);
    (head, layout::render(page, &visit)).into_response()
}

/// The work goes on if its visitor hangs up, as its queries and calls would, so that the turn covers them.
async fn in_turn<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    longest_rest: Duration,
    work: impl Future<Output = T> + Send + 'static,
) -> Option<T> {
    let turn = timeout(LONGEST_WAIT, Arc::clone(turns).acquire_owned()).await.ok()?.ok()?;
    let (done, result) = oneshot::channel();
    tokio::spawn(async move {
        let started = Instant::now();
        let _ = done.send(timeout(LONGEST_WORK, work).await.ok());
        sleep(started.elapsed().min(longest_rest)).await;
        drop(turn);
    });
    result.await.ok()?
}

pub async fn add_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.extend(
        HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))),
    );
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_turn_lasts_through_its_work_and_a_rest_even_if_the_visitor_hangs_up() {
        let (turns, second, started) = (Arc::new(Semaphore::new(1)), Duration::from_secs(1), Instant::now());
        assert!(timeout(second / 10, in_turn(&turns, LONGEST_REST, sleep(second))).await.is_err());
        let waited = in_turn(&turns, LONGEST_REST, async move { started.elapsed() }).await.unwrap();
        assert!(waited >= 2 * second, "{waited:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn those_who_would_wait_too_long_are_turned_away() {
        let turns = Arc::new(Semaphore::new(1));
        let visit = || in_turn(&turns, LONGEST_REST, sleep(LONGEST_WAIT));
        assert_eq!(tokio::join!(biased; visit(), visit()), (Some(()), None));
    }
}
