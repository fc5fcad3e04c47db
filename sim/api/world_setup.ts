import type { PlainValues } from "../../proto/search.ts";

/** What a world was made with. It never changes, and is part of the formats of checkpoints and replays. */
export interface WorldSetup {
  readonly params: PlainValues;
  /** Only of one that `create` made. Any other is found by searches if it has a number, or its kind `findsNamed`. */
  readonly isPrivate?: boolean;
}
