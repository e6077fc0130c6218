"""Runs each libFuzzer target, and shows that it reaches its parser and finds a planted flaw."""

import pytest

from tests.system.fuzz import engine

# A run must reach all the code of these functions.
PARSERS = {
    "frame": "pqmqtt_frame_parse is_signature pqmqtt_check_body pqmqtt_tlv_take",
    "tlv": """pqmqtt_tlv_take pqmqtt_check_body pqmqtt_check_readings has_number
        pqmqtt_readings_add pqmqtt_readings_add_opaque""",
    "message2": "pqmqtt_handshake_finish open_welcome take_message_2",
    "downlink": """pqmqtt_session_open is_fresh mark_seen pqmqtt_check_downlink
        take_receipt pqmqtt_sender_receipt pqmqtt_sender_land pqmqtt_outbox_close_gap
        pqmqtt_clock_observe pqmqtt_clock_follow""",
    "outbox": "load pqmqtt_ring_read find_head find_end read_before pqmqtt_outbox_read",
    "state": "pqmqtt_state_load find_head find_end",
    "provision": "pqmqtt_provision_parse parse_fields find_field set set_text set_number",
    "edit": "pqmqtt_image_edit copy pqmqtt_list_find",
    "slot": "pqmqtt_slot_read",
    "command": """pqmqtt_take_command is_from_site is_next_site_key draft_settings pqmqtt_end_trial
        only_of_network draft_move pqmqtt_draft_second_network""",
    "firmware": "pqmqtt_firmware_check read_list read_layout check_mldsa read_ecdsa",
    "line": "parse_line add_reading add_opaque parse_kind parse_byte parse_millionths take_line",
    "modem": "hear next_byte take_data esp_read next_packet take mqtt_read mqtt_poll",
    "esp": """pqmqtt_esp_parse word_of_line is_data_header is_version is_address is_signal
        pqmqtt_esp_hear take_word keep pqmqtt_esp_read""",
    "plan": "pqmqtt_plan_parse pqmqtt_plan_due pqmqtt_plan_take",
    "serial": "pqmqtt_serial_feed pqmqtt_serial_poll take_frame take_packet take_data end_for",
}

# A target and its flaw: the file, the guard, and what takes its place.
FLAWS = {
    "frame-trailer": ("src/frame.c", "trailer.len < SIGNED_TRAILER ||", ""),
    "tlv-overrun": ("src/tlv.c", "> list->len - TLV_HEADER", "> list->len"),
    "message2-length": ("src/handshake.c", "len != head_len + WELCOME", "len > head_len + WELCOME"),
    "downlink-receipt": ("src/sender.c", "flight->first.boot == boot &&", "boot != 0 &&"),
    "downlink-window": ("src/session.c", "age < WINDOW_FRAMES &&", ""),
    "outbox-short": ("src/outbox.c", "&& record.len >= SAMPLE_HEADER", ""),
    "state-note": ("src/ring.c", "&& record->len >= note_len", "&& note_len > 0"),
    "provision-text": ("src/provision.c", "value.len >= size", "value.len > size"),
    "edit-room": ("src/manage/edit.c", "TLV_HEADER + tlv.value.len >", "tlv.value.len >"),
    "slot-size": ("src/manage/slots.c", "|| len > size", "|| size == 0"),
    "command-tag": ("src/provision.c", "access : ACCESS_FIXED", "access : tag > 0x1C"),
    "command-piece": ("src/update/update.c", "data.len != piece_len(order)", "data.len > 300"),
    "firmware-last": ("src/update/check.c", "mldsa.len != layout->protected_end", "mldsa.len == 0"),
    "modem-count": ("port/avr/esp_at.c", "byte == ',' && count <= most", "byte == ','"),
    "line-opaque": ("port/posix/line.c", "len > sizeof(bytes)", "false"),
    "esp-room": ("src/link/esp_stream.c", "pqmqtt_esp_break(esp, -ENOBUFS);\n\t\treturn;", ""),
    "esp-rates": ("src/link/esp_client.c", "esp->rate = esp->config.rate;", ""),
    "esp-filler": ("src/link/esp_client.c", "esp->len >= (esp->long_fill", "0 < (esp->long_fill"),
    "plan-short": ("src/measure/plan.c", "len < PLAN_BYTES", "len < PLAN_BYTES - 1"),
    "serial-hole": ("src/link/serial.c", "== link->down", ">= link->down"),
}


@pytest.mark.parametrize("target", [engine.sharing(target, target) for target in PARSERS])
def test_fuzzer_finds_nothing(target, record_property):
    outcome = engine.fuzz_once(target)
    assert not outcome.failed, outcome.log
    assert outcome.runs >= (engine.LONG_RUNS if engine.SOAK else engine.SHORT_RUNS)
    missed = outcome.regions_missed()
    assert {name: missed[name] for name in PARSERS[target].split() if missed[name]} == {}
    record_property(f"libFuzzer runs, {target}", outcome.runs)


@pytest.mark.parametrize("flaw", FLAWS)
def test_fuzzer_finds_a_planted_flaw(flaw):
    outcome = engine.fuzz(engine.build_flawed(flaw, *FLAWS[flaw]), flaw.split("-")[0], 200_000)
    assert outcome.failed
    assert any(
        sign in outcome.log for sign in ("invariant broken", "AddressSanitizer", "runtime error")
    ), outcome.log
