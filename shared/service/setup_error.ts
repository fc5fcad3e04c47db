/** A problem that whoever starts a service can fix. Its message is one line that says how, and needs no stack. */
export class SetupError extends Error {
  override readonly name = "SetupError";
}
