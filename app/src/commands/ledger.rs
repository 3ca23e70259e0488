//! `mergegate ledger`: the gate's record, as JSON Lines.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use mergegate_gate::ledger::Entry;
use reqwest::Method;

use crate::admin::{AdminArgs, field};
use crate::exit::Failure;
use crate::settings::BadValue;
use crate::terminal::show;

#[derive(clap::Args)]
#[command(mut_arg("repository", |arg| arg.help("Only this repository's entries [default: all]")))]
pub struct Args {
    /// Only entries from this date or time on, such as 2027-01-15
    #[arg(long, value_name = "DATE", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only entries with a higher `seq`, to go on from an earlier export
    #[arg(long, value_name = "SEQ", default_value = "0")]
    after: u64,
    #[command(flatten)]
    admin: AdminArgs,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let mut after = args.after;
    loop {
        let query = [
            ("repository", args.admin.named_repository().unwrap_or_default().to_owned()),
            ("since", args.since.unwrap_or_default().to_string()),
            ("after", after.to_string()),
        ];
        let page = args.admin.call(Method::GET, "ledger", |request| request.query(&query)).await?;
        let entries: Vec<Entry> = field(&page, "entries")?;
        let Some(last) = entries.last().filter(|last| last.seq > after) else { return Ok(()) };
        after = last.seq;
        for entry in &entries {
            show(serde_json::to_string(entry).map_err(Failure::error)?);
        }
    }
}

fn moment(text: &str) -> Result<Timestamp, BadValue> {
    let midnight = || Some(text.parse::<Date>().ok()?.to_zoned(TimeZone::UTC).ok()?.timestamp());
    text.parse()
        .ok()
        .or_else(midnight)
        .ok_or_else(|| BadValue::expected("2027-01-15 or 2027-01-15T09:30:00Z"))
}
