/* SPDX-License-Identifier: Apache-2.0 */

#include <errno.h>

#include "peer.h"
#include "support/unit.h"

#define SPAN(text) ((struct pqmqtt_span){(const uint8_t *)(text), sizeof(text) - 1})

#define ACCEPTED                                                                                   \
	"\x20\2\0\0"                                                                               \
	"\x90\3\0\1\0"
/* The answers: `ready`, four settings, the join, the connection, and two for CONNECT. */
#define FIRST_READ 10

#define assert_sent(text)                                                                          \
	do {                                                                                       \
		assert_int_equal(peer.sent_len, sizeof(text) - 1);                                 \
		assert_memory_equal(peer.sent, text, peer.sent_len);                               \
		peer.sent_len = 0;                                                                 \
	} while (0)

static void connect_to(struct peer settings)
{
	peer_start(settings);
	assert_int_equal(mqtt_connect(&peer_provision), 0);
}

/* Polls for that long. Returns the length of the next message, or -1. */
static int next_message(unsigned int seconds)
{
	const pqmqtt_ticks end = board_ticks() + TICKS_OF_S(seconds);
	size_t len;

	for (; esp_is_open() && board_ticks() < end; board_sleep()) {
		if (mqtt_poll(&len)) {
			return (int)len;
		}
	}
	return -1;
}

TEST(text_stays_within_its_quotes_and_the_login_is_sent)
{
	connect_to((struct peer){.stream = SPAN(ACCEPTED)});
	assert_non_null(strstr(peer.commands, "\nAT+CWJAP=\"a\\\"\\,b\\\\\",\"\\\\\\\"\"\r\n"
					      "AT+CIPTCPOPT=0,-1,1,0\r\n"
					      "AT+CIPSTART=0,\"TCP\",\"h\\,\",10050\r\n"));
	assert_sent("\x10\x2B\0\4MQTT\4\xE6\0\x1E\0\3p/n\0\12p/n/status\0\7offline\0\1u\0\2pw"
		    "\x31\x12\0\12p/n/statusonline"
		    "\x82\x0D\0\1\0\10p/n/down\0");
}

TEST(each_failure_to_connect_has_its_own_error)
{
	const struct {
		struct peer peer;
		int error;
	} cases[] = {
		{{.odd_turn = 2}, -ETIMEDOUT},
		{{.odd_turn = 6, .odd_answer = SPAN("+CWJAP:2\r\n\r\nERROR\r\n")}, -ENETDOWN},
		{{.odd_turn = 7, .odd_answer = SPAN("\r\nERROR\r\n")}, -ENOTCONN},
		{{.stream = SPAN("\x20\2")}, -ENOTCONN},
		{{.stream = SPAN("\x20\2\0\5")}, -ECONNREFUSED},
		{{.stream = SPAN("\x20\2\0\0\x90\3\0\1\x80")}, -ECONNREFUSED},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		peer_start(cases[i].peer);
		assert_int_equal(mqtt_connect(&peer_provision), cases[i].error);
		assert_false(esp_is_open());
	}
}

TEST(a_modem_that_lacks_an_optional_setting_still_serves)
{
	connect_to((struct peer){.stream = SPAN(ACCEPTED), .lacks_optional_settings = true});
}

TEST(a_send_that_is_met_with_silence_soon_resets_the_modem)
{
	peer_start((struct peer){.stream = SPAN(ACCEPTED), .odd_turn = FIRST_READ - 1});

	const pqmqtt_ticks start = board_ticks();

	assert_int_equal(mqtt_connect(&peer_provision), -ENOTCONN);
	assert_true(board_ticks() - start < TICKS_OF_S(2));
	assert_int_equal(mqtt_connect(&peer_provision), 0);
	assert_int_equal(peer.resets, 2);
}

