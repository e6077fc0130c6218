/** The modem's TCP client commands, with several connections (`AT+CIPMUX=1`). */

import { SECOND } from '../clock.js';
import { Connection, Context, Network } from './context.js';
import { ERROR, Finish, Handlers, OK, Parameter, within } from './syntax.js';
import { Uplink } from './uplink.js';
import { Wifi } from './wifi.js';

const LINKS = 5;
/** The ESP8266's receive FIFO. A send that fits in it cannot overrun it. */
const FIFO = 128;
/** How long `interleave` keeps news back if no send comes. */
const LONGEST_WAIT = 2 * SECOND;

const MOMENTS = ['before-prompt', 'first-byte', 'mid-data', 'before-send-ok'] as const;

export interface SendFaults {
  /** The next send that is longer than this loses so many bytes. */
  loseBytes: number;
  /** Above that rate, every send that can overrun the FIFO loses so many bytes. */
  lossy?: { above: number; count: number };
  /** The next send is answered SEND FAIL, after which this is called. */
  failThen?: () => void;
  /** News of received data waits for a send, and comes at each of its moments in turn. */
  interleave: boolean;
}

interface Link {
  id: number;
  connection: Connection;
  uplink: Uplink;
  /** The peer's address and port, as `AT+CIPDINFO=1` shows them. */
  remote: string;
  /** Answers the `AT+CIPSTART` of a link that never opened. */
  refuse: () => void;
  open: boolean;
  unread: Buffer;
  /** In passive mode, no further +IPD comes until the host has read. */
  announced: boolean;
  peerClosed: boolean;
}

interface Send {
  link: Link;
  length: number;
  data: number[];
  times: number[];
  /** How many bytes go missing from its middle, and how many of them have. */
  gap: number;
  lost: number;
  finish: Finish;
}

export class Tcp {
  /** From a send's last byte to its answer. */
  sending = false;
  private readonly links = new Map<number, Link>();
  /** On 1.7, links that the peer has closed. Each can be read until its number is used again. */
  private readonly remains = new Map<number, Link>();
  private readonly noDelay = Array<boolean>(LINKS).fill(false);
  private showsRemote = false;
  private multiple = false;
  private passive = false;
  private send?: Send;
  private interleaved = 0;

  constructor(
    private readonly modem: Context & { readonly baud: number },
    private readonly wifi: Wifi,
    private readonly network: Network,
    private readonly faults: SendFaults,
  ) {
    wifi.onLeave = () => this.closeAll();
  }

  get openLinks(): number {
    return this.links.size;
  }

  /** Whether Nagle's algorithm is on for an open link or, with none, would be for link 0. */
  get nagle(): boolean {
    const links = [...this.links.values()];
    return links.length ? links.some((link) => link.uplink.nagle) : this.wouldNagle(0);
  }

  handlers(): Handlers {
    return {
      '+CIPDINFO=': ([mode], finish) => {
        if (!within(mode, 0, 1)) return finish(ERROR);
        this.showsRemote = mode === 1;
        finish(OK);
      },
      '+CIPTCPOPT=': ([id, linger = -1, noDelay = 0, timeout = 0, ...rest], finish) => {
        const valid = within(id, 0, LINKS) && within(linger, -1, 2 ** 31) && within(noDelay, 0, 1);
        if (!valid || !within(timeout, 0, 2 ** 31) || rest.length || !this.multiple) {
          return finish(ERROR);
        }
        if (linger >= 0 || timeout) {
          this.modem.emit('unmodelled', { text: 'modem: SO_LINGER or SO_SNDTIMEO' });
        }
        if (id === LINKS) this.noDelay.fill(noDelay === 1);
        else this.noDelay[id] = noDelay === 1;
        finish(OK);
      },
      '+CIPMUX=': ([mode], finish) => {
        if (!within(mode, 0, 1) || this.links.size) return finish(ERROR);
        this.multiple = mode === 1;
        finish(OK);
      },
      '+CIPRECVMODE=': ([mode], finish) => {
        if (!within(mode, 0, 1)) return finish(ERROR);
        this.passive = mode === 1;
        finish(OK);
      },
      '+CIPDOMAIN=': ([name], finish) => {
        const address = this.wifi.hasAddress && this.network.resolve(String(name));
        finish(address ? `+CIPDOMAIN:${this.quote(address)}\r\n${OK}` : this.refusal('DNS Fail'));
      },
      '+CIPSTART=': (parameters, finish) => this.start(parameters, finish),
      '+CIPSEND=': (parameters, finish) => this.beginSend(parameters, finish),
      '+CIPRECVDATA=': (parameters, finish) => this.read(parameters, finish),
      '+CIPRECVLEN?': (_, finish) => {
        const lengths = Array.from({ length: LINKS }, (_, id) => this.buffered(this.readable(id)));
        finish(`+CIPRECVLEN:${lengths.join()}\r\n${OK}`);
      },
      '+CIPCLOSE=': ([id], finish) => {
        const links = [...this.links.values()].filter((link) => id === LINKS || id === link.id);
        if (id !== LINKS && !links.length) return finish(this.refusal('UNLINK'));
        for (const link of links) {
          link.uplink.flush();
          this.close(link);
        }
        finish(OK);
      },
    };
  }

