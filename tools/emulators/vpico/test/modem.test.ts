import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Bridge } from '../src/bridge.js';
import { Clock, MILLISECOND } from '../src/clock.js';
import { Arguments, modemCommands } from '../src/commands.js';
import { Connection, DEFAULT_DELAYS, Network, Peer } from '../src/modem/context.js';
import { Modem } from '../src/modem/modem.js';
import { DIALECTS, ERROR, OK, parse } from '../src/modem/syntax.js';
import { Random } from '../src/random.js';
import { byteTime, resample } from '../src/serial.js';

const JOINED = 'WIFI CONNECTED\r\nWIFI GOT IP\r\n';
const READY = '\r\nready\r\n';
const sent = (bytes: number): string => `\r\nRecv ${bytes} bytes\r\n\r\nSEND OK\r\n`;

/** Both ends of a modem, with no RP2040: its serial line and its network. */
class Host implements Network {
  readonly clock = new Clock();
  readonly modem: Modem;
  readonly events: string[] = [];
  baud = 115200;
  peer!: Peer;
  sent = '';
  times: number[] = [];
  readonly connection = {
    swallowing: false,
    write: (data: Uint8Array, times: number[]): void => {
      this.sent += Buffer.from(data).toString('latin1');
      this.times.push(...times);
    },
    close(): void {},
  };
  private heard = '';

  constructor(dialect = '2') {
    const emit = (event: string, fields?: object): unknown =>
      this.events.push(`${event} ${JSON.stringify(fields)}`);
    const point = { rssi: -58, up: true };
    this.modem = new Modem(this.clock, this, emit, DIALECTS[dialect], { ...DEFAULT_DELAYS }, point);
    this.modem.onByte = (byte, baud) => {
      this.heard += baud === this.baud ? String.fromCharCode(byte) : '';
    };
    this.modem.restart('power');
    assert.equal(this.wait(500), '\r\nready\r\n');
    assert.equal(this.ask('ATE0'), `ATE0\r\n${OK}`);
    assert.equal(this.ask('AT+CWMODE=1'), OK);
  }

  do(command: string, given: Record<string, unknown> = {}): this {
    const { modem } = this;
    const bridge = new Bridge(this.clock, modem.emit, modem.delays, 0);
    modemCommands(modem, bridge)[command](new Arguments(given));
    return this;
  }

  seen(event: string): string[] {
    return this.events.filter((each) => each.startsWith(`${event} `));
  }

  resolve(host: string): string | undefined {
    return host === 'localhost' ? '127.0.0.1' : undefined;
  }

  connect(_host: string, _port: number, peer: Peer): Connection {
    this.peer = peer;
    return this.connection;
  }

  wait(milliseconds = 1000): string {
    this.clock.advance(milliseconds * MILLISECOND);
    const { heard } = this;
    this.heard = '';
    return heard;
  }

  write(text: string): this {
    for (const byte of Buffer.from(text, 'latin1')) {
      this.clock.advance(Math.round(byteTime(this.baud)));
      this.modem.receive(byte, this.baud);
    }
    return this;
  }

  ask(line: string, milliseconds = 3000): string {
    return this.write(`${line}\r\n`).wait(milliseconds);
  }

  /** Sends on link 2, and returns what the modem says in that time after the last byte. */
  send(data: string, milliseconds = 1000): string {
    assert.match(this.ask(`AT+CIPSEND=2,${data.length}`, 2), /OK\r\n(\r\n>|> )$/);
    return this.write(data).wait(milliseconds);
  }

  fast(): this {
    assert.equal(this.ask('AT+UART_CUR=921600,8,1,0,0'), OK);
    this.baud = 921600;
    return this;
  }

  /** Joins, gives those commands, and opens link 2. */
  online(commands = ['AT+SLEEP=0', 'AT+CIPRECVMODE=1']): this {
    assert.equal(this.ask('AT+CWJAP="a","b"'), JOINED + OK);
    for (const line of ['AT+CIPMUX=1', ...commands]) assert.equal(this.ask(line), OK, line);
    assert.equal(this.ask('AT+CIPSTART=2,"TCP","127.0.0.1",1883,7200'), '');
    this.peer.opened();
    assert.equal(this.wait(), `2,CONNECT\r\n${OK}`);
    return this;
  }
}

