//! The outgoing queues: one lane for each topic, in which chunks take places and barriers wait.
//!
//! A *place* holds back the records behind it until its chunk has been read. A *barrier* marks a
//! transaction boundary in every lane, and resolves once all before it has been acknowledged.

use std::collections::VecDeque;

use skidway_core::Batch;

pub(crate) type LaneId = usize;
pub(crate) type PlaceId = u64;

/// Records are gathered up to this size, so that the producer is not called for each small event.
const GATHERED_BYTES: usize = 32 << 10;

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    lanes: Vec<Lane>,
    /// The lanes that have had records since the last barrier.
    touched: Vec<LaneId>,
    barriers: VecDeque<Barrier>,
    /// The number of the first of `barriers`.
    resolved: u64,
    ready: VecDeque<(LaneId, Batch)>,
    held_bytes: usize,
    ready_bytes: usize,
}

#[derive(Debug, Default)]
struct Lane {
    /// Empty, or starts with a place.
    held: VecDeque<Held>,
    touched: bool,
    sent: u64,
    acknowledged: u64,
    /// The offset after the last record acknowledged.
    end: i64,
    /// The same, as of the last barrier that resolved.
    settled_end: i64,
    /// Barriers that wait for acknowledgements, each with how many it needs.
    marks: VecDeque<(u64, u64)>,
}

#[derive(Debug)]
enum Held {
    Place(PlaceId),
    Records(Batch),
    Barrier(u64),
}

#[derive(Debug)]
struct Barrier {
    lanes: usize,
    ends: Vec<(LaneId, i64)>,
}

impl Outbox {
    pub fn open_lane(&mut self, end: i64) -> LaneId {
        self.lanes.push(Lane { end, settled_end: end, ..Lane::default() });
        self.lanes.len() - 1
    }

    /// Empties the batch. A small one keeps its room, to be filled again.
    pub fn push(&mut self, id: LaneId, batch: &mut Batch) {
        let lane = &mut self.lanes[id];
        let fits = |last: &Batch| last.byte_size() + batch.byte_size() <= GATHERED_BYTES;
        // Only `insert` tells the next barrier of a lane, so an untouched one must go through it.
        match (lane.held.back_mut(), self.ready.back_mut()) {
            (Some(Held::Records(last)), _) if lane.touched && fits(last) => {
                self.held_bytes += batch.byte_size();
                last.append(batch);
            }
            (None, Some((last_id, last))) if lane.touched && *last_id == id && fits(last) => {
                lane.sent += batch.len() as u64;
                self.ready_bytes += batch.byte_size();
                last.append(batch);
            }
            _ => {
                let (end, is_small) = (lane.held.len(), batch.byte_size() <= GATHERED_BYTES);
                self.insert(id, end, if is_small { batch.clone() } else { std::mem::take(batch) });
            }
        }
        batch.clear();
    }

    pub fn take_place(&mut self, lane: LaneId, place: PlaceId) {
        self.lanes[lane].held.push_back(Held::Place(place));
    }

    /// Puts a chunk where its place was. An empty one just gives the place up.
    pub fn fill(&mut self, lane: LaneId, place: PlaceId, batch: Batch) {
        let held = &mut self.lanes[lane].held;
        let Some(index) =
            held.iter().position(|item| matches!(item, Held::Place(id) if *id == place))
        else {
            return;
        };
        held.remove(index);
        // Only changes must not be passed: places with none between them are in no order.
        let index = after_last_records(held, index);
        self.insert(lane, index, batch);
    }

    /// Whether any record waits for this place.
    pub fn holds_back_records(&self, lane: LaneId, place: PlaceId) -> bool {
        let mut from_place = self.lanes[lane]
            .held
            .iter()
            .skip_while(|item| !matches!(item, Held::Place(id) if *id == place));
        from_place.any(|item| matches!(item, Held::Records(_)))
    }

    pub fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Puts a barrier after every record so far. It need not wait for a place with nothing behind it.
    pub fn cut_barrier(&mut self) {
        let number = self.resolved + self.barriers.len() as u64;
        let touched = std::mem::take(&mut self.touched);
        self.barriers.push_back(Barrier { lanes: touched.len(), ends: Vec::new() });
        for id in touched {
            let lane = &mut self.lanes[id];
            lane.touched = false;
            lane.held
                .insert(after_last_records(&lane.held, lane.held.len()), Held::Barrier(number));
            self.release(id);
        }
    }

    /// The lane's next `count` records are done with. `end` follows the last; None if it was refused.
    pub fn acknowledge(&mut self, id: LaneId, count: u64, end: Option<i64>) {
        let lane = &mut self.lanes[id];
        lane.acknowledged += count;
        lane.end = end.unwrap_or(lane.end);
        while let Some((barrier, needed)) =
            lane.marks.pop_front_if(|(_, needed)| *needed <= lane.acknowledged)
        {
            let end = lane.end - (lane.acknowledged - needed) as i64;
            self.barriers[(barrier - self.resolved) as usize].ends.push((id, end));
        }
    }

    /// Resolves the oldest barrier if it can be. `settled_end` then gives the offsets there.
    pub fn resolve_barrier(&mut self) -> bool {
        let Some(barrier) =
            self.barriers.pop_front_if(|barrier| barrier.ends.len() == barrier.lanes)
        else {
            return false;
        };
        self.resolved += 1;
        for (lane, end) in barrier.ends {
            self.lanes[lane].settled_end = end;
        }
        true
    }