  /** Takes a byte from the host if a send is waiting for one. */
  takeData(byte: number): boolean {
    const { send } = this;
    if (!send) return false;
    if (send.lost < send.gap && send.data.length === (send.length - send.gap) >> 1) {
      if (++send.lost === send.gap) this.modem.emit('lost', { bytes: send.gap });
      return true;
    }
    send.data.push(byte);
    const count = send.times.push(this.modem.timers.clock.nanos);
    if (count === 1) this.reach('first-byte');
    if (count === send.length >> 1) this.reach('mid-data');
    if (count === send.length) this.endSend(send);
    return true;
  }

  closeAll(): void {
    for (const link of this.links.values()) this.close(link);
  }

  /** Version 1 has one send in flight at most, so the algorithm has nothing to wait for. */
  private wouldNagle(id: number): boolean {
    return !this.modem.dialect.nonos && !this.noDelay[id];
  }

  private quote(address: string): string {
    return this.modem.dialect.nonos ? address : `"${address}"`;
  }

  /** Only version 1 gives the reason. */
  private refusal(reason: string): string {
    return this.modem.dialect.nonos ? `${reason}\r\n${ERROR}` : ERROR;
  }

  private close(link: Link): void {
    this.links.delete(link.id);
    link.uplink.end();
    link.connection.close();
    if (!link.open) return link.refuse();
    link.open = false;
    this.modem.say(`${link.id},CLOSED\r\n`);
    this.modem.emit('link', { link: link.id, state: 'closed', open: this.links.size });
  }

  private start([id, type, host, port]: Parameter[], finish: Finish): void {
    const valid = within(id, 0, LINKS - 1) && typeof host === 'string' && within(port, 1, 65535);
    if (!valid || type !== 'TCP' || !this.multiple) return finish(ERROR);
    if (!this.wifi.hasAddress) return finish(`no ip\r\n${ERROR}`);
    if (this.links.has(id)) return finish(`ALREADY CONNECTED\r\n${ERROR}`);
    this.remains.delete(id);
    const connection = this.network.connect(host, port, {
      opened: () => {
        link.open = true;
        this.modem.emit('link', { link: id, state: 'open', open: this.links.size });
        finish(`${id},CONNECT\r\n${OK}`);
      },
      received: (data) =>
        this.arrive(link, () => {
          link.unread = Buffer.concat([link.unread, data]);
          if (!this.faults.interleave) this.report(link);
          else this.modem.timers.after(LONGEST_WAIT, () => this.report(link));
        }),
      closed: () => (link.open ? this.arrive(link, peerClosed) : this.close(link)),
    });
    const peerClosed = (): void => {
      link.peerClosed = true;
      link.uplink.end();
      this.report(link);
    };
    const link: Link = {
      id,
      connection,
      uplink: new Uplink(this.modem, connection, this.wouldNagle(id), peerClosed),
      remote: `${this.quote(this.network.resolve(host) ?? host)},${port}`,
      refuse: () => finish(this.modem.dialect.nonos ? `${ERROR}${id},CLOSED\r\n` : ERROR),
      open: false,
      unread: Buffer.alloc(0),
      announced: false,
      peerClosed: false,
    };
    this.links.set(id, link);
  }

