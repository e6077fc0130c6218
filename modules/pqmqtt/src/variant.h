/* SPDX-License-Identifier: Apache-2.0 */

/*
 * The steps in which the two builds of the publisher differ. A build has either full/ or tiny/.
 *
 * tiny/ is for an 8-bit node. It leaves out signing, management, timing reports and idle work, and
 * reads frames and the provisioning image through the port. Each folder also has
 * pqmqtt_publisher_idle().
 */

#ifndef PQMQTT_SRC_VARIANT_H_
#define PQMQTT_SRC_VARIANT_H_

#include "core.h"

/* life.c, for publisher.c */

bool pqmqtt_variant_has_room(const struct pqmqtt_config *config);

/* Loads the keys and begins a boot, once the state and the outbox are open. */
int pqmqtt_variant_start(struct pqmqtt_publisher *publisher, const struct pqmqtt_config *config);

/* Wipes all the memory that the publisher was given. */
void pqmqtt_variant_wipe(struct pqmqtt_publisher *publisher);

/* The sample that was due at `due_us` is about to spend the present `count`. */
void pqmqtt_variant_stored(struct pqmqtt_publisher *publisher, uint64_t due_us);

/* A receipt has freed samples of this boot. */
void pqmqtt_variant_delivered(struct pqmqtt_publisher *publisher, uint32_t boot);

/* Follows any change to the outbox. Returns the flash errors that no ring has counted. */
uint32_t pqmqtt_variant_settle(struct pqmqtt_publisher *publisher);

/* Follows a change to `link_up`. */
void pqmqtt_variant_link(struct pqmqtt_publisher *publisher);

/* The publisher's deadline, if its next frame is due at `frame_at`. */
uint64_t pqmqtt_variant_deadline(const struct pqmqtt_publisher *publisher, pqmqtt_ticks frame_at);

/* frames.c, for frames that go up. Each put returns its end. */

bool pqmqtt_variant_has_reports(const struct pqmqtt_publisher *publisher);

/* Makes the waiting reports due. */
void pqmqtt_variant_flush(struct pqmqtt_publisher *publisher);

/* When a live session is due a frame of reports or of keys, or NEVER. */
pqmqtt_ticks pqmqtt_variant_frame_at(const struct pqmqtt_publisher *publisher);

uint8_t *pqmqtt_variant_put_reports(struct pqmqtt_publisher *publisher, uint8_t *out);

/* Ends a probe's TLVs. If `health` is not `end`, a health TLV lies between them. */
uint8_t *pqmqtt_variant_put_status(struct pqmqtt_publisher *publisher, uint8_t *health,
				   uint8_t *end);

/* Each writes a frame of keys if one is due: before a message 1, or in a live session. */
int pqmqtt_variant_introduce(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			     size_t *len);
int pqmqtt_variant_announce(struct pqmqtt_publisher *publisher, pqmqtt_ticks now, uint8_t *buffer,
			    size_t *len);

/* Comes before a batch is written, while the buffer is still free. */
int pqmqtt_variant_prepare(struct pqmqtt_publisher *publisher, uint8_t *buffer);

/* Signs if asked the plain frame at `inner`, and seals it unless it starts the buffer. */
int pqmqtt_variant_protect(struct pqmqtt_publisher *publisher, uint8_t *buffer, uint8_t *inner,
			   bool sign, const struct pqmqtt_batch *batch,
			   struct pqmqtt_outgoing *outgoing);

/* A frame of samples has left. */
void pqmqtt_variant_sent(struct pqmqtt_publisher *publisher, struct pqmqtt_outgoing *outgoing,
			 uint64_t sent_us);

/* frames.c, for frames that come down */

/*
 * Brings a frame into the buffer. Returns 0 if all of it is there, 1 for a message 2 whose header
 * is good and whose rest the handshake receives, or a negative errno.
 */
int pqmqtt_variant_fetch(const struct pqmqtt_publisher *publisher, uint8_t *frame, size_t len);

/* Takes message 2's command counter. */
void pqmqtt_variant_welcome(struct pqmqtt_publisher *publisher, uint32_t command_counter);

/* The probe that left at the uptime `t1` has its reply. */
void pqmqtt_variant_reply(struct pqmqtt_publisher *publisher, uint64_t t1);

/* NULL if nothing takes commands. */
const struct pqmqtt_management *pqmqtt_variant_management(const struct pqmqtt_publisher *publisher);

#endif /* PQMQTT_SRC_VARIANT_H_ */
