/* SPDX-License-Identifier: Apache-2.0 */

/*
 * An ATmega1284P on a 7.3728 MHz crystal: the console on USART0, the modem on USART1, the modem's
 * reset on PD4, and noise from ADC7, which is left open.
 */

#include "board.h"

#include <errno.h>

#include <avr/boot.h>
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <pqmqtt/node.h>
#include <util/delay_basic.h>

#include "layout.h"

#define CLOCK_HZ      UINT32_C(7372800)
#define BAUD          UINT32_C(115200)
#define MODEM_RESET   _BV(PD4)
#define NOISE_CHANNEL 7

/* Timer 1 counts every 8 cycles, and this many counts are 65,536.02 microseconds. */
#define COUNTS_A_TICK 60398U
/* The part of a microsecond that a count has over one, in 65,536ths. */
#define COUNT_EXCESS  UINT32_C(5575)

/* More than all the notices that the modem can send unasked while the node computes. */
#define RING_BYTES 128U

static volatile uint8_t ring[RING_BYTES];
static volatile uint8_t ring_in;
static volatile uint8_t ring_out;
static volatile pqmqtt_ticks ticks;
static uint8_t reset_flags;

ISR(USART1_RX_vect)
{
	const uint8_t byte = UDR1;
	const uint8_t in = ring_in;

	if ((uint8_t)(in - ring_out) < RING_BYTES) {
		ring[in % RING_BYTES] = byte;
		ring_in = in + 1;
	}
}

ISR(TIMER1_COMPA_vect)
{
	ticks++;
}

/* After it has fired, the watchdog stays on with 16 ms, which is long enough to get here. */
void board_init(void)
{
	reset_flags = MCUSR;
	MCUSR = 0;
	wdt_enable(WDTO_8S);
	/* simavr takes up a new period only here. */
	wdt_reset();

	UBRR0 = CLOCK_HZ / 16 / BAUD - 1;
	UCSR0B = _BV(TXEN0);
	UBRR1 = CLOCK_HZ / 16 / BAUD - 1;
	UCSR1B = _BV(RXCIE1) | _BV(RXEN1) | _BV(TXEN1);

	OCR1A = COUNTS_A_TICK - 1;
	TCCR1B = _BV(WGM12) | _BV(CS11);
	TIMSK1 = _BV(OCIE1A);
	sleep_enable();
	sei();
}

pqmqtt_ticks board_ticks(void)
{
	cli();

	const pqmqtt_ticks now = ticks;

	sei();
	return now;
}

uint64_t board_uptime_us(void *context)
{
	pqmqtt_ticks before;
	uint16_t count;

	(void)context;
	do {
		before = board_ticks();
		count = TCNT1;
	} while (before != board_ticks());
	return (uint64_t)before << TICK_SHIFT | (uint16_t)(count + (count * COUNT_EXCESS >> 16));
}

void board_feed_watchdog(void)
{
	wdt_reset();
}

void board_sleep(void)
{
	cli();
	if (ring_in == ring_out) {
		/* No interrupt comes between these two. */
		sei();
		sleep_cpu();
	}
	sei();
}

int board_receive(void)
{
	const uint8_t out = ring_out;

	if (ring_in == out) {
		return -EAGAIN;
	}

	const uint8_t byte = ring[out % RING_BYTES];

	ring_out = out + 1;
	return byte;
}

void board_send(uint8_t byte)
{
	loop_until_bit_is_set(UCSR1A, UDRE1);
	UDR1 = byte;
}

/* The pin is only ever pulled low, since the modem has its own pull-up. */
void board_reset_modem(void)
{
	DDRD |= MODEM_RESET;
	/* A millisecond, at four cycles a turn. */
	_delay_loop_2(CLOCK_HZ / 4000);
	DDRD &= ~MODEM_RESET;
	ring_out = ring_in;
}

static void print(char character)
{
	loop_until_bit_is_set(UCSR0A, UDRE0);
	UDR0 = character;
}

