//! Carries a message of any size in parts that NATS accepts. Each part is sealed by itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use uuid::Uuid;

/// Room for a part's heading, its seal and its subjects.
const OVERHEAD: usize = 256;
const LARGEST_PART: usize = 512 * 1024;
/// After this, the rest of a message is not coming.
const ABANDONED_AFTER: Duration = Duration::from_secs(5 * 60);

/// Each has the message's id, its own number, and whether it is the last.
pub(crate) fn split(id: Uuid, message: &[u8], max_payload: usize) -> impl Iterator<Item = Vec<u8>> {
    let pieces = message.chunks(max_payload.saturating_sub(OVERHEAD).clamp(1, LARGEST_PART));
    let count = pieces.len() as u64;
    pieces.zip(0u64..).map(move |(piece, number)| {
        [id.as_bytes(), &number.to_be_bytes()[..], &[u8::from(number + 1 == count)], piece].concat()
    })
}

#[derive(Default)]
pub(crate) struct Joiner(HashMap<Uuid, Unfinished>);

struct Unfinished {
    bytes: Vec<u8>,
    next: u64,
    grew_at: Instant,
}

impl Joiner {
    /// Returns the message that this part completes. NATS keeps the order, so a part out of turn is a copy.
    pub(crate) fn add(&mut self, part: &[u8]) -> Option<(Uuid, Vec<u8>)> {
        let (id, rest) = part.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let (is_last, piece) = rest.split_first()?;
        let (id, number, now) = (Uuid::from_bytes(*id), u64::from_be_bytes(*number), Instant::now());
        if number == 0 {
            self.0.retain(|_, message| now - message.grew_at < ABANDONED_AFTER);
            self.0.entry(id).or_insert(Unfinished { bytes: Vec::new(), next: 0, grew_at: now });
        }
        let message = self.0.get_mut(&id).filter(|message| message.next == number)?;
        message.bytes.extend_from_slice(piece);
        (message.next, message.grew_at) = (number + 1, now);
        (*is_last == 1).then(|| self.0.remove(&id))?.map(|message| (id, message.bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_come_whole_or_not_at_all_among_copies_and_each_other() {
        let (id, message) = (Uuid::new_v4(), b"one two six");
        let own: Vec<_> = split(id, message, OVERHEAD + 4).collect();
        let other: Vec<_> = split(Uuid::new_v4(), b"ten all but", OVERHEAD + 4).collect();
        let mut joiner = Joiner::default();
        for part in [&own[1], &own[0], &other[0], &own[2], &own[1], &own[0], &own[1], &other[2]] {
            assert_eq!(joiner.add(part), None);
        }
        assert_eq!(joiner.add(&own[2]), Some((id, message.to_vec())));
        assert_eq!(joiner.add(&own[2]), None);
    }
}
