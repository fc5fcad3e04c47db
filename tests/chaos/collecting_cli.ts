// The command line, with a full collection now and then, so that the heap's size is of what is alive.
setInterval((globalThis as unknown as { gc(): void }).gc, 5000);
await import("../../cli/main.ts");