test('any escaped string parses back, and an unescaped one is refused', () => {
  const random = new Random(3);
  for (let round = 0; round < 500; round++) {
    const text = [...random.bytes(round % 9)].map((byte) => 'a1",\\ \xe9='[byte % 8]).join('');
    const line = `AT+X=-4,"${text.replace(/[",\\]/g, '\\$&')}",`;
    assert.deepEqual(parse(line), { key: '+X=', parameters: [-4, text, undefined] });
  }
  for (const line of ['AT+X="a,b"', 'AT+X="a"b"', 'AT+X="a\\"', 'AT+X=a', 'AT+X?1', 'at', 'xAT']) {
    assert.equal(parse(line), undefined, line);
  }
});

test('an answer takes the stated delay, and a second command meanwhile finds it busy', () => {
  const host = new Host();
  host.modem.delays.command = 50;
  assert.equal(host.ask('AT', 50), '');
  assert.equal(host.wait(0.53), OK);
  assert.equal(host.write('AT\r\n').ask('AT'), `\r\nbusy p...\r\n${OK}`);
  assert.equal(host.ask('AT+UNKNOWN'), ERROR);
});

test('AT+UART_CUR answers at the old rate, and lasts until a reset', () => {
  const host = new Host();
  assert.equal(host.ask('AT+UART_CUR=921600,8,1,0,0'), OK);
  host.ask('AT');
  assert.ok(!host.events.join().includes('"AT"'));
  host.baud = 921600;
  assert.equal(host.ask(''), ERROR);
  assert.equal(host.ask('AT+RST'), OK);
  host.baud = 115200;
  assert.equal(host.ask('AT'), `AT\r\n${OK}`);
});

test('joining checks the name and the password, and keeps the password out of events', () => {
  const host = new Host();
  Object.assign(host.modem.accessPoint, { ssid: 'a,"é', password: 'hunter\\2', rssi: -71 });
  const name = '"a\\,\\"\xc3\xa9"';
  assert.equal(host.ask('AT+CWJAP="other","x"'), `+CWJAP:3\r\n${ERROR}`);
  assert.equal(host.ask(`AT+CWJAP=${name},"hunter\\2"`), `+CWJAP:2\r\n${ERROR}`);
  assert.equal(host.ask('AT+CWJAP?'), `No AP\r\n${OK}`);
  assert.match(host.ask(`AT+CWJAP=${name},"hunter\\\\2"`), /GOT IP/);
  assert.match(host.ask('AT+CWJAP?'), /,6,-71,0,1,3,0,0\r\n/);
  assert.ok(!host.events.join().includes('hunter'));
});

test('losing the access point closes links; the modem rejoins unless its radio is off', () => {
  const host = new Host().online();
  const set = (up: boolean): string => {
    host.modem.accessPoint.up = up;
    host.modem.wifi.followAccessPoint();
    return host.wait(3000);
  };
  assert.equal(set(false), '2,CLOSED\r\nWIFI DISCONNECT\r\n');
  assert.equal(host.ask('AT+CIPSTART=0,"TCP","127.0.0.1",1'), `no ip\r\n${ERROR}`);
  assert.equal(set(true), 'WIFI CONNECTED\r\nWIFI GOT IP\r\n');
  set(false);
  assert.equal(host.ask('AT+CWMODE=0'), OK);
  assert.equal(set(true), '');
});

test('a send takes exactly its length, whatever the bytes are', () => {
  const host = new Host().online();
  assert.equal(host.ask('AT+CIPSEND=2,2049'), ERROR);
  assert.match(host.ask('AT+CIPSEND=1,4'), /not valid/);
  assert.equal(host.ask('AT+CIPSEND=2,6'), `${OK}\r\n>`);
  assert.equal(host.ask('AT'), '');
  assert.equal(host.write('\0\xff').wait(), '\r\nRecv 6 bytes\r\n\r\nSEND OK\r\n');
  assert.equal(host.sent, 'AT\r\n\0\xff');
});

