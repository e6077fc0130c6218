/** What the modem's parts share, and what the modem needs of the world around it. */

import { Timers } from '../clock.js';
import { Emit } from '../events.js';
import { Dialect } from './syntax.js';

/** Milliseconds. The AT manual gives no figures, so these are assumptions. */
export const DEFAULT_DELAYS = {
  /** From a reset to `ready`. */
  boot: 400,
  /** From a command's last byte to its answer, the `>` of a send included. */
  command: 1,
  /** To `SEND OK`, from when TCP has taken a send (version 2) or had it acknowledged (1). */
  send: 3,
  /** From `AT+CWJAP` to `WIFI CONNECTED`, and from there to `WIFI GOT IP`. */
  join: 1500,
  dhcp: 500,
  /** The network's round trip, added to whatever comes from the peer. */
  network: 4,
  /** How long the peer puts off an acknowledgement. This is Linux's least. */
  ack: 40,
  /** Between the beacons for which a sleeping modem wakes: the usual 100 units of 1,024 µs. */
  beacon: 102.4,
  /** How long TCP resends to a peer that acknowledges nothing. */
  resend: 120_000,
};
export type Delays = typeof DEFAULT_DELAYS;

/** What the modem keeps in its own flash. */
export interface Stored {
  baud: number;
  mode: number;
  autoConnect: boolean;
  network?: Credentials;
}

export interface Credentials {
  ssid: string;
  password: string;
}

export interface Context {
  readonly dialect: Dialect;
  readonly delays: Delays;
  readonly stored: Stored;
  /** Cancelled when the modem resets. */
  readonly timers: Timers;
  readonly emit: Emit;
  after(delay: keyof Delays, callback: () => void): void;
  /** Queues bytes for the host, one for each character. */
  say(text: string): void;
}

export interface Connection {
  /** Nothing reaches the peer any more, so nothing is acknowledged. */
  readonly swallowing: boolean;
  /** `times` says when each byte reached the modem. */
  write(data: Uint8Array, times: number[]): void;
  close(): void;
}

export interface Peer {
  opened(): void;
  received(data: Buffer): void;
  /** Also called, without `opened`, if the connection fails. */
  closed(): void;
}

export interface Network {
  /** Calls the peer later, never from within this call or after `close`. */
  connect(host: string, port: number, peer: Peer): Connection;
  resolve(host: string): string | undefined;
}
