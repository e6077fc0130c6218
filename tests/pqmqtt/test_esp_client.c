/* SPDX-License-Identifier: Apache-2.0 */

#include "support/unit.h"

#include "esp_rig.h"
#include "seeded.h"

#include <errno.h>
#include <string.h>

static const uint16_t versions[] = {106, 107, 202};
#define VERSIONS (sizeof(versions) / sizeof(versions[0]))

static struct pqmqtt_provision provision;
static uint8_t buffer[4096];
static uint8_t stream[8192];
static uint8_t got[sizeof(stream) + 1];

static void start(uint16_t version)
{
	provision = (struct pqmqtt_provision){.wifi_ssid = "a,b",
					      .wifi_password = "c\"d\\",
					      .broker_host = "broker",
					      .broker_port = 1883};
	rig_start(version, false, buffer, sizeof(buffer));
}

static int open_link(void)
{
	rig.commands[0] = '\0';
	pqmqtt_esp_open(&rig.esp, &provision);
	return rig_run();
}

static void connect_to(uint16_t version)
{
	start(version);
	assert_int_equal(open_link(), 0);
	rig.commands[0] = '\0';
}

static int send_piece(size_t len)
{
	pqmqtt_esp_send(&rig.esp, len);
	return rig_run();
}

static void close_link(void)
{
	pqmqtt_esp_close(&rig.esp);
	(void)rig_run();
}

static void answer_oddly(const char *command, const char *answer)
{
	rig.odd_start = command;
	rig.odd = (const uint8_t *)answer;
	rig.odd_len = strlen(answer);
}

static void say(const char *text)
{
	rig_say(text, strlen(text));
}

static bool was_reset(void)
{
	return strstr(rig.commands, "AT+RST") != NULL;
}

TEST(each_version_gets_its_own_commands)
{
	start(202);
	assert_int_equal(open_link(), 0);
	assert_string_equal(
		rig.commands,
		"AT+RST|AT|ATE0|AT+GMR|AT+SYSSTORE=0|AT+CWMODE=1|AT+SLEEP=0|AT+CIPMUX=1|"
		"AT+CIPDINFO=0|AT+CIPRECVMODE=1|AT+UART_CUR=921600,8,1,0,0|AT|"
		"AT+CWJAP=\"a\\,b\",\"c\\\"d\\\\\"|AT+CIPDOMAIN=\"broker\"|"
		"AT+CIPTCPOPT=0,-1,1,0|AT+CIPSTART=0,\"TCP\",\"192.0.2.7\",1883|");
	start(106);
	strcpy(provision.broker_host, "192.0.2.9");
	assert_int_equal(open_link(), 0);
	assert_string_equal(rig.commands,
			    "AT+RST|AT|ATE0|AT+GMR|AT+CWMODE_CUR=1|AT+SLEEP=0|AT+CIPMUX=1|"
			    "AT+CIPDINFO=0|AT+CIPRECVMODE=1|AT+UART_CUR=921600,8,1,0,0|AT|"
			    "AT+CWJAP_CUR=\"a\\,b\",\"c\\\"d\\\\\"|"
			    "AT+CIPSTART=0,\"TCP\",\"192.0.2.9\",1883|");
	assert_false(rig.esp.passive);
}

TEST(the_longest_password_fits_and_is_wiped)
{
	start(107);
	memset(provision.wifi_ssid, '"', PQMQTT_SSID_MAX);
	memset(provision.wifi_password, '\\', PQMQTT_LOGIN_MAX);
	memset(provision.broker_host, 'h', PQMQTT_HOST_MAX);
	assert_int_equal(open_link(), 0);
	assert_null(memchr(rig.esp.command, '\\', sizeof(rig.esp.command)));
}