test('a connection that fails is an error, and frees its link', () => {
  const host = new Host().online();
  assert.match(host.ask('AT+CIPSTART=2,"TCP","127.0.0.1",1'), /ALREADY CONNECTED/);
  host.ask('AT+CIPSTART=0,"TCP","127.0.0.1",1');
  host.peer.closed();
  assert.deepEqual([host.wait(), host.modem.tcp.openLinks], [ERROR, 1]);
  assert.equal(host.ask('AT+CIPCLOSE=2') + host.ask('AT+CIPCLOSE=2'), `2,CLOSED\r\n${OK}${ERROR}`);
});

test('version 2 announces once for each read, and closes after the last', () => {
  const host = new Host().online();
  assert.equal(host.ask('AT+CIPRECVDATA=2,3'), ERROR);
  host.peer.received(Buffer.from('abcd'));
  host.peer.received(Buffer.from('ef'));
  host.peer.closed();
  assert.equal(host.wait(), '\r\n+IPD,2,4\r\n');
  assert.equal(host.ask('AT+CIPRECVDATA=2,3'), `+CIPRECVDATA:3,abc${OK}\r\n+IPD,2,3\r\n`);
  assert.equal(host.ask('AT+CIPRECVDATA=2,2048'), `+CIPRECVDATA:3,def${OK}2,CLOSED\r\n`);
});

test('1.7 closes at once, and the data can be read until the link is used again', () => {
  const host = new Host('1.7').online();
  assert.equal(host.ask('AT+CIPRECVDATA=2,3'), OK);
  host.peer.received(Buffer.from('abcd'));
  host.peer.closed();
  assert.equal(host.wait(), '\r\n+IPD,2,4\r\n2,CLOSED\r\n');
  assert.equal(host.ask('AT+CIPCLOSE=2'), `UNLINK\r\n${ERROR}`);
  assert.equal(host.ask('AT+CIPRECVDATA=2,3'), `+CIPRECVDATA,3:abc${OK}`);
  assert.equal(host.ask('AT+CIPRECVLEN?'), `+CIPRECVLEN:0,0,1,0,0\r\n${OK}`);
  host.ask('AT+CIPSTART=2,"TCP","127.0.0.1",1');
  host.peer.closed();
  assert.equal(host.wait(), `${ERROR}2,CLOSED\r\n`);
  assert.equal(host.ask('AT+CIPRECVDATA=2,3'), ERROR);
});

test("on 1.7 the peer's close stays behind data that the window keeps out", () => {
  const host = new Host('1.7').online();
  host.peer.received(Buffer.alloc(2921, 'x'));
  host.peer.closed();
  assert.equal(host.wait(), '\r\n+IPD,2,2920\r\n');
  assert.match(host.ask('AT+CIPRECVDATA=2,1'), /\+IPD,2,2920\r\n2,CLOSED\r\n$/);
});

test('1.6 pushes data in segments, with the close straight after', () => {
  const host = new Host('1.6').online(['AT+CIPDINFO=0']);
  host.peer.received(Buffer.alloc(1462, 'x'));
  host.peer.closed();
  assert.equal(host.wait(), `\r\n+IPD,2,1460:${'x'.repeat(1460)}\r\n+IPD,2,2:xx2,CLOSED\r\n`);
});

test('an address is quoted by version 2 alone', () => {
  for (const [dialect, address] of Object.entries({ '2': '"127.0.0.1"', '1.6': '127.0.0.1' })) {
    const host = new Host(dialect).online(['AT+CIPDINFO=1']);
    assert.equal(host.ask('AT+CIPDOMAIN="localhost"'), `+CIPDOMAIN:${address}\r\n${OK}`);
    assert.equal(host.ask('AT+CIPDOMAIN="x"'), dialect === '2' ? ERROR : `DNS Fail\r\n${ERROR}`);
    host.peer.received(Buffer.from('x'));
    assert.equal(host.wait(), `\r\n+IPD,2,1,${address},1883:x`);
  }
});

