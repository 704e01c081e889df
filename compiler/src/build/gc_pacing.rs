//! Chooses the allocations at which the code tests whether a collection is due.
//!
//! A test at every allocation would be slow, but a loop that allocates must reach one. So each path
//! counts its allocations down to the next test. The count is zero at the unit's entry and at each
//! loop header, so that the first allocation after either is tested.

#[derive(Clone, Copy, Default)]
pub(super) struct GcPacing {
    allocations_until_test: u32,
}

impl GcPacing {
    /// Counts an allocation, and returns whether it is the one in `every` that gets a test.
    pub fn count_allocation(&mut self, every: u32) -> bool {
        let is_due = self.allocations_until_test == 0;
        if is_due {
            self.allocations_until_test = every.max(1);
        }
        self.allocations_until_test -= 1;
        is_due
    }

    /// Has the next test come no later than on another path.
    pub fn intersect(&mut self, other: GcPacing) {
        self.allocations_until_test = self.allocations_until_test.min(other.allocations_until_test);
    }
}
