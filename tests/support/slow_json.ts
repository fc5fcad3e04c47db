import { applyViewState, type SyncStrategy, type ViewState } from "sightline/sync";

/** The manual's own strategy, which takes a state on one tick in six. */
export const slowJson: SyncStrategy<ViewState> = {
  name: "slow-json",
  sendState(source) {
    if (source.tick % 6 === 0) source.send(new TextEncoder().encode(JSON.stringify(source.takeViewState())));
  },
  receiveState: (bytes) => JSON.parse(new TextDecoder().decode(bytes)),
  handleStateUpdate: applyViewState,
};