for (const [dialect, lacks] of Object.entries({
  '2': ['CWMODE_CUR=1', 'CWJAP_CUR?', 'CWJAP_DEF?'],
  '1.7': ['SYSSTORE=0', 'CIPTCPOPT=0,-1,1,0'],
  '1.6': ['SYSSTORE=0', 'CIPTCPOPT=0,-1,1,0', 'CIPRECVMODE=1'],
  '1.5': ['SYSSTORE=0', 'CIPTCPOPT=0,-1,1,0', 'CIPRECVMODE=1'],
})) {
  test(`${dialect} names itself, and refuses just the commands that it lacks`, () => {
    const host = new Host(dialect);
    const version = `^AT version:${dialect}\\.\\d.*\r\nSDK version:.*\r\ncompile time.*\r\nBin `;
    assert.match(host.ask('AT+GMR'), new RegExp(`${version}.*(\r\n)+OK\r\n$`));
    const common = ['CIPMUX=1', 'SLEEP=0', 'CIPDINFO=0', 'CWJAP?', 'CWQAP', 'CWMODE_CUR=1'];
    const others = [
      'CWJAP_CUR?',
      'CWJAP_DEF?',
      'SYSSTORE=0',
      'CIPTCPOPT=0,-1,1,0',
      'CIPRECVMODE=1',
    ];
    const refused = [...common, ...others].filter((line) => !host.ask(`AT+${line}`).endsWith(OK));
    assert.deepEqual([refused, host.seen('unmodelled')], [lacks, []]);
    assert.equal(host.ask('AT+CWLAP'), ERROR);
    assert.equal(host.seen('unmodelled').length, 1);
  });
}

test('a line that is too long, empty or no command gets one ERROR', () => {
  const host = new Host();
  const named = (length: number): string => `AT+CWHOSTNAME="${'x'.repeat(length - 18)}"`;
  assert.equal(host.ask(named(256)), OK);
  for (const line of [named(257), ` ${named(256)}`, ' '.repeat(2048), ' AT', '']) {
    assert.equal(host.ask(line), ERROR);
  }
  assert.equal(host.ask('AT'), OK);
});

test('input is dropped while the modem is busy, and what is left stays out of events', () => {
  const host = new Host('1.7');
  host.do('delay', { name: 'command', ms: 50 }).write('AT\r\nAT+CWJAP="a",');
  assert.equal(host.wait(), `\r\nbusy p...\r\n${OK}`);
  assert.equal(host.ask('"hunter2"'), ERROR);
  assert.ok(!host.events.join().includes('hunter'));
});

test('the banner is some 400 bytes at 74,880 baud, with no line end at 921,600', () => {
  const host = new Host();
  const banner: number[] = [];
  host.modem.onByte = (byte, baud) => baud === 74880 && banner.push(byte);
  host.do('modem-reset').wait();
  assert.ok(banner.length > 380 && banner.length < 420, `${banner.length}`);
  const heard = banner.flatMap((byte) => resample(byte, 74880, 921600)).map((byte) => byte & 0xff);
  assert.ok(heard.length > 2 * banner.length);
  assert.ok(!heard.includes(0x0a) && !heard.includes(0x0d));
});

test('a send that loses bytes waits in silence, and takes commands as data, once', () => {
  const host = new Host().online().do('lose-bytes', { count: 6 });
  assert.equal(host.send('short!'), sent(6));
  assert.equal(host.send('ab345678yz', 600_000) + host.ask('AT'), '');
  assert.deepEqual([host.sent, host.seen('lost')], ['short!', ['lost {"bytes":6}']]);
  assert.equal(host.write('  ').wait(), sent(10));
  assert.equal(host.send('0123456789'), sent(10));
  assert.equal(host.sent, 'short!abyzAT\r\n  0123456789');
});

