import { copySized } from "./bit_copy.ts";
import { BitReader, BitWriter, readString, writeString } from "./bit_stream.ts";
import { MalformedError } from "./malformed.ts";
import { type EntityUpdates, packetHeaderBytes, ServerKind, writePacketHeader } from "./packet.ts";
import type { JoinTerms } from "./search.ts";

// An entry is one write to a stream: a version byte, the writer's id, a sequence number, then records to the end.
// A record is a tag byte, the gateway's number for the connection, and what the tag calls for.

const ENTRY_VERSION = 1;

const Tag = {
  Join: 1,
  Input: 2,
  Leave: 3,
  Accept: 4,
  Message: 5,
  Packet: 6,
  /** A packet with the same body as the one before it. */
  SameBodyPacket: 7,
  Close: 8,
  Redirect: 9,
  // These three pass between sims, with a connection of 0.
  Move: 10,
  Inquiry: 11,
  Peer: 12,
  Adopt: 13,
  /** This passes between sims too. */
  Region: 14,
} as const;

const CAUSES = ["unknown", "full", "moved"] as const;

/** What the gateway applies to a viewer whose socket has ended: `despawnAll` after a goodbye, else `clear`. */
export type LeaveAction = "despawnAll" | "clear";

export const MAX_USER_LENGTH = 256;

/** Who a gateway has found a client to be. */
export interface Identity {
  readonly user: string;
  readonly claims: Readonly<Record<string, unknown>>;
}

/** Where a client is from. */
export interface ClientAddress {
  /** The same for all who share the address. */
  readonly key: string;
  /** How many sockets it may have at one gateway. Its other limits are in proportion. */
  readonly maxConnections: number;
}

/** A client's hello, as a gateway passes it on. */
export interface JoinRequest {
  readonly world: string;
  /** Of the protocol: the latest that both the client and the gateway know. Default 0. */
  readonly revision?: number;
  readonly schemaHash?: number;
  readonly strategy?: string;
  readonly name: string;
  readonly identity?: Identity;
  /** That of the player, if this makes a new one. */
  readonly secret: string;
  readonly resume?: string;
  readonly generation: number;
  /** The highest that the gateway has heard of for the world. */
  readonly knownEpoch?: number;
  /** Whether the gateway chose the world. */
  readonly anyWorld?: boolean;
  /** Whether the client has said goodbye, so that this is only to find its player. */
  readonly isLeaving?: boolean;
  /** Unless it has no limit. */
  readonly address?: ClientAddress;
  /** If the client came with a search. */
  readonly terms?: JoinTerms;
}

/** Why a gateway has to look for a client's sim again. */
export type Redirection = { readonly cause: "unknown" | "full" } | { readonly cause: "moved"; readonly world: string };

/** The records that a sim is sent. */
export interface SimRecords {
  join(connection: number, request: JoinRequest): void;
  /** `message` is the client's own, frame number included. */
  input(connection: number, message: Uint8Array): void;
  leave(connection: number, action: LeaveAction): void;
  /** From another sim, about a player who is moving between worlds. */
  move(message: Uint8Array): void;
  /** From another sim: an inspector's question, or its answer. */
  inquiry(text: string): void;
  /** From another sim: any other question, answer or notice. */
  peer(message: Uint8Array): void;
  /** From one of another sim's regions, for one of this sim's. */
  region(mail: Uint8Array): void;
}

/** The records that a sim sends to a gateway. */
export interface GatewayRecords {
  /** Acknowledges a join, with the message that tells the client so. */
  accept(connection: number, epoch: number, welcome: Uint8Array): void;
  message(connection: number, bytes: Uint8Array): void;
  redirect(connection: number, redirection: Redirection): void;
  /** Says that the player has crossed into this region, whose sim is the writer. The connection goes on as it is. */
  adopt(connection: number, epoch: number, region: string): void;
  /** Ends a connection. It also acknowledges a leave. */
  close(connection: number, code: number, reason: string): void;
}

/** How a gateway gets a packet. The client is to get its parts joined. */
export interface PacketRecords {
  packet(connection: number, header: Uint8Array, body: Uint8Array, tail: Uint8Array): void;
}

/** Gathers records into an entry. */
export abstract class EntryWriter {
  protected readonly records = new BitWriter();
  readonly #header = new BitWriter(48);
  /** Where the sequence number begins. What is before it never changes. */
  readonly #sequenceBit: number;