TEST(text_cannot_end_its_command)
{
	start(202);
	strcpy(provision.wifi_password, "x\r\nAT+RESTORE");
	assert_int_equal(open_link(), -ENETDOWN);
	assert_null(strstr(rig.commands, "RESTORE"));
	start(202);
	strcpy(provision.broker_host, "x\",1");
	assert_int_equal(open_link(), -ENXIO);
	assert_null(strstr(rig.commands, "x\""));
}

TEST(each_failure_to_open_has_its_own_result)
{
	static const struct {
		const char *command;
		const char *answer;
		int result;
	} cases[] = {
		{"ATE0", "", -ENODEV},
		{"AT+GMR", "00160901\r\n\r\nOK\r\n", -ENOTSUP},
		{"AT+GMR", "AT version:1.5.0.0(a date)\r\nOK\r\n", -ENOTSUP},
		{"AT+GMR", "AT version:0.60.0.0(a date)\r\nOK\r\n", -ENOTSUP},
		{"AT+CIPMUX", "link is builded\r\n\r\nERROR\r\n", -ENODEV},
		{"AT+SLEEP", "\r\nERROR\r\n", 0},
		{"AT+UART_CUR", "\r\nOK\r\n", -EIO},
		{"AT+CWJAP", "+CWJAP:2\r\n\r\nFAIL\r\n", -ENETDOWN},
		{"AT+CWJAP", "\r\nready\r\n", -ENODEV},
		{"AT+CWJAP", "busy p...\r\n", 0},
		{"AT+CIPDOMAIN", "DNS Fail\r\n\r\nERROR\r\n", -ENXIO},
		{"AT+CIPDOMAIN", "+CIPDOMAIN:1.2\",\"3\r\n\r\nERROR\r\n", -ENXIO},
		{"AT+CIPSTART", "\r\nERROR\r\n0,CLOSED\r\n", -ECONNREFUSED},
		{"AT+CIPSTART", "", -ECONNREFUSED},
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		start(107);
		answer_oddly(cases[i].command, cases[i].answer);
		assert_int_equal(open_link(), cases[i].result);
		assert_true(cases[i].result == 0 || open_link() == 0);
	}
	start(107);
	provision.wifi_ssid[0] = '\0';
	assert_int_equal(open_link(), -ENOENT);
}

TEST(a_modem_is_found_at_any_rate_and_in_the_middle_of_a_send)
{
	for (uint32_t rate = FAST_RATE; rate >= START_RATE; rate /= 2) {
		start(202);
		rig.modem_rate = rate;
		rig.awaited = rig.announced = ESP_PIECE_MAX;
		assert_int_equal(open_link(), 0);
		assert_int_equal(rig.modem_rate, FAST_RATE);
	}
}

TEST(long_pieces_need_a_new_modem_and_a_fast_line)
{
	connect_to(203);
	assert_int_equal(pqmqtt_esp_longest_piece(&rig.esp), ESP_PIECE_MAX);
	connect_to(204);
	assert_int_equal(pqmqtt_esp_longest_piece(&rig.esp), ESP_LONG_PIECE_MAX);
	for (int losses = 0; losses < 2; losses++) {
		rig.lose_sent = 5000;
		assert_int_equal(send_piece(ESP_LONG_PIECE_MAX), -EIO);
		close_link();
		assert_int_equal(open_link(), 0);
		assert_false(was_reset());
	}
	assert_int_equal(pqmqtt_esp_longest_piece(&rig.esp), ESP_PIECE_MAX);
}

TEST(a_modem_in_the_middle_of_a_long_piece_is_found_at_the_second_try)
{
	start(204);
	rig.modem_rate = FAST_RATE;
	rig.awaited = rig.announced = ESP_LONG_PIECE_MAX;
	assert_int_equal(open_link(), -ENODEV);
	assert_int_equal(open_link(), 0);
}