for (const dialect of ['2', '1.7']) {
  test(`2,048 spaces and a line end finish a cut send of any size: ${dialect}`, () => {
    const random = new Random(5);
    for (const count of [1, 2047, ...random.bytes(6).map((byte) => byte | 1)]) {
      const host = new Host(dialect).online().fast().do('lose-bytes', { count });
      assert.equal(host.send('x'.repeat(2048)), '');
      assert.match(host.ask(' '.repeat(2048)), /^\r\nRecv 2048 bytes\r\n\r\nbusy.*SEND OK/s);
      assert.equal(host.ask('AT'), OK);
      assert.equal(host.sent, 'x'.repeat(2048 - count) + ' '.repeat(count));
    }
  });
}

test('a lossy line spoils each send over 128 bytes, but only above its rate', () => {
  const host = new Host().online().do('lossy', { above: 115200, count: 3 });
  assert.equal(host.send('x'.repeat(129)), sent(129));
  assert.equal(host.fast().send('x'.repeat(128)), sent(128));
  for (let round = 0; round < 2; round++) {
    assert.equal(host.send('x'.repeat(129)) + host.write('  ').wait(), '');
    assert.equal(host.write(' ').wait(), sent(129));
  }
  assert.equal(host.do('lossy', { above: 0, count: 0 }).send('x'.repeat(129)), sent(129));
  assert.equal(host.seen('lost').length, 2);
  assert.throws(() => host.do('lossy', { above: 0, count: 0.5 }), /whole number/);
});

test('version 1 says SEND OK only after the acknowledgement, and is busy until then', () => {
  const host = new Host('1.7').online().fast().do('delay', { name: 'network', ms: 100 });
  assert.equal(host.send('x'.repeat(2048), 50), '\r\nRecv 2048 bytes\r\n');
  assert.equal(host.ask('AT', 52), '\r\nbusy s...\r\n');
  assert.equal(host.wait(2), '\r\nSEND OK\r\n');
  // The peer puts off acknowledging a lone segment, unless it has a reply to send.
  assert.doesNotMatch(host.send('x', 142), /SEND OK/);
  assert.match(host.wait(2), /SEND OK/);
  assert.doesNotMatch(host.send('x', 101), /SEND OK/);
  host.peer.received(Buffer.from('!'));
  assert.match(host.wait(4), /SEND OK/);
});

test("version 2 holds a small segment for the one before, until Nagle's algorithm is off", () => {
  const host = new Host().online().fast();
  assert.equal(host.send('x'.repeat(2048), 5), sent(2048));
  host.wait(38);
  assert.deepEqual([host.sent.length, host.modem.status().nagle], [1440, true]);
  host.wait(2);
  assert.equal(host.sent.length, 2048);
  assert.equal(host.times[2047] - host.times[0], 2047 * Math.round(byteTime(921600)));
  host.send('y', 5);
  assert.equal(host.sent.length, 2048);
  host.ask('AT+CIPCLOSE=2', 2);
  assert.equal(host.sent.length, 2049);

  const eager = new Host().online(['AT+CIPTCPOPT=2,-1,1,0']).fast();
  eager.send('x'.repeat(2048), 4);
  eager.send('y', 4);
  eager.send('z', 0);
  assert.deepEqual([eager.sent.length, eager.modem.status().nagle], [2050, false]);
});

