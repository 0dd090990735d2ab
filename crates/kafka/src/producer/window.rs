//! How many bytes are in flight, and whether there is room for more. No I/O.

/// An idempotent librdkafka has one batch of a partition in flight, so a longer queue gains
/// nothing. Its records would only fall out of the CPU's cache, and become overdue.
const LANE_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Window {
    bytes: usize,
    lanes: Vec<Lane>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Lane {
    bytes: usize,
    is_stalled: bool,
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub fn has_room(&self, lane: usize, budget: usize) -> bool {
        self.bytes <= budget
            && self.lanes.get(lane).is_none_or(|it| it.is_stalled || it.bytes <= LANE_BYTES)
    }

    /// Until its next delivery the lane may fill the whole budget, so that others go on for longer.
    pub fn stall(&mut self, lane: usize) {
        self.lanes.get_mut(lane).into_iter().for_each(|it| it.is_stalled = true);
    }

    pub fn add(&mut self, lane: usize, bytes: usize) {
        if self.lanes.len() <= lane {
            self.lanes.resize(lane + 1, Lane::default());
        }
        self.bytes += bytes;
        self.lanes[lane].bytes += bytes;
    }

    pub fn remove(&mut self, lane: usize, bytes: usize) {
        self.bytes -= bytes;
        self.lanes[lane] = Lane { bytes: self.lanes[lane].bytes - bytes, is_stalled: false };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_lane_may_fill_the_budget_until_its_next_delivery() {
        let (mut window, budget) = (Window::default(), 2 * LANE_BYTES);
        let room = |window: &Window| [0, 1].map(|lane| window.has_room(lane, budget));
        window.add(0, LANE_BYTES + 2);
        assert_eq!(room(&window), [false, true]);
        window.stall(0);
        assert_eq!(room(&window), [true, true]);
        window.add(0, LANE_BYTES);
        assert_eq!(room(&window), [false, false]);
        window.remove(0, LANE_BYTES + 1);
        assert_eq!(room(&window), [false, true]);
    }
}
