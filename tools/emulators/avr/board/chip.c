/* SPDX-License-Identifier: Apache-2.0 */

#include "chip.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <avr_adc.h>
#include <avr_ioport.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_core.h>

#define CLOCK_HZ   7372800
#define MILLIVOLTS 3300
#define RAM_START  0x100

/* From the datasheet. A page takes at most 4.5 ms to erase or to write. */
#define PAGE_BYTES   256U
#define PAGE_CYCLES  (CLOCK_HZ * 45 / 10000)
#define BOOT_SECTION 0x1FC00U
#define SPM_OPCODE   0x95E8
#define SPMCSR       0x57
#define PAGE_ERASE   0x02
#define PAGE_WRITE   0x04
#define MCUSR        0x54
#define POWER_ON     0x01
#define RESET_PIN    0x02
#define MODEM_RESET  0x10
/* The receiver's buffer holds two bytes, and its shift register a third. */
#define HELD_MAX     3

#define ARRIVALS 4096U

static avr_t *avr;
static avr_run_t plain_run;
static avr_uart_t *modem_uart;
static uint8_t *stored;

static uint64_t stop_at;
static uint64_t lookahead;
static uint64_t idle_cycles;
static uint16_t stack_floor;
static uint16_t lowest_sp;
static bool noisy = true;
static bool jammed;
static bool just_reset;
static bool modem_in_reset;

static struct {
	uint64_t cycle;
	uint8_t byte;
} arrivals[ARRIVALS];
static unsigned int arrived, queued;
static uint8_t held[HELD_MAX];
static unsigned int held_count;
/* A byte came during a flash write or a jam, and the receiver has not been empty since. */
static bool held_in_stall;

static struct {
	uint64_t ends_at;
	uint32_t page;
	uint8_t before[PAGE_BYTES];
} change;

static void report(const char *what, uint64_t cycle, unsigned int first, unsigned int second)
{
	printf("%s %" PRIu64 " %u %u\n", what, cycle, first, second);
	if (stop_at > avr->cycle + lookahead) {
		stop_at = avr->cycle + lookahead;
	}
}

static unsigned int cycles_a_bit(const avr_uart_t *uart)
{
	const unsigned int divisor =
		avr_regbit_get(avr, uart->ubrrh) << 8 | avr_regbit_get(avr, uart->ubrrl);

	return (divisor + 1) * (avr_regbit_get(avr, uart->u2x) ? 8 : 16);
}

static void sent(avr_irq_t *irq, uint32_t byte, void *context)
{
	avr_uart_t *uart = context;

	(void)irq;
	/* simavr counts a parity bit that is not there. */
	uart->cycles_per_byte = 10 * cycles_a_bit(uart);
	report(uart == modem_uart ? "send" : "print", avr->cycle + uart->cycles_per_byte, byte,
	       CLOCK_HZ / cycles_a_bit(uart));
}

static uint8_t read_udr(avr_t *unused, avr_io_addr_t address, void *context)
{
	const uint8_t byte = held[0];

	(void)unused, (void)address, (void)context;
	memmove(held, held + 1, HELD_MAX - 1);
	held_count -= held_count > 0;
	avr_clear_interrupt(avr, &modem_uart->rxc);
	avr_regbit_clear(avr, modem_uart->rxc.raised);
	if (held_count > 0) {
		avr_raise_interrupt(avr, &modem_uart->rxc);
	}
	return byte;
}

static void take_arrival(bool stalled)
{
	const uint8_t byte = arrivals[arrived++ % ARRIVALS].byte;

	if (!avr_regbit_get(avr, modem_uart->rxen)) {
		return;
	}
	held_in_stall = stalled || (held_in_stall && held_count > 0);
	if (held_count == HELD_MAX) {
		report("overflow", avr->cycle, avr->pc, held_in_stall);
		return;
	}
	held[held_count++] = byte;
	avr_raise_interrupt(avr, &modem_uart->rxc);
}