    pub fn end(&self, lane: LaneId) -> i64 {
        self.lanes[lane].end
    }

    pub fn settled_end(&self, lane: LaneId) -> i64 {
        self.lanes[lane].settled_end
    }

    /// The next records to hand to Kafka.
    pub fn take_ready(&mut self) -> Option<(LaneId, Batch)> {
        self.ready.pop_front().inspect(|(_, batch)| self.ready_bytes -= batch.byte_size())
    }

    /// Whether the records that are ready would gain nothing by waiting for more.
    pub fn has_gathered_enough(&self) -> bool {
        self.ready_bytes >= GATHERED_BYTES / 2
    }

    fn insert(&mut self, id: LaneId, index: usize, batch: Batch) {
        let lane = &mut self.lanes[id];
        if !batch.is_empty() {
            if !std::mem::replace(&mut lane.touched, true) {
                self.touched.push(id);
            }
            self.held_bytes += batch.byte_size();
            lane.held.insert(index, Held::Records(batch));
        }
        self.release(id);
    }

    fn release(&mut self, id: LaneId) {
        while let Some(item) =
            self.lanes[id].held.pop_front_if(|item| !matches!(item, Held::Place(_)))
        {
            let lane = &mut self.lanes[id];
            match item {
                Held::Records(batch) => {
                    lane.sent += batch.len() as u64;
                    self.held_bytes -= batch.byte_size();
                    self.ready_bytes += batch.byte_size();
                    self.ready.push_back((id, batch));
                }
                Held::Barrier(number) => {
                    lane.marks.push_back((number, lane.sent));
                    self.acknowledge(id, 0, None);
                }
                Held::Place(_) => {}
            }
        }
    }
}

/// The index at which the run of places that ends at `before` begins.
fn after_last_records(held: &VecDeque<Held>, before: usize) -> usize {
    held.range(..before)
        .rposition(|item| !matches!(item, Held::Place(_)))
        .map_or(0, |index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batch(keys: &str) -> Batch {
        let mut batch = Batch::default();
        keys.bytes().for_each(|key| batch.push(&[key], b""));
        batch
    }

    fn sent(outbox: &mut Outbox) -> String {
        let batches: Vec<_> = std::iter::from_fn(|| outbox.take_ready()).collect();
        batches
            .iter()
            .flat_map(|(_, batch)| batch.iter())
            .map(|(key, _)| char::from(key[0]))
            .collect()
    }

    #[test]
    fn changes_queue_behind_a_place_in_their_own_lane_only() {
        let mut outbox = Outbox::default();
        let (lane, other) = (outbox.open_lane(0), outbox.open_lane(0));
        outbox.take_place(lane, 1);
        outbox.push(lane, &mut batch("b"));
        outbox.take_place(lane, 2);
        outbox.push(lane, &mut batch("d"));
        outbox.push(other, &mut batch("x"));
        outbox.fill(lane, 2, batch("c"));
        assert_eq!(sent(&mut outbox), "x");
        assert!(outbox.holds_back_records(lane, 1));
        outbox.fill(lane, 1, batch("a"));
        assert_eq!((sent(&mut outbox).as_str(), outbox.held_bytes()), ("abcd", 0));
    }

    #[test]
    fn small_batches_are_gathered_and_each_barrier_still_waits_for_its_own() {
        for is_held in [false, true] {
            let mut outbox = Outbox::default();
            let lane = outbox.open_lane(0);
            if is_held {
                outbox.take_place(lane, 1);
            }
            for keys in ["ab", "cd"] {
                keys.matches(|_| true).for_each(|key| outbox.push(lane, &mut batch(key)));
                outbox.cut_barrier();
            }
            outbox.fill(lane, 1, Batch::default());
            let ready = Vec::from_iter(std::iter::from_fn(|| outbox.take_ready()));
            assert_eq!(ready, [(lane, batch("ab")), (lane, batch("cd"))]);
            assert_eq!((outbox.held_bytes, outbox.ready_bytes), (0, 0));
            for end in 1..=4 {
                outbox.acknowledge(lane, 1, Some(end));
                assert_eq!(outbox.resolve_barrier(), end % 2 == 0);
            }
        }
    }

    #[test]
    fn a_slow_chunk_delays_neither_other_chunks_nor_barriers() {
        let mut outbox = Outbox::default();
        let lane = outbox.open_lane(10);
        outbox.take_place(lane, 1);
        outbox.take_place(lane, 2);
        outbox.fill(lane, 2, batch("ab"));
        outbox.cut_barrier();
        assert_eq!(sent(&mut outbox), "ab");
        outbox.acknowledge(lane, 2, Some(12));
        assert!(outbox.resolve_barrier());
    }

    #[test]
    fn a_barrier_has_the_offset_of_its_own_last_record() {
        let mut outbox = Outbox::default();
        let lane = outbox.open_lane(10);
        outbox.push(lane, &mut batch("abc"));
        outbox.cut_barrier();
        outbox.push(lane, &mut batch("de"));
        outbox.acknowledge(lane, 1, Some(11));
        outbox.acknowledge(lane, 1, None);
        assert!(!outbox.resolve_barrier());
        // A zombie has written offsets 11 to 19.
        outbox.acknowledge(lane, 3, Some(23));
        assert!(outbox.resolve_barrier());
        assert_eq!(outbox.settled_end(lane), 21);
    }
}
