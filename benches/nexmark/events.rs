//! The input of the Nexmark queries. The same arguments always give the same files.

use std::{
    fs::{self, File},
    io::{BufWriter, Result, Write},
    path::Path,
};

use k8s_openapi::jiff::{SignedDuration, civil::DateTime};
use nexmark::{EventGenerator, config::NexmarkConfig, event::Event};
use serde_json::{Value, json};

/// Shortly before midnight, so that the queries by day see two days.
const START: DateTime = DateTime::constant(2024, 2, 29, 23, 58, 20, 0);

/// Writes `events.jsonl` and `side_input.csv`. Up to 1,000 events a second, no two have the same time.
pub fn write(folder: &Path, count: usize, per_second: usize) -> Result<()> {
    let config = NexmarkConfig {
        base_time: 0,
        first_rate: per_second,
        next_rate: per_second,
        // Events are shuffled within half a second, which the watermark allows for.
        out_of_order_group_size: (per_second / 2).max(1),
        us_states: ["AZ", "CA", "ID", "OR", "WA", "WY"].map(String::from).into(),
        ..NexmarkConfig::default()
    };
    let mut file = BufWriter::new(File::create(folder.join("events.jsonl"))?);
    for event in EventGenerator::new(config).take(count) {
        writeln!(file, "{}", to_json(event))?;
    }
    file.flush()?;
    fs::write(folder.join("side_input.csv"), (0..10_000).map(|key| format!("{key},value {key}\n")).collect::<String>())
}

fn to_json(event: Event) -> Value {
    match event {
        Event::Person(person) => json!({"event_type": 0, "person": {
            "id": person.id, "name": person.name, "emailAddress": person.email_address,
            "creditCard": person.credit_card, "city": person.city, "state": person.state,
            "dateTime": time(person.date_time), "extra": person.extra,
        }}),
        Event::Auction(auction) => json!({"event_type": 1, "auction": {
            "id": auction.id, "itemName": auction.item_name, "description": auction.description,
            "initialBid": auction.initial_bid, "reserve": auction.reserve, "dateTime": time(auction.date_time),
            "expires": time(auction.expires), "seller": auction.seller, "category": auction.category,
            "extra": auction.extra,
        }}),
        Event::Bid(bid) => json!({"event_type": 2, "bid": {
            "auction": bid.auction, "bidder": bid.bidder, "price": bid.price, "channel": bid.channel,
            "url": bid.url, "dateTime": time(bid.date_time), "extra": bid.extra,
        }}),
    }
}

fn time(milliseconds: u64) -> String {
    (START + SignedDuration::from_millis(milliseconds.cast_signed())).strftime("%F %T%.3f").to_string()
}
