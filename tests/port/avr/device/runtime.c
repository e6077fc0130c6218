/* SPDX-License-Identifier: Apache-2.0 */

/* Standard output on USART0, cmocka's runner, and an end that test_simulated.py can see. */

#include <stdio.h>
#include <stdlib.h>

#include <avr/io.h>
#include <avr/sleep.h>

#include "support/psa.h"

#include "crypto.h"

const struct pqmqtt_crypto pqmqtt_psa_crypto = PQMQTT_AVR_CRYPTO;

static int print(char character, FILE *stream)
{
	(void)stream;
	loop_until_bit_is_set(UCSR0A, UDRE0);
	UDR0 = character;
	return 0;
}

static __attribute__((constructor)) void start(void)
{
	UCSR0B = _BV(TXEN0);
	fdevopen(print, NULL);
}

static __attribute__((destructor)) void end(void)
{
	putchar('\4');
	sleep_mode();
}

void check(bool holds, int line)
{
	if (!holds) {
		printf("line %d failed\n", line);
		exit(EXIT_FAILURE);
	}
}

int run_tests(const struct CMUnitTest *tests, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		tests[i].run(NULL);
	}
	printf("%u passed\n", count);
	return 0;
}
