// Small helpers for numbers and arrays.

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/**
 * The first index below `length` that is reached, or `length`. All later ones must be reached too.
 * @param {number} length @param {(index: number) => boolean} reached
 */
function firstIndex(length, reached) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @template T @param {Iterable<T>} items @param {(item: T) => number} measure */
function sumOf(items, measure) {
  let sum = 0;
  for (const item of items) sum += measure(item);
  return sum;
}

/**
 * The first item of the greatest measure. Items that measure NaN are passed over.
 * @template T @param {Iterable<T>} items @param {(item: T) => number} measure
 */
function greatest(items, measure) {
  let [best, most] = [/** @type {T | undefined} */ (undefined), -Infinity];
  for (const item of items) {
    const size = measure(item);
    if (size > most) [best, most] = [item, size];
  }
  return best;
}

/** @template T, K @param {Iterable<T>} items @param {(item: T) => K} keyOf */
function groupBy(items, keyOf) {
  /** @type {Map<K, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
