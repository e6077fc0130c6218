# SPDX-License-Identifier: Apache-2.0
#
# The portable core's files, and those of its cryptography on the PSA API, for every build.

set(PQMQTT_INCLUDE_DIR ${CMAKE_CURRENT_LIST_DIR}/include)
set(PQMQTT_PSA_SOURCES ${CMAKE_CURRENT_LIST_DIR}/port/psa/crypto.c)

set(PQMQTT_SHARED_SOURCES
  bytes.c
  clock.c
  contact.c
  control.c
  core.c
  crc32.c
  downlink.c
  drbg.c
  frame.c
  handshake.c
  noise.c
  outbox.c
  provision.c
  publisher.c
  ring.c
  sender.c
  session.c
  state.c
  tlv.c
  uplink.c
)
# A build has one of these two lists. The first goes with the definition PQMQTT_TINY=1.
set(PQMQTT_TINY_SOURCES
  ${PQMQTT_SHARED_SOURCES}
  handshake_streamed.c
  tiny/drift.c
  tiny/frames.c
  tiny/life.c
)
set(PQMQTT_SOURCES
  ${PQMQTT_SHARED_SOURCES}
  full/drift.c
  full/frames.c
  full/idle.c
  full/life.c
  full/record.c
  gauge.c
  handshake_buffered.c
  manage/commands.c
  manage/edit.c
  manage/keys.c
  manage/management.c
  manage/manager.c
  manage/networks.c
  manage/restart.c
  manage/slots.c
  manage/status.c
  owner.c
  signer.c
  text.c
)
list(TRANSFORM PQMQTT_TINY_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/src/)
list(TRANSFORM PQMQTT_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/src/)

# Updates. A boot loader takes the first list alone.
set(PQMQTT_CHECK_SOURCES src/update/check.c src/update/faults.c)
set(PQMQTT_UPDATE_SOURCES ${PQMQTT_CHECK_SOURCES} src/update/update.c port/psa/firmware.c)
list(TRANSFORM PQMQTT_CHECK_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM PQMQTT_UPDATE_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)

# The ESP-AT client.
set(PQMQTT_ESP_SOURCES esp_client.c esp_steps.c esp_stream.c esp_words.c)
list(TRANSFORM PQMQTT_ESP_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/src/link/)

# The parts of the AVR port that know no chip.
set(PQMQTT_AVR_SOURCES aead.c esp_at.c hkdf.c mqtt.c)
list(TRANSFORM PQMQTT_AVR_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/port/avr/)

# Added, with the definition PQMQTT_MEASURE, to a build for `pqmqtt measure`.
set(PQMQTT_MEASURE_SOURCES port/psa/ecdsa.c src/measure/hooks.c src/measure/plan.c)
list(TRANSFORM PQMQTT_MEASURE_SOURCES PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