static void direction_set(avr_irq_t *irq, uint32_t outputs, void *context)
{
	(void)irq, (void)context;
	if (modem_in_reset != ((outputs & MODEM_RESET) != 0)) {
		modem_in_reset = !modem_in_reset;
		report("pin", avr->cycle, modem_in_reset, 0);
	}
}

/* ADC0 has a steady sensor, and the open ADC7 wanders over a few counts. Both are assumptions. */
static void converting(avr_irq_t *irq, uint32_t mux, void *context)
{
	avr_irq_t *inputs = context;

	(void)irq, (void)mux;
	avr_raise_irq(inputs + ADC_IRQ_ADC0, 1200);
	avr_raise_irq(inputs + ADC_IRQ_ADC7, 1600 + (noisy ? (uint32_t)random() % 26 : 0));
}

static void quiet(avr_t *unused, const int level, const char *format, va_list arguments)
{
	(void)unused, (void)level, (void)format, (void)arguments;
}

static void wire(void)
{
	for (avr_io_t *io = avr->io_port; io != NULL; io = io->next) {
		if (strcmp(io->kind, "uart") == 0) {
			avr_uart_t *uart = (avr_uart_t *)io;

			uart->flags = 0;
			avr_irq_register_notify(io->irq + UART_IRQ_OUTPUT, sent, uart);
			modem_uart = uart->name == '1' ? uart : modem_uart;
		}
	}
	avr->io[AVR_DATA_TO_IO(modem_uart->r_udr)].r.c = read_udr;

	avr_irq_t *adc = avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, 0);

	avr_irq_register_notify(adc + ADC_IRQ_OUT_TRIGGER, converting, adc);
	avr_irq_register_notify(
		avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), IOPORT_IRQ_DIRECTION_ALL),
		direction_set, NULL);
}

static void started(const char *how, uint64_t cycle)
{
	avr->cycle = cycle;
	held_count = 0;
	jammed = false;
	direction_set(NULL, 0, NULL);
	report(how, cycle, 0, 0);
}

void chip_reset(bool power_cut)
{
	if (power_cut && avr->cycle < change.ends_at) {
		for (unsigned int i = 0; i < PAGE_BYTES; i++) {
			uint8_t *byte = &avr->flash[change.page + i];

			*byte ^= (*byte ^ change.before[i]) & (uint8_t)random();
			stored[change.page + i] = *byte;
		}
	}
	change.ends_at = 0;

	const uint64_t cycle = avr->cycle;

	avr_reset(avr);
	for (unsigned int at = RAM_START; power_cut && at <= avr->ramend; at++) {
		avr->data[at] = (uint8_t)random();
	}
	avr->data[MCUSR] = power_cut ? POWER_ON : RESET_PIN;
	just_reset = true;
	started(power_cut ? "power" : "reset", cycle);
}

bool chip_open(uint8_t *flash, uint16_t floor, uint16_t ram_end, unsigned int seed)
{
	avr_global_logger_set(quiet);
	avr = avr_make_mcu_by_name("atmega1284p");
	if (avr == NULL) {
		return false;
	}
	avr->ramend = ram_end;
	if (avr_init(avr) != 0) {
		return false;
	}
	avr->frequency = CLOCK_HZ;
	avr->vcc = avr->avcc = avr->aref = MILLIVOLTS;
	memcpy(avr->flash, flash, FLASH_BYTES);
	plain_run = avr->run;
	stored = flash;
	stack_floor = floor;
	lowest_sp = ram_end;
	srandom(seed);
	wire();
	return true;
}

void chip_receive(uint64_t cycle, uint8_t byte)
{
	arrivals[queued % ARRIVALS].cycle = cycle;
	arrivals[queued++ % ARRIVALS].byte = byte;
}

void chip_set_noise(bool on)
{
	noisy = on;
}

