/** Joins the modem to real TCP servers, on loopback only, and knows when they owe it a reply. */

import { connect, isIPv4, Socket } from 'node:net';

import { Clock, MICROSECOND, MILLISECOND, Timers } from './clock.js';
import { Emit } from './events.js';
import { Connection, Delays, Network, Peer } from './modem/context.js';
import { PacketReader, repliesTo, splitPublish, Type } from './mqtt.js';
import { Debts } from './pacer.js';

class Pipe implements Connection {
  readonly debts: Debts<Type | 'connect'>;
  /** Nothing passes in either direction any more, and neither end is told. */
  swallowing = false;
  private readonly timers: Timers;
  private readonly up = new PacketReader();
  private readonly down = new PacketReader();
  private readonly socket?: Socket;
  private ended = false;

  constructor(
    private readonly bridge: Bridge,
    address: string | undefined,
    port: number,
    private readonly peer: Peer,
  ) {
    this.timers = new Timers(bridge.clock);
    this.debts = new Debts(bridge.patience);
    if (address === undefined) {
      this.end();
      return;
    }
    this.expect(['connect']);
    this.socket = connect({ host: address, port, noDelay: true })
      .on('connect', () => {
        this.debts.settle('connect');
        this.deliver(() => peer.opened());
      })
      .on('data', (data) => this.arrive(data))
      // 'close' follows every error, and the modem tells its host no more than that.
      .on('error', () => {})
      .on('close', () => this.end());
  }

  write(data: Uint8Array, times: number[]): void {
    if (this.swallowing || this.ended) return;
    this.socket?.write(data);
    data.forEach((byte, index) => {
      const packet = this.up.push(byte, times[index]);
      if (!packet) return;
      this.expect(repliesTo(packet));
      if (packet.type !== Type.Publish) return;
      const { topic, payload } = splitPublish(packet);
      this.bridge.emit('publish', {
        topic,
        qos: packet.qos,
        packet_bytes: packet.size,
        first_byte_us: packet.firstByteTime / MICROSECOND,
        last_byte_us: packet.lastByteTime / MICROSECOND,
        payload: payload.toString('hex'),
      });
    });
  }

  close(): void {
    this.end();
    this.timers.cancelAll();
    this.bridge.pipes.delete(this);
  }

  /** Closes the connection as the peer would, after whatever has come already. */
  end(): void {
    if (!this.ended) this.deliver(() => this.peer.closed());
    this.ended = true;
    this.debts.clear();
    this.socket?.destroy();
  }

  private expect(replies: (Type | 'connect')[]): void {
    for (const reply of replies) this.debts.add(reply);
    if (replies.length) this.bridge.onDebt();
  }

  private arrive(data: Buffer): void {
    if (this.swallowing) return;
    for (const byte of data) {
      const packet = this.down.push(byte, 0);
      if (packet) this.debts.settle(packet.type);
      if (packet?.type !== Type.Publish) continue;
      const { topic, payload } = splitPublish(packet);
      this.bridge.emit('downlink', { topic, bytes: payload.length });
    }
    this.deliver(() => this.peer.received(data));
  }

  private deliver(action: () => void): void {
    if (this.swallowing) return;
    this.timers.after(Math.round(this.bridge.delays.network * MILLISECOND), action);
  }
}

export class Bridge implements Network {
  readonly pipes = new Set<Pipe>();
  onDebt: () => void = () => {};

  constructor(
    readonly clock: Clock,
    readonly emit: Emit,
    readonly delays: Delays,
    /** Milliseconds of the host's time after which a reply is no longer expected. */
    readonly patience: number,
  ) {}

  /** Never asks a name server: only loopback addresses and `localhost` exist. */
  resolve(host: string): string | undefined {
    if (host === 'localhost') return '127.0.0.1';
    return isIPv4(host) && host.startsWith('127.') ? host : undefined;
  }

  connect(host: string, port: number, peer: Peer): Connection {
    const address = this.resolve(host);
    if (address === undefined) this.emit('refused', { host, port });
    const pipe = new Pipe(this, address, port, peer);
    this.pipes.add(pipe);
    return pipe;
  }

  replyPending(): boolean {
    return [...this.pipes].some((pipe) => !pipe.swallowing && pipe.debts.outstanding());
  }
}
