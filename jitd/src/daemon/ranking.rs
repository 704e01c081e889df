//! Picks the top few of many items, without sorting the rest.

/// Returns the first `limit` items in the order of `key`.
pub fn top_k<T, K: Ord>(
    items: impl Iterator<Item = T>,
    limit: u32,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = T> {
    let (mut items, limit): (Vec<T>, _) =
        (items.take(if limit == 0 { 0 } else { usize::MAX }).collect(), limit as usize);
    if limit < items.len() {
        items.select_nth_unstable_by_key(limit, &key);
        items.truncate(limit);
    }
    items.sort_unstable_by_key(key);
    items.into_iter()
}
