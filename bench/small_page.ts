// The least that a game's page can bundle: the client, and the means to declare a game.
import { defineGame, t, Transform } from "sightline";
import { connect } from "sightline/client";

await connect(location.origin, defineGame({ name: "small", components: [Transform], input: { move: t.int8() } }));
