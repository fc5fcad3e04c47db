import { component, defineGame, Nameplate, t, Transform } from "sightline";

/** On the viewer's entity: the frame of the recording that this tick shows. */
export const Playhead = component("Playhead", { frame: t.int32({ default: -1 }) });

export const game = defineGame({ name: "playback", tickRate: 60, components: [Transform, Nameplate, Playhead] });
