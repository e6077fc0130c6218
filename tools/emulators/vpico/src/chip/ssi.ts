/**
 * The flash's serial interface (RP2040 datasheet, 4.10) and the flash's commands behind it. The
 * second-stage boot loader, Zephyr's writes of part of a page and the unique ID all come this way.
 */

import { BasePeripheral, RP2040 } from 'rp2040js';

import { BLOCK_SIZE, Flash, SECTOR_SIZE } from '../flash.js';
import { LINE_BYTES } from './cache.js';
import { Cpu } from './cpu.js';
import { Memory } from './memory.js';
import { Registers } from './registers.js';

const [CTRLR0, SSIENR, TXFLR, RXFLR, SR, DR0] = [0x00, 0x08, 0x20, 0x24, 0x28, 0x60];
const [BAUDR, SPI_CTRLR0] = [0x14, 0xf4];
const [TFNF, TFE, RFNE] = [2, 4, 8];
const EEPROM_READ_MODE = 3 << 8;
const QSPI_SS_CTRL = 0x0c;
const FORCED_LOW = 2;
const QUAD_ENABLE = 2;

const enum Command {
  PageProgram = 0x02,
  ReadStatus1 = 0x05,
  WriteEnable = 0x06,
  SectorErase = 0x20,
  ReadStatus2 = 0x35,
  UniqueId = 0x4b,
  BlockErase = 0xd8,
}

export class Ssi extends BasePeripheral {
  /** IO_QSPI, through which software forces the chip select. */
  readonly pins: Registers;
  private readonly plain = new Map<number, number>();
  private sent: number[] = [];
  private received: number[] = [];
  private forced = false;
  private writeEnabled = false;

  constructor(
    chip: RP2040,
    private readonly memory: Memory,
    private readonly flash: Flash,
    private readonly cpu: Cpu,
  ) {
    super(chip, 'SSI');
    this.pins = new Registers(chip, 'IO_QSPI');
    this.pins.onWrite = (offset, value) => {
      if (offset !== QSPI_SS_CTRL) return;
      this.forced = ((value >> 8) & 3) === FORCED_LOW;
      if (!this.forced) this.deselect();
    };
  }

  override readUint32(offset: number): number {
    switch (offset) {
      case TXFLR:
        return 0;
      case RXFLR:
        return this.received.length;
      case SR:
        return TFNF | TFE | (this.received.length ? RFNE : 0);
      case DR0:
        // Left to itself, the SSI lets go of the chip select once it has nothing more to send.
        if (!this.forced) this.deselect();
        return this.received.shift() ?? 0;
      default:
        return this.plain.get(offset) ?? 0;
    }
  }

  override writeUint32(offset: number, value: number): void {
    if (offset === DR0) {
      this.received.push(this.exchange(value & 0xff));
      return;
    }
    this.plain.set(offset, value);
    if (offset === SSIENR) {
      const mode = (this.plain.get(CTRLR0) ?? 0) & EEPROM_READ_MODE;
      this.memory.executeInPlace = (value & 1) === 1 && mode === EEPROM_READ_MODE;
      this.memory.cache.setTiming(this.lineClocks(), this.readUint32(BAUDR) & 0xfffe);
      this.sent = [];
      this.received = [];
    }
  }

  /** The serial clocks that it takes to read a line of the cache, as one transfer. */
  private lineClocks(): number {
    const lanes = 1 << ((this.readUint32(CTRLR0) >> 21) & 3);
    const format = this.readUint32(SPI_CTRLR0);
    // 0 sends the command and the address on one line, 1 only the command, and 2 neither.
    const type = format & 3;
    const command = [0, 4, 8, 16][(format >> 8) & 3] / (type === 2 ? lanes : 1);
    const address = (4 * ((format >> 2) & 15)) / (type === 0 ? 1 : lanes);
    const wait = (format >> 11) & 31;
    return command + address + wait + (8 * LINE_BYTES) / lanes;
  }

  private exchange(byte: number): number {
    const position = this.sent.push(byte) - 1;
    if (position === 0) return 0xff;
    switch (this.sent[0]) {
      case Command.ReadStatus1:
        // Firmware polls this from RAM with interrupts locked, so one long poll does for them all.
        this.cpu.stall(this.flash.busyFor);
        return (this.flash.busyFor ? 1 : 0) | (this.writeEnabled ? 2 : 0);
      case Command.ReadStatus2:
        return QUAD_ENABLE;
      case Command.UniqueId:
        return this.flash.uniqueId[position - 5] ?? 0xff;
      default:
        return 0xff;
    }
  }

  private deselect(): void {
    const [command, high, middle, low, ...data] = this.sent;
    const address = (high << 16) | (middle << 8) | low;
    const accepted = this.writeEnabled && this.sent.length >= 4;
    this.sent = [];
    if (this.flash.busyFor) return;
    if (command === Command.WriteEnable) this.writeEnabled = true;
    if (!accepted) return;
    if (command === Command.PageProgram) this.flash.program(address, data);
    else if (command === Command.SectorErase) this.flash.erase(address, SECTOR_SIZE);
    else if (command === Command.BlockErase) this.flash.erase(address, BLOCK_SIZE);
    else return;
    this.writeEnabled = false;
  }
}
