/* SPDX-License-Identifier: Apache-2.0 */

/* The data at the top of the first 48 KB of flash (docs/guide/avr.md). CMakeLists.txt sets the
 * outbox. */

#ifndef PQMQTT_AVR_LAYOUT_H_
#define PQMQTT_AVR_LAYOUT_H_

#define IMAGE_AT    0xBA00U
#define IMAGE_BYTES 1536U

#define STATE_AT           0xB800U
#define STATE_SECTOR_BYTES 256U
#define STATE_SECTORS      2U

#define OUTBOX_SECTOR_BYTES 512U
#define OUTBOX_AT           (STATE_AT - OUTBOX_SECTORS * OUTBOX_SECTOR_BYTES)

#endif /* PQMQTT_AVR_LAYOUT_H_ */