void chip_jam(void)
{
	jammed = true;
}

static unsigned int opcode(void)
{
	return avr->flash[avr->pc] | avr->flash[avr->pc + 1] << 8;
}

/* simavr replaces a page at once. A real write only clears bits, and stops the core meanwhile. */
static void change_flash(void)
{
	const bool erase = avr->data[SPMCSR] & PAGE_ERASE;

	change.page = (avr->data[R_ZH] << 8 | avr->data[avr->rampz] << 16) % FLASH_BYTES;
	memcpy(change.before, avr->flash + change.page, PAGE_BYTES);
	avr->pc = avr_run_one(avr);
	for (unsigned int i = 0; i < PAGE_BYTES; i++) {
		uint8_t *byte = &avr->flash[change.page + i];

		*byte = erase ? 0xFF : *byte & change.before[i];
		stored[change.page + i] = *byte;
	}
	change.ends_at = avr->cycle + PAGE_CYCLES;
	report(erase ? "flash-erase" : "flash-write", avr->cycle, change.page, PAGE_BYTES);
}

static void execute(void)
{
	if (avr->pc >= BOOT_SECTION && opcode() == SPM_OPCODE &&
	    (avr->data[SPMCSR] & (PAGE_ERASE | PAGE_WRITE)) != 0) {
		change_flash();
		return;
	}
	avr->run_cycle_count = 0;
	avr->pc = avr_run_one(avr);

	const uint16_t sp = (uint16_t)(avr->data[R_SPL] | avr->data[R_SPH] << 8);

	/* Before an OUT to SREG or SPL, only one half of the stack pointer may have been written.
	 */
	if (sp < lowest_sp && (opcode() & 0xFE0D) != 0xBE0D) {
		lowest_sp = sp;
		if (sp + 1 < stack_floor) {
			avr->state = cpu_Crashed;
		}
	}
}

static uint64_t next_arrival(void)
{
	return arrived != queued ? arrivals[arrived % ARRIVALS].cycle : UINT64_MAX;
}

static void idle(uint64_t cycles)
{
	const uint64_t limit = next_arrival() < stop_at ? next_arrival() : stop_at;

	if (avr->cycle + cycles > limit) {
		cycles = limit > avr->cycle ? limit - avr->cycle : 0;
	}
	avr->cycle += cycles;
	idle_cycles += cycles;
}

void chip_run(uint64_t until, uint64_t ahead)
{
	/* The modem must hear of a reset before the chip runs on. */
	stop_at = just_reset ? avr->cycle : until;
	just_reset = false;
	lookahead = ahead;
	while (avr->cycle < stop_at) {
		const bool stalled = jammed || avr->cycle < change.ends_at;

		if (avr->run != plain_run) {
			/* That is how simavr's watchdog asks for its reset. */
			const uint64_t cycle = avr->cycle;

			avr->run(avr);
			started("watchdog", cycle);
		} else if (avr->state == cpu_Running && !stalled) {
			execute();
		} else if (avr->state != cpu_Running && avr->state != cpu_Sleeping) {
			report("fault", avr->cycle, avr->pc, lowest_sp + 1 < stack_floor);
			avr->state = cpu_Running;
			jammed = true;
		}

		const uint64_t to_timer = avr_cycle_timer_process(avr);

		if (avr->cycle >= next_arrival()) {
			take_arrival(stalled);
		}
		if (avr->interrupt_state != 0 && !stalled) {
			avr_service_interrupts(avr);
		} else if (stalled || avr->state == cpu_Sleeping) {
			const uint64_t to_end = change.ends_at - avr->cycle;

			idle(avr->cycle < change.ends_at && to_end < to_timer ? to_end : to_timer);
		}
	}
	printf("end %" PRIu64 " %" PRIu64 " %u\n", avr->cycle, avr->cycle - idle_cycles,
	       avr->ramend - lowest_sp);
}
