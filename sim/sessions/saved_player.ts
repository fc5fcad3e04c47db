import type { Fields } from "../../proto/fields/field.ts";
import { definitionOf } from "../../shared/ecs/component.ts";
import type { Entity } from "../../shared/ecs/entity.ts";
import { conformFields, storeValue } from "../../shared/snapshots/stored_fields.ts";
import type { HostedWorld } from "../hosted_world.ts";
import type { SavedMail } from "../messages/mailbox.ts";
import type { Guest } from "../player.ts";
import type { ViewerChoices } from "../tracker/viewer.ts";
import { Session } from "./session.ts";

/** A session as plain data, in a checkpoint or at the start of a replay. This is part of both formats. */
export interface SavedPlayer {
  readonly id: number;
  readonly guest: Guest;
  readonly secret: string;
  readonly generation: number;
  readonly connected: boolean;
  readonly absentSinceTick: number;
  readonly appliedFrame: number;
  readonly kickReason: string | undefined;
  readonly destination: string | undefined;
  readonly viewer: Omit<ViewerChoices, "overrides"> & {
    /** Null where the component is removed. */
    readonly overrides: readonly (readonly [entity: Entity, component: string, values: unknown])[];
  };
  /** Only in a handover, or just after a move. Otherwise the client may have had some of it since. */
  readonly mail: SavedMail | undefined;
  /** Only in a handover: the slots of what it saw. */
  readonly seen?: readonly number[];
}

export function savePlayer(session: Session, withMail: boolean): SavedPlayer {
  const { id, guest, secret, generation, connected, absentSinceTick, kickReason, destination } = session;
  const choices = session.viewer.saveChoices();
  const overrides = choices.overrides.map(([entity, type, values]) =>
    [entity, type.name, values && storeValue(definitionOf(type).layout.root, values)] as const
  );
  return {
    ...{ id, guest, secret, generation, connected, absentSinceTick, kickReason, destination },
    appliedFrame: session.input.appliedFrame,
    viewer: { ...choices, overrides },
    mail: withMail || session.mailbox.earlierStays ? session.mailbox.save() : undefined,
    ...withMail && { seen: session.viewer.saveSeen() },
  };
}

/** The world must have been restored. A player who was connected is expected back at once, and the game is not told. */
export function restorePlayer(host: HostedWorld, saved: SavedPlayer, withMail: boolean): void {
  const { world, inputRules, server: { game } } = host;
  const { generation, connected, kickReason, destination, viewer, mail } = saved;
  const session = Object.assign(new Session(host, saved.id, saved.guest), {
    generation,
    connected,
    kickReason,
    destination,
  });
  if (!connected) session.absentSinceTick = saved.absentSinceTick;
  const overrides = viewer.overrides.flatMap(([entity, name, values]) => {
    const type = game.components.find((component) => component.name === name);
    return type
      ? [[entity, type, values ? conformFields(definitionOf(type).layout, values as object) : null] as const]
      : [];
  });
  session.viewer.restoreChoices({ ...viewer, overrides });
  const { entity } = session;
  const controls = entity !== undefined && world.has(entity, game.input)
    ? world.read<Fields>(entity, game.input)
    : undefined;
  session.input.restore(inputRules.held(controls ?? inputRules.layout.defaults), saved.appliedFrame, world.tick);
  if (mail && (withMail || mail.earlierStays)) session.mailbox.restore(mail);
  if (withMail && saved.seen) session.viewer.restoreSeen(saved.seen);
  host.roster.enrol(session, saved.secret);
}
