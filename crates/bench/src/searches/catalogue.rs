//! The timed searches: each in both languages, with its right answer.

use skidway_corpus::Corpus;

use super::Search;
use super::answer::{Answer, Shape};
use super::tally::{NEWEST, Tally};
use crate::server::Query;

/// The searches that suit the events which `tally` has seen.
pub fn searches(tally: &Tally) -> Vec<Search> {
    let mut searches = match tally.corpus {
        Some(Corpus::Access) => access_searches(tally),
        Some(Corpus::Json) => json_searches(tally),
        _ => Vec::new(),
    };
    searches.extend([timechart(tally), newest(tally)]);
    searches
}

fn access_searches(tally: &Tally) -> Vec<Search> {
    let id = &tally.request_id;
    vec![
        by_id("One id, as a term", id, id, id),
        count("POST 503", "POST 503", tally.failed_posts),
        count(r#""Pixel 8" wallet"#, r#"wallet "Pixel 8""#, tally.pixel_wallets),
        search(
            "`rex` out a status, `stats count by status`",
            r#"| rex "\" (?<status>\d{3}) " | stats count by status"#,
            r#"* | extract '" <status> ' | stats by (status) count() count"#,
            Shape::By("status"),
            answer(&tally.statuses),
        ),
    ]
}

fn json_searches(tally: &Tally) -> Vec<Search> {
    let id = &tally.request_id;
    let mut services = answer(tally.services.iter().map(|(name, service)| (name, &service.events)));
    for (name, service) in tally.services.iter().filter(|(_, service)| service.durations > 0) {
        services.add(format!("mean of {name}"), service.total_duration / service.durations as f64);
    }
    let users = tally.users.iter().map(|(user, &count)| (user.as_str(), count as f64));
    vec![
        by_id(
            "One id, as a JSON field",
            &format!("request_id={id}"),
            &format!("event.request_id:={id}"),
            id,
        ),
        count("level=error", "event.level:=error", tally.errors),
        search(
            "`stats count avg(duration_ms) by service`",
            "| stats count avg(duration_ms) as mean by service",
            "* | stats by (event.service) count() count, avg(event.duration_ms) mean",
            Shape::By("service"),
            services,
        ),
        search(
            &format!("`top user` ({} values)", tally.users.len()),
            "| top user",
            // One of the eleven is the events without a user. That is cheaper than filtering them out.
            "* | top 11 by (event.user) hits as count",
            Shape::Top("user"),
            Answer::top_ten(users.collect()),
        ),
    ]
}

fn timechart(tally: &Tally) -> Search {
    let mut cells = Answer::default();
    for (&(minute, host), &count) in &tally.minutes {
        cells.add_cell(minute, host, count as f64);
    }
    search(
        "`timechart span=1m count by host`",
        "| timechart span=1m limit=0 count by host",
        "* | stats by (_time:1m, host) count() count",
        Shape::HostsByMinute,
        cells,
    )
}

fn newest(tally: &Tally) -> Search {
    search(
        &format!("The newest {NEWEST} events"),
        &format!("| head {NEWEST}"),
        &format!("* | sort by (_time) desc limit {NEWEST}"),
        Shape::EventTimes,
        answer(tally.newest_millis.iter().map(|millis| (millis.0.to_string(), &1))),
    )
}

fn by_id(title: &str, spl: &str, logsql: &str, id: &str) -> Search {
    search(title, spl, logsql, Shape::EventsHolding(id.to_owned()), answer([("events", &1)]))
}

fn count(spl_filter: &str, logsql_filter: &str, count: u64) -> Search {
    let spl = format!("{spl_filter} | stats count");
    let logsql = format!("{logsql_filter} | stats count() count");
    search(&format!("`{spl}`"), &spl, &logsql, Shape::Count, answer([("count", &count)]))
}

fn search(title: &str, spl: &str, logsql: &str, shape: Shape, expected: Answer) -> Search {
    let query = Query { spl: spl.to_owned(), logsql: logsql.to_owned() };
    Search { title: title.to_owned(), query, shape, expected }
}

fn answer<'a>(counts: impl IntoIterator<Item = (impl Into<String>, &'a u64)>) -> Answer {
    let mut answer = Answer::default();
    counts.into_iter().for_each(|(name, &count)| answer.add(name, count as f64));
    answer
}