  private arrive(link: Link, action: () => void): void {
    link.uplink.heardPeer();
    this.wifi.whenAwake(() => link.open && action());
  }

  private beginSend([id, length]: Parameter[], finish: Finish): void {
    const link = this.links.get(id as number);
    if (!link || link.peerClosed) return finish(`link is not valid\r\n${ERROR}`);
    if (!within(length, 1, this.modem.dialect.longestSend)) return finish(this.refusal('too long'));
    this.reach('before-prompt');
    this.modem.say(this.modem.dialect.nonos ? `${OK}> ` : `${OK}\r\n>`);
    this.send = { link, length, data: [], times: [], gap: this.loss(length), lost: 0, finish };
  }

  /** How many bytes a send of that length is to lose. */
  private loss(length: number): number {
    const { loseBytes, lossy } = this.faults;
    if (loseBytes > 0 && length > loseBytes) {
      this.faults.loseBytes = 0;
      return loseBytes;
    }
    const overruns = lossy && this.modem.baud > lossy.above && length > FIFO;
    return overruns ? Math.min(lossy.count, length) : 0;
  }

  private endSend({ link, length, data, times, finish }: Send): void {
    const { faults, modem } = this;
    const { failThen } = faults;
    const answer = (taken: boolean): void =>
      modem.after('send', () => {
        const text = taken ? 'SEND OK' : 'SEND FAIL';
        this.reach('before-send-ok');
        this.sending = false;
        finish(`\r\n${text}\r\n`);
        modem.emit('send', { link: link.id, bytes: length, answer: text });
        failThen?.();
      });
    this.send = faults.failThen = undefined;
    this.sending = true;
    modem.say(`\r\nRecv ${length} bytes\r\n`);
    if (failThen) answer(false);
    else link.uplink.send(data, times, answer);
  }

  private readable(id: Parameter): Link | undefined {
    return this.links.get(id as number) ?? this.remains.get(id as number);
  }

  private buffered(link?: Link): number {
    return Math.min(link?.unread.length ?? 0, this.modem.dialect.window);
  }

  private take(link: Link, most: number): string {
    const data = link.unread.subarray(0, most);
    link.unread = link.unread.subarray(data.length);
    return data.toString('latin1');
  }

  private read([id, most]: Parameter[], finish: Finish): void {
    const { nonos } = this.modem.dialect;
    const link = this.readable(id);
    if (!this.passive || !link || !within(most, 1, 2 ** 31)) return finish(ERROR);
    if (!link.unread.length) return finish(nonos && link.open ? OK : ERROR);
    const data = this.take(link, Math.min(most, this.buffered(link)));
    const remote = this.showsRemote ? `${link.remote},` : '';
    finish(`+CIPRECVDATA${nonos ? `,${data.length}:` : `:${data.length},${remote}`}${data}${OK}`);
    link.announced = false;
    this.report(link);
  }

  /** Tells the host of unread data, and of the peer's close. */
  private report(link: Link): void {
    if (!link.open) return;
    const { nonos, segment, window } = this.modem.dialect;
    const remote = this.showsRemote ? `,${link.remote}` : '';
    while (!this.passive && link.unread.length) {
      const data = this.take(link, segment);
      this.modem.say(`\r\n+IPD,${link.id},${data.length}${remote}:${data}`);
    }
    if (link.unread.length && !link.announced) {
      link.announced = true;
      this.modem.say(`\r\n+IPD,${link.id},${this.buffered(link)}\r\n`);
    }
    // Version 2 waits until all is read. Version 1 waits only for what its window keeps out.
    if (!link.peerClosed || link.unread.length > (nonos ? window : 0)) return;
    if (nonos) this.remains.set(link.id, link);
    this.close(link);
  }

  private reach(moment: (typeof MOMENTS)[number]): void {
    if (!this.faults.interleave || moment !== MOMENTS[this.interleaved % MOMENTS.length]) return;
    const link = [...this.links.values()].find((each) => each.unread.length && !each.announced);
    if (!link) return;
    this.interleaved++;
    this.report(link);
    this.modem.emit('interleaved', { moment });
  }
}
