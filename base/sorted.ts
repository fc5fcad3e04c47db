/** The index of the first item that `isBefore` is false of. It must be true of all before that, and of none after. */
export function partitionPoint<Item>(items: readonly Item[], isBefore: (item: Item, index: number) => boolean): number {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle], middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