TEST(only_a_modem_that_fails_is_reset)
{
	connect_to(202);
	close_link();
	for (int failures = 0; failures < 4; failures++) {
		answer_oddly("AT+CIPSTART", "\r\nERROR\r\n");
		assert_int_equal(open_link(), -ECONNREFUSED);
		assert_false(was_reset());
	}
	assert_int_equal(open_link(), 0);
	assert_true(was_reset());

	close_link();
	rig.modem_rate = START_RATE;
	assert_int_equal(open_link(), 0);
	assert_true(was_reset());
}

TEST(the_brokers_bytes_come_whole_however_they_are_cut)
{
	static const char lookalikes[] = "\r\nOK\r\n\r\nready\r\n0,CLOSED\r\n>+IPD,0,9:";
	uint64_t seed = 1;

	for (size_t v = 0; v < VERSIONS; v++) {
		connect_to(versions[v]);
		for (int round = 0; round < 300; round++) {
			const size_t len =
				1 + below(&seed, rig.passive ? sizeof(stream) : sizeof(buffer));
			const uint32_t shift = below(&seed, 256);
			int error;

			for (size_t i = 0; i < len; i++) {
				stream[i] = round % 2 ? (uint8_t)below(&seed, 256)
						      : (uint8_t)lookalikes[(i + shift) %
									    sizeof(lookalikes)];
			}
			rig.run = below(&seed, 70);
			rig_arrive(stream, len);
			assert_int_equal(send_piece(1 + below(&seed, ESP_PIECE_MAX)), 0);
			assert_int_equal(rig_read(got, sizeof(got), &error), len);
			assert_int_equal(error, -EAGAIN);
			assert_memory_equal(got, stream, len);
		}
	}
}

TEST(the_last_bytes_before_a_close_are_read)
{
	for (size_t v = 0; v < VERSIONS; v++) {
		int error;

		connect_to(versions[v]);
		rig_arrive((const uint8_t *)"\x20\x02\x00\x05", 4);
		answer_oddly("piece", "\r\nRecv 9 bytes\r\n0,CLOSED\r\n\r\nSEND FAIL\r\n");
		assert_int_equal(send_piece(9), 0);
		assert_int_equal(rig_read(got, sizeof(got), &error), 4);
		assert_int_equal(error, -ECONNRESET);
		assert_int_equal(send_piece(9), -ECONNRESET);
	}
}

TEST(bytes_whose_notice_was_lost_are_asked_for)
{
	int error;

	connect_to(202);
	assert_int_equal(send_piece(9), 0);
	rig.held = stream;
	rig.held_len = 4;
	assert_int_equal(rig_read(got, sizeof(got), &error), 0);
	rig.now_us = pqmqtt_esp_next(&rig.esp, rig.now_us).until_us;
	assert_int_equal(rig_read(got, sizeof(got), &error), 4);
	assert_true(rig.now_us < 5 * SECOND);
}

static void lose_sent_bytes(size_t count)
{
	const uint64_t before = rig.now_us;

	rig.lose_sent = count;
	assert_int_equal(send_piece(ESP_PIECE_MAX), -EIO);
	close_link();
	assert_int_equal(open_link(), 0);
	assert_false(was_reset());
	assert_true(rig.now_us - before < 2 * SECOND);
}

TEST(each_loss_halves_the_rate_and_each_quiet_hour_doubles_it)
{
	static const uint32_t down[] = {460800, 230400, 115200, 115200};
	static const uint32_t up[] = {230400, 460800, 921600, 921600};
	static const size_t counts[] = {1, 200, 2047, 2048};

	for (size_t v = 0; v < VERSIONS; v++) {
		connect_to(versions[v]);
		for (size_t i = 0; i < 4; i++) {
			lose_sent_bytes(counts[i]);
			assert_int_equal(rig.modem_rate, down[i]);
		}
		for (size_t i = 0; i < 8; i++) {
			rig.now_us += 1801 * SECOND;
			pqmqtt_esp_tend(&rig.esp, rig.now_us);
			assert_int_equal(rig_run(), 0);
			assert_int_equal(rig.modem_rate, i == 0 ? START_RATE : up[(i - 1) / 2]);
			assert_int_equal(rig.esp.rssi, -61);
		}
		assert_int_equal(send_piece(9), 0);
	}
}