void board_say(rom_text line)
{
	while (*line != '\0') {
		print(*line++);
	}
	print('\r');
	print('\n');
}

void board_wipe_stack(void)
{
	extern uint8_t stack_floor __asm__("__heap_start");

	for (volatile uint8_t *at = (uint8_t *)SP; at >= &stack_floor; at--) {
		*at = 0;
	}
}

void board_restart(void)
{
	for (;;) {
		sleep_cpu();
	}
}

uint16_t pqmqtt_node_convert(uint8_t channel)
{
	ADMUX = _BV(REFS0) | channel;
	/* The converter's clock is 115 kHz. */
	ADCSRA = _BV(ADEN) | _BV(ADSC) | _BV(ADPS2) | _BV(ADPS1);
	loop_until_bit_is_clear(ADCSRA, ADSC);
	return ADC;
}

int board_noise(void *context, uint8_t *out, size_t len)
{
	(void)context;
	while (len-- > 0) {
		*out++ = (uint8_t)pqmqtt_node_convert(NOISE_CHANNEL);
	}
	return 0;
}

bool board_health(void *context, enum pqmqtt_health_field field, uint32_t *value)
{
	/* To the order of docs/reference/protocol.md: pin, software, brown-out, power-on, watchdog,
	 * debugger.
	 */
	const uint8_t cause = (reset_flags >> EXTRF & 1) | (reset_flags & _BV(BORF)) |
			      (reset_flags & _BV(PORF)) << 3 |
			      (reset_flags & (_BV(WDRF) | _BV(JTRF))) << 1;

	(void)context;
	*value = cause;
	return field == PQMQTT_HEALTH_RESET_CAUSE;
}

void *board_read_image(void *out, const void *from, size_t len)
{
	return memcpy_P(out, from, len);
}

int board_flash_read(void *context, pqmqtt_offset offset, void *data, size_t len)
{
	memcpy_P(data, (const uint8_t *)context + offset, len);
	return 0;
}

/*
 * Erases a page, or writes the page buffer to it. Only the boot section may, and the rest of the
 * flash, with the interrupt vectors, cannot be read for the 4.5 ms that it takes.
 */
static __attribute__((section(".boot"), noinline)) void change_page(uint16_t page, bool erase)
{
	cli();
	if (erase) {
		boot_page_erase(page);
	} else {
		boot_page_write(page);
	}
	boot_spm_busy_wait();
	boot_rww_enable();
	boot_spm_busy_wait();
	sei();
}

static __attribute__((section(".boot"), noinline)) void fill_buffer(uint16_t at, uint16_t word)
{
	cli();
	boot_page_fill(at, word);
	sei();
}

/* A bit that is written as 1 stays as it was, so the rest of a page is not disturbed. */
int board_flash_write(void *context, pqmqtt_offset offset, const void *data, size_t len)
{
	const uint16_t first = (uint16_t)context + offset;
	uint16_t at = first & ~(SPM_PAGESIZE - 1U);
	uint16_t word = 0;

	for (; at < first + len || at % SPM_PAGESIZE != 0; at++) {
		const uint8_t byte = at - first < len ? ((const uint8_t *)data)[at - first] : 0xFF;

		word = word >> 8 | (uint16_t)byte << 8;
		if (at % 2 == 1) {
			fill_buffer(at - 1, word);
		}
		if (at % SPM_PAGESIZE == SPM_PAGESIZE - 1) {
			change_page(at - (SPM_PAGESIZE - 1), false);
		}
	}
	return 0;
}

int board_flash_erase(void *context, pqmqtt_offset offset)
{
	const uint16_t first = (uint16_t)context + offset;
	const uint16_t len = first < STATE_AT ? OUTBOX_SECTOR_BYTES : STATE_SECTOR_BYTES;

	for (uint16_t page = first; page < first + len; page += SPM_PAGESIZE) {
		change_page(page, true);
	}
	return 0;
}
