// Runs one function call on rp2040js, for the test that compares its counts with the interpreter's.
// In: {flash, ram} in base64, registers r0 to r15, and the return address that ends the call.
// Out: the registers, the RAM, and the cycles spent at each address.

import { readFileSync } from 'node:fs';
import { RP2040 } from 'rp2040js';

const call = JSON.parse(readFileSync(0, 'utf8'));
const mcu = new RP2040();
mcu.flash.set(Buffer.from(call.flash, 'base64'));
mcu.sram.set(Buffer.from(call.ram, 'base64'));
mcu.core.registers.set(call.registers);

const cycles = new Map();
for (let pc = mcu.core.PC; pc !== (call.exit & ~1); pc = mcu.core.PC) {
  cycles.set(pc, (cycles.get(pc) ?? 0) + mcu.core.executeInstruction());
}
console.log(
  JSON.stringify({
    registers: [...mcu.core.registers],
    ram: Buffer.from(mcu.sram).toString('base64'),
    cycles: [...cycles],
  }),
);
