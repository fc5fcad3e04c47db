/** Why a connection ended: the WebSocket close code. Each comes with a reason in words. */
export const CloseCode = {
  /** The client said goodbye. */
  Goodbye: 1000,
  /** The gateway or the sim is shutting down. */
  ShuttingDown: 1001,
  /** A WebSocket frame broke the WebSocket protocol. */
  BadFrame: 1002,
  /** A text frame arrived. The protocol is binary. */
  TextFrame: 1003,
  /** The socket broke, or never opened. */
  Lost: 1006,
  /** A message was larger than the limit. */
  TooLarge: 1009,
  /** The game failed while letting the player in, or its sync strategy did. */
  ServerError: 1011,
  /** The gateway or the world is full, or the bus is down. Try again later. */
  Unavailable: 1013,
  /** A message could not be decoded, or came at the wrong time. */
  Malformed: 4000,
  /** The two ends speak different versions of the protocol. */
  WrongProtocol: 4001,
  /** The two ends declare the game differently: an update is required. */
  WrongSchema: 4002,
  /** The game removed the player. */
  Kicked: 4003,
  /** No sim hosts the world. */
  UnknownWorld: 4004,
  /** The world's sim stopped answering, and no other took over in time. */
  WorldLost: 4005,
  /** The server does not offer the sync strategy that the client asked for. */
  UnknownStrategy: 4006,
  /** The game would not let the player in. */
  Refused: 4007,
  /** The handshake, or the client's next message, did not come in time. */
  TimedOut: 4008,
  /** The game sent more messages than may wait for one client. */
  Backlogged: 4009,
  /** The token is missing or not valid, or the page is from an origin that is not allowed. */
  Unauthorized: 4010,
  /** Another connection has taken the player over. */
  Replaced: 4011,
  /** The params, or the filter, do not fit the kind of world. */
  BadParams: 4012,
  /** No world has that name or code, or none that is open fits the filter. */
  NotFound: 4013,
  /** The world has too few seats. A client that gave `connect` a world's name as text gets `Unavailable` instead. */
  Full: 4014,
  /** The world is locked. */
  Locked: 4015,
  /** The client sent more messages than the limit, or they cost the sim too much time. */
  TooFast: 4029,
} as const;

/** The most that a WebSocket close frame can carry. */
export const MAX_CLOSE_REASON_BYTES = 123;

/** How a connection ended. `code` is one of `CloseCode`. */
export interface Closure {
  readonly code: number;
  readonly reason: string;
}