TEST(a_fixed_rate_stays_and_so_does_that_of_a_modem_which_restarts)
{
	start(202);
	rig_start(202, true, buffer, sizeof(buffer));
	assert_int_equal(open_link(), 0);
	lose_sent_bytes(200);
	assert_int_equal(rig.modem_rate, FAST_RATE);

	connect_to(202);
	answer_oddly("piece", "");
	assert_int_equal(send_piece(9), -EIO);
	rig.modem_rate = START_RATE;
	close_link();
	assert_int_equal(open_link(), 0);
	assert_int_equal(rig.modem_rate, FAST_RATE);
}

TEST(received_data_with_a_hole_is_never_passed_on_by_a_passive_modem)
{
	memset(stream, 'd', sizeof(stream));
	for (size_t lost = 1; lost <= 40; lost++) {
		int error;

		connect_to(lost % 2 ? 107 : 202);
		rig.lose_received = lost;
		rig_arrive(stream, 40);
		assert_int_equal(rig_read(got, sizeof(got), &error), 0);
		assert_true(error == -EIO || error == -ENODEV);
		close_link();
		assert_int_equal(open_link(), 0);
	}
}

TEST(data_that_stops_short_or_has_no_header_or_room_ends_the_connection)
{
	int error;

	connect_to(106);
	rig.lose_received = 5;
	rig_arrive(stream, 40);
	rig.now_us = pqmqtt_esp_next(&rig.esp, rig.now_us).until_us;
	assert_int_equal(rig_read(got, sizeof(got), &error), 0);
	assert_int_equal(error, -EIO);

	connect_to(106);
	say("ciphertext\x07");
	assert_int_equal(rig_read(got, sizeof(got), &error), 0);
	assert_int_equal(error, -EIO);

	connect_to(106);
	rig_arrive(stream, sizeof(buffer) + 1);
	assert_int_equal(rig_read(got, sizeof(got), &error), 0);
	assert_int_equal(error, -ENOBUFS);
}

TEST(a_lost_network_is_joined_again)
{
	connect_to(202);
	say("0,CLOSED\r\nWIFI DISCONNECT\r\n");
	assert_int_equal(send_piece(9), -ECONNRESET);
	close_link();
	assert_int_equal(open_link(), 0);
	assert_non_null(strstr(rig.commands, "AT+CWJAP="));
	assert_false(was_reset());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_version_gets_its_own_commands),
		cmocka_unit_test(the_longest_password_fits_and_is_wiped),
		cmocka_unit_test(text_cannot_end_its_command),
		cmocka_unit_test(each_failure_to_open_has_its_own_result),
		cmocka_unit_test(a_modem_is_found_at_any_rate_and_in_the_middle_of_a_send),
		cmocka_unit_test(long_pieces_need_a_new_modem_and_a_fast_line),
		cmocka_unit_test(a_modem_in_the_middle_of_a_long_piece_is_found_at_the_second_try),
		cmocka_unit_test(only_a_modem_that_fails_is_reset),
		cmocka_unit_test(the_brokers_bytes_come_whole_however_they_are_cut),
		cmocka_unit_test(the_last_bytes_before_a_close_are_read),
		cmocka_unit_test(bytes_whose_notice_was_lost_are_asked_for),
		cmocka_unit_test(each_loss_halves_the_rate_and_each_quiet_hour_doubles_it),
		cmocka_unit_test(a_fixed_rate_stays_and_so_does_that_of_a_modem_which_restarts),
		cmocka_unit_test(received_data_with_a_hole_is_never_passed_on_by_a_passive_modem),
		cmocka_unit_test(
			data_that_stops_short_or_has_no_header_or_room_ends_the_connection),
		cmocka_unit_test(a_lost_network_is_joined_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
