// The commands, with garbage collected often. Deno closes what QUIC needs if nothing refers to it. It needs --expose-gc.
setInterval(Reflect.get(globalThis, "gc"), 200);
await import("../../cli/main.ts");