  constructor(writerId: string) {
    this.#header.writeBits(ENTRY_VERSION, 8);
    writeString(this.#header, writerId);
    this.#sequenceBit = this.#header.bitLength;
  }

  get byteLength(): number {
    return this.records.byteLength;
  }

  /** Returns the entry, in memory of its own, and starts the next. */
  finish(sequence: number): Uint8Array {
    const header = this.#header;
    header.rewind(this.#sequenceBit);
    header.writeVarint(sequence);
    const entry = this.records.toBytes(header.byteLength);
    entry.set(header.written);
    this.records.rewind();
    return entry;
  }

  protected begin(tag: number, connection: number): BitWriter {
    this.records.writeBits(tag, 8);
    this.records.writeVarint(connection);
    return this.records;
  }
}

export class SimEntryWriter extends EntryWriter implements SimRecords {
  join(connection: number, request: JoinRequest): void {
    writeString(this.begin(Tag.Join, connection), JSON.stringify(request));
  }

  input(connection: number, message: Uint8Array): void {
    this.begin(Tag.Input, connection).writeSized(message);
  }

  leave(connection: number, action: LeaveAction): void {
    this.begin(Tag.Leave, connection).writeBits(action === "despawnAll" ? 1 : 0, 8);
  }

  move(message: Uint8Array): void {
    this.begin(Tag.Move, 0).writeSized(message);
  }

  inquiry(text: string): void {
    writeString(this.begin(Tag.Inquiry, 0), text);
  }

  peer(message: Uint8Array): void {
    this.begin(Tag.Peer, 0).writeSized(message);
  }

  region(mail: Uint8Array): void {
    this.begin(Tag.Region, 0).writeSized(mail);
  }
}

export class GatewayEntryWriter extends EntryWriter implements GatewayRecords {
  #lastBody: BitWriter | undefined;
  #lastBodyVersion = 0;

  accept(connection: number, epoch: number, welcome: Uint8Array): void {
    const writer = this.begin(Tag.Accept, connection);
    writer.writeVarint(epoch);
    writer.writeSized(welcome);
  }

  adopt(connection: number, epoch: number, region: string): void {
    const writer = this.begin(Tag.Adopt, connection);
    writer.writeVarint(epoch);
    writeString(writer, region);
  }

  redirect(connection: number, redirection: Redirection): void {
    const writer = this.begin(Tag.Redirect, connection);
    writer.writeBits(CAUSES.indexOf(redirection.cause), 8);
    if (redirection.cause === "moved") writeString(writer, redirection.world);
  }

  message(connection: number, bytes: Uint8Array): void {
    this.begin(Tag.Message, connection).writeSized(bytes);
  }

  /** Returns the length of the packet that the client will get. */
  packet(connection: number, sequence: number, fullSync: boolean, tick: number, updates: EntityUpdates): number {
    const { body, tail, bodyVersion } = updates, headerBytes = packetHeaderBytes(fullSync, tick);
    const isSameBody = body === this.#lastBody && bodyVersion === this.#lastBodyVersion;
    const writer = this.begin(isSameBody ? Tag.SameBodyPacket : Tag.Packet, connection);
    writer.writeVarint(headerBytes);
    writePacketHeader(writer, fullSync ? ServerKind.FullSync : ServerKind.Delta, sequence, tick);
    if (!isSameBody) copySized(writer, body);
    copySized(writer, tail);
    this.#lastBody = body;
    this.#lastBodyVersion = bodyVersion;
    return headerBytes + body.byteLength + tail.byteLength;
  }

  close(connection: number, code: number, reason: string): void {
    const writer = this.begin(Tag.Close, connection);
    writer.writeBits(code, 16);
    writeString(writer, reason);
  }

  override finish(sequence: number): Uint8Array {
    this.#lastBody = undefined;
    return super.finish(sequence);
  }
}

/** An entry whose header has been read. */
export interface Entry {
  readonly writerId: string;
  readonly sequence: number;
  readonly records: BitReader;
}

export function openEntry(bytes: Uint8Array): Entry {
  const records = new BitReader(bytes);
  const version = records.readBits(8);
  if (version !== ENTRY_VERSION) {
    throw new MalformedError(`a bus entry has version ${version}, and this service reads ${ENTRY_VERSION}`);
  }
  return { writerId: readString(records), sequence: records.readVarint(), records };
}

export function readSimRecords(reader: BitReader, sim: SimRecords): void {
  while (reader.remainingBits > 0) {
    const tag = reader.readBits(8);
    const connection = reader.readVarint();
    if (tag === Tag.Input) sim.input(connection, reader.readSized());
    else if (tag === Tag.Leave) sim.leave(connection, reader.readBits(8) === 1 ? "despawnAll" : "clear");
    else if (tag === Tag.Move) sim.move(reader.readSized());
    else if (tag === Tag.Peer) sim.peer(reader.readSized());
    else if (tag === Tag.Region) sim.region(reader.readSized());
    else if (tag === Tag.Inquiry) sim.inquiry(readString(reader));
    else if (tag === Tag.Join) sim.join(connection, parseJoin(readString(reader)));
    else throw new MalformedError(`a sim cannot read bus record ${tag}`);
  }
}

export function readGatewayRecords(reader: BitReader, gateway: GatewayRecords & PacketRecords): void {
  let body: Uint8Array | undefined;
  while (reader.remainingBits > 0) {
    const tag = reader.readBits(8);
    const connection = reader.readVarint();
    if (tag === Tag.Packet || tag === Tag.SameBodyPacket) {
      const header = reader.readSized();
      if (tag === Tag.Packet) body = reader.readSized();
      if (body === undefined) throw new MalformedError("a packet shares a body that was not sent");
      gateway.packet(connection, header, body, reader.readSized());
    } else if (tag === Tag.Message) gateway.message(connection, reader.readSized());
    else if (tag === Tag.Accept) gateway.accept(connection, reader.readVarint(), reader.readSized());
    else if (tag === Tag.Adopt) gateway.adopt(connection, reader.readVarint(), readString(reader));
    else if (tag === Tag.Redirect) gateway.redirect(connection, readRedirection(reader));
    else if (tag === Tag.Close) gateway.close(connection, reader.readBits(16), readString(reader));
    else throw new MalformedError(`a gateway cannot read bus record ${tag}`);
  }
}

function parseJoin(text: string): JoinRequest {
  try {
    const request = JSON.parse(text);
    if ([request.world, request.name, request.secret].every((text) => typeof text === "string")) return request;
  } catch {
    // It is refused below.
  }
  throw new MalformedError("a join cannot be read");
}

function readRedirection(reader: BitReader): Redirection {
  const cause = CAUSES[reader.readBits(8)] ?? "unknown";
  return cause === "moved" ? { cause, world: readString(reader) } : { cause };
}
