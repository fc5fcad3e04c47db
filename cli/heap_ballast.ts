const BALLAST_BYTES = 512 << 20;

/**
 * V8 collects the whole heap whenever that and its buffers have together grown by a tenth. A sim's heap is small and
 * its checkpoints are buffers, so that would be often. This buffer makes the tenth larger. It is never written to, so
 * the system gives it no memory.
 */
export function holdHeapBallast(resources: AsyncDisposableStack): void {
  resources.adopt(new ArrayBuffer(BALLAST_BYTES), () => {});
}
