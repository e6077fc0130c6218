/** The modem's Wi-Fi commands, as a station, and the access point that it can see. */

import { MILLISECOND } from '../clock.js';
import { Context, Credentials } from './context.js';
import { ERROR, Finish, Handlers, OK, Parameter, within } from './syntax.js';

const STATION = 1;
const [WRONG_PASSWORD, NOT_FOUND] = [2, 3];
const [MAC, BSSID, CHANNEL] = ['02:00:00:00:00:02', '02:00:00:00:00:01', 6];
/** From the block that RFC 5737 keeps for documentation. */
const ADDRESSES = { ip: '192.0.2.2', gateway: '192.0.2.1', netmask: '255.255.255.0' };

const accept = (_: Parameter[], finish: Finish): void => finish(OK);

export interface AccessPoint {
  /** Any name, or any password, is accepted where it is unset. */
  ssid?: string;
  password?: string;
  rssi: number;
  up: boolean;
}

export class Wifi {
  joined = false;
  /** Follows `joined` once DHCP is done. */
  hasAddress = false;
  /** Modem sleep: the radio listens only at the access point's beacons. */
  sleeps = true;
  onLeave: () => void = () => {};
  private mode: number;
  /** Whether the commands with no suffix also write to the modem's flash. */
  private stores = true;
  /** The network to go back to when it returns. */
  private wanted?: Credentials;
  private attempt = 0;
  /** What the access point holds for the next beacon. */
  private readonly held: (() => void)[] = [];

  constructor(
    private readonly modem: Context,
    private readonly accessPoint: AccessPoint,
  ) {
    this.mode = modem.stored.mode;
  }

  handlers(): Handlers {
    const { dialect, stored } = this.modem;
    const setting =
      (highest: number, set: (value: number) => void): Handlers[string] =>
      ([value], finish) => {
        if (!within(value, 0, highest)) return finish(ERROR);
        finish(OK);
        set(value);
      };
    return {
      ...this.suffixedHandlers(''),
      ...this.suffixedHandlers('_CUR'),
      ...this.suffixedHandlers('_DEF'),
      '+CWQAP': (_, finish) => {
        finish(OK);
        this.forget();
      },
      '+SYSSTORE=': setting(1, (value) => (this.stores = value === 1)),
      '+CWAUTOCONN=': setting(1, (value) => (stored.autoConnect = value === 1)),
      '+SLEEP=': setting(dialect.nonos ? 2 : 3, (value) => {
        this.sleeps = value !== 0;
        if (!this.sleeps) this.wake();
      }),
      '+CWHOSTNAME=': accept,
      '+CWLAPOPT=': accept,
    };
  }

  /** Joins the stored network unasked, as after a start. */
  joinStored(): void {
    const { autoConnect, network } = this.modem.stored;
    if (!autoConnect || !network || !(this.mode & STATION)) return;
    this.wanted = network;
    this.followAccessPoint();
  }

  /** Delivers something from the network, in order, as soon as the radio listens. */
  whenAwake(deliver: () => void): void {
    const { delays, timers } = this.modem;
    const period = Math.round(delays.beacon * MILLISECOND);
    const first = this.held.push(deliver) === 1;
    if (!this.sleeps || !period) this.wake();
    else if (first) timers.after(period - (timers.clock.nanos % period), () => this.wake());
  }

  /** Leaves or rejoins, after the access point has gone or come back. */
  followAccessPoint(): void {
    if (!this.accessPoint.up) return this.leave();
    const attempt = ++this.attempt;
    this.modem.after('join', () => {
      const { wanted } = this;
      if (attempt !== this.attempt || !wanted || this.joined) return;
      if (!this.objection(wanted)) this.associate();
    });
  }

  private wake(): void {
    for (const deliver of this.held.splice(0)) deliver();
  }

  private suffixedHandlers(suffix: string): Handlers {
    const { dialect, stored } = this.modem;
    const stores = (): boolean => this.stores && suffix !== '_CUR';
    return {
      [`+CWMODE${suffix}=`]: ([mode, autoConnect], finish) => {
        const valid = dialect.nonos ? mode !== 0 && autoConnect === undefined : true;
        if (!valid || !within(mode, 0, 3)) return finish(ERROR);
        const wasStation = this.mode & STATION;
        this.mode = mode;
        if (stores()) stored.mode = mode;
        if (!(mode & STATION)) this.forget();
        else if (!wasStation && autoConnect !== 0) this.joinStored();
        finish(OK);
      },
      [`+CWJAP${suffix}=`]: ([ssid, password], finish) => {
        if (!(this.mode & STATION) || typeof ssid !== 'string' || typeof password !== 'string') {
          return finish(ERROR);
        }
        if (stores()) stored.network = { ssid, password };
        this.join({ ssid, password }, finish);
      },
      [`+CWJAP${suffix}?`]: (_, finish) => {
        const radio = `${CHANNEL},${this.accessPoint.rssi}${dialect.joinDetails}`;
        const status = `+CWJAP${suffix}:"${this.wanted?.ssid}","${BSSID}",${radio}`;
        finish(`${this.joined ? status : 'No AP'}\r\n${OK}`);
      },
      [`+CIPSTA${suffix}?`]: (_, finish) => {
        const lines = Object.entries(ADDRESSES).map(
          ([name, address]) =>
            `+CIPSTA${suffix}:${name}:"${this.hasAddress ? address : '0.0.0.0'}"`,
        );
        finish(`${lines.join('\r\n')}\r\n${OK}`);
      },
      [`+CIPSTAMAC${suffix}?`]: (_, finish) => finish(`+CIPSTAMAC${suffix}:"${MAC}"\r\n${OK}`),
      [`+CWDHCP${suffix}=`]: accept,
    };
  }

  /** The code with which a join would fail now, if it would. */
  private objection({ ssid, password }: Credentials): number | undefined {
    const point = this.accessPoint;
    const differs = (given: string, text?: string): boolean =>
      text !== undefined && given !== Buffer.from(text).toString('latin1');
    if (!point.up || differs(ssid, point.ssid)) return NOT_FOUND;
    return differs(password, point.password) ? WRONG_PASSWORD : undefined;
  }

  private join(network: Credentials, finish: Finish): void {
    const refuse = (code: number): void => {
      this.modem.emit('wifi', { state: code === NOT_FOUND ? 'not-found' : 'wrong-password' });
      finish(`+CWJAP:${code}\r\n${this.modem.dialect.nonos ? '\r\nFAIL\r\n' : ERROR}`);
    };
    this.forget();
    this.modem.after('join', () => {
      const code = this.objection(network);
      if (code) return refuse(code);
      this.wanted = network;
      this.associate(() => (this.joined ? finish(OK) : refuse(NOT_FOUND)));
    });
  }

  private associate(then?: () => void): void {
    this.joined = true;
    this.modem.say('WIFI CONNECTED\r\n');
    this.modem.after('dhcp', () => {
      if (this.joined) {
        this.hasAddress = true;
        this.modem.say('WIFI GOT IP\r\n');
        this.modem.emit('wifi', { state: 'joined' });
      }
      then?.();
    });
  }

  private forget(): void {
    this.wanted = undefined;
    this.leave();
  }

  private leave(): void {
    this.attempt++;
    if (!this.joined) return;
    this.joined = this.hasAddress = false;
    this.onLeave();
    this.modem.say('WIFI DISCONNECT\r\n');
    this.modem.emit('wifi', { state: 'left' });
  }
}
