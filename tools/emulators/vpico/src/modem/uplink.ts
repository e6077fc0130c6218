/**
 * When a link's bytes leave the modem, and when the peer's TCP acknowledges them. The host's real
 * socket hides both, so they are worked out here, in emulated time.
 */

import { Connection, Context } from './context.js';

export class Uplink {
  private readonly unsent: number[] = [];
  private readonly times: number[] = [];
  /** Places in the stream: what has left, and what a reply that arrives now would acknowledge. */
  private sent = 0;
  private reached = 0;
  /** What the peer has acknowledged, and how much of that the modem has heard. */
  private answered = 0;
  private acknowledged = 0;
  private ended = false;
  private resending = false;
  private waiting?: (taken: boolean) => void;

  constructor(
    private readonly modem: Context,
    private readonly connection: Connection,
    readonly nagle: boolean,
    private readonly giveUp: () => void,
  ) {}

  /** Calls `then` once the firmware would count the send as done, or as failed. */
  send(data: number[], times: number[], then: (taken: boolean) => void): void {
    if (this.ended) return then(false);
    this.unsent.push(...data);
    this.times.push(...times);
    this.waiting = then;
    this.pump();
  }

  /** Whatever the peer sends carries an acknowledgement. */
  heardPeer(): void {
    this.answered = Math.max(this.answered, this.reached);
    this.acknowledge(this.reached);
  }

  /** An orderly close sends what Nagle's algorithm has held back. */
  flush(): void {
    if (!this.ended) this.transmit(this.unsent.length);
  }

  end(): void {
    this.ended = true;
    this.settle(false);
  }

  private pump(): void {
    const { segment, sendBuffer, nonos } = this.modem.dialect;
    const inFlight = this.sent - this.acknowledged;
    const fits = Math.min(this.unsent.length, sendBuffer - inFlight);
    const holdsTail = this.nagle && (inFlight > 0 || fits >= segment);
    const held = inFlight + this.unsent.length;
    this.transmit(holdsTail ? fits - (fits % segment) : fits);
    if (held <= (nonos ? 0 : sendBuffer)) this.settle(true);
  }

  private transmit(count: number): void {
    if (!count) return;
    const { modem } = this;
    this.connection.write(
      Uint8Array.from(this.unsent.splice(0, count)),
      this.times.splice(0, count),
    );
    const end = (this.sent += count);
    modem.after('network', () => (this.reached = end));
    // As Linux does, the peer answers at once only when it owes for more than one full segment.
    if (end - this.answered > modem.dialect.segment) this.answer();
    else modem.after('ack', () => this.answered < end && this.answer());
  }

  private answer(): void {
    const end = (this.answered = this.sent);
    this.modem.after('network', () => this.acknowledge(end));
  }

  private acknowledge(end: number): void {
    if (this.ended || this.resending || end <= this.acknowledged) return;
    if (this.connection.swallowing) {
      this.resending = true;
      return this.modem.after('resend', this.giveUp);
    }
    this.acknowledged = end;
    this.pump();
  }

  private settle(taken: boolean): void {
    const { waiting } = this;
    this.waiting = undefined;
    waiting?.(taken);
  }
}