TEST(a_read_that_is_too_long_or_has_lost_a_byte_resets_the_modem)
{
	const struct pqmqtt_span answers[] = {
		SPAN("+CIPRECVDATA:2,ab\r\nOK\r\n"), SPAN("+CIPRECVDATA:1,\r\nOK\r\n"),
		SPAN("+CIPRECVDATA:65537,a\r\nOK\r\n"), SPAN("+CIPRECVDATA:1")};

	for (size_t i = 0; i < sizeof(answers) / sizeof(answers[0]); i++) {
		peer_start((struct peer){.stream = SPAN("\x20" ACCEPTED),
					 .odd_turn = FIRST_READ,
					 .odd_answer = answers[i]});
		assert_int_equal(mqtt_connect(&peer_provision), -ENOTCONN);
		assert_int_equal(mqtt_connect(&peer_provision), 0);
		assert_int_equal(peer.resets, 2);
	}
}

TEST(messages_come_in_any_pieces_and_what_is_left_unread_is_skipped)
{
	for (size_t piece = 2; piece < 20; piece++) {
		uint8_t bytes[16];

		connect_to((struct peer){.piece = piece,
					 .stream = SPAN(ACCEPTED "\x31\10\0\1tfirst"
								 "\xD0\0"
								 "\x30\17\0\1t\r\n0,CLOSED\r\n")});
		assert_int_equal(next_message(10), 5);
		assert_int_equal(mqtt_read(bytes, 2), 0);
		assert_int_equal(next_message(10), 12);
		assert_int_equal(mqtt_read(bytes, 12), 0);
		assert_memory_equal(bytes, "\r\n0,CLOSED\r\n", 12);
		assert_true(esp_is_open());
		assert_int_equal(mqtt_read(bytes, 1), -ENOTCONN);
	}
}

TEST(a_notice_that_lost_its_end_costs_no_data)
{
	connect_to((struct peer){.stream = SPAN(ACCEPTED),
				 .odd_turn = FIRST_READ - 1,
				 .odd_answer = SPAN("Recv 1 bytes\r\nSEND OK\r\n\r\n+")});
}

TEST(a_packet_that_never_ends_closes_the_connection)
{
	connect_to((struct peer){.stream = SPAN(ACCEPTED "\xD0\xFF\x7F")});
	assert_int_equal(next_message(12), -1);
	assert_false(esp_is_open());
}

TEST(qos_2_is_completed)
{
	connect_to((struct peer){.stream = SPAN(ACCEPTED "\x50\2\0\2")});
	peer.sent_len = 0;
	mqtt_publish(2, (const uint8_t *)"ab", 2, 3);
	mqtt_publish_more((const uint8_t *)"c", 1);
	assert_int_equal(next_message(2), -1);
	assert_sent("\x34\x0D\0\6p/n/up\0\2abc\x62\2\0\2");
}

TEST(a_silent_broker_is_pinged_and_then_left)
{
	connect_to((struct peer){.stream = SPAN(ACCEPTED)});
	peer.sent_len = 0;
	assert_int_equal(next_message(25), -1);
	assert_true(esp_is_open());
	assert_int_equal(next_message(10), -1);
	assert_false(esp_is_open());
	assert_sent("\xC0\0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_stays_within_its_quotes_and_the_login_is_sent),
		cmocka_unit_test(each_failure_to_connect_has_its_own_error),
		cmocka_unit_test(a_modem_that_lacks_an_optional_setting_still_serves),
		cmocka_unit_test(a_send_that_is_met_with_silence_soon_resets_the_modem),
		cmocka_unit_test(a_read_that_is_too_long_or_has_lost_a_byte_resets_the_modem),
		cmocka_unit_test(messages_come_in_any_pieces_and_what_is_left_unread_is_skipped),
		cmocka_unit_test(a_notice_that_lost_its_end_costs_no_data),
		cmocka_unit_test(a_packet_that_never_ends_closes_the_connection),
		cmocka_unit_test(qos_2_is_completed),
		cmocka_unit_test(a_silent_broker_is_pinged_and_then_left),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
