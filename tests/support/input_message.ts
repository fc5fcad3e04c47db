import { encodeInputMessage, type InputMessage } from "../../proto/client_message.ts";

/** An input message that says nothing but `changes`. */
export function inputMessage(changes: Partial<InputMessage> = {}) {
  return encodeInputMessage({
    ...{ frame: 0, acknowledged: 0, wantsResync: false, viewRadius: 0, messagesReceived: 0 },
    ...{ predictsOwned: false, strategy: 0, exceptions: [], frames: new Uint8Array() },
    ...changes,
  });
}
