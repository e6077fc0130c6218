/** The form of an AT command, and what differs between ESP-AT's versions. */

export type Parameter = string | number | undefined;

export interface Command {
  /** The name with its form: `+CWJAP=`, `+CWJAP?`, `+RST`, `E0`, or nothing for a bare `AT`. */
  key: string;
  parameters: Parameter[];
}

/** Sends what is left of a command's answer, and lets the modem take the next command. */
export type Finish = (text: string) => void;
export type Handlers = Record<string, (parameters: Parameter[], finish: Finish) => void>;

export const OK = '\r\nOK\r\n';
export const ERROR = '\r\nERROR\r\n';

/** In a string, a quote, a comma and a backslash each need a backslash before them. */
const PARAMETER = /(?:"((?:\\.|[^"\\,])*)"|(-?\d+))?(,|$)/sy;

export function parse(line: string): Command | undefined {
  const [, name, form, rest] = /^AT(\+[A-Z_]+|E[01]|)([=?]?)(.*)$/s.exec(line) ?? [];
  if (name === undefined || (rest && form !== '=')) return undefined;
  const parameters: Parameter[] = [];
  PARAMETER.lastIndex = 0;
  for (let more = form === '='; more;) {
    const match = PARAMETER.exec(rest);
    if (!match) return undefined;
    const [, text, digits, separator] = match as (string | undefined)[];
    parameters.push(digits ? Number(digits) : text?.replace(/\\(.)/gs, '$1'));
    more = separator === ',';
  }
  return { key: name + form, parameters };
}

export function within(value: Parameter, low: number, high: number): value is number {
  return typeof value === 'number' && value >= low && value <= high;
}

export interface Dialect {
  /** The answer to `AT+GMR`, as modules print it. */
  version: string;
  /** Matches the commands that only other versions have. */
  lacks: RegExp;
  /** Version 1 is built on the NONOS SDK, and version 2 on FreeRTOS and lwIP's sockets. */
  nonos: boolean;
  /** What follows the signal's strength in the answer to `AT+CWJAP?`. */
  joinDetails: string;
  /** TCP's largest segment, its receive window and its send buffer, in bytes. */
  segment: number;
  window: number;
  sendBuffer: number;
  /** The most bytes in one `AT+CIPSEND`. No version for the ESP8266 takes over 2,048. */
  longestSend: number;
}

const lines = (...texts: string[]): string => texts.map((text) => `${text}\r\n`).join('');

const PUSHING = {
  lacks: /^\+(SYSSTORE|CIPTCPOPT|CIPRECV)/,
  nonos: true,
  joinDetails: '',
  segment: 1460,
  window: 2920,
  sendBuffer: 2920,
  longestSend: 2048,
};

const ON_RTOS = {
  lacks: /^\+(C[A-Z]+_(CUR|DEF)|UART=)/,
  nonos: false,
  joinDetails: ',0,1,3,0,0',
  segment: 1440,
  window: 5760,
};

export const DIALECTS: Record<string, Dialect> = {
  '2': {
    ...ON_RTOS,
    version: lines(
      'AT version:2.2.0.0(s-b097cdf - ESP8266 - Jun 17 2021 12:58:29)',
      'SDK version:v3.4-22-g967752e2',
      'compile time(6800286):Jul 11 2021 11:09:32',
      'Bin version:2.2.0(ESP8266_1MB)',
      '',
      'OK',
    ),
    sendBuffer: 2880,
    longestSend: 2048,
  },
  '2.4': {
    ...ON_RTOS,
    version: lines('AT version:2.4.0.0(ESP32C3)', 'Bin version:2.4.0(MINI-1)', '', 'OK'),
    sendBuffer: 5760,
    longestSend: 8192,
  },
  '1.7': {
    ...PUSHING,
    version: lines(
      'AT version:1.7.5.0(Oct 20 2021 19:14:04)',
      'SDK version:3.0.5(b29dcd3)',
      'compile time:Oct 20 2021 20:13:50',
      'Bin version(Wroom 02):1.7.5',
      'OK',
    ),
    lacks: /^\+(SYSSTORE|CIPTCPOPT)/,
    joinDetails: ',0',
  },
  '1.6': {
    ...PUSHING,
    version: lines(
      'AT version:1.6.2.0(Apr 13 2018 11:10:59)',
      'SDK version:2.2.1(6ab97e9)',
      'compile time:Jun  7 2018 19:34:26',
      'Bin version(Wroom 02):1.6.2',
      'OK',
    ),
  },
  '1.5': {
    ...PUSHING,
    version: lines(
      'AT version:1.5.0.0(Oct 24 2017 12:03:18)',
      'SDK version:2.1.0(ace2d95)',
      'compile time:Oct 24 2017 15:48:02',
      'Bin version(Wroom 02):1.5.1',
      'OK',
    ),
  },
};