for (const dialect of ['2', '1.7']) {
  test(`with no acknowledgements a send stalls, until TCP gives up: ${dialect}`, () => {
    const host = new Host(dialect).online().fast();
    host.connection.swallowing = true;
    if (dialect === '2') assert.equal(host.send('x'.repeat(2048)), sent(2048));
    assert.equal(host.send('x'.repeat(2048), 100_000), '\r\nRecv 2048 bytes\r\n');
    assert.match(host.ask('AT+RST'), /^\r\nbusy/);
    assert.equal(host.wait(20_000), '2,CLOSED\r\n\r\nSEND FAIL\r\n');
  });

  test(`what the peer sends waits for a beacon, until sleep is off: ${dialect}`, () => {
    const host = new Host(dialect).online([]);
    host.wait(103.4 - ((host.clock.nanos / MILLISECOND) % 102.4));
    host.peer.received(Buffer.from('a'));
    assert.deepEqual([host.wait(101), host.modem.status().sleep], ['', true]);
    assert.equal(host.wait(3), '\r\n+IPD,2,1:a');
    assert.equal(host.ask('AT+SLEEP=0', 2), OK);
    host.peer.received(Buffer.from('b'));
    assert.deepEqual([host.wait(2), host.modem.status().sleep], ['\r\n+IPD,2,1:b', false]);
    host.ask('AT+RST');
    assert.equal(host.modem.status().sleep, true);
  });
}

for (const [dialect, stores, ...lines] of [
  ['2', true, 'CWJAP="a","b"'],
  ['2', false, 'SYSSTORE=0', 'CWJAP="a","b"'],
  ['1.7', true, 'CWJAP="a","b"'],
  ['1.6', true, 'CWJAP_DEF="a","b"'],
  ['1.7', false, 'CWJAP_CUR="a","b"'],
] as const) {
  test(`the network is ${stores ? '' : 'not '}stored by ${lines.join(' ')}: ${dialect}`, () => {
    const host = new Host(dialect);
    for (const line of [...lines, 'CWQAP']) assert.match(host.ask(`AT+${line}`), /OK/);
    assert.equal(host.do('modem-reset').wait(5000), READY + (stores ? JOINED : ''));
    assert.equal(host.modem.status().stored_password, stores);
  });
}

test('a stored network is rejoined only if it still fits, and is wanted', () => {
  const host = new Host().online();
  const restart = (): string => host.do('modem-reset').wait(5000);
  host.do('access-point', { password: 'new' });
  assert.doesNotMatch(restart(), /CONNECTED/);
  assert.equal(host.do('access-point', { password: 'b' }).wait(5000), JOINED);
  host.ask('AT+CWAUTOCONN=0');
  assert.doesNotMatch(restart(), /CONNECTED/);
  host.ask('AT+RESTORE');
  assert.equal(host.modem.status().stored_password, false);
  assert.match(host.ask('AT+CWJAP="a","b"'), /ERROR/, 'a new module is no station');
});

test('AT+UART_DEF outlasts a reset', () => {
  const host = new Host();
  assert.equal(host.ask('AT+UART_DEF=9600,8,1,0,0'), OK);
  host.baud = 9600;
  assert.equal(host.do('modem-reset').wait(), READY);
});

for (const how of ['silent', 'deaf'] as const) {
  test(`after SEND FAIL a ${how} modem says nothing until it is reset`, () => {
    const host = new Host().online();
    host.modem.faults.failThen = () => host.modem.hang(how);
    host.ask('AT+CIPSEND=2,1');
    assert.match(host.write('x').wait(), /SEND FAIL/);
    assert.equal(host.ask('AT') + host.sent, '');
    assert.equal(host.ask('AT+RST').includes('ready'), how === 'silent');
    host.modem.setResetPin(true);
    assert.equal(host.ask('AT'), '');
    host.modem.setResetPin(false);
    assert.deepEqual([host.wait(), host.modem.tcp.openLinks], [READY, 0]);
  });
}

test('interleaved news comes at each moment of a send in turn', () => {
  const host = new Host().online(['AT+SLEEP=0']);
  host.modem.faults.interleave = true;
  const places = [0, 1, 2, 3].map(() => {
    host.peer.received(Buffer.from('!'));
    const parts = [
      host.ask('AT+CIPSEND=2,4', 20),
      ...[...'abcd'].map((c) => host.write(c).wait(20)),
    ];
    return parts.findIndex((part) => part.includes('+IPD,2,1:!'));
  });
  assert.deepEqual(places, [0, 1, 2, 4]);
});
