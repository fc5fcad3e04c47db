/** What a sim counts, over all of its worlds. */
export class SimStats {
  lateInputs = 0;
  resyncs = 0;
  checkpointBytes = 0;
  /** Entities that its regions have given to others. */
  handOffs = 0;
  /** Worlds that it let go without a last checkpoint. */
  unsavedWorlds = 0;
  /** How many clients could be sent a view state on this tick so far, and on the last. */
  viewStatesDue = 0;
  lastViewStatesDue = 0;
}
