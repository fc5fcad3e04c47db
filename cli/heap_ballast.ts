const BALLAST_BYTES = 256 << 20;

/**
 * V8 collects the whole heap whenever that and its buffers have together grown by a tenth. A service's heap is small and
 * its messages are buffers, so that would be every two seconds, and take a tenth of its CPU. This buffer makes the tenth
 * larger. It is never written to, so the system gives it no memory.
 */
export function holdHeapBallast(resources: AsyncDisposableStack): void {
  resources.adopt(new ArrayBuffer(BALLAST_BYTES), () => {});
}
