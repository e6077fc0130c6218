import assert from 'node:assert/strict';
import { once } from 'node:events';
import { AddressInfo, createServer, Socket } from 'node:net';
import { test, TestContext } from 'node:test';
import { setTimeout } from 'node:timers/promises';

import { MILLISECOND, SECOND } from '../src/clock.js';
import { Board } from '../src/board.js';
import { commandsFor } from '../src/commands.js';
import { PacketReader } from '../src/mqtt.js';
import { Debts, Pacer } from '../src/pacer.js';
import { Random } from '../src/random.js';
import { Report, Runner } from '../src/runner.js';
import { OPTIONS } from './support.js';

function picoRunner(output: (report: Report) => void): Runner<Board> {
  return new Runner((emit) => new Board(OPTIONS, emit), commandsFor, false, output);
}

/** PUBLISH of `hi` to the topic `t` at QoS 1, its PUBACK, and a PUBLISH that answers it. */
const PUBLISH = Buffer.from('320700017400016869', 'hex');
const PUBACK = Buffer.from('40020001', 'hex');
const ANSWER = Buffer.from('3003000174', 'hex');

/** A board's bridge, connected to a server of our own. */
async function connected(context: TestContext) {
  const reports: Report[] = [];
  const runner = picoRunner((report) => reports.push(report));
  const { bridge, emit } = runner.board;
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const accepted = once(server, 'connection');
  const connection = bridge.connect('localhost', (server.address() as AddressInfo).port, {
    opened: () => emit('opened'),
    received: (data) => emit('received', { hex: data.toString('hex') }),
    closed: () => emit('closed'),
  });
  const [socket] = (await accepted) as [Socket];
  context.after(() => (connection.close(), socket.destroy(), server.close()));
  const until = (event: string) => runner.run(1000, (report) => report.event === event);
  assert.ok(await until('opened'));
  const publish = (): void =>
    connection.write(
      PUBLISH,
      [...PUBLISH.keys()].map((at) => at * 1000),
    );
  return { runner, bridge, socket, reports, until, publish };
}

test('packets of any length are found, with the times of their ends', () => {
  const reader = new PacketReader();
  const lengths = { 0: [0], 127: [127], 128: [128, 1], 16384: [128, 128, 1] };
  for (const [size, field] of Object.entries(lengths)) {
    const bytes = [0x34, ...field, ...new Random(1).bytes(Number(size))];
    const packets = bytes.flatMap((byte, time) => reader.push(byte, time) ?? []);
    const found = packets.map((each) => [each.qos, each.body.length, each.lastByteTime]);
    assert.deepEqual(found, [[2, Number(size), bytes.length - 1]]);
  }
});

test('only loopback has an address', () => {
  const { bridge } = picoRunner(() => {}).board;
  assert.equal(bridge.resolve('127.0.0.2'), '127.0.0.2');
  for (const host of ['192.0.2.1', '0.0.0.0', '127.0.0.1.example', '127.1', '::1', '']) {
    assert.equal(bridge.resolve(host), undefined, host);
  }
});

test('a host with no address is refused without a socket', async () => {
  const reports: Report[] = [];
  const runner = picoRunner((report) => reports.push(report));
  const peer = { opened: assert.fail, received() {}, closed: () => runner.board.emit('closed') };
  runner.board.bridge.connect('', 1, peer);
  assert.equal(reports[0].event, 'refused');
  assert.ok(await runner.run(1, ({ event }) => event === 'closed'));
});

test('a slow reply does not look slower in emulated time than it was', async (context) => {
  const { runner, bridge, socket, reports, until, publish } = await connected(context);
  const [emulated, host] = [runner.board.clock.nanos, performance.now()];
  publish();
  const { payload, first_byte_us, last_byte_us } = reports.at(-1) as Report;
  assert.deepEqual([payload, first_byte_us, last_byte_us], ['6869', 0, 8]);
  void setTimeout(100).then(() => socket.write(PUBACK));
  await until('received');
  assert.ok(runner.board.clock.nanos - emulated <= (performance.now() - host) * MILLISECOND);
  assert.ok(bridge.replyPending());
  socket.write(ANSWER);
  await until('received');
  assert.ok(!bridge.replyPending());
});

test('a close by the peer comes after what it has sent', async (context) => {
  const { runner, socket, reports, until, publish } = await connected(context);
  publish();
  socket.write(ANSWER);
  await until('downlink');
  await runner.obey('{"command": "peer-close"}', true);
  await until('closed');
  assert.equal(reports.at(-2)?.hex, ANSWER.toString('hex'));
});

test('a swallowing link passes nothing, and never closes', async (context) => {
  const { runner, socket, reports, publish } = await connected(context);
  await runner.obey('{"command": "swallow"}', true);
  publish();
  socket.resume().end(ANSWER);
  await once(socket, 'close');
  await runner.run(10);
  assert.deepEqual([socket.bytesRead, reports.at(-1)?.event], [0, 'done']);
});

test('a reply is expected until it comes, or patience ends', () => {
  let now = 0;
  const debts = new Debts<string>(100, () => now);
  for (const kind of ['a', 'a', 'b']) debts.add(kind);
  for (const kind of ['a', 'b', 'b']) debts.settle(kind);
  now = 99;
  assert.ok(debts.outstanding());
  now = 100;
  assert.ok(!debts.outstanding());
});

test('a request that gets no reply does not keep later ones pending', () => {
  let now = 0;
  const debts = new Debts<string>(1500, () => now);
  debts.add('a');
  now = 1000;
  debts.add('a');
  debts.settle('a');
  now = 1500;
  assert.ok(!debts.outstanding());
});

test('the pacer skips ahead only when nothing is pending, and saves up little', () => {
  let now = 0;
  const [fast, real] = [new Pacer(false, () => now), new Pacer(true, () => now)];
  assert.ok(fast.limit(SECOND, false) > SECOND);
  assert.equal(real.limit(0, false), 0);
  now = 500;
  assert.equal(fast.limit(SECOND, true), SECOND);
  now = 503;
  assert.equal(fast.limit(SECOND, true), SECOND + 3 * MILLISECOND);
  now = 9000;
  assert.equal(fast.limit(SECOND, true), SECOND + 10 * MILLISECOND);
  assert.equal(real.limit(8.99 * SECOND, false), 9 * SECOND);
});
