/* SPDX-License-Identifier: Apache-2.0 */

/** @file The uplink buffers. Only the crypto thread calls these, apart from the last two. */

#ifndef PQMQTT_ZEPHYR_BUFFERS_H_
#define PQMQTT_ZEPHYR_BUFFERS_H_

#include "exchange.h"

#define UPLINKS 2

/** They are the core's scratch for its start, and each is then put once. */
extern struct uplink pqmqtt_uplinks[UPLINKS];

/** Makes a buffer spare. */
void pqmqtt_buffers_put(struct uplink *uplink);

/** The spare buffer that pqmqtt_buffers_take() would give, or NULL if it must not be called. */
struct uplink *pqmqtt_buffers_next(void);
struct uplink *pqmqtt_buffers_take(void);

/** Whether the network thread has one, or is about to. */
bool pqmqtt_buffers_are_travelling(void);

/** Serves a borrower, if there is one. */
void pqmqtt_buffers_lend(const struct pqmqtt_provision *provision);

typedef void (*buffer_filler)(const struct pqmqtt_provision *provision, uint8_t *buffer,
			      void *context);

/**
 * Has the crypto thread, with its stack and the keys, fill an uplink buffer, and lends that to the
 * caller. Publishing goes on with the other buffer until the same thread gives it back.
 */
const uint8_t *pqmqtt_buffers_borrow(buffer_filler fill, void *context);
void pqmqtt_buffers_give_back(void);

#endif /* PQMQTT_ZEPHYR_BUFFERS_H_ */
