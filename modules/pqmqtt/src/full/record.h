/* SPDX-License-Identifier: Apache-2.0 */

/*
 * What a signed frame says of the samples that it lacks, so that an auditor can tell a reset or a
 * full outbox from a cut (docs/reference/evidence.md).
 */

#ifndef PQMQTT_SRC_FULL_RECORD_H_
#define PQMQTT_SRC_FULL_RECORD_H_

#include "../outbox.h"

#define PREVIOUS_BYTES   12U
#define STATEMENTS_BYTES (2 * TLV_HEADER + PREVIOUS_BYTES + GAP_BYTES)

/* The outbox forgets a gap once it is echoed, which may be before anything has been signed. */
struct pqmqtt_losses {
	/* The outbox's gap when it last grew. */
	struct pqmqtt_gap seen;
	/* What signed frames say, until a sample after `since` has been delivered. */
	struct pqmqtt_gap owed;
	pqmqtt_place since;
};

/* Follows any change to the outbox. No frame has yet held a sample after `unsent`. */
void pqmqtt_losses_follow(struct pqmqtt_losses *losses, const struct pqmqtt_outbox *outbox,
			  pqmqtt_place unsent);

/*
 * Writes the statements for a frame whose samples start with `first` and lie before `unsent`, and
 * returns their end. One that does not fit before `limit` is left out.
 */
uint8_t *pqmqtt_put_statements(uint8_t *out, const uint8_t *limit,
			       const struct pqmqtt_losses *losses,
			       const struct pqmqtt_outbox *outbox, struct pqmqtt_sample_id first,
			       pqmqtt_place unsent);

#endif /* PQMQTT_SRC_FULL_RECORD_H_ */
