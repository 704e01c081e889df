//! Numbers the spill slots, so that values share one if they are not on the stack at the same time.
//!
//! A value's slot is in use from its first store in the layout to the last place where it is live or
//! spilled. No use lies before that range, even in a loop: what is in its slot at a loop's header has
//! been spilled before the loop.

use regalloc2::{Allocation, Edit, Output, SpillSlot};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Replaces the slots that are numbered by virtual register. `last_live` has each one's last
/// instruction.
pub(super) fn share(output: &mut Output, last_live: &[u32]) {
    // The values in the order of their first stores, and for each value the end of its range.
    let (mut spilled, mut ends) = (Vec::new(), vec![None; last_live.len()]);
    for (point, Edit::Move { to, .. }) in &output.edits {
        let Some(value) = to.as_stack().map(SpillSlot::index) else { continue };
        let here = point.inst().raw_u32();
        if ends[value].replace(here.max(last_live[value])).is_none() {
            spilled.push((value, here));
        }
    }
    let (mut slots, mut in_use, mut free) =
        (vec![0; last_live.len()], BinaryHeap::new(), BinaryHeap::new());
    for (value, start) in spilled {
        while let Some(&Reverse((end, slot))) = in_use.peek()
            && end < Some(start)
        {
            in_use.pop();
            // The lowest slots have the shortest encoding.
            free.push(Reverse(slot));
        }
        slots[value] = free.pop().map_or(in_use.len() as u32, |Reverse(slot)| slot);
        in_use.push(Reverse((ends[value], slots[value])));
        output.num_spillslots = output.num_spillslots.max(in_use.len());
    }
    let in_moves = output.edits.iter_mut().flat_map(|(_, Edit::Move { from, to })| [from, to]);
    for place in in_moves.chain(&mut output.allocs) {
        if let Some(value) = place.as_stack() {
            *place = Allocation::stack(SpillSlot::new(slots[value.index()] as usize));
        }
    }
}
