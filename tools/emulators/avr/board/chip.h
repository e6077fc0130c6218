/* SPDX-License-Identifier: Apache-2.0 */

/* An ATmega1284P under simavr, with what simavr lacks: a UART that overruns, and slow flash. */

#ifndef TOOLS_AVR_BOARD_CHIP_H_
#define TOOLS_AVR_BOARD_CHIP_H_

#include <stdbool.h>
#include <stdint.h>

#define FLASH_BYTES 0x20000U

/* `flash` is the chip's, and is kept up to date. The stack must stay within the two addresses. */
bool chip_open(uint8_t *flash, uint16_t stack_floor, uint16_t ram_end, unsigned int seed);

/* Runs to that cycle, or for `lookahead` more once it has anything to report. */
void chip_run(uint64_t until, uint64_t lookahead);

/* A byte for the modem's UART, whose stop bit ends at that cycle. They come in order. */
void chip_receive(uint64_t cycle, uint8_t byte);

/* A power cut also tears a change of the flash that is under way. */
void chip_reset(bool power_cut);

void chip_set_noise(bool on);

/* Stops the program where it is, as a fault of its own might. */
void chip_jam(void);

#endif /* TOOLS_AVR_BOARD_CHIP_H_ */
